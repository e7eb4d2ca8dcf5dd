"""What a person reads off a scanned log: depths, tracks and scales."""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from nextlabel_model.datasets.text import read_text
from nextlabel_model.errors import DatasetError

Numbers = NDArray[np.float64]
NARROWEST, MAX_STRETCH = 20, 1.25


class Curve(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    name: str
    unit: str
    scale: tuple[float, float]
    """The values at the track's left and right edge."""
    track: tuple[float, float]
    """The columns of those edges, at the first tie."""
    log: bool = False
    label: str | None = None
    """The model's class for it."""

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if not re.fullmatch(r"[A-Za-z][\w-]{0,31}", self.name, re.ASCII):
            raise ValueError("a name in LAS is one word of letters and digits, such as GR")
        if not re.fullmatch(r"(?![=+@-])[!-9;-~]{0,20}", self.unit):
            raise ValueError("a unit in LAS is plain ASCII with no space or colon, such as OHMM")
        if self.scale[0] == self.scale[1]:
            raise ValueError(f"the scale of {self.name} has the same value at both edges")
        if self.log and min(self.scale) <= 0:
            raise ValueError(f"the scale of {self.name} is logarithmic, so it must be above 0")
        if "log" not in self.model_fields_set and 0 < 100 * min(self.scale) <= max(self.scale):
            raise ValueError(
                f"the scale of {self.name} spans decades, so say `log = true` or false"
            )
        if self.track[1] < self.track[0] + NARROWEST:
            raise ValueError(
                f"the track of {self.name} is its left and its right column, in pixels"
            )
        return self

    def values(self, across: Numbers) -> Numbers:
        """At 0 for the left edge and 1 for the right. Beyond those, it has wrapped around."""
        left, right = self.scale
        return left * (right / left) ** across if self.log else left + (right - left) * across


class Layout(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    ties: Annotated[list[tuple[float, float]], Field(min_length=2, max_length=1000)]
    """Each a row, at the left edge of the leftmost track, and its depth."""
    depth_unit: Annotated[str, Field(pattern=r"^[A-Za-z]{1,10}$")]
    curve: Annotated[list[Curve], Field(min_length=1, max_length=32)]
    step: Annotated[float, Field(gt=0)] | None = None
    well: Annotated[str, Field(pattern=r"^[ -9;-~]{0,80}$")] = ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.ties.sort()
        rows, depths = np.diff(self.ties, axis=0).T
        if not (rows > 0).all() or not ((depths > 0).all() or (depths < 0).all()):
            raise ValueError("from tie to tie, the rows must differ and the depths run one way")
        rates = np.abs(depths / rows)
        if rates.max() > MAX_STRETCH * rates.min():
            raise ValueError(
                f"between the ties a row is from {rates.min():.3g} to {rates.max():.3g} "
                f"{self.depth_unit}, and paper does not stretch so much: one of them is mistyped"
            )
        names = ["DEPT", *(curve.name.upper() for curve in self.curve)]
        if len(set(names)) < len(names):
            raise ValueError("each curve needs a name of its own, other than DEPT")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(**_in_lower_case(tomllib.loads(read_text(path))))
        except tomllib.TOMLDecodeError as error:
            raise DatasetError(f"{path} is not TOML ({error}). Mend it.") from None
        except ValidationError as error:
            fault = error.errors()[0]
            place = " ".join(str(p + 1 if isinstance(p, int) else p) for p in fault["loc"])
            why = fault["msg"].removeprefix("Value error, ")
            raise DatasetError(f"{path}: {place + ': ' if place else ''}{why}. Mend it.") from None

    def as_toml(self) -> str:
        whole = self.model_dump(exclude_defaults=True)
        tables = [("[[curve]]\n", own) for own in whole.pop("curve")]
        return "\n".join(
            head + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
            for head, table in [("", whole), *tables]
        )


def _in_lower_case(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key.lower(): [_in_lower_case(one) if isinstance(one, dict) else one for one in value]
        if isinstance(value, list)
        else value
        for key, value in table.items()
    }
