"""What a panel holds: rows, means of replicates, a curve and its bands.

Each function gives the sentences that explain what it drew, so a caption names nothing that is not there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import stdtrit

from wheeler.data.columns import Indices, Mask
from wheeler.forms import Array
from wheeler.inference.curves import Curves
from wheeler.reports.figures.scales import Scale
from wheeler.reports.figures.sheet import at_random
from wheeler.reports.figures.style import BLUE, GREY, INK

MOST_POINTS = 400
_CROWD = 60
_BARS = {
    "sem": "± one standard error",
    "sd": "± one standard deviation",
    "ci": "with their 95% confidence intervals",
}


@dataclass(frozen=True)
class Series:
    """Rows of one group that share a curve and a colour."""

    group: int
    rows: Indices
    colour: str | None = None
    marker: str = "o"
    has_own_curve: bool = True  # False where the colours divide a group by something that its law ignores.
    dashes: str = "-"


def held(law: Curves, series: Series, position: int, x: Array) -> tuple[Array, Indices]:
    """Rows in which one input takes these values, and the others stay at their medians."""
    X = np.tile(np.median(law.data.X[series.rows], axis=0), (len(x), 1))
    X[:, position] = x
    return X, np.full(len(x), series.group)


def draw_curve(
    panel: Axes, law: Curves, series: Series, position: int, scale: Scale, bands: list[str], width: float
) -> list[str]:
    grid, places = scale.grid(law.data.X[series.rows, position])
    rows, colour = held(law, series, position, grid), series.colour or BLUE
    curve, notes = law.at(*rows), []
    for band in bands if law.has_bands else ():
        if np.isfinite(ends := np.array(law.band(*rows, band))).any():
            is_dark, kept = band == "confidence", _corners(ends, np.ptp(law.data.y[series.rows]))
            alpha = 0.09 if not is_dark else 0.16 if series.colour else 0.25
            panel.fill_between(places[kept], *ends[:, kept], color=colour, alpha=alpha, linewidth=0)
            which = "The band" if len(bands) == 1 else "The dark band" if is_dark else "The pale band"
            notes.append(f"{which} is the 95% {band} band of {'the curve' if is_dark else 'a new row'}.")
    curve = _cut_at_poles(curve, law.data.y[series.rows])
    panel.plot(places, curve, color=colour, linewidth=width, linestyle=series.dashes)
    return notes[::-1]


def _corners(ends: Array, height: float) -> Mask:
    """The points that shape a band. Matplotlib thins a line by itself, but writes every point of an area."""
    bends = np.abs(np.diff(ends, 2)) / np.minimum(height, np.abs(ends[:, 1:-1]))  # Either axis may show it.
    is_straight = (bends < 1e-3).all(axis=0) & (np.arange(bends.shape[1]) % 4 > 0)
    return ~np.r_[False, is_straight, False]


def _cut_at_poles(curve: Array, y: Array) -> Array:
    """The curve with a gap at each pole: a leap across all the data, against the slope on both sides."""
    steps = np.diff(curve)
    turns = (steps[:-2] * steps[1:-1] < 0) & (steps[1:-1] * steps[2:] < 0)
    is_cut = np.zeros(len(curve), bool)
    is_cut[1:-2] = turns & (np.abs(steps[1:-1]) > 2 * np.ptp(y))
    return np.where(is_cut, np.nan, curve)


def draw_rows(
    panel: Axes, law: Curves, series: Series, x: Array, y: Array, bars: str, among: int
) -> Iterator[str]:
    """Draw a series' rows as points, or as means with these `bars`. The panel holds `among` series."""
    data, rows = law.data, series.rows
    sides = np.zeros(len(rows)) if data.censored is None else data.censored[rows]
    # Where a replicate is censored, the mean of the others would be biased.
    is_averaged = ~np.isin(x, x[sides != 0]) & (bars != "points")
    if is_averaged.any():
        yield from _draw_means(panel, series, x[is_averaged], y[is_averaged], bars, with_rows=among == 1)
    single = np.flatnonzero(~is_averaged)
    some = single[at_random(len(single), MOST_POINTS)]
    if len(some) < len(single):
        yield f"Of a group's rows at most {MOST_POINTS} are shown, drawn at random."
    is_busy, colour = among > 12 or len(some) > _CROWD, series.colour or INK
    if len(at := some[sides[some] == 0]):
        if data.sigma is not None:
            ends = (y[at] + way * data.sigma[rows[at]] for way in (-1, 1))
            panel.vlines(x[at], *ends, color=series.colour or GREY, linewidth=0.3 if is_busy else 0.6)
            yield "Bars are one sigma."
        size, alpha = (2.4, 0.6) if is_busy else (3.6, 0.9)
        panel.plot(x[at], y[at], series.marker, color=colour, ms=size, mew=0, alpha=alpha, zorder=2.2)
    for side, marker in ((-1, "v"), (1, "^")):
        if len(at := some[sides[some] == side]):
            panel.plot(x[at], y[at], marker, color=colour, ms=4, mew=0.7, mfc="white", zorder=2.2)
            yield "An open triangle marks the limit of a censored row, and points to where its value lies."


def has_replicates(X: Array, position: int) -> bool:
    """Whether most levels of an input were measured again with all inputs the same, and are few to mark."""
    counts = np.unique(X[:, position], return_counts=True)[1]
    are_repeated = len(counts) <= _CROWD and 2 * (counts > 1).sum() > len(counts)
    return bool(are_repeated and len(np.unique(X, axis=0)) == len(counts))


def _draw_means(panel: Axes, series: Series, x: Array, y: Array, bars: str, with_rows: bool) -> Iterator[str]:
    levels, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(which, y) / counts
    deviation = np.sqrt(np.bincount(which, (y - means[which]) ** 2) / (counts - 1))
    error = deviation / np.sqrt(counts)
    half = {"sd": deviation, "sem": error, "ci": error * stdtrit(counts - 1, 0.975)}[bars]
    style: dict[str, Any] = {"color": series.colour or INK, "ms": 3.8, "mew": 0, "zorder": 2.2}
    drawn = panel.errorbar(levels, means, half, fmt=series.marker, capsize=1.8, elinewidth=0.7, **style)
    for cap in drawn.lines[1]:
        cap.set_markeredgewidth(0.7)
    if counts.max() > 1:
        yield f"Points are the means of replicates, {_BARS[bars]}."
    if with_rows and counts.max() > 2:  # Two rows are the ends of their bar.
        some = at_random(len(x), MOST_POINTS)
        panel.plot(x[some], y[some], "o", color=GREY, ms=2, mew=0, alpha=0.55)
        yield "The small grey points are single rows."
