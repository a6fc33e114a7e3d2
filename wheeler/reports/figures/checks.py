"""Figures across all groups of one form: its residuals and its constants."""

import math

import numpy as np
from matplotlib.axes import Axes

from wheeler.forms import Array
from wheeler.inference.curves import Curves, used_inputs
from wheeler.reports.figures.lettering import distinct, literal
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.multiples import input_name
from wheeler.reports.figures.scales import Scale, calls_for_log, is_crowded
from wheeler.reports.figures.sheet import Plate, Sheet, at_random, columns_for, evenly
from wheeler.reports.figures.style import BLUE, COLUMN, GREY, INK, PALE, WIDTH
from wheeler.runs.submission import Submission

MOST_POINTS = 1_500
MOST_INPUTS = 10
MOST_NAMED_GROUPS = 40
MOST_RANKED_GROUPS = 101
MOST_CONSTANTS = 12
_WIDE = 20  # A constant that varies by more than this factor is compared by ratios.


def residuals(law: Curves, look: Look) -> Plate:
    data = law.data
    known = np.isfinite(law.residuals)  # A censored row has none.
    spread = np.sqrt(law.sample.sums(np.where(known, law.residuals, 0) ** 2) / law.sample.sums(1.0 * known))
    scaled = law.residuals / np.where(spread == 0, 1.0, spread)[law.owners]
    usable = np.flatnonzero(np.isfinite(scaled))
    rows = usable[at_random(len(usable), MOST_POINTS)]
    used, inputs = used_inputs(law.form), _telling_inputs(law, rows, scaled[rows])
    predicted, groups = law.predicted[rows], evenly(np.arange(len(data)), MOST_NAMED_GROUPS)
    axes = [(f"Predicted {data.target}", predicted, is_crowded(predicted) and predicted.min() > 0)]
    for at in inputs:
        x, wanted = data.X[rows, at], look.wants_log("x")
        is_log = is_crowded(x) or calls_for_log(data.group(group).X[:, at] for group in groups)
        name = input_name(law, at) + ", not in the law" * (at not in used)
        axes.append((name, x, (is_log if wanted is None else wanted) and (x >= 0).all()))
    across = columns_for(len(axes) + 1)
    figure = Sheet(2.0 * math.ceil((len(axes) + 1) / across), WIDTH if across > 2 else 5.4)
    *panels, histogram = figure.panels(len(axes) + 1, across)
    size, scales = 2.0 if len(rows) > 300 else 3.2, [Scale.of(x, is_log) for _, x, is_log in axes]
    for panel, (name, x, _), scale in zip(panels, axes, scales, strict=True):
        panel.axhline(0, color=BLUE, linewidth=1)
        panel.plot(scale.place(x), scaled[rows], "o", color=INK, markersize=size, mew=0, alpha=0.5)
        scale.apply(panel)
        panel.set(xlabel=literal(name, 32 if across < 4 else 22, 3), ylabel="Scaled residual")
    _histogram(histogram, scaled[usable])
    caption = (
        "Weighted residuals, over each group's root mean square. A trend or a funnel means that the law "
        "or the noise model misses something. The curve over the histogram is a normal distribution."
    )
    if data.censored is not None:
        caption += " Censored rows have no residuals."
    if any(scale.has_zero for scale in scales):
        caption += " On a logarithmic axis, zero is set apart."
    if len(rows) < len(usable):
        caption += f" The points are {len(rows):,} of {len(usable):,} rows, drawn at random."
    if len(inputs) < len(data.inputs):
        caption += f" Of the {len(data.inputs)} inputs, these {len(inputs)} show the strongest trends."
    return Plate(figure, caption)


def _telling_inputs(law: Curves, rows: np.ndarray, scaled: Array) -> list[int]:
    """The inputs to plot residuals against: all, or of too many, those with the strongest trends."""

    def trend(position: int) -> float:
        parts = np.array_split(scaled[np.argsort(law.data.X[rows, position])], 8)
        return sum(part.sum() ** 2 for part in parts)

    return sorted(sorted(range(len(law.data.inputs)), key=trend, reverse=True)[:MOST_INPUTS])


def _histogram(panel: Axes, scaled: Array) -> None:
    reach = max(3.0, np.abs(scaled).max(initial=0))
    counts, edges = np.histogram(scaled, int(np.clip(1.5 * np.sqrt(len(scaled)), 9, 60)), (-reach, reach))
    panel.stairs(counts, edges, fill=True, color=PALE)
    z = np.linspace(-reach, reach, 200)
    normal = len(scaled) * (edges[1] - edges[0]) * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    panel.plot(z, normal, color=BLUE, linewidth=1.2)
    panel.set(xlabel="Scaled residual", ylabel="Rows")


