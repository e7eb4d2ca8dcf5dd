"""The live loop under faults. `FAULTS=200` deals so many from the deck, which `SEED` shuffles."""

import os
import random
import sys
import time
from collections import defaultdict

import pytest

from faults import checks
from faults.injections import DECK, FAULTS
from faults.rig import Rig
from nextlabel.status import project_status
from nextlabel.store.versions import labels_of
from stage import HANGS, eventually

COUNT, SEED = int(os.environ.get("FAULTS", 0)), int(os.environ.get("SEED", 0))
FEW = ["kill -9 of a worker", "Redis wiped", "500", "a full disk", "truncated weights"]
PACE = 4  # seconds a label
SECONDS = 60 if COUNT else HANGS  # among other tests, the cores are crowded

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and prlimit")


@pytest.fixture
def rig(studio, files, tmp_path_factory):
    with Rig() as rig:
        yield rig.start(studio, files, tmp_path_factory.mktemp("faults"), 100 + 4 * COUNT, SEED)


@pytest.mark.timeout(720 + 60 * COUNT)
def test_the_loop_outlasts_faults_and_harms_nothing(rig):
    rng, project, recoveries = random.Random(SEED), rig.project, defaultdict(list)

    def explain():
        return f"{project_status(project)}\n{rig.log.read_text()[-4000:]}"

    # Two workers share the first read, and no image is fetched by both.
    eventually(lambda: sum(worker.job == "read" for worker in rig.board.workers()) == 2)
    eventually(lambda: project.tasks.counts()["read"] >= 40 and project.picks.queue())
    assert {count for path, count in rig.to_studio.asked.copy().items() if "/data/" in path} == {1}

    rig.crew.keep_working(PACE)
    eventually(lambda: checks.moves(rig, 0), explain=explain)
    decks = [name for _ in range(COUNT // len(DECK) + 1) for name in rng.sample(DECK, len(DECK))]
    for number, name in enumerate(decks[:COUNT] or FEW, 1):
        with FAULTS[name](rig, random.Random(rng.random())):
            # At rest, no later webhook comes to help. Half of those times, none comes meanwhile.
            if rests := bool(COUNT) and rng.random() < 0.1:
                rig.crew.rest()
            time.sleep(rng.uniform(0, 1))
            if name != "Label Studio restarted" and not (rests and rng.random() < 0.5):
                with rig.crew.turn:
                    rig.crew.act()
            time.sleep(rng.uniform(0.3, 1.5))
        gone = time.time()
        eventually(lambda gone=gone: checks.moves(rig, gone), SECONDS, explain)
        recoveries[name].append(time.time() - gone)
        checks.nothing_is_harmed(rig)
        rig.crew.working.set()
        print(f"{number}: {name}{', at rest' * rests}: {recoveries[name][-1]:.1f} s", flush=True)

    def learned():
        last = next(project.versions.newest_first("finetuned"), None)
        return last and {label.annotation for label in labels_of(last)} == rig.crew.record.keys()

    rig.crew.rest()
    eventually(lambda: len(project.labels.verified()) == len(rig.crew.record), explain=explain)
    project.db.set_note("training_requested", True)
    rig.board.ask("rank", project.key)
    eventually(learned, explain=explain)
    eventually(lambda: (tasks := project.tasks.counts())["read"] == tasks["total"], explain=explain)
    checks.no_secret_shows(rig)
    print(f"\n{len(rig.crew.record)} labels, {len(project.versions.names())} versions")
    for name, seconds in recoveries.items():
        print(f"{name}: {len(seconds)} times, moving again after at most {max(seconds):.0f} s")
