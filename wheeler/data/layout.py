"""Finding the table in a grid of text, among titles, units, blank rows and notes."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from statistics import multimode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wheeler.data.arrow import from_numpy, from_strings, to_numpy
from wheeler.data.columns import Indices
from wheeler.data.limits import check_limit
from wheeler.data.numerals import is_censored, is_number, is_word
from wheeler.data.table import Origin, Table
from wheeler.data.times import is_time
from wheeler.errors import InputError

log = logging.getLogger("wheeler")

Row = Sequence[str]
HEAD_ROWS = 200  # The header is looked for among this many rows.
_BATCH_ROWS = 20_000
_UNIT = re.compile(
    r"|-|\(.*\)|\[.*\]|.*[/%°].*|units?|a\.?u\.?|sec|min|h|hrs?|d|(second|minute|hour|day|week|year)s?|pp[mb]|rpm"
    r"|[fpnuµμmcdkMG]?(s|m|g|l|L|M|mol|V|A|W|J|N|K|C|F|T|Pa|Hz|eV|Ω|bar|rad)[23²³]?"
)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)
_MOST_NOTES = 30


@dataclass(frozen=True)
class Layout:
    """Positions among a grid's first rows.

    Attributes:
        header: The row of column names, or None if there is none.
        start: The first row of the body.
        width: How many cells most rows have.
    """

    header: int | None
    start: int
    width: int


def find_layout(head: Sequence[Row]) -> Layout:
    """The header is the row above the data that best names the columns in which the data has numbers."""
    filled = [index for index, row in enumerate(head) if any(row)]
    sample = [row for row in head if any(map(_is_value, row))]
    sample = sample[len(sample) // 2 :]  # The later half: export details above the table have numbers too.
    width = _commonest(map(len, sample or [head[index] for index in filled]))
    above, candidates = _above_data(head, filled, sample) if sample else (filled, [])
    if not above:
        return Layout(None, filled[0], width)

    def plausibility(index: int) -> tuple[bool, int, int, int]:
        """Prefer a row that fits the width, then more names, then no remark, then one after a blank row."""
        row = head[index]
        remark = row[0].startswith("#") or row[0].endswith(":")
        gaps = sum(not any(earlier) for earlier in head[:index])
        return not any(row[width:]), len(set(filter(_is_name, row))), index if remark else len(head), gaps

    header = max(candidates, key=plausibility, default=max(above, key=lambda at: _filled_cells(head[at])))
    has_units = header + 1 in above and _are_units(head[header + 1], head[header])
    return Layout(header, header + 1 + has_units, width)


def _above_data(head: Sequence[Row], filled: list[int], sample: list[Row]) -> tuple[list[int], list[int]]:
    """The rows above the first that resembles the sample, and those of them that could be the header."""
    columns = enumerate(zip_longest(*sample, fillvalue=""))
    numeric = [at for at, cells in columns if sum(map(_is_value, cells)) > sum(map(_is_name, cells))]
    usual = _commonest(map(_filled_cells, sample))
    candidates = []
    for position, index in enumerate(filled):
        row = head[index]
        if 2 * _filled_cells(row) > usual:
            over_numbers = [row[at] for at in numeric if at < len(row)]
            if any(map(_is_name, over_numbers)):
                candidates.append(index)
            elif any(map(_is_value, over_numbers)):
                return filled[:position], candidates
    return filled, candidates


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_censored(cell) or is_time(cell)


def _is_name(cell: str) -> bool:
    return is_word(cell) and not _is_value(cell)


def _are_units(row: Row, header: Row) -> bool:
    """Whether the row under the header holds units. A heading merged over both rows appears in both."""
    pairs = zip_longest(row, header, fillvalue="")
    return all(cell in ("", name) or _UNIT.fullmatch(cell) for cell, name in pairs)


def _filled_cells(row: Row) -> int:
    return sum(map(bool, row))


def _commonest(counts: Iterable[int]) -> int:
    return min(multimode(counts))


def headings_of(head: Sequence[Row], layout: Layout, origin: Origin) -> list[str]:
    """The column names, at least `layout.width` of them, with a notice of any row that is passed over."""
    skipped = [index for index in range(layout.start) if index != layout.header and any(head[index])]
    if skipped:
        numbers = ", ".join(str(origin.numbers[index]) for index in skipped[:5])
        more = ", ..." if len(skipped) > 5 else ""
        log.info("%s: skipped the titles or units in %s %s%s.", origin.name, origin.unit, numbers, more)
    if layout.header is None:
        log.warning("%s has no column names, so its columns are called column1, column2, ...", origin.name)
        return [f"column{position + 1}" for position in range(layout.width)]
    headings = [" ".join(cell.split()) for cell in head[layout.header]]
    return headings + [""] * (layout.width - len(headings))


def columns_of(
    rows: Iterable[tuple[int, Row]], width: int, name: str
) -> tuple[list[pa.ChunkedArray], Indices]:
    """Numbered rows of `width` cells as columns, and their numbers."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    numbers: list[int] = []
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH_ROWS)):
        numbers += [number for number, _ in batch]
        check_limit("rows", len(numbers), name)
        for column, cells in zip(chunks, zip(*(row for _, row in batch), strict=True), strict=True):
            column.append(from_strings(cells))
    return [pa.chunked_array(column, pa.string()) for column in chunks], np.array(numbers, np.int64)


