"""Least squares for one form on many groups, with no starting values."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wheeler.fitting.delicate import polish
from wheeler.fitting.kernels.solver import CONVERGED, FOURTH_MOMENT, LOSS, POLE, THETA
from wheeler.fitting.problem import Bounds, Effort, Problem, prepare
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Form

PROPOSED = 0.05  # The thoroughness for a proposer's form, which is one of many.
_SCOUTS = 32
_MANY_GROUPS = 2_000


@dataclass(frozen=True)
class Strategy:
    """How to look for constants."""

    thoroughness: float = 1.0  # Scales the number of starts. At 0, the given starts are only refined.
    bounds: Bounds | None = None
    forbid_poles: bool = False  # Refuse constants that put a pole among a group's rows.
    keep_labels: bool = False  # Leave signs and the order of like terms as the starts have them.
    seed: int = 0
    jobs: int = 1
    deadline: float = np.inf  # By time.time(). A slow evaluation raises TimeoutError once past it.


@dataclass(frozen=True)
class Fits:
    """One entry per group, with constants in the form's order. With no finite fit, the loss is infinite."""

    theta: Array
    loss: Array  # The weighted sum of squared residuals.
    gram: Array  # A'WA, where A is the Jacobian with the residuals as one more column.
    kurtosis: Array  # Of the weighted residuals.
    converged: NDArray[np.bool_]
    pole: NDArray[np.bool_]  # A denominator changes sign among the rows.


def fit_groups(form: Form, rows: Rows, strategy: Strategy, starts: Array | None = None) -> Fits:
    """Give each group its own constants. `starts` has a row per group, with NaN for those not known."""
    prepare()
    problem = Problem(form.graph, form.inputs, strategy.bounds, strategy.forbid_poles)
    if starts is not None:
        starts = starts[:, [form.constants.index(name) for name in problem.order]]
    results = _search(problem, rows, strategy, starts)

    theta, gram = problem.places(form.constants)
    with np.errstate(all="ignore"):
        fits = Fits(
            theta=results[:, theta],
            loss=results[:, LOSS] * rows.scale,
            gram=results[:, gram] * rows.scale[:, None, None],
            kurtosis=rows.sizes * results[:, FOURTH_MOMENT] / results[:, LOSS] ** 2,
            converged=results[:, CONVERGED] > 0,
            pole=results[:, POLE] > 0,
        )
    if strategy.thoroughness >= 1 and not (strategy.bounds or strategy.forbid_poles):
        polish(form, rows, fits.theta, fits.loss, fits.gram)
    return fits


def _search(problem: Problem, rows: Rows, strategy: Strategy, starts: Array | None) -> Array:
    """A few groups scout widely, all start from what those found, and any that stand out try again.

    So a local minimum in one group is not charged to the form, and the cost of a wide search is paid once.
    """
    theta = slice(THETA, THETA + len(problem.order))
    budget = int(strategy.thoroughness * 40 * min(problem.nonlinear, 6) ** 2)
    sample = 128 * min(max(32 // len(rows), 1), 8 if strategy.thoroughness >= 1 else 2)
    steps = 30 + int(min(strategy.thoroughness or 1, 1) * (70 + 2000 / len(rows)))
    finish = Effort(sample=sample, polish=steps, usual=int(not strategy.keep_labels))
    if not budget:
        return problem.solve(rows, finish, starts, None, strategy.seed, strategy.jobs)

    scouts = np.linspace(0, len(rows) - 1, min(len(rows), _SCOUTS)).astype(int)
    wide = Effort(attempts=max(1, budget // len(scouts)), sample=sample)
    found = problem.solve(rows[scouts], wide, None if starts is None else starts[scouts], None, strategy.seed)
    donors = found[np.argsort(_unexplained(found, rows[scouts])), theta]
    many = len(rows) > _MANY_GROUPS
    if len(scouts) == len(rows):
        starts = found[:, theta]
    effort = finish._replace(attempts=int(len(scouts) < len(rows) and not many))
    results = problem.solve(
        rows, effort, starts, donors[: 6 if many else None], strategy.seed + 1, strategy.jobs
    )

    shares = _unexplained(results, rows)
    typical = np.median(shares)
    doubtful = np.flatnonzero(shares > max(typical * (1 + 6 / np.sqrt(np.median(rows.sizes))), 1e-24))
    if len(doubtful):
        plenty = max(2 * budget, 16 * problem.nonlinear)
        effort = finish._replace(attempts=max(2, min(plenty // len(doubtful), plenty // 8)))
        again = problem.solve(
            rows[doubtful], effort, results[doubtful, theta], donors, strategy.seed + 2, strategy.jobs
        )
        better = again[:, LOSS] < results[doubtful, LOSS]
        results[doubtful[better]] = again[better]
    return results


def _unexplained(results: Array, rows: Rows) -> Array:
    return results[:, LOSS] / np.maximum(rows.total / rows.scale, 1e-24)
