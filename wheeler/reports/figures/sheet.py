"""A figure with its caption, its way into a file, and the choice of what fits in it."""

import io
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from wheeler.data.columns import Indices
from wheeler.reports.figures.lettering import add_fonts, literal
from wheeler.reports.figures.style import WIDTH, styled
from wheeler.reports.figures.ticks import mark_linear

log = logging.getLogger("wheeler")
UNDATED = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "pdf": {"CreationDate": None}}


class Sheet(Figure):
    """A figure that is saved in Wheeler's style, and that a notebook shows without pyplot."""

    def __init__(self, height: float, width: float = WIDTH):
        super().__init__((width, height), layout="constrained")
        self.caption = ""
        self.separable: list[Axes] = []  # Panels that can be read one by one, as a phone shows them.

    def panels(self, count: int, columns: int) -> list[Axes]:
        grid = self.add_gridspec(math.ceil(count / columns), columns)
        self.separable = [self.add_subplot(grid[index]) for index in range(count)]
        for panel in self.separable:
            mark_linear(panel.xaxis)
            mark_linear(panel.yaxis)
        return list(self.separable)

    def label(self, x: str | None, y: str) -> None:
        """Name the axes that all panels have."""
        first, is_alone = self.separable[0], len(self.separable) == 1
        width, height = self.get_size_inches()
        if x is not None:
            (first.set_xlabel if is_alone else self.supxlabel)(literal(str(x), int(11 * width), 2))
        (first.set_ylabel if is_alone else self.supylabel)(literal(str(y), int(13 * height), 2))

    def key(self, lines: Sequence[Line2D], names: Sequence[str], **options: Any) -> None:
        """A legend. Its names are set afterwards, since Matplotlib 3.9 drops any that begins with _."""
        for text, name in zip(self.legend(lines, [""] * len(names), **options).texts, names, strict=True):
            text.set_text(name)

    def find_fonts(self) -> str:
        """Give each text the fonts that it needs, and return the letters that no installed font has."""
        return add_fonts(self.findobj(Text))

    def savefig(self, fname: Any, **options: Any) -> None:
        with styled():
            lacking = self.find_fonts()
            super().savefig(fname, **options)
        if lacking and not str(options.get("format") or fname).lower().endswith("svg"):
            log.warning(
                "No installed font has %r, so the figure shows boxes. "
                "Save it as SVG, or install a font such as Noto Sans CJK.",
                lacking[:12],
            )

    def render(self, format: str, **options: Any) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format=format, metadata=UNDATED.get(format), **options)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.render("png", dpi=150)


@dataclass(frozen=True)
class Plate:
    """A figure with its caption."""

    figure: Sheet
    caption: str


def columns_for(count: int) -> int:
    """How many panels to set side by side, so that the last row is nearly full."""
    return count if count <= 3 else 2 if count == 4 else 3 if count in (5, 6, 9) else 4


def evenly(indices: Indices, most: int) -> Indices:
    """Up to `most` of the indices, evenly spaced from the first to the last."""
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).round().astype(int)]


def at_random(count: int, most: int) -> Indices:
    """A fixed random sample of positions below `count`. Even steps could alias a periodic signal."""
    return np.sort(np.random.default_rng(0).choice(count, min(most, count), replace=False))
