"""The data with the fitted law: a panel for each group, or all groups in one."""

from collections.abc import Iterator, Sequence

import numpy as np

from wheeler.data.columns import Indices
from wheeler.data.names import find
from wheeler.inference.curves import Curves, used_inputs
from wheeler.reports.blocks import counted
from wheeler.reports.figures.colours import MOST_LISTED_NUMBERS, MOST_NAMED, Colouring, divides_groups
from wheeler.reports.figures.lettering import literal
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.marks import Series
from wheeler.reports.figures.multiples import (
    add_titles,
    caption,
    chosen_groups,
    input_name,
    name_axes,
    sheet_for,
    title_room,
)
from wheeler.reports.figures.plan import Plan, rows_of
from wheeler.reports.figures.sheet import Plate, Sheet

MOST_PANELS = 24
MOST_OVERLAID = 100  # Groups, where a column colours them. Their own names fit a legend only up to 24.
MOST_SLICED_GROUPS = 6
MOST_SLICED_INPUTS = 6


def moving_inputs(law: Curves) -> list[int]:
    """The inputs along which a curve can run. One that is constant in each group, such as a dose, is none."""
    X, starts = law.data.X, law.data.offsets[:-1]
    moves = np.count_nonzero(np.maximum.reduceat(X, starts) > np.minimum.reduceat(X, starts), axis=0).tolist()
    used, every = used_inputs(law.form), range(X.shape[1])
    unused = [at for at in every if moves[at]] or used or [*every]  # A flat law is drawn along one of these.
    return [at for at in used if moves[at]] or unused[:1]


def curves(law: Curves, look: Look, groups: Sequence[int] | None = None) -> Plate:
    """The data and the law, against the one input that varies, or with several against the prediction.

    Of two inputs, one with few levels is shown by colours.
    """
    data, inputs = law.data, moving_inputs(law)
    column = None if look.color_by is None else find(str(look.color_by), data.table.symbols)
    overlay = bool(column and not divides_groups(data, column)) if look.overlay is None else look.overlay
    chosen, sample = chosen_groups(law, groups, MOST_OVERLAID if overlay and column else MOST_PANELS)
    colouring = None
    if column := column or (None if overlay else _stepped_input(law, inputs, chosen)):
        colouring = Colouring.by_column(data, column, rows_of(law, chosen))
        if len(inputs) > 1 and len(colouring.names) <= MOST_NAMED:
            inputs = [at for at in inputs if data.inputs[at] != column]
    elif overlay and len(chosen) > 1:
        colouring = Colouring.by_group(data, sorted(chosen) if sample else chosen, law.fitted.failed)
    position = inputs[0] if len(inputs) == 1 else None
    contents = [_series(law, group, colouring, position) for group in chosen]
    contents = [[series for each in contents for series in each]] if overlay else contents

    figure, plan = sheet_for(len(contents), bool(colouring)), Plan.of(law, look, position, contents)
    notes = plan.draw(figure.separable, contents)
    if not overlay or len(chosen) == 1:
        add_titles(figure.separable, law, chosen, title_room(figure))
    if colouring:
        colouring.add_key(figure)
    name_axes(figure, law, look, position)
    return Plate(figure, caption([*_opening(law, chosen, position, bool(plan.bands)), *notes, sample]))


def slices(law: Curves, look: Look, groups: Sequence[int] | None = None) -> Plate:
    """A row for each group and a column for each input."""
    chosen, sample = chosen_groups(law, groups, MOST_SLICED_GROUPS, with_failed=False)
    every, contents = moving_inputs(law), [[Series(group, rows_of(law, [group]))] for group in chosen]
    inputs, notes = every[:MOST_SLICED_INPUTS], []
    figure = Sheet(1.6 * len(chosen) + 0.2)
    panels = figure.panels(len(chosen) * len(inputs), len(inputs))
    for place, position in enumerate(inputs):
        column = panels[place :: len(inputs)]
        notes += Plan.of(law, look, position, contents, is_slice=True).draw(column, contents)
        for panel in column:
            panel.set_xlabel(literal(input_name(law, position), 90 // len(inputs), 2))
    add_titles(panels[:: len(inputs)], law, chosen, 80 // len(inputs))
    figure.label(None, law.data.target if look.y_label is None else look.y_label)
    opening = (
        "The law along each input, with the others held at the group's medians. "
        "A point lies as far from this curve as its row does from its own prediction."
    )
    first = f"These are the first {len(inputs)} inputs." * (len(inputs) < len(every))
    return Plate(figure, caption([opening, *notes, sample, first]))


def _stepped_input(law: Curves, inputs: list[int], groups: list[int]) -> str | None:
    """Of two inputs, one that was set to a few levels with a whole curve at each, as an inhibitor is."""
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
    levels = colouring.levels[rows]
    others = [law.data.inputs[at] for at in used_inputs(law.form) if at != position]
    if (levels == levels[0]).all() or (position is not None and colouring.title in others):
        return [Series(group, rows[levels == level], *colouring.pen(level)) for level in np.unique(levels)]
    # A continuous column has a level for each row, but only so many shades.
    shades: dict[tuple[str, str], list[Indices]] = {}
    for level in np.unique(levels):
        shades.setdefault(colouring.pen(level), []).append(rows[levels == level])
    return [Series(group, np.concatenate(parts), *pen, has_own_curve=False) for pen, parts in shades.items()]


def _opening(law: Curves, groups: list[int], position: int | None, wants_bands: bool) -> Iterator[str]:
    if (failed := law.fitted.failed[groups]).all():
        drawn = "nothing" if position is None else "only the data"
        yield f"The law failed on these groups, so {drawn} is drawn."
        return
    if position is None:
        yield "Measured against predicted values. On the line, the two are equal."
    else:
        yield "The data and the fitted law."
        if wants_bands and not law.has_bands:
            yield "There are no bands, since the scorer used a loss or weights of its own."
    if law.scoring.ignored:
        yield f"The scorer ignores each group's {law.scoring.ignored}, which least squares supplies here."
    if failed.any():
        yield f"The law failed on {counted(int(failed.sum()), 'group')} here."
