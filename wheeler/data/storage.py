"""A dataset as one Parquet file: the table in its columns, and the grouping as JSON in its metadata."""

import os
import zlib

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wheeler.data.arrow import factorize, from_numpy, from_strings, to_numpy
from wheeler.data.columns import Columns, Floats, Text
from wheeler.data.dataset import Dataset, offsets_of
from wheeler.data.limits import LIMITS, check_limit
from wheeler.data.names import symbols_for
from wheeler.data.schema import Schema, Timing
from wheeler.data.times import TimeAxis
from wheeler.errors import InputError

_KEY = b"wheeler.dataset.1"
_LIBRARY_ERRORS = (pa.ArrowException, msgspec.MsgspecError, zlib.error)


class _Grouping(msgspec.Struct, frozen=True):
    """What a dataset has beyond its table. The row positions are stored as compressed differences."""

    target: str
    inputs: tuple[str, ...]
    group_by: tuple[str, ...]
    sigma: str | None
    labels: tuple[str, ...]
    sizes: list[int]
    row_steps: bytes
    label_numbers: dict[str, bytes]
    dropped: dict[str, int]
    regrouped: bool
    fingerprint: str
    timing: Timing | None = None
    times: dict[str, TimeAxis] = {}
    censored: dict[str, bytes] = {}


def save(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Write the whole table, and how it is grouped."""
    values = dataset.table.values
    texts = {name: column for name, column in values.items() if isinstance(column, Text)}
    numbers = [(name, text.numbers) for name, text in texts.items()]
    grouping = _Grouping(
        target=dataset.target,
        inputs=dataset.inputs,
        group_by=dataset.group_by,
        sigma=dataset.schema.sigma,
        labels=dataset.labels,
        sizes=dataset.sizes.tolist(),
        row_steps=zlib.compress(np.diff(dataset.rows, prepend=0).astype("<i4").tobytes(), 1),
        label_numbers={name: each.astype("<f8").tobytes() for name, each in numbers if each is not None},
        dropped=dict(dataset.dropped),
        regrouped=dataset.regrouped,
        fingerprint=dataset.fingerprint(),
        timing=dataset.schema.timing,
        times=dataset.schema.times,
        censored={name: zlib.compress(sides.tobytes(), 1) for name, sides in dataset.table.censored.items()},
    )
    table = pa.Table.from_arrays([_to_arrow(column) for column in values.values()], list(values))
    options = {"use_dictionary": list(texts), "write_page_checksum": True}
    with open(path, "wb") as file, pq.ParquetWriter(file, table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_KEY: msgspec.json.encode(grouping)})


def load(path: str | os.PathLike[str]) -> Dataset:
    """Restore what `save` wrote. The file is untrusted, so it is checked, and nothing in it is run."""
    try:
        with open(path, "rb") as file:
            return _restore(pq.ParquetFile(file, page_checksum_verification=True))
    except FileNotFoundError:
        raise InputError(f"The run's data, {path}, is missing. Restore it from a copy of the run.") from None
    except (*_LIBRARY_ERRORS, OSError, ValueError, LookupError, TypeError, OverflowError) as error:
        cause = f"{path} is damaged, or is not a run's data ({error})"
        raise InputError(f"{cause}. Restore it from a copy.") from None


def _restore(file: pq.ParquetFile) -> Dataset:
    check_limit("rows", file.metadata.num_rows, "it")
    check_limit("columns", file.metadata.num_columns, "it")
    if _KEY not in (file.metadata.metadata or {}):
        raise ValueError("it has no grouping")
    stored = msgspec.json.decode(file.metadata.metadata[_KEY], type=_Grouping)
    read = file.read(use_threads=False)
    read.validate(full=True)
    values = {name: _from_arrow(read[name], stored.label_numbers.get(name)) for name in read.column_names}
    rows = _inflated(stored.row_steps, "<i4").cumsum(dtype=np.int64)
    censored = {
        name: np.sign(_inflated(each, "i1").reshape(len(read))) for name, each in stored.censored.items()
    }
    sizes, labels = stored.sizes, stored.labels
    if not len(sizes) == len(labels) == len(set(labels)) or sum(sizes) != len(rows) or min(sizes) < 1:
        raise ValueError("its groups do not add up")
    table = Columns(values, symbols_for(values), censored=censored)
    schema = Schema.of(table.symbols, stored.target, stored.inputs, stored.group_by, stored.sigma)
    schema = msgspec.structs.replace(schema, timing=stored.timing, times=stored.times)
    dataset = Dataset(table, schema, labels, offsets_of(sizes), rows, stored.dropped, stored.regrouped)
    if any(array is not None and array.dtype != np.float64 for array in (dataset.y, dataset.sigma)):
        raise ValueError("its target or sigma is text")
    if dataset.fingerprint() != stored.fingerprint:
        raise ValueError("its checksum is wrong")
    return dataset


def _inflated(compressed: bytes, dtype: str) -> np.ndarray:
    return np.frombuffer(zlib.decompressobj().decompress(compressed, 4 * LIMITS["rows"]), dtype)


def _to_arrow(column: Floats | Text) -> pa.Array:
    if isinstance(column, Text):
        return from_strings(column.levels).cast(pa.large_string()).take(from_numpy(column.codes))
    return from_numpy(column)


def _from_arrow(array: pa.ChunkedArray, numbers: bytes | None) -> Floats | Text:
    if array.type == pa.float64():
        return to_numpy(array, np.float64)
    codes, levels = factorize(array)
    return Text(codes, levels.to_pylist(), None if numbers is None else np.frombuffer(numbers, "<f8"))
