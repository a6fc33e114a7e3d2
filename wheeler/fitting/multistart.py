"""Least squares for each group by itself, with no starting values."""

import statistics

import numpy as np

from wheeler.fitting.aliases import prefer_low_frequencies
from wheeler.fitting.alignment import align_branches
from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.kernels.solver import LOSS
from wheeler.fitting.misfit import unexplained
from wheeler.fitting.problem import Pass, Problem
from wheeler.fitting.rows import Rows
from wheeler.fitting.scans import Scanner
from wheeler.fitting.svd import finish_by_svd
from wheeler.forms import Array
from wheeler.forms.system import System
from wheeler.models.model import Model
from wheeler.models.sample import evenly_spread

_SCOUTS = 32
_MANY_GROUPS = 2_000


def fit_separately(model: Model, rows: Rows, effort: Effort, starts: Array | None = None) -> Fits:
    if isinstance(model.form, System):
        from wheeler.fitting.dynamics.shooting import fit_trajectories

        return fit_trajectories(model, rows, effort, starts)
    ranked, order, back = rows.ranked
    wishes = typical(starts) if starts is not None and effort.keep_branch and effort.is_full else None
    problem = Problem(model, effort, wishes)
    if starts is not None:
        starts = starts[order[:, None], problem.order]

    # Few groups can afford many steps, unless they have many rows and many other forms are waiting.
    load = max(len(rows), rows.sizes.sum() / 256 * effort.hurried)
    finish = Pass(
        rows=128 * min(max(32 // len(rows), 1), 8 if effort.exacting else 2),
        final_steps=30 + int(effort.patience * (70 + 2000 / load)),
        choose_branch=int(effort.is_full or not effort.keep_branch),
    )
    results, unfinished = _search(problem, ranked, finish, starts), np.zeros(len(rows), bool)
    if effort.is_full:
        scanner = Scanner(problem, ranked, results, finish)
        if problem.nonlinear:
            scanner.run()
            prefer_low_frequencies(problem, ranked, results, finish._replace(rows=2048))
            # A twin shows in a few rows, unless the fit itself was hard to find.
            finish = finish._replace(rows=2048 if scanner.has_paid or len(rows) <= _SCOUTS else 64)
            align_branches(problem, ranked, results, finish)
        unfinished = scanner.misfit.unfinished()
    fits = problem.fits(results[back], rows)
    fits.unfinished[:] = unfinished[back]
    if effort.exacting and not (model.bounds or model.fixed or model.penalties or effort.forbid_poles):
        finish_by_svd(problem.form, rows, fits)
    return fits


def typical(theta: Array) -> Array:
    """Each constant's median over the groups that have a value for it."""
    return np.sort(theta, axis=0)[np.isfinite(theta).sum(axis=0) // 2, np.arange(theta.shape[1])]


def _search(problem: Problem, rows: Rows, finish: Pass, starts: Array | None) -> Array:
    """Multistart: a few groups (the scouts) try many starts, and all start from what those found."""
    budget = int(problem.effort.draws * min(problem.nonlinear, 6) ** 2)
    if not budget:
        return problem.solve(rows, finish, starts)

    scouts = evenly_spread(len(rows), _SCOUTS)
    has_scans = problem.effort.is_full and len(rows) > _SCOUTS  # Others' fits will expose a scout's bad one.
    wide = Pass(attempts=max(1, budget // len(scouts) // (1 + has_scans)), rows=finish.rows)
    found = problem.solve(rows[scouts], wide, None if starts is None else starts[scouts])
    donors = found[np.argsort(unexplained(found, rows[scouts])), problem.theta]

    many, is_full = len(rows) > _MANY_GROUPS, problem.effort.is_full
    if len(scouts) == len(rows):
        results = problem.solve(rows, finish, found[:, problem.theta], donors)
    elif many or (is_full and _lending_serves(problem, rows[scouts], found, wide)):
        results = problem.solve(rows, finish, starts, donors[: 6 if many else 12])
    else:
        results = problem.solve(rows, finish._replace(attempts=1), starts, donors)
    if is_full:
        return results  # The scans come next.

    # Any that stand out try again, so that a local minimum in one group is not charged to the form.
    shares = unexplained(results, rows)
    doubtful = np.flatnonzero(shares > max(_middle(shares) * (1 + 6 / _middle(rows.sizes) ** 0.5), 1e-24))
    if len(doubtful):
        plenty = max(2 * budget, 16 * problem.nonlinear)
        harder = finish._replace(attempts=max(2, min(plenty // len(doubtful), plenty // 8)))
        again = problem.solve(rows[doubtful], harder, results[doubtful, problem.theta], donors)
        better = again[:, LOSS] < results[doubtful, LOSS]
        results[doubtful[better]] = again[better]
    return results


def _middle(values: np.ndarray) -> float:
    """The median, in a tenth of the time that NumPy takes over a few values."""
    return statistics.median(values.tolist())


def _lending_serves(problem: Problem, scouts: Rows, found: Array, wide: Pass) -> bool:
    """Whether the scouts fit as well from others' constants as they did by searching."""
    lent = problem.solve(scouts[4:], wide._replace(attempts=0), None, found[:4, problem.theta])
    return bool((lent[:, LOSS] <= 1.01 * found[4:, LOSS] + 1e-20).all())
