"""One shape for forms that describe the same family of curves.

Beyond ordinary algebra, a constant that appears once is *free*: it absorbs any numbers and constants that
it could replace, so `2*a*b*x`, `x/a` and `a*x` are one form. A free factor of a product is called its
*gain*, and a free term of a sum its *offset*.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from wheeler.forms.graph import (
    HALF,
    MINUS_ONE,
    ONE,
    ZERO,
    Node,
    add,
    constant,
    divide,
    evaluate,
    is_negative,
    multiply,
    negate,
    number,
    operands,
    power,
)
from wheeler.forms.operators import OPERATORS

# The order in which a scientist writes factors. Any other function comes last.
_FACTOR_ORDER = {"number": 0, "constant": 1, "input": 2, "power": 3, "add": 4, "exp": 5}


def canonical(node: Node) -> Node:
    return simplify(node)[0]


def simplify(node: Node) -> tuple[Node, dict[str, Node]]:
    """The canonical shape, and each new constant as an expression in earlier ones, in order."""
    simplifier = _Simplifier()
    return simplifier.run(node), simplifier.origins


def model_key(node: Node, shared: Collection[str] = ()) -> str:
    """Text that is equal for graphs that describe the same curves, with the same constants shared."""
    if shared and set(shared) == set(node.constants):
        return model_key(node) + " all shared"
    simplifier = _Simplifier(shared)
    return shape_key(simplifier.run(node), simplifier.shared)


def shape_key(node: Node, shared: Collection[str] = ()) -> str:
    """Text that is equal for canonical graphs that differ only in their constants' names."""
    names = node.constants
    if len(set(names)) == len(names) and not (shared and any(name in shared for name in names)):
        return node.shape
    roles = {name: ["shared" if name in shared else "own"] for name in names}
    for name, place in sorted(_places(node, "")):
        roles[name].append(place)
    uses = _by_role(node, roles)
    return f"{node.shape}{[uses.index(name) for name in uses]}{[roles[name][0] for name in uses]}"


def _places(node: Node, path: str) -> Iterator[tuple[str, str]]:
    """Each use of a constant, with a description of where it stands that ignores the order of terms."""
    if node.op == "constant":
        yield node.value, path
    for index, arg in enumerate(node.args):
        if arg.constants:
            step = arg.shape if node.op in ("add", "multiply") else index
            yield from _places(arg, f"{path}{step}/")


def _by_role(node: Node, roles: dict[str, list[str]]) -> list[str]:
    """The uses of constants. Terms or factors of one shape go in order of role, not as they were typed."""
    if not node.args:
        return list(node.constants)
    parts = [(arg.shape, _by_role(arg, roles)) for arg in node.args if arg.constants]
    if node.op in ("add", "multiply"):
        parts.sort(key=lambda part: (part[0], [roles[name] for name in part[1]]))
    return [name for _, names in parts for name in names]


def _used_once(node: Node) -> set[str]:
    names = set(node.constants)
    if len(names) == len(node.constants):
        return names
    return {name for name, uses in Counter(node.constants).items() if uses == 1}


def _is_whole(node: Node) -> bool:
    return node.op == "number" and node.value.is_integer()


def _is_even(node: Node) -> bool:
    return node.op == "number" and node.value % 2 == 0


