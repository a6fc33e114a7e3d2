"""NumPy on graphs: what each operator and function does to the values of a function that is being traced."""

import ast
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from wheeler.forms import Node, graph
from wheeler.forms.graph import MINUS_ONE, ONE, ZERO, number
from wheeler.forms.operators import OPERATORS
from wheeler.forms.parser import MAX_NODES
from wheeler.llm.vocabulary import Refusal

MAX_ITEMS = 200


class Untraceable(Exception):
    """The function may be sound, but it is no expression within the limits."""


class Vector(tuple[Any, ...]):
    """A short array, such as `params`: unlike a list, it takes part in arithmetic item by item."""


def whole(value: Any) -> int:
    if not (isinstance(value, Node) and value.op == "number" and value.value.is_integer()):
        raise Untraceable
    return int(value.value)


def items(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, tuple) or len(value) > MAX_ITEMS:
        raise Untraceable
    return value


def apply(op: str, *args: Any) -> Any:
    """An operator of the table, with numbers worked out and neutral ones left out."""
    if vectors := [arg for arg in args if isinstance(arg, Vector)]:
        # Beside a column, a vector would be matched with its rows.
        if any(isinstance(arg, Node) and arg.varies for arg in args):
            raise Untraceable
        columns = [arg if isinstance(arg, Vector) else [arg] * len(vectors[0]) for arg in args]
        return Vector(apply(op, *row) for row in zip(*columns, strict=True))
    if len(args) != OPERATORS[op].arity or not all(isinstance(arg, Node) for arg in args):
        raise Untraceable
    if all(arg.op == "number" for arg in args):
        with np.errstate(all="ignore"):
            value = float(graph.evaluate(Node(op, args), {}))
        if op == "power" and math.isinf(value) and args[0].value:
            raise Refusal("it holds a power too large to be a number")
        return number(value)
    if op == "where" and args[0].op == "number":
        return args[1] if args[0].value else args[2]
    if op == "power" and args[1].value in (0, 1):
        return args[0] if args[1].value else ONE
    if op in _NEUTRAL and len(kept := [arg for arg in args if arg.value != _NEUTRAL[op]]) == 1:
        return kept[0]
    node = graph.call(op, *args)
    if node.size > MAX_NODES:
        raise Untraceable
    return node


_NEUTRAL = {"add": 0, "multiply": 1, "minimum": math.inf, "maximum": -math.inf}
add, multiply, power, less, less_equal, where, minimum, maximum, exp, log = (
    partial(apply, op)
    for op in ("add", "multiply", "power", "less", "less_equal", "where", "minimum", "maximum", "exp", "log")
)


def negative(a: Any) -> Any:
    return graph.negate(a) if isinstance(a, Node) else multiply(MINUS_ONE, a)


def subtract(a: Any, b: Any) -> Any:
    return add(a, negative(b))


def divide(a: Any, b: Any) -> Any:
    if all(isinstance(each, Node) and each.op == "number" for each in (a, b)):
        return number(a.value / b.value)  # A product with the reciprocal would round twice.
    if isinstance(b, Node) and b.op == "number":
        return multiply(a, graph.power(b, MINUS_ONE))
    return multiply(a, power(b, MINUS_ONE))


def square(a: Any) -> Any:
    return power(a, number(2))


def logical_not(a: Any) -> Any:
    return where(a, ZERO, ONE)


def equal(a: Any, b: Any) -> Any:
    return multiply(less_equal(a, b), less_equal(b, a))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min or min, a_max or max
    a = a if low is None else maximum(a, low)
    return a if high is None else minimum(a, high)


def _sum(terms: Any, axis: Any = None) -> Any:
    """Without axis=0, NumPy would add up the rows of a list of columns too."""
    if any(not isinstance(term, Node) or term.varies for term in items(terms)) and axis != ZERO:
        raise Untraceable
    return reduce(add, terms, ZERO)


def _extreme(op: Callable[[Any, Any], Any], *args: Any) -> Any:
    return reduce(op, args if len(args) > 1 else items(args[0]))


def _dot(a: Any, b: Any) -> Any:
    """Columns in a list are the rows of a matrix, so they can only stand on the right."""
    if any(not isinstance(weight, Node) or weight.varies for weight in items(a)):
        raise Untraceable
    return reduce(add, [multiply(p, q) for p, q in zip(a, items(b), strict=True)], ZERO)


