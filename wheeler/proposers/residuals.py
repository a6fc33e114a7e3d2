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
    value: Array


def extensions(draft: Draft, space: Space, suffix: str, at: Path | None = None) -> Iterator[Change]:
    """The form with one more term or factor, likeliest first. New constants' names end in the suffix.

    Args:
        at: The one place to add a term. By default, any part may be added to or scaled.
    """
    bench, library = space.tool(Workbench), space.tool(Library)
    sites, basis, residuals = bench.linearised(draft)
    places = _places(sites, bench, at)
    directions = finite(np.stack([place.site.slope * place.value for place in places], axis=1))
    shares, weights, inners = _score_tests(directions, basis, residuals, library)
    left = 1 + 1e-9 - np.maximum.reduceat(shares, library.firsts[:-1], axis=2)
    nats = -0.5 * np.tensordot(bench.sizes, np.log(left), 1)
    sizes = library.complexities + [[min(place.carrier.size, 3) + place.carrier.varies] for place in places]
    nats -= tuning.NATS_PER_COMPLEXITY * sizes
    nats -= tuning.NATS_PER_FREQUENCY * len(bench.sizes) * library.has_inner
    most = tuning.CHOICES_PER_PLACE * (1 if at is None else 3)
    used, groups = Counter[int](), np.arange(len(bench.sizes))
    order = np.argsort(-nats, axis=None, kind="stable")
    # Where terms are much alike, an odd one may fit best by chance, so the best plainer ones come early too.
    sizes = sizes.ravel()[order]
    is_plainer = np.append(True, sizes[1:] < np.minimum.accumulate(sizes)[:-1]) & (
        nats.ravel()[order] > nats.max() / 2
    )
    turns = np.where(is_plainer, is_plainer.cumsum() * 1.5 - 2, np.inf)
    for best in order[np.argsort(np.minimum(turns, np.arange(len(order))), kind="stable")][
        : tuning.SCAN_CHOICES
    ].tolist():
        where, which = divmod(best, len(library.terms))
        used[where] += 1
        if used[where] > most:
            continue
        (site, carrier, _), term, first = places[where], library.terms[which], library.firsts[which]
        tuned = groups, where, first + shares[:, where, first : first + len(term.inner)].argmax(axis=1)
        gain, inner = f"gain {suffix}", f"inner {suffix}"
        values = {**draft.values, gain: weights[tuned], inner: inners[tuned]}
        new = multiply(constant(gain), substitute(term.node, {INNER: constant(inner)}))
        if carrier is site.node:
            new = _scaled(carrier, new, gain, values)
        else:
            new = add(site.node, multiply(new, carrier))
        yield replaced(draft.form.graph, site.path, new), values


def _scaled(part: Node, term: Node, gain: str, values: dict[str, Array]) -> Node:
    """part*(1 + term). It is multiplied out if that repeats no constant, so that either half may go later."""
    factors = operands(part, "multiply")
    varying = multiply(*[factor for factor in factors if factor.varies or factor.op == "number"])
    fixed = [factor for factor in factors if not factor.varies and factor.op != "number"]
    if varying.constants or any(factor.args for factor in fixed):
        return multiply(part, add(ONE, term))
    for factor in fixed:
        values[gain] = values[gain] * values[factor.value]
    return add(part, multiply(term, varying))


def _places(sites: list[Site], bench: Workbench, at: Path | None) -> list[_Place]:
    """One for each direction. The terms of a sum, or the factors of a product, all move it the same way."""
    top = next(site for site in sites if site.path == (at or ()))
    places = [_Place(top, ONE, np.ones(1))]
    places += [_Place(top, variable(x), bench.columns[x]) for x in bench.inputs[: tuning.CARRYING_INPUTS]]
    if at is not None:
        places += [
            _Place(top, power(variable(x), number(2)), bench.columns[x] ** 2)
            for x in bench.inputs[: tuning.CARRYING_INPUTS]
        ]
    if at is None:
        for site in sorted(sites, key=lambda site: site.node.op == "input"):
            places += _Place(site, site.node, site.value), _Place(site, ONE, np.ones(1))
    else:  # A product of many inputs is out of the library's reach, but not of its neighbours'.
        terms = [site for site in sites if any(site.node is term for term in operands(top.node, "add"))]
        places += [
            _Place(site, site.node, site.value)
            for site in terms
            if len(input_names(site.node)) > 1 and len(site.node.constants) < 2
        ]
    distinct: dict[bytes, _Place] = {}
    for place in places:
        first = (place.site.slope * place.value)[0]
        distinct.setdefault(np.float32(first[:8] / first[np.abs(first).argmax()]).tobytes(), place)
    return list(distinct.values())[: tuning.SCAN_PLACES]


def _score_tests(
    directions: Array, basis: Array, residuals: Array, library: Library
) -> tuple[Array, Array, Array]:
    """By group, direction and column of the library: the share of the residuals explained, the weight, and
    the inner constant. That may lie between a column's and the next one's, as a blend of the two does."""
    groups, count, rows = directions.shape
    sizes = np.abs(directions).max(axis=2, keepdims=True)
    directions = directions / sizes
    vectors = np.concatenate([residuals[:, None], basis.swapaxes(1, 2)], axis=1)
    products = (vectors[:, :, None] * directions[:, None]).reshape(groups, -1, rows) @ library.values
    products = products.reshape(groups, len(vectors[0]), count, -1)
    along, known = products[:, 0], products[:, 1:]
    whole = directions**2 @ library.squares
    beyond = np.maximum(whole - np.einsum("gkdc,gkdc->gdc", known, known), 1e-13 * whole)
    weights, inner = along / beyond, np.broadcast_to(library.inner, along.shape).copy()
    explained = weights * along

    this, following = library.neighbours, library.neighbours + 1
    cross = directions**2 @ library.crossed - np.einsum(
        "gkdc,gkdc->gdc", known[..., this], known[..., following]
    )
    both = beyond[..., this] * beyond[..., following]
    determinant = np.maximum(both - cross**2, 1e-12 * both)
    first = (along[..., this] * beyond[..., following] - along[..., following] * cross) / determinant
    second = (along[..., following] * beyond[..., this] - along[..., this] * cross) / determinant
    for table, blended in (
        (explained, first * along[..., this] + second * along[..., following]),
        (weights, first + second),
        (inner, (first * library.inner[this] + second * library.inner[following]) / (first + second)),
    ):
        table[..., this] = np.where(first * second > 0, blended, table[..., this])
    return finite(explained / (residuals**2).sum(axis=1)[:, None, None]).clip(0, 1), weights / sizes, inner
