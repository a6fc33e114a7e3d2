"""Small multiples: each group's rows, curve and bands."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from wheeler.data.columns import Indices
from wheeler.forms import Array
from wheeler.inference.curves import Curves, used_inputs
from wheeler.reports.figures.sheet import Plate, Sheet, at_random, columns_for, evenly, literal
from wheeler.reports.figures.style import BLUE, GREY, INK, RED, WIDTH

MOST_PANELS = 24
MOST_POINTS = 400
MOST_SLICED_GROUPS = 6
MOST_SLICED_INPUTS = 6
_STEPS = 240


def curves(law: Curves, groups: Sequence[int] | None = None) -> Plate:
    """Against the input if there is one, and else against the prediction."""
    chosen, sample = _chosen(law, groups, MOST_PANELS)
    inputs = _inputs(law)
    across = columns_for(len(chosen))
    height = {1: 3.8, 2: 3.1, 3: 2.2}.get(across, 1.75) * math.ceil(len(chosen) / across) + 0.3
    figure = Sheet(height, WIDTH if across > 1 else 6.0)
    for panel, group in zip(figure.panels(len(chosen), across), chosen, strict=True):
        _title(panel, law, group)
        if len(inputs) == 1:
            _along(panel, law, group, inputs[0], adjusted=False)
        else:
            _against_prediction(panel, law, group)
    target = literal(law.data.target, 60)
    figure.supylabel(target)
    if len(inputs) == 1:
        figure.supxlabel(literal(law.data.inputs[inputs[0]], 60))
        return Plate(figure, f"The data and the fitted law. {_about_bands(law)}{sample}")
    figure.supxlabel(f"Predicted {target}")
    return Plate(figure, f"Measured against predicted values. On the line, the two are equal.{sample}")


def slices(law: Curves, groups: Sequence[int] | None = None) -> Plate:
    """A row for each group and a column for each input."""
    chosen, sample = _chosen(law, groups, MOST_SLICED_GROUPS, with_failed=False)
    inputs = _inputs(law)[:MOST_SLICED_INPUTS]
    figure = Sheet(1.65 * len(chosen) + 0.4)
    panels = iter(figure.panels(len(chosen) * len(inputs), len(inputs)))
    for group in chosen:
        for position in inputs:
            _along(panel := next(panels), law, group, position, adjusted=True)
            if position == inputs[0]:
                _title(panel, law, group)
            if group == chosen[-1]:
                panel.set_xlabel(literal(law.data.inputs[position]))
    figure.supylabel(literal(law.data.target, 60))
    if len(inputs) < len(_inputs(law)):
        sample += f" These are the first {len(inputs)} inputs."
    caption = "The law along each input, with the others held at the group's medians."
    caption += " A point is the curve plus that row's residual."
    return Plate(figure, f"{caption} {_about_bands(law)}{sample}")


def _inputs(law: Curves) -> list[int]:
    return used_inputs(law.form) or list(range(len(law.form.inputs)))[:1]


def _chosen(
    law: Curves, groups: Sequence[int] | None, most: int, with_failed: bool = True
) -> tuple[list[int], str]:
    """The groups to draw, and the sentences that admit to a sample."""
    fitted, sample = law.fitted, ""
    if groups is None:
        candidates = np.flatnonzero(~fitted.failed | with_failed)
        if len(candidates) > most:
            ranked = candidates[np.argsort(-fitted.scores[candidates], kind="stable")]
            candidates = evenly(ranked, most)
            sample = f" These {most} of {len(ranked):,} groups run evenly from the best score to the worst."
        groups = candidates.tolist()
    if law.data.sizes[list(groups)].max() > MOST_POINTS:
        sample += f" A panel shows at most {MOST_POINTS} rows, drawn at random."
    return list(groups), sample


def _about_bands(law: Curves) -> str:
    if not law.has_bands:
        return "There are no bands, since the scorer used a loss or weights of its own."
    wide = "Bars are one sigma." if law.data.sigma is not None else "The pale one is the 95% prediction band."
    return f"The dark band is the curve's 95% confidence band. {wide}"


def _title(panel: Axes, law: Curves, group: int) -> None:
    data, failed = law.data, law.fitted.failed[group]
    if data.group_by or data.regrouped or failed:
        label = data.labels[group]
        if len(data.group_by) == 1 and not data.regrouped and label.isdecimal():
            label = f"{data.group_by[0]} {label}"
        panel.set_title(literal(label) + " (failed)" * bool(failed), color=RED if failed else INK)


def _rows(law: Curves, group: int) -> Indices:
    first, last = law.data.offsets[group : group + 2]
    return first + at_random(last - first, MOST_POINTS)


def _points(panel: Axes, law: Curves, rows: Indices, x: Array, y: Array) -> None:
    crowded = len(rows) > 60
    if law.data.sigma is not None and not crowded:
        panel.vlines(x, y - law.data.sigma[rows], y + law.data.sigma[rows], color=GREY, linewidth=0.6)
    panel.plot(x, y, "o", color=INK, markersize=2.2 if crowded else 3.6, mew=0, alpha=0.5 if crowded else 0.9)


def _against_prediction(panel: Axes, law: Curves, group: int) -> None:
    rows = _rows(law, group)
    predicted = law.at(law.data.X[rows], np.full(len(rows), group))
    if np.isfinite(predicted).all():
        ends = [predicted.min(), predicted.max()]
        panel.plot(ends, ends, color=BLUE, linewidth=1.2)
        _points(panel, law, rows, predicted, law.data.y[rows])


def _along(panel: Axes, law: Curves, group: int, position: int, adjusted: bool) -> None:
    data, rows = law.data, _rows(law, group)
    inputs = data.group(group).X
    low, high, middle = inputs[:, position].min(), inputs[:, position].max(), np.median(inputs, axis=0)
    is_logarithmic = low > 0 and high > 100 * low and middle[position] < high / 10

    def held(x: Array) -> tuple[Array, Indices]:
        X = np.tile(middle, (len(x), 1))
        X[:, position] = x
        return X, np.full(len(x), group)

    x, y = data.X[rows, position], data.y[rows]
    if adjusted:
        y = y - law.at(data.X[rows], np.full(len(rows), group)) + law.at(*held(x))
    # The rows themselves are on the grid, so that it cannot step over a narrow peak.
    grid = np.union1d((np.geomspace if is_logarithmic else np.linspace)(low, high, _STEPS), x)
    curve = law.at(*held(grid))
    if is_logarithmic:
        panel.set_xscale("log")
        panel.minorticks_off()
    if law.has_bands:
        for band in ("confidence",) if data.sigma is not None else ("prediction", "confidence"):
            half = law.half_width(*held(grid), band)
            alpha = 0.26 if band == "confidence" else 0.1
            panel.fill_between(grid, curve - half, curve + half, color=BLUE, alpha=alpha, linewidth=0)
    panel.plot(grid, curve, color=BLUE, linewidth=1.3)
    _points(panel, law, rows, x, y)
    # A wild band or a pole must not flatten the data.
    if 0 < (margin := 0.3 * np.ptp(y)) < np.inf:
        bottom, top = panel.get_ylim()
        panel.set_ylim(max(bottom, y.min() - margin), min(top, y.max() + margin))
