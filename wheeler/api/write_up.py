"""What every result can do: print itself, and draw its figures. Heavy imports wait until they are needed."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from wheeler.errors import InputError, suggestion
from wheeler.reports import outline
from wheeler.reports.blocks import Section
from wheeler.reports.figures.look import Look, inches
from wheeler.reports.files import figure_format, save
from wheeler.reports.text import to_text

if TYPE_CHECKING:
    import pyarrow as pa

    from wheeler.reports.figures.gallery import Gallery
    from wheeler.reports.figures.sheet import Sheet

Place = str | os.PathLike[str]


class WriteUp(ABC):
    """What a command prints. `print` shows it as text, and a notebook typesets it."""

    @abstractmethod
    def sections(self, most: int = outline.MOST_GROUPS) -> list[Section]:
        """The write-up, whose tables give up to `most` groups in full."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""

    @abstractmethod
    def _table(self) -> "pa.Table":
        """What the CSV holds."""

    def to_json(self) -> bytes:
        return msgspec.json.encode(self.to_dict())

    def to_text(self, plus_minus: str = "±") -> str:
        return to_text(self.sections(), plus_minus)

    def to_csv(self) -> str:
        """The table of constants, or a comparison's table of forms."""
        from wheeler.reports.tidy import csv_parts

        return b"".join(csv_parts(self._table())).decode()

    @abstractmethod
    def _gallery(self, look: Look, groups: Sequence[Any] | None = None) -> "Gallery":
        """The figures that there are, by name."""

    def _require_law(self) -> None:  # noqa: B027 (most results have a law)
        """Raises an error that says why there is no law to draw, if there is none."""

    def plot(
        self,
        kind: str | None = None,
        *,
        groups: Sequence[Any] | None = None,
        out: Place | None = None,
        size: str | tuple[float, float] | None = None,
        **look: Any,
    ) -> "Sheet":
        """One of the report's figures, as a Matplotlib figure with a `caption`. By default, the curves.

        Args:
            kind: curves, slices, residuals, constants, covariates, held-out, front, map, and so on.
            groups: The labels of the groups to draw.
            out: Also save it, to a file whose name ends in .png, .svg or .pdf.
            size: Its width and height, in millimetres.
            look: `log_axes`, `overlay`, `color_by`, `replicates`, `bands`, `x_label` and `y_label`.
        """
        from wheeler.reports.figures.style import styled

        figures = self._gallery(Look.of(**look), [groups] if np.isscalar(groups) else groups)
        if kind not in figures:
            self._require_law()
            kind = next(iter(figures), "curves") if kind is None else kind
        if kind not in figures:
            raise InputError(f"This result has no figure {kind!r}. {suggestion(kind, figures)}")
        with styled():
            plate = figures[kind]()
        plate.figure.caption = plate.caption
        if size is not None:
            plate.figure.set_size_inches(inches(size))
        if out:
            save(Path(out), [plate.figure.render(figure_format(Path(out)))])
        return plate.figure

    def save_figures(self, folder: Place, **look: Any) -> list[str]:
        """Save every figure as PNG, SVG and PDF, and return their names. See `plot` for the options."""
        from wheeler.reports.figures.style import styled
        from wheeler.reports.page import write_figures

        with styled():
            plates = {name: draw() for name, draw in self._gallery(Look.of(**look)).items()}
        write_figures(Path(folder), plates)
        return list(plates)

    def __repr__(self) -> str:
        return self.to_text().rstrip()

    def _repr_html_(self) -> str:
        from wheeler.reports.html import to_fragment

        return to_fragment(self.sections())
