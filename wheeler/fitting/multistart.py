"""Least squares for each group by itself, with no starting values."""

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.kernels.solver import LOSS, THETA
from wheeler.fitting.problem import Pass, Problem
from wheeler.fitting.rows import Rows
from wheeler.fitting.svd import finish_by_svd
from wheeler.forms import Array
from wheeler.models.model import Model
from wheeler.models.sample import evenly_spread

_SCOUTS = 32
_MANY_GROUPS = 2_000


def fit_separately(model: Model, rows: Rows, effort: Effort, starts: Array | None = None) -> Fits:
    problem, (ranked, order, back) = Problem(model, effort), rows.ranked
    if starts is not None:
        starts = starts[order[:, None], problem.order]
    results = (_look if effort.rough else _search)(problem, ranked, effort, starts)
    fits = problem.fits(results[back], rows)
    if effort.exacting and not (model.bounds or model.fixed or effort.forbid_poles):
        finish_by_svd(problem.form, rows, fits)
    return fits


def _search(problem: Problem, rows: Rows, effort: Effort, starts: Array | None) -> Array:
    """A few groups scout widely, all start from what those found, and any that stand out try again.

    So a local minimum in one group is not charged to the form, and the cost of a wide search is paid once.
    """
    theta = slice(THETA, THETA + len(problem.order))
    budget = int(effort.draws * min(problem.nonlinear, 6) ** 2)
    seen = 128 * min(max(32 // len(rows), 1), 8 if effort.exacting else 2)
    steps = 30 + int(effort.patience * (70 + 2000 / len(rows)))
    finish = Pass(rows=seen, final_steps=steps, choose_branch=int(not effort.keep_branch))
    if not budget:
        return problem.solve(rows, finish, starts)

    scouts = evenly_spread(len(rows), _SCOUTS)
    wide = Pass(attempts=max(1, budget // len(scouts)), rows=seen)
    found = problem.solve(rows[scouts], wide, None if starts is None else starts[scouts])
    donors = found[np.argsort(_unexplained(found, rows[scouts])), theta]

    many = len(rows) > _MANY_GROUPS
    if len(scouts) == len(rows):
        starts = found[:, theta]
    everyone = finish._replace(attempts=int(len(scouts) < len(rows) and not many))
    results = problem.solve(rows, everyone, starts, donors[: 6 if many else None])

    shares = _unexplained(results, rows)
    typical = np.median(shares)
    doubtful = np.flatnonzero(shares > max(typical * (1 + 6 / np.sqrt(np.median(rows.sizes))), 1e-24))
    if len(doubtful):
        plenty = max(2 * budget, 16 * problem.nonlinear)
        harder = finish._replace(attempts=max(2, min(plenty // len(doubtful), plenty // 8)))
        again = problem.solve(rows[doubtful], harder, results[doubtful, theta], donors)
        better = again[:, LOSS] < results[doubtful, LOSS]
        results[doubtful[better]] = again[better]
    return results


def _unexplained(results: Array, rows: Rows) -> Array:
    return results[:, LOSS] / np.maximum(rows.total / rows.scale, 1e-24)


def _look(problem: Problem, rows: Rows, effort: Effort, starts: Array | None) -> Array:
    """A rough fit, in one pass. Each group's loss is that of the rows seen."""
    seen, lone = rows_seen(rows.sizes), 1 + (len(rows) == 1)  # A lone group has none to lend it constants.
    if starts is None:
        return problem.solve(rows, Pass(attempts=2 * problem.nonlinear * lone, rows=seen))
    if effort.draws:
        return problem.solve(
            rows, Pass(lone, probes=4, steps=12, rows=seen, tolerance=1e-3, drawing=2), starts
        )
    donors = starts[~np.isnan(starts).any(axis=1)]
    return problem.solve(rows, Pass(rows=seen, steps=40, tolerance=1e-7, choose_branch=1), starts, donors)


def rows_seen(sizes: np.ndarray) -> int:
    """The most rows of each group that a rough fit looks at."""
    return 256 if len(sizes) < 3 else 64 if min(sizes.tolist()) <= 64 else 128