class _Simplifier:
    """Rewrites a graph from its leaves up. Each rule takes canonical arguments and gives a canonical node."""

    def __init__(self, shared: Collection[str] = ()) -> None:
        self.shared = set(shared)
        self.once: set[str] = set()  # The constants that appear once.
        self.free: set[str] = set()  # Those of them that are not shared.
        self.origins: dict[str, Node] = {}

    def run(self, node: Node) -> Node:
        while True:
            self.once = _used_once(node)
            self.free = self.once - self.shared
            had_repeats = len(self.once) < len(node.constants)
            node = self.visit(node)
            # Merging can leave one use of a constant that had several, which frees it in turn.
            if not had_repeats or _used_once(node) <= self.once:
                return node

    def visit(self, node: Node) -> Node:
        if node.settled:
            return node
        args = [self.visit(arg) for arg in node.args]
        if node.op == "add":
            return self.sum(args)
        if node.op == "multiply":
            return self.product(args)
        return self.power(*args) if node.op == "power" else self.function(node.op, args)

    def make(self, op: str, args: Iterable[Node]) -> Node:
        node = Node(op, tuple(args))
        if not node.varies:
            return self.fold(node)
        node.settled = self.free.issuperset(node.constants)
        return node

    def fold(self, node: Node) -> Node:
        """Reduce an expression without inputs to a number or a free constant, where it is one."""
        if not node.args:
            return node
        if not node.constants:
            with np.errstate(all="ignore"):
                return number(evaluate(node, {}))
        absorbers, role = self.free, self.free  # Who may absorb the rest, and the set that the result joins.
        if self.shared.issuperset(node.constants):  # A shared constant cannot absorb a group's own.
            absorbers, role = self.once, self.shared
        absorber = next((name for name in node.constants if name in absorbers), None)
        if absorber is None:
            return node
        name = f"{absorber}'{len(self.origins)}"
        self.once.add(name)
        role.add(name)
        self.origins[name] = node
        return constant(name)

    def gain(self, term: Node) -> Node | None:
        """The free constant that the term is, or that it begins with."""
        first = term.args[0] if term.op == "multiply" else term
        return first if first.op == "constant" and first.value in self.free else None

    def offset(self, node: Node) -> Node | None:
        return self.gain(node.args[0]) if node.op == "add" and not node.args[0].args else None

    def sum(self, nodes: Iterable[Node]) -> Node:
        alike: dict[tuple[Node, ...], list[Node]] = {}
        for node in nodes:
            for term in operands(node, "add"):
                body = tuple([factor for factor in operands(term, "multiply") if factor.varies])
                alike.setdefault(body, []).append(term)
        terms = [same[0] if len(same) == 1 else self.merge(body, same) for body, same in alike.items()]
        terms = [part for term in terms if term.value != 0 for part in operands(term, "add")]
        terms.sort(key=lambda term: (term.varies, term.size, term.shape))
        if len(terms) < 2:
            return terms[0] if terms else ZERO
        if self.gain(terms[0]) and not terms[0].varies:
            bare = [self.without_scale_in_log(term) for term in terms]
            if bare != terms:
                return self.sum(bare)
        return self.make("add", terms)

    def merge(self, body: tuple[Node, ...], terms: list[Node]) -> Node:
        """Collect like terms: those with this `body` of factors that depend on the inputs."""
        weights = [multiply(*[f for f in operands(term, "multiply") if not f.varies]) for term in terms]
        weight = self.fold(add(*sorted(weights, key=lambda node: node.shape)))
        return self.product([weight, *body]) if body else weight

    def without_scale_in_log(self, term: Node) -> Node:
        """Beside an offset, `a*log(b*x)` is `a*log(x)`."""
        *weights, last = operands(term, "multiply")
        if last.op != "log" or any(w.varies for w in weights) or not self.gain(last.args[0]):
            return term
        return self.product([*weights, self.function("log", [self.product(last.args[0].args[1:])])])

    def product(self, nodes: Iterable[Node]) -> Node:
        scale, fixed, exponentials = 1.0, [], []
        alike: dict[Node, list[Node]] = {}
        for node in nodes:
            for factor in operands(node, "multiply"):
                if factor.op == "number":
                    scale *= factor.value
                elif not factor.varies:
                    fixed.append(factor)
                elif factor.op == "exp":
                    exponentials.append(factor)
                else:
                    alike.setdefault(factor.args[0] if factor.op == "power" else factor, []).append(factor)
        if scale == 0:
            return ZERO
        if scale != 1:
            fixed.insert(0, number(scale))
        if len(exponentials) > 1 or any(len(same) > 1 for same in alike.values()):
            merged = [self.function("exp", [self.sum(e.args[0] for e in exponentials)])]
            for base, same in alike.items():
                exponent = self.sum(f.args[1] if f.op == "power" else ONE for f in same)
                merged.append(self.power(base, exponent))
            return self.product(fixed + merged)
        factors = [same[0] for same in alike.values()] + exponentials
        weight = self.fold(multiply(*fixed))
        if len(factors) == 1 and factors[0].op == "add" and self.should_distribute(weight, factors[0]):
            return self.sum([self.product([self.fold_copy(weight), term]) for term in factors[0].args])
        if self.gain(weight):
            for index, factor in enumerate(factors):
                if pulled := self.factor_out_scale(factor):
                    return self.product([weight, *pulled, *factors[:index], *factors[index + 1 :]])
        if weight.value != 1:
            factors += operands(weight, "multiply")
        if len(factors) < 2:
            return factors[0] if factors else ONE
        factors.sort(key=lambda factor: (factor.varies, _FACTOR_ORDER.get(factor.op, 9), factor.shape))
        return self.make("multiply", factors)

    def should_distribute(self, weight: Node, total: Node) -> bool:
        """Whether multiplying out costs no more constants."""
        if weight.op == "number":
            return weight.value != 1
        return bool(self.gain(weight)) and sum(not self.gain(term) for term in total.args) <= 1

    def fold_copy(self, weight: Node) -> Node:
        """A new constant equal to the weight, since a free one may appear in only one term."""
        return self.fold(multiply(ONE, weight))

    def factor_out_scale(self, factor: Node) -> list[Node] | None:
        """Split `b + c*x` into `c` and `b/c + x`, and `exp(b + x)` likewise, for a gain to absorb."""
        if factor.op == "exp" and (offset := self.offset(factor.args[0])):
            return [self.function("exp", [offset]), self.function("exp", [self.sum(factor.args[0].args[1:])])]
        base, exponent = factor.args if factor.op == "power" else (factor, ONE)
        if base.op != "add" or exponent.varies:
            return None
        # `unit` is the term whose coefficient is divided out.
        bare = [term for term in base.args if not self.gain(term)]
        if bare:
            unit = bare[0]
            first = operands(unit, "multiply")[0]
            if len(bare) > 1 or first.op != "number" or first.value == 1 or not _is_whole(exponent):
                return None
        elif _is_whole(exponent):
            unit = next(term for term in base.args if term.varies)
        else:  # Under a fractional power the sum must keep its sign, so `1 + b*x` and not `b + x`.
            unit = base.args[0]
        scale, *body = operands(unit, "multiply")
        others = [self.product([self.fold(divide(ONE, scale)), t]) for t in base.args if t is not unit]
        factored = self.fold(power(scale, exponent))
        return [factored, self.power(self.sum([self.product(body), *others]), exponent)]

    def power(self, base: Node, exponent: Node) -> Node:
        if exponent.value == 1:
            return base
        if exponent.value == 0 or base.value == 1:
            return ONE
        if not base.varies and not exponent.varies:
            return self.make("power", (base, exponent))
        if base.op == "exp":
            return self.function("exp", [self.product([base.args[0], exponent])])
        if not base.varies and (self.gain(base) or self.gain(exponent)):
            return self.function("exp", [self.product([self.function("log", [base]), exponent])])
        if base.op == "power":
            inner, degree = base.args
            if _is_even(degree) and not _is_whole(exponent):
                inner = self.function("abs", [inner])
            return self.power(inner, self.product([degree, exponent]))
        if base.op == "abs" and _is_even(exponent):
            return self.power(base.args[0], exponent)
        if base.op == "multiply" and _is_whole(exponent):
            return self.product([self.power(factor, exponent) for factor in base.args])
        if base.op == "multiply" and not exponent.varies and (gain := self.gain(base)):
            rest = self.power(self.product(base.args[1:]), exponent)
            return self.product([self.fold(power(gain, exponent)), rest])
        return self.make("power", (base, exponent))

    def function(self, op: str, args: list[Node]) -> Node:
        inner = args[0]
        if op == "sqrt":
            return self.power(inner, HALF)
        if len(args) > 1 or not inner.varies:
            return self.make(op, args)
        if op == "exp":
            *weights, last = operands(inner, "multiply")
            if last.op == "log" and not any(weight.varies for weight in weights):
                return self.power(last.args[0], self.product(weights))
        if op == "log" and inner.op == "exp":
            return inner.args[0]
        if op == "log" and inner.op == "power" and not _is_even(inner.args[1]):
            return self.product([inner.args[1], self.function("log", [inner.args[0]])])
        if op == "abs" and inner.op in ("abs", "exp"):
            return inner
        if op == "cos" and self.offset(inner):
            return self.function("sin", [self.sum([inner, number(math.pi / 2)])])
        if (parity := OPERATORS[op].parity) and is_negative(inner):
            mirrored = self.function(op, [self.product([negate(inner)])])
            return mirrored if parity == "even" else self.product([MINUS_ONE, mirrored])
        return self.make(op, args)
