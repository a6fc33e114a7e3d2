"""The data with the fitted law: a panel for each group, or all groups in one."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes

from wheeler.data.columns import Indices
from wheeler.data.names import find
from wheeler.inference.curves import Curves, used_inputs
from wheeler.reports.blocks import counted
from wheeler.reports.figures.colours import MOST_LISTED_NUMBERS, Colouring
from wheeler.reports.figures.lettering import distinct, literal
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.marks import Series
from wheeler.reports.figures.plan import Plan, rows_of
from wheeler.reports.figures.sheet import Plate, Sheet, columns_for, evenly
from wheeler.reports.figures.style import COLUMN, INK, RED, WIDTH

MOST_PANELS = 24
MOST_OVERLAID = 100  # Groups, where a column colours them. Their own names fit a legend only up to 24.
MOST_SLICED_GROUPS = 6
MOST_SLICED_INPUTS = 6


def moving_inputs(law: Curves) -> list[int]:
    """The inputs along which a curve can run. One that is constant in each group, such as a dose, is none."""
    X, starts = law.data.X, law.data.offsets[:-1]
    moves = (np.maximum.reduceat(X, starts) > np.minimum.reduceat(X, starts)).any(axis=0)
    used, every = used_inputs(law.form), range(X.shape[1])
    return (
        [at for at in used if moves[at]] or [at for at in every if moves[at]][:1] or used[:1] or [*every][:1]
    )


def curves(law: Curves, look: Look, groups: Sequence[int] | None = None) -> Plate:
    """Against the input if there is one, or a second that colours can show. Else against the prediction."""
    data, inputs = law.data, moving_inputs(law)
    column = find(str(look.color_by), data.table.symbols) if look.color_by is not None else None
    divides = column is not None and _divides_groups(law, column)
    overlay = look.overlay if look.overlay is not None else column is not None and not divides
    chosen, sample = _chosen(law, groups, MOST_OVERLAID if overlay and column else MOST_PANELS)
    if column is None and not overlay:
        column = _stepped_input(law, inputs, chosen)
    colouring = Colouring.by_column(data, column, rows_of(law, chosen)) if column else None
    if overlay and not colouring and len(chosen) > 1:
        colouring = Colouring.by_group(data, chosen, law.fitted.failed)
    if colouring and colouring.has_bar and divides:
        inputs = inputs[:1] if len(inputs) == 1 else []  # Too many levels for a curve at each.
    elif len(inputs) > 1:
        inputs = [at for at in inputs if data.inputs[at] != column]
    position = inputs[0] if len(inputs) == 1 else None
    contents = [_series(law, group, colouring, position) for group in chosen]
    contents = [[series for each in contents for series in each]] if overlay else contents

    across = columns_for(len(contents))
    height = {1: 2.8, 2: 2.6, 3: 1.9}.get(across, 1.55) * math.ceil(len(contents) / across) + 0.25 * (
        across > 1
    )
    figure = Sheet(height, WIDTH if across > 1 else COLUMN + 1.2 * bool(colouring))
    panels, plan = figure.panels(len(contents), across), Plan.of(law, look, position, contents)
    notes = [note for panel, each in zip(panels, contents, strict=True) for note in plan.draw(panel, each)]
    if not overlay or len(chosen) == 1:
        _add_titles(
            panels, law, chosen, int((17 if colouring else 20) * figure.get_figwidth() / across / 1.8)
        )
    if colouring:
        colouring.add_key(figure, panels)
    x_label = f"Predicted {data.target}" if position is None else data.inputs[position]
    figure.label(x_label if look.x_label is None else look.x_label, _y_label(law, look))
    return Plate(figure, _caption([_opening(law, chosen, position, bool(plan.bands)), *notes, sample]))


def slices(law: Curves, look: Look, groups: Sequence[int] | None = None) -> Plate:
    """A row for each group and a column for each input."""
    chosen, sample = _chosen(law, groups, MOST_SLICED_GROUPS, with_failed=False)
    every, contents = moving_inputs(law), [[Series(group, rows_of(law, [group]))] for group in chosen]
    inputs, notes = every[:MOST_SLICED_INPUTS], []
    figure = Sheet(1.6 * len(chosen) + 0.2)
    panels = figure.panels(len(chosen) * len(inputs), len(inputs))
    for place, position in enumerate(inputs):
        plan = Plan.of(law, look, position, contents, is_slice=True)
        for panel, series in zip(panels[place :: len(inputs)], contents, strict=True):
            notes += plan.draw(panel, series)
            panel.set_xlabel(literal(law.data.inputs[position], 90 // len(inputs), 2))
    _add_titles(panels[:: len(inputs)], law, chosen, 80 // len(inputs))
    figure.label(None, _y_label(law, look))
    opening = (
        "The law along each input, with the others held at the group's medians. "
        "A point is the curve plus that row's residual."
    )
    first = f"These are the first {len(inputs)} inputs." * (len(inputs) < len(every))
    return Plate(figure, _caption([opening, *notes, sample, first]))


def _divides_groups(law: Curves, column: str) -> bool:
    values = law.data.table.at(column, law.data.rows)
    values = np.nan_to_num(values, nan=np.inf) if values.dtype == float else values
    return bool((values != values[law.data.offsets[:-1]].repeat(law.data.sizes)).any())


def _stepped_input(law: Curves, inputs: list[int], groups: list[int]) -> str | None:
    """Of two inputs, one that was set to a few levels, as an inhibitor is, each with a curve's worth of rows."""
    if len(inputs) != 2:
        return None
    X = law.data.X[rows_of(law, groups)]
    count, position = min((len(np.unique(X[:, at])), at) for at in inputs)
    is_stepped = count <= MOST_LISTED_NUMBERS and len(X) >= 4 * count * len(groups)
    return law.data.inputs[position] if is_stepped else None


