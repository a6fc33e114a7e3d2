"""Tables for other programs: the constants with one row for each group, and CSV."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from wheeler.data import Table
from wheeler.data.arrow import from_numpy, from_strings, matching
from wheeler.data.names import unique_names
from wheeler.data.schema import Schema
from wheeler.forms import Array
from wheeler.reports.population import population_columns
from wheeler.reports.quantities import quantity_columns
from wheeler.runs.submission import STATISTICS, Submission

_ROWS_AT_ONCE = 50_000
_NUMBER = r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?"
_FORMULA = r"(?s)\s*[-+=@].*"  # A spreadsheet would run it.
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def constants_table(fitted: Submission, columns: Schema, held_out: Submission | None = None) -> pa.Table:
    """A row for each group: its constants and errors, rows, score, loss, flags, failure and statistics."""
    if held_out:
        parts = [constants_table(each, columns) for each in (fitted, held_out)]
        is_held = from_numpy(np.repeat([0, 1], list(map(len, parts)))).cast(pa.bool_())
        # If all the held-out groups failed, they lack the columns of derived quantities.
        joined = pa.concat_tables(parts, promote_options="default")
        return _named([*joined.columns, is_held], [*joined.column_names, "held_out"])
    names = [columns.group_by[0] if len(columns.group_by) == 1 else "group"]
    arrays = [from_strings(fitted.labels)]
    theta, errors = np.where(fitted.failed[:, None], np.nan, [fitted.theta, fitted.errors])
    for j, name in enumerate(fitted.constants):
        names += [name, f"{name}_error"]
        arrays += [_floats(theta[:, j]), _floats(errors[:, j])]
    flags = {index: "; ".join(each) for index, each in fitted.flags.items()}
    arrays += [from_numpy(fitted.rows), _floats(fitted.scores), _floats(fitted.losses)]
    arrays += [_sparse(texts, len(fitted.labels)) for texts in (flags, fitted.failures)]
    arrays += [_floats(fitted.statistics.get(name, fitted.scores * np.nan)) for name in STATISTICS]
    added = population_columns(fitted) | quantity_columns(fitted)
    arrays += [_floats(np.full(len(fitted.labels), value)) for value in added.values()]
    return _named(arrays, [*names, "rows", "score", "loss", "flags", "failure", *STATISTICS, *added])


def records_table(records: Sequence[Mapping[str, Any]]) -> pa.Table:
    """A row for each record. A key's values must all be numbers, or all be texts or None."""
    columns = {key: [record[key] for record in records] for key in records[0]}
    arrays = [
        _sparse({at: text for at, text in enumerate(values) if text}, len(values))
        if isinstance(values[0], str | None)
        else _floats(np.array(values, float))
        for values in columns.values()
    ]
    return _named(arrays, list(columns))


def beside(table: Table, columns: Schema, added: Mapping[str, Array]) -> pa.Table:
    """The table with the `added` columns after it. Columns that the law does not use keep their spelling."""
    numeric = {columns.target, columns.sigma, *columns.inputs.values()} - {*columns.group_by}
    arrays = [
        _floats(cells.numbers.values)
        if name in numeric and cells.numbers.unreadable is None
        else table.arrow[name]
        for name, cells in table.cells.items()
    ]
    return _named([*arrays, *map(_floats, added.values())], [*table.columns, *added])


def _named(arrays: list[pa.Array], names: list[str]) -> pa.Table:
    return pa.Table.from_arrays(arrays, unique_names(names))


def _floats(values: Array) -> pa.Array:
    """An Arrow array, with a null where a value is not finite."""
    array = from_numpy(values)
    return pc.if_else(pc.is_finite(array), array, pa.nulls(len(array), array.type))


def _sparse(texts: Mapping[int, str], length: int) -> pa.Array:
    """The texts at their positions, and empty elsewhere."""
    places = np.full(length, np.nan)
    places[list(texts)] = np.arange(len(texts))
    return from_strings(list(texts.values())).take(_floats(places).cast(pa.int64()))


def csv_parts(table: pa.Table) -> Iterator[bytes]:
    """The table as CSV in UTF-8, with every digit. Text that a spreadsheet would run gets a ' before it."""
    names = _spreadsheet_safe(from_strings(table.column_names)).to_pylist()
    for start in range(0, len(table), _ROWS_AT_ONCE):
        columns = [
            _spreadsheet_safe(column) if column.type in (pa.string(), pa.large_string()) else column
            for column in table.slice(start, _ROWS_AT_ONCE).columns
        ]
        sink = pa.BufferOutputStream()
        csv.write_csv(pa.Table.from_arrays(columns, names), sink, csv.WriteOptions(include_header=not start))
        yield sink.getvalue().to_pybytes()


def _spreadsheet_safe(strings: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    strings = pc.replace_substring_regex(strings, _CONTROL, "\N{REPLACEMENT CHARACTER}")
    risky = matching(strings, _FORMULA)
    if risky.any():
        risky &= ~matching(strings, _NUMBER)
        quoted = pc.utf8_replace_slice(strings, 0, 0, "'")
        strings = pc.if_else(from_numpy(risky.view(np.uint8)).cast(pa.bool_()), quoted, strings)
    return strings
