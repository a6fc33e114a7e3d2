"""Figures across all groups of one form: its residuals and its constants."""

import math

import numpy as np
from matplotlib.axes import Axes

from wheeler.forms import Array
from wheeler.inference.curves import Curves, used_inputs
from wheeler.reports.figures.sheet import Plate, Sheet, at_random, columns_for, evenly, literal
from wheeler.reports.figures.style import BLUE, GREY, INK, PALE, WIDTH
from wheeler.runs.submission import Submission

MOST_POINTS = 1_500
MOST_INPUTS = 4
MOST_NAMED_GROUPS = 40
MOST_RANKED_GROUPS = 101
MOST_CONSTANTS = 12


def residuals(law: Curves) -> Plate:
    data = law.data
    spread = np.sqrt(law.squares / data.sizes)
    scaled = law.residuals / np.where(spread == 0, 1.0, spread)[law.owners]
    usable = np.flatnonzero(np.isfinite(scaled))
    rows = usable[at_random(len(usable), MOST_POINTS)]
    axes = [(f"Predicted {literal(data.target)}", law.predicted[rows])]
    axes += [(literal(data.inputs[at]), data.X[rows, at]) for at in used_inputs(law.form)[:MOST_INPUTS]]
    figure = Sheet(2.4 * math.ceil((len(axes) + 1) / 3))
    *panels, histogram = figure.panels(len(axes) + 1, min(3, len(axes) + 1))
    size = 2.0 if len(rows) > 300 else 3.2
    for panel, (name, x) in zip(panels, axes, strict=True):
        panel.axhline(0, color=BLUE, linewidth=1)
        panel.plot(x, scaled[rows], "o", color=INK, markersize=size, mew=0, alpha=0.5)
        panel.set_xlabel(name)
    for panel in panels[::3]:
        panel.set_ylabel("Scaled residual")
    reach = max(3.0, np.abs(scaled[usable]).max(initial=0))
    bins = int(np.clip(1.5 * np.sqrt(len(usable)), 9, 60))
    counts, edges = np.histogram(scaled[usable], bins, (-reach, reach))
    histogram.stairs(counts, edges, fill=True, color=PALE)
    z = np.linspace(-reach, reach, 200)
    normal = len(usable) * (edges[1] - edges[0]) * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    histogram.plot(z, normal, color=BLUE, linewidth=1.2)
    histogram.set(xlabel="Scaled residual", ylabel="Rows")
    caption = (
        "Weighted residuals, over each group's root mean square. A trend or a funnel means that the law "
        "or the noise model misses something. The curve over the histogram is a normal distribution."
    )
    if len(rows) < len(usable):
        caption += f" The points are {len(rows):,} of {len(usable):,} rows, drawn at random."
    return Plate(figure, caption)


def constants(fitted: Submission) -> Plate:
    kept = np.flatnonzero(~fitted.failed)
    own = [j for j, name in enumerate(fitted.constants) if name not in fitted.shared]
    shown, is_named = own[:MOST_CONSTANTS], len(kept) <= MOST_NAMED_GROUPS
    across = columns_for(len(shown))
    height = 0.17 * len(kept) + 0.75 if is_named else 2.3
    figure = Sheet(height * math.ceil(len(shown) / across), WIDTH if across > 1 else 5.0)
    for place, (panel, j) in enumerate(zip(figure.panels(len(shown), across), shown, strict=True)):
        groups = kept if is_named else evenly(kept[np.argsort(fitted.theta[kept, j])], MOST_RANKED_GROUPS)
        _intervals(panel, fitted.theta[groups, j], fitted.errors[groups, j], is_named)
        panel.set_title(literal(fitted.constants[j]), style="italic", fontsize=10)
        if is_named:
            labels = [literal(fitted.labels[index], 20) if place % across == 0 else "" for index in kept]
            panel.set_yticks(range(len(kept)), labels)
            panel.set_ylim(len(kept) - 0.4, -0.6)
            panel.tick_params(axis="y", length=0)
            panel.spines["left"].set_visible(False)
            panel.grid(axis="y", color=PALE, linewidth=0.4)
        else:
            panel.set_yticks(np.linspace(0, len(groups) - 1, 5), ["0%", "25%", "50%", "75%", "100%"])
    caption = "Each group's constants, with one standard error."
    if np.isnan(fitted.errors[kept][:, shown]).any():
        caption += " An open circle has no error, and is left out if it lies far from the rest."
    if not is_named:
        caption += " Groups are ranked by the constant, and an axis spans at least the middle 94%."
    if len(kept) > MOST_RANKED_GROUPS:
        caption += f" These are {MOST_RANKED_GROUPS} of {len(kept):,}, at even steps of rank."
    if len(shown) < len(own):
        caption += f" These are the first {len(shown)} constants."
    return Plate(figure, caption)


def _intervals(panel: Axes, values: Array, errors: Array, is_named: bool) -> None:
    places, known, size = np.arange(len(values)), np.isfinite(errors), 4.0 if is_named else 2.0
    panel.hlines(places, values - errors, values + errors, color=BLUE, linewidth=1.1 if is_named else 0.4)
    panel.plot(values[known], places[known], "o", color=BLUE, markersize=size, mew=0)
    panel.plot(values[~known], places[~known], "o", color=GREY, markersize=size, mfc="white", mew=0.7)
    if known.any():
        low, high = np.quantile(values[known], [0, 1] if is_named else [0.03, 0.97])
        if margin := 0.1 * (high - low) + 2 * np.median(errors[known]):
            panel.set_xlim(low - margin, high + margin)
