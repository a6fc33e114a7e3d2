"""Tables and formulas that are too wide for a page, cut into parts that fit. Widths are estimates."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from markupsafe import Markup
from rich.cells import cell_len

from wheeler.reports.blocks import Cell, Column, Estimate, Formula, TableBlock

# Tables are measured in digits. These many fit across A4 or Letter, and across a phone, in a wide font.
PAGE, PHONE = 98, 44
_PADDING = 2
_WRAPPED = 26  # Text and formulas that are longer than this are broken into lines.
_LONG_TERM = 15  # Ems. A shorter term of a sum is not broken.


def width_of(column: Column) -> int:
    """A column's width in digits. Its heading may break between words."""
    heading = column.heading if isinstance(column.heading, str) else column.heading.expression
    cells = [*heading.split(), *column.cells]
    values = max((_length(cell) for cell in column.cells if isinstance(cell, Estimate)), default=0)
    longest = max((_length(cell) for cell in cells), default=0)
    return _PADDING + max(values + error_width(column), longest if column.numeric else min(longest, _WRAPPED))


def error_width(column: Column) -> int:
    errors = [cell.error for cell in column.cells if isinstance(cell, Estimate) and cell.error]
    return max((2 + _length(Estimate(error)) for error in errors), default=0)


def _length(cell: Cell) -> int:
    if isinstance(cell, Estimate):
        return len(cell.value) + ("e" in cell.value) + cell.is_doubtful
    return cell_len(cell.expression if isinstance(cell, Formula) else cell)


def fits_phone(table: TableBlock) -> bool:
    return sum(map(width_of, table.columns)) <= PHONE


def parts_of(table: TableBlock) -> list[TableBlock]:
    """Tables that fit a page, each with the first column. Estimates stay together if they can."""
    first, *rest = table.columns
    room = PAGE - width_of(first)
    parts: list[list[Column]] = [[]]
    for _, run in groupby(rest, lambda column: any(isinstance(cell, Estimate) for cell in column.cells)):
        for share in _shared_out(list(run), room):
            if parts[-1] and sum(map(width_of, parts[-1] + share)) > room:
                parts.append([])
            parts[-1] += share
    return [TableBlock([first, *part]) for part in parts]


def _shared_out(columns: list[Column], room: int) -> list[list[Column]]:
    """The columns in as few parts as fit, with about as many in each."""
    for count in range(1, len(columns) + 1):
        size = math.ceil(len(columns) / count)
        shares = [columns[start : start + size] for start in range(0, len(columns), size)]
        if all(sum(map(width_of, share)) <= room for share in shares):
            break
    return shares


@dataclass(frozen=True)
class Pieces:
    """A formula in MathML, which browsers never break, as pieces between which a line may end."""

    pieces: list[Markup]
    widest: float  # In ems.

    @classmethod
    def of(cls, mathml: str) -> "Pieces":
        pieces: list[ET.Element] = []
        for term in _split(list(_atoms(ET.fromstring(f"<mrow>{mathml}</mrow>"))), is_fine=False):
            pieces += _split(list(term), is_fine=True) if _ems(term) > _LONG_TERM else [term]
        for piece in pieces:  # Or a browser takes a sign and a word for one operator, and spaces them so.
            ET.SubElement(piece, "mn")
        texts = [Markup(ET.tostring(piece, "unicode", short_empty_elements=False)) for piece in pieces]
        return cls(texts, round(max(map(_ems, pieces)), 1))


def _split(atoms: list[ET.Element], is_fine: bool) -> list[ET.Element]:
    """Cut before each sign outside brackets, or if `is_fine`, before each sign and factor."""
    pieces, depth, follows_term = [ET.Element("mrow")], 0, False
    for atom in atoms:
        sign = atom.text if atom.tag == "mo" else None
        # A browser would take a sign at the start of a piece for a prefix.
        if sign in ("+", "−", "=") and "form" not in atom.attrib:
            atom.set("form", "infix" if follows_term else "prefix")
        ends_factor = sign in ("+", "−", "=", "·") or atom.tag == "mspace"
        if follows_term and (ends_factor if is_fine else sign in ("+", "−", "=") and not depth):
            pieces.append(ET.Element("mrow"))
        pieces[-1].append(atom)
        depth += (sign == "(") - (sign == ")")
        follows_term = sign in (None, ")", "|")
    return pieces


def _atoms(element: ET.Element) -> Iterator[ET.Element]:
    """The parts that a line may break between. Brackets that stretch stay with what they hold."""
    is_tall = any(child.get("stretchy") == "true" or child.tag == "mtable" for child in element)
    if element.tag != "mrow" or is_tall:
        yield element
    else:
        for child in element:
            yield from _atoms(child)


def _ems(element: ET.Element) -> float:
    """An element's width in a wide font, such as DejaVu's."""
    parts = list(map(_ems, element))
    if element.tag in ("mfrac", "mtable"):
        return max(parts) + 0.3
    if element.tag in ("msup", "msub"):
        return parts[0] + 0.75 * parts[1]
    if element.tag == "mo":
        return 0.5 if element.text in ("(", ")", "|", ",") else 1.3
    return (
        sum(parts)
        + 0.66 * cell_len(element.text or "")
        + {"mspace": 0.2, "msqrt": 1, "mroot": 1}.get(element.tag, 0)
    )
