"""How many images to ask for: a count, or a share of the pool."""

import math
import re
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Amount:
    number: float
    percent: bool = False

    @classmethod
    def parse(cls, written: object) -> Self:
        """`25`, or `10%`."""
        text = str(written).strip()
        if re.fullmatch(r"[0-9]{1,9}", text) and int(text):
            return cls(int(text))
        share = re.fullmatch(r"([0-9]{0,3}[.,]?[0-9]{1,9})\s*%", text)
        if share and 0 < (number := float(share[1].replace(",", "."))) <= 100:
            return cls(number, percent=True)
        raise ValueError(f"{text!r} is no amount. Give a count from 1, or a share such as 10%.")

    def of(self, pool: int) -> int:
        return max(math.ceil(self.number * pool / 100), 1) if self.percent else int(self.number)
