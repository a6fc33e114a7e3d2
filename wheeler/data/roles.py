"""Which columns are the target, the inputs, the groups and the sigma."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from wheeler.data.names import first_free, matches
from wheeler.data.schema import Schema
from wheeler.data.table import Table
from wheeler.data.wide import refuse_if_wide
from wheeler.errors import InputError

log = logging.getLogger("wheeler")

Names = str | Sequence[str]
_ROW_NUMBER = re.compile(
    r"unnamed: \d+|\.\.\.1|#|id|idx|index|level_0|no\.?|nr\.?|obs|row[ _.]?(names?|number|id|no)?", re.I
)
_AXIS = re.compile(
    r"t|x|time|(second|minute|hour|day|week|month|year|step|cycle|generation)s?|age|dose", re.I
)


def split_names(table: Table, names: Names) -> list[str]:
    """The names in an option. A comma separates two, unless it is part of a column's own name."""
    if not isinstance(names, str):
        return [str(name) for name in names] if np.iterable(names) else [str(names)]
    pieces, found = names.split(","), []
    while pieces:
        longest_first = range(len(pieces), 1, -1)
        count = next((n for n in longest_first if matches(",".join(pieces[:n]), table.symbols)), 1)
        name = ",".join(pieces[:count])
        found.append(name if name in table.cells else name.strip())
        del pieces[:count]
    return [name for name in found if name]


def choose_roles(
    table: Table,
    target: str | None,
    inputs: Names | None,
    group_by: Names | None,
    sigma: str | None,
    need_target: bool,
) -> Schema:
    """Find the columns that the user named, choose defaults for the rest, and log those choices."""
    groups = table.default_group_by if group_by is None else _find_all(table, group_by)
    variables = None if inputs is None else _find_all(table, inputs)
    if sigma is not None:
        sigma = table.find(sigma) if need_target or matches(str(sigma), table.symbols) else None
    named = {*groups, *table.default_group_by, *(variables or ()), sigma}
    free = [column for column in table.cells if column not in named]
    is_default = target is None

    if not need_target:  # If the table lacks the target, it gets a name that no column has.
        present = [column for column in matches(str(target), table.symbols) if column in free]
        absent = first_free("y" if target is None else str(target), "{}_{}", table.cells)
        target = present[0] if target is not None and len(present) == 1 else absent
    elif target is not None:
        target = table.find(target)
        if target in named:
            raise InputError(f"The target {target!r} cannot also be an input, a group or the sigma.")
    elif free:
        target = free[-1]
        log.info("Target: %s (the last column; --target chooses another).", _shown(table, target))
    else:
        raise InputError("No column is left to be the target. Name it with --target, and in no other option.")

    free = [column for column in free if column != target]
    if need_target and group_by is None and (variables is None or (is_default and not variables)):
        refuse_if_wide(
            table, target, [name for name in free if not _ROW_NUMBER.fullmatch(name)], is_default=is_default
        )
    if variables is None:
        variables = _default_inputs(table, free)
    if group_by is None and groups and len(table.origins) > 1 and not table.origins[0].moved:
        log.info("Groups: one for each file.")
    return Schema.of(table.symbols, target, variables, groups, sigma)


def _find_all(table: Table, names: Names) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(table.find, split_names(table, names))))


def _default_inputs(table: Table, free: Sequence[str]) -> tuple[str, ...]:
    numeric = [column for column in free if table.cells[column].numeric]
    inputs = [column for column in numeric if not is_index(table, column)]
    counters = [column for column in inputs if _counts_rows(table, column)]
    stamps = [column for column in free if table.cells[column].temporal]
    # Beside a column such as "day", a date says the same again, or says when the row was written.
    clocks = [] if any(_AXIS.fullmatch(table.symbols[column]) for column in inputs) else stamps
    clocks = [column for column in clocks if not inputs or _has_plain_times(table, column)]
    if len(counters) == len(inputs) and not clocks:  # Then the last of them is a real variable after all.
        counters = counters[:-1]
    inputs = [column for column in free if column in (*inputs, *clocks) and column not in counters]

    reasons = dict.fromkeys(free, "no numbers") | dict.fromkeys(numeric, "row numbers")
    reasons |= dict.fromkeys(stamps, "dates or clock times")
    omitted = ", ".join(f"{column!r} ({reasons[column]})" for column in free if column not in inputs)
    omitted = f" Not used: {omitted}." if omitted else ""
    if not inputs:
        raise InputError(f"No column of numbers is left to be an input.{omitted} Name one with --inputs.")
    shown = ", ".join(_shown(table, name) for name in inputs)
    log.info("Inputs: %s (--inputs chooses others).%s", shown, omitted)
    return tuple(inputs)


def _has_plain_times(table: Table, column: str) -> bool:
    """Whether every cell reads as a time. A column that nobody asked for must not stop a search."""
    try:
        return bool(np.isfinite(table.times(column, None)[0]).all())
    except InputError:
        return False


def is_index(table: Table, column: str) -> bool:
    """Whether a column holds whole numbers and is named like a row number. It may have gaps or repeats."""
    if not _ROW_NUMBER.fullmatch(column) or column == "NO":  # Nitric oxide.
        return False
    values = table.cells[column].numbers.values
    return not (values > np.floor(values)).any()


def _counts_rows(table: Table, column: str) -> bool:
    """Whether a column counts up in ones from 0 or 1, and is not named like a real variable."""
    values = table.cells[column].numbers.values
    starts_so = len(values) > 2 and values[:2].tolist() in ([0, 1], [1, 2])
    return starts_so and not _AXIS.fullmatch(table.symbols[column]) and bool((np.diff(values) == 1).all())


def _shown(table: Table, column: str) -> str:
    symbol = table.symbols[column]
    return column if symbol == column else f"{column!r} as {symbol}"
