"""Laws that are a product of powers, or such a product times a function of another, from logarithms.

The logarithm of the first kind is linear in those of the inputs. That of the second departs from it along
just one direction, which is looked for among all small whole exponents, whatever the function may be.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from wheeler import tuning
from wheeler.forms import OPERATORS, Array, Node, evaluate, parse
from wheeler.forms.graph import constant, multiply, number, power, substitute, variable
from wheeler.proposers.exponents import Logarithms
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Change, Workbench

# Each may be raised to any power, in halves.
FUNCTIONS = (
    "1 + u", "1 - u", "exp(u)", "1 - exp(-u)", "exp(u) - 1", "1 + exp(u)", "log(u)", "log(1 + u)",
    "tanh(u)", "cosh(u)", "sinh(u)", "arctan(u)", "arcsin(u)", "sin(u)", "cos(u)",
)  # fmt: skip
_SCALES = np.geomspace(0.02, 30, 48)  # Of the median of `u`.
_DEGREES = np.array([1, -1, 2, -2, 0.5, -0.5, 1.5, -1.5, 3, -3, 4, -4])
_WAVES = 10  # Cosines of a product's rank, which together stand for any function of it.


class Products:
    """Weighted regression of the target's logarithm on the inputs', in each group."""

    @np.errstate(all="ignore")
    def __init__(self, space: Space):
        self._bench, self._logs = bench, logs = space.tool(Workbench), space.tool(Logarithms)
        # A row's precision in the logarithm, but no few rows may outweigh the rest.
        precision = np.abs(bench.y * bench.root_weight)
        self._weight = np.minimum(precision, np.quantile(precision, 0.8, axis=1, keepdims=True))
        self._target = self._weight * np.log(np.abs(bench.y) + (bench.y == 0))
        design = np.stack([np.ones_like(bench.y), *logs.values], axis=2) * self._weight[..., None]
        self._design, self._inverse = design, np.linalg.pinv(design)

    def power_laws(self) -> list[Change]:
        return self._times(number(1), {}, np.ones_like(self._target))

    def functions_of_products(self) -> Iterator[Change]:
        """The likeliest few, each with the scale at which the function fits best."""
        bench, found, left = self._bench, [], self._beyond(self._target[..., None])
        functions = [
            parse(formula, "u").graph
            for formula in FUNCTIONS
            if formula[:6] != "arcsin" or "arcsin" in OPERATORS
        ]
        for direction, degree in itertools.product(self._directions(), (1, -1, 2, -2)):
            product = self._product(degree * direction)
            values = evaluate(product, bench.columns)
            scales = _SCALES / np.median(np.abs(values), axis=1, keepdims=True)
            for function in functions:
                shapes = evaluate(function, {"u": values[..., None] * scales[:, None]})
                columns = self._beyond(self._weight[..., None] * np.log(np.abs(shapes)))
                along, squares = (columns * left).sum(axis=1), (columns**2).sum(axis=1)
                is_real = (shapes > 0).all(axis=1)[..., None] | (_DEGREES % 1 == 0)
                losses = (
                    _DEGREES * (_DEGREES * squares[..., None] - 2 * along[..., None])
                    + (left**2).sum(axis=1)[..., None]
                )
                losses = np.log(np.where(is_real & np.isfinite(losses), losses.clip(1e-300), np.inf))
                best = (
                    losses.min(axis=1).sum(axis=0).argmin()
                )  # All groups have one exponent, and their own scales.
                scale = np.take_along_axis(scales, losses[..., best].argmin(axis=1, keepdims=True), 1)
                factor = substitute(
                    power(function, number(_DEGREES[best])), {"u": multiply(constant("scale"), product)}
                )
                found.append((losses[..., best].min(axis=1).sum(), factor, scale))
        for _, factor, scale in sorted(found, key=lambda one: one[0])[: tuning.FUNCTIONS_OF_PRODUCTS]:
            yield from self._times(
                factor, {"scale": scale[:, 0]}, evaluate(factor, bench.columns | {"scale": scale})
            )

    def _times(self, factor: Node, values: dict[str, Array], by_row: Array) -> list[Change]:
        """The factor times the product of powers that makes up the rest of the target."""
        if not (self._logs.inputs and np.isfinite(by_row).all() and by_row.all()):
            return []
        signs = self._signs(by_row)
        by_row = by_row * evaluate(signs, self._bench.columns)
        exponents = self._inverse @ (self._target - self._weight * np.log(np.abs(by_row)))[..., None]
        products = self._logs.roundings(exponents[:, 1:, 0].T, "power")
        return [(multiply(signs, product, factor), values | more) for product, more in products]

    def _signs(self, by_row: Array) -> Node:
        """The product of those inputs whose signs decide the target's."""
        bench, signed = self._bench, self._logs.signed

        def agreement(product: Node) -> float:
            signs = np.sign(bench.y) * np.sign(by_row * evaluate(product, bench.columns))
            return np.abs((signs * self._weight).sum(axis=1)).sum()

        choices = (names for size in range(len(signed) + 1) for names in itertools.combinations(signed, size))
        return max((multiply(*map(variable, names)) for names in choices), key=agreement)

    def _beyond(self, columns: Array) -> Array:
        """What no product of powers explains."""
        return columns - self._design @ (self._inverse @ columns)

    def _product(self, exponents: Array) -> Node:
        pairs = zip(self._logs.inputs, exponents, strict=True)
        return multiply(*[power(variable(name), number(exponent)) for name, exponent in pairs if exponent])

    def _directions(self) -> Array:
        """The exponents of the few products of which the rest of the target is most nearly a function."""
        count = len(self._logs.inputs)
        lattice = np.array(list(itertools.islice(_small_exponents(count), tuning.MOST_DIRECTIONS)), float)
        left, gains = self._beyond(self._target[..., None]), np.zeros(len(lattice))
        rows = left.shape[1]
        waves = np.cos(
            np.outer(np.arange(rows) + 0.5, np.arange(1, min(_WAVES, rows // 4 + 1) + 1)) * np.pi / rows
        )
        for group, weight in enumerate(self._weight if count else ()):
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
