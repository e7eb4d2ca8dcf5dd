"""The look of every chart, and a chart as a file or within a page."""

import io
from base64 import b64encode
from contextlib import AbstractContextManager
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

GREY = "#6b7280"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a3db8", "#8a5a2b")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar in a label's name is a dollar
    "svg.hashsalt": "",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
}


def styled() -> AbstractContextManager[None]:
    return rc_context(_STYLE)


def svg(figure: Figure) -> bytes:
    figure.savefig(text := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def data_address(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(data).decode()}"
