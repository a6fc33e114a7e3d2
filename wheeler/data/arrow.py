"""Arrays between Arrow and NumPy, without loading pandas.

`pa.array`, `pa.scalar` and `Array.to_numpy` import pandas, which adds about 0.15 s to every command.
So code that runs for a file uses these functions, and passes no Python scalar to `pyarrow.compute`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wheeler.data.columns import Mask


def to_numpy(array: pa.Array | pa.ChunkedArray, dtype: type[np.generic]) -> NDArray[Any]:
    """A copy as `dtype`, made chunk by chunk to save memory. Nulls become NaN in floats, and otherwise 0."""
    result, start = np.empty(len(array), dtype), 0
    for chunk in array.chunks if isinstance(array, pa.ChunkedArray) else [array]:
        if chunk.type != (wanted := pa.from_numpy_dtype(dtype)):
            chunk = chunk.cast(wanted, safe=False)
        if chunk.null_count:
            chunk = chunk.fill_null(from_numpy(np.array([np.nan if dtype is np.float64 else 0], dtype))[0])
        result[start : start + len(chunk)] = np.from_dlpack(chunk)
        start += len(chunk)
    return result


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Numbers as an Arrow array, without a copy if they are contiguous."""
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
    """Which strings match a regular expression from end to end. A null matches nothing."""
    return to_numpy(pc.match_substring_regex(strings, f"^(?:{pattern})$"), np.uint8).view(np.bool_)
