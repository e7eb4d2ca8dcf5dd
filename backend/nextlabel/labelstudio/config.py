"""Finding what to serve in a labelling config. To add a control, put it in `CONTROLS`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError
from xml.sax.saxutils import quoteattr

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from nextlabel.errors import ConfigError
from nextlabel.labelstudio.brush import Brush
from nextlabel.labelstudio.control import Control, Tag

CONTROLS: dict[str, Callable[[Tag], Control]] = {"brushlabels": Brush}
SHAPES = {"brush": "BrushLabels"}
"""The tag that a new project gets for each SHAPE."""

MAX_CHARACTERS = 2_000_000
MAX_LABELS = 254
_COLOURS = ("#e5322d", "#1f77e0", "#1aa34a", "#f59e0b", "#9333ea", "#0d9488")


@dataclass(frozen=True)
class Config:
    control: Control
    unserved: tuple[str, ...]
    """The other controls, which get no proposals."""


@lru_cache(64)
def parse_config(xml: str) -> Config:
    if len(xml) > MAX_CHARACTERS:
        raise ConfigError(f"The labelling config is over {MAX_CHARACTERS:,} characters. Trim it.")
    try:
        root = fromstring(xml.strip(), forbid_dtd=True)
    except (ParseError, DefusedXmlException, UnicodeError) as error:
        raise ConfigError(
            f"The labelling config is not plain XML ({error}). Mend it under Labeling Interface."
        ) from None
    images = {
        node.get("name", ""): node.attrib["value"].strip()[1:]
        for node in root.iter()
        if node.tag.lower() == "image" and node.get("value", "").strip().startswith("$")
    }
    if not images:
        raise ConfigError(
            "The labelling config has no Image tag that shows one image per task. nextlabel needs "
            'one, such as <Image name="image" value="$image"/>.'
        )
    controls = [node for node in root.iter() if "toName" in node.attrib]
    for node in controls:
        image, labels = node.attrib["toName"], _labels(node)
        if node.tag.lower() in CONTROLS and image in images and 0 < len(labels) <= MAX_LABELS:
            tag = Tag(node.get("name", ""), image, images[image], labels)
            others = tuple(_title(other) for other in controls if other is not node)
            return Config(CONTROLS[node.tag.lower()](tag), others)
    raise ConfigError(
        f"The labelling config has no control that nextlabel serves (it has "
        f"{', '.join(map(_title, controls)) or 'none'}). Add a {' or '.join(SHAPES.values())} "
        f"control on the image, with 1 to {MAX_LABELS} Label tags."
    )


def write_config(shape: str, labels: Sequence[str]) -> str:
    if shape.lower() not in SHAPES:
        raise ConfigError(f"The shape {shape!r} is not served. Use {' or '.join(SHAPES)}.")
    if not labels:
        raise ConfigError("Name at least one label, such as defect.")
    tag = SHAPES[shape.lower()]
    lines = [
        f'    <Label value={quoteattr(label)} background="{_COLOURS[index % len(_COLOURS)]}"/>'
        for index, label in enumerate(labels)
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


def _labels(control: Element) -> tuple[str, ...]:
    tags = (node for node in control.iter() if node.tag.lower() == "label")
    return tuple(sorted({node.get("alias") or node.get("value", "") for node in tags} - {""}))


def _title(control: Element) -> str:
    return f"{control.tag} {control.get('name', '')!r}"


def split_labels(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in re.split("[,;]", text) if name.strip()))
