"""Laws that are a ratio of two short sums of products, or the root of one.

y = P/Q is y = P - y*(Q - 1), which is linear in the constants of both sums. So thousands of products can be
weighed as terms by one matrix product, and many choices among them be followed at once. That matters, since
the best few terms are seldom among the right ones.
"""

import itertools
from collections.abc import Iterator
from functools import cache

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node, evaluate
from wheeler.forms.graph import (
    ONE,
    add,
    call,
    constant,
    divide,
    input_names,
    multiply,
    negate,
    number,
    operands,
    power,
    variable,
)
from wheeler.models.sample import EXACT, Indices
from wheeler.proposers.products import Products
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Change, Workbench, finite


def ratios(space: Space) -> Iterator[Change]:
    for degree in _degrees(space):
        yield from _Terms(space, degree, []).best_few()


def ratios_with_a_wave(space: Space) -> Iterator[Change]:
    """With one input, or the difference of two, as an angle. A narrow search tells which."""
    choices = [(degree, wave) for wave in _waves(space) for degree in _degrees(space)]
    trials = [_Terms(space, degree, [wave], tuning.MOST_PRODUCTS // 3) for degree, wave in choices]
    nats = [max((nats[0] for _, nats in terms.beams(tuning.BEAM // 6)), default=-np.inf) for terms in trials]
    for index in np.argsort(np.negative(nats), kind="stable")[:2]:
        yield from _Terms(space, choices[index][0], [choices[index][1]]).best_few()


def _degrees(space: Space) -> tuple[int, ...]:
    """Of the target. A root is never negative."""
    return (1,) if np.mean(space.tool(Workbench).y < 0) > 0.05 else (1, 2)


class _Terms:
    """Products of whole powers, as terms above the line and below it, with their weighted values."""

    def __init__(self, space: Space, degree: int, waves: list[Node], count: int = tuning.MOST_PRODUCTS):
        self._bench = bench = space.tool(Workbench)
        names = [x for x in bench.inputs if not any(x in input_names(wave) for wave in waves)][
            : tuning.LIBRARY_INPUTS
        ]
        self._factors, self._degree = [*map(variable, names), *waves], degree
        typical = space.tool(Products).exponents
        centre = np.round([degree * typical.get(factor.value, 0) for factor in self._factors]).astype(int)
        small = _small_products(len(self._factors), len(waves))[:count]
        above = np.unique(np.concatenate([small, small + centre]), axis=0)
        exponents = np.concatenate([above, small[1:]])
        is_below = np.arange(len(exponents)) >= len(above)

        size = np.hypot(bench.y, 0.1 * np.median(np.abs(bench.y), axis=1, keepdims=True))
        root_weight = finite(bench.root_weight / (degree * size ** (degree - 1)))
        self._target = bench.y**degree * root_weight
        values = _values([evaluate(factor, bench.columns) for factor in self._factors], exponents)
        # A denominator has a mean of 1, or it could fit anything by being nothing.
        shares = (root_weight > 0) / bench.sizes[:, None]
        means = (shares[:, None] @ values) * is_below
        columns = (values - means) * np.where(is_below, -self._target[..., None], root_weight[..., None])
        norms = np.linalg.norm(columns, axis=1, keepdims=True)
        usable = (np.isfinite(norms) & (norms > 0)).all(axis=(0, 1))
        self._columns, self._norms = (columns / norms)[..., usable], norms[:, 0, usable]
        self._means, self._exponents, self._is_below = (
            means[:, 0, usable],
            exponents[usable],
            is_below[usable],
        )
        sizes = np.abs(self._exponents).sum(axis=1)
        sizes = np.where(
            self._is_below, sizes, np.minimum(sizes, 1 + np.abs(self._exponents - centre).sum(axis=1))
        )
        self._prices = tuning.NATS_PER_COMPLEXITY * (sizes + 2) + tuning.NATS_PER_CONSTANT * len(bench.sizes)

    def best_few(self) -> Iterator[Change]:
        for beam, _ in self.beams(tuning.BEAM):
            yield from map(self._change, beam[: tuning.LEADERS])

    def beams(self, width: int) -> Iterator[tuple[Indices, Array]]:
        """The best choices of one term, of two and so on, with their nats, until more terms gain nothing."""
        beam, best, idle = np.zeros((1, 0), int), -np.inf, 0
        while beam.shape[1] < min(tuning.TERM_CONSTANTS, self._bench.sizes.max() // 5 + 1) and idle < 2:
            beam, nats = self._extended(beam, width)
            if not len(beam):
                return
            if (count := beam.shape[1]) > 1:  # Each term of the best few may give way to another.
                fewer = [np.delete(beam[: width // count], place, axis=1) for place in range(count)]
                others, their_nats = self._extended(np.concatenate(fewer), width)
                beam, nats = _best(np.concatenate([beam, others]), np.append(nats, their_nats), width)
            best, idle = max(best, nats[0]), 0 if nats[0] > best else idle + 1
            yield beam, nats

    def _extended(self, choices: Indices, width: int) -> tuple[Indices, Array]:
        """The best of these choices of terms with any one more, and their nats."""
        count, nats = choices.shape[1], -self._prices[choices].sum(axis=1, keepdims=True) - self._prices
        for columns, target, rows in zip(self._columns, self._target, self._bench.sizes, strict=True):
            basis = np.linalg.qr(columns.T[choices].mT).Q.mT
            left = target - ((basis @ target)[:, None] @ basis)[:, 0]
            known = (basis.reshape(-1, len(target)) @ columns).reshape(len(choices), count, columns.shape[1])
            beyond = 1 - np.einsum("bkc,bkc->bc", known, known)
            explained = np.where(beyond > 1e-10, (left @ columns) ** 2 / beyond, 0)
            squares = (left**2).sum(axis=1, keepdims=True)
            nats -= 0.5 * rows * np.log((squares - explained).clip(1e-12 * squares) + EXACT * target @ target)
        nats[np.arange(len(choices))[:, None], choices] = -np.inf
        nats[np.ix_(self._is_below[choices].all(axis=1), self._is_below)] = -np.inf
        most = min(4 * width, nats.size)  # A set may be reached from each of its subsets.
        places = np.argpartition(np.nan_to_num(-nats, nan=np.inf), most - 1, axis=None)[:most]
        parents, terms = np.unravel_index(places, nats.shape)
        return _best(np.column_stack([choices[parents], terms]), nats[parents, terms], width)

    def _change(self, choice: Indices) -> Change:
        gains = (np.linalg.pinv(self._columns[..., choice]) @ self._target[..., None])[..., 0]
        gains /= self._norms[:, choice]
        gains /= 1 - (gains * self._means[:, choice]).sum(axis=1, keepdims=True)
        values, above, below = {}, list[Node](), [ONE]
        for term, gain in zip(choice, gains.T, strict=True):
            values[f"term {term}"] = gain
            pairs = zip(self._factors, self._exponents[term], strict=True)
            factors = [power(factor, number(exponent)) for factor, exponent in pairs if exponent]
            (below if self._is_below[term] else above).append(multiply(constant(f"term {term}"), *factors))
        root = number(1 / self._degree)
        top = power(add(*above), root)
        if len(above) == 1:  # Its own root, factor by factor, is plainer.
            gain, *powers = operands(above[0], "multiply")
            halved = [power(each.args[0], number(each.args[1].value * root.value)) for each in powers]
            top = multiply(power(gain, root), *halved)
        graph = divide(top, power(add(*below), root))
        return multiply(constant("whole"), graph), values | {"whole": np.ones(len(gains))}


def _best(choices: Indices, nats: Array, width: int) -> tuple[Indices, Array]:
    choices, firsts = np.unique(np.sort(choices, axis=1), axis=0, return_index=True)
    order = np.argsort(-nats[firsts], kind="stable")[:width]
    order = order[np.isfinite(nats[firsts][order])]
    return choices[order], nats[firsts][order]


def _values(factors: list[Array], exponents: Indices) -> Array:
    """(groups, rows, products)"""
    values = np.ones((len(exponents), *factors[0].shape))
    for factor, own in zip(factors, exponents.T, strict=True):
        for degree in set(own.tolist()) - {0}:
            values[own == degree] *= factor**degree
    return np.ascontiguousarray(values.transpose(1, 2, 0))


@cache
def _small_products(factors: int, waves: int) -> Indices:
    """Their exponents, the least first. Waves come last, and are never divided by."""
    found = layer = np.zeros((1, factors), int)
    steps = np.concatenate([np.eye(factors, dtype=int), -np.eye(factors, dtype=int)[: factors - waves]])
    for size in range(1, tuning.LARGEST_PRODUCT + 1):
        layer = np.unique((layer[:, None] + steps).reshape(-1, factors), axis=0)
        layer = layer[(np.abs(layer).sum(axis=1) == size) & (np.abs(layer).max(axis=1) <= 4)]
        found = np.concatenate(
            [found, layer[np.lexsort([(layer != 0).sum(axis=1), (layer < 0).sum(axis=1)])]]
        )
        if len(found) >= tuning.MOST_PRODUCTS:
            break
    return found[: tuning.MOST_PRODUCTS]


def _waves(space: Space) -> list[Node]:
    """Sines and cosines of inputs that may be angles, by how well each follows what a power law leaves."""
    bench, products = space.tool(Workbench), space.tool(Products)
    angles = [variable(x) for x in bench.inputs if 0.5 < np.ptp(bench.columns[x]) < 4 * np.pi]
    angles = angles[: tuning.LIBRARY_INPUTS]
    differences = [add(first, negate(second)) for first, second in itertools.combinations(angles, 2)]

    def likeliest(function: str, angles: list[Node], count: int) -> list[Node]:
        waves = [call(function, angle) for angle in angles]
        return sorted(waves, key=lambda wave: -products.gain_of(evaluate(wave, bench.columns)))[:count]

    return [*likeliest("cos", angles, 5), *likeliest("sin", angles, 1), *likeliest("cos", differences, 1)]
