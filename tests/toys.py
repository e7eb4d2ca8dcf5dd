"""Tiny datasets that any learner can learn: one blue ellipse on grey, lying or standing.

Every other file is stored on its side, with an EXIF tag that turns it upright, as phones do.
"""

import json

import numpy as np
from PIL import Image, ImageDraw

from nextlabel_model.datasets.folder import LAYOUTS, Dataset, describe_dataset

CLASSES = ["wide", "tall"]
HEIGHT, WIDTH = 128, 192


def is_turned(name):
    return int(name[:2]) % 2 == 1


def write_toys(root, task, count=24):
    rng, names = np.random.default_rng(0), [f"{index:02d}.jpg" for index in range(count)]
    (root / "images").mkdir(parents=True)
    (root / "masks").mkdir()
    boxes, rows = [], ["image,label"]
    for index, name in enumerate(names):
        tall = index // 2 % 2
        sides = rng.integers([56, 22], [70, 30])[:: -1 if tall else 1]
        corner = rng.integers(4, np.array([WIDTH, HEIGHT]) - sides - 4)
        mask = Image.new("L", (WIDTH, HEIGHT))
        ImageDraw.Draw(mask).ellipse([*corner, *(corner + sides - 1)], fill=1 + tall)
        pixels = rng.integers(110, 140, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, 2)
        pixels[np.asarray(mask) > 0] = (20, 20, 230)
        image, exif = Image.fromarray(pixels), Image.Exif()
        if is_turned(name):
            image, exif[0x0112] = image.transpose(Image.Transpose.ROTATE_90), 6
        image.save(root / "images" / name, quality=95, exif=exif)
        mask.save(root / "masks" / f"{index:02d}.png")
        bbox = [*corner.tolist(), *sides.tolist()]
        boxes.append({"image_id": index, "category_id": tall, "bbox": bbox})
        rows.append(f"{name},{CLASSES[tall]}")
    images = [{"id": index, "file_name": name} for index, name in enumerate(names)]
    (root / "boxes.json").write_text(json.dumps({"images": images, "annotations": boxes}))
    (root / "labels.csv").write_text("\n".join(rows))
    classes = ["background"] * (task == "masks") + CLASSES
    describe_dataset(
        root, task=LAYOUTS[task].kind, classes=classes, pool=names[:-4], test=names[-4:]
    )
    return Dataset.open(root)
