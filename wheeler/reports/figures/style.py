"""The look that all figures share, and their way into a file."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wheeler.data.columns import Indices
from wheeler.reports.blocks import printable

INK, GREY, PALE, BLUE, RED = "#22272e", "#6b7480", "#d5dae0", "#2b6a9f", "#b8432f"
WIDTH = 9.0  # Inches.

_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "text.color": INK,
    "text.usetex": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "figure.labelsize": 9.5,
    "legend.frameon": False,
    "svg.fonttype": "none",  # Text stays text, to search and to edit.
    "svg.hashsalt": "wheeler",  # The same run gives the same file.
    "pdf.fonttype": 42,
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {"color": GREY, "labelsize": 8, "major.size": 2.5, "major.width": 0.6}.items()
    },
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A browser has more fonts than Matplotlib.
        yield


class Sheet(Figure):
    """A figure that a notebook shows, though pyplot has never heard of it."""

    def __init__(self, width: float, height: float):
        super().__init__((width, height), layout="constrained")

    def panels(self, count: int, columns: int) -> list[Axes]:
        grid = self.add_gridspec(math.ceil(count / columns), columns)
        panels = [self.add_subplot(grid[index]) for index in range(count)]
        for panel in panels:
            panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        return panels

    def render(self, format: str) -> bytes:
        undated = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "pdf": {"CreationDate": None}}
        file = io.BytesIO()
        with styled():
            self.savefig(file, format=format, dpi=150, metadata=undated.get(format))
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.render("png")


@dataclass(frozen=True)
class Plate:
    figure: Sheet
    caption: str


def literal(text: str, longest: int = 28) -> str:
    """A user's text as Matplotlib will show it, and not typeset it."""
    text = printable(text)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def evenly(indices: Indices, most: int) -> Indices:
    """Some of them, from the first to the last."""
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).round().astype(int)]


def at_random(count: int, most: int) -> Indices:
    """Some positions below `count`, always the same. Even steps could keep time with a periodic signal."""
    return np.sort(np.random.default_rng(0).choice(count, min(most, count), replace=False))
