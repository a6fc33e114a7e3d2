"""From --over, --dose and the equations to time courses and systems."""

import logging
from collections.abc import Sequence

import numpy as np

from wheeler.api.options import with_symbols
from wheeler.data import Dataset, Table
from wheeler.data.courses import Schedule, select_courses
from wheeler.data.roles import is_index, split_names
from wheeler.data.schema import Timing
from wheeler.errors import InputError, suggestion
from wheeler.fitting.dynamics.flow import Flow
from wheeler.forms import parse
from wheeler.forms.graph import ZERO, input_names
from wheeler.forms.system import Equations, System, parse_system
from wheeler.runs.options import DataOptions

log = logging.getLogger("wheeler")

MOST_SEARCHED = 10  # States. With more, their constants and starts soon exceed what can be fitted.


def _courses(table: Table, roles: DataOptions, measured: Sequence[str], drivers: Sequence[str]) -> Dataset:
    """The dataset under --over, given the columns that are measured and those that drive the system."""
    assert roles.over is not None
    timing = Timing(
        measured={table.symbols[name]: name for name in measured},
        drivers={table.symbols[name]: name for name in drivers},
        doses=tuple(_doses(table, roles)),
    )
    sigma = roles.sigma and table.find(roles.sigma)
    return select_courses(
        table, table.find(roles.over), timing, group_by=roles.group_by, sigma=sigma, time_unit=roles.time_unit
    )


def read_systems(texts: Sequence[str], table: Table, roles: DataOptions) -> tuple[Dataset, list[System]]:
    """A column that has an equation is measured, unless --target names fewer."""
    assert roles.over is not None
    over, columns = table.find(roles.over), {symbol: column for column, symbol in table.symbols.items()}
    texts = [with_symbols(text, table.symbols) for text in texts]
    written = [Equations.read(text, table.symbols[over]) for text in texts]
    sides = dict.fromkeys(name for each in written for name in (*each.rates, *each.definitions))
    dosing = [column for column, _ in _doses(table, roles)]
    measured = _found(table, roles.target) or [columns[name] for name in sides if name in columns]
    if not measured:
        hint = suggestion(next(iter(sides)), [symbol for symbol in columns if columns[symbol] != over])
        raise InputError(f"Nothing is measured: name a state after its column, or add COLUMN = ... {hint}")

    rights = [right for each in written for part in each for right in part.values()]
    used = set[str]().union(*(input_names(parse(right, [*columns, *sides]).graph) for right in rights))
    named = [column for column in _found(table, roles.inputs) if column != over]
    unnamed = [
        c for symbol, c in columns.items() if symbol in used - sides.keys() and c not in (over, *named)
    ]
    for column in {*named, *dosing} & {columns.get(name) for name in sides}:
        raise InputError(f"{column!r} has an equation, so it cannot be an input or a dose. Rename the state.")
    data = _courses(table, roles, measured, [*named, *unnamed])
    schedule = Flow.of(data).schedule
    for column, values in zip(unnamed, schedule.drivers.T[len(named) :], strict=True):
        # One that has a single value in each group, such as a weight, can only be an input.
        if (values != values[schedule.offsets[:-1]].repeat(np.diff(schedule.offsets))).any():
            raise InputError(
                f"The column {column!r} changes over time, and has no rate. "
                f"Add {table.symbols[column]}' = ..., or if it drives the system, name it with --inputs."
            )
    systems = [system_on(data, text) for text in texts]
    for system in systems:
        _warn_of_late_starts(system, schedule)
    return data, systems


def courses_to_search(table: Table, roles: DataOptions, texts: Sequence[str]) -> Dataset:
    """Each column of --target is a state. Without that, each column of numbers that has no other role is."""
    assert roles.over is not None
    over = table.find(roles.over)
    drivers = [column for column in _found(table, roles.inputs) if column != over]
    if not (measured := _found(table, roles.target)):
        taken = [over, *drivers, *_found(table, roles.group_by), *_found(table, roles.sigma)]
        taken += [*table.default_group_by, *(column for column, _ in _doses(table, roles))]
        numeric = (name for name, cells in table.cells.items() if cells.numeric and not is_index(table, name))
        if not (measured := [name for name in numeric if name not in taken]):
            raise InputError("No column of numbers is left to be a state. Name the states with --target.")
        log.info("States: %s (--target chooses others, and --inputs what drives them).", ", ".join(measured))
    if len(measured) > MOST_SEARCHED:
        raise InputError(
            f"A search takes up to {MOST_SEARCHED} states, not {len(measured)}. Name them with --target."
        )
    return _courses(table, roles, measured, drivers)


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


def _found(table: Table, names: str | Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(map(table.find, split_names(table, names or ()))))


def _doses(table: Table, roles: DataOptions) -> list[tuple[str, str]]:
    doses = []
    for text in split_names(table, roles.dose):
        column, _, state = text.rpartition(":")
        if not (column and state.strip()):
            raise InputError(f"--dose cannot be {text!r:.60}. Write COLUMN:STATE, such as amount:gut.")
        doses.append((table.find(column), table.symbols.get(state.strip(), state.strip())))
    return list(dict.fromkeys(doses))


def _warn_of_late_starts(system: System, schedule: Schedule) -> None:
    """x(0) reads as the value at time 0, which a table of samples may well lack."""
    is_told = any(start != ZERO for start in system.given.values())
    if is_told and (late := schedule.beginnings > 0).any():
        log.warning(
            "The starts hold at each group's first row, such as at %s = %g. To begin at 0, add a row there "
            "with no measurement.",
            system.inputs[0],
            schedule.beginnings[late][0],
        )
