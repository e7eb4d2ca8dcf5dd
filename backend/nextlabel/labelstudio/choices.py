"""Choices controls, to and from classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextlabel.labelstudio.control import Condition, Picture, Tag, find_option, unasked
from nextlabel.labelstudio.projects import Json, checked_results
from nextlabel_model.frames import Bytes, Floats, Size
from nextlabel_model.tasks.classes import UNKNOWN, Classes, Question

Chosen = Mapping[str, Sequence[int]]
"""By each tag's name, the places of its chosen options."""


@dataclass(frozen=True)
class Choices:
    picture: Picture
    tags: tuple[Tag, ...]

    @classmethod
    def serve(cls, picture: Picture, tags: Sequence[Tag]) -> Self | None:
        ours = [tag for tag in tags if tag.kind == "choices" and tag.options]
        for _ in tuple(ours):  # whether one is shown must follow from our own proposals
            known = {"", *(tag.name for tag in ours)}
            ours = [tag for tag in ours if all(c.control in known for c in tag.conditions)]
        return cls(picture, tuple(sorted(ours, key=lambda tag: tag.name))) if ours else None

    @property
    def task(self) -> Classes:
        questions = (Question(len(tag.options), _takes_none(tag)) for tag in self.tags)
        return Classes(tuple(name for tag in self.tags for name in _classes(tag)), (*questions,))

    @property
    def drawn_with(self) -> set[str]:
        return {tag.name for tag in self.tags}

    @property
    def topics(self) -> set[str]:
        return {f"choices {tag.name}" for tag in self.tags}

    def class_of(self, label: str) -> str:
        return next(name for name in self.task.classes if name.endswith(f": {label}"))

    def read(self, results: list[Json], size: Size) -> Bytes:
        """A question that was hidden, or whose one answer was left out, teaches nothing."""
        chosen: dict[str, list[int]] = {tag.name: [] for tag in self.tags}
        for entry in checked_results(results):
            names = entry.get("value", {}).get("choices", [])
            for tag in self.tags:
                if entry.get("from_name") == tag.name:
                    listed = names if isinstance(names, list) else [names]
                    found = (find_option(tag.options, name) for name in listed)
                    chosen[tag.name] += [index for index in found if index is not None]
        answers = []
        for tag in self.tags:
            answer = np.isin(np.arange(len(tag.options)), chosen[tag.name]).astype(np.uint8)
            asked = self._shown(tag, chosen) and f"choices {tag.name}" not in unasked(results)
            known = (asked or answer.any()) if _takes_none(tag) else answer.sum() == 1
            answers.append(answer if known else np.full_like(answer, UNKNOWN))
        return np.concatenate(answers)

    def write(self, proposal: Floats, classes: Sequence[str]) -> list[Json]:
        confidence = dict(zip(classes, proposal.tolist(), strict=True))
        sure = {t.name: np.array([confidence.get(c, 0) for c in _classes(t)]) for t in self.tags}
        chosen = {name: np.flatnonzero(own).tolist() for name, own in sure.items()}
        return [
            {
                "id": tag.name,
                "from_name": tag.name,
                "to_name": self.picture.name,
                "type": "choices",
                "score": round(float(sure[tag.name][chosen[tag.name]].min()), 3),
                "value": {"choices": [tag.options[index].stored for index in chosen[tag.name]]},
            }
            for tag in self.tags
            if chosen[tag.name] and self._shown(tag, chosen)
        ]

    def _shown(self, tag: Tag, chosen: Chosen) -> bool:
        """A choice in a hidden control shows no other."""
        shown = self.drawn_with
        for _ in self.tags:
            live = {name: chosen[name] for name in shown}
            now = {t.name for t in self.tags if all(self._met(c, live) for c in t.conditions)}
            if now == shown:
                break
            shown = now
        return tag.name in shown

    def _met(self, condition: Condition, chosen: Chosen) -> bool:
        return condition.selected == any(
            not condition.values or set(tag.options[index]) & set(condition.values)
            for tag in self.tags
            if condition.control in ("", tag.name)
            for index in chosen.get(tag.name, ())
        )


def _classes(tag: Tag) -> list[str]:
    return [f"{tag.name}: {option.stored}" for option in tag.options]


def _takes_none(tag: Tag) -> bool:
    """A lone choice is a tick box, however it is declared."""
    return tag.multiple or len(tag.options) == 1
