"""Small forms and a form's neighbours, listed in full so that the seed has no say in whether one is tried."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from wheeler.forms import Node, parse
from wheeler.forms.graph import (
    ONE,
    add,
    complexity,
    constant,
    input_names,
    multiply,
    number,
    power,
    substitute,
    variable,
)
from wheeler.proposers.evolve import WRAPS
from wheeler.proposers.proposal import Parent, Proposal, derived, simplified
from wheeler.proposers.protocol import Context
from wheeler.proposers.sites import replaced, sites

# None has a number with hidden units, and each is a different shape whatever gain it is given.
POWERS = ("x", "1/x", "x**2", "1/x**2", "sqrt(x)", "x**a")
SHAPES = (
    "a + x", "1/(a + x)", "(a + x)**2", "1/(a + x)**2", "sqrt(1 + a*x)", "1/sqrt(1 + a*x)", "(1 + a*x)**b",
    "1/(a + x**2)", "sqrt(1 + a*x**2)", "1/sqrt(1 + a*x**2)", "1/(1 + a*x**b)", "1/(a + (b + x)**2)",
    "exp(a*x)", "exp(a/x)", "exp(a*x**2)", "exp(a*sqrt(x))", "exp(a*x**b)", "exp(a*(b + x)**2)",
    "1 - exp(a*x)", "1/(1 - exp(a*x))", "(1 - exp(a*x))**b", "1/(1 + exp(a + b*x))",
    "log(a*x)", "log(1 + a*x)", "log(1 + a/x)", "tanh(a*x)", "1/tanh(a*x)", "arctan(a*x)", "sin(a + b*x)",
    "maximum(a + x, 0)", "sqrt(maximum(a + x, 0))",
)  # fmt: skip


def _filled(formula: str, label: str, **parts: Node) -> Node:
    template = parse(formula, tuple(parts)).graph
    return substitute(template, {name: constant(f"{label} {name}") for name in template.constants} | parts)


@cache
def _pieces(formulas: tuple[str, ...], name: str, label: str) -> list[Node]:
    return [_filled(formula, label, x=variable(name)) for formula in formulas]


def _drafts(name: str) -> Iterator[Node]:
    """A shape with a power or an offset, or under a root or a line; and two shapes, multiplied or added."""
    powers, level = _pieces(POWERS, name, "power"), constant("level")
    shapes, others = _pieces(SHAPES, name, "first"), _pieces(SHAPES, name, "second")
    for shape, each in itertools.product(shapes, (ONE, *powers)):
        yield from (multiply(each, shape), add(multiply(each, shape), level), add(each, shape))
    for shape, each in itertools.product(shapes, powers[:2]):
        yield add(each, shape, level)
    for shape, degree in itertools.product(shapes, (-1, 0.5, 2)):
        yield power(add(level, multiply(constant("gain"), shape)), number(degree))
    for first, second in itertools.combinations_with_replacement(range(len(shapes)), 2):
        if len(shapes[first].constants + others[second].constants) < 4:
            both = multiply(shapes[first], others[second])
            yield from (both, multiply(powers[0], both), add(shapes[first], others[second]))


@cache
def _small_forms(name: str) -> list[Node]:
    return sorted(_drafts(name), key=complexity)


def count_small_forms() -> int:
    return len(_small_forms("x"))


def small_forms(name: str, part: slice, context: Context) -> Iterator[Proposal]:
    """A part of the list for one input, which has the smallest first."""
    for draft in _small_forms(name)[part]:
        proposal = derived(draft, {}, context.space.inputs, "evolve", None)
        yield replace(proposal, starts={})


def neighbours(parent: Parent, island: int | None, context: Context) -> Iterator[Proposal]:
    """The form with a function put around a part, a part exchanged for a shape, or one more shape."""
    graph, values = simplified(parent.form.graph, parent.values)
    drafts = [  # With a threshold, wherever the input stands.
        substitute(graph, {name: _filled("maximum(x + a, 0)", "threshold", x=variable(name))})
        for name in sorted(input_names(graph))
    ]
    for path, part in sites(graph):
        names = sorted(input_names(part))
        if names:
            drafts += [replaced(graph, path, _filled(wrap, "wrap", u=part)) for wrap in WRAPS]
        for name in names if len(names) == 1 or not path else ():
            for piece in _pieces(POWERS + SHAPES, name, "piece"):
                changed = [piece] if path else [multiply(part, piece), add(part, piece)]
                drafts += [replaced(graph, path, each) for each in changed]
    for draft in sorted(drafts, key=complexity):
        yield derived(draft, values, context.space.inputs, "evolve", island)
