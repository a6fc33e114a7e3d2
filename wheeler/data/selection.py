"""A table becomes a dataset: its numbers are checked, and its complete rows sorted into groups."""

import json
import logging
import re
import unicodedata
from collections.abc import Mapping
from functools import partial

import numpy as np

from wheeler.data.columns import Columns, Floats, Indices, Mask, Text
from wheeler.data.dataset import UNGROUPED, Dataset, offsets_of
from wheeler.data.limits import check_limit
from wheeler.data.names import matches
from wheeler.data.numerals import is_censored, is_number
from wheeler.data.roles import Names, choose_roles, split_names
from wheeler.data.schema import Schema
from wheeler.data.sources import join_files
from wheeler.data.table import FILE_COLUMN, Table
from wheeler.data.times import SECONDS, TimeAxis, unit_named
from wheeler.errors import InputError

log = logging.getLogger("wheeler")

NO_LABEL = "(no label)"
_LABEL_SEPARATOR = " / "
_NO_NUMBER = ("NA", "NaN", "nan", "#N/A")
_MOST_TYPED = 1_000  # More labels than this were not typed by hand.
_LONGEST_CODE = 4  # Up to this length case may be meant, as in the genotypes AaBb and aaBB.
_RESPELLED = "In %r, %r and %r are spelled differently, so they are two groups."
_BELOW_A_LIMIT = re.compile(r"<.*|b[dlq][dlq]|b?l+o[dq]|n\.?d\.?", re.IGNORECASE)
_CORRECT_IT = "Correct it, or empty the cell to leave its row out."
_OR_MISSING = "Correct it, or name it with --missing to leave such rows out."


def select(
    table: Table,
    *,
    target: str | None = None,
    inputs: Names | None = None,
    group_by: Names | None = None,
    sigma: str | None = None,
    need_target: bool = True,
    time_unit: str | None = None,
    times: Mapping[str, TimeAxis] | None = None,
) -> Dataset:
    """Give the columns their roles, and sort the rows into groups.

    The target defaults to the last column that no option names, and the inputs to the other columns of
    numbers. `inputs` and `group_by` take a name, names between commas, or a sequence. Rows with a missing
    value are left out and counted. With `need_target=False`, for rows to predict, the target and the sigma
    may be missing from any row or from the table. Columns of times become numbers: on the axes that
    `times` gives by column, or else on their own.
    """
    asks_for_file = group_by is not None and FILE_COLUMN in split_names(table, group_by)
    if asks_for_file and table.file_label is not None and not matches(FILE_COLUMN, table.symbols):
        table = join_files([table], [table.file_label])
    schema = choose_roles(table, target, inputs, group_by, sigma, need_target)
    inputs = list(schema.inputs.values())
    measured = [name for name in (schema.target, schema.sigma) if name is not None and name in table.cells]
    required = [*inputs, *measured] if need_target else inputs
    numbers, axes, unit = {}, {}, unit_named(time_unit) if time_unit else None
    for name in (*inputs, *measured):
        if name != schema.sigma and table.cells[name].temporal and (times is None or name in times):
            numbers[name], axes[name] = table.times(name, unit if times is None else times[name])
        else:
            numbers[name] = _checked(table, name, schema, required=name in required)
    if unit and not axes:
        raise InputError("--time-unit is for clock times and dates, and no input holds any. Leave it out.")
    sides = table.cells[schema.target].sides if schema.target in numbers else None
    measures = {name: column for name, column in numbers.items() if name not in schema.group_by}
    values = {
        name: measures[name] if name in measures else cells.converted(as_labels=name in schema.group_by)
        for name, cells in table.cells.items()
    }

    keys = {name: column for name in schema.group_by if isinstance(column := values[name], Text)}
    for name in axes.keys() & keys.keys():
        values[name] = keys[name].with_numbers(numbers[name])
    codes, labels, unlabelled = _group_codes(keys, len(table))
    incomplete = unlabelled.copy()
    for name in required:
        incomplete |= np.isnan(numbers[name])
    sizes = np.bincount(codes, minlength=len(labels))
    rows = np.argsort(codes, kind="stable").astype(np.int64, copy=False)
    dropped: dict[str, int] = {}
    if incomplete.any():
        lost = np.bincount(codes[incomplete & ~unlabelled], minlength=len(labels))
        dropped = {labels[index]: int(lost[index]) for index in np.flatnonzero(lost)}
        if unlabelled.any():
            dropped[NO_LABEL] = int(unlabelled.sum())
        rows = rows[~incomplete[rows]]
        sizes = np.bincount(codes[rows], minlength=len(labels))
        if not len(rows):
            needed = ", ".join(map(repr, dict.fromkeys([*required, *schema.group_by])))
            raise InputError(f"No row has a value in all of {needed}. Choose fewer columns with --inputs.")
        _report_dropped(dropped, {labels[index] for index in np.flatnonzero(sizes == 0)}, bool(keys))
        labels, sizes = [labels[index] for index in np.flatnonzero(sizes)], sizes[sizes > 0]

    for name, axis in axes.items():
        if times is None and axis.origin is None and name in inputs:
            _refuse_midnight(table, name, numbers[name][rows] * SECONDS[axis.unit], rows, codes[rows])
    columns = Columns(values, table.symbols, table.index, {} if sides is None else {schema.target: sides})
    return Dataset(columns, schema.with_times(axes), tuple(labels), offsets_of(sizes), rows, dropped)


