"""The expression graph, and the ways to build, walk and evaluate one."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from typing import Any

from wheeler.forms.operators import COMPARISONS, NUMPY, OPERATORS


class Node:
    """An operator and its arguments, or a leaf: an "input", a "constant" to fit or a "number".

    Nodes are never changed. A search makes millions, so each works out once what is asked of it most.
    `shape` is the structure as text, with constants unnamed. It is for comparing and sorting nodes:
    to learn what a node holds, walk it, since an input's name can be anything.
    """

    __slots__ = ("args", "constants", "op", "settled", "shape", "size", "value", "varies")

    def __init__(self, op: str, args: tuple["Node", ...] = (), value: Any = None, settled: bool = False):
        self.op = op
        self.args = args
        self.value = value  # A leaf's name or number.
        self.settled = settled  # Known to be in canonical shape.
        constants: tuple[str, ...] = ()
        varies, size = False, 1
        if args:
            shape = ""
            for arg in args:
                shape = f"{shape}{arg.shape},"
                constants += arg.constants
                varies = varies or arg.varies
                size += arg.size
            shape = f"{op}({shape})"
        elif op == "constant":
            shape, constants = "#", (value,)
        elif op == "input":
            shape, varies = value, True
        else:  # The sign keeps these numbers apart from inputs called inf and nan.
            shape = repr(value) if math.isfinite(value) else f"{value:+}"
        self.shape: str = shape
        self.constants: tuple[str, ...] = constants  # Their names, in order and with repeats.
        self.varies: bool = varies  # Whether it depends on an input.
        self.size: int = size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.shape == other.shape and self.constants == other.constants

    def __hash__(self) -> int:
        return hash(self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.op, self.args, self.value, self.settled)

    def __repr__(self) -> str:
        return f"Node({self.shape}, {self.constants})"


def number(value: float) -> Node:
    return Node("number", value=float(value) + 0.0, settled=True)  # Adding zero turns -0.0 into 0.0.


def constant(name: str) -> Node:
    return Node("constant", value=name, settled=True)


def variable(name: str) -> Node:
    return Node("input", value=name, settled=True)


ZERO, ONE, MINUS_ONE, HALF = number(0), number(1), number(-1), number(0.5)
_NEUTRAL = {"add": ZERO, "multiply": ONE}
_TINY_EXPONENT = 0.1  # Below it lies only the root of a root of a root of a root.


def operands(node: Node, op: str) -> tuple[Node, ...]:
    """A node's terms ("add") or factors ("multiply"); any other node is its own only one."""
    return node.args if node.op == op else (node,)


def call(op: str, *args: Node) -> Node:
    """Apply any operator of the table. Sums of sums and products of products are flattened."""
    if op not in _NEUTRAL:
        return Node(op, args)
    flat: tuple[Node, ...] = ()
    for arg in args:
        flat += arg.args if arg.op == op else (arg,)
    return Node(op, flat) if len(flat) > 1 else flat[0] if flat else _NEUTRAL[op]


add, multiply = partial(call, "add"), partial(call, "multiply")


def power(base: Node, exponent: Node) -> Node:
    return Node("power", (base, exponent))


def negate(node: Node) -> Node:
    first, *rest = operands(node, "multiply")
    if first.op != "number":
        return multiply(MINUS_ONE, node)
    return multiply(*rest) if rest and first.value == -1 else multiply(number(-first.value), *rest)


def divide(top: Node, bottom: Node) -> Node:
    return multiply(top, power(bottom, MINUS_ONE))


