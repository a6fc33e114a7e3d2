"""The axes, bars and bands that suit a figure's data, and a panel drawn with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
from wheeler.reports.figures.style import BLUE, GREY, INK
from wheeler.reports.figures.ticks import mark_log

MOST_BANDED = 6  # Curves in one panel. More bands than that hide each other.
Rival = tuple[Curves, str, Any]  # A law, with the colour and the dashes of its line.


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
        data, every = law.data, [series for panel in panels for series in panel]
        groups = [rows_of(law, [group]) for group in {series.group for series in every}]
        xs = [(law.predicted if position is None else data.X[:, position])[rows] for rows in groups]
        ys = [data.y[np.concatenate([series.rows for series in panel])] for panel in panels]
        for axis, values in (("x", xs), ("y", ys)):
            if look.wants_log(axis) and all((each <= 0).all() for each in values):
                raise InputError(f"The {axis} axis cannot be logarithmic: no value on it is positive.")
        log_x, log_y = _log_axes(law, position, xs, ys)
        log_y |= _differ_in_size([data.y[rows] for rows in groups]) and len(panels) == 1
        if look.log_axes is not None:
            log_x, log_y = "x" in look.log_axes, "y" in look.log_axes

        bars = "points"
        if position is not None and not is_slice:
            replicated = [marks.has_replicates(data.X[series.rows], position) for series in every]
            bars = look.replicates or ("sem" if data.sigma is None and np.mean(replicated) > 0.5 else bars)
        bands = bands_for(law, look, max(len(_curves(law, panel)) for panel in panels))
        return cls(law, position, log_x, log_y, bars, bands, is_slice)

    def draw(
        self, panels: Sequence[Axes], contents: list[list[Series]], rivals: Sequence[Rival] = ()
    ) -> list[str]:
        """Draw the panels, and return their caption's notes. Any `rivals` are drawn in place of the law."""
        notes = [note for pair in zip(panels, contents, strict=True) for note in self._draw(*pair, rivals)]
        _share_heights(panels)
        return notes

    def _draw(self, panel: Axes, contents: list[Series], rivals: Sequence[Rival]) -> Iterator[str]:
        points = [self._points(series) for series in contents]
        x, y = map(np.concatenate, zip(*points, strict=True))
        scale = Scale.of(x, self.log_x)
        if log_y := bool(self.log_y and (y > 0).any()):
            panel.set_yscale("log")
            mark_log(panel.yaxis)
        scale.apply(panel)
        if self.position is None:
            panel.plot(*[[scale.low, scale.high]] * 2, color=BLUE if len(contents) == 1 else INK, linewidth=1)
        else:
            lines = [
                (law, replace(contents[0], colour=colour, dashes=dashes)) for law, colour, dashes in rivals
            ]
            lines = lines or [(self.law, series) for series in _curves(self.law, contents)]
            for law, series in lines:
                width = 0.7 if len(lines) > 12 else 1.3
                yield from marks.draw_curve(panel, law, series, self.position, scale, self.bands, width)
        for series, (across, up) in zip(contents, points, strict=True):
            yield from marks.draw_rows(
                panel, self.law, series, scale.place(across), up, self.bars, len(contents)
            )
        _limit(panel, y, 0.3 if self.bars in ("points", "sem") else 3)
        if scale.has_zero:
            yield "Zero is set apart, to the left of the break in the logarithmic axis."
        if (scale.is_log and (x < 0).any()) or (log_y and (y <= 0).any()):
            yield "Values that a logarithmic axis cannot hold are left out."

    def _points(self, series: Series) -> tuple[Array, Array]:
        law, rows = self.law, series.rows
        if self.position is None:
            return law.predicted[rows], law.data.y[rows]
        x, y = law.data.X[rows, self.position], law.data.y[rows]
        if self.is_slice:
            curve, predicted = law.at(*marks.held(law, series, self.position, x)), law.predicted[rows]
            y = curve * y / predicted if self.log_y else curve + y - predicted
        return x, y


def bands_for(law: Curves, look: Look, curves: int) -> list[str]:
    """The kinds of band for a panel with so many curves, in the order of drawing."""
    wanted = look.bands or ("both" if curves == 1 else "confidence" if curves <= MOST_BANDED else "none")
    # Between the rows there is no sigma, and so no band for a new measurement.
    kinds = ["prediction", "confidence"] if law.data.sigma is None else ["confidence"]
    return [kind for kind in kinds if wanted in (kind, "both")]


def _log_axes(law: Curves, position: int | None, xs: list[Array], ys: list[Array]) -> tuple[bool, bool]:
    """Whether the data calls for a logarithmic x, and y."""
    log_x = position is not None and calls_for_log(xs)
    # Under even noise the smallest values are mostly noise, which a logarithmic axis would magnify.
    is_relative = position is None or bool(law.fitted.noise and law.fitted.noise.power)
    votes = [is_crowded(y) and (is_relative or (log_x and y.max() > 1e3 * y.min())) for y in ys]
    is_fitted_so = bool(law.transform and law.transform.graph.op.startswith("log"))
    log_y = (is_fitted_so or 2 * sum(votes) > len(votes)) and all((y > 0).all() for y in ys)
    if position is None:
        log_x = log_y = log_y and not any((x <= 0).any() for x in xs)
    return log_x, log_y


def _differ_in_size(ys: list[Array]) -> bool:
    """Whether a linear axis would flatten some of these groups against zero."""
    peaks = [y.max() for y in ys]
    return all((y > 0).all() for y in ys) and bool(max(peaks) > 50 * min(peaks))


def _curves(law: Curves, contents: list[Series]) -> list[Series]:
    """The curves to draw in a panel. Parts of a group that share one get it once."""
    shared = dict.fromkeys(series.group for series in contents if not series.has_own_curve)
    whole = [Series(group, rows_of(law, [group]), GREY) for group in shared]
    return [*whole, *(series for series in contents if series.has_own_curve)]


def _share_heights(panels: Sequence[Axes]) -> None:
    """Give the panels one vertical axis, if each would still fill half of it."""
    limits = np.array([panel.get_ylim() for panel in panels])
    if len(scales := {panel.get_yscale() for panel in panels}) == 1:
        ends = np.log(limits) if "log" in scales else limits
        if 2 * np.ptp(ends, axis=1).min() > np.ptp(ends):
            for panel in panels:
                panel.set_ylim(limits.min(), limits.max())


def _limit(panel: Axes, y: Array, share: float) -> None:
    """End the axis within this share of the data's range, so that no band or pole flattens the data."""
    y = y[np.isfinite(y)]
    if panel.get_yscale() == "log":  # A band that reaches zero has no end here.
        low, high = y[y > 0].min(), y.max()
        margin = max((high / low) ** 0.08, 1.1)
        panel.set_ylim(low / margin, high * margin)
    elif len(y) and 0 < (margin := share * np.ptp(y)) < np.inf:
        bottom, top = panel.get_ylim()
        panel.set_ylim(max(bottom, y.min() - margin), min(top, y.max() + margin))
