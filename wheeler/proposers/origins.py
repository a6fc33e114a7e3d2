"""Where a pursuit may begin."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from wheeler import tuning
from wheeler.forms import Node, canonical
from wheeler.forms.graph import add, constant, multiply, number, operands, power, variable
from wheeler.proposers.exponents import Logarithms
from wheeler.proposers.products import Products
from wheeler.proposers.proposal import Parent
from wheeler.proposers.ratios import ratios
from wheeler.proposers.residuals import extensions
from wheeler.proposers.space import Space
from wheeler.proposers.spelling import terms_of
from wheeler.proposers.workbench import Change, Workbench


def fitted(parent: Parent, space: Space) -> list[Change]:
    return [(parent.form.graph, space.tool(Workbench).values_of(parent))]


def multiplied_out(parent: Parent, space: Space) -> list[Change]:
    return [(add(*terms_of(graph)), values) for graph, values in fitted(parent, space)]


def power_laws(space: Space) -> list[Change]:
    return space.tool(Products).power_laws() if space.tool(Logarithms).inputs else []


def functions_of_products(space: Space) -> list[Change]:
    return list(space.tool(Products).functions_of_products()) if space.tool(Logarithms).inputs else []


def refactored(parent: Parent, space: Space) -> Iterator[Change]:
    """The form times a function of a product; and with that in the place of one of its first two factors."""
    [(graph, values)] = fitted(parent, space)
    factors = [factor for factor in operands(graph, "multiply") if factor.varies and not _is_a_power(factor)]
    if space.tool(Logarithms).inputs:
        for kept in _choices(factors):
            known = multiply(*kept), {name: values[name] for factor in kept for name in factor.constants}
            yield from Products(space, known).functions_of_products()


def _choices(factors: list[Node]) -> list[list[Node]]:
    others = [factors[:index] + factors[index + 1 :] for index in range(len(factors))]
    return [kept for kept in (factors, *others[:2]) if kept]


def _is_a_power(factor: Node) -> bool:
    return factor.op == "input" or (
        factor.op == "power" and factor.args[0].op == "input" and not factor.args[1].varies
    )


def products(space: Space) -> list[Change]:
    return [*power_laws(space), *functions_of_products(space)]


def from_scratch(space: Space) -> list[Change]:
    return [*products(space), *ratios(space), *power_of_a_sum(-1, space)]


def power_of_a_sum(degree: float, space: Space) -> Iterator[Change]:
    """The power law, written as a root or a denominator, and with a second term in there."""
    bench = space.tool(Workbench)
    for product, _ in power_laws(space)[: 2 if degree % 1 else 1]:  # A root halves whole exponents.
        body = multiply(*[factor for factor in product.args if factor.varies])
        inside = multiply(constant("inside"), power(body, number(1 / degree)))
        graph = multiply(constant("outside"), power(inside, number(degree)))
        draft = bench.fit(graph, {"inside": np.ones(len(bench.sizes))})
        if draft.nats > -math.inf:
            yield from itertools.islice(extensions(draft, space, "first", at=(1, 0)), tuning.ADDITIONS)


def series(rank: int, space: Space) -> list[Change]:
    """A series in one input. It follows any smooth part, so what it leaves points to the unusual terms."""
    return [(add(*_powers(rank, space)), {})]


def powers(rank: int, space: Space) -> Iterator[Change]:
    """Each power of one input, and each two, with the few terms that go best with them."""
    terms = _powers(rank, space)
    for chosen in (*itertools.combinations(terms, 1), *itertools.combinations(terms, 2)):
        draft = space.tool(Workbench).fit(canonical(add(*chosen)), {})
        yield from itertools.islice(extensions(draft, space, "first", at=()), tuning.ADDITIONS // 2)


def _powers(rank: int, space: Space) -> list[Node]:
    name = space.inputs[rank]
    degrees = (1, 2, 0, 3, 0.5) if space.tool(Workbench).columns[name].min() >= 0 else (1, 2, 0, 3)
    return [
        multiply(constant(f"times {degree}"), power(variable(name), number(degree))) for degree in degrees
    ]
