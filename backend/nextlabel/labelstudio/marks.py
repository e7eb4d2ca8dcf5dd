"""The two controls that speak of a label or a frame, and are never learned or proposed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

from nextlabel.labelstudio.control import Tag
from nextlabel.labelstudio.projects import Json, checked_results

APPROVED, REJECTED = "approved", "rejected"


@dataclass(frozen=True)
class Mark:
    name: str
    choices: tuple[str, ...]
    """Their XML."""

    def is_tag(self, tag: Tag) -> bool:
        values = {re.findall('value="(.*?)"', choice)[0] for choice in self.choices}
        stored = {option.stored.casefold() for option in tag.options}
        return tag.kind == "choices" and self.name in tag.name.casefold() and stored == values

    def added_to(self, config: str, picture: str, names: Iterable[str]) -> str:
        """At the end, so that the other controls keep their keys, and the rest stays as typed."""
        name = f"nextlabel_{self.name}" if self.name in names else self.name
        choices = "".join(self.choices)
        if re.search(r"""(?i)hotkey\s*=\s*["']x["']""", config):
            choices = choices.replace(' hotkey="x"', "")
        end = re.sub("(?s)<!--.*?-->", lambda comment: " " * len(comment[0]), config).rindex("</")
        tag = f'<Choices name="{name}" toName={quoteattr(picture)} showInline="true">'
        return f"{config[:end]}  {tag}{choices}</Choices>\n{config[end:]}"

    def removed_from(self, config: str) -> str:
        """If it is as it was added."""
        choices = re.escape("".join(self.choices)).replace(r'\ hotkey="x"', '(?: hotkey="x")?')
        return re.sub(
            f'  <Choices name="(?:nextlabel_)?{self.name}" [^>]*>{choices}</Choices>\n', "", config
        )


REVIEW = Mark("review", (f'<Choice value="{APPROVED}"/>', f'<Choice value="{REJECTED}"/>'))
UNUSABLE = Mark("unusable", ('<Choice value="unusable" hotkey="x"/>',))
MARKS = {mark.name: mark for mark in (UNUSABLE, REVIEW)}


def ticked(annotation: Json, control: str | None) -> set[str]:
    """What is chosen in the control of that name."""
    chosen: set[str] = set()
    for entry in checked_results(annotation["result"] or []) if control else ():
        if entry.get("from_name") == control:
            names = entry.get("value", {}).get("choices", [])
            chosen |= {str(n).casefold() for n in (names if isinstance(names, list) else [names])}
    return chosen
