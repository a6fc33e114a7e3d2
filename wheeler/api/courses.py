"""From --over, --dose and the equations to time courses and systems."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from wheeler.api.options import with_symbols
from wheeler.data import Dataset, Table
from wheeler.data.courses import Schedule, select_courses, system_on
from wheeler.data.roles import is_index, split_names
from wheeler.data.schema import Timing
from wheeler.errors import InputError, suggestion
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.dynamics.flow import Flow
from wheeler.forms import parse
from wheeler.forms.graph import ZERO, input_names
from wheeler.forms.system import Equations, System
from wheeler.proposers.classics import law_named, nearest_laws
from wheeler.proposers.rates.placing import Placed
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


def read_systems(
    texts: Sequence[str], table: Table, roles: DataOptions
) -> tuple[Dataset, list[tuple[System, Placed | None]]]:
    """A column that has an equation is measured, unless --target names fewer."""
    assert roles.over is not None
    over, columns = table.find(roles.over), {symbol: column for column, symbol in table.symbols.items()}
    is_named = any("=" not in text for text in texts)
    seen = _found(table, roles.target) or (_unclaimed(table, roles) if is_named else [])
    laws = [system_named(text, table.symbols, seen, _doses(table, roles)) for text in texts]
    texts = [
        law.text if law else with_symbols(text, table.symbols) for text, law in zip(texts, laws, strict=True)
    ]
    written = [Equations.read(text, table.symbols[over]) for text in texts]
    sides = dict.fromkeys(name for each in written for name in (*each.rates, *each.definitions))
    dosing = [column for column, _ in _doses(table, roles)]
    measured = seen or [columns[name] for name in sides if name in columns]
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
    return data, list(zip(systems, laws, strict=True))


def courses_to_search(table: Table, roles: DataOptions, texts: Sequence[str]) -> Dataset:
    """Each column of --target is a state. Without that, each column of numbers that has no other role is."""
    assert roles.over is not None
    over = table.find(roles.over)
    drivers = [column for column in _found(table, roles.inputs) if column != over]
    measured = _found(table, roles.target) or _unclaimed(table, roles)
    if len(measured) > MOST_SEARCHED:
        raise InputError(
            f"A search takes up to {MOST_SEARCHED} states, not {len(measured)}. Name them with --target."
        )
    data = _courses(table, roles, measured, drivers)
    assert data.schema.timing
    unknown = [(c, s) for c, s in data.schema.timing.doses if s not in data.schema.timing.measured]
    # A compartment that is not measured can only come from the catalogue, or from a form that is given.
    is_compartment = len(measured) == 1 and len({state for _, state in unknown}) == 1
    for column, state in () if is_compartment or texts else unknown:
        hint = suggestion(state, data.schema.timing.measured)
        raise InputError(f"--dose adds {column!r} to {state}, which is not measured, so has no rate. {hint}")
    for _, state in unknown:
        if not state.isidentifier() or state in table.symbols.values():
            raise InputError(
                f"--dose cannot add to {state!r:.60}. Name a column of --target, or a new state."
            )
        if not texts:
            log.info("%s is not measured, so the search keeps to classic systems of compartments.", state)
    return data


def given_system(data: Dataset, text: str) -> System:
    """Equations, or a classic system by its name, for the time courses of a search."""
    assert data.schema.timing
    timing = data.schema.timing
    placed = system_named(text, data.table.symbols, list(timing.measured.values()), timing.doses)
    return system_on(data, placed.text if placed else text)


def system_named(
    text: str, names: Mapping[str, str], measured: Sequence[str], doses: Sequence[tuple[str, str]]
) -> Placed | None:
    """None if the text is equations. Columns that are named as the law's states stand for those."""
    if "=" in text:
        return None
    if not (law := law_named(text.strip(), is_system=True)):
        near = " or ".join(repr(each.option) for each in nearest_laws(text, is_system=True))
        hint = f"Did you mean {near}? " * bool(near)
        raise InputError(
            f"--over needs the rate of a state, and {text!r:.60} has none, and names no classic system. "
            f"""{hint}Write equations such as "x' = -k*x", or see wheeler laws rates."""
        )
    if not (seen := law.seen_by(len(measured))):
        choices = [each.split() for each in law.seen] or [list(Equations.read(law.form).rates)]
        wanted = " or ".join(map(",".join, choices))
        raise InputError(f"{law.name} is {law.form}. With --target, name the columns for {wanted}.")
    symbols = [names[column] for column in measured]
    hidden = [state for _, state in doses if state not in symbols]
    if law.dosed and not hidden:
        raise InputError(f"{law.name} needs doses, as in --dose COLUMN:{law.dosed}.")
    columns = dict(zip(seen, seen if {*seen} == {*symbols} else symbols, strict=True))
    if renamed := [f"{name} is {symbol}" for name, symbol in columns.items() if name != symbol]:
        log.info("In %s, %s (--target chooses the order).", law.name, ", ".join(renamed))
    return Placed(law, columns, {*names.values()}, min(hidden, default=None))


def check_scorer(scorer: Scorer) -> None:
    if scorer.adapt:
        raise InputError(
            f"The {scorer.name} scorer takes no differential equations. "
            "Write the gain and the offset yourself, as in y = gain*x + offset."
        )


def _unclaimed(table: Table, roles: DataOptions) -> list[str]:
    """The columns of numbers that have no other role."""
    taken = [
        name
        for each in (roles.over, roles.inputs, roles.group_by, roles.sigma)
        for name in _found(table, each)
    ]
    taken += [*table.default_group_by, *(column for column, _ in _doses(table, roles))]
    numeric = (name for name, cells in table.cells.items() if cells.numeric and not is_index(table, name))
    if not (measured := [name for name in numeric if name not in taken]):
        raise InputError("No column of numbers is left to be a state. Name the states with --target.")
    log.info("States: %s (--target chooses others, and --inputs what drives them).", ", ".join(measured))
    return measured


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
