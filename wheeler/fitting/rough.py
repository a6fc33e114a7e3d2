"""A rough fit for a search's screen: one pass, on a few rows of each group."""

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.gaps import off_the_gaps
from wheeler.fitting.kernels.solver import LOSS, THETA
from wheeler.fitting.problem import Pass, Problem, prepare
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Form
from wheeler.models.model import Model
from wheeler.models.sample import Sample


def rough_fit(form: Form, sample: Sample, effort: Effort, starts: Array | None) -> tuple[Array, Array]:
    """Each group's constants, and its sum of squares on the rows seen, which is infinite if nothing fits."""
    prepare()
    problem, rows = Problem(Model(form), effort), Rows.of(sample)
    results = _solve(problem, rows, starts)
    if results[worst := results[:, LOSS].argmax(), LOSS] == np.inf:
        moved = off_the_gaps(problem.model, sample, np.array([worst]))
        results = results if moved is None else _solve(problem, Rows.of(moved), starts)
    columns = [THETA + problem.order.index(j) for j in range(len(problem.order))]
    return results.take(columns, axis=1), results[:, LOSS] * rows.scale


def _solve(problem: Problem, rows: Rows, starts: Array | None) -> Array:
    (rows, order, back), donors = rows.ranked, None
    seen, lone = rows_seen(rows.sizes), 1 + (len(rows) == 1)  # A lone group has none to lend it constants.
    if starts is None:
        return problem.solve(rows, Pass(2 * problem.nonlinear * lone, rows=seen)).take(back, axis=0)
    starts = starts.take(order, axis=0).take(problem.order, axis=1)
    if problem.effort.draws:
        work = Pass(lone, probes=4, steps=12, rows=seen, tolerance=1e-3, drawing=2)
    else:
        work = Pass(rows=seen, steps=40, tolerance=1e-7, choose_branch=1)
        donors = starts[~np.isnan(starts).any(axis=1)]
    return problem.solve(rows, work, starts, donors).take(back, axis=0)


def rows_seen(sizes: np.ndarray) -> int:
    """The most rows of each group that a rough fit looks at."""
    return 256 if len(sizes) < 3 else 64 if min(sizes.tolist()) <= 64 else 128
