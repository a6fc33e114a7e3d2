"""CSV and its relatives, in any usual encoding, separator and decimal mark."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from statistics import median_low
from typing import Any

import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from wheeler.data.layout import HEAD_ROWS, Layout, Row, columns_of, find_layout, headings_of, table_of
from wheeler.data.limits import LIMITS, check_limit
from wheeler.data.numerals import decimal_marks, is_number, is_word
from wheeler.data.table import Origin, Table
from wheeler.errors import InputError

log = logging.getLogger("wheeler")

_SEPARATORS = "\t;,| "  # In order of preference: a decimal comma must not pass for a separator.
_HEAD_CHARACTERS = 100_000
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_REMARKS = ("#", "```")


@dataclass(frozen=True)
class _Head:
    """A file's first rows as one separator splits them, and the line on which each ends."""

    separator: str
    rows: list[Row]
    lines: list[int]
    layout: Layout

    @property
    def header(self) -> Row:
        return [] if self.layout.header is None else self.rows[self.layout.header]

    @cached_property
    def body(self) -> list[Row]:
        return [row for row in self.rows[self.layout.start :] if any(row)]

    @cached_property
    def extra_cells(self) -> int:
        """How many more cells a typical row has than the header."""
        if not self.header or not self.body:
            return 0
        widths = [max(at for at, cell in enumerate(row, 1) if cell) for row in self.body]
        return max(median_low(widths) - len(self.header), 0)

    @property
    def has_row_names(self) -> bool:
        """Whether the first column has no heading, as R's `write.table` writes it."""
        names = {row[0] for row in self.body if row[0].isdigit() or is_word(row[0])}
        return self.separator in "\t " and self.extra_cells == 1 and len(names) == len(self.body)

    def plausibility(self) -> tuple[bool, int, int]:
        """A key to sort by. The right separator uncovers the most numbers, under a header for them all."""
        numbers = sum(map(is_number, chain(*self.body)))
        unsplit = len(self.header) == 1 and "," in self.header[0]
        named = not unsplit and (not self.extra_cells or self.has_row_names)
        width = 0 if numbers or self.separator == " " else self.layout.width
        return named and numbers > 0, numbers - unsplit, width

    def marks(self) -> frozenset[str]:
        """The decimal marks that these rows show beyond doubt. Semicolons alone suggest a comma."""
        cells = set(chain(*self.body))
        marks = frozenset[str]().union(*(each for each in map(decimal_marks, cells) if len(each) == 1))
        if not marks and self.separator == ";" and any("," in cell and is_number(cell) for cell in cells):
            return frozenset(",")
        return marks


def read_delimited(content: bytes, name: str) -> Table:
    content = _as_utf8(content, name)
    head = _find_separator(content, name)
    layout = head.layout
    check_limit("columns", layout.width, name)
    headings = headings_of(head.rows, layout, Origin(name, "line", head.lines))
    if head.extra_cells:  # Unless they are row names, the first row that is too long will be refused.
        headings = headings[: len(head.header)]
    if head.has_row_names:
        log.warning("%s has one heading too few, so its first column is taken for row names.", name)
        headings = ["", *headings]
    check_limit("columns", width := len(headings), name)
    skip = head.lines[layout.start - 1] if layout.start else 0
    if columns := _read_regular(content, head.separator, skip, width, name):
        lines: Any = range(skip + 1, skip + 1 + len(columns[0]))
    else:
        columns, lines = columns_of(_padded(content, head.separator, skip, width, name), width, name)
    return table_of(headings, columns, Origin(name, "line", lines), head.marks())


def _as_utf8(content: bytes, name: str) -> bytes:
    # Statistics mislead on a table that is mostly digits. With a sample of one byte the library has none,
    # and goes by the byte-order mark, or else takes the first encoding in which the whole file is valid.
    decoded = from_bytes(
        content, steps=1, chunk_size=1, threshold=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{name} is not text, a workbook or Parquet. Save the table as CSV in UTF-8.")
    return str(decoded).encode()


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _find_separator(content: bytes, name: str) -> _Head:
    """Try each separator: `csv.Sniffer` wants rows of one shape, which titles and notes defeat."""
    lines, size = [], 0
    for line in islice(_lines(content), HEAD_ROWS):
        lines.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS and len(lines) > 20:
            break
    sample = "".join(lines)
    heads = []
    for separator in [separator for separator in _SEPARATORS if separator in sample or separator == "\t"]:
        numbered = list(_rows(lines, separator, 0, name, strict=False))
        rows: list[Row] = [[cell.strip() for cell in row] for _, row in numbered]
        if any(map(any, rows)):
            if separator != " ":
                check_limit("columns", min(map(len, filter(any, rows))), name)
            heads.append(_Head(separator, rows, [line for line, _ in numbered], find_layout(rows)))
    if not heads:
        raise InputError(f"{name} is empty. It needs a row of column names, then rows of data.")
    return max(heads, key=_Head.plausibility)


def _read_regular(content: bytes, separator: str, skip: int, width: int, name: str) -> list[pa.ChunkedArray]:
    """The columns, read at full speed, if every line is one row of `width` cells. Otherwise an empty list."""
    quoted = b'"' in content
    if separator == " " or (quoted and f'{separator} "'.encode() in content):
        return []
    start = sum(len(line.encode()) for line in islice(_lines(content), skip))
    lines = len(content) // width  # An upper bound, since each cell takes at least a byte.
    if quoted or lines > LIMITS["rows"]:
        breaks = content.count(b"\n", start) or content.count(b"\r", start)
        lines = breaks + (not content.endswith((b"\n", b"\r")))
        check_limit("rows", lines, name)
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return []
    # A quoted cell with a line break in it would put the line numbers of messages out of step.
    return [] if quoted and len(table) != lines else table.columns


def _rows(
    lines: Iterable[str], separator: str, skip: int, name: str, *, strict: bool = True
) -> Iterator[tuple[int, Row]]:
    """Each row after the first `skip` lines, with the line on which it ends."""
    lines = islice(lines, skip, None)
    if separator == " ":  # Aligned columns, where the "# " before a header is no cell.
        lines = (re.sub("^# +", "#", line.replace("\t", " ").strip()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = skip
    try:
        for row in reader:
            line = skip + reader.line_num
            yield line, row
    except csv.Error as error:
        if strict:
            raise InputError(f"{name}, line {line + 1}: check the quotation marks ({error}).") from None


def _padded(content: bytes, separator: str, skip: int, width: int, name: str) -> Iterator[tuple[int, Row]]:
    """Rows of exactly `width` cells, without the remarks between them."""
    short = []
    for line, row in _rows(_lines(content), separator, skip, name):
        if len(row) != width:
            if row and row[0].startswith(_REMARKS) and not any(map(is_number, row[1:])):
                continue
            is_short = 1 < len(row) < width and any(map(str.strip, row))
            # Between spaces, nothing shows which cell a short row lacks.
            if any(map(str.strip, row[width:])) or (is_short and separator == " "):
                raise InputError(
                    f"{name}, line {line} has {len(row)} cells, but the header has {width}. "
                    "Give each column one heading and one cell, with quotation marks if it holds a separator."
                )
            if is_short:
                short.append(line)
            row = [*row[:width], *[""] * (width - len(row))]
        yield line, row
    if short:
        more = f" and {len(short) - 1:,} more" if len(short) > 1 else ""
        log.warning("%s, line %d%s: too few cells, so the last ones count as missing.", name, short[0], more)
