"""Laws that are a product of powers, or such a product times a function of another, from logarithms.

The logarithm of the first kind is linear in those of the inputs. That of the second departs from it along
just one direction, which is looked for among all small whole exponents, whatever the function may be.
"""

import itertools
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node, evaluate, parse
from wheeler.forms.graph import ONE, constant, multiply, number, power, substitute, variable
from wheeler.proposers.exponents import Logarithms
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Change, Workbench, finite

# Functions of a product, each with the powers to which it may be raised, or their negatives.
FUNCTIONS = {
    **dict.fromkeys(("1 + u", "1 - u"), (1, 2, 0.5, 1.5, 3)),
    "(1 + u)/(1 - u)": (1, 0.5, 2),
    **dict.fromkeys(("sin(u)", "cos(u)"), (1, 2, 4)),
    **dict.fromkeys(("exp(u)", "1 - exp(-u)", "exp(u) - 1", "1 + exp(u)", "log(u)", "log(1 + u)"), (1,)),
    **dict.fromkeys(("tanh(u)", "cosh(u)", "sinh(u)", "arctan(u)", "arcsin(u)"), (1,)),
}
_SCALES = np.geomspace(0.02, 30, 40)  # Of the median of `u`.
_FINER = np.geomspace(1 / 1.15, 1.15, 15)  # Around the best of those.
_REFINED = 40  # So many functions of products get the finer scales.
_CLIMBS = 2  # Times that the best products are compared with those that differ in one exponent.
_WAVES = 10  # Cosines of a product's rank, which together stand for any function of it.


class _Tuned(NamedTuple):
    """function(scale*product)**exponent, as a factor of the target."""

    loss: float
    function: Node
    exponent: float
    scale: Array
    product: Node
    values: Array


def _best(tuned: list[_Tuned], count: int) -> list[_Tuned]:
    return sorted(tuned, key=lambda one: one.loss)[:count]


@cache
def _functions() -> dict[Node, Array]:
    return {parse(text, "u").graph: np.outer(sizes, (1, -1)).ravel() for text, sizes in FUNCTIONS.items()}


