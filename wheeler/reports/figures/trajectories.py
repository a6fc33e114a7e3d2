"""A fitted system: its trajectories among the measurements, its phase plane, and its residuals over time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from wheeler.data.courses import COURSE, SERIES, TIME
from wheeler.errors import InputError
from wheeler.forms import Array
from wheeler.forms.graph import variable
from wheeler.forms.system import System
from wheeler.inference.curves import Curves
from wheeler.reports.figures.colours import PALETTE, Colouring, divides_groups
from wheeler.reports.figures.curves import MOST_PANELS
from wheeler.reports.figures.lettering import distinct, literal
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.multiples import (
    add_titles,
    caption,
    chosen_groups,
    input_name,
    sheet_for,
    title_room,
)
from wheeler.reports.figures.plan import bands_for, rows_of
from wheeler.reports.figures.sheet import Plate, Sheet, at_random, columns_for
from wheeler.reports.figures.style import BLUE, COLUMN, GREY, INK, WIDTH
from wheeler.reports.figures.ticks import mark_log

_STEPS, _MOST_POINTS = 400, 400
_MOST_SERIES, _MOST_ROWS_OF_PANELS, _MOST_PATHS = 4, 8, len(PALETTE)


def of_system(law: Curves, look: Look, groups: Sequence[int] | None) -> dict[str, Callable[[], Plate]]:
    figures: dict[str, Callable[[], Plate]] = {"curves": partial(trajectories, law, look, groups)}
    if not law.fitted.failed.all():
        if len(_system(law).rates) > 1:
            figures["phase"] = partial(phase_plane, law, groups)
        figures["residuals"] = partial(residuals, law)
    return figures


def trajectories(law: Curves, look: Look, groups: Sequence[int] | None = None) -> Plate:
    """A panel for each group and measured column; or, overlaid, one for each column."""
    names, column = _columns(law)[:_MOST_SERIES], look.color_by
    overlay = column is not None if look.overlay is None else look.overlay
    most = MOST_PANELS if len(names) == 1 or overlay else _MOST_ROWS_OF_PANELS * (_MOST_SERIES // len(names))
    chosen, sample = chosen_groups(law, groups, most)
    colouring = _colouring(law, column, chosen) if overlay or column is not None else None
    sets = [chosen] if overlay else [[group] for group in chosen]
    figure = sheet_for(len(names), has_key=True) if overlay else _sheet(len(chosen), len(names))
    panels, bands = figure.separable, bands_for(law, look, len(sets[0])) * law.has_bands
    for place, panel in enumerate(panels):
        _draw(panel, law, sets[place // len(names)], place % len(names), colouring, bands, look)
        if len(names) > 1:
            panel.set_ylabel(literal(names[place % len(names)], 22))
    if not overlay:
        add_titles(panels, law, np.repeat(chosen, len(names)).tolist(), title_room(figure))
    if colouring:
        colouring.add_key(figure)
    figure.label(look.x_label or input_name(law, TIME), look.y_label or names[0] * (len(names) == 1))
    sentences = [
        "The measurements and the fitted trajectories.",
        "The dark band is the 95% confidence band." * ("confidence" in bands),
        "The pale band is the 95% prediction band." * ("prediction" in bands),
        "Triangles mark the doses." * bool(law.data.schema.timing and law.data.schema.timing.doses),
        sample,
        f"These are the first {len(names)} measured columns." * (len(names) < len(_columns(law))),
    ]
    return Plate(figure, caption(sentences))


def _sheet(groups: int, series: int) -> Sheet:
    count = groups * series
    across = columns_for(count) if series == 1 else 4 if series == 2 and count > 6 else series
    height = {1: 2.8, 2: 2.0, 3: 1.7}.get(across, 1.5) * math.ceil(count / across) + 0.25
    figure = Sheet(height, WIDTH if across > 1 else COLUMN)
    figure.panels(count, across)
    return figure


def _colouring(law: Curves, column: str | None, groups: list[int]) -> Colouring:
    if column is None:
        return Colouring.by_group(law.data, groups, law.fitted.failed)
    if divides_groups(law.data, column):
        raise InputError(
            f"A trajectory has one colour, and {column!r} changes along it. Choose another column."
        )
    return Colouring.by_column(law.data, column, rows_of(law, groups))


def _draw(
    panel: Axes,
    law: Curves,
    groups: list[int],
    series: int,
    colouring: Colouring | None,
    bands: Sequence[str],
    look: Look,
) -> None:
    areas = []
    for group in groups:
        (X, dosed), rows = _grid(law, group, series), law.data.group(group)
        rows = rows[rows.X[:, SERIES] == series]
        rows, owners = rows[at_random(len(rows), _MOST_POINTS)], np.full(len(X), group)
        colour, marker = (
            colouring.pen(colouring.levels[law.data.offsets[group]]) if colouring else (None, "o")
        )
        unit, size = _system(law).units_of(X[:, SERIES]), 1.8 if len(rows) > 60 else 3.2
        curve = law.at(X, owners) * unit
        panel.plot(X[:, TIME], curve, color=colour or BLUE, linewidth=1.1)
        panel.plot(rows.X[:, TIME], rows.y, marker, color=colour or INK, markersize=size, mew=0)
        panel.plot(
            dosed, 0 * dosed + 0.02, "^", color=GREY, ms=3, mew=0, transform=panel.get_xaxis_transform()
        )
        areas += [(X[:, TIME], curve, law.half_width(X, owners, band) * unit, colour, band) for band in bands]
    for name, axis, set_scale in (("x", panel.xaxis, panel.set_xscale), ("y", panel.yaxis, panel.set_yscale)):
        if look.wants_log(name):
            set_scale("log", nonpositive="mask")
            mark_log(axis)
    bottom, top = panel.get_ylim()
    for times, curve, half, colour, band in areas:
        alpha = 0.26 if band == "confidence" else 0.1
        panel.fill_between(times, curve - half, curve + half, color=colour or BLUE, alpha=alpha, linewidth=0)
    margin = 0.0 if look.wants_log("y") else 0.2 * (top - bottom)  # A wild band must not flatten the data.
    panel.set_ylim(*np.clip(panel.get_ylim(), bottom - margin, top + margin))


def phase_plane(law: Curves, groups: Sequence[int] | None = None) -> Plate:
    """Two states against each other. Measured ones come first."""
    system, (chosen, sample) = _system(law), chosen_groups(law, groups, _MOST_PATHS, with_failed=False)
    states = sorted(system.states, key=lambda state: state not in system.measured)[:2]
    bare = replace(system, measured={s: variable(s) for s in states}, order=system.constants, units=())
    figure = Sheet(3.4, COLUMN + 1.2 * (len(chosen) > 1))
    [panel] = figure.panels(1, 1)
    for place, group in enumerate(chosen):
        x, y = (bare.predict(_grid(law, group, series)[0], law.fitted.theta[group]) for series in (0, 1))
        colour = PALETTE[place] if len(chosen) > 1 else BLUE
        panel.plot(x, y, color=colour, linewidth=0.9)
        panel.plot(x[0], y[0], "o", color=colour, mfc="white", markersize=4.5, zorder=3)
        if set(states) <= system.measured.keys():
            panel.plot(*_pairs(law, group, states), "o", color=colour, markersize=2.4, mew=0, alpha=0.7)
    if len(chosen) > 1:
        paths = [line for line in panel.lines if line.get_linestyle() == "-"]
        figure.key(
            paths, distinct([law.data.labels[group] for group in chosen], 16, 1), loc="outside right upper"
        )
    shown = [state if state in system.measured else f"{state} (not measured)" for state in states]
    figure.label(*shown)
    sentences = [
        "The phase plane: each fitted trajectory begins at an open circle.",
        "Dots are measurements of both states at one time." * (set(states) <= system.measured.keys()),
        f"These are 2 of the {len(system.states)} states." * (len(system.states) > 2),
    ]
    return Plate(figure, caption([*sentences, sample]))


def residuals(law: Curves) -> Plate:
    names, X = _columns(law), law.data.X
    scaled = law.residuals / np.sqrt(law.squares / law.data.sizes).clip(1e-300)[law.owners]
    across = columns_for(len(names))
    figure = Sheet(2.0 * math.ceil(len(names) / across) + 0.2, WIDTH if across > 1 else COLUMN)
    for series, panel in enumerate(figure.panels(len(names), across)):
        rows = np.flatnonzero(X[:, SERIES] == series)
        rows = rows[at_random(len(rows), 4 * _MOST_POINTS)]
        panel.axhline(0, color=BLUE, linewidth=1)
        panel.plot(X[rows, TIME], scaled[rows], "o", color=INK, markersize=2.4, mew=0, alpha=0.5)
        panel.set_title(literal(names[series]))
    figure.label(input_name(law, TIME), "Scaled residual")
    advice = "Waves or a trend mean that the equations miss something."
    return Plate(figure, f"Weighted residuals, over each group's root mean square. {advice}")


def _system(law: Curves) -> System:
    assert isinstance(law.form, System)
    return law.form


def _columns(law: Curves) -> list[str]:
    assert law.data.schema.timing
    return list(law.data.schema.timing.measured.values())


def _grid(law: Curves, group: int, series: int) -> tuple[Array, Array]:
    """Rows of X along a group's whole course, with both sides of each dose; and the times of the doses."""
    system, X = _system(law), law.data.group(group).X
    assert system.flow
    knots, spans = system.flow.knots(system)
    knots = knots[slice(*spans[int(X[0, COURSE])])]
    first, last = knots[0, 0], X[:, TIME].max()
    dosed = knots[knots[:, -len(system.rates) :].any(axis=1) & (knots[:, 0] <= last), 0]
    steps = np.linspace(first, last, min(max(_STEPS, 6 * len(X) // len(system.measured)), 5 * _STEPS))
    times = np.unique([*steps, *X[:_STEPS, TIME], *dosed, *np.nextafter(dosed[dosed > first], -np.inf)])
    return np.column_stack([times, np.full(len(times), series), np.full(len(times), X[0, COURSE])]), dosed


def _pairs(law: Curves, group: int, states: Sequence[str]) -> tuple[Array, Array]:
    rows, names = law.data.group(group), list(_system(law).measured)
    first, second = (rows[rows.X[:, SERIES] == names.index(state)] for state in states)
    _, left, right = np.intersect1d(first.X[:, TIME], second.X[:, TIME], return_indices=True)
    some = at_random(len(left), _MOST_POINTS)
    return first.y[left[some]], second.y[right[some]]
