"""DataFrames and Parquet files, whose columns already have names and types."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from wheeler.data.arrow import from_numpy, from_strings
from wheeler.data.limits import check_limit
from wheeler.data.table import Origin, Table
from wheeler.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def read_frame(frame: "pd.DataFrame") -> Table:
    """The named levels of the index come first, so that the last column is still the default target."""
    origin = Origin("The DataFrame", "index", frame.index)
    check_limit("columns", frame.shape[1], origin.name)
    check_limit("rows", len(frame), origin.name)
    columns = [(_heading(name), values) for name, values in frame.items()]
    taken = {heading for heading, _ in columns}
    levels = [
        (_heading(name), frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and _heading(name) not in taken
    ]
    columns = levels + columns
    table = Table.of([heading for heading, _ in columns], [_from_pandas(each) for _, each in columns], origin)
    return replace(table, index=frame.index)


def read_arrow(frame: Any) -> Table:
    """Any frame that offers its columns to Arrow, as those of polars do."""
    table = pa.RecordBatchReader.from_stream(frame).read_all()
    check_limit("columns", table.num_columns, "The DataFrame")
    origin = Origin("The DataFrame", "row", range(len(table)))
    return Table.of(table.column_names, list(map(_from_arrow, table.columns)), origin)


def read_parquet(content: bytes, name: str) -> Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_limit("columns", file.metadata.num_columns, name)
        check_limit("rows", file.metadata.num_rows, name)
        table = file.read()
        table.validate(full=True)
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        for level in index:  # An evenly spaced index is stored as its range alone.
            if isinstance(level, dict) and level["name"] not in (None, *table.column_names):
                steps = level["start"] + level["step"] * np.arange(len(table))
                table = table.add_column(0, str(level["name"]), from_numpy(steps))
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Save it again.") from None
    # pandas writes its index last, where it would be taken for the target.
    names = table.column_names
    order = sorted(range(len(names)), key=lambda at: names[at] not in index)
    table = table.select([at for at in order if not names[at].startswith("__index_level_")])
    origin = Origin(name, "row", range(1, len(table) + 1))
    return Table.of(table.column_names, list(map(_from_arrow, table.columns)), origin)


def _heading(name: object) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def _from_pandas(values: "pd.Series | pd.Index") -> pa.Array:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu":
        # A copy, so that later edits to the DataFrame cannot reach the table. FITS files are big-endian.
        dtype = np.dtype(np.float64) if values.dtype.kind == "f" else values.dtype.newbyteorder("=")
        return from_numpy(np.array(values.values, dtype))
    with suppress(pa.ArrowException, OverflowError, UnicodeError):  # Mixed objects have no Arrow type.
        array = pa.array(values.array, from_pandas=True)
        # `pd.concat` leaves one chunk for each piece, and thousands of chunks slow every later step.
        return _from_arrow(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)
    cells = zip(values, values.isna(), strict=True)
    return from_strings(["" if missing else str(cell) for cell, missing in cells])


def _from_arrow(array: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Numbers and strings stay as they are. Dates, truth values and anything else become text."""
    if pa.types.is_dictionary(array.type):
        labels = pa.large_string() if array.type.value_type == pa.string_view() else array.type.value_type
        array = array.cast(pa.dictionary(array.type.index_type, labels)).cast(labels)
    if array.type == pa.string_view():
        array = array.cast(pa.large_string())
    is_number = pa.types.is_floating(array.type) or pa.types.is_integer(array.type)
    if is_number or array.type in (pa.string(), pa.large_string()):
        return array
    return from_strings(["" if cell is None else str(cell) for cell in array.to_pylist()])
