"""CSV and its relatives, in any usual encoding, separator and decimal mark."""

import codecs
import csv
import io
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from wheeler.data.layout import HEAD_ROWS, Layout, Row, columns_of, find_layout, headings_of, table_of
from wheeler.data.limits import LIMITS, check_limit
from wheeler.data.numerals import decimal_marks, is_number
from wheeler.data.table import Origin, Table
from wheeler.errors import InputError

log = logging.getLogger("wheeler")

_SEPARATORS = "\t;,| "  # In order of preference: a decimal comma must not pass for a separator.
_HEAD_CHARACTERS = 100_000
_REMARKS = ("#", "```")


@dataclass(frozen=True)
class _Head:
    """A file's first rows as one separator splits them, and the line on which each ends."""

    separator: str
    rows: list[Row]
    lines: list[int]
    layout: Layout

    @property
    def body(self) -> list[str]:
        return [cell for row in self.rows[self.layout.start :] for cell in row]

    @property
    def unnamed(self) -> int:
        """How many of the body's columns lie beyond the end of the header."""
        if self.layout.header is None:
            return 0
        widths = sorted(
            max(at for at, cell in enumerate(row) if cell) + 1
            for row in self.rows[self.layout.start :]
            if any(row)
        )
        return max(widths[len(widths) // 2] - len(self.rows[self.layout.header]), 0) if widths else 0


def read_delimited(content: bytes, name: str) -> Table:
    content = _as_utf8(content, name)
    head = _sniff(content, name)
    check_limit("columns", head.layout.width, name)
    layout = head.layout
    headings = headings_of(head.rows, layout, Origin(name, "line", head.lines))
    if head.unnamed == 1 and head.separator in "\t ":
        headings = ["", *headings[:-1]]  # R's write.table gives the row names no heading.
    elif head.unnamed:
        headings = headings[: -head.unnamed]  # So that the first row that is too long is refused.
    check_limit("columns", len(headings), name)
    skip = head.lines[layout.start - 1] if layout.start else 0
    if columns := _read_regular(content, head.separator, skip, len(headings), name):
        lines = range(skip + 1, skip + 1 + len(columns[0]))
        return table_of(headings, columns, Origin(name, "line", lines), _marks(head))
    rows = _padded(_rows(_lines(content), head.separator, skip, name), len(headings), name)
    columns, numbers = columns_of(rows, len(headings), name)
    return table_of(headings, columns, Origin(name, "line", numbers), _marks(head))


def _as_utf8(content: bytes, name: str) -> bytes:
    if b"\0" not in content[:1000]:
        with suppress(UnicodeDecodeError):
            if content.isascii() or content.decode():
                return content.removeprefix(codecs.BOM_UTF8)
    from charset_normalizer import from_bytes

    text = from_bytes(content).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{name} is not text, a workbook or Parquet. Save the table as CSV.")
    return str(text).encode()


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _sniff(content: bytes, name: str) -> _Head:
    """The separator is the one that uncovers the most numbers under a header that names them all.

    Dialect sniffers look for rows of one shape, which titles and decimal commas both defeat.
    """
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

    def merit(head: _Head) -> tuple[bool, int, int]:
        numbers = sum(map(is_number, head.body))
        named = head.unnamed <= (head.separator in "\t ")
        return named and numbers > 0, numbers, 0 if numbers or head.separator == " " else head.layout.width

    return max(heads, key=merit)


def _marks(head: _Head) -> frozenset[str]:
    """The decimal marks that the first rows show beyond doubt. Semicolons alone suggest a comma."""
    readings = map(decimal_marks, set(head.body))
    marks = frozenset[str]().union(*(each for each in readings if len(each) == 1))
    if not marks and head.separator == ";" and any("," in cell for cell in head.body):
        return frozenset(",")
    return marks


def _read_regular(content: bytes, separator: str, skip: int, width: int, name: str) -> list[pa.ChunkedArray]:
    """The columns, read at full speed, if every line is one row of `width` cells. Else nothing."""
    quoted = b'"' in content
    if separator == " " or (quoted and f'{separator} "'.encode() in content):
        return []
    start = sum(len(line.encode()) for line in islice(_lines(content), skip))
    if quoted or len(content) > LIMITS["rows"] * width:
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
    return [] if quoted and len(table) != lines else table.columns


def _rows(
    lines: Iterable[str], separator: str, skip: int, name: str, *, strict: bool = True
) -> Iterator[tuple[int, Row]]:
    """Each row after the first `skip` lines, with the line on which it ends."""
    lines = islice(lines, skip, None)
    if separator == " ":  # Aligned columns.
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = skip
    try:
        for row in reader:
            line = skip + reader.line_num
            yield line, row
    except csv.Error as error:
        if strict:
            raise InputError(f"{name}, line {line + 1}: check the quotation marks ({error}).") from None


def _padded(rows: Iterable[tuple[int, Row]], width: int, name: str) -> Iterator[tuple[int, Row]]:
    """Rows of exactly `width` cells, without the remarks between them."""
    short = []
    for line, row in rows:
        if len(row) != width:
            if row and row[0].startswith(_REMARKS) and not any(map(is_number, row[1:])):
                continue
            if any(map(str.strip, row[width:])):
                raise InputError(
                    f"{name}, line {line} has {len(row)} cells, but the header has {width}. "
                    "Name every column, and put quotation marks around a cell that holds the separator."
                )
            if 1 < len(row) < width and any(map(str.strip, row)):
                short.append(line)
            row = [*row[:width], *[""] * (width - len(row))]
        yield line, row
    if short:
        log.warning(
            "%s: %d of the lines, first line %d, have fewer cells than the header. Their last cells count as missing.",
            name,
            len(short),
            short[0],
        )
