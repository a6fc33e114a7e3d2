"""A system with values for its constants, written as a scientist would write it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node, canonical, constant_names
from wheeler.forms.graph import (
    ONE,
    ZERO,
    add,
    call,
    complexity,
    constant,
    is_negative,
    multiply,
    negate,
    operands,
    substitute,
)
from wheeler.forms.naming import with_signs
from wheeler.forms.system import System
from wheeler.proposers.proposal import Proposal, Values


@dataclass(frozen=True, eq=False)
class Draft:
    """A system on its way to be fitted. A value is NaN in the groups where it is not known."""

    system: System
    values: Values
    origin: str
    law: str | None = None
    positive: tuple[str, ...] = ()  # Constants that must come out so for it to be that law.
    is_logged: bool = False  # It has been fitted already, and only simpler forms of it are wanted.

    @property
    def has_hidden_states(self) -> bool:
        return not self.system.rates.keys() <= self.system.measured.keys()

    @property
    def theta(self) -> Array:
        return np.column_stack([self.values[name] for name in self.system.constants])

    def at(self, theta: Array) -> "Draft":
        return replace(self, values=dict(zip(self.system.constants, theta.T, strict=True)))

    @property
    def proposal(self) -> Proposal:
        is_law = all(
            np.nansum(np.sign(self.values[name])) > 0 for name in self.positive if name in self.values
        )
        return Proposal(self.system, self.origin, self.law if is_law else None, starts=self.values)

    def setting(self, changes: Mapping[str, Node]) -> "Draft":
        """With numbers, or other constants, in place of some."""
        rates, measured, given = (
            {name: _folded(substitute(graph, changes)) for name, graph in part.items()}
            for part in (self.system.rates, self.system.measured, self.system.given)
        )
        system = replace(self.system, rates=rates, measured=measured, given=given, order=())
        shared = tuple(name for name in system.constants if name in system.shared)
        return replace(self, system=replace(system, shared=shared))

    def tidied(self, taken: Collection[str]) -> "Draft":
        """With constants a, b, c, ... that are mostly positive, and each outside the terms that it has."""
        values, system = self.values, self.system
        negative = {
            name
            for name in system.proper_constants
            if (values[name] < 0).sum() > tuning.MOSTLY_NEGATIVE * (values[name] > 0).sum()
        }
        signed = self.setting({name: negate(constant(name)) for name in negative}).system
        rates = {state: _collected(rate) for state, rate in signed.rates.items()}
        signed = replace(signed, rates=rates)
        names = dict(zip(signed.proper_constants, constant_names({*taken, *system.states}), strict=False))
        signed = replace(signed, shared=tuple(names[name] for name in signed.shared if name in names))
        values = {
            names.get(name, name): -values[name] if name in negative else values[name]
            for name in signed.constants
        }
        renamed = replace(self, system=signed, values=values, positive=())
        return renamed.setting({name: constant(new) for name, new in names.items()})


def _folded(node: Node) -> Node:
    """Without what numbers have made idle. Unlike `canonical`, it leaves each constant its meaning."""
    if not node.args:
        return node
    if not node.constants:
        return with_signs(canonical(node), ())
    args = list(map(_folded, node.args))
    if node.op == "add":
        args = [arg for arg in args if arg != ZERO]
    elif node.op == "multiply":
        if ZERO in args:
            return ZERO
        factors = [factor for arg in args for factor in operands(arg, "multiply")]
        scale = canonical(multiply(*(factor for factor in factors if factor.op == "number")))
        args = [scale] * (scale != ONE) + [factor for factor in factors if factor.op != "number"]
    elif node.op == "power" and args[1] in (ZERO, ONE):
        return args[0] if args[1] == ONE else ONE
    return with_signs(call(node.op, *args), ())


def _collected(rate: Node) -> Node:
    """a*y - a*x becomes a*(y - x). Small terms go first, and those that are added before the others."""
    by_gain: dict[Node, list[Node]] = defaultdict(list)
    for term in sorted(operands(rate, "add"), key=lambda term: (complexity(term), term.shape)):
        gains = [factor for factor in operands(term, "multiply") if factor.op == "constant"]
        by_gain[gains[0] if len(gains) == 1 else term].append(term)
    terms = []
    for gain, having in by_gain.items():
        if len(having) > 1 and gain.op == "constant":
            inside = [_folded(multiply(*(f for f in operands(t, "multiply") if f != gain))) for t in having]
            if all(map(is_negative, inside)):
                gain, inside = negate(gain), list(map(negate, inside))
            having = [multiply(gain, add(*inside))]
        terms += having
    return with_signs(add(*terms), ())
