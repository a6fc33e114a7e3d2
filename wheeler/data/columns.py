"""A table's columns as NumPy arrays, once it is known which are numbers and which are text."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from wheeler.data.names import find

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Sides = NDArray[np.int8]  # By row: -1 if the value is below the one given, 1 if it is above, and else 0.
_Array = TypeVar("_Array", bound=np.ndarray)


def read_only(array: _Array) -> _Array:
    array.setflags(write=False)
    return array


@dataclass(frozen=True, eq=False)
class Text:
    """A column whose row `i` says `levels[codes[i]]`. Levels are distinct, in order of first appearance.

    Labels such as 007 are both text and numbers; `numbers` then holds each level's value.
    """

    codes: NDArray[np.int32]
    levels: list[str]
    numbers: Floats | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def at(self, rows: Indices) -> NDArray[np.object_]:
        return self._levels[self.codes[rows]]

    def with_numbers(self, by_row: Floats) -> "Text":
        numbers = np.empty(len(self.levels))
        numbers[self.codes] = by_row
        return Text(self.codes, self.levels, numbers)

    @cached_property
    def _levels(self) -> NDArray[np.object_]:
        return np.array(self.levels, dtype=object)


@dataclass(frozen=True, eq=False)
class Columns:
    """Every row of every column, in the table's order. A dataset and all its groups share one."""

    values: Mapping[str, Floats | Text]
    symbols: Mapping[str, str]
    _index: "pd.Index | bytes | None" = None
    censored: Mapping[str, Sides] = field(default_factory=dict)  # For targets that have such cells.

    @property
    def index(self) -> "pd.Index | None":
        """The index of the DataFrame that was read, or None for a file."""
        return pickle.loads(self._index) if isinstance(self._index, bytes) else self._index

    def __reduce__(self) -> tuple[Any, ...]:
        # The index stays pickled until it is asked for, or every worker would have to import pandas.
        index = self._index if isinstance(self._index, bytes) else pickle.dumps(self._index)
        return Columns, (self.values, self.symbols, index, self.censored)

    def __len__(self) -> int:
        """The number of rows."""
        return len(next(iter(self.values.values())))

    def at(self, name: str, rows: Indices) -> NDArray[Any]:
        """Some rows of a column: floats if it holds numbers, else strings."""
        column = self.values[find(name, self.symbols)]
        if not isinstance(column, Text):
            return column[rows]
        return column.at(rows) if column.numbers is None else column.numbers[column.codes[rows]]
