"""The parts of a write-up, which the terminal, the notebook and the page each set in their own way."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

MOST_DIGITS = 10


@dataclass(frozen=True)
class Formula:
    """Mathematics, in the syntax that --form takes."""

    expression: str
    target: str | None = None  # With one, this is an equation.


@dataclass(frozen=True)
class Program:
    """The source of a language model's reply that is no formula."""

    source: str


@dataclass(frozen=True)
class Estimate:
    """A value and its standard error, rounded for reading."""

    value: str
    error: str | None = None
    is_doubtful: bool = False  # A flag says that it should not be relied on.

    @classmethod
    def of(cls, value: float, error: float = math.nan) -> "Estimate":
        """The error keeps two digits, and the value as many as reach the same place."""
        if not math.isfinite(value):
            return cls("-")
        if not 0 < error < math.inf:
            return cls(f"{value:.6g}", "0" if error == 0 else None)
        place = _exponent(error, 2) - 1
        lead = _exponent(value, 2) if value else place
        if not 0 <= lead - place < MOST_DIGITS:
            return cls(f"{value:.{2 if lead < place else MOST_DIGITS}g}", f"{error:.2g}")
        if lead < -4 or max(lead, place + 1) > 5:
            return cls(f"{value:.{lead - place}e}", f"{error:.1e}")
        texts = [f"{round(number, -place):.{max(0, -place)}f}" for number in (value, error)]
        return cls(texts[0], texts[1])


def _exponent(number: float, digits: int) -> int:
    """The power of ten of the first digit, after rounding."""
    return int(f"{number:.{digits - 1}e}".partition("e")[2])


Cell = str | Formula | Estimate


@dataclass(frozen=True)
class Column:
    """A column of a table. Numeric ones are aligned to the right."""

    heading: str | Formula
    cells: Sequence[Cell]
    numeric: bool = False


@dataclass(frozen=True)
class TableBlock:
    """A table to be shown. `data.Table` is one that was read."""

    columns: Sequence[Column]

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def has_doubts(self) -> bool:
        return any(isinstance(cell, Estimate) and cell.is_doubtful for row in self.rows for cell in row)


Block = str | Formula | Program | TableBlock  # Text is a paragraph.


@dataclass(frozen=True)
class Section:
    """A titled part of a write-up."""

    title: str
    blocks: Sequence[Block]


def printable(text: str) -> str:
    """The text with control characters, such as a terminal's escapes, spelled out."""
    if text.isprintable():
        return text
    return "".join(letter if _is_writing(letter) else ascii(letter)[1:-1] for letter in text)


def _is_writing(letter: str) -> bool:
    """Whether a letter is safe to show. `isprintable` refuses wide spaces, and the joiners of Persian."""
    return letter.isprintable() or unicodedata.category(letter) == "Zs" or letter in "\u200c\u200d"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def p_text(p: float) -> str:
    return "-" if math.isnan(p) else "<1e-15" if p < 1e-15 else f"{p:.1e}" if p < 1e-3 else f"{p:#.2g}"


def p_value(p: float) -> str:
    return f"P = {p_text(p)}".replace("= <", "< ")
