"""Generated images as a dataset folder. Every fifth is a test image."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from nextlabel_model.curves.layout import Numbers
from nextlabel_model.datasets.folder import describe_dataset
from nextlabel_model.datasets.mask_files import BACKGROUND, MaskFiles
from nextlabel_model.frames import Bytes
from nextlabel_model.synthetic.panels import SPLIT_SHARE, draw_panel
from nextlabel_model.synthetic.well_logs import CLASSES, HEIGHT, WIDTH, draw_log

Facts = TypeVar("Facts")
AT_ONCE = 512


def write_panels(
    root: Path, count: int, seed: int, split_share: float = SPLIT_SHARE, *, hard: bool = False
) -> Iterator[str]:
    """Yields each file's name. `frames.json` says what each frame shows."""

    def draw(index: int) -> tuple[Bytes, Bytes, dict[str, bool]]:
        panel = draw_panel(seed, index, split_share, hard=hard)
        facts = {"scratched": panel.scratched, "blurred": panel.blurred}
        return panel.pixels, panel.mask, {"split": bool(panel.mask.any())} | facts

    record = {}
    for name, facts in _write(root, f"panels, seed {seed}", ["split"], count, ".jpg", draw):
        record[name] = facts
        yield name
    (root / "frames.json").write_text(json.dumps(record), encoding="utf-8")


def write_logs(
    root: Path,
    count: int,
    seed: int,
    size: tuple[int, int] = (HEIGHT, WIDTH),
    measured: Sequence[Numbers] = (),
) -> Iterator[str]:
    """Yields each file's name. `curves/` has each log's true curves, and its layout."""
    (root / "curves").mkdir(parents=True, exist_ok=True)

    def draw(index: int) -> tuple[Bytes, Bytes, None]:
        log, stem = draw_log(seed, index, *size, measured), root / "curves" / f"{index:06d}"
        stem.with_suffix(".toml").write_text(log.layout.as_toml(), encoding="utf-8")
        table, header = np.column_stack([log.depths, *log.values.values()]), ["DEPT", *log.values]
        np.savetxt(
            stem.with_suffix(".csv"), table, "%.7g", ",", header=",".join(header), comments=""
        )
        return log.pixels, log.mask, None

    for name, _ in _write(root, f"well-logs, seed {seed}", CLASSES, count, ".png", draw):
        yield name


def _write(
    root: Path,
    made: str,
    classes: Sequence[str],
    count: int,
    suffix: str,
    draw: Callable[[int], tuple[Bytes, Bytes, Facts]],
) -> Iterator[tuple[str, Facts]]:
    names = [f"{index:06d}{suffix}" for index in range(count)]
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True, exist_ok=True)

    def write(index: int) -> tuple[str, Facts]:
        pixels, mask, facts = draw(index)
        Image.fromarray(pixels).save(root / "images" / names[index], quality=90, compress_level=1)
        Image.fromarray(mask).save(root / "masks" / f"{index:06d}.png", compress_level=1)
        return names[index], facts

    with ThreadPoolExecutor(cpu_count()) as threads:
        for start in range(0, count, AT_ONCE):
            yield from threads.map(write, range(start, min(start + AT_ONCE, count)))
    describe_dataset(
        root,
        name=made.partition(",")[0],
        task=MaskFiles.kind,
        source=f"nextlabel synth {made}",
        classes=[BACKGROUND, *classes],
        pool=[name for index, name in enumerate(names) if index % 5 != 4],
        test=names[4::5],
    )
