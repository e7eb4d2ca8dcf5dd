"""The time and memory that `nextlabel digitise` takes, on 1-bit scans 2,000 pixels wide.

.venv/bin/python benchmarks/tall_scan.py
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from nextlabel.processes import NEXTLABEL

RESULTS = Path(__file__).parent / "results"
FOLDER = RESULTS / "tall"
DRAW = """
import sys
import numpy as np
from pathlib import Path
from PIL import Image
from nextlabel_model.synthetic.well_logs import draw_log

stem, log = Path(sys.argv[1]), draw_log(2, 4, int(sys.argv[2]), 2000)
Image.fromarray(log.pixels > 0.7 * log.pixels.mean()).save(f"{stem}.tif", compression="group4")
stem.with_suffix(".toml").write_text(log.layout.as_toml())
np.save(stem, [log.depths, *log.values.values()])
"""


def main() -> None:
    """With the checkpoint of synthetic_first.py. This process stays small, since a child's peak
    counts its parent's."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    shutil.copyfile(RESULTS / "synthetic/logs.safetensors", FOLDER / "weights.safetensors")
    manifest = json.loads((RESULTS / "synthetic/logs.json").read_bytes()) | {"format": 1}
    (FOLDER / "manifest.json").write_text(json.dumps(manifest))
    for rows in (10_000, 40_000):
        subprocess.run([sys.executable, "-c", DRAW, FOLDER / str(rows), str(rows)], check=True)
        words = ["digitise", f"{FOLDER}/{rows}.tif", "--model", FOLDER, "--out", FOLDER]
        began, child = time.monotonic(), subprocess.Popen([*NEXTLABEL, *map(str, words)])
        _, status, used = os.wait4(child.pid, 0)
        print(
            f"{rows:,} rows: status {status}, {time.monotonic() - began:.0f} s, "
            f"{used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 1024:,.0f} MiB"
        )
        depths, *curves = np.genfromtxt(FOLDER / f"{rows}.csv", delimiter=",", skip_header=1).T
        true_depths, *true = np.load(FOLDER / f"{rows}.npy")
        errors = [
            own - np.interp(depths, true_depths, t) for own, t in zip(curves, true, strict=True)
        ]
        print(
            "  R²:",
            [
                round(1 - float(np.nanmean(e**2) / t.var()), 3)
                for e, t in zip(errors, true, strict=True)
            ],
        )


if __name__ == "__main__":
    main()