def walk(node: Node) -> Iterator[Node]:
    """Every node, parents first."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.args)


def substitute(node: Node, leaves: Mapping[str, Node]) -> Node:
    """Replace inputs and constants by name."""
    if node.args:
        return call(node.op, *[substitute(arg, leaves) for arg in node.args])
    return leaves.get(node.value, node)


def input_names(node: Node) -> set[str]:
    return {leaf.value for leaf in walk(node) if leaf.op == "input"}


def is_finite(node: Node) -> bool:
    """Whether every number in the node is finite."""
    return all(map(is_finite, node.args)) if node.args else node.op != "number" or math.isfinite(node.value)


def has_comparison(node: Node) -> bool:
    return any(part.op in COMPARISONS for part in walk(node))


def has_absurd_number(node: Node) -> bool:
    """Whether a number is not finite, or an exponent is so tiny that its power is a step at zero."""
    if node.op == "power" and node.args[1].op == "number" and 0 < abs(node.args[1].value) < _TINY_EXPONENT:
        return True
    return any(map(has_absurd_number, node.args)) if node.args else not is_finite(node)


def evaluate(
    node: Node, values: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]] = NUMPY
) -> Any:
    """The node's value, given its inputs' and constants'. `functions` has one for each operator used."""
    if not node.args:
        return node.value if node.op == "number" else values[node.value]
    args = [evaluate(arg, values, functions) for arg in node.args]
    return reduce(functions[node.op], args) if node.op in _NEUTRAL else functions[node.op](*args)


_PLAIN_NUMBERS = {-0.5, 0.5, *range(-3, 4)}  # These cost 1, as an input does. Other leaves cost 2.


def complexity(node: Node, in_denominator: bool = False) -> int:
    """The size of a formula as written: `a - b` costs what `a + b` does, and `a/b` what `a*b` does.

    A bracket in a product and a fraction in a denominator cost one more, so that of two ways to write
    the same curves the plainer one wins.
    """
    op, args = node.op, node.args
    if not args:
        return 1 if op == "input" or node.value in _PLAIN_NUMBERS else 2
    if op == "add":
        return len(args) - 1 + sum([complexity(term, in_denominator) for term in args])
    if op != "multiply" and not is_reciprocal(node):
        return OPERATORS[op].cost + sum([complexity(arg) for arg in args])
    total, has_numerator = -1, False  # Each factor but the first pays for its * or /.
    for factor in operands(node, "multiply"):
        if is_reciprocal(factor):
            base, exponent = factor.args
            total += 1 + in_denominator + complexity(base, True)
            total += 0 if exponent.value == -1 else 1 + complexity(exponent)
        elif factor.value != -1 and factor.value != 1:
            total += 1 + complexity(factor) + (factor.op == "add")
            has_numerator = True
    return total if has_numerator else total + 2  # For the "1/".


def needless_spelling(graph: Node) -> int:
    """Units of complexity that a theory seldom has to choose: a square is the usual power, x**2/z**2 is
    one square, and 1 is the usual number in a sum."""
    saved = 0
    for node in walk(graph):
        if node.op == "add":
            saved += any(term.value in (1, -1) for term in node.args)
        elif node.op == "multiply":
            degrees = [
                abs(f.args[1].value) for f in node.args if f.op == "power" and f.args[1].op == "number"
            ]
            saved += max(degrees.count(2) - 1, 0)
        elif node.op == "power":
            saved += node.args[1].value in (2, -2)
    return saved


def is_negative(node: Node) -> bool:
    """Whether the node is written with a leading minus."""
    first = node.args[0] if node.op == "multiply" else node
    return first.op == "number" and first.value < 0


def is_reciprocal(node: Node) -> bool:
    """Whether the node is written in a denominator: it has a negative number for an exponent."""
    return node.op == "power" and node.args[1].op == "number" and node.args[1].value < 0


def crossings(node: Node) -> list[Node]:
    """The parts that make the node zero when they change sign: for abs(x - a)**2, that is x - a.

    They are watched for poles. A bare input is left out, since no fit can move the place where it is zero.
    """
    if not (node.varies and node.args) or node.op == "exp" or is_reciprocal(node):
        return []
    if node.op == "multiply":
        return [part for factor in node.args for part in crossings(factor)]
    return crossings(node.args[0]) if node.op in ("abs", "sqrt", "power") else [node]
