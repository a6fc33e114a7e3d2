"""Finding the table in a grid of text: its header among titles and units, and its rows among blanks and notes."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wheeler.data.arrow import from_numpy, from_strings, to_numpy
from wheeler.data.cells import Cells
from wheeler.data.columns import Indices
from wheeler.data.limits import check_limit
from wheeler.data.numerals import is_number, is_word
from wheeler.data.table import Origin, Table
from wheeler.errors import InputError

log = logging.getLogger("wheeler")

Row = Sequence[str]
HEAD_ROWS = 200  # The header is looked for among this many rows.
_BATCH_ROWS = 20_000
_UNIT = re.compile(
    r"|-|\(.*\)|\[.*\]|.*[/%°].*|units?|a\.?u\.?|sec|min|h|hrs?|d|(second|minute|hour|day|week|year)s?|pp[mb]|rpm"
    r"|[fpnuµμmcdkMG]?(s|m|g|l|L|M|mol|V|A|W|J|N|K|C|F|T|Pa|Hz|eV|Ω|bar|rad)[23²³]?"
)
_SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average|median|std|sd", re.IGNORECASE)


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
    """The header is the fullest row above the data that has a word where the data has numbers."""
    filled = [index for index, row in enumerate(head) if any(row)]
    numbered = [head[index] for index in filled if any(map(is_number, head[index]))]
    if not numbered:
        header = max(filled, key=lambda index: sum(map(bool, head[index])))
        return Layout(header, header + 1, len(head[header]))
    numbered = numbered[len(numbered) // 2 :]  # Details of an export may hold numbers too, but come first.
    width = Counter(map(len, numbered)).most_common(1)[0][0]
    columns = list(zip_longest(*numbered, fillvalue=""))
    numeric = [
        at for at, cells in enumerate(columns) if sum(map(is_number, cells)) > sum(map(is_word, cells))
    ]
    usual = Counter(sum(map(bool, row)) for row in numbered).most_common(1)[0][0]

    candidates: list[int] = []
    first_data = None
    for index in filled:
        row = head[index]
        under_numbers = [row[at] for at in numeric if at < len(row)]
        full = 2 * sum(map(bool, row)) > usual or (len(row) == 2 and not row[0])
        if full and any(map(is_word, under_numbers)):
            candidates.append(index)
        elif full and any(map(is_number, under_numbers)):
            first_data = index
            break
    if not candidates:
        if first_data == filled[0]:
            return Layout(None, first_data, width)
        header = max(
            [index for index in filled if first_data is None or index < first_data],
            key=lambda index: sum(map(bool, head[index])),
        )
        return Layout(header, header + 1, width)

    def merit(index: int) -> tuple[bool, int, bool, int]:
        row = head[index]
        remark = row[0].startswith("#") or row[0].endswith(":")
        blanks_above = sum(not any(above) for above in head[:index])
        return not any(row[width:]), len(set(filter(is_word, row))), not remark, blanks_above

    header = max(candidates, key=merit)
    below = head[header + 1] if header + 1 in candidates else None
    has_units = below is not None and all(map(_UNIT.fullmatch, below))
    return Layout(header, header + 1 + has_units, width)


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
    named = [
        pair
        for pair in zip(headings, columns, strict=True)
        if pair[0] or len(_blanks(pair[1])) < len(pair[1])
    ]
    headings, columns = [heading for heading, _ in named], [column for _, column in named]
    blank = _blanks(columns[0]) if columns else np.empty(0, np.int64)
    for column in columns[1:]:
        if len(blank):
            blank = blank[_blanks(column.take(from_numpy(blank)))]
    kept = np.delete(np.arange(len(origin.numbers)), blank)

    while len(kept) and len(columns) > 1:
        first, *rest = (column[int(kept[-1])].as_py().strip() for column in columns)
        where = f"{origin.name}, {origin.unit} {origin.numbers[kept[-1]]}"
        if not is_word(first) or any(rest) or not _is_note(columns[0], int(kept[-1])):
            if _SUMMARY.fullmatch(first.rstrip(":")) and _is_note(columns[0], int(kept[-1])):
                raise InputError(f"{where}: the row {first!r} looks like a summary of the others. Delete it.")
            break
        log.info("%s: skipped the note under the table.", where)
        kept = kept[:-1]

    if len(kept) < len(origin.numbers):
        whole = not len(kept) or kept[-1] == len(kept) - 1
        columns = [column[: len(kept)] if whole else column.take(from_numpy(kept)) for column in columns]
        origin = Origin(origin.name, origin.unit, np.asarray(origin.numbers)[kept])
    return Table.of(headings, [Cells(column, marks) for column in columns], origin)


def _blanks(column: pa.ChunkedArray) -> Indices:
    lengths = [pc.binary_length(pc.ascii_trim_whitespace(chunk)) for chunk in column.chunks]
    return np.flatnonzero(to_numpy(pa.chunked_array(lengths, pa.int32()), np.int32) == 0)


def _is_note(column: pa.ChunkedArray, row: int) -> bool:
    """Whether a cell's text is new to its column, which a group's label in its last row is not."""
    return not pc.any(pc.equal(column[:row], column[row])).as_py()
