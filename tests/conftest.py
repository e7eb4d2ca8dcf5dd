"""Real services, started once: Label Studio, and a backend with its own Redis and workers."""

import os
import shutil

import pytest
import torch
from hypothesis import settings
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from inbox import Inbox
from nextlabel.demo.services import free_port, local_backend, local_studio
from nextlabel_model.datasets.folder import Dataset
from nextlabel_model.synthetic.writing import write_panels
from nextlabel_model.tasks import TASKS
from stage import PASSWORD, ROOT, Stage, need, personal_token
from toys import write_toys

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


SECOND_STUDIO = {"dashboard", "doctor", "line", "review", "server", "shapes", "well_logs"}
SECOND_STUDIO |= {"ml_backend", "storage", "strategy"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two processes have a Label Studio each. The third uses the time that they spend waiting."""
    for item in items:
        second = item.path.stem.removeprefix("test_") in SECOND_STUDIO
        group = f"studio-{1 + second}" if "label_studio_program" in item.fixturenames else "alone"
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_runtest_setup(item):
    if "PYTEST_XDIST_WORKER" in os.environ:
        os.environ["OMP_NUM_THREADS"] = "1"
        torch.set_num_threads(1)
        # Niceness ends at 19, so from 16 one test's train worker cannot be starved by another's.
        os.nice(max((19 if item.nodeid.endswith("@alone") else 16) - os.nice(0), 0))


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings():
    for name in list(os.environ):
        if name.upper().startswith(("NEXTLABEL_", "LABEL_STUDIO_", "BASIC_AUTH_", "REDIS_URL")):
            del os.environ[name]


@pytest.fixture(scope="session")
def real_data():
    """A folder with `datasets/` and `label-studio/real/`. It is no part of the project."""
    if "REAL_DATA" not in os.environ:
        pytest.skip("REAL_DATA is not set")
    return ROOT / os.environ["REAL_DATA"]


@pytest.fixture(scope="session")
def panels(tmp_path_factory):
    root = tmp_path_factory.mktemp("panels")
    list(write_panels(root, 60, seed=1, split_share=0.3))
    return Dataset.open(root)


@pytest.fixture(scope="session")
def small_panels(tmp_path_factory, panels):
    """The same at a third of the size, which are read in a third of the time."""
    root = shutil.copytree(panels.root, tmp_path_factory.mktemp("small") / "panels")
    for path in (*root.glob("images/*"), *root.glob("masks/*")):
        Image.open(path).reduce(3).save(path)
    return Dataset.open(root)


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    """A dataset for each kind of task, by its name."""
    return {name: write_toys(tmp_path_factory.mktemp(name), name) for name in TASKS}


@pytest.fixture
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    need(program, "Chromium")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def label_studio_program():
    program = ROOT / ".venv-label-studio/bin/label-studio"
    need(program.exists(), "Label Studio (make install)")
    return program


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="session")
def studio(tmp_path_factory, files, label_studio_program):
    directory = tmp_path_factory.mktemp("label-studio")
    if "FAULTS" not in os.environ:  # its 1 s and 3 s would make a timed test of every call to us
        for name in ("ML_CONNECTION_TIMEOUT", "ML_TIMEOUT_HEALTH", "ML_TIMEOUT_SETUP"):
            os.environ[name] = "60"
    with local_studio(label_studio_program, directory, files, free_port()) as running:
        yield running


@pytest.fixture(scope="session")
def inbox():
    with Inbox() as server:
        yield server


def start_backend(tmp_path_factory, studio, inbox, steps):
    """Driven by webhooks, behind a password, with a personal access token."""
    variables = {
        "LABEL_STUDIO_API_KEY": personal_token(studio),
        "BASIC_AUTH_PASS": PASSWORD,
        "NEXTLABEL_SYNC_SECONDS": "86400",
        "NEXTLABEL_RETRAIN_LABELS": "1000",
        "NEXTLABEL_TRAIN_STEPS": str(steps),
        "NEXTLABEL_TRAIN_MINUTES": "30",  # or the outcome would depend on the machine's load
        "NEXTLABEL_OWNER": "Quality",
        "NEXTLABEL_NOTIFY": inbox.address,
    }
    return local_backend(studio, tmp_path_factory.mktemp("nextlabel"), variables)


@pytest.fixture(scope="session")
def backend(tmp_path_factory, studio, inbox):
    with start_backend(tmp_path_factory, studio, inbox, 30) as running:
        yield running


@pytest.fixture(scope="module")
def thorough(tmp_path_factory, studio, inbox):
    """A backend that trains for long enough to learn something."""
    with start_backend(tmp_path_factory, studio, inbox, 70) as running:
        yield running


@pytest.fixture(scope="session")
def new_stage(studio, files, small_panels):
    """Makes projects on copies of some images."""

    def make(backend, names=None, dataset=small_panels, **options):
        folder = files / f"set {len(list(files.iterdir()))}"
        folder.mkdir()
        for name in dataset.pool[:16] if names is None else names:
            shutil.copyfile(dataset.image_path(name), folder / name)
        return Stage(studio, backend, dataset, folder, **options)

    return make
