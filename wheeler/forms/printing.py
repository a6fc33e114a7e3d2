"""Writing a graph as a scientist would. Text, LaTeX and MathML are notations of one walk."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

from wheeler.forms.graph import ONE, ZERO, Node, call, is_negative, is_reciprocal, negate, number, operands
from wheeler.forms.operators import COMPARISONS

SUM, PRODUCT, POWER, ATOM = range(4)
Written = tuple[str, int]  # Text, and its precedence: how tightly it binds, from SUM to ATOM.


class Notation(ABC):
    """The walk decides what is a difference or a fraction, and in what order. A subclass spells each part."""

    spellings: Mapping[str, str]  # Each sign, and each layout with a %s for each of its parts.
    gap = ""  # Between the parts of a row.

    def write(self, node: Node) -> str:
        return self.walk(node)[0]

    def walk(self, node: Node) -> Written:
        op, args = node.op, node.args
        if op == "constant" or op == "input":
            return self.name(node.value), ATOM
        if is_negative(node):
            return self.row(self.spell("negative"), self.within(negate(node), PRODUCT)), SUM
        if op == "number":
            if node.value == math.tau:
                return self.product([number(2), number(math.pi)])
            text = repr(node.value).removesuffix(".0")
            return (self.library_name("pi"), ATOM) if node.value == math.pi else self.numeral(text)
        if op == "add":
            parts = [self.write(args[0])]
            for term in args[1:]:
                sign, size = ("minus", negate(term)) if is_negative(term) else ("plus", term)
                parts += [self.spell(sign), self.within(size, PRODUCT)]
            return self.row(*parts), SUM
        if op == "multiply" or is_reciprocal(node):
            return self._fractions(node)
        if op == "power":
            return self.function("sqrt", args[:1]) if args[1].value == 0.5 else self.power(*args)
        if op in COMPARISONS:
            return self.function("where", (node, ONE, ZERO))
        return self.function(op, args)

    def spell(self, kind: str, *parts: str) -> str:
        return self.spellings[kind] % parts

    def row(self, *parts: str) -> str:
        return self.gap.join(parts)

    def brackets(self, inside: str, kind: str = "brackets") -> str:
        return self.spellings[kind] % inside

    def within(self, node: Node, precedence: int) -> str:
        return self.binding(self.walk(node), precedence)

    def binding(self, written: Written, precedence: int) -> str:
        """The text, in brackets if it binds less tightly than this."""
        text, own = written
        return text if own >= precedence else self.brackets(text)

    def product(self, factors: Sequence[Node]) -> Written:
        if len(factors) < 2:
            return self.walk(factors[0] if factors else ONE)
        parts = [part for factor in factors for part in (self.times(factor), self.within(factor, PRODUCT))]
        return self.row(*parts[1:]), PRODUCT

    def comparison(self, node: Node) -> str:
        return self.row(self.write(node.args[0]), self.spell(node.op), self.write(node.args[1]))

    def library_name(self, name: str) -> str:
        """The name of pi or of a function, which code may have to import."""
        return self.name(name)

    def times(self, following: Node) -> str:
        return self.spell("dot")

    def _fractions(self, node: Node) -> Written:
        written, *rest = [
            (self.fraction(self.product(top), self.product(bottom)), PRODUCT) if bottom else self.product(top)
            for top, bottom in _as_fractions(node)
        ]
        for part in rest:
            left, right = self.binding(written, PRODUCT), self.binding(part, PRODUCT)
            written = self.row(left, self.spell("dot"), right), PRODUCT
        return written

    @abstractmethod
    def name(self, name: str) -> str: ...
    @abstractmethod
    def numeral(self, text: str) -> Written: ...
    @abstractmethod
    def fraction(self, top: Written, bottom: Written) -> str: ...
    @abstractmethod
    def power(self, base: Node, exponent: Node) -> Written: ...
    @abstractmethod
    def function(self, op: str, args: Sequence[Node]) -> Written: ...


def _as_fractions(node: Node) -> Iterator[tuple[list[Node], list[Node]]]:
    """A product's factors above and below the line: a*x/b, but a/b*c, which keeps its constants in order."""
    top: list[Node] = []
    bottom: list[Node] = []
    for factor in operands(node, "multiply"):
        if is_reciprocal(factor):
            base, exponent = factor.args
            bottom.append(base if exponent.value == -1 else call("power", base, negate(exponent)))
        elif factor.value != 1:
            if bottom and _order([*top, factor, *bottom]) != _order([*top, *bottom, factor]):
                yield top, bottom
                top, bottom = [], []
            top.append(factor)
    yield top, bottom


def _order(nodes: Sequence[Node]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in node.constants))


_SIGNS = {"negative": "-", "minus": " - ", "plus": " + ", "dot": "*", "less": " < ", "less_equal": " <= "}


class Text(Notation):
    """A Python expression, which `parse` reads back. A prefix, like "np.", goes before functions."""

    spellings = _SIGNS | {"brackets": "(%s)"}

    def __init__(self, prefix: str = ""):
        self.prefix = prefix

    def library_name(self, name: str) -> str:
        return self.prefix + name

    def name(self, name: str) -> str:
        return name

    def numeral(self, text: str) -> Written:
        return text, ATOM

    def fraction(self, top: Written, bottom: Written) -> str:
        return f"{self.binding(top, PRODUCT)}/{self.binding(bottom, POWER)}"

    def power(self, base: Node, exponent: Node) -> Written:
        return f"{self.within(base, ATOM)}**{self.within(exponent, ATOM)}", POWER

    def function(self, op: str, args: Sequence[Node]) -> Written:
        first = self.comparison if op == "where" and args[0].op in COMPARISONS else self.write
        inside = ", ".join([first(args[0]), *map(self.write, args[1:])])
        return f"{self.library_name(op)}({inside})", ATOM


to_text = Text().write
