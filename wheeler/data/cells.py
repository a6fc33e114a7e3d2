"""Reading an Arrow column as numbers or as text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wheeler.data import numerals, times
from wheeler.data.arrow import factorize, from_numpy, from_strings, matching, to_numpy
from wheeler.data.columns import Floats, Mask, Sides, Text

_IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # Digits that a float would not give back, as in 007.


class Numbers(NamedTuple):
    """A column taken as numbers: NaN where a cell is missing or unreadable."""

    values: Floats
    unreadable: Mask | None = None  # None if there is no such cell.


class Cells:
    """The rules by which one column of a `Table` is read as numbers or as labels.

    `marks` are the decimal marks seen elsewhere in its file. They decide a cell such as 1,234.
    `missing` are the user's own words for a missing value.
    """

    def __init__(self, array: pa.ChunkedArray, marks: frozenset[str], missing: Sequence[str] = ()) -> None:
        self.array, self.marks = array, marks
        self.holds_numbers = pa.types.is_floating(array.type) or pa.types.is_integer(array.type)
        if missing:
            self.array = Cells(array, marks)._without(missing)

    def spelling(self, row: int) -> str:
        return _spelled(self.array[row].as_py())

    @cached_property
    def text(self) -> Text:
        codes, distinct = self._distinct
        spell = _spelled if self.holds_numbers or distinct.null_count else str.strip  # The second is quicker.
        spellings = list(map(spell, distinct.to_pylist()))
        levels = list(dict.fromkeys(spellings))
        if len(levels) < len(spellings):  # Some differed only in the spaces around them.
            positions = {level: position for position, level in enumerate(levels)}
            codes = np.array([positions[level] for level in spellings], np.int32)[codes]
        return Text(codes, levels)

    @property
    def spelled(self) -> pa.Array:
        """The column as Arrow strings, whatever its type."""
        return from_strings(self.text.levels).take(from_numpy(self.text.codes))

    @cached_property
    def numbers(self) -> Numbers:
        if self.holds_numbers:
            return Numbers(to_numpy(self.array, np.float64))
        # Arrow's cast is the quick way, but slow to fail, so it is not tried on a column of words.
        if self.marks != {","} and numerals.is_number(self.spelling(0)):
            with suppress(pa.ArrowInvalid):
                return Numbers(to_numpy(self.array, np.float64))
        codes, distinct = self._distinct
        values, unreadable = _parse(pc.utf8_trim_whitespace(distinct), self.marks)
        return Numbers(values[codes], unreadable[codes] if unreadable.any() else None)

    @cached_property
    def sides(self) -> Sides | None:
        """By row: -1 for a cell such as <0.5, 1 for >4, and otherwise 0. None if no cell is censored."""
        if self.numbers.unreadable is None:
            return None
        censored, below = self._matching(numerals.CENSORED), self._matching(f"{numerals.BELOW}.*")
        return (censored * (1 - 2 * below)).astype(np.int8) if censored.any() else None

    @cached_property
    def limits(self) -> Numbers:
        """The numbers, with its limit for each censored cell."""
        if self.sides is None:
            return self.numbers
        sign = rf"^\s*(?:{numerals.BELOW}|{numerals.ABOVE})(.*[0-9])"
        return Cells(pc.replace_substring_regex(self.array, sign, r"\1"), self.marks).numbers

    @cached_property
    def temporal(self) -> bool:
        """Whether the column is meant as times: over half of its filled cells look like one."""
        if self.only_words and not times.is_time(self.spelling(0)):
            return False
        if self.holds_numbers or self.numbers.unreadable is None:
            return False
        return bool(2 * self._matching(times.TIME).sum() > (~self._matching(numerals.MISSING)).sum())

    @cached_property
    def only_words(self) -> bool:
        """Whether no cell starts like a number. This saves parsing a column of labels."""
        if self.holds_numbers or not numerals.is_word(self.spelling(0)):
            return False
        return not pc.any(pc.match_substring_regex(self._distinct[1], "^[^A-Za-z]*[0-9]")).as_py()

    @property
    def numeric(self) -> bool:
        """Whether the column is meant as numbers: at least half of its filled cells look like one."""
        if self.only_words:
            return False
        if self.numbers.unreadable is None:
            return not np.isnan(self.numbers.values).all()
        numeral = self._matching(f"{numerals.WITH_POINT}|{numerals.WITH_COMMA}|{numerals.CENSORED}")
        return bool(numeral.sum() >= (self.numbers.unreadable & ~numeral).sum())

    def converted(self, *, as_labels: bool) -> Floats | Text:
        """Numbers if every cell allows it, else text. Labels and identifiers keep both."""
        if self.only_words or self.numbers.unreadable is not None:
            return self.text
        if not (as_labels or _IDENTIFIER.fullmatch(self.spelling(0))):
            return self.numbers.values
        return self.text.with_numbers(self.numbers.values)

    @cached_property
    def _distinct(self) -> tuple[NDArray[np.int32], pa.Array]:
        return factorize(self.array)

    def _matching(self, pattern: str) -> Mask:
        """Which rows of a column of strings match the pattern. A null counts as empty."""
        codes, distinct = self._distinct
        return matching(pc.utf8_trim_whitespace(distinct).fill_null(from_strings([""])[0]), pattern)[codes]

    def _without(self, words: Sequence[str]) -> pa.ChunkedArray:
        """The cells, with a null for any of these words. A number such as -999 may be spelled in any way."""
        values, folded = _parse(from_strings(words), frozenset("."))[0], set(map(str.casefold, words))
        is_missing = np.zeros(len(self.array), bool)
        if not self.holds_numbers:
            is_missing = np.array([level.casefold() in folded for level in self.text.levels])[self.text.codes]
        if not np.isnan(values).all():
            is_missing |= np.isin(self.numbers.values, values)
        nothing = pa.nulls(len(self.array), self.array.type)
        return pc.if_else(from_numpy(is_missing.view(np.uint8)).cast(pa.bool_()), nothing, self.array)


def _spelled(cell: object) -> str:
    return "" if cell is None or cell != cell else str(cell).strip()


def _parse(strings: pa.Array, file_marks: frozenset[str]) -> tuple[Floats, Mask]:
    """The value of each string, and which strings are neither a number nor missing."""
    point, comma = matching(strings, numerals.WITH_POINT), matching(strings, numerals.WITH_COMMA)
    # 1,234 and 1.234 can be read both ways. They follow the rest of the column, or else of the file.
    shown = {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
    marks = shown or file_marks
    doubtful_comma = point & comma & matching(strings, ".*,.*")
    doubtful_point = point & comma & matching(strings, r".*\..*")
    # Strike out the readings that the evidence does not support. A cell left with none is unreadable.
    if marks != {"."}:
        point &= ~doubtful_comma
    if marks != {","}:
        comma &= ~doubtful_comma
    if "," in shown or marks == {","}:
        point &= ~doubtful_point
    if not shown == file_marks == {","}:  # Taking a point for a thousands mark needs the most evidence.
        comma &= ~doubtful_point

    values = np.full(len(strings), np.nan)
    for chosen, thousands in ((point, ","), (comma & ~point, ".")):
        positions = np.flatnonzero(chosen)
        plain = strings.take(from_numpy(positions))
        plain = pc.replace_substring_regex(plain, f"[{thousands}]|{numerals.SPACER}", "")
        plain = pc.replace_substring_regex(pc.replace_substring(plain, ",", "."), numerals.MINUS, "-")
        values[positions] = to_numpy(plain, np.float64)
    filled = to_numpy(pc.binary_length(strings), np.int32) > 0
    return values, filled & ~(point | comma | matching(strings, numerals.MISSING))
