"""The store and the selection on up to 500,000 made-up images, and 100 picks beside CoreSet.

    .venv/bin/python benchmarks/large_pool.py [SIZE...]

The features are made up in memory, of 8 x 8 patches, so that a sweep of the pool takes minutes.
Times are CPU seconds on one thread.
"""

import hashlib
import resource
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np
import timing
from keeping import kept
from made_up import panels, varied
from skactiveml.pool import CoreSet
from threadpoolctl import threadpool_limits

from nextlabel.labelstudio.projects import PAGE
from nextlabel.project import Project
from nextlabel.settings import Settings
from nextlabel_model.acquisition.batch import Quota
from nextlabel_model.acquisition.shortlist import History
from nextlabel_model.device import choose_device
from nextlabel_model.frames import Example, Frame
from nextlabel_model.learners.features import Features, Projection, Reading
from nextlabel_model.learners.patches import whole_image
from nextlabel_model.loop import Loop

SIDE, LABELS, SAMPLED, COMPARED = 8, 20, 300, 50_000
seconds = partial(timing.seconds, clock=time.process_time)


@cache
def originals() -> tuple[Projection, list[tuple[Example, Reading]]]:
    """Some panels, each with an even sample of its patches."""
    data, features = panels(), Features(None, choose_device())
    examples = list(map(data.example, data.pool[:32]))
    projection = features.fit_projection(example.frame for example in examples[:4])
    assert projection

    def thinned(reading: Reading) -> Reading:
        rows, columns = (np.arange(SIDE) * side // SIDE for side in reading.grid.shape[:2])
        places = (rows[:, None] * reading.grid.shape[1] + columns).ravel()
        return reading._replace(
            grid=reading.grid[rows][:, columns], detail=reading.detail[..., places]
        )

    return projection, [(e, thinned(features.read(e.frame, projection))) for e in examples]


@dataclass(frozen=True)
class MadeUp(Features):
    def cached(self, key: str, projection: Projection) -> Reading:
        number, known = int(key[-8:], 16), originals()[1]
        return varied(known[number % len(known)][1], number)


def key_of(id: int) -> str:
    return hashlib.sha256(str(id).encode()).hexdigest()[:56] + f"{id:08x}"


def measure(size: int) -> dict[str, float]:
    (projection, known), features, times = originals(), MadeUp(None, choose_device()), {}
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Settings().model_copy(update={"data_dir": Path(folder)}), "1.1")
        tasks, urls = project.tasks, [(id, f"/data/upload/1/{id}.jpg") for id in range(size)]
        pages = (urls[start : start + PAGE] for start in range(0, size, PAGE))
        times["list the tasks"] = sum(seconds(partial(tasks.add, page)) for page in pages)
        project.db.each(
            "UPDATE tasks SET image = ?, height = 384, width = 512, projection = ? WHERE id = ?",
            ((key_of(id), projection.key, id) for id in range(SAMPLED, size)),
        )

        def claim() -> None:
            while claimed := tasks.claim(3):
                for id, url in claimed:
                    tasks.mark_read(id, url, key_of(id), (384, 512), projection.key)

        times[f"claim and mark the last {SAMPLED}"] = seconds(claim)
        times["count them"] = seconds(tasks.counts)
        loop, pool = Loop(panels().task, features, projection, 0), dict[int, Frame]()

        def round(labels: int, slice: float) -> None:
            pool.update((own.task, project.frame(own)) for own in tasks.pool(projection.key))
            examples = (
                replace(known[id][0], frame=pool.pop(id), fold=id % 5) for id in range(labels)
            )
            loop.learn(list(examples))
            done = count()
            loop.score(pool, lambda: next(done) < slice)
            loop.select(pool, Quota(), History())

        times["a round that scores all"] = seconds(partial(round, LABELS, size))
        times["a round after a label"] = min(seconds(partial(round, LABELS + n, 0)) for n in (1, 2))
        times["choose 100"] = seconds(partial(loop.select, pool, Quota(100), History()))
    times["peak MiB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if size == COMPARED:
        readings = (features.cached(key_of(id), projection) for id in range(size))
        wholes = np.stack([whole_image(reading.tensors()).numpy() for reading in readings])
        labels = np.where(np.arange(size) < LABELS, 0, np.nan)
        times["CoreSet's 100"] = seconds(partial(CoreSet().query, wholes, labels, batch_size=100))
    return times


def main() -> None:
    threadpool_limits(1)
    for size in map(int, sys.argv[1:] or (5000, COMPARED, 500_000)):
        found = kept(f"large-pool/{size}", partial(measure, size))
        print(f"{size:,}:", *(f"{name} {own:,.2f}" for name, own in found.items()), sep="\n  ")


if __name__ == "__main__":
    main()
