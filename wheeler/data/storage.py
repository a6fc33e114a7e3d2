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
from wheeler.errors import InputError

_KEY = b"wheeler.dataset.1"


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


def save(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    values = dataset.table.values
    texts = {name: column for name, column in values.items() if isinstance(column, Text)}
    grouping = _Grouping(
        target=dataset.target,
        inputs=dataset.inputs,
        group_by=dataset.group_by,
        sigma=dataset.sigma_column,
        labels=dataset.labels,
        sizes=dataset.sizes.tolist(),
        row_steps=zlib.compress(np.diff(dataset.rows, prepend=0).astype("<i4").tobytes(), 1),
        label_numbers={
            name: text.numbers.astype("<f8").tobytes()
            for name, text in texts.items()
            if text.numbers is not None
        },
        dropped=dict(dataset.dropped),
        regrouped=dataset.regrouped,
        fingerprint=dataset.fingerprint(),
    )
    table = pa.Table.from_arrays([_to_arrow(column) for column in values.values()], list(values))
    with (
        open(path, "wb") as file,
        pq.ParquetWriter(file, table.schema, use_dictionary=list(texts), write_page_checksum=True) as writer,
    ):
        writer.write_table(table)
        writer.add_key_value_metadata({_KEY: msgspec.json.encode(grouping)})


def load(path: str | os.PathLike[str]) -> Dataset:
    try:
        with open(path, "rb") as file:
            return _restore(pq.ParquetFile(file, page_checksum_verification=True))
    except FileNotFoundError:
        raise InputError(f"The run's data, {path}, is missing. Restore it from a copy of the run.") from None
    except (
        pa.ArrowException,
        msgspec.MsgspecError,
        zlib.error,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        OverflowError,
    ) as error:
        raise InputError(
            f"{path} is damaged, or is not a run's data ({error}). Restore it from a copy."
        ) from None


def _restore(file: pq.ParquetFile) -> Dataset:
    check_limit("rows", file.metadata.num_rows, "it")
    check_limit("columns", file.metadata.num_columns, "it")
    if _KEY not in (file.metadata.metadata or {}):
        raise ValueError("it has no grouping")
    grouping = msgspec.json.decode(file.metadata.metadata[_KEY], type=_Grouping)
    table = file.read(use_threads=False)
    table.validate(full=True)
    values = {name: _from_arrow(table[name], grouping.label_numbers.get(name)) for name in table.column_names}
    steps = zlib.decompressobj().decompress(grouping.row_steps, 4 * LIMITS["rows"])
    rows = np.frombuffer(steps, "<i4").cumsum(dtype=np.int64)
    sizes = grouping.sizes
    if (
        not len(sizes) == len(grouping.labels) == len(set(grouping.labels))
        or sum(sizes) != len(rows)
        or min(sizes) < 1
    ):
        raise ValueError("its groups do not add up")
    dataset = Dataset(
        table=Columns(values, symbols_for(values)),
        target=grouping.target,
        inputs=grouping.inputs,
        group_by=grouping.group_by,
        sigma_column=grouping.sigma,
        labels=grouping.labels,
        offsets=offsets_of(sizes),
        rows=rows,
        dropped=grouping.dropped,
        regrouped=grouping.regrouped,
    )
    if not all(
        np.issubdtype(array.dtype, np.float64) for array in (dataset.y, dataset.sigma) if array is not None
    ):
        raise ValueError("its target or sigma is text")
    if dataset.fingerprint() != grouping.fingerprint:
        raise ValueError("its checksum is wrong")
    return dataset


def _to_arrow(column: Floats | Text) -> pa.Array:
    if isinstance(column, Text):
        return from_strings(column.levels).cast(pa.large_string()).take(from_numpy(column.codes))
    return from_numpy(column)


def _from_arrow(array: pa.ChunkedArray, numbers: bytes | None) -> Floats | Text:
    if array.type == pa.float64():
        return to_numpy(array, np.float64)
    codes, levels = factorize(array)
    return Text(codes, levels.to_pylist(), None if numbers is None else np.frombuffer(numbers, "<f8"))
