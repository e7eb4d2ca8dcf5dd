"""The two controls that speak of a label or a frame, and are never learned or proposed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

from nextlabel.labelstudio.control import Tag
from nextlabel.labelstudio.projects import Json, checked_results

APPROVED, REJECTED = "approved", "rejected"


@dataclass(frozen=True)
class Mark:
    name: str
    keys: Mapping[str, str]
    """For each choice. They come late in the editor's own order, so labels keep theirs."""

    def is_tag(self, tag: Tag) -> bool:
        stored = {option.stored.casefold() for option in tag.options}
        return tag.kind == "choices" and self.name in tag.name.casefold() and stored == {*self.keys}

    def added_to(self, config: str, picture: str, names: Iterable[str]) -> str:
        """At the top, since an image fills a laptop's screen. The rest stays as it was typed."""
        name = f"nextlabel_{self.name}" if self.name in names else self.name
        taken = re.findall(r"""hotkey\s*=\s*["'](.*?)["']""", config.lower())
        choices = "".join(
            f'<Choice value="{value}"' + f' hotkey="{key}"' * (key not in taken) + "/>"
            for value, key in self.keys.items()
        )
        tag = f'<Choices name="{name}" toName={quoteattr(picture)} showInline="true">'
        top = next(found for found in _TAGS.finditer(config) if found["opening"]).end()
        return f"{config[:top]}\n  {tag}{choices}</Choices>{config[top:]}"

    def removed_from(self, config: str) -> str:
        """If it is as it was added."""
        choices = "".join(f'<Choice value="{value}"[^>]*/>' for value in self.keys)
        tag = f'<Choices name="(nextlabel_)?{self.name}" [^>]*>'
        return re.sub(f"\n  {tag}{choices}</Choices>", "", config)


_TAGS = re.compile(r"""<!--.*?-->|(?P<opening><\w(?:"[^"]*"|'[^']*'|[^>"'])*>)""", re.DOTALL)
REVIEW = Mark("review", {APPROVED: "y", REJECTED: "n"})
UNUSABLE = Mark("unusable", {"unusable": "x"})
MARKS = {mark.name: mark for mark in (UNUSABLE, REVIEW)}


def ticked(annotation: Json, control: str | None) -> set[str]:
    """What is chosen in the control of that name."""
    chosen: set[str] = set()
    for entry in checked_results(annotation["result"] or []) if control else ():
        if entry.get("from_name") == control:
            names = entry.get("value", {}).get("choices", [])
            chosen |= {str(n).casefold() for n in (names if isinstance(names, list) else [names])}
    return chosen
