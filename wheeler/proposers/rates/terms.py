"""The terms that rates are made of: a product of powers of the variables, times at most one function."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node, canonical, evaluate, parse
from wheeler.forms.graph import (
    ONE,
    complexity,
    constant,
    input_names,
    multiply,
    number,
    power,
    substitute,
    variable,
    walk,
)
from wheeler.proposers.rates.sketch import Sketch

MOST_COLUMNS = 2_500
_SCALES = (0.03, 0.1, 0.3, 1.0, 3.0)  # Where a term may saturate, as shares of its variable's size.
_ALGEBRA = ("number", "input", "multiply", "power")
_HIDDEN_UNITS = 2  # About what the merit charges for sin(x), which holds only in radians.
_MOST_RADIANS = 300  # Beyond this, a variable is no angle.


@dataclass(frozen=True, eq=False)
class Term:
    """A term without its coefficient. It may have constants inside, which are called p and q."""

    graph: Node
    starts: Array  # (places to start from, inner constants)
    units: Array  # By inner constant: a change that matters. 0 if it is positive, and moves by factors.
    extra: float = 0.0  # Complexity that the merit will add, for the clock or for a hidden unit.

    @cached_property
    def names(self) -> list[str]:
        return sorted(set(self.graph.constants))

    @cached_property
    def size(self) -> float:
        """The complexity that it adds to a rate, with its coefficient."""
        return 1 + complexity(multiply(constant("a"), self.graph)) + self.extra

    @cached_property
    def is_monomial(self) -> bool:
        exponents = [node.value for node in walk(self.graph) if node.op == "number"]
        is_algebraic = all(node.op in _ALGEBRA for node in walk(self.graph))
        return is_algebraic and not self.extra and all(each > 0 and each.is_integer() for each in exponents)

    def at(self, values: Mapping[str, Array], inner: Array) -> Array:
        """`inner` has the inner constants on its last axis, and the groups, if they differ, before that."""
        own = {name: inner[..., j, None] for j, name in enumerate(self.names)}
        shape = (*inner.shape[:-2], *next(iter(values.values())).shape)
        return np.broadcast_to(evaluate(self.graph, {**values, **own}), shape)

    def times(self, carrier: Node) -> "Term":
        graph = multiply(*(part for part in (carrier, self.graph) if part != ONE))
        return replace(self, graph=graph if graph.constants else canonical(graph))


@np.errstate(all="ignore")
def library(sketch: Sketch) -> list[Term]:
    """The smallest first, up to a limit on their places to start from."""
    values, names, time = sketch.values, _variables(sketch), sketch.inputs[0]
    positive = [name for name in names if (values[name] > 0).all()]
    plain = _monomials(names, 2)
    reciprocals = [power(variable(name), number(-1)) for name in positive]
    terms = [_fixed(graph) for graph in _monomials(names, 4 + (len(names) == 1))]
    for name in names:
        for factor, degree in _functions(name, values[name]):
            is_power = factor.graph.op == "power" and factor.graph.args[0].op == "input"
            terms += [
                factor.times(carrier)
                for carrier in _monomials(names, degree)
                if not (is_power and name in input_names(carrier))
            ]
    for first, second in itertools.combinations(positive, 2):
        terms += [_term("1/(x + z)", first, second).times(carrier) for carrier in plain[1:]]
    angles = [name for name in names if 0.3 < np.ptp(values[name]) < _MOST_RADIANS]
    for wave, degree in _waves(angles):
        terms += [
            replace(wave, extra=_HIDDEN_UNITS).times(carrier)
            for carrier in [*_monomials(names, degree), *reciprocals * degree]
        ]
    for factor in _of_time(time, values[time]):
        terms += [
            replace(factor, extra=tuning.CLOCK_UNITS).times(carrier) for carrier in _monomials(names, 1)
        ]

    ranked = sorted({term.graph: term for term in terms}.values(), key=lambda term: term.size)
    usable = [term for term in ranked if np.isfinite(term.at(values, term.starts[0])).all()]
    return usable[: np.cumsum([len(term.starts) for term in usable]).searchsorted(MOST_COLUMNS, "right")]


def _variables(sketch: Sketch) -> list[str]:
    return [*sketch.states, *sketch.inputs[1:]]


def _monomials(names: list[str], degree: int) -> list[Node]:
    choices = (each for d in range(degree + 1) for each in itertools.combinations_with_replacement(names, d))
    return [
        canonical(multiply(*map(variable, each))) for each in itertools.islice(choices, MOST_COLUMNS // 4)
    ]


def _functions(name: str, values: Array) -> Iterator[tuple[Term, int]]:
    """Those of one variable, each with the highest degree of the products that it may multiply."""
    size, span = np.quantile(np.abs(values), 0.9) or 1.0, np.ptp(values) or 1.0
    scales, places = size * np.array(_SCALES), np.quantile(values, [0.15, 0.5, 0.85])
    if values.min() > -0.01 * size:
        yield _term("1/(p + x)", name, p=(scales, 0)), 2
    if values.min() > 0:
        yield from ((_term(text, name), 2) for text in ("1/x", "sqrt(x)", "log(x)"))
        yield _term("1/x**2", name), 1
        yield _term("x**p", name, p=([-0.6, 0.3, 0.7, 1.4, 2.5], 1)), 1
        for text in ("x**q/(p**q + x**q)", "1/(1 + (x/p)**q)"):
            yield _term(text, name, p=(places, 0), q=([2.5, 5], 0)), 1
    elif values.max() > 0:
        yield _term("abs(x)", name), 1
        yield _term("tanh(p*x)", name, p=(np.array([1, 3, 10]) / size, 0)), 0
        yield _term("sign(x)", name), 0
    yield _term("1/(p + x**2)", name, p=(scales[:-1] ** 2, 0)), 2
    yield _term("exp(p*x)", name, p=(np.array([-10, -3, -1, 1, 4]) / span, 2 / span)), 1
    for steepness in (5 / span, -5 / span):
        slopes = ([steepness, 3 * steepness], 5 / span)
        yield _term("1/(1 + exp(p*(x - q)))", name, p=slopes, q=(places, span / 3)), 0
    if values.min() < 0 < values.max():  # An angle, in units other than radians.
        for text in ("sin(p*x)", "cos(p*x)"):
            yield _term(text, name, p=(np.geomspace(2, 40, 10) / span, 0)), 0


def _waves(angles: list[str]) -> Iterator[tuple[Term, int]]:
    """Functions of angles in radians, likewise."""
    waves = [_term(text, name) for name in angles for text in ("sin(x)", "cos(x)")]
    yield from ((wave, 1) for wave in waves)
    yield from ((_term("sin(x - z)", *pair), 0) for pair in itertools.combinations(angles, 2))
    for count in (2, 3) if len(angles) < 3 else (2,):
        for first, *others in itertools.combinations_with_replacement(waves, count):
            yield first.times(multiply(*(other.graph for other in others))), 0
    for name, wave in itertools.product(angles, [ONE, *(wave.graph for wave in waves)]):
        if name not in input_names(wave):
            yield from ((_term(text, name).times(wave), 0) for text in ("tan(x)", "1/tan(x)"))


def _of_time(time: str, values: Array) -> Iterator[Term]:
    """Forcing that the table has no column for."""
    span = np.ptp(values)
    yield _term("x", time)
    if np.abs(values).max() < 10 * span:  # A clock that was started long before has no natural zero.
        yield _term("exp(-p*x)", time, p=(np.array([1, 4, 15]) / span, 0))
        frequencies, phases = np.arange(4, 64, 2) / span, [0, np.pi / 2]
        yield _term("sin(p*x + q)", time, p=(frequencies, 4 / span), q=(phases, 4))


def _fixed(graph: Node) -> Term:
    return Term(graph, np.zeros((1, 0)), np.zeros(0))


def _term(text: str, *names: str, **inner: tuple[Array | list[float], float]) -> Term:
    """x and z stand for the names. Each inner constant comes with its starts and its unit."""
    leaves = dict(zip("xz", map(variable, names), strict=False))
    # With a mark that no column's name can have.
    graph = substitute(parse(text, ("x", "z")).graph, leaves | {name: constant(f"{name}'") for name in inner})
    starts = np.array(list(itertools.product(*(grid for grid, _ in inner.values()))), float)
    return Term(graph, starts, np.array([unit for _, unit in inner.values()], float))