def table_of(
    headings: Sequence[str], columns: Sequence[pa.ChunkedArray], origin: Origin, marks: frozenset[str]
) -> Table:
    """The body without its blank rows, its blank unnamed columns and the notes under it."""
    used = [at for at, column in enumerate(columns) if headings[at] or len(_blanks(column)) < len(column)]
    headings, columns = [headings[at] for at in used], [columns[at] for at in used]
    blank = _blanks(columns[0]) if columns else np.empty(0, np.int64)
    for column in columns[1:]:
        if len(blank):
            blank = blank[_blanks(column.take(from_numpy(blank)))]
    kept = np.delete(np.arange(len(origin.numbers)), blank)
    if len(columns) > 1:
        kept = _without_notes(columns, kept, origin)
    if len(kept) < len(origin.numbers):
        whole = not len(kept) or kept[-1] == len(kept) - 1
        columns = [column[: len(kept)] if whole else column.take(from_numpy(kept)) for column in columns]
        origin = Origin(origin.name, origin.unit, np.asarray(origin.numbers)[kept])
    return replace(Table.of(headings, columns, origin), marks=marks)


def _blanks(column: pa.ChunkedArray) -> Indices:
    lengths = [pc.binary_length(pc.ascii_trim_whitespace(chunk)) for chunk in column.chunks]
    return np.flatnonzero(to_numpy(pa.chunked_array(lengths, pa.int32()), np.int32) == 0)


def _without_notes(columns: Sequence[pa.ChunkedArray], rows: Indices, origin: Origin) -> Indices:
    """Drop the notes under the table, which fill only a first cell. Refuse a row of totals or means."""
    end = len(rows)
    for position in range(end - 1, max(end - 1 - _MOST_NOTES, 0), -1):
        row = int(rows[position])
        first = columns[0][row]
        text, where = first.as_py().strip(), f"{origin.name}, {origin.unit} {origin.numbers[row]}"
        alone = position == end - 1 and not any(column[row].as_py().strip() for column in columns[1:])
        if not (_SUMMARY.fullmatch(text) or (alone and is_word(text))):
            continue
        if pc.any(pc.equal(columns[0][:row], first)).as_py():  # It is a group's label.
            break
        if not alone:
            raise InputError(f"{where}: the row {text!r} looks like a summary of the others. Delete it.")
        log.info("%s: skipped a note under the table.", where)
        end = position
    return rows[:end]
