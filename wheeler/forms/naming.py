"""Making a canonical graph easy to read: positive constants, named in alphabetical order."""

from collections.abc import Collection

from wheeler.forms.form import constant_names
from wheeler.forms.graph import (
    Node,
    add,
    call,
    constant,
    is_negative,
    is_reciprocal,
    multiply,
    negate,
    operands,
    substitute,
)
from wheeler.forms.operators import OPERATORS


def lettered(graph: Node, taken: Collection[str]) -> tuple[Node, dict[str, str]]:
    """The graph with constants a, b, c, ..., and each one's new name by its old."""
    names = dict(zip(dict.fromkeys(graph.constants), constant_names(taken), strict=False))
    return substitute(graph, {old: constant(new) for old, new in names.items()}), names


def with_signs(node: Node, negative: Collection[str]) -> Node:
    """Write a minus before these constants: exp(-a*x) and x - b, in place of a < 0 and b < 0."""
    if node.op == "constant":
        return negate(node) if node.value in negative else node
    if not node.args:
        return node
    args = [with_signs(arg, negative) for arg in node.args]
    if node.op == "add":
        return add(*sorted(args, key=is_negative))
    if node.op == "multiply":
        args.sort(key=is_reciprocal)  # With its denominators last, a product prints as one fraction.
        product = multiply(*[negate(arg) if is_negative(arg) else arg for arg in args])
        return negate(product) if sum(map(is_negative, args)) % 2 else product
    if OPERATORS[node.op].periodic:  # An angle reads best with its phase last.
        args = [add(*sorted(operands(args[0], "add"), key=lambda term: not term.varies))]
    return call(node.op, *args)