class Products:
    """Weighted regression of the target's logarithm on the inputs', in each group."""

    def __init__(self, space: Space, known: Change = (ONE, {})):
        """`known` is a factor that the target is taken to have."""
        self._bench, self._logs = bench, logs = space.tool(Workbench), space.tool(Logarithms)
        self._known = known
        self._rest = finite(bench.y / evaluate(known[0], bench.leaves(known[1])))
        # A row's precision in the logarithm. No few may outweigh the rest, and the least may be all noise.
        precision = np.abs(bench.y * bench.root_weight) * (self._rest != 0)
        most = np.quantile(precision, 0.9, axis=1, keepdims=True)
        least = np.minimum(most / 10, np.quantile(precision, 0.6, axis=1, keepdims=True))
        self._weight = np.minimum(precision, most) * (precision >= least)
        self._target = self._weight * np.log(np.abs(self._rest) + (self._rest == 0))
        design = np.stack([np.ones_like(bench.y), *logs.values], axis=2) * self._weight[..., None]
        self._design, self._inverse = design, np.linalg.pinv(design)
        self._spread = np.linalg.qr(design).R[:, 1:, 1:]  # What a change of exponents does, beyond a gain.
        self._exponents = self._inverse @ self._target[..., None]
        self._left = self._target[..., None] - design @ self._exponents  # No product of powers explains it.

    @property
    def exponents(self) -> dict[str, float]:
        """Those of the best product of powers, in a typical group."""
        return dict(zip(self._logs.inputs, np.median(self._exponents[:, 1:, 0], axis=0), strict=True))

    def gain_of(self, factor: Array) -> float:
        """The share of what the best product leaves that a multiple of this, times the product, explains."""
        bench, plain = self._bench, np.stack([np.ones_like(self._rest), *self._logs.values], axis=2)
        product = np.exp(plain @ self._exponents) * bench.root_weight[..., None]
        columns = np.concatenate(
            [product * plain, product * factor[..., None], (bench.y * bench.root_weight)[..., None]], axis=2
        )
        along, left = np.linalg.qr(finite(columns)).R[:, -2:, -1].T ** 2
        return float(np.nansum(along / (along + left)))

    def power_laws(self) -> list[Change]:
        return self._times(number(1), {}, np.ones_like(self._target))

    def functions_of_products(self) -> Iterator[Change]:
        """The likeliest few, each with the scale at which the function fits best; and a few with none."""
        columns, ones = self._bench.columns, np.ones((len(self._target), 1))
        coarse, unscaled = list[_Tuned](), list[_Tuned]()
        for direction, degree in itertools.product(self._directions(), (1, -1, 2, -2)):
            product = self._product(degree * direction)
            values = evaluate(product, columns)
            scales = _SCALES / np.median(np.abs(values), axis=1)[:, None]
            coarse += (self._tuned(function, product, values, scales) for function in _functions())
            # A ratio of like quantities needs no scale, and that tells apart functions that fit alike.
            unscaled += (self._tuned(function, product, values, ones) for function in _functions())
        scaled = [
            self._tuned(one.function, one.product, one.values, one.scale[:, None] * _FINER)
            for one in _best(coarse, _REFINED)
        ]
        most = tuning.FUNCTIONS_OF_PRODUCTS
        by_logarithms = [self._changes(one, constant("scale")) for one in _best(scaled, _REFINED)]
        # Logarithms say nothing of the rows near zero, and those may tell a wave from a hump.
        by_squares = sorted(
            by_logarithms[most:], key=lambda changes: min(map(self._squares, changes[:1]), default=np.inf)
        )
        without_scale = [self._changes(one, ONE) for one in _best(unscaled, most // 2)]
        return itertools.chain(*by_logarithms[:most], *by_squares[: most // 2], *without_scale)

    def _changes(self, one: _Tuned, gain: Node) -> list[Change]:
        factor = substitute(power(one.function, number(one.exponent)), {"u": multiply(gain, one.product)})
        by_row = evaluate(factor, self._bench.leaves({"scale": one.scale}))
        return self._times(factor, {"scale": one.scale}, by_row)

    def _squares(self, change: Change) -> float:
        """The sum of the logarithms of the groups' sums of squares, at the best gains."""
        bench, (graph, values) = self._bench, change
        curves = evaluate(graph, bench.leaves(values)) * bench.root_weight
        y = bench.y * bench.root_weight
        gains = (curves * y).sum(axis=1, keepdims=True) / (curves**2).sum(axis=1, keepdims=True)
        return float(np.nan_to_num(np.log(((y - gains * curves) ** 2).sum(axis=1)).sum(), nan=np.inf))

    def _tuned(self, function: Node, product: Node, values: Array, scales: Array) -> _Tuned:
        """At the best of these scales in each group, and the best exponent. `values` are the product's."""
        shapes, degrees = (
            evaluate(function, {"u": values[..., None] * scales[:, None]}),
            _functions()[function],
        )
        logs = np.where(self._weight[..., None] > 0, self._weight[..., None] * np.log(np.abs(shapes)), 0)
        own = self._inverse @ logs
        columns = logs - self._design @ own
        total, along = (self._left.mT @ self._left), (self._left.mT @ columns).mT
        squares = np.einsum("grs,grs->gs", columns, columns)[..., None]
        losses = total - 2 * degrees * along + degrees**2 * squares  # (groups, scales, exponents)
        # Many functions fit alike beside real exponents. The right one leaves those round.
        exponents = self._exponents[..., None] - own[..., None] * degrees
        misses = (exponents - np.round(2 * exponents) / 2)[:, 1:].reshape(
            len(logs), len(self._logs.inputs), -1
        )
        losses += ((self._spread @ misses) ** 2).sum(axis=1).reshape(losses.shape)
        is_real = (shapes > 0).all(axis=1)[..., None] | (degrees % 1 == 0)
        losses = np.log(np.where(is_real & np.isfinite(losses), losses, np.inf).clip(1e-300))
        totals = losses.min(axis=1).sum(axis=0)
        best = totals.argmin()
        scale = scales[np.arange(len(scales)), losses[..., best].argmin(axis=1)]
        return _Tuned(totals[best], function, degrees[best], scale, product, values)

    def _times(self, factor: Node, values: dict[str, Array], by_row: Array) -> list[Change]:
        """The factor times the product of powers that makes up the rest of the target."""
        if not (np.isfinite(by_row).all()):
            return []
        signs = self._signs(by_row)
        by_row = by_row * evaluate(signs, self._bench.columns)
        exponents = self._inverse @ (self._target - finite(self._weight * np.log(np.abs(by_row))))[..., None]
        products = self._logs.roundings(exponents[:, 1:, 0].T, "power")
        known, values = self._known[0], {**self._known[1], **values}
        return [(multiply(signs, product, factor, known), {**values, **more}) for product, more in products]

    def _signs(self, by_row: Array) -> Node:
        """The product of those inputs whose signs decide the target's."""
        bench, signed = self._bench, self._logs.signed

        def agreement(product: Node) -> float:
            signs = np.sign(self._rest) * np.sign(by_row * evaluate(product, bench.columns))
            return np.abs((signs * self._weight).sum(axis=1)).sum()

        choices = (names for size in range(len(signed) + 1) for names in itertools.combinations(signed, size))
        return max((multiply(*map(variable, names)) for names in choices), key=agreement)

    def _product(self, exponents: Array) -> Node:
        pairs = zip(self._logs.inputs, exponents, strict=True)
        return multiply(*[power(variable(name), number(exponent)) for name, exponent in pairs if exponent])

    def _directions(self) -> Array:
        """The exponents of the few products of which the rest of the target is most nearly a function."""
        count = len(self._logs.inputs)
        most = tuning.MOST_DIRECTIONS * tuning.DIRECTION_ROWS // max(self._target.size, tuning.DIRECTION_ROWS)
        best = np.array(list(itertools.islice(_small_exponents(count), most)))
        moves = np.concatenate(
            [np.zeros((1, count), int), np.eye(count, dtype=int), -np.eye(count, dtype=int)]
        )
        for _ in range(_CLIMBS):
            near = (self._likeliest(best)[:, None] + moves).reshape(-1, count)
            near = near[near.any(axis=1)]
            leading = near[np.arange(len(near)), (near != 0).argmax(axis=1)]
            best = np.unique(near // (np.gcd.reduce(near, axis=1) * np.sign(leading))[:, None], axis=0)
        return self._likeliest(best)

    def _likeliest(self, lattice: Array) -> Array:
        left, gains = self._left, np.zeros(len(lattice))
        rows = left.shape[1]
        halves = np.arange(1, min(_WAVES, rows // 4 + 1) + 1)
        waves = np.cos(np.outer(np.arange(rows) + 0.5, halves) * np.pi / rows)
        for group, weight in enumerate(self._weight):
            ranks = (lattice @ self._logs.values[:, group]).argsort(axis=1).argsort(axis=1)
            columns = waves[ranks] * weight[:, None]
            columns -= self._design[group] @ (self._inverse[group] @ columns)
            gram, along = columns.swapaxes(1, 2) @ columns, columns.swapaxes(1, 2) @ left[group]
            gram += (1e-9 * (weight**2).sum() + 1e-300) * np.eye(waves.shape[1])
            gains += (along * np.linalg.solve(gram, along)).sum(axis=(1, 2)) / (left[group] ** 2).sum()
        return lattice[np.argsort(-gains, kind="stable")[: tuning.DIRECTIONS]]


def _small_exponents(count: int) -> Iterator[list[int]]:
    """Of 1, 0 or -1 for each input, with the fewest inputs first. A product stands for its reciprocal too."""
    for size in range(1, count + 1):
        for chosen in itertools.combinations(range(count), size):
            for signs in itertools.product((1, -1), repeat=size - 1):
                exponents = dict(zip(chosen, (1, *signs), strict=True))
                yield [exponents.get(index, 0) for index in range(count)]
