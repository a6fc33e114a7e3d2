"""A figure with its caption, its way into a file, and the choice of what fits in it."""

import io
import math
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wheeler.data.columns import Indices
from wheeler.reports.blocks import printable
from wheeler.reports.figures.style import WIDTH, styled


class Sheet(Figure):
    """A figure that a notebook shows, though pyplot has never heard of it."""

    def __init__(self, height: float, width: float = WIDTH):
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
    """A figure with its caption."""

    figure: Sheet
    caption: str

    @property
    def svg(self) -> Markup:
        """For placing in a page."""
        document = self.figure.render("svg").decode()
        return Markup(document[document.index("<svg") :])


def columns_for(count: int) -> int:
    """How many panels to set side by side, so that the last row is nearly full."""
    return count if count <= 4 else 3 if count in (5, 6, 9) else 4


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
