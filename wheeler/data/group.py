"""The rows that share one set of constants, as a scorer sees them. Needs only NumPy."""

from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from wheeler.data.columns import Columns, Floats, Indices, read_only
from wheeler.data.names import matches


class Group:
    """Some rows of a dataset. Its arrays are read-only, because every form is scored on the same ones.

    Attributes:
        label: The group's name in results.
        X: The inputs, of shape (rows, inputs).
        y: The target.
        sigma: The target's standard deviation in each row, or None.
        rows: Each row's position in the table.
        table: All the columns of that table.
    """

    __slots__ = ("X", "label", "rows", "sigma", "table", "y")

    def __init__(
        self, label: str, X: Floats, y: Floats, sigma: Floats | None, rows: Indices, table: Columns
    ) -> None:
        self.label = label
        self.X = read_only(X)
        self.y = read_only(y)
        self.sigma = None if sigma is None else read_only(sigma)
        self.rows = read_only(rows)
        self.table = table

    def __len__(self) -> int:
        return len(self.y)

    def __contains__(self, column: str) -> bool:
        return len(matches(column, self.table.symbols)) == 1

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice | np.ndarray | list[int] | list[bool]) -> "Group": ...
    def __getitem__(self, key: Any) -> "NDArray[Any] | Group":
        """Any column of the table by name, or the sub-group that a mask, slice or list of positions picks."""
        if isinstance(key, str):
            return read_only(self.table.at(key, self.rows))
        if not isinstance(key, slice) and np.ndim(key) != 1:
            raise TypeError("Index a group with a column's name, a mask, a slice or a list of positions.")
        sigma = None if self.sigma is None else self.sigma[key]
        return Group(self.label, self.X[key], self.y[key], sigma, self.rows[key], self.table)

    def named(self, label: object) -> "Group":
        """The same rows under another label."""
        return Group(str(label), self.X, self.y, self.sigma, self.rows, self.table)

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled arrays are writeable, so they go through the constructor again.
        return Group, (self.label, self.X, self.y, self.sigma, self.rows, self.table)

    def __repr__(self) -> str:
        return f"<Group {self.label!r}: {len(self)} rows>"
