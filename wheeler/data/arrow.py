"""Arrays between Arrow and NumPy, without loading pandas.

`pa.array`, `pa.scalar` and `Array.to_numpy` import pandas, which would make a small fit half as slow again.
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
    """A copy as `dtype`. Only floats can hold nulls, which become NaN."""
    batches = pa.Table.from_arrays([array], [""]).to_batches()
    target = pa.schema({"": pa.from_numpy_dtype(dtype)})
    parts = [
        batch.cast(target, safe=False).to_tensor(null_to_nan=dtype is np.float64, row_major=False).to_numpy()
        for batch in batches
    ]
    return np.concatenate([np.empty((0, 1), dtype), *parts]).ravel()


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
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    return to_numpy(encoded.indices, np.int32), encoded.dictionary


def matching(strings: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    """Which strings match a regular expression from end to end. A null matches nothing."""
    return to_numpy(pc.match_substring_regex(strings, f"^(?:{pattern})$"), np.float64) == 1
