"""What grows over many rounds. `ROUNDS=500` runs it."""

import os
import time
from pathlib import Path

import pytest

from faults import checks
from faults.rig import Rig
from stage import eventually

ROUNDS, LOOKS = int(os.environ.get("ROUNDS", 0)), 10


def measure(rig):
    def mebibytes(pid):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) >> 10 for line in lines if line.startswith("RssAnon"))

    # Weights are pruned to a fixed number, and features follow the pool.
    files = [p for p in rig.project.directory.rglob("*") if p.name != "weights.safetensors"]
    [(rows,)] = rig.studio_rows("SELECT count(*) FROM prediction WHERE project_id = ?", rig.id)
    return {name: mebibytes(pid) for name, pid in rig.pids().items()} | {
        "keys": rig.board.redis.dbsize(),
        "KiB": sum(path.stat().st_size for path in files if path.is_file()) >> 10,
        "rows": rows,
    }


@pytest.mark.skipif(not ROUNDS, reason="ROUNDS is not set")
@pytest.mark.timeout(420 + 20 * ROUNDS)
def test_nothing_grows_faster_than_the_labels(studio, files, tmp_path):
    with Rig() as rig:
        rig.start(studio, files, tmp_path, ROUNDS + 100, 0, os.environ.get("TASK", "masks"))
        eventually(rig.project.picks.queue)
        pids, looks = rig.pids(), []
        for count in range(1, ROUNDS + 1):
            rig.crew.label()
            eventually(lambda count=count: rig.project.db.note("round")["answers"] == count)
            if count % (ROUNDS // LOOKS) == 0:
                looks.append(measure(rig))
                print(f"{time.strftime('%X')}, {count} rounds: {looks[-1]}", flush=True)
        checks.nothing_is_harmed(rig)
        assert rig.pids() == pids
    first, second = looks[: LOOKS // 2], looks[LOOKS // 2 :]
    for name in pids:  # in MiB; the peaks, since a training run comes and goes
        assert max(look[name] for look in second) < 1.15 * max(look[name] for look in first) + 100
    assert max(look["keys"] for look in looks) < 60  # about ten, and four for each job under way
    for name in ("KiB", "rows"):
        assert second[-1][name] < 2.2 * first[-1][name]
