"""Excel and OpenDocument workbooks."""

import io
import logging

import python_calamine as calamine
from python_calamine import CalamineSheet, CalamineWorkbook

from wheeler.data.layout import HEAD_ROWS, columns_of, find_layout, headings_of, table_of
from wheeler.data.limits import check_limit
from wheeler.data.table import Origin, Table
from wheeler.errors import InputError, suggestion

log = logging.getLogger("wheeler")

_Cell = tuple[int, int]


def read_workbook(content: bytes, name: str, wanted: str | int | None) -> Table:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet, merged = _load_sheet(book, _choose_sheet(book, name, wanted))
    except calamine.CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.") from None
    name = f"{name}, sheet {sheet.name!r}"
    check_limit("columns", sheet.width, name)
    check_limit("rows", sheet.height, name)
    rows = [[_as_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A label merged down the side of its rows is stored in the top cell alone.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    first = next((index for index, row in enumerate(rows) if any(row)), None)
    if first is None:
        raise InputError(f"{name} is empty. Choose another with --sheet.")

    head = rows[first : first + HEAD_ROWS]
    layout = find_layout(head)
    headings = headings_of(head, layout, Origin(name, "row", range(first + 1, len(rows) + 1)))
    start = first + layout.start
    columns, numbers = columns_of(enumerate(rows[start:], start + 1), len(headings), name)
    return table_of(headings, columns, Origin(name, "row", numbers), frozenset("."))


def _choose_sheet(book: CalamineWorkbook, name: str, wanted: str | int | None) -> str:
    """The title of the sheet with that name or number, or by default the first that holds a number.

    A hidden sheet is read only if it is named.
    """
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    titles = titles or [sheet.name for sheet in sheets]
    if not titles:
        raise InputError(f"{name} has no worksheet.")
    if wanted is None:
        chosen = next((title for title in titles if _has_numbers(book, title)), titles[0])
        if others := ", ".join(repr(title) for title in titles if title != chosen):
            log.info("%s: reading the sheet %r. --sheet chooses another: %s.", name, chosen, others)
        return chosen
    known = {str(number): title for number, title in enumerate(titles, 1)}
    if isinstance(wanted, str):
        known |= {sheet.name.casefold(): sheet.name for sheet in sheets}
    if str(wanted).casefold() not in known:
        raise InputError(f"{name} has no sheet {wanted!r}. {suggestion(str(wanted), titles)}")
    return known[str(wanted).casefold()]


def _has_numbers(book: CalamineWorkbook, title: str) -> bool:
    head = book.get_sheet_by_name(title, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
    return any(type(cell) in (int, float) for row in head for cell in row)


def _load_sheet(book: CalamineWorkbook, title: str) -> tuple[CalamineSheet, list[tuple[_Cell, _Cell]]]:
    """A sheet, and the corners of its merged ranges."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges or []
    except calamine.MergedCellsNotSupported:  # OpenDocument.
        return book.get_sheet_by_name(title, load_merged_cells=False), []


def _as_text(cell: object) -> str:
    """A workbook stores the label 7 as 7.0. Any other float's shortest spelling reads back exactly."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
