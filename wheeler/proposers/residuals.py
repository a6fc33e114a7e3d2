"""Terms proposed against a fit's residuals.

Adding a small multiple of a term at some place in a form moves the predictions along a known direction.
What that direction explains of the residuals, beyond what the form's constants can, is a score test. It
takes one matrix product for all places and terms, so thousands of changes are weighed in a millisecond,
and only the best are fitted.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node
from wheeler.forms.graph import (
    ONE,
    add,
    constant,
    input_names,
    multiply,
    number,
    operands,
    power,
    substitute,
    variable,
)
from wheeler.proposers.library import INNER, Library
from wheeler.proposers.sites import Path, replaced
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Change, Draft, Site, Workbench, finite


class _Place(NamedTuple):
    """A site, and what a new term is multiplied by when it is added there."""

    site: Site
    carrier: Node
    value: Array  # The carrier's.


def extensions(draft: Draft, space: Space, suffix: str, at: Path | None = None) -> Iterator[Change]:
    """The form with one more term or factor, likeliest first. New constants' names end in the suffix.

    Args:
        at: The one sum to add a term to. By default, any part may be added to or scaled.
    """
    bench, library, graph = space.tool(Workbench), space.tool(Library), draft.form.graph
    sites, basis, residuals = bench.linearised(draft)
    places = _distinct(_anywhere(sites, bench) if at is None else _in_one_sum(sites, bench, at))
    directions = finite(np.stack([place.site.slope * place.value for place in places], axis=1))
    tests = library.score_tests(directions, basis, residuals)

    left = 1 + 1e-9 - np.maximum.reduceat(tests.shares, library.firsts[:-1], axis=2)
    sizes = library.complexities + np.array([[2 * p.carrier.varies] for p in places])
    nats = -0.5 * np.tensordot(bench.sizes, np.log(left), 1) - tuning.NATS_PER_COMPLEXITY * sizes
    nats -= tuning.NATS_PER_FREQUENCY * len(bench.sizes) * library.has_inner
    # A fitted function inside another follows any curve, and seldom leads to a law.
    nats[np.outer([_is_in_a_function(graph, p.site.path) for p in places], library.has_inner)] = -np.inf

    gain, inner, groups = f"gain {suffix}", f"inner {suffix}", np.arange(len(bench.sizes))
    for where, which in _in_turn(
        nats, sizes, tuning.CHOICES_PER_PLACE if at is None else tuning.CHOICES_IN_A_SUM
    ):
        (site, carrier, _), (first, end) = places[where], library.firsts[which : which + 2]
        best = groups, where, first + tests.shares[:, where, first:end].argmax(axis=1)
        values = {**draft.values, gain: tests.weights[best], inner: tests.inner[best]}
        term = multiply(constant(gain), substitute(library.terms[which].node, {INNER: constant(inner)}))
        new = (
            _scaled(carrier, term, gain, values)
            if carrier is site.node
            else add(site.node, multiply(term, carrier))
        )
        yield replaced(graph, site.path, new), values


def _in_turn(nats: Array, sizes: Array, most_at_a_place: int) -> Iterator[tuple[int, int]]:
    """Places and terms, best first. Of terms that are much alike an odd one may fit best by chance, so the
    best among the plainer ones are moved up between the first."""
    order = np.argsort(-nats, axis=None, kind="stable")
    gains, sizes = nats.ravel()[order], sizes.ravel()[order]
    is_plainer = np.append(True, sizes[1:] < np.minimum.accumulate(sizes)[:-1]) & (gains > gains[0] / 2)
    turns = np.minimum(np.arange(len(order)), np.where(is_plainer, 1.5 * is_plainer.cumsum() - 2, np.inf))
    used = Counter[int]()
    for index in order[np.argsort(turns, kind="stable")[: tuning.SCAN_CHOICES]].tolist():
        where, which = divmod(index, nats.shape[1])
        used[where] += 1
        if used[where] <= most_at_a_place:
            yield where, which


def _is_in_a_function(node: Node, path: Path) -> bool:
    if not path:
        return False
    is_algebra = node.op in ("add", "multiply") or (node.op == "power" and not path[0])
    return not is_algebra or _is_in_a_function(node.args[path[0]], path[1:])


def _scaled(part: Node, term: Node, gain: str, values: dict[str, Array]) -> Node:
    """part*(1 + term). It is multiplied out if that repeats no constant, so that either half may go later."""
    factors = operands(part, "multiply")
    body = multiply(*[factor for factor in factors if factor.op != "constant"])
    if body.constants:
        return multiply(part, add(ONE, term))
    for name in part.constants:
        values[gain] = values[gain] * values[name]
    return add(part, multiply(term, body))


def _carried(site: Site, bench: Workbench, degree: int) -> list[_Place]:
    names = bench.inputs[: tuning.CARRYING_INPUTS]
    return [_Place(site, power(variable(x), number(degree)), bench.columns[x] ** degree) for x in names]


def _anywhere(sites: list[Site], bench: Workbench) -> list[_Place]:
    places = [_Place(sites[0], ONE, np.ones(1)), *_carried(sites[0], bench, 1)]
    for site in sorted(sites, key=lambda site: site.node.op == "input"):
        places += _Place(site, site.node, site.value), _Place(site, ONE, np.ones(1))
    return places


def _in_one_sum(sites: list[Site], bench: Workbench, at: Path) -> list[_Place]:
    """Its own products carry terms too, since the library has none of more than two inputs."""
    top = next(site for site in sites if site.path == at)
    places = [_Place(top, ONE, np.ones(1)), *_carried(top, bench, 1), *_carried(top, bench, 2)]
    for site in sites:
        is_term = any(site.node is term for term in operands(top.node, "add"))
        if is_term and len(input_names(site.node)) > 1 and len(site.node.constants) < 2:
            places.append(_Place(site, site.node, site.value))
    return places


def _distinct(places: list[_Place]) -> list[_Place]:
    """One for each direction. The terms of a sum, or the factors of a product, all move it the same way."""
    distinct: dict[bytes, _Place] = {}
    for place in places:
        first = (place.site.slope * place.value)[0]
        distinct.setdefault(np.float32(first[:8] / first[np.abs(first).argmax()]).tobytes(), place)
    return list(distinct.values())[: tuning.SCAN_PLACES]
