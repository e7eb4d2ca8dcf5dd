"""Decoding image files, and generating them."""

import io
import json
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from nextlabel_model.errors import ImageError
from nextlabel_model.frames import decode_image, image_size
from nextlabel_model.synthetic.panels import draw_panel


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "CMYK", "I;16"])
def test_every_mode_becomes_rgb(mode):
    halves = np.uint8([[0, 255, 255]] * 2)
    deep = Image.fromarray(halves.astype(np.uint16) * 10 + 1000)
    image = deep if mode == "I;16" else Image.fromarray(halves).convert(mode)
    assert (decode_image(encoded(image, "TIFF")) == halves[..., None].repeat(3, 2)).all()


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *(("PNG", mode) for mode in ("1", "L", "LA", "P", "RGBA", "I;16")),
        *(("JPEG", mode) for mode in ("L", "RGB", "CMYK")),
        *(("WEBP", mode) for mode in ("RGB", "RGBA")),
        *(("BMP", mode) for mode in ("1", "P", "RGB")),
        *(("TIFF", mode) for mode in ("F", "I", "I;16B")),
    ],
)
def test_every_format_is_read(format, mode):
    halves = Image.fromarray(np.kron(np.uint8([[0, 255]]), np.ones((32, 16), np.uint8)))
    data = encoded(halves.convert(mode), format)
    assert image_size(data) == (32, 32)
    assert np.abs(decode_image(data) - np.asarray(halves, int)[..., None]).mean() < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_white_whatever_it_hides(mode):
    image = Image.fromarray(np.uint8([[[0, 0, 0, 0], [9, 9, 9, 255]]]))
    image = image.quantize() if mode == "P" else image.convert(mode)
    assert decode_image(encoded(image))[0, :, 0].tolist() == [255, 9]


def test_exif_rotation_is_applied_as_the_editor_applies_it():
    image, exif = Image.new("L", (32, 16)), Image.Exif()
    image.paste(255, (0, 0, 8, 8))
    exif[0x0112] = 6
    pixels = decode_image(encoded(image, "JPEG", exif=exif))
    assert pixels.shape == (32, 16, 3)
    assert pixels[2, -2, 0] > 200


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an image"),
        (b"<html>", "not an image"),
        (encoded(Image.effect_noise((64, 64), 50), "JPEG")[:900], "corrupt"),
        (encoded(Image.new("1", (20000, 20000))), "more than 89,000,000 pixels"),
    ],
    ids=["empty", "page", "cut", "huge"],
)
def test_bad_files_say_why(data, message):
    with pytest.raises(ImageError, match=message):
        decode_image(data)


def test_a_frame_depends_on_its_seed_and_number_alone():
    assert (draw_panel(3, 49_999).pixels == draw_panel(3, 49_999).pixels).all()
    assert (draw_panel(3, 49_999).pixels != draw_panel(4, 49_999).pixels).any()


def test_masks_lie_exactly_on_the_dark_pixels():
    for panel in (draw_panel(0, index, split_share=1) for index in range(12)):
        inside = panel.mask > 0
        beside = np.roll(inside, (1, 1), (0, 1)) & ~inside
        assert inside.sum() > 20
        assert panel.blurred or panel.pixels[inside].max() < np.median(panel.pixels[beside])


def test_the_dataset_holds_every_sort_of_frame(panels):
    record = json.loads((panels.root / "frames.json").read_bytes())
    assert sorted([*panels.pool, *panels.test]) == sorted(record)
    assert all(facts["split"] == panels.truth(name).any() for name, facts in record.items())
    for sort in ("split", "scratched", "blurred"):
        assert 0 < sum(facts[sort] for facts in record.values()) < len(record) / 2


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_every_orientation_agrees_with_pillows_own(orientation, format):
    image, exif = Image.fromarray(np.arange(12, dtype=np.uint8).reshape(3, 4)), Image.Exif()
    exif[0x0112] = orientation
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(image, exif=exif))))
    assert (decode_image(encoded(image, format, exif=exif))[..., 0] == np.asarray(expected)).all()
    assert image_size(encoded(image, format, exif=exif)) == expected.size[::-1]


def test_a_cameras_mistyped_tag_does_not_matter():
    orientation = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution_as_text + bytes(4)
    assert decode_image(encoded(Image.new("L", (32, 16)), "JPEG", exif=exif)).shape == (32, 16, 3)
