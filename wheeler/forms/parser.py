"""Formulas as users type them. Text is parsed, never executed."""

import ast
import keyword
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from wheeler.errors import InputError, suggestion
from wheeler.forms.form import Form
from wheeler.forms.graph import (
    Node,
    add,
    call,
    constant,
    divide,
    evaluate,
    multiply,
    negate,
    number,
    variable,
)
from wheeler.forms.operators import ALIASES, FUNCTIONS, OPERATORS, RESERVED_FUNCTIONS

MAX_CHARACTERS = 10_000
MAX_NODES = 1_000
MAX_DEPTH = 100
MAX_CONSTANTS = 50

_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH}."
_TYPOGRAPHY = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "²": "**2", "³": "**3", "\n": " "})
_EQUATION = re.compile(r"((?:`[^`]*`|[^`=~])*?)(?<![<>!])(?:=(?!=)|~)(.*)", re.DOTALL)


def sides_of(text: str) -> tuple[str | None, str]:
    """What stands to the left of = or ~, if anything does, and the formula to its right."""
    found = _EQUATION.fullmatch(text)
    return (found[1].strip() or None, found[2].strip()) if found else (None, text)


def parse(text: str, inputs: Sequence[str] = (), shared: Sequence[str] = ()) -> Form:
    """Read a formula. Names in `inputs` are inputs, and every other name is a constant."""
    try:
        form = _read(text.translate(_TYPOGRAPHY).strip(), inputs)
        # The log keeps only the printed text, which must be within the limits too. A small form's always is.
        if len(text) > MAX_DEPTH or 2 * form.graph.size > MAX_DEPTH:
            _read(form.expression, inputs)
    except InputError as error:
        shown = text if len(text) <= 80 else text[:77] + "..."
        raise InputError(f"Cannot read the formula {shown!r}: {error}") from None
    for name in shared:
        if name not in form.constants:
            raise InputError(f"{form} has no constant {name!r} to share. {suggestion(name, form.constants)}")
    return replace(form, shared=tuple(name for name in form.constants if name in shared)) if shared else form


def _read(source: str, inputs: Sequence[str]) -> Form:
    form = Form(graph_of(syntax_tree(source), inputs), tuple(inputs))
    _require_at_most(MAX_NODES, form.graph.size, "parts")
    _require_at_most(MAX_CONSTANTS, len(form.constants), "constants")
    return form


def _require_at_most(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise InputError(f"written out, it has {count:,} {things}, and the limit is {limit:,}.")


def syntax_tree(source: str, remedy: str = "Write it as in Python, such as 2*a*exp(-b*x).") -> ast.expr:
    _require_at_most(MAX_CHARACTERS, len(source), "characters")
    if not source:
        raise InputError(f"it is empty. {remedy}")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        place = f"at character {error.offset}" if error.offset else "at its end"
        cause = error.msg.partition(". ")[0]
        raise InputError(f"{cause} {place}. {remedy}") from None
    except (RecursionError, MemoryError):
        raise InputError(_TOO_DEEP) from None
    except ValueError:
        raise InputError("it holds a character that is not text.") from None


def graph_of(tree: ast.expr, inputs: Sequence[str] = (), depth: int = 0) -> Node:
    """Turn Python's syntax tree into a graph, and refuse whatever is not arithmetic."""
    if depth > MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    depth += 1
    match tree:
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            node = number(value if abs(value) < 1e308 else math.inf)
        case ast.Name(name) | ast.Attribute(ast.Name("np" | "numpy" | "math"), "pi" as name):
            node = _leaf(name, inputs)
        case ast.UnaryOp(ast.USub(), operand):
            node = negate(graph_of(operand, inputs, depth))
        case ast.UnaryOp(ast.UAdd(), operand):
            node = graph_of(operand, inputs, depth)
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _BINARY:
            node = _BINARY[type(sign)](graph_of(left, inputs, depth), graph_of(right, inputs, depth))
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np" | "numpy" | "math"), name), args, []):
            node = _function(name, [graph_of(arg, inputs, depth) for arg in args])
        case _:
            shown = ast.unparse(tree)[:40]
            raise InputError(f"it may hold numbers, names, + - * / ** and functions, but not {shown}.")
    if not node.varies and not node.constants:
        with np.errstate(all="ignore"):
            if not math.isfinite(evaluate(node, {})):
                raise InputError(f"{ast.unparse(tree)[:40]} is not a finite number.")
    return node


def _leaf(name: str, inputs: Sequence[str]) -> Node:
    if name in inputs:
        return variable(name)
    if name in RESERVED_FUNCTIONS:
        raise InputError(f"{name} is a function, so it needs brackets: {name}(x).")
    if keyword.iskeyword(name) or name == "__debug__":
        raise InputError(f"{name} is a reserved word. Give the constant another name.")
    return number(math.pi) if name == "pi" else constant(name)


def _function(name: str, args: list[Node]) -> Node:
    op = ALIASES.get(name, name)
    if op not in (*FUNCTIONS, *ALIASES.values(), "eml"):
        hint = suggestion(name, FUNCTIONS)
        raise InputError(f"there is no function {name!r}; a product is written {name}*(...). {hint}")
    arity = 2 if op == "eml" else OPERATORS[op].arity
    if len(args) != arity:
        raise InputError(f"{name} takes {arity} argument{'s' * (arity > 1)}, not {len(args)}.")
    return add(call("exp", args[0]), negate(call("log", args[1]))) if op == "eml" else call(op, *args)


_BINARY: dict[type, Callable[[Node, Node], Node]] = {
    ast.Add: add,
    ast.Sub: lambda a, b: add(a, negate(b)),
    ast.Mult: multiply,
    ast.Div: divide,
    ast.Pow: partial(call, "power"),
    ast.Lt: partial(call, "less"),
    ast.LtE: partial(call, "less_equal"),
    ast.Gt: lambda a, b: call("less", b, a),
    ast.GtE: lambda a, b: call("less_equal", b, a),
}
