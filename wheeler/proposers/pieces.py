"""The functions of an input, or of two, that forms are composed of."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

import numpy as np

from wheeler import tuning
from wheeler.forms import Node, canonical, evaluate, parse
from wheeler.forms.graph import constant, input_names, multiply, operands, substitute, variable, walk
from wheeler.proposers.space import Space

# Each with how often a random change draws it. None of the first two kinds has a number with hidden units,
# and each is a different shape whatever gain it is given, so those are the ones to list in full.
POWERS = {"x": 14, "1/x": 1.5, "x**2": 4, "1/x**2": 0, "sqrt(x)": 2, "x**a": 3}
SHAPES = {
    "a + x": 0, "1/(a + x)": 2.5, "(a + x)**2": 0, "1/(a + x)**2": 0, "sqrt(1 + a*x)": 1,
    "1/sqrt(1 + a*x)": 0, "(1 + a*x)**b": 0.7, "1/(a + x**2)": 1, "sqrt(1 + a*x**2)": 0,
    "1/sqrt(1 + a*x**2)": 0, "1/(1 + a*x**b)": 0, "1/(a + (b + x)**2)": 0, "(a + x)/(b + x)": 0,
    "exp(a*x)": 5, "exp(a/x)": 1, "exp(a*x**2)": 1, "exp(a*sqrt(x))": 0, "exp(a*x**b)": 0,
    "exp(a*(b + x)**2)": 2, "1 - exp(a*x)": 1.5, "1/(1 - exp(a*x))": 0, "(1 - exp(a*x))**b": 0,
    "1/(1 + exp(a + b*x))": 1, "log(a*x)": 1.5, "log(1 + a*x)": 1.5, "log(1 + a/x)": 0,
    "tanh(a*x)": 1.5, "1/tanh(a*x)": 0, "arctan(a*x)": 0, "sin(a + b*x)": 2,
    "maximum(a + x, 0)": 1.2, "sqrt(maximum(a + x, 0))": 0.4,
}  # fmt: skip
PIECES = POWERS | SHAPES | {
    "x**3": 1.5, "abs(x)": 0.5, "x/(a + x)": 2, "sin(a*x)": 2.5, "cos(a*x)": 2, "x*z": 2, "x/z": 0.5,
    "minimum(x, a)": 0.3,
}  # fmt: skip


@cache
def template(formula: str, label: str, slots: str = "xz") -> Node:
    """A formula in these one-letter inputs. Its constants' names begin with the label."""
    graph = parse(formula, slots).graph
    return substitute(graph, {name: constant(f"{label} {name}") for name in graph.constants})


def placed(formulas: Iterable[str], label: str, argument: Node) -> tuple[Node, ...]:
    return tuple(substitute(template(formula, label), {"x": argument}) for formula in formulas)


def usable(formula: str, label: str, space: Space) -> Iterator[Node]:
    """The formula on each input, or pair of inputs, but for those on which it is seldom finite."""
    graph, columns = template(formula, label), dict(zip(space.inputs, space.sample.X.T, strict=True))
    slots = sorted(input_names(graph))
    for chosen in itertools.permutations(space.inputs, len(slots)):
        piece = substitute(graph, dict(zip(slots, map(variable, chosen), strict=True)))
        with np.errstate(all="ignore"):
            values = evaluate(piece, columns | dict.fromkeys(piece.constants, 1.234e-50))
        if np.isfinite(values).mean() > tuning.MOSTLY_FINITE:
            yield piece


@lru_cache(maxsize=256)
def pieces_on(argument: Node) -> tuple[Node, ...]:
    """Those of an argument that has no constants."""
    return placed((*POWERS, *SHAPES), "piece", argument)


def arguments(graph: Node) -> list[Node]:
    """The parts, less their constants, that are more than a power of one input: x/z in a*exp(b*x/z)."""
    found = []
    for node in walk(graph):
        factors = [factor for factor in operands(node, "multiply") if factor.varies]
        part = multiply(*factors)
        is_a_power = len(factors) == 1 and (
            part.op == "input" or (part.op == "power" and not part.args[0].args)
        )
        if factors and not (part.constants or is_a_power) and part.size <= tuning.LARGEST_ARGUMENT:
            found.append(part)
    return list(dict.fromkeys(found))


def pieces_by_input(space: Space) -> dict[str, tuple[Node, ...]]:
    """All the different pieces. One of two inputs is listed under the less telling."""
    every = (piece for formula in PIECES for piece in usable(formula, "piece", space))
    found: dict[str, list[Node]] = {name: [] for name in space.inputs}
    for piece in {canonical(piece).shape: piece for piece in every}.values():
        found[max(input_names(piece), key=space.inputs.index)].append(piece)
    return {name: tuple(pieces) for name, pieces in found.items()}