def constants(fitted: Submission, look: Look) -> Plate:
    kept = np.flatnonzero(~fitted.failed)
    shown, is_named = fitted.own[:MOST_CONSTANTS], len(kept) <= MOST_NAMED_GROUPS
    labels = distinct((fitted.labels[index] for index in kept), 24) if is_named else []
    longest = max(map(len, labels), default=0)
    most = 2 if longest > 10 else 3 if longest > 5 and len(shown) != 4 else 4  # Long labels need room.
    across = min(4 if len(shown) == 4 else columns_for(len(shown)), most)
    height = 0.15 * len(kept) + 0.6 if is_named else 2.0
    figure = Sheet(height * math.ceil(len(shown) / across), WIDTH if across > 1 else COLUMN)
    is_cut = False
    for panel, j in zip(figure.panels(len(shown), across), shown, strict=True):
        groups = kept if is_named else evenly(kept[np.argsort(fitted.theta[kept, j])], MOST_RANKED_GROUPS)
        _intervals(panel, fitted.theta[groups, j], fitted.errors[groups, j], is_named, look)
        is_cut |= _mark_outliers(panel, fitted.theta[groups, j])
        panel.set_title(literal(fitted.constants[j]), style="italic", fontsize=9.5)
        if is_named:
            panel.set_yticks(range(len(kept)), labels)
            panel.set_ylim(len(kept) - 0.4, -0.6)
            panel.tick_params(axis="y", length=0)
            panel.spines["left"].set_visible(False)
            panel.grid(axis="y", color=PALE, linewidth=0.4)
        else:
            panel.set_yticks(np.linspace(0, len(groups) - 1, 5), ["0%", "25%", "50%", "75%", "100%"])
    lacks_error = np.isnan(fitted.errors[kept][:, shown])
    ending = ". None has an error." if lacks_error.all() else ", with one standard error."
    caption = f"Each group's constants{ending}"
    if lacks_error.any() and not lacks_error.all():
        caption += " An open circle has no error."
    if is_cut:
        caption += " An arrowhead points to a value beyond the axis."
    if not is_named:
        caption += " Groups are ranked by the constant, and an axis spans at least the middle 94%."
    if len(kept) > MOST_RANKED_GROUPS:
        caption += f" These are {MOST_RANKED_GROUPS} of {len(kept):,}, at even steps of rank."
    if len(shown) < len(fitted.own):
        caption += f" These are the first {len(shown)} constants."
    return Plate(figure, caption)


def _intervals(panel: Axes, values: Array, errors: Array, is_named: bool, look: Look) -> None:
    places, known, size = np.arange(len(values)), np.isfinite(errors), 4.0 if is_named else 2.0
    panel.hlines(places, values - errors, values + errors, color=BLUE, linewidth=1.1 if is_named else 0.4)
    panel.plot(values[known], places[known], "o", color=BLUE, markersize=size, mew=0)
    panel.plot(values[~known], places[~known], "o", color=GREY, markersize=size, mfc="white", mew=0.7)
    values, errors = (values[known], errors[known]) if known.any() else (values, np.zeros(len(values)))
    low, high = np.quantile(values, [0, 1] if is_named else [0.03, 0.97])
    # A value that cannot be told from zero is small by chance, and no reason for logarithms.
    is_wide = 0 < _WIDE * low < high and np.median(errors / values) < 0.5
    if is_wide and values.min() > 0 and look.log_axes != "none":
        Scale(low, high, is_log=True).apply(panel)
        margin = (high / low) ** 0.1 * (1 + 2 * np.median(errors / values))
        panel.set_xlim(low / margin, high * margin)
    elif margin := 0.1 * (high - low) + 2 * np.median(errors):
        panel.set_xlim(low - margin, high + margin)


def _mark_outliers(panel: Axes, values: Array) -> bool:
    """Draw an arrowhead for each value beyond the axis, and return whether there is any."""
    low, high = panel.get_xlim()
    for beyond, edge, marker in ((values < low, 0.015, "<"), (values > high, 0.985, ">")):
        places = np.flatnonzero(beyond)
        where = {"transform": panel.get_yaxis_transform(), "scalex": False, "scaley": False}
        panel.plot(np.full(len(places), edge), places, marker, color=GREY, ms=3.5, mew=0, **where)  # type: ignore[arg-type]
    return bool(((values < low) | (values > high)).any())
