"""The law and its constants, for a paper."""

from collections.abc import Sequence

import numpy as np

from wheeler.data.schema import Schema
from wheeler.forms import parse
from wheeler.forms.system import Smooth, System
from wheeler.inference.curves import form_of
from wheeler.reports import outline
from wheeler.reports.across import across_table
from wheeler.reports.blocks import Block, Cell, Estimate, Formula, Section, TableBlock
from wheeler.reports.meaning import left_side
from wheeler.reports.population import population_sections
from wheeler.reports.quantities import difference_blocks, quantity_blocks
from wheeler.reports.typeset import LATEX, latex_text
from wheeler.runs.submission import Submission

_ROWS_ON_A_PAGE = 40


def to_latex(fitted: Submission, columns: Schema, held_out: Submission | None = None) -> str:
    """An equation and tables. They need amsmath, and longtable if they run over a page."""
    parts, names = [_law(form_of(fitted, columns), left_side(fitted, columns))], outline.meanings(columns)
    meanings = [f"${LATEX.name(s)}$ is {latex_text(column)}" for s, column in names.items() if s != column]
    if meanings:
        parts[0] += f"\nwhere {', '.join(meanings)}."
    parts += [_block(block) for section in population_sections(fitted) for block in section.blocks]
    parts += _constants(fitted, columns)
    if held_out:
        parts += ["Held-out groups:", *_constants(held_out, columns)]
    return "\n\n".join(parts) + "\n"


def _law(form: Smooth, name: str) -> str:
    if isinstance(form, System):
        lines = [f"  {LATEX.name(left)} &= {LATEX.write(right)}" for left, right in form.equations]
        return "\n".join([r"\begin{align}", " \\\\\n".join(lines), r"\end{align}"])
    return f"\\begin{{equation}}\n  {LATEX.formula(form.graph, name)}\n\\end{{equation}}"


def sections_to_latex(sections: Sequence[Section]) -> str:
    return "\n\n".join(_block(block) for section in sections for block in section.blocks) + "\n"


def _constants(fitted: Submission, columns: Schema) -> list[str]:
    kept = np.flatnonzero(~fitted.failed).tolist()
    tables = [outline.shared_table(fitted)] if fitted.shared else []
    tables += [outline.group_table(fitted, columns, kept), *across_table(fitted)]
    derived = [*quantity_blocks(fitted, outline.group_heading(columns), kept), *difference_blocks(fitted)]
    return list(map(_block, [*(tables if kept else ()), *derived, *outline.failures(fitted)]))


def _block(block: Block) -> str:
    match block:
        case TableBlock():
            return _tabular(block)
        case Formula(expression, target):
            return f"\\[ {LATEX.formula(parse(expression).graph, target)} \\]"
    return latex_text(str(block))


def _tabular(table: TableBlock) -> str:
    rows = [[column.heading for column in table.columns], *table.rows]
    heading, *body = ("  " + " & ".join(map(_cell, row)) + r" \\" for row in rows)
    kind = "tabular" if len(body) <= _ROWS_ON_A_PAGE else "longtable"
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    rule = r"  \hline"
    begin, end = rf"\begin{{{kind}}}{{{alignment}}}", rf"\end{{{kind}}}"
    return "\n".join([begin, rule, heading, rule, *body, rule, end])


def _cell(cell: Cell) -> str:
    match cell:
        case Estimate(value, error):
            return "$" + r" \pm ".join(LATEX.number(text) for text in (value, error) if text) + "$"
        case Formula(name, None):  # In these tables, always a constant's.
            return f"${LATEX.name(name)}$"
        case Formula(expression, target):
            return f"${LATEX.formula(parse(expression).graph, target)}$"
    return latex_text(str(cell))