def _series(law: Curves, group: int, colouring: Colouring | None, position: int | None) -> list[Series]:
    rows = rows_of(law, [group])
    if colouring is None:
        return [Series(group, rows)]
    levels, shades = colouring.levels[rows], dict[tuple[str, str], list[Indices]]()
    for level in np.unique(levels):
        shades.setdefault(colouring.pen(level), []).append(rows[levels == level])
    others = [law.data.inputs[at] for at in used_inputs(law.form) if at != position]
    has_own_curve = len(shades) == 1 or colouring.title in others
    return [Series(group, np.concatenate(parts), *pen, has_own_curve) for pen, parts in shades.items()]


def _chosen(
    law: Curves, groups: Sequence[int] | None, most: int, with_failed: bool = True
) -> tuple[list[int], str]:
    """The groups to draw, and the sentence that admits to a sample."""
    if groups is not None:
        return list(groups), ""
    candidates = np.flatnonzero(~law.fitted.failed | with_failed)
    if len(candidates) <= most:
        return candidates.tolist(), ""
    ranked = candidates[np.argsort(-law.fitted.scores[candidates], kind="stable")]
    sample = f"These {most} of {len(ranked):,} groups run evenly from the best score to the worst."
    return evenly(ranked, most).tolist(), sample


def _opening(law: Curves, groups: list[int], position: int | None, wants_bands: bool) -> str:
    if (failed := law.fitted.failed[groups]).all():
        if position is None:
            return "The law failed on these groups, so there are no predictions to draw."
        return "The data. The law failed on these groups, so there is no curve."
    sentence = "The data and the fitted law."
    if position is None:
        sentence = "Measured against predicted values. On the line, the two are equal."
    elif wants_bands and not law.has_bands:
        sentence += " There are no bands, since the scorer used a loss or weights of its own."
    return sentence + f" The law failed on {counted(int(failed.sum()), 'group')} here." * bool(failed.any())


def _caption(sentences: Iterable[str]) -> str:
    return " ".join(filter(None, dict.fromkeys(sentences)))


def _y_label(law: Curves, look: Look) -> str:
    return law.data.target if look.y_label is None else look.y_label


def _add_titles(panels: Sequence[Axes], law: Curves, groups: list[int], longest: int) -> None:
    data, labels = law.data, [law.data.labels[group] for group in groups]
    if len(data.group_by) == 1 and not data.regrouped and all(label.isdecimal() for label in labels):
        labels = [f"{data.group_by[0]} {label}" for label in labels]
    for panel, title, failed in zip(
        panels, distinct(labels, longest, 3), law.fitted.failed[groups], strict=True
    ):
        if data.group_by or data.regrouped or failed:
            panel.set_title(title + " (failed)" * bool(failed), color=RED if failed else INK)
