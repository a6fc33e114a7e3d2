"""The steps that a pursuit takes from a form. Each gives changed forms, likeliest first."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Node, evaluate
from wheeler.forms.graph import (
    ONE,
    add,
    call,
    constant,
    divide,
    multiply,
    number,
    operands,
    power,
    substitute,
)
from wheeler.models.sample import EXACT
from wheeler.proposers.exponents import refitted
from wheeler.proposers.residuals import extensions
from wheeler.proposers.sites import replaced, sites, without
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Change, Draft, Workbench, finite

BENDS = (1, -1, 0.5, -0.5, 2, -2)  # The powers to which a sum may be raised.


class Step(NamedTuple):
    changes: Callable[[Draft, Space, str], Iterable[Change]]  # The text is for naming new constants.
    most: float = math.inf  # So many are fitted.


class Method(NamedTuple):
    """What a pursuit does in each turn."""

    name: str
    steps: tuple[Step, ...]
    patience: int  # It ends after so many turns in a row that find no better form.
    nests: bool = False  # Whether its steps leave brackets, which may be needless.


def without_a_term(draft: Draft, *_: object) -> Iterator[Change]:
    graph = draft.form.graph
    for path, node in sites(graph):
        for index in range(len(node.args) if node.op == "add" else 0):
            yield replaced(graph, path, without(node, index)), draft.values


def rounded(draft: Draft, *_: object) -> Iterator[Change]:
    """With each constant that is all but round in every group. Under a root, only that may be real."""
    numbers = {
        name: number(choice)
        for name, values in draft.values.items()
        for choice in np.outer(tuning.ROUND_NUMBERS, (1, -1)).ravel()
        if (np.abs(values / choice - 1) < tuning.SHARP).all()
    }
    if numbers:
        yield substitute(draft.form.graph, numbers), draft.values


def without_idle_terms(draft: Draft, bench: Workbench) -> Change:
    """Backward elimination: the term that explains least goes, for as long as it is not worth its price."""
    terms, leaves = operands(draft.form.graph, "add"), bench.leaves(draft.values)
    columns = np.stack(
        [part * bench.root_weight for part in (*(evaluate(t, leaves) for t in terms), bench.y)], 2
    )
    triangle = np.linalg.qr(finite(columns / np.abs(columns).max(axis=1, keepdims=True))).R
    floor = EXACT * (triangle[..., -1] ** 2).sum(axis=1)
    price = tuning.NATS_PER_CONSTANT * len(floor) + tuning.CLOSE_NATS

    def nats(kept: list[int]) -> float:
        left = np.linalg.qr(triangle[..., [*kept, -1]]).R[:, -1, -1] ** 2
        return -0.5 * bench.sizes @ np.log(left + floor) - price * len(kept)

    kept = list(range(len(terms)))
    while len(kept) > 1:
        fewer = max((kept[:index] + kept[index + 1 :] for index in range(len(kept))), key=nats)
        if nats(fewer) < nats(kept):
            break
        kept = fewer
    return add(*[terms[index] for index in kept]), draft.values


def within_the_sum(draft: Draft, space: Space, suffix: str) -> Iterator[Change]:
    path = next((path for path, node in sites(draft.form.graph) if node.op == "add"), ())
    return extensions(draft, space, suffix, at=path)


def bent(draft: Draft, *_: object) -> Iterator[Change]:
    """With an outer sum, t + rest, as t*(1 + rest/t/p)**p or t*exp(rest/t): alike while the rest is small."""
    graph = draft.form.graph
    for path, node in sites(graph):
        base, degree = node.args if node.op == "power" else (node, ONE)
        if base.op != "add" or degree.varies or len(path) > (graph.op == "multiply"):
            continue
        first, *rest = base.args
        if any(factor.constants and factor.varies for factor in operands(first, "multiply")):
            continue
        share = multiply(degree, add(*[divide(term, first) for term in rest]))
        curves = [power(add(ONE, divide(share, number(p))), number(p)) for p in BENDS if p != degree.value]
        for curve in (*curves, call("exp", share)):
            changed = replaced(graph, path, multiply(power(first, degree), curve))
            yield _untied(changed, draft, multiply(first, degree))


def _untied(graph: Node, draft: Draft, part: Node) -> Change:
    """With a constant of its own for each use of those in `part`."""
    values = dict(draft.values)

    def copied(node: Node) -> Node:
        if node.op == "constant" and node.value in part.constants:
            values[name := f"{node.value} {len(values)}"] = values[node.value]
            return constant(name)
        return call(node.op, *map(copied, node.args)) if node.args else node

    return copied(graph), values


_DROP, _TERMS = Step(without_a_term), partial(extensions, at=())
SERIES = Method("series", (Step(_TERMS, 2 * tuning.ADDITIONS),), 2 * tuning.PATIENCE)
SUMS = Method("sums", (_DROP, Step(_TERMS, tuning.ADDITIONS)), 2 * tuning.PATIENCE)
ANY = Method(
    "any", (_DROP, Step(refitted), Step(extensions, tuning.ADDITIONS), Step(bent)), tuning.PATIENCE, True
)
TRIMMING = Method("trimming", (_DROP, Step(refitted), Step(rounded)), 1, True)
WITHIN = Method(
    "within", (_DROP, Step(refitted), Step(within_the_sum, tuning.ADDITIONS)), tuning.PATIENCE, True
)
