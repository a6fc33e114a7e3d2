"""Time courses as a dataset: the measured columns are stacked, so that each row is one measurement.

The table is repeated once for each measured column, or *series*. A row's inputs are its time, its series
and its *course*, which is the group that it was read in. Rows without a measurement belong to no group, but
stay in the table, where `Schedule` finds their doses and drivers.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from wheeler.data.columns import Columns, Floats, Indices, Text
from wheeler.data.dataset import Dataset, offsets_of
from wheeler.data.names import first_free, symbols_for, with_symbols
from wheeler.data.schema import Schema, Timing
from wheeler.data.selection import select
from wheeler.data.table import Table
from wheeler.errors import InputError, suggestion
from wheeler.forms.system import System, parse_system

log = logging.getLogger("wheeler")

TIME, SERIES, COURSE = range(3)  # The columns of X.


def select_courses(table: Table, over: str, timing: Timing, **roles: Any) -> Dataset:
    """Rows may come in any order, and any cell but the time may be empty. `timing.stepwise` is found here."""
    measured = list(timing.measured.values())
    for name in measured:
        if name == over or name in timing.drivers.values():
            raise InputError(f"{name!r} cannot both be measured, and be the time or an input.")
    data = timed_rows(table, over, timing, **roles)
    for name in measured:
        if np.isnan(data.table.at(name, data.rows)).all():
            raise InputError(f"The column {name!r} has no values. Fill it in, or leave it out.")
    stepwise = tuple(symbol for symbol, name in timing.drivers.items() if _is_stepwise(data, name))
    for symbol in timing.drivers:
        if _varies(data, timing.drivers[symbol]):
            how = "holds its value" if symbol in stepwise else "is interpolated in a straight line"
            log.info("The input %s %s from each row to the next.", symbol, how)
    data = stacked(data, structs.replace(timing, stepwise=stepwise))
    is_kept = np.isfinite(data.y if data.sigma is None else data.y * data.sigma)
    sizes = np.add.reduceat(is_kept, data.offsets[:-1], dtype=np.int64)
    if empty := [label for label, size in zip(data.labels, sizes, strict=True) if not size]:
        log.warning("Left out %s, with no measurements.", ", ".join(map(repr, empty[:10])))
    labels = tuple(label for label, size in zip(data.labels, sizes, strict=True) if size)
    return replace(data, labels=labels, offsets=offsets_of(sizes[sizes > 0]), rows=data.rows[is_kept])


def timed_rows(table: Table, over: str, timing: Timing, **roles: Any) -> Dataset:
    """The rows that have a time, in their groups. Other columns may be absent. `roles` are for `select`."""
    for name in (*timing.measured.values(), *timing.drivers.values(), *(name for name, _ in timing.doses)):
        if cells := table.cells.get(name):
            values, unreadable = cells.numbers
            if (bad := np.isinf(values) | (False if unreadable is None else unreadable)).any():
                row = int(bad.argmax())
                limit = "" if cells.sides is None else ", and --over takes no censored ones"
                raise InputError(
                    f"{table.place(row, name)}: {cells.spelling(row)!r:.60} is not a finite number{limit}. "
                    "Correct it, or empty the cell."
                )
    return select(
        table, target=next(iter(timing.measured.values())), inputs=[over], need_target=False, **roles
    )


def stacked(data: Dataset, timing: Timing) -> Dataset:
    """Every row of `data` for every series, measured or not."""
    table, [over], measured = data.table, data.inputs, list(timing.measured.values())
    length, count = len(table), len(measured)
    courses = np.full(length, np.nan)
    courses[data.rows] = np.arange(len(data)).repeat(data.sizes)
    columns = {name: _numbers(table, name) for name in (over, *measured)}
    columns[over] = _before_later_doses(columns[over], courses, _is_dosed(table, timing))

    values = {name: _repeated(column, count) for name, column in {**table.values, **columns}.items()}
    series, course = (first_free(name, "{}_{}", values) for name in ("series", "course"))
    target = measured[0] if count == 1 else first_free("value", "{}_{}", values)
    values[series], values[course] = np.arange(float(count)).repeat(length), np.tile(courses, count)
    values[target] = y = np.concatenate([columns[name] for name in measured])
    symbols = symbols_for(values)
    schema = Schema.of(symbols, target, (over, series, course), data.group_by, data.schema.sigma)

    rows = (data.rows + length * np.arange(count)[:, None]).ravel()
    rows = rows[np.lexsort((y[rows], rows // length, columns[over][rows % length], courses[rows % length]))]
    return replace(
        data,
        table=replace(table, values=values, symbols=symbols),
        schema=structs.replace(schema, timing=timing, times=data.schema.times),
        offsets=data.offsets * count,
        rows=rows,
    )


def system_on(data: Dataset, text: str) -> System:
    """Equations for these time courses."""
    timing, time = data.schema.timing, data.symbols[0]
    assert timing
    system = parse_system(
        with_symbols(text, data.table.symbols), [time, *timing.drivers], list(timing.measured)
    )
    for column, state in timing.doses:
        if state not in system.rates:
            hint = suggestion(state, system.rates)
            raise InputError(f"--dose adds {column!r} to {state}, which is no state of the system. {hint}")
    if "t" in system.constants:
        raise InputError(f"The time is called {time}, so t would be a constant. Write {time}, or rename t.")
    return system


def every_row(data: Dataset) -> Dataset:
    """Time courses with the rows that have no measurement put back."""
    courses = _numbers(data.table, data.inputs[COURSE])
    kept, firsts = np.unique(data.X[data.offsets[:-1], COURSE], return_index=True)
    rows = np.flatnonzero(np.isin(courses, kept))
    rows = rows[np.argsort(courses[rows], kind="stable")]
    offsets = offsets_of(np.unique(courses[rows], return_counts=True)[1])
    return replace(data, labels=tuple(data.labels[first] for first in firsts), offsets=offsets, rows=rows)


class Events(NamedTuple):
    """The rows of all courses, measured or not, with their doses and drivers. An empty driver is NaN."""

    courses: Indices
    times: Floats
    doses: Floats
    drivers: Floats

    @classmethod
    def of(cls, data: Dataset, timing: Timing) -> "Events":
        table = data.table
        times, series, courses = (_numbers(table, name) for name in data.inputs)

        def columns(names: Sequence[str]) -> Floats:
            return np.array([_numbers(table, name) for name in names]).reshape(len(names), len(table)).T

        doses, drivers = columns([name for name, _ in timing.doses]), columns([*timing.drivers.values()])
        every = cls(np.nan_to_num(courses).astype(np.int64), times, np.nan_to_num(doses), drivers)
        return every.where(np.isfinite(courses) & (series == 0))

    def where(self, rows: np.ndarray) -> "Events":
        return Events(*(column[rows] for column in self))


@dataclass(frozen=True, eq=False)
class Schedule:
    """What is done to each course: it begins at its first knot, and doses and drivers change only at knots.

    Course `i` has the knots from `offsets[i]` up to `offsets[i + 1]`, in order of time.
    """

    offsets: Indices
    times: Floats
    doses: Floats  # (knots, doses of the timing)
    drivers: Floats  # (knots, drivers). NaN in a course that has no value.
    slopes: Floats  # Of each driver, until the next knot.

    @classmethod
    def of(cls, events: Events, timing: Timing) -> "Schedule":
        courses, times, doses, drivers = events.where(np.lexsort((events.times, events.courses)))
        slopes = np.zeros_like(drivers)
        for j, symbol in enumerate(timing.drivers):
            drivers[:, j], slopes[:, j] = _filled(drivers[:, j], times, courses, symbol in timing.stepwise)
        is_knot = (np.diff(courses, prepend=-1) > 0) | doses.any(axis=1)
        for changing in (drivers, slopes):
            is_knot[1:] |= (changing[1:] != changing[:-1]).any(axis=1)
        offsets = offsets_of(np.bincount(courses[is_knot]))
        return cls(offsets, times[is_knot], doses[is_knot], drivers[is_knot], slopes[is_knot])

    @property
    def beginnings(self) -> Floats:
        return self.times[self.offsets[:-1]]


def _numbers(table: Columns, name: str) -> Floats:
    """NaN throughout for a column that is absent or empty, as it may be in rows to predict."""
    values = table.at(name, np.arange(len(table))) if name in table.values else None
    return values if values is not None and values.dtype == float else np.full(len(table), np.nan)


def _repeated(column: Floats | Text, count: int) -> Floats | Text:
    return (
        replace(column, codes=np.tile(column.codes, count))
        if isinstance(column, Text)
        else np.tile(column, count)
    )


def _is_dosed(table: Columns, timing: Timing) -> np.ndarray:
    amounts = [np.nan_to_num(_numbers(table, name)) for name, _ in timing.doses]
    return np.any([np.zeros(len(table)), *amounts], axis=0)


def just_before(times: Floats) -> Floats:
    """By the least step that an integrator can divide by."""
    return times - np.maximum(np.spacing(np.abs(times)), 1e-200)


def _before_later_doses(times: Floats, courses: Floats, is_dosed: np.ndarray) -> Floats:
    """A row listed before a dose of the same time is a trough, so it is moved to just before."""
    order = np.lexsort((times, courses))
    moments = np.cumsum(
        (np.diff(times[order], prepend=np.nan) != 0) | (np.diff(courses[order], prepend=-1) != 0)
    )
    first_dose = np.full(moments[-1] + 1, -1)
    dosed = np.flatnonzero(is_dosed[order])[::-1]
    first_dose[moments[dosed]] = dosed
    troughs, times = order[np.arange(len(order)) < first_dose[moments]], times.copy()
    times[troughs] = just_before(times[troughs])
    return times


def _filled(values: Floats, times: Floats, courses: Indices, stepwise: bool) -> tuple[Floats, Floats]:
    """A driver at every row, and its slope. Before its first value and after its last, it is level."""
    places, is_known = np.arange(len(values)), np.isfinite(values)
    before = np.maximum.accumulate(np.where(is_known, places, 0))
    after = np.minimum.accumulate(np.where(is_known, places, places[-1])[::-1])[::-1]
    following = np.append(after[1:], places[-1])

    def at(rows: Indices) -> Floats:
        return np.where(courses[rows] == courses, values[rows], np.nan)

    with np.errstate(all="ignore"):
        slopes = (at(following) - at(before)) / (times[following] - times[before])
    slopes = np.where(np.isfinite(slopes) & (not stepwise), slopes, 0.0)
    return np.where(np.isnan(at(before)), at(after), at(before) + slopes * (times - times[before])), slopes


def _steps(data: Dataset, name: str) -> tuple[Floats, Floats]:
    """A column's values, and how each differs from the one before it in its group."""
    values, owners = data.table.at(name, data.rows), np.arange(len(data)).repeat(data.sizes)
    if values.dtype != float or (lacking := np.bincount(owners, np.isfinite(values)) == 0).any():
        label = data.labels[int(lacking.argmax()) if values.dtype == float else 0]
        raise InputError(f"The input {name!r} has no value in the group {label!r}. Give it at least one.")
    order = np.lexsort((data.X[:, TIME], owners))
    order = order[np.isfinite(values[order])]
    return values[order], np.diff(values[order])[np.diff(owners[order]) == 0]


def _varies(data: Dataset, name: str) -> bool:
    return bool(_steps(data, name)[1].any())


def _is_stepwise(data: Dataset, name: str) -> bool:
    """Whether it looks set, as a pump is, and not sampled: it seldom changes, or is switched off and on."""
    values, steps = _steps(data, name)
    return bool(2 * np.count_nonzero(steps) <= len(steps) or 3 * (values == 0).sum() >= len(values))
