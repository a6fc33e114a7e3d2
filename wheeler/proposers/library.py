"""The terms that a scan of residuals chooses among, with their values on the workbench's rows."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node, evaluate, parse
from wheeler.forms.graph import ONE, complexity, constant, substitute, variable
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Workbench, finite

INNER = "inner constant"  # No identifier, so no form has it.

# Terms with no constant of their own, of one input or of two.
PLAIN = (
    "x", "1/x", "x**2", "1/x**2", "x**3", "sqrt(x)", "1/sqrt(x)", "abs(x)",
    "log(x)", "log(1 + abs(x))", "sin(x)", "cos(x)", "exp(x)", "exp(-x)",
    "x*z", "x/z", "z/x", "1/(x*z)", "x**2/z**2", "z**2/x**2", "(x - z)**2", "(x + z)**2",
    "cos(x - z)", "cos(x + z)", "sin(x - z)", "cos(x*z)", "sin(x*z)",
)  # fmt: skip
# Functions with a constant inside, and the values to try, in units that give `u` a range of 1.
_SIZES = np.geomspace(0.3, 60, 12)
_RATES = np.concatenate([-_SIZES[::-1], _SIZES[:5]])
_FREQUENCIES = np.concatenate([[0.4, 0.7, 1, 1.4, 2], np.arange(3, 64, 1.5)])
SHAPES = {
    "exp(a*u)": _RATES,
    "1 - exp(a*u)": _RATES,
    "1/(1 + a*u)": np.concatenate([[-0.9, -0.7, -0.4], _SIZES]),
    "log(1 + a*u)": _SIZES,
    "tanh(a*u)": _SIZES[2:],
    "sin(a*u)": _FREQUENCIES,
    "cos(a*u)": _FREQUENCIES,
}
# What `u` may be: the input, a power of it, or a logarithm. All but the first get only the gentler values.
ARGUMENTS = ("x", "abs(x)", "x**2", "sqrt(x)", "1/x", "log(1 + abs(x))", "x**3", "x**4", "log(x)")
_GENTLE = 13
_EXPONENTS = np.array([-1.5, -0.7, -0.3, 0.2, 0.35, 0.7, 1.3, 1.6, 2.5, 4, 6, 9])


class Term(NamedTuple):
    node: Node
    inner: Array = np.ones(1)  # The values to try for its constant, if it has one.


class ScoreTests(NamedTuple):
    """What each column would do, by group, direction and column."""

    shares: Array  # Of the residuals' sum of squares that it explains.
    weights: Array
    inner: Array  # Its inner constant, which may lie between its own and the next column's.


class Library:
    """Term i has a column for each value of its inner constant: from `firsts[i]` to `firsts[i + 1]`."""

    def __init__(self, space: Space):
        bench = space.tool(Workbench)
        leaves = {name: column[..., None] for name, column in bench.columns.items()}
        room = min(tuning.LIBRARY_COLUMNS, tuning.LIBRARY_CELLS // bench.y.size)
        terms, blocks = dict[Node, Term](), []
        for node, inner in _terms(bench):
            block = evaluate(node, leaves | {INNER: inner}) + np.zeros_like(bench.y)[..., None]
            usable = np.isfinite(block**2).all(axis=(0, 1)) & block.any(axis=(0, 1))
            if usable.any() and node not in terms:
                terms[node] = Term(node, inner[usable])
                blocks.append(block[..., usable])
                if (room := room - usable.sum()) < 0:
                    break
        self.terms = list(terms.values())
        self.firsts = np.cumsum([0, *(len(term.inner) for term in self.terms)])
        self.complexities = np.array([complexity(node) for node in terms])
        self.has_inner = np.array([bool(node.constants) for node in terms])
        self._values = np.concatenate(blocks, axis=2)  # (groups, rows, columns)
        self._inner = np.concatenate([term.inner for term in self.terms])
        self._paired = np.setdiff1d(np.arange(self.firsts[-1]), self.firsts - 1)  # The same term comes next.
        self._squares = self._values**2
        self._crossed = self._values[..., self._paired] * self._values[..., self._paired + 1]

    def score_tests(self, directions: Array, basis: Array, residuals: Array) -> ScoreTests:
        """Regresses the residuals on each direction times each column, beyond what the basis spans."""
        groups, count, rows = directions.shape
        sizes = np.abs(directions).max(axis=2, keepdims=True)
        directions = directions / sizes
        vectors = np.concatenate([residuals[:, None], basis.swapaxes(1, 2)], axis=1)
        products = (vectors[:, :, None] * directions[:, None]).reshape(groups, -1, rows) @ self._values
        products = products.reshape(groups, len(vectors[0]), count, -1)
        along, known = products[:, 0], products[:, 1:]
        whole = directions**2 @ self._squares
        beyond = np.maximum(whole - _inner_products(known, known), 1e-13 * whole)
        weights, inner = along / beyond, np.broadcast_to(self._inner, along.shape).copy()
        explained = weights * along

        # A blend of two neighbouring columns stands for an inner constant between theirs.
        low, high = np.s_[..., self._paired], np.s_[..., self._paired + 1]
        cross = directions**2 @ self._crossed - _inner_products(known[low], known[high])
        both = beyond[low] * beyond[high]
        determinant = np.maximum(both - cross**2, 1e-12 * both)
        first = (along[low] * beyond[high] - along[high] * cross) / determinant
        second = (along[high] * beyond[low] - along[low] * cross) / determinant
        for table, blended in (
            (explained, first * along[low] + second * along[high]),
            (weights, first + second),
            (inner, (first * inner[low] + second * inner[high]) / (first + second)),
        ):
            table[low] = np.where(first * second > 0, blended, table[low])
        shares = finite(explained / (residuals**2).sum(axis=1)[:, None, None]).clip(0, 1)
        return ScoreTests(shares, weights / sizes, inner)


def _inner_products(first: Array, second: Array) -> Array:
    return np.einsum("gkdc,gkdc->gdc", first, second)


def _placed(formula: str, bench: Workbench) -> Iterator[Node]:
    """The formula on each input, or pair of inputs. One that is never negative needs no abs."""
    inputs, count = bench.inputs[: tuning.LIBRARY_INPUTS], 1 + ("z" in formula)
    templates = [parse(text, "xz").graph for text in (formula.replace("abs", ""), formula)]
    for chosen in itertools.combinations(inputs, count):
        leaves = dict(zip("xz", map(variable, chosen), strict=False))
        yield substitute(templates[int(bench.columns[chosen[0]].min() < 0)], {"a": constant(INNER)} | leaves)


def _terms(bench: Workbench) -> Iterator[Term]:
    """The plainest first, since with many inputs there is no room for all."""
    yield Term(ONE)
    for formula in PLAIN:
        yield from map(Term, _placed(formula, bench))
    for formula in ("x**a", "abs(x)**a"):
        yield from (Term(node, _EXPONENTS) for node in _placed(formula, bench))
    shapes = {parse(formula, "u").graph: grid for formula, grid in SHAPES.items()}
    for formula in ARGUMENTS:
        for (shape, grid), argument in itertools.product(shapes.items(), _placed(formula, bench)):
            sizes = np.abs(evaluate(argument, bench.columns))
            node = substitute(shape, {"a": constant(INNER), "u": argument})
            yield Term(node, (grid if formula == "x" else grid[np.abs(grid) < _GENTLE]) / sizes.max())
