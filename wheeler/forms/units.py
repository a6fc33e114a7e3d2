"""Numbers with hidden units: those that make a form's curves depend on the units of its columns.

`exp(Time)` hides a rate of one per hour, `2 + Time` a time of two hours, and `sin(a*Time)` a phase of zero
at the moment that the clock was started. Dimensional analysis finds them: the terms of a sum must have one
dimension, and a function's argument none, while a constant may have whichever dimension it needs.
"""

import math
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from wheeler.forms.canonical import canonical
from wheeler.forms.graph import Node, add, call, constant, multiply, operands
from wheeler.forms.operators import OPERATORS
from wheeler.forms.system import System

# The power of each unit. Those of inputs are given, and those of constants are to be solved for.
_Dimension = dict[tuple[str, str], float]
_TARGET = {("target", ""): 1.0}
_ALIKE = ("add", "minimum", "maximum", "less", "less_equal")  # Their arguments have one dimension.
_PURE = ("less", "less_equal", "sign")  # The result has none, whatever the arguments have.


class Freed(NamedTuple):
    """A graph with a new constant for each hidden number."""

    graph: Node
    hidden: dict[str, float]  # The values that give the old curves: 1 for a factor, and 0 for a phase.


@lru_cache(maxsize=4096)
def freed(graph: Node) -> Freed:
    """The least change after which other units, for the target or any input, give the same curves."""
    analysis = _Analysis()
    if not graph.varies:
        return Freed(graph, {})
    return Freed(analysis.having(graph, _TARGET), analysis.hidden)


def freed_system(system: System) -> tuple[System, dict[str, float]]:
    """The same for rates, each of which is its state over a time."""
    analysis = _Analysis(with_phases=False, unmeasured=system.rates.keys() - system.measured.keys())
    per_time = {("input", system.inputs[0]): -1.0}
    rates = {s: analysis.having(rate, {("input", s): 1.0, **per_time}) for s, rate in system.rates.items()}
    rates |= {state: rate for state, rate in system.rates.items() if rate.value == 0}
    hidden = {name: 1.0 for rate in rates.values() for name in rate.constants if name in analysis.hidden}
    return replace(system, rates=rates, order=(*system.constants, *hidden)), hidden


def count_hidden_numbers(graph: Node) -> int:
    return len(freed(canonical(graph)).hidden)


def _combined(first: _Dimension, second: _Dimension, times: float) -> _Dimension:
    """first * second**times"""
    powers = {unit: first.get(unit, 0) + times * second.get(unit, 0) for unit in first | second}
    return {unit: power for unit, power in powers.items() if abs(power) > 1e-9}


class _Analysis:
    """Goes through a graph, solving for the dimensions of constants, and adds one where there is no way."""

    def __init__(self, with_phases: bool = True, unmeasured: Collection[str] = ()) -> None:
        self._unmeasured = unmeasured  # States, which like constants have whichever dimension they need.
        self._with_phases = with_phases  # A clock's zero is arbitrary, but that of a state has a meaning.
        self.hidden: dict[str, float] = {}
        self._solved: dict[tuple[str, str], _Dimension] = {}

    def having(self, node: Node, wanted: _Dimension) -> Node:
        node, own = self._visit(node)
        return self._matched(node, own, wanted)

    def _matched(self, node: Node, own: _Dimension, wanted: _Dimension) -> Node:
        excess = _combined(own, wanted, -1)
        for unit, solution in self._solved.items():  # Each is in terms of units that were solved later.
            if unit in excess:
                excess = _combined(excess, solution, excess.pop(unit))
        if not excess:
            return node
        unknown = next(
            (unit for unit in excess if unit[0] == "constant" or unit[1] in self._unmeasured), None
        )
        if unknown is None:
            return multiply(self._new(1.0), node)
        self._solved[unknown] = _combined({}, excess, -1 / excess.pop(unknown))
        return node

    def _new(self, value: float) -> Node:
        name = f"hidden {len(self.hidden)}"  # No identifier, so no form has it.
        self.hidden[name] = value
        return constant(name)

    def _visit(self, node: Node) -> tuple[Node, _Dimension]:
        op, args = node.op, node.args
        if not args:
            return node, {} if op == "number" else {(op, node.value): 1.0}
        if op == "multiply":
            return self._product(args)
        if op in _ALIKE:
            parts, dimension = self._alike(args, _absorbed_logs(node))
            return call(op, *parts), {} if op in _PURE else dimension
        if op == "where":
            parts, dimension = self._alike(args[1:], set())
            return call(op, self._visit(args[0])[0], *parts), dimension
        if op in ("abs", "sign", "sqrt", "cbrt") or (op == "power" and not args[1].varies):
            base, dimension = self._visit(args[0])
            exponent = [self.having(arg, {}) for arg in args[1:]]
            return call(op, base, *exponent), _combined({}, dimension, _degree(node))
        parts = [self.having(arg, {}) for arg in args]
        if self._with_phases and OPERATORS[op].periodic and args[0].varies and not _has_phase(args[0]):
            parts = [add(*parts, self._new(0.0))]
        return call(op, *parts), {}

    def _product(self, factors: tuple[Node, ...], free_log: Node | None = None) -> tuple[Node, _Dimension]:
        parts, dimension = [], _Dimension()
        for factor in factors:
            if factor is free_log:
                parts.append(call(factor.op, self._visit(factor.args[0])[0]))
            else:
                part, own = self._visit(factor)
                parts.append(part)
                dimension = _combined(dimension, own, 1)
        return multiply(*parts), dimension

    def _alike(self, terms: tuple[Node, ...], free_logs: set[Node]) -> tuple[list[Node], _Dimension]:
        visited = []
        for term in terms:
            factors = operands(term, "multiply")
            visited.append(self._product(factors, next((f for f in factors if f in free_logs), None)))
        dimensions = [own for part, own in visited if part.value != 0]  # Zero is zero in any unit.
        wanted = dimensions[0] if dimensions else {}
        return [
            part if part.value == 0 else self._matched(part, own, wanted) for part, own in visited
        ], wanted


def _has_phase(angle: Node) -> bool:
    """Whether a constant shifts the angle, as in a*x + b or a*(x - b)."""
    if angle.op == "add" and any(term.constants and not term.varies for term in angle.args):
        return True
    varying = [arg for arg in angle.args if arg.varies]
    return angle.op == "multiply" and len(varying) == 1 and _has_phase(varying[0])


def _degree(node: Node) -> float:
    """The power to which a root or the like raises its argument's dimension."""
    if node.op != "power":
        return {"abs": 1, "sign": 0, "sqrt": 1 / 2, "cbrt": 1 / 3}[node.op]
    exponent = node.args[1]
    if exponent.op == "number":
        return exponent.value
    return math.pi + zlib.crc32(repr(exponent).encode()) / 2**32  # A fitted one is like no other number.


def _absorbed_logs(total: Node) -> set[Node]:
    """The logarithms in a sum whose unit another term's constant takes up, as in `a + b*log(x)`."""
    uses = Counter(total.constants)
    terms = [operands(term, "multiply") for term in total.args]
    adjustable = [
        [factor for factor in factors if factor.varies]
        for factors in terms
        if any(factor.op == "constant" and uses[factor.value] == 1 for factor in factors)
    ]
    return {
        log
        for factors in terms
        for log in factors
        if log.op in ("log", "log10", "log2")
        and [f for f in factors if f.varies and f is not log] in adjustable
    }
