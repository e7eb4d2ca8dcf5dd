"""One Label Studio project, with everything that nextlabel keeps about it."""

import hashlib
import json
import logging
import re
import secrets
from collections.abc import Iterable
from functools import partial

from filelock import FileLock

from nextlabel.errors import DamagedProject, NextlabelError, ProjectGone
from nextlabel.labelstudio.client import LabelStudio, configured_studio
from nextlabel.labelstudio.config import Config, parse_config
from nextlabel.labelstudio.control import Control
from nextlabel.labelstudio.images import download_image
from nextlabel.labelstudio.projects import Json, project_key, read_project
from nextlabel.settings import Settings
from nextlabel.store.arrivals import Arrivals
from nextlabel.store.corrections import Corrections
from nextlabel.store.database import Database
from nextlabel.store.labels import Label, Labels
from nextlabel.store.notices import Notices
from nextlabel.store.picks import Picks
from nextlabel.store.pins import Pins
from nextlabel.store.proposals import Proposals
from nextlabel.store.reviews import Reviews
from nextlabel.store.tasks import KnownImage, Tasks
from nextlabel.store.versions import Versions
from nextlabel_model.files import write_whole
from nextlabel_model.frames import Bytes, Example, Frame, decode_image

log = logging.getLogger(__name__)

VERSION_PREFIX = "nextlabel-"
KEY = re.compile(r"[0-9]{1,12}\.[0-9]{1,12}")


class Project:
    def __init__(self, settings: Settings, key: str) -> None:
        """Open the project's folder, making it if need be. `key` is `<id>.<creation time>`."""
        self.settings, self.key, self.id = settings, key, id_of(key)
        self.tuning = settings.tuning(self.id)
        self.directory = settings.data_dir / "projects" / key
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.db = Database(self.directory / "state.sqlite")
        self.tasks, self.labels, self.picks = Tasks(self.db), Labels(self.db), Picks(self.db)
        self.proposals, self.versions = Proposals(self.db), Versions(self.directory / "versions")
        self.reviews, self.corrections = Reviews(self.db), Corrections(self.db)
        self.arrivals, self.pins = Arrivals(self.db, self.directory / "arrivals"), Pins(self.db)
        self.exports, self.notices = self.directory / "exports", Notices.of(settings, key)

    @property
    def studio(self) -> LabelStudio:
        return configured_studio(self.settings)

    @property
    def wiring(self) -> Json | None:
        """What connecting set up and replaced. None while the project is not connected."""
        wiring: Json | None = self.db.note("wiring")
        return wiring

    def lock(self, name: str) -> FileLock:
        """A lock on a file: it ends with its process, and outlasts a wiped Redis."""
        return FileLock(self.directory / f".{name}.lock")

    def refresh(self) -> Json:
        """The project as Label Studio has it now."""
        facts = read_project(self.studio, self.id)
        if project_key(facts) != self.key:
            raise ProjectGone(
                f"Project {self.id} at {self.studio.url} is not the one that was connected. Mend "
                f"LABEL_STUDIO_URL, or run `nextlabel connect --project {self.id}`."
            )
        self.db.set_note("config", facts["label_config"])
        self.db.set_note("facts", {name: facts[name] for name in ("title", "maximum_annotations")})
        return facts

    @property
    def title(self) -> str:
        return str((self.db.note("facts") or {}).get("title") or f"Project {self.id}")

    def link(self, task: int | None = None) -> str:
        """To the project's table in Label Studio, or to one of its tasks."""
        studio = self.settings.label_studio_link or self.settings.label_studio_url or ""
        return f"{studio}/projects/{self.id}/data" + (f"?task={task}" if task else "")

    def config(self) -> Config:
        """As of the last refresh."""
        return parse_config(self.db.note("config") or self.refresh()["label_config"])

    def has_trained_model(self) -> bool:
        """Whether a version serves, and it does not merely draw from phrases."""
        name = self.versions.serving()
        return name is not None and self.versions.summary(name)["learner"] != "phrases"

    def version_label(self, name: str | None) -> str:
        """A version's name towards Label Studio."""
        return self.version_prefix + (name or "untrained")

    @property
    def version_prefix(self) -> str:
        """Unique to this folder.

        Label Studio reuses any stored prediction of a version's name, so names must differ from
        those of an earlier data directory. It also tells our backend from a project's others.
        """
        if self.db.note("instance") is None:
            self.db.rows(
                "INSERT OR IGNORE INTO notes VALUES ('instance', ?)",
                json.dumps(secrets.token_hex(3)),
            )
        return f"{VERSION_PREFIX}{self.db.note('instance')}-"

    def fetch_frame(self, url: str, *, keep: bool = False) -> Frame:
        """Download and decode an image. Labelled ones are kept, for training."""
        data = download_image(self.studio, self.id, url)
        pixels, key = decode_image(data), hashlib.sha256(data).hexdigest()
        if keep:
            write_whole(self.directory / "images" / key, data)
        return Frame(key, (pixels.shape[0], pixels.shape[1]), lambda: pixels)

    def frame(self, image: KnownImage) -> Frame:
        load = partial(self._pixels, image.task, image.key)
        return Frame(image.key, image.size, load)

    def examples(self, labels: Iterable[Label], control: Control) -> list[Example]:
        index = {name: at + 1 for at, name in enumerate(control.task.classes)}
        examples, reserved = [], self.labels.reserved()
        for label in labels:
            frame = self.frame(KnownImage(label.task, "", label.image, label.height, label.width))
            present = frozenset(index[name] for name in label.classes if name in index)
            truth = partial(self._truth, label, control)
            examples.append(
                Example(frame, truth, label.digest, present, label.fold, label.image in reserved)
            )
        return examples

    def _pixels(self, task: int, key: str) -> Bytes:
        kept = self.directory / "images" / key
        if kept.exists() and hashlib.sha256(data := kept.read_bytes()).hexdigest() == key:
            return decode_image(data)
        return self.fetch_frame(self.tasks.url(task), keep=kept.exists()).pixels()

    def _truth(self, label: Label, control: Control) -> object:
        return control.read(self.labels.results(label.digest), (label.height, label.width))


def id_of(key: str) -> int:
    return int(key.split(".")[0])


def stored_keys(settings: Settings) -> list[str]:
    """Oldest first."""
    keys = [path.name for path in settings.data_dir.glob("projects/*") if KEY.fullmatch(path.name)]
    return sorted(keys, key=lambda key: int(key.split(".")[1]))


def known_keys(settings: Settings) -> dict[int, str]:
    """By id. Where a fresh Label Studio has reused an id, the newer project counts."""
    return {id_of(key): key for key in stored_keys(settings)}


def known_projects(settings: Settings) -> list[Project]:
    """By id, without the damaged. Raises if one has a format that this release cannot read."""
    projects = []
    for _, key in sorted(known_keys(settings).items()):
        try:
            (project := Project(settings, key)).db.note("wiring")
        except DamagedProject as error:
            log.error("%s", error)
        else:
            projects.append(project)
    return projects


def known_project(settings: Settings, id: int) -> Project:
    keys = known_keys(settings)
    if id not in keys:
        raise NextlabelError(
            f"{settings.data_dir} holds nothing about project {id}. It has never been connected "
            f"(`nextlabel connect --project {id}`), or NEXTLABEL_DATA_DIR is not the backend's."
        )
    return Project(settings, keys[id])
