"""A write-up for the terminal. No line is wrapped or cut, so any formula can be copied."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from wheeler.reports.blocks import Block, Column, Estimate, Formula, Program, Section, TableBlock, printable

_WIDEST = 40  # A longer label pushes its own row to the right, and no other.


def to_text(sections: Sequence[Section], plus_minus: str = "±") -> str:
    return "\n".join("".join(_section(section, plus_minus)) for section in sections)


def _section(section: Section, plus_minus: str) -> Iterator[str]:
    yield f"{section.title}\n"
    for position, block in enumerate(section.blocks):
        if position and any(isinstance(each, TableBlock) for each in (block, section.blocks[position - 1])):
            yield "\n"
        for line in _lines(block, plus_minus):
            yield f"  {line}".rstrip() + "\n"


def _lines(block: Block, plus_minus: str) -> list[str]:
    match block:
        case TableBlock(columns):
            return ["  ".join(row) for row in zip(*(_column(c, plus_minus) for c in columns), strict=True)]
        case Program(source):
            return [printable(line) for line in source.expandtabs().splitlines()]
        case Formula(expression, target):
            return [printable(f"{target} = {expression}" if target else expression)]
    return [printable(block)]


def _column(column: Column, plus_minus: str) -> list[str]:
    estimates = [cell for cell in column.cells if isinstance(cell, Estimate)]
    tail = max((len(f" {plus_minus} {cell.error}") for cell in estimates if cell.error), default=0)
    texts = [_lines(column.heading, plus_minus)[0] + " " * tail]
    for cell in column.cells:
        if isinstance(cell, Estimate):
            texts.append(cell.value + (f" {plus_minus} {cell.error}" if cell.error else "").ljust(tail))
        else:
            texts += _lines(cell, plus_minus)
    width = min(max(map(cell_len, texts)), _WIDEST)
    gaps = (" " * (width - cell_len(text)) for text in texts)
    return [gap + text if column.numeric else text + gap for gap, text in zip(gaps, texts, strict=True)]
