"""A strategy: who is asked, how their doubt is scored, and how a batch is made of the scores."""

import re
from dataclasses import dataclass, replace
from typing import Self

from nextlabel_model.acquisition.rules import RULES
from nextlabel_model.acquisition.scores import SCORES

ESTIMATORS = ("single", "dropout", "seeds", "splits")
RANDOM = "random"
MAX_MEMBERS = 100

PRESETS = {
    "default": "splits/margin/coverage",
    "random": "single/random/top",
    "least-confidence": "single/least-confidence/top",
    "margin": "single/margin/top",
    "entropy": "single/entropy/top",
    "bald": "dropout/bald/top",
    "variation-ratio": "seeds/variation-ratio/top",
    "disagreement": "splits:2/disagreement/top",
    "coreset": "single/random/coreset",
}


@dataclass(frozen=True)
class Strategy:
    estimator: str
    members: int
    """Networks, or dropout passes."""
    score: str
    rule: str

    @classmethod
    def parse(cls, name: str) -> Self:
        """A preset, or `estimator[:members]/score/rule`."""
        plain = re.sub(r"[\s_]+", "-", re.sub(r"\s*([/:])\s*", r"\1", name.strip().lower()))
        plain = plain.replace("core-set", "coreset")
        parts = re.fullmatch(r"([^/:]+)(?::(\d{1,9}))?/([^/]+)/([^/]+)", PRESETS.get(plain, plain))
        if not parts:
            raise ValueError(
                f"There is no strategy {name!r}. Use one of {', '.join(PRESETS)}; or "
                "ESTIMATOR/SCORE/RULE, such as dropout:25/bald/coverage."
            )
        estimator, count, score, rule = parts.groups()
        choices = {"estimator": ESTIMATORS, "score": (*SCORES, RANDOM), "rule": tuple(RULES)}
        for (part, known), given in zip(choices.items(), (estimator, score, rule), strict=True):
            if given not in known:
                raise ValueError(f"There is no {part} {given!r}. Use one of {', '.join(known)}.")
        usual = cls(estimator, {"single": 1, "dropout": 25}.get(estimator, 5), score, rule)
        if count is None:
            return usual
        if estimator == "single" or not 2 <= int(count) <= MAX_MEMBERS:
            raise ValueError(
                f"In {name!r}: all estimators but single can have 2 to {MAX_MEMBERS} members."
            )
        return replace(usual, members=int(count))

    @property
    def is_random(self) -> bool:
        return (self.score, self.rule) == (RANDOM, "top")


DEFAULT = Strategy.parse("default")
