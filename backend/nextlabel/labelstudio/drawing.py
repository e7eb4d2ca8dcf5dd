"""What the controls for boxes and for masks share: pens, and finding an annotation's regions."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from nextlabel.errors import LabelError
from nextlabel.labelstudio.control import Option, Picture, Tag, find_option, unasked
from nextlabel.labelstudio.projects import Json, checked_results
from nextlabel.labelstudio.shapes import Shape
from nextlabel_model.frames import Size

TOOLS = ("rectangle", "polygon", "brush")


class Pen(NamedTuple):
    """How one label is drawn."""

    option: Option
    tool: str
    tag: str
    labels_tag: str | None
    """Where a `Labels` tag names what a bare tool draws."""


def find_pens(tags: Sequence[Tag]) -> list[Pen]:
    """Every way to draw every label, the likeliest first: a smart tool is mostly a prompt."""
    pens = []
    for tag in sorted(tags, key=lambda tag: tag.smart):
        if (tool := tag.kind.removesuffix("labels")) not in TOOLS:
            continue
        if tool != tag.kind:
            pens += [Pen(option, tool, tag.name, None) for option in tag.options]
        else:
            # Further `Labels` tags say more about the same region, such as how severe it is.
            for labels in [other for other in tags if other.kind == "labels"][:1]:
                pens += [Pen(option, tool, tag.name, labels.name) for option in labels.options]
    return pens


@dataclass(frozen=True)
class Drawing:
    picture: Picture
    pens: tuple[Pen, ...]
    """One for each class."""

    tools: ClassVar[tuple[str, ...]]

    @classmethod
    def serve(cls, picture: Picture, tags: Sequence[Tag]) -> Self | None:
        """If the config's first tool is one of `tools`."""
        pens = find_pens(tags)
        if not pens or pens[0].tool not in cls.tools:
            return None
        first = {pen.option.stored: pen for pen in reversed(pens) if pen.tool in cls.tools}
        return cls(picture, tuple(sorted(first.values())))

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(pen.option.stored for pen in self.pens)

    @property
    def drawn_with(self) -> set[str]:
        return {name for pen in self.pens for name in (pen.tag, pen.labels_tag) if name}

    @property
    def topics(self) -> set[str]:
        return {"regions"}

    def class_of(self, label: str) -> str:
        return label

    def pens_for(self, classes: Sequence[str]) -> dict[int, Pen]:
        """By a model's channels, for those of its classes that the config still has."""
        pens = dict(zip(self.classes, self.pens, strict=True))
        return {channel: pens[name] for channel, name in enumerate(classes, 1) if name in pens}

    def shapes(self, results: list[Json], size: Size) -> Iterator[tuple[int, Shape]]:
        """With their channels, whichever tool drew them.

        What our own tools drew with no label, or one that the config lacks, has channel 0: it is
        neither an object nor background.
        """
        ours, options = self.drawn_with, [pen.option for pen in self.pens]
        regions: dict[object, list[Json]] = {}
        for place, entry in enumerate(checked_results(results)):
            kind = str(entry.get("type"))
            here = entry.get("to_name") == self.picture.name or str(entry.get("from_name")) in ours
            if here and (kind in TOOLS or kind.endswith("labels")):
                # A bare tool and its `Labels` give an entry each, under one id.
                paired = (kind in TOOLS or kind == "labels") and entry.get("id")
                regions.setdefault(str(paired) if paired else place, []).append(entry)
        if not regions and unasked(results):
            raise LabelError(
                "The annotation is older than the config's drawing tool, so it does not say that "
                "the image is clean. Open it, draw what is there, and press Update."
            )
        for entries in regions.values():
            entries.sort(key=lambda entry: str(entry.get("from_name")) not in ours)
            value = {key: part for entry in entries for key, part in entry.get("value", {}).items()}
            found = (find_option(options, e.get("value", {}).get(e["type"], [])) for e in entries)
            index = next((index for index in found if index is not None), None)
            if index is not None or any(str(entry.get("from_name")) in ours for entry in entries):
                yield 0 if index is None else index + 1, Shape(entries[0] | {"value": value}, size)

    def entries(self, pen: Pen, value: Json, confidence: float, size: Size) -> list[Json]:
        """One region's."""
        label = [pen.option.stored]
        shared = {
            "id": hashlib.sha256(json.dumps([label, value]).encode()).hexdigest()[:10],
            "to_name": self.picture.name,
            "original_width": size[1],
            "original_height": size[0],
            "image_rotation": 0,
            "score": round(confidence, 3),
        }
        parts = [(pen.tag, f"{pen.tool}labels", {f"{pen.tool}labels": label})]
        if pen.labels_tag:
            parts = [(pen.tag, pen.tool, {}), (pen.labels_tag, "labels", {"labels": label})]
        return [
            shared | {"from_name": tag, "type": kind, "value": value | named}
            for tag, kind, named in parts
        ]


def require_cover(channel: int, covered: bool, point: Shape) -> None:
    """A key point is a prompt for a region, or else marks an object of unknown extent."""
    if channel and not covered and point.entry.get("is_positive", True):
        raise LabelError(
            "A key point marks an object that no region of its label covers. Draw that region, "
            "or delete the point."
        )
