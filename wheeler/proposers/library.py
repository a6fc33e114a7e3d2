"""The terms that a scan of residuals chooses among, with their values on the workbench's rows."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node, evaluate, parse
from wheeler.forms.graph import ONE, complexity, constant, substitute, variable
from wheeler.proposers.space import Space
from wheeler.proposers.workbench import Workbench

INNER = "inner constant"  # No identifier, so no form has it.

# Terms with no constant of their own. Both kinds are also multiplied in pairs, the powers first.
POWERS = ("x", "1/x", "x**2", "1/x**2", "x**3", "sqrt(x)")
OTHERS = ("1/sqrt(x)", "log(x)", "abs(x)", "sin(x)", "cos(x)", "exp(x)", "exp(-x)", "log(1 + abs(x))")
OF_TWO = ("(x - z)**2", "(x + z)**2", "cos(x - z)", "cos(x + z)", "sin(x - z)", "cos(x*z)", "sin(x*z)")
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
# What `u` may be. A function of a function is rarer, so it comes last, and is tried for slow waves alone.
ARGUMENTS = ("x", "abs(x)", "x**2", "sqrt(x)", "1/x", "log(1 + abs(x))", "x**4")
_EXPONENTS = np.array([-1.5, -0.7, -0.3, 0.2, 0.35, 0.7, 1.3, 1.6, 2.5, 4, 6, 9])


class Term(NamedTuple):
    node: Node
    inner: Array = np.ones(1)  # The values to try for its constant, if it has one.


class Library:
    """`values` is (groups, rows, columns). Term i has the columns from `firsts[i]` to `firsts[i + 1]`."""

    def __init__(self, space: Space):
        bench = space.tool(Workbench)
        self.terms, blocks, count = list[Term](), [], 0
        seen = set()
        leaves = {name: column[..., None] for name, column in bench.columns.items()}
        with np.errstate(all="ignore"):
            for term in _terms(bench):
                block = evaluate(term.node, leaves | {INNER: term.inner}) + np.zeros_like(bench.y)[..., None]
                usable = np.isfinite(block**2).all(axis=(0, 1)) & block.any(axis=(0, 1))
                mark = term.node
                if usable.any() and mark not in seen:
                    seen.add(mark)
                    self.terms.append(Term(term.node, term.inner[usable]))
                    blocks.append(block[..., usable])
                    count += usable.sum()
                if count > min(tuning.LIBRARY_COLUMNS, tuning.LIBRARY_CELLS // bench.y.size):
                    break
        self.firsts = np.cumsum([0, *(len(term.inner) for term in self.terms)])
        self.values = np.concatenate(blocks, axis=2)
        self.squares = self.values**2
        self.inner = np.concatenate([term.inner for term in self.terms])
        self.neighbours = np.setdiff1d(np.arange(count), self.firsts - 1)  # Followed by the same term.
        self.crossed = self.values[..., self.neighbours] * self.values[..., self.neighbours + 1]
        self.complexities = np.array([complexity(term.node) for term in self.terms])
        self.has_inner = np.array([bool(term.node.constants) for term in self.terms])


def _placed(formula: str, bench: Workbench, ordered: bool = False) -> Iterator[Node]:
    """The formula on each input, or pair of inputs. One that is never negative needs no abs."""
    inputs, count = bench.inputs[: tuning.LIBRARY_INPUTS], 1 + ("z" in formula)
    templates = [parse(text, "xz").graph for text in (formula.replace("abs", ""), formula)]
    for chosen in (itertools.permutations if ordered else itertools.combinations)(inputs, count):
        leaves = dict(zip("xz", map(variable, chosen), strict=False))
        yield substitute(templates[int(bench.columns[chosen[0]].min() < 0)], {"a": constant(INNER)} | leaves)


def _terms(bench: Workbench) -> Iterator[Term]:
    """The plainest first, since with many inputs there is no room for all."""
    yield Term(ONE)
    for formula in (*POWERS, *OTHERS, "x*z", "1/(x*z)", *OF_TWO[:3]):
        yield from map(Term, _placed(formula, bench))
    for formula in ("x/z", "x**2/z**2"):
        yield from map(Term, _placed(formula, bench, ordered=True))
    for formula in OF_TWO[3:]:
        yield from map(Term, _placed(formula, bench))
    for formula in ("x**a", "abs(x)**a"):
        yield from (Term(node, _EXPONENTS) for node in _placed(formula, bench))
    shapes = {parse(formula, "u").graph: grid for formula, grid in SHAPES.items()}
    for formula in ARGUMENTS:
        for (shape, grid), argument in itertools.product(shapes.items(), _placed(formula, bench)):
            sizes = np.abs(evaluate(argument, bench.columns))
            node = substitute(shape, {"a": constant(INNER), "u": argument})
            yield Term(node, (grid if formula == "x" else grid[np.abs(grid) < 13]) / sizes.max())
