"""--where: a condition on a table's rows. Python's parser reads it, and nothing in it is run."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from wheeler.data.columns import Floats, Mask
from wheeler.data.table import Table
from wheeler.data.times import Unreadable, is_time, read_times
from wheeler.errors import InputError
from wheeler.forms.graph import evaluate
from wheeler.forms.parser import graph_of, syntax_tree

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# As R, pandas and SQL have them.
_SPELLINGS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "~": "not", "=": "==", "<>": "!="}
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`|[<>!=]=|<>|&&?|\|\|?|[!~=^]""")
_EXAMPLE = """Write it like "time > 0 and diet == 'low'"."""


def rows_meeting(table: Table, condition: str) -> Mask:
    """Which rows meet the condition. A missing value is unequal to everything, and has no order."""

    def respelled(token: re.Match[str]) -> str:
        text = table.symbols[table.find(token[1])] if token[1] else token[0]
        return f" {(_SPELLINGS | {'^': '**'}).get(text, text)} "

    try:
        tree = syntax_tree(_TOKEN.sub(respelled, condition).replace("\n", " ").strip(), _EXAMPLE)
        with np.errstate(all="ignore"):
            return _holds(table, tree, np.ones(len(table), bool))
    except (InputError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else "it is nested too deeply."
        raise InputError(f"Cannot use --where {condition!r:.80}: {cause}") from None


def _holds(table: Table, tree: ast.expr, asked: Mask) -> Mask:
    """Which of the `asked` rows meet a condition. As in Python, one test can guard a later one."""
    match tree:
        case ast.BoolOp(ast.And(), parts):
            for part in parts:
                asked = _holds(table, part, asked)
            return asked
        case ast.BoolOp(ast.Or(), parts):
            left = asked
            for part in parts:
                left = left & ~_holds(table, part, left)
            return asked & ~left
        case ast.UnaryOp(ast.Not(), part):
            return asked & ~_holds(table, part, asked)
        case ast.Compare(left, signs, others):
            for first, sign, second in zip([left, *others], signs, others, strict=False):
                asked = asked & _compared(table, first, sign, second, asked)
            return asked
        case ast.Name():  # A column of True and False, or of 1 and 0.
            return asked & _compared(table, tree, ast.Eq(), ast.Constant(True), asked)
    raise InputError(f"{ast.unparse(tree):.40} is no comparison. {_EXAMPLE}")


def _compared(table: Table, left: ast.expr, sign: ast.cmpop, right: ast.expr, asked: Mask) -> Mask:
    match left, sign, right:
        case _, ast.In() | ast.NotIn(), ast.List(choices) | ast.Tuple(choices) | ast.Set(choices):
            found = np.zeros(len(table), bool)
            for choice in choices:
                found |= _compared(table, left, ast.Eq(), choice, asked)
            return found if isinstance(sign, ast.In) else ~found
        case _ if type(sign) not in _COMPARISONS:
            raise InputError("it may compare with == != < <= > >=, or with in and a list such as [1, 2].")
        case ast.Name(name), _, ast.Constant(str() | bool() as value):
            return _COMPARISONS[type(sign)](*_beside_text(table, table.find(name), value, sign))
        case ast.Constant(str() | bool() as value), _, ast.Name(name):
            return _COMPARISONS[type(sign)](*reversed(_beside_text(table, table.find(name), value, sign)))
    return _COMPARISONS[type(sign)](_numbers(table, left, asked), _numbers(table, right, asked))


def _beside_text(table: Table, column: str, value: str | bool, sign: ast.cmpop) -> tuple[Any, Any]:
    """A column's cells, and a value in a form to compare them with: times as times, and else as written."""
    cells = table.cells[column]
    codes, levels = cells.text.codes, cells.text.levels
    if isinstance(value, bool):
        truths = {"true": 1, "1": 1, "1.0": 1, "false": 0, "0": 0, "0.0": 0, "": np.nan}
        if odd := [level for level in levels if level.lower() not in truths]:
            raise InputError(f"{column!r} holds {odd[0]!r:.40}, which is not true or false. {_EXAMPLE}")
        return np.array([truths[level.lower()] for level in levels])[codes], value
    if cells.temporal and is_time(value):
        try:
            seconds, axis = table.times(column, "seconds")
            return seconds, read_times([value], axis).seconds[0]
        except Unreadable as error:
            raise InputError(f"{value!r} {error.problem}. {error.remedy}") from None
    if not isinstance(sign, ast.Eq | ast.NotEq):
        raise InputError(f"text such as {value!r:.40} has no order. Write numbers without quotation marks.")
    return np.array(levels, object)[codes], value


def _numbers(table: Table, tree: ast.expr, asked: Mask) -> Floats:
    """Arithmetic on columns. A censored cell stands for its limit."""
    graph, values = graph_of(tree), {}
    for name in graph.constants:
        try:
            cells = table.cells[column := table.find(name)]
        except InputError as error:
            raise InputError(f"{error} Text needs quotation marks.") from None
        values[name], unreadable = cells.limits
        if unreadable is not None and (unreadable := unreadable & asked).any():
            remedy = "Compare it with text in quotation marks, or name it with --missing."
            if cells.temporal:
                remedy = "Compare it with a time in quotation marks."
            raise table.refusal(column, unreadable, "is not a number", remedy)
    return evaluate(graph, values)
