"""A generator of thin cracks in asphalt: NEXTLABEL_SYNTHETIC=docs/examples/cracks.py:draw"""

import cv2
import numpy as np

HEIGHT, WIDTH = 192, 256


def draw(index):
    rng = np.random.default_rng(index)

    def noise(cell):
        coarse = rng.standard_normal((int(HEIGHT / cell), int(WIDTH / cell)), np.float32)
        return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)

    road = (
        1 + rng.uniform(0.03, 0.1) * noise(rng.uniform(1, 3)) + 0.03 * noise(8) + 0.05 * noise(48)
    )
    crack, core = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    for _ in range(rng.integers(0, 3)):
        heading = rng.uniform(0, 7) + rng.normal(0, 0.1, 90).cumsum() + rng.normal(0, 0.6, 90)
        steps = 4 * np.stack([np.cos(heading), np.sin(heading)], 1).cumsum(0)
        points = [(rng.uniform(0, (WIDTH, HEIGHT)) + steps - steps[45]).astype(np.int32)]
        width = int(rng.integers(1, 3))
        cv2.polylines(core, points, False, 1, width)
        cv2.polylines(crack, points, False, 1, width + 1)
    depth = (rng.uniform(0.15, 0.5) * (1 + 0.5 * noise(6))).clip(0, 0.8)
    road *= 1 - cv2.GaussianBlur(core * depth, (0, 0), 0.7)
    return (road * rng.uniform(90, 170)).clip(0, 255).astype(np.uint8), {"crack": crack > 0}
