"""How many of a pool's other defects does `pin --similar 30` find, from nine pinned images?

.venv/bin/python benchmarks/similar.py DATASETS
"""

import argparse
from pathlib import Path

import numpy as np
from selection import labelled

from nextlabel_model.acquisition.similar import IMAGES, Resemblance

PINNED, ASKED = 9, 30


def main() -> None:
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(200, 210))
    given = parser.parse_args()
    for name in ("kolektor-sdd", "magnetic-tile"):
        data = labelled(given.datasets / name)
        grids = [data.features.read(example.frame, data.projection).grid for example in data.pool]
        patches = [grid.reshape(-1, grid.shape[2]) for grid in grids]
        defective, found = np.array([bool(example.present) for example in data.pool]), []
        for seed in given.seeds:
            order = np.random.default_rng(seed).permutation(len(patches))
            pins = order[defective[order]][:PINNED]
            rest = np.random.default_rng(seed).permutation(order[~np.isin(order, pins)])
            like = Resemblance(
                [patches[at] for at in rest[:IMAGES]], [], [patches[p] for p in pins]
            )
            top = rest[np.argsort([-like.of(patches[at]) for at in rest])[:ASKED]]
            found.append(int(defective[top].sum()))
        others = defective[rest].sum()
        print(f"{name}: {found} of {others}; by chance {ASKED * others / len(rest):.1f}")


if __name__ == "__main__":
    main()
