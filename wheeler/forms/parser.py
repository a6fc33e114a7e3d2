"""Formulas as users type them. Text is parsed, never executed."""

import ast
import keyword
import math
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

_TYPOGRAPHY = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "²": "**2", "³": "**3", "\n": " "})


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
    if len(source) > MAX_CHARACTERS:
        raise InputError(
            f"written out, it has {len(source):,} characters, and the limit is {MAX_CHARACTERS:,}."
        )
    graph = _Reader(inputs).read(_syntax_tree(source), depth=0)
    if graph.size > MAX_NODES:
        raise InputError(f"it has {graph.size:,} parts, and the limit is {MAX_NODES:,}.")
    form = Form(graph, tuple(inputs))
    if len(form.constants) > MAX_CONSTANTS:
        raise InputError(f"it has {len(form.constants)} constants, and the limit is {MAX_CONSTANTS}.")
    return form


def _syntax_tree(source: str) -> ast.expr:
    if not source:
        raise InputError("it is empty. Write one such as a*x/(b + x).")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        if "=" in source:
            raise InputError("write only what stands to the right of the equals sign.") from None
        place = f"at character {error.offset}" if error.offset else "at its end"
        cause = error.msg.partition(". ")[0]
        raise InputError(f"{cause} {place}. Write it as in Python, such as 2*a*exp(-b*x).") from None
    except (RecursionError, MemoryError):
        raise InputError(f"it is nested deeper than the limit of {MAX_DEPTH}.") from None
    except ValueError:
        raise InputError("it holds a character that is not text.") from None


class _Reader:
    """Turns Python's syntax tree into a graph, and refuses whatever is not arithmetic."""

    def __init__(self, inputs: Sequence[str]):
        self.inputs = inputs

    def read(self, tree: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise InputError(f"it is nested deeper than the limit of {MAX_DEPTH}.")
        node = self.translate(tree, depth + 1)
        if not node.varies and not node.constants:
            with np.errstate(all="ignore"):
                if not math.isfinite(evaluate(node, {})):
                    raise InputError(f"{ast.unparse(tree)[:40]} is not a finite number.")
        return node

    def translate(self, tree: ast.expr, depth: int) -> Node:
        match tree:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                return number(value if abs(value) < 1e308 else math.inf)
            case ast.Name(name) | ast.Attribute(ast.Name("np" | "numpy" | "math"), "pi" as name):
                return self.name(name)
            case ast.UnaryOp(ast.USub(), operand):
                return negate(self.read(operand, depth))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.read(operand, depth)
            case ast.BinOp(left, operator, right) if type(operator) in _BINARY:
                return _BINARY[type(operator)](self.read(left, depth), self.read(right, depth))
            case ast.Compare(left, [comparison], [right]) if type(comparison) in _BINARY:
                return _BINARY[type(comparison)](self.read(left, depth), self.read(right, depth))
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np" | "numpy" | "math"), name), args, []):
                return _function(name, [self.read(arg, depth) for arg in args])
        raise InputError(
            f"it may hold numbers, names, + - * / ** and functions, but not {ast.unparse(tree)[:40]}."
        )

    def name(self, name: str) -> Node:
        if name in self.inputs:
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
