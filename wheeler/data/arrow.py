"""Arrays between Arrow and NumPy. Arrow's converters import pandas, which is slower than most reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wheeler.data.columns import Mask


def to_numpy(array: pa.Array | pa.ChunkedArray, dtype: type[np.generic]) -> NDArray[Any]:
    """A copy as `dtype`. Nulls become NaN in floats, and zero in anything else."""
    result = np.empty(len(array), dtype)
    start = 0
    for chunk in array.chunks if isinstance(array, pa.ChunkedArray) else [array]:
        if len(chunk):
            part = result[start : start + len(chunk)]
            chunk = chunk.cast(pa.from_numpy_dtype(dtype), safe=False)
            part[:] = np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * result.itemsize)
            if chunk.null_count:
                part[to_mask(chunk.is_null())] = np.nan if dtype is np.float64 else 0
            start += len(chunk)
    return result


def to_mask(array: pa.Array | pa.ChunkedArray) -> Mask:
    return to_numpy(array, np.uint8).view(np.bool_)


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Numbers as Arrow sees them, without a copy if they are contiguous."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_strings(strings: Sequence[str]) -> pa.Array:
    encoded = [string.encode(errors="replace") for string in strings]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def factorize(cells: pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """Each cell's position among the distinct cells, and those in order of first appearance."""
    chunks = pc.dictionary_encode(cells, null_encoding="encode").chunks
    return to_numpy(pa.chunked_array([chunk.indices for chunk in chunks]), np.int32), chunks[-1].dictionary


def matching(strings: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    """Which strings match a regular expression from end to end."""
    return to_mask(pc.match_substring_regex(strings, f"^(?:{pattern})$"))
