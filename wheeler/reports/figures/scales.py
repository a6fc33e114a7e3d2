"""Which axes are logarithmic, and where a zero goes on one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from wheeler.forms import Array
from wheeler.reports.figures.style import GREY
from wheeler.reports.figures.ticks import mark_log

_WIDE = 100  # The least ratio of the largest value to the smallest at which crowding calls for logarithms.
_WIDE_SERIES = 25  # The same for a series of dilutions, which shows that the experimenter thought in ratios.
_GAP = 0.24  # How far a zero lies from the least positive value, as a share of the others' span.
_STEPS = 240


def is_crowded(values: Array) -> bool:
    """Whether the values span two decades, and most would lie in the first tenth of a linear axis."""
    levels = np.unique(values[np.isfinite(values) & (values != 0)])
    return bool(len(levels) > 2 and 0 < _WIDE * levels[0] <= levels[-1] > 10 * np.median(levels))


def is_dilution_series(values: Array) -> bool:
    """Whether each level is about the same multiple of the last, as in 1, 2, 4, 8 or 1, 3, 10, 30."""
    levels = np.unique(values[values != 0])
    if len(levels) < 3 or not 0 < _WIDE_SERIES * levels[0] <= levels[-1]:
        return False
    steps = np.diff(np.log(levels))
    return bool(steps.max() < 1.4 * steps.min())


def calls_for_log(groups: Iterable[Array]) -> bool:
    """Whether most groups' values of an input suit a logarithmic axis, which all panels then get."""
    groups = list(groups)
    votes = [is_crowded(x) or is_dilution_series(x) for x in groups]
    return 2 * sum(votes) >= len(votes) and all((x >= 0).all() for x in groups)


@dataclass(frozen=True)
class Scale:
    """A horizontal axis for some values. A logarithmic one has a place for zero, beyond a break."""

    low: float
    high: float
    is_log: bool = False
    has_zero: bool = False

    @classmethod
    def of(cls, values: Array, is_log: bool) -> "Scale":
        values = values[np.isfinite(values)]
        if is_log and len(positive := values[values > 0]):
            return cls(positive.min(), positive.max(), True, bool((values == 0).any()))
        return cls(values.min(), values.max()) if len(values) else cls(0.0, 1.0)

    def _before(self, gaps: float) -> float:
        span = max(math.log(self.high) - math.log(self.low), 1.0)
        return self.low * math.exp(-gaps * _GAP * span)

    def place(self, x: Array) -> Array:
        """Where values are drawn. A negative one has no place on a logarithmic axis, and gives NaN."""
        return np.where(x > 0, x, np.where(x == 0, self._before(1), np.nan)) if self.is_log else x

    def grid(self, x: Array) -> tuple[Array, Array]:
        """The values at which to work out a curve through these rows, and the place of each.

        The rows are among them, so that the grid cannot step over a narrow peak.
        """
        if not self.is_log or not (x > 0).any():
            grid = np.union1d(np.linspace(x.min(), x.max(), _STEPS), x)
            return grid, self.place(grid)
        positive, has_control = x[x > 0], (x == 0).any()
        first = self._before(0.35) if has_control else positive.min()
        grid = np.union1d(np.geomspace(first, positive.max(), _STEPS), positive)
        if not has_control:
            return grid, grid
        # The curve's value at zero is a short level stroke, which a NaN parts from the rest.
        return np.r_[0, 0, 0, grid], np.r_[self._before(1.25), self._before(0.7), np.nan, grid]

    def apply(self, panel: Axes) -> None:
        if not self.is_log:
            return
        panel.set_xscale("log")
        if not self.has_zero:
            mark_log(panel.xaxis)
            return
        panel.set_xlim(self._before(1.4), self.high * self.low / self._before(0.2))
        mark_log(panel.xaxis, self._before(1), self._before(0.35))
        # The axis is cut between zero and the rest: a white gap, with a slash on either side.
        ends = [self._before(0.6), self._before(0.45)]
        style: dict[str, Any] = {
            "clip_on": False,
            "in_layout": False,
            "transform": panel.get_xaxis_transform(),
        }
        panel.plot(ends, [0, 0], color="white", linewidth=2, solid_capstyle="butt", zorder=3, **style)
        slash = [(-0.45, -1), (0.45, 1)]
        panel.plot(ends, [0, 0], ls="", marker=slash, ms=6, mew=0.6, color=GREY, zorder=4, **style)