def _refuse_midnight(table: Table, name: str, seconds: Floats, rows: Indices, owners: Indices) -> None:
    """Refuse clock times that run on from 23:30 to 0:00, since the last rows would be taken for the first."""
    steps, is_first = np.diff(seconds, prepend=0), np.diff(owners, prepend=-1) != 0
    starts = seconds[is_first][is_first.cumsum() - 1]
    falls, day = (steps < 0) & ~is_first, SECONDS["days"]
    wraps = falls & (seconds < starts)
    if wraps.any() and seconds.max() < day and (steps[falls] < -day / 2).all():
        problem, remedy = "seems to be past midnight", "Give the dates too, or count on, as in 24:30."
        raise table.refusal(name, np.isin(np.arange(len(table)), rows[wraps]), problem, remedy)


def _checked(table: Table, name: str, schema: Schema, *, required: bool) -> Floats:
    """A column's numbers, each of them finite or missing. Only the target may have censored cells."""
    cells, refuse = table.cells[name], partial(table.refusal, name)
    values, unreadable = cells.limits if name == schema.target else cells.numbers
    if unreadable is not None:
        cell = cells.spelling(int(unreadable.argmax()))
        if is_censored(cell) and name != schema.target:
            raise refuse(unreadable, "is a limit, and only the target can be censored", _OR_MISSING)
        if is_number(cell) or is_censored(cell):
            remedy = "Use decimal points and no thousands marks."
            raise refuse(unreadable, "may hold a decimal mark or a thousands mark", remedy)
        remedy = _OR_MISSING if cells.numeric else "The target, inputs and sigma must be columns of numbers."
        if name == schema.target and _BELOW_A_LIMIT.fullmatch(cell):
            remedy = "Write the limit, as in <0.5. Or name it with --missing, which may bias the fit."
        raise refuse(unreadable, "is not a number", remedy)
    if required and np.isnan(values).all():
        raise InputError(f"The column {name!r} has no values. Fill it in, or choose another.")
    if (infinite := np.isinf(values)).any():
        raise refuse(infinite, "is not finite", _CORRECT_IT)
    if name == schema.sigma and (flat := values <= 0).any():
        raise refuse(flat, "cannot be a sigma", "A standard deviation must be above zero.")
    return values


def _group_codes(keys: Mapping[str, Text], length: int) -> tuple[Indices, list[str], Mask]:
    """Each row's group, the groups' labels in order of first appearance, and which rows lack a label."""
    unlabelled = np.zeros(length, np.bool_)
    for name, key in keys.items():
        # NA is a missing number, but among words it may well be North America.
        for missing in ("",) if key.numbers is None else ("", *_NO_NUMBER):
            if missing in key.levels:
                unlabelled |= key.codes == key.levels.index(missing)
        _warn_of_respellings(name, key)
    if not keys:
        return np.zeros(length, np.int64), [UNGROUPED], unlabelled
    first, *others = keys.values()
    codes = first.codes.astype(np.int64)
    owner = f"The grouping by {', '.join(map(repr, keys))}"
    if not others:
        check_limit("groups", len(first.levels), owner)
        return codes, first.levels, unlabelled
    for key in others:
        pairs = codes * len(key.levels) + key.codes
        _, starts, codes = np.unique(pairs, return_index=True, return_inverse=True)
    check_limit("groups", len(starts), owner)
    order = np.argsort(starts)
    parts = zip(*(key.at(starts[order]) for key in keys.values()), strict=True)
    return np.argsort(order)[codes], [_LABEL_SEPARATOR.join(map(_quoted, each)) for each in parts], unlabelled


def _quoted(part: str) -> str:
    """Part of a label, in quotation marks if it could be mistaken for two."""
    is_ambiguous = _LABEL_SEPARATOR in f" {part} " or part.startswith('"')
    return json.dumps(part, ensure_ascii=False) if is_ambiguous else part


def _warn_of_respellings(name: str, key: Text) -> None:
    """Warn of labels such as 7 and 007, or North and north, which were probably meant as one group."""
    if key.numbers is not None:
        meanings = key.numbers.tolist()
    elif len(key.levels) > _MOST_TYPED and all(map(str.isascii, key.levels)):
        return
    else:
        plain = (unicodedata.normalize("NFKC", level).rstrip(".") for level in key.levels)
        meanings = [label.casefold() if len(label) > _LONGEST_CODE else label for label in plain]
    seen: dict[object, str] = {}
    for meaning, level in zip(meanings, key.levels, strict=True):
        if (first := seen.setdefault(meaning, level)) != level:
            log.warning(_RESPELLED, name, first, level)
            return


def _report_dropped(dropped: Mapping[str, int], emptied: set[str], grouped: bool) -> None:
    total = sum(dropped.values())
    worst = sorted(dropped, key=lambda label: (label not in emptied, -dropped[label]))
    counts = [
        f"{dropped[label]:,} with no label"
        if label == NO_LABEL
        else f"{'all ' if label in emptied else ''}{dropped[label]:,} in {label!r}"
        for label in worst[:10]
    ]
    if len(worst) > 10:
        counts.append(f"and some in {len(worst) - 10:,} more groups")
    by_group = f": {', '.join(counts)}" if grouped else ""
    log.warning("Left out %s with missing values%s.", "1 row" if total == 1 else f"{total:,} rows", by_group)
