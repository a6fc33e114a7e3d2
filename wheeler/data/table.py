"""A table as it was read, before any column has a role."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wheeler.data import names
from wheeler.data.limits import check_limit
from wheeler.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from wheeler.data.cells import Cells

log = logging.getLogger("wheeler")
FILE_COLUMN = "file"


@dataclass(frozen=True, eq=False)
class Origin:
    """Where consecutive rows came from, so that a message can say "trial.csv, line 7"."""

    name: str
    unit: str  # "line", "row" or "index".
    numbers: Any  # The line, row or index entry of each row.


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """What was read from a source: an Arrow table of numbers and strings, and where it came from.

    Attributes:
        marks: The decimal marks that the source shows beyond doubt.
        default_group_by: The column of file names, if the table joins several files.
        file_label: The label of the file, if it is one file. Its rows can be grouped by "file" too.
        index: The index of the DataFrame, if it is one.
    """

    arrow: "pa.Table"
    origins: tuple[Origin, ...]
    marks: frozenset[str] = frozenset()
    default_group_by: tuple[str, ...] = ()
    file_label: str | None = None
    index: "pd.Index | None" = None

    @staticmethod
    def of(headings: Sequence[str], columns: "Sequence[pa.Array]", origin: Origin) -> "Table":
        """A table from one source, whose headings may be blank or repeated."""
        import pyarrow as pa

        check_limit("rows", len(origin.numbers), origin.name)
        if not len(origin.numbers) or not columns:
            raise InputError(f"{origin.name} has no rows of data.")
        unique = names.unique_names(headings)
        for heading, name in zip(headings, unique, strict=True):
            if heading and heading != name:
                log.warning("%s has another column named %r, which is now %r.", origin.name, heading, name)
        return Table(pa.Table.from_arrays(columns, unique), (origin,))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.arrow.column_names)

    @cached_property
    def cells(self) -> "dict[str, Cells]":
        from wheeler.data.cells import Cells

        return {name: Cells(self.arrow[name], self.marks) for name in self.columns}

    @cached_property
    def symbols(self) -> dict[str, str]:
        """What each column is called in formulas."""
        return names.symbols_for(self.columns)

    def find(self, name: str) -> str:
        """The column with this name or symbol, or else the only one that differs just in case or spaces."""
        return names.find(str(name), self.symbols)

    def place(self, row: int, column: str) -> str:
        """Where a user finds a cell, such as "trial.csv, line 7, column 'conc'"."""
        for origin in self.origins:
            if row < len(origin.numbers):
                break
            row -= len(origin.numbers)
        return f"{origin.name}, {origin.unit} {origin.numbers[row]}, column {column!r}"

    def __len__(self) -> int:
        return len(self.arrow)

    def __repr__(self) -> str:
        return f"<Table: {len(self)} rows of {list(self.columns)}>"