def _range(*args: Any) -> tuple[Node, ...]:
    return items(tuple(map(number, range(*map(whole, args))[: MAX_ITEMS + 1])))


def _full_like(like: Any, fill_value: Any, dtype: Any = None) -> Any:
    if not isinstance(like, Node):
        raise Untraceable
    return fill_value


def _polyval(p: Any, x: Any) -> Any:
    return reduce(add, [multiply(c, power(x, number(k))) for k, c in enumerate(items(p)[::-1])])


def _array(a: Any, dtype: Any = None) -> Any:
    if dtype not in (None, _array):  # A cast to integers would round.
        raise Untraceable
    if not isinstance(a, tuple):
        return a
    if not all(isinstance(item, Node) for item in items(a)):
        raise Untraceable
    return Vector(a)


OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Add: add,
    ast.Sub: subtract,
    ast.Mult: multiply,
    ast.Div: divide,
    ast.Pow: power,
    ast.FloorDiv: lambda a, b: number(whole(a) // whole(b)),
    ast.Mod: lambda a, b: number(whole(a) % whole(b)),
    ast.USub: negative,
    ast.UAdd: lambda a: a,
    ast.Lt: less,
    ast.LtE: less_equal,
    ast.Gt: lambda a, b: less(b, a),
    ast.GtE: lambda a, b: less_equal(b, a),
    ast.Eq: equal,
    ast.NotEq: lambda a, b: logical_not(equal(a, b)),
    # A condition is 1 or 0.
    ast.BitAnd: multiply,
    ast.BitOr: maximum,
    ast.And: lambda a, b: where(a, b, ZERO),
    ast.Or: lambda a, b: where(a, a, b),
    ast.Not: logical_not,
    ast.Invert: logical_not,
}

NUMPY: dict[str, Any] = {name: partial(apply, name) for name in OPERATORS} | {
    **{name: number(getattr(np, name)) for name in ("pi", "e", "inf")},
    **dict.fromkeys(("array", "asarray", "copy", "float32", "float64"), _array),
    "subtract": subtract,
    "divide": divide,
    "negative": negative,
    "square": square,
    "reciprocal": partial(divide, ONE),
    "exp2": partial(power, number(2)),
    "hypot": lambda a, b: apply("sqrt", add(square(a), square(b))),
    "arcsinh": lambda a: log(add(a, apply("sqrt", add(square(a), ONE)))),
    "sigmoid": lambda a: divide(ONE, add(ONE, exp(negative(a)))),
    "softplus": lambda a: apply("log1p", exp(a)),
    "relu": partial(maximum, ZERO),
    "deg2rad": partial(multiply, number(math.pi / 180)),
    "heaviside": lambda a, at_zero: where(less(a, ZERO), ZERO, where(less(ZERO, a), ONE, at_zero)),
    "clip": _clip,
    "logical_and": multiply,
    "logical_or": maximum,
    "logical_not": logical_not,
    **dict.fromkeys(("zeros_like", "empty_like"), lambda like, dtype=None: _full_like(like, ZERO)),
    "ones_like": lambda like, dtype=None: _full_like(like, ONE),
    "full_like": _full_like,
    "sum": _sum,
    "dot": _dot,
    "arange": lambda *args: Vector(_range(*args)),
    "polyval": _polyval,
}

BUILTINS: dict[str, Any] = {
    "abs": NUMPY["abs"],
    "pow": power,
    "float": _array,
    "min": partial(_extreme, minimum),
    "max": partial(_extreme, maximum),
    "sum": lambda terms, start=ZERO: reduce(add, items(terms), start),
    "len": lambda sequence: number(len(items(sequence))),
    "range": _range,
    **dict.fromkeys(("list", "tuple"), lambda sequence: tuple(items(sequence))),
    "reversed": lambda sequence: items(sequence)[::-1],
    "zip": lambda *sequences: tuple(zip(*map(items, sequences), strict=False)),
    "enumerate": lambda sequence, start=ZERO: tuple(
        (number(index), item) for index, item in enumerate(items(sequence), whole(start))
    ),
}
