"""What a panel holds: rows, means of replicates, a curve and its bands.

Each function returns the sentences that explain what it drew, so a caption names nothing that is not there.
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from wheeler.data.columns import Indices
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


def held(law: Curves, series: Series, position: int, x: Array) -> tuple[Array, Indices]:
    """Rows in which one input takes these values, and the others stay at their medians."""
    X = np.tile(np.median(law.data.X[series.rows], axis=0), (len(x), 1))
    X[:, position] = x
    return X, np.full(len(x), series.group)


def draw_curve(
    panel: Axes, law: Curves, series: Series, position: int, scale: Scale, bands: list[str], width: float
) -> list[str]:
    grid, places = scale.grid(law.data.X[series.rows, position])
    rows, colour = (
        held(law, series, position, grid),
        (series.colour or BLUE) if series.has_own_curve else GREY,
    )
    curve, notes = law.at(*rows), []
    for band in bands if law.has_bands else ():
        if np.isfinite(curve + (half := law.half_width(*rows, band))).any():
            is_dark = band == "confidence"
            alpha = 0.09 if not is_dark else 0.16 if series.colour else 0.25
            panel.fill_between(places, curve - half, curve + half, color=colour, alpha=alpha, linewidth=0)
            which = "The band" if len(bands) == 1 else "The dark band" if is_dark else "The pale band"
            notes.append(f"{which} is the 95% {band} band of {'the curve' if is_dark else 'a new row'}.")
    panel.plot(places, curve, color=colour, linewidth=width)
    return notes[::-1]


def draw_points(panel: Axes, law: Curves, series: Series, x: Array, y: Array, is_busy: bool) -> list[str]:
    """Every row, or a sample of many, with its sigma if it has one."""
    some, notes = at_random(len(x), MOST_POINTS), []
    if len(some) < len(x):
        notes.append(f"Of a group's rows at most {MOST_POINTS} are shown, drawn at random.")
    x, y, is_busy = x[some], y[some], is_busy or len(x) > _CROWD
    if law.data.sigma is not None:
        sigma = law.data.sigma[series.rows[some]]
        panel.vlines(x, y - sigma, y + sigma, color=series.colour or GREY, lw=0.3 if is_busy else 0.6)
        notes.append("Bars are one sigma.")
    size, alpha = (2.4, 0.6) if is_busy else (3.6, 0.9)
    panel.plot(x, y, series.marker, color=series.colour or INK, ms=size, mew=0, alpha=alpha, zorder=2.2)
    return notes


def has_replicates(x: Array) -> bool:
    """Whether most levels of the input were measured more than once, and there are few enough to mark."""
    counts = np.unique(x, return_counts=True)[1]
    return bool(2 * (counts > 1).sum() > len(counts) and len(counts) <= _CROWD)


def draw_means(panel: Axes, series: Series, x: Array, y: Array, bars: str, with_rows: bool) -> list[str]:
    from scipy.special import stdtrit

    levels, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(which, y) / counts
    deviation = np.sqrt(np.bincount(which, (y - means[which]) ** 2) / (counts - 1))
    error = deviation / np.sqrt(counts)
    half = {"sd": deviation, "sem": error, "ci": error * stdtrit(counts - 1, 0.975)}[bars]
    colour, notes = series.colour or INK, [f"Points are the means of replicates, {_BARS[bars]}."]
    if with_rows:
        some = at_random(len(x), MOST_POINTS)
        panel.plot(x[some], y[some], "o", color=GREY, ms=2, mew=0, alpha=0.55)
        notes.append("The small grey points are single rows.")
    style = {"color": colour, "ms": 3.8, "mew": 0, "elinewidth": 0.7, "zorder": 2.2}
    for cap in panel.errorbar(levels, means, half, fmt=series.marker, capsize=1.8, **style).lines[1]:
        cap.set_markeredgewidth(0.7)
    return notes
