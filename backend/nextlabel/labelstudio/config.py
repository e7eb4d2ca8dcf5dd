"""Finding what to serve in a labelling config. To add a control, put it in `CONTROLS`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from nextlabel.errors import ConfigError
from nextlabel.labelstudio.choices import Choices
from nextlabel.labelstudio.control import Condition, Control, Option, Picture, Tag
from nextlabel.labelstudio.drawing import TOOLS
from nextlabel.labelstudio.marks import MARKS
from nextlabel.labelstudio.outlines import Outlines
from nextlabel.labelstudio.rectangles import Rectangles
from nextlabel.labelstudio.templates import SHAPES
from nextlabel_model.tasks.task import MAX_CLASSES

CONTROLS: tuple[Callable[[Picture, Sequence[Tag]], Control | None], ...] = (
    Outlines.serve,
    Rectangles.serve,
    Choices.serve,
)
"""The first that finds something to serve on an image serves the project."""

MAX_CHARACTERS, MAX_DEPTH, MAX_IMAGES, MAX_CONTROLS = 2_000_000, 200, 100, 1000


@dataclass(frozen=True)
class Config:
    control: Control
    served: tuple[str, ...]
    """The controls that get proposals."""
    unserved: tuple[str, ...]
    """The others, each with the reason."""
    marks: Mapping[str, str]
    """For each of `MARKS` that the config has, its control's name."""
    phrases: Mapping[str, str]
    """By label, its `phrase` attribute."""


@lru_cache(64)
def parse_config(xml: str) -> Config:
    root = _parse(xml)
    pictures = [
        Picture(node.get("name", ""), node.attrib["value"].strip()[1:])
        for node in root.iter()
        if node.tag.lower() == "image" and node.get("value", "").strip().startswith("$")
    ]
    if not pictures:
        raise ConfigError(
            "The labelling config has no Image tag that shows one image per task. nextlabel needs "
            'one, such as <Image name="image" value="$image"/>.'
        )
    nodes = dict(_controls(root, (), 0))
    if len(pictures) > MAX_IMAGES or len(nodes) > MAX_CONTROLS:
        raise ConfigError(
            f"The labelling config has over {MAX_IMAGES} images or {MAX_CONTROLS:,} controls. "
            "Trim it."
        )
    marks = {name: t.name for name, mark in MARKS.items() for t in nodes.values() if mark.is_tag(t)}
    nodes = {node: tag for node, tag in nodes.items() if tag.name not in marks.values()}
    for picture in pictures:
        tags = [tag for node, tag in nodes.items() if not _obstacle(node, picture)]
        if control := next(filter(None, (serve(picture, tags) for serve in CONTROLS)), None):
            if (count := len(control.task.classes)) > MAX_CLASSES:
                raise ConfigError(f"The config has {count} labels. Keep to {MAX_CLASSES}.")
            served = [node for node, tag in nodes.items() if tag.name in control.drawn_with]
            unserved = (
                f"{_title(node)} ({_obstacle(node, picture) or _passed_over(tag, control)})"
                for node, tag in nodes.items()
                if node not in served
            )
            phrases = {
                label.get("alias") or label.get("value", ""): label.attrib["phrase"]
                for label in _options(root)
                if "phrase" in label.attrib
            }
            return Config(control, tuple(map(_title, served)), tuple(unserved), marks, phrases)
    found = (f"{_title(n)}: {_obstacle(n, pictures[0]) or 'no labels or no tool'}" for n in nodes)
    raise ConfigError(
        f"The labelling config has no control that nextlabel serves ({'; '.join(found) or 'none'})"
        f". It needs one of {', '.join(SHAPES.values())} on the image, with at least one label."
    )


def with_mark(xml: str, name: str) -> str:
    config = parse_config(xml)
    if name in config.marks:
        return xml
    names = {node.get("name", "") for node in _parse(xml).iter()}
    return MARKS[name].added_to(xml, config.control.picture.name, names)


def _parse(xml: str) -> Element:
    if len(xml) > MAX_CHARACTERS:
        raise ConfigError(f"The labelling config is over {MAX_CHARACTERS:,} characters. Trim it.")
    try:
        root = fromstring(xml.strip(), forbid_dtd=True)
    except (ParseError, DefusedXmlException, UnicodeError) as error:
        raise ConfigError(
            f"The labelling config is not plain XML ({error}). Mend it; an & is written &amp;."
        ) from None
    for node in root.iter():  # the editor takes attributes in any case
        node.attrib = {name.lower(): value for name, value in node.attrib.items()}
    return root


def _controls(
    node: Element, conditions: tuple[Condition, ...], depth: int
) -> Iterator[tuple[Element, Tag]]:
    if depth > MAX_DEPTH:
        raise ConfigError(f"The labelling config nests over {MAX_DEPTH} tags deep. Flatten it.")
    values = tuple(filter(None, map(str.strip, node.get("whenchoicevalue", "").split(","))))
    if (when := node.get("visiblewhen", "").lower()).startswith("choice-"):
        conditions += (Condition(when == "choice-selected", node.get("whentagname", ""), values),)
    elif values and not when:
        conditions += (Condition(True, "", values),)
    if "toname" not in node.attrib:
        for child in node:
            yield from _controls(child, conditions, depth + 1)
        return
    shown = {n.get("alias") or n.get("value", ""): n.get("value", "") for n in _options(node)}
    options = tuple(sorted(Option(*spellings) for spellings in shown.items() if spellings[0]))
    multiple, smart = node.get("choice", "").lower() == "multiple", _is(node, "smart")
    yield node, Tag(node.tag.lower(), node.get("name", ""), options, multiple, smart, conditions)


def _options(control: Element) -> list[Element]:
    return [node for node in control.iter() if node.tag.lower() in ("label", "choice")]


def _obstacle(node: Element, picture: Picture) -> str | None:
    """Why no model could serve that control."""
    kind = node.tag.lower()
    obstacles = {
        f"its toName is not the image {picture.name!r}": picture.name
        not in map(str.strip, node.attrib["toname"].split(",")),
        "nextlabel does not predict this tag": kind.removesuffix("labels")
        not in (*TOOLS, "", "choices"),
        "it asks about each region": _is(node, "perregion"),
        "it only prompts a model": _is(node, "smartonly"),
        "its labels come from each task": any(
            own.get("value", "").startswith("$") for own in _options(node) or [node]
        ),
        "its choices are nested": _is(node, "allownested"),
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


def _passed_over(tag: Tag, control: Control) -> str:
    shared = {option.stored for option in tag.options} & set(control.task.classes)
    if shared and tag.kind != "choices":
        return "another control proposes its labels; what is drawn with it is learned from"
    if tag.kind == "labels" and not isinstance(control, Choices):
        return "a region is proposed with one label"
    if tag.conditions and isinstance(control, Choices):
        return "it is shown only after a choice that is not served"
    return f"a project has one model, and this one's is for {control.task.name}"


def _is(node: Element, flag: str) -> bool:
    return node.get(flag, "").lower() == "true"


def _title(control: Element) -> str:
    return f"{control.tag} {control.get('name', '')!r}"
