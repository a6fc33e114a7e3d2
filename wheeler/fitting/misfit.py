"""Signs in the residuals that a group has a better fit than the one found."""

import numpy as np

from wheeler.fitting.kernels.solver import LOSS
from wheeler.fitting.problem import Problem
from wheeler.fitting.rows import Rows
from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask

SLIGHT, GRAVE = 2.0, 4.5  # Degrees of doubt, in standard deviations.
_EXACT = 1e-18  # A smaller share unexplained is rounding error.
_ROWS = 8_192  # Residuals are read on about so many rows, but on at least 128 of each group.


def unexplained(results: Array, rows: Rows) -> Array:
    """The share of each group's variation that its fit leaves."""
    return results[:, LOSS] / np.maximum(rows.total / rows.scale, 1e-24)


class Misfit:
    """Judges the solver's results for these rows. Call `update` when some of them change."""

    def __init__(self, problem: Problem, rows: Rows, results: Array):
        self.problem, self.rows, self.results = problem, rows, results
        self.spare = np.maximum(rows.sizes - len(problem.order) + len(problem.model.fixed), 0)
        self.most = max(128, _ROWS // len(rows))
        self.serial = np.zeros(len(rows))  # The correlation of neighbouring residuals, along the worst input.
        self.update(np.arange(len(rows)))

    @np.errstate(all="ignore")
    def update(self, groups: Indices) -> None:
        problem = self.problem
        for alike, table in self.rows[groups].tables(self.most):
            some, X, y, weight = groups[alike], table[:-2], table[-2], table[-1]
            predicted = problem.evaluate(problem.form.graph, X, self.results[some, problem.theta])
            residuals = (y - predicted) * weight
            firsts, products = np.arange(0, y.size, y.shape[1])[:, None], np.zeros(len(y))
            for x in X:
                along = residuals.take(firsts + np.where(weight > 0, x, np.inf).argsort(axis=1))
                products = np.fmax(products, np.einsum("gi,gi->g", along[:, 1:], along[:, :-1]))
            serial = products / np.einsum("gi,gi->g", residuals, residuals)
            self.serial[some] = np.where(serial > 0, serial, 0.0)

    @property
    def structure(self) -> Array:
        """The serial correlation, in standard deviations of what independent noise gives."""
        return self.serial * np.sqrt(np.minimum(self.rows.sizes, self.most))

    @np.errstate(all="ignore")
    def doubts(self) -> Array:
        """For each group, the strongest sign that its fit is unfinished."""
        shares = unexplained(self.results, self.rows)
        # The standard is a good group and not the median, since most may be wrong. Honest groups differ in
        # their noise too, however many rows they have.
        good = max(np.sort(shares)[len(shares) // 4], _EXACT)
        worse = np.log(shares / good) / np.sqrt(4 / self.spare + 0.05)
        doubts = np.fmax(np.fmax(worse, self.structure), (shares > 0.5) * (GRAVE + shares))
        return np.where(np.isinf(shares), SLIGHT, doubts * ((shares > _EXACT) & (self.spare > 0)))

    @np.errstate(all="ignore")
    def has_idle_term(self) -> Mask:
        """Whether some frequency moves the curve by little more than it would if fitted to noise."""
        problem, results = self.problem, self.results
        idle, theta = np.zeros(len(results), bool), results[:, problem.theta]
        for j, name in enumerate(problem.plan.tape.linear):
            if name in problem.amplitudes:
                explained = theta[:, j] ** 2 * problem.diagonal(results)[:, j]
                idle |= explained * self.spare < 40 * results[:, LOSS]
        return idle

    @np.errstate(all="ignore")
    def unfinished(self) -> Mask:
        """The groups to flag as badly fitted: they leave much in a pattern, or ten times what others do."""
        shares = unexplained(self.results, self.rows)
        judged = np.isfinite(shares) & (shares > 1e-12) & (self.spare > 0)
        patterned = (shares > 0.2) & (self.serial > 0.5) & (self.structure > 3.5)
        sizes = np.array([shares * self.rows.sizes, self.results[:, LOSS] * self.rows.scale]) / self.spare
        ratio = (sizes / np.sort(sizes)[:, (len(shares) - 1) // 2, None]).min(axis=0)
        return judged & (patterned | (ratio > 10 + 200 / self.spare))
