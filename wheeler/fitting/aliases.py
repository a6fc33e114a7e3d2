"""On evenly spaced rows, many frequencies fit equally well. The lowest is the one that is meant."""

import numpy as np

from wheeler.fitting.kernels.solver import LOSS
from wheeler.fitting.problem import Pass, Problem
from wheeler.fitting.rows import Rows
from wheeler.forms import Array


@np.errstate(all="ignore")
def prefer_low_frequencies(problem: Problem, rows: Rows, results: Array, finish: Pass) -> None:
    """Where an angle turns by more than half a circle from row to row, try its slowest alias, in place."""
    phases = [problem.names.index(name) for name in problem.plan.phases]
    for name, (angle, degree) in problem.plan.frequencies.items():
        j, theta, turn = problem.names.index(name), results[:, problem.theta], np.zeros(len(rows))
        if name in problem.model.fixed or np.isfinite(problem.wishes[j]):
            continue
        for alike, table in rows.tables(4096):
            gaps = np.diff(np.sort(problem.evaluate(angle, table, theta[alike])))
            turn[alike] = gaps.min(axis=1, where=gaps > 1e-4, initial=np.inf)
        if not len(fast := np.flatnonzero((np.pi < turn) & (turn < np.inf))):
            continue
        starts, slowest = theta[fast], np.abs((turn[fast] + np.pi) % (2 * np.pi) - np.pi)
        starts[:, j] *= (slowest / turn[fast]) ** (1 / degree)
        starts[:, phases] = np.nan
        again = problem.solve(rows[fast], finish._replace(probes=24, alone=1), starts)
        as_good = again[:, LOSS] <= results[fast, LOSS] * (1 + 1e-6) + 1e-20
        results[fast[as_good]] = again[as_good]
