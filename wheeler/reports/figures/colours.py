"""Rows told apart by colour: by their group, or by a column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize, to_hex
from matplotlib.lines import Line2D

from wheeler.data import Dataset
from wheeler.data.columns import Indices, Text
from wheeler.data.names import find
from wheeler.errors import InputError
from wheeler.forms import Array
from wheeler.reports.figures.lettering import distinct, literal
from wheeler.reports.figures.scales import is_crowded
from wheeler.reports.figures.sheet import Sheet
from wheeler.reports.figures.style import GREY
from wheeler.reports.figures.ticks import mark_log

MOST_NAMED = 24
MOST_LISTED_NUMBERS = 8  # More get a colour bar.

# Okabe and Ito's colours, which colour-blind readers can tell apart, less their yellow. Markers differ too,
# for print in grey, and there is one fewer, so that no pair comes twice.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c6d31")
_MARKERS = "os^DPXh"
_RAMP = ListedColormap(colormaps["viridis"](np.linspace(0, 0.85, 256)))  # Its yellow end is too faint.


def divides_groups(data: Dataset, column: str) -> bool:
    """Whether a column takes more than one value within some group."""
    values = data.table.at(column, data.rows)
    values = np.nan_to_num(values, nan=np.inf) if values.dtype == float else values
    return bool((values != values[data.offsets[:-1]].repeat(data.sizes)).any())


@dataclass(frozen=True)
class Colouring:
    """Each row of the data has one of some levels, and each level a colour and a marker."""

    title: str
    levels: Indices  # By row.
    names: list[str]
    numbers: Array | None = None  # Each level's value, if they are amounts.

    @classmethod
    def by_group(cls, data: Dataset, groups: list[int], failed: np.ndarray) -> "Colouring":
        places = np.zeros(len(data), int)
        places[groups] = range(len(groups))
        names = [data.labels[group] + " (failed)" * bool(failed[group]) for group in groups]
        return cls("" if data.regrouped else " / ".join(data.group_by), places.repeat(data.sizes), names)

    @classmethod
    def by_column(cls, data: Dataset, column: str, rows: Indices) -> "Colouring":
        """Colours by a column's values. Only `rows` are drawn, so only their levels count."""
        column, levels = find(column, data.table.symbols), np.zeros(len(data.y), int)
        values = data.table.values[column]
        if isinstance(values, Text) and (values.numbers is None or len(values.levels) <= MOST_NAMED):
            codes, levels[rows] = np.unique(values.codes[data.rows[rows]], return_inverse=True)
            if len(codes) > MOST_NAMED:
                raise InputError(
                    f"--color-by cannot tell apart the {len(codes):,} values of {column!r}. "
                    f"Choose a column of numbers, or one with at most {MOST_NAMED} values."
                )
            return cls(column, levels, [values.levels[code] or "missing" for code in codes])
        numbers, levels[rows] = np.unique(data.table.at(column, data.rows[rows]), return_inverse=True)
        names = [f"{number:.10g}" if np.isfinite(number) else "missing" for number in numbers]
        known = numbers[np.isfinite(numbers)]
        are_codes = len(known) <= MOST_LISTED_NUMBERS and (np.diff(known) == 1).all()  # As in diets 1 to 4.
        return cls(column, levels, names, None if are_codes or len(known) <= 3 else numbers)

    @cached_property
    def has_bar(self) -> bool:
        """Whether the key is a colour bar. Doses with a control are listed, since a log bar has no zero."""
        if (numbers := self.numbers) is None or len(numbers) <= MOST_LISTED_NUMBERS:
            return False
        return not (len(numbers) <= MOST_NAMED and numbers[0] == 0 and is_crowded(numbers))

    def pen(self, level: int) -> tuple[str, str]:
        """The level's colour and marker."""
        marker = "o" if self.has_bar else _MARKERS[level % len(_MARKERS)]
        if self.numbers is None:
            return PALETTE[level % len(PALETTE)], marker
        if not np.isfinite(number := self.numbers[level]):
            return GREY, marker
        return to_hex(_RAMP(self._norm(number) if self.has_bar else level / (len(self.names) - 1))), marker

    @cached_property
    def _norm(self) -> Normalize:
        assert self.numbers is not None
        known = self.numbers[np.isfinite(self.numbers)]
        return (LogNorm if known[0] > 0 and is_crowded(known) else Normalize)(known[0], known[-1])

    def add_key(self, figure: Sheet) -> None:
        """Add a legend or a colour bar beside the panels, where it can hide no data."""
        title = literal(self.title, 18, 3)
        if self.has_bar:
            bar = figure.colorbar(ScalarMappable(self._norm, _RAMP), ax=figure.separable, aspect=25, pad=0.03)
            bar.set_label(literal(self.title, 40, 2))
            bar.ax.spines[:].set_visible(False)
            if isinstance(bar.norm, LogNorm):
                mark_log(bar.ax.yaxis)
            return
        pens = map(self.pen, range(len(self.names)))
        handles = [
            Line2D([], [], color=colour, marker=marker, ms=4, mew=0, lw=1.2) for colour, marker in pens
        ]
        columns = 1 if len(handles) <= MOST_NAMED // 2 else 2
        names = distinct(self.names, 24 // columns, 3 if len(handles) <= 6 else 2)
        figure.key(handles, names, title=title, loc="outside right upper", ncols=columns, alignment="left")
        figure.set_figheight(
            max(figure.get_figheight(), 0.6 + 0.15 * len("\n".join(names).split("\n")) / columns)
        )
