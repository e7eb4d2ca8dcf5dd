"""The labelling config of a project that nextlabel makes."""

import re
from collections.abc import Sequence
from xml.sax.saxutils import quoteattr

from nextlabel.errors import ConfigError

SHAPES = {
    "brush": "BrushLabels",
    "polygon": "PolygonLabels",
    "box": "RectangleLabels",
    "choice": "Choices",
}
"""The tag that a new project gets for each SHAPE."""
_COLOURS = ("#e5322d", "#1f77e0", "#1aa34a", "#f59e0b", "#9333ea", "#0d9488")


def write_config(shape: str, labels: Sequence[str]) -> str:
    if shape.lower() not in SHAPES:
        raise ConfigError(f"The shape {shape!r} is not served. Use {', '.join(SHAPES)}.")
    if not labels:
        raise ConfigError("Name at least one label, such as defect.")
    tag = SHAPES[shape.lower()]
    lines = [
        f"    <Choice value={quoteattr(label)}/>"
        if tag == "Choices"
        else f'    <Label value={quoteattr(label)} background="{_COLOURS[at % len(_COLOURS)]}"/>'
        for at, label in enumerate(labels)
    ]
    return "\n".join(
        [
            "<View>",
            f'  <{tag} name="label" toName="image">',
            *lines,
            f"  </{tag}>",
            '  <Image name="image" value="$image" zoom="true" zoomControl="true"/>',
            "</View>",
        ]
    )


def split_labels(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in re.split("[,;]", text) if name.strip()))
