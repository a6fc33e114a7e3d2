"""The axes, bars and bands that suit a figure's data, and a panel drawn with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from wheeler.data.columns import Indices
from wheeler.errors import InputError
from wheeler.forms import Array
from wheeler.inference.curves import Curves
from wheeler.reports.figures import marks
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.marks import Series
from wheeler.reports.figures.scales import Scale, calls_for_log, is_crowded
from wheeler.reports.figures.style import BLUE, INK
from wheeler.reports.figures.ticks import mark_log

MOST_BANDED = 6  # Curves in one panel. More bands than that hide each other.


def rows_of(law: Curves, groups: Sequence[int]) -> Indices:
    return np.concatenate([np.arange(*law.data.offsets[group : group + 2]) for group in groups])


@dataclass(frozen=True)
class Plan:
    """What all panels of a figure have in common, so that they can be compared."""

    law: Curves
    position: int | None  # The input along which they run. None is the prediction.
    log_x: bool
    log_y: bool
    bars: str  # How replicates are shown.
    bands: list[str]
    is_slice: bool

    @classmethod
    def of(
        cls, law: Curves, look: Look, position: int | None, panels: list[list[Series]], is_slice: bool = False
    ) -> "Plan":
        data, noise = law.data, law.fitted.noise
        every = [series for panel in panels for series in panel]
        xs = [(law.predicted if position is None else data.X[:, position])[each.rows] for each in every]
        ys = [data.y[np.concatenate([series.rows for series in panel])] for panel in panels]
        for axis, values in (("x", xs), ("y", ys)):
            if look.wants_log(axis) and all((each <= 0).all() for each in values):
                raise InputError(f"The {axis} axis cannot be logarithmic: no value on it is positive.")
        log_x = position is not None and calls_for_log(xs)
        # Under even noise the smallest values are mostly noise, which a logarithmic axis would magnify.
        is_relative = position is None or bool(noise and noise.power)
        votes = [is_crowded(y) and (is_relative or (log_x and y.max() > 1e3 * y.min())) for y in ys]
        log_y = 2 * sum(votes) > len(votes) and all((y > 0).all() for y in ys)
        if look.log_axes is not None:
            log_x, log_y = bool(look.wants_log("x")), bool(look.wants_log("y"))
        elif position is None:
            log_x = log_y = log_y and not any((x <= 0).any() for x in xs)

        are_replicated = data.sigma is None and 2 * sum(map(marks.has_replicates, xs)) > len(xs)
        bars = look.replicates or ("sem" if are_replicated else "points")
        most = max(
            len({(each.group, each.has_own_curve and each.colour) for each in panel}) for panel in panels
        )
        bands = look.bands or ("both" if most == 1 else "confidence" if most <= MOST_BANDED else "none")
        # Between the rows there is no sigma, and so no band for a new measurement.
        kinds = ["prediction", "confidence"] if data.sigma is None else ["confidence"]
        kinds = [kind for kind in kinds if bands in (kind, "both")]
        return cls(
            law, position, log_x, log_y, "points" if is_slice or position is None else bars, kinds, is_slice
        )

    def draw(self, panel: Axes, contents: list[Series]) -> list[str]:
        """Returns what the caption must say."""
        points = [self._points(series) for series in contents]
        x, y = map(np.concatenate, zip(*points, strict=True))
        scale, is_busy = Scale.of(x, self.log_x), len(contents) > 12
        log_y, notes = self.log_y and (y > 0).any(), []
        if log_y:
            panel.set_yscale("log")
            mark_log(panel.yaxis)
        scale.apply(panel)
        if self.position is None:
            panel.plot(*[[scale.low, scale.high]] * 2, color=BLUE if len(contents) == 1 else INK, linewidth=1)
        else:
            for series in self._curves(contents):
                width = 0.7 if is_busy else 1.3
                notes += marks.draw_curve(panel, self.law, series, self.position, scale, self.bands, width)
        for series, (across, up) in zip(contents, points, strict=True):
            if self.bars == "points":
                notes += marks.draw_points(panel, self.law, series, scale.place(across), up, is_busy)
            else:
                notes += marks.draw_means(
                    panel, series, scale.place(across), up, self.bars, len(contents) == 1
                )
        _limit(panel, y, log_y, 0.3 if self.bars in ("points", "sem") else 3)
        if scale.has_zero:
            notes.append("Zero is set apart, to the left of the break in the logarithmic axis.")
        if (scale.is_log and (x < 0).any()) or (log_y and (y <= 0).any()):
            notes.append("Values that a logarithmic axis cannot hold are left out.")
        return notes

    def _curves(self, contents: list[Series]) -> list[Series]:
        """Parts of a group that share a curve get it once."""
        shared = dict.fromkeys(series.group for series in contents if not series.has_own_curve)
        whole = [Series(group, rows_of(self.law, [group]), has_own_curve=False) for group in shared]
        return [*whole, *(series for series in contents if series.has_own_curve)]

    def _points(self, series: Series) -> tuple[Array, Array]:
        law, rows = self.law, series.rows
        if self.position is None:
            return law.predicted[rows], law.data.y[rows]
        x, y = law.data.X[rows, self.position], law.data.y[rows]
        if self.is_slice:
            y = y - law.predicted[rows] + law.at(*marks.held(law, series, self.position, x))
        return x, y


def _limit(panel: Axes, y: Array, is_log: bool, share: float) -> None:
    """A wild band or a pole must not flatten the data: the axis ends within this share of their range."""
    forth, back = (np.log, np.exp) if is_log else (np.positive, np.positive)
    y = forth(y)[np.isfinite(forth(y))]
    if len(y) and 0 < (margin := share * np.ptp(y) / (1 + is_log)) < np.inf:
        bottom, top = panel.get_ylim()
        panel.set_ylim(max(bottom, back(y.min() - margin)), min(top, back(y.max() + margin)))
