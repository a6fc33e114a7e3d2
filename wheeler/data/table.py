"""A table as it was read, before any column has a role."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wheeler.data import names
from wheeler.data.columns import Floats, Mask
from wheeler.data.limits import check_limit
from wheeler.data.numerals import is_number, is_word
from wheeler.data.times import SECONDS, TimeAxis, Unit, Unreadable, read_times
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
    moved: Mapping[str, str] = field(default_factory=dict)  # The source's column, where --wide moved cells.


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """What was read from a source: an Arrow table of numbers and strings, and where it came from.

    Attributes:
        marks: The decimal marks that the source shows beyond doubt.
        default_group_by: The column of file names, if the table joins several files.
        file_label: The label of the file, if it is one file. Its rows can be grouped by "file" too.
        index: The index of the DataFrame, if it is one.
        missing: The user's own words for a missing value.
    """

    arrow: "pa.Table"
    origins: tuple[Origin, ...]
    marks: frozenset[str] = frozenset()
    default_group_by: tuple[str, ...] = ()
    file_label: str | None = None
    index: "pd.Index | None" = None
    missing: tuple[str, ...] = ()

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

        return {name: Cells(self.arrow[name], self.marks, self.missing) for name in self.columns}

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
        heading = origin.moved.get(column, column)
        return f"{origin.name}, {origin.unit} {origin.numbers[row]}, column {heading!r}"

    def refusal(self, column: str, rows: Mask, problem: str, remedy: str) -> InputError:
        """The error for some bad cells, which names the first."""
        row, others = int(rows.argmax()), int(rows.sum()) - 1
        cell, more = self.cells[column].spelling(row), f" (and {others:,} more in this column)" * bool(others)
        return InputError(f"{self.place(row, column)}: {cell!r:.60} {problem}{more}. {remedy}")

    def times(self, column: str, like: TimeAxis | Unit | None) -> tuple[Floats, TimeAxis]:
        """A column of times as numbers, with their axis. `like` is an axis to use, or a new one's unit."""
        text, axis = self.cells[column].text, like if isinstance(like, TimeAxis) else None
        filled = [at for at, level in enumerate(text.levels) if is_word(level) or is_number(level)]
        try:
            moments = read_times([text.levels[at] for at in filled], axis)
        except Unreadable as error:
            rows = text.codes == filled[error.position]
            raise self.refusal(column, rows, error.problem, error.remedy) from None
        axis = like if isinstance(like, TimeAxis) else moments.axis(like)
        seconds = np.full(len(text.levels), np.nan)
        seconds[filled] = moments.seconds
        return seconds[text.codes] / SECONDS[axis.unit], axis

    def take(self, kept: Mask) -> "Table":
        """Some of the rows, which still know where they came from."""
        from wheeler.data.arrow import from_numpy

        parts = np.split(kept, np.cumsum([len(origin.numbers) for origin in self.origins])[:-1])
        return replace(
            self,
            arrow=self.arrow.take(from_numpy(np.flatnonzero(kept))),
            origins=tuple(
                replace(origin, numbers=np.asarray(origin.numbers)[part])
                for origin, part in zip(self.origins, parts, strict=True)
            ),
            index=None if self.index is None else self.index[kept],
        )

    def __len__(self) -> int:
        return len(self.arrow)

    def __repr__(self) -> str:
        return f"<Table: {len(self)} rows of {list(self.columns)}>"
