"""Figures of a law whose scorer makes its own predictions from it: spike trains, and a user's `bind`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from wheeler.evaluation.faults import plug_ins_running
from wheeler.inference.curves import Curves
from wheeler.models.trace import Trace
from wheeler.reports.figures.curves import MOST_PANELS, moving_inputs
from wheeler.reports.figures.lettering import distinct
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.multiples import add_titles, chosen_groups, sheet_for, title_room
from wheeler.reports.figures.sheet import Plate, Sheet, at_random
from wheeler.reports.figures.style import BLUE, GREY, INK, WIDTH

MOST_TRACES = 12
MOST_SPIKES = 400  # Of a trace. More would run together.
MOST_POINTS = 400


def raster(law: Curves, look: Look, groups: Sequence[int] | None = None) -> Plate:
    from wheeler.evaluation.spikes import fired_at  # It loads Numba, which no other figure needs.

    chosen, sample = chosen_groups(law, groups, MOST_TRACES)
    traces = [Trace.of(law.data.group(group)) for group in chosen]
    end = min(
        (each.spikes[MOST_SPIKES] for each in traces if len(each.fired) > MOST_SPIKES), default=math.inf
    )
    figure = Sheet(0.36 * len(chosen) + 0.7, WIDTH)
    [panel] = figure.panels(1, 1)
    for line, (group, trace) in enumerate(zip(chosen, traces, strict=True)):
        predicted = fired_at(law.at(trace.X, np.full(len(trace.X), group)), trace)
        for spikes, top, colour in ((trace.spikes, line - 0.38, INK), (predicted, line + 0.02, BLUE)):
            panel.vlines(spikes[spikes < end], top, top + 0.36, color=colour, linewidth=0.5)
    panel.set_yticks(range(len(chosen)), distinct([law.data.labels[group] for group in chosen], 16, 1))
    panel.set_ylim(len(chosen) - 0.5, -0.5)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    figure.label(look.x_label or "Time", look.y_label or "")
    caption = "Recorded spikes in black, and under them those of the model cell in blue."
    caption += " Where intervals vary, the two drift out of step even under the right law."
    caption += f" The figure ends at a trace's {MOST_SPIKES}th spike." * math.isfinite(end)
    return Plate(figure, f"{caption} {sample}".strip())


def rates(law: Curves, look: Look, groups: Sequence[int] | None = None) -> Plate:
    """Against the stimulus, or against the predicted rate if the law has several inputs."""
    chosen, sample = chosen_groups(law, groups, MOST_PANELS)
    figure, panels = _small_multiples(law, chosen)
    inputs = moving_inputs(law)
    for panel, group in zip(panels, chosen, strict=True):
        trace = Trace.of(law.data.group(group))
        bins = replace(trace, X=trace.X[:, inputs]).bins
        if len(inputs) == 1:
            x, X = bins.X[:, 0], np.tile(np.median(trace.X, axis=0), (200, 1))
            X[:, inputs[0]] = np.linspace(trace.X[:, inputs[0]].min(), trace.X[:, inputs[0]].max(), len(X))
            panel.plot(X[:, inputs[0]], law.at(X, np.full(len(X), group)), color=BLUE, linewidth=1.3)
        else:
            x = bins.means(law.at(trace.X, np.full(len(trace.X), group)) * trace.durations)
            panel.axline((0, 0), slope=1, color=BLUE, linewidth=1.2)
        panel.vlines(
            x, (bins.rates - bins.errors).clip(0), bins.rates + bins.errors, color=GREY, linewidth=0.6
        )
        panel.plot(x, bins.rates, "o", color=INK, markersize=2.6, mew=0)
    x_label = law.data.inputs[inputs[0]] if len(inputs) == 1 else "Predicted rate"
    figure.label(look.x_label or x_label, look.y_label or "Spikes per unit of time")
    caption = "The law's rate, and the recorded rate wherever the inputs were alike, with one standard error."
    return Plate(figure, f"{caption} {sample}".strip())


def bound(law: Curves, look: Look, groups: Sequence[int] | None = None) -> Plate:
    """Against the input if there is a value for each row, and else in the order that they come."""
    assert law.bind
    chosen, sample = chosen_groups(law, groups, MOST_PANELS, with_failed=False)
    figure, panels = _small_multiples(law, chosen)
    inputs, pairs = moving_inputs(law), []
    with plug_ins_running():
        for group in chosen:
            plan = law.bind(law.form.predict, law.data.group(group))
            pairs.append((plan.observed, plan.predict(law.fitted.theta[group])))
    try:
        values = [[np.ravel(np.asarray(each, dtype=float)) for each in pair] for pair in pairs]
    except (TypeError, ValueError):
        return Plate(
            Sheet(0.1), "The scorer's bind() compares things other than numbers, so there is no curve."
        )
    lengths = [(len(observed), len(predicted)) for observed, predicted in values]
    is_by_row = len(inputs) == 1 and lengths == [(size, size) for size in law.data.sizes[chosen]]
    for panel, group, (observed, predicted) in zip(panels, chosen, values, strict=True):
        x = law.data.group(group).X[:, inputs[0]] if is_by_row else np.arange(1, max(*map(max, lengths)) + 1)
        order, shown = x[: len(predicted)].argsort(), at_random(len(observed), MOST_POINTS)
        panel.plot(x[order], predicted[order], color=BLUE, linewidth=1.3)
        panel.plot(x[shown], observed[shown], "o", color=INK, markersize=2.6, mew=0)
    x_label = law.data.inputs[inputs[0]] if is_by_row else "Place in the sequence"
    figure.label(look.x_label or x_label, look.y_label or "Observed")
    caption = "What the scorer's bind() observes, as points, and what it predicts from the law, as a line."
    return Plate(figure, f"{caption} {sample}".strip())


def _small_multiples(law: Curves, groups: list[int]) -> tuple[Sheet, list[Axes]]:
    figure = sheet_for(len(groups))
    add_titles(figure.separable, law, groups, title_room(figure))
    return figure, figure.separable
