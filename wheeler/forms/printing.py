"""A graph as a Python expression that reads as a scientist would write it."""

import math

from wheeler.forms.graph import Node, is_reciprocal, negate, number, operands, power

# How tightly a piece of text binds.
SUM, PRODUCT, POWER, ATOM = range(4)
COMPARISONS = {"less": "<", "less_equal": "<="}


def to_text(node: Node) -> str:
    return _text(node)[0]


def is_negative(node: Node) -> bool:
    """Whether the node is written with a leading minus."""
    first = operands(node, "multiply")[0]
    return first.op == "number" and first.value < 0


def as_fraction(node: Node) -> tuple[list[Node], list[Node]]:
    """The factors above and below the line."""
    top, bottom = [], []
    for factor in operands(node, "multiply"):
        if is_reciprocal(factor):
            base, exponent = factor.args
            bottom.append(base if exponent.value == -1 else power(base, number(-exponent.value)))
        elif factor.value != 1:
            top.append(factor)
    return top, bottom


def _within(node: Node, tightness: int) -> str:
    text, own = _text(node)
    return text if own >= tightness else f"({text})"


def _text(node: Node) -> tuple[str, int]:
    if is_negative(node):
        return "-" + _within(negate(node), PRODUCT), SUM
    if node.value == math.tau:
        return "2*pi", PRODUCT
    if node.op == "number":
        return "pi" if node.value == math.pi else repr(node.value).removesuffix(".0"), ATOM
    if not node.args:
        return node.value, ATOM
    if node.op == "add":
        rest = [
            f" - {_within(negate(term), PRODUCT)}" if is_negative(term) else f" + {to_text(term)}"
            for term in node.args[1:]
        ]
        return to_text(node.args[0]) + "".join(rest), SUM
    top, bottom = as_fraction(node)
    if node.op == "multiply" or bottom:
        text = "*".join(_within(factor, PRODUCT) for factor in top) or "1"
        if len(bottom) > 1:
            return f"{text}/({'*'.join(_within(factor, PRODUCT) for factor in bottom)})", PRODUCT
        return text + "".join(f"/{_within(factor, POWER)}" for factor in bottom), PRODUCT
    if node.op == "power":
        base, exponent = node.args
        if exponent.value == 0.5:
            return f"sqrt({to_text(base)})", ATOM
        return f"{_within(base, ATOM)}**{_within(exponent, ATOM)}", POWER
    if node.op in COMPARISONS:
        return f"where({_condition(node)}, 1, 0)", ATOM
    first = _condition(node.args[0]) if node.op == "where" else to_text(node.args[0])
    return f"{node.op}({', '.join([first, *map(to_text, node.args[1:])])})", ATOM


def _condition(node: Node) -> str:
    if node.op not in COMPARISONS:
        return to_text(node)
    return f" {COMPARISONS[node.op]} ".join(map(to_text, node.args))
