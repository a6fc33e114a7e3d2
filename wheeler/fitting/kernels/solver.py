"""The search for each group's best constants: many cheap probes, then a few descents."""

import math

import numpy as np
from numpy import inf, nan
from numpy.typing import NDArray

from wheeler.fitting.kernels.caching import cached_njit
from wheeler.fitting.kernels.descent import copy, descend, project
from wheeler.fitting.kernels.draws import between, draw, uniform
from wheeler.fitting.kernels.equations import sweep
from wheeler.fitting.kernels.machine import OPTIONS, Machine, inlined, kernel, pasted
from wheeler.fitting.kernels.pack import WIDTH
from wheeler.fitting.kernels.symmetry import choose_usual
from wheeler.fitting.tape import NONLINEAR, Op
from wheeler.forms import Array

# The columns of a result, which theta and then the normal equations follow.
LOSS, KURTOSIS, CONVERGED, POLE, THETA = range(5)
_RECENT = 4  # So many groups just solved lend their constants to the next.
_BISECTIONS = 8


@inlined
def _load(m: Machine, code: Array, rules: Array, size: int) -> None:
    m.length, m.size = len(code), size
    m.linear = m.size - len(rules)
    m.output = len(code) - 1
    m.loaded_row, m.penalties = -1, 0
    for i in range(len(code)):
        m.numbers[i] = code[i, 5]
        for j in range(5):
            m.code[i, j] = int(code[i, j])
        m.penalties += m.code[i, 0] == Op.penalty
    for j in range(m.size):
        m.low[j], m.high[j], m.geometric[j], m.angle[j] = -inf, inf, 0, -1
    for r in range(len(rules)):
        m.geometric[int(rules[r, 0])], m.angle[int(rules[r, 0])] = int(rules[r, 5]), int(rules[r, 6])
        for j in range(5):
            m.rules[r, j] = rules[r, j]


@inlined
def _set_template(m: Machine, source: Array, row: int, column: int) -> None:
    for j in range(m.size):
        value = source[row, column + j]
        m.template[j] = m.low[j] if m.low[j] == m.high[j] else value
        if value < m.low[j] or value > m.high[j]:
            m.template[j] = min(max(value, m.low[j]), m.high[j])


@inlined
def _vary_template(m: Machine, afresh: bool, nearby: bool, turn: int) -> None:
    """Draw all again, or else a few neighbours in the formula, which tend to make up one term."""
    count = m.size - m.linear
    first, few = int(uniform(m) * count), 1 + int(uniform(m) ** 2 * min(count, 4))
    if m.reach:  # A scan takes the constants in turn, so as to miss none.
        first, few = turn % count, 1 + int(uniform(m) * (1.3 if nearby else 3))
    for j in range(m.size):
        redraw = afresh or 0 <= j - m.linear - first < few
        m.template[j] = m.low[j] if m.low[j] == m.high[j] else nan if redraw else m.best[j]


@kernel
def _probe(m: Machine, columns: Array, probes: int, least: float) -> float:
    """Try the template, and keep in `point` whatever beats the loss `least`."""
    open_constants = 0
    for j in range(m.linear, m.size):
        open_constants += math.isnan(m.template[j])
    for _ in range(max(1, probes * open_constants)):
        draw(m, columns)
        loss = project(m, columns)
        if loss < least:
            least = loss
            copy(m.theta, m.point, m.size)
    return least


@pasted
def _nudge(m: Machine, columns: Array, probes: int, least: float) -> float:
    """Carry a step, a corner or a pole past the next few rows, which a descent cannot. Ends at `point`.

    A draw is shrunk towards the best by a random factor. Bisection between the two then finds a better
    place however narrow it is.
    """
    copy(m.best, m.point, m.size)
    for _ in range(1 + probes // _BISECTIONS):
        draw(m, columns)
        share = between(m, 1 / m.rows, 0.5) * np.sign(uniform(m) - 0.5)
        for j in range(m.linear, m.size):
            way = share * (m.theta[j] - m.point[j]) if math.isnan(m.template[j]) else 0.0
            m.beyond[j] = min(max(m.point[j] + way, m.low[j]), m.high[j])
        for _ in range(_BISECTIONS):
            for j in range(m.size):
                m.theta[j] = 0.0 if j < m.linear else (m.point[j] + m.beyond[j]) / 2
            loss = project(m, columns)
            if loss <= least * (1 + 1e-9):
                least = loss
                copy(m.theta, m.point, m.size)
            else:
                copy(m.theta, m.beyond, m.size)
    return least


@inlined
def _report_gram(m: Machine, results: Array, g: int) -> None:
    for i in range(m.size + 1):
        for j in range(m.size + 1):
            results[g, THETA + m.size + i * (m.size + 1) + j] = m.gram[max(i, j), min(i, j)]


@cached_njit(**OPTIONS)
def solve(
    machines: np.ndarray,
    code: Array,
    rules: Array,
    limits: Array,
    columns: Array,
    spans: NDArray[np.int64],
    starts: Array,
    donors: Array,
    wishes: Array,
    work: tuple[int, int, int, int, int, int, float, int, float, int, int],
    seed: int,
    forbid_poles: bool,
    results: Array,
) -> None:
    """Fit the groups at `spans` (first row, rows), each from its own start, the donors and draws.

    `limits` has each group's bounds, or no rows. `work` is a `Pass`.
    """
    attempts, probes, steps, sample, final_steps, choose_branch, tolerance, drawing, reach, alone, nudging = (
        work
    )
    m = machines[0]
    _load(m, code, rules, limits.shape[2])
    m.forbid_poles = forbid_poles
    nonlinear = np.int64(NONLINEAR)
    for g in range(len(spans)):
        m.first_row, rows = spans[g, 0], -(-spans[g, 1] // WIDTH) * WIDTH
        m.random = np.uint64(seed) * np.uint64(1_000_003) + np.uint64(m.first_row + alone * g * 7919)
        m.rows, m.reach = min(rows, sample), reach * math.pi * rows
        for j in range(m.size):
            m.theta[j] = m.best[j] = 1.0
            m.wish[j] = 0.0 if math.isnan(wishes[j]) else wishes[j]
            if len(limits):
                m.low[j], m.high[j] = limits[g, 0, j], limits[g, 1, j]
        if final_steps < 0:
            m.rows = rows
            for j in range(m.size):
                m.theta[j] = starts[g, j]
            sweep(m, columns, nonlinear, nonlinear)
            _report_gram(m, results, g)
            continue
        sweep(m, columns, nonlinear, nonlinear + 1)  # Loads the rows that draws are judged on.
        best = inf
        # First the group's own start, then the best that others lend, then draws.
        for attempt in range(-2, attempts + 8 if len(rules) and not alone else -1):
            if attempt >= attempts * (g < drawing) and best < inf:
                break
            least = inf
            if attempt == -2:
                if len(starts) == 0 and len(rules):
                    continue
                if len(starts):
                    _set_template(m, starts, g, 0)
                least = _probe(m, columns, probes, least)
            elif attempt == -1:
                recent = min(g, _RECENT)
                for donor in range(len(donors) + recent):
                    if donor < len(donors):
                        _set_template(m, donors, donor, 0)
                    else:
                        _set_template(m, results, g - 1 - (donor - len(donors)), THETA)
                    least = _probe(m, columns, np.int64(0), least)
            else:
                nearby = best < inf and reach > 0 and (nudging > 0 or attempt % 4 == 3)
                afresh = best == inf or (attempt % 4 == 0 and not nearby if reach else uniform(m) < 0.4)
                _vary_template(m, afresh, nearby, attempt if nudging else attempt // 4)
                if nearby:
                    least = _nudge(m, columns, min(probes, 128), best)
                else:
                    least = _probe(m, columns, probes, least)
            if least < inf:
                copy(m.point, m.theta, m.size)
                loss = descend(m, columns, steps, tolerance, best)
                # An equal fit must not displace an earlier one: like terms would swap from group to group.
                if loss < best * (1 - 10 * tolerance) - 1e-28:
                    best = loss
                    copy(m.point, m.best, m.size)
            if best < 1e-26:
                break
        if choose_branch and best < inf:
            choose_usual(m, columns)
        if final_steps and best < inf:
            copy(m.best, m.theta, m.size)
            if rows > 4 * m.rows:  # Steps on the sample are far cheaper, and go most of the way.
                descend(m, columns, final_steps, 1e-2 * tolerance, inf)
                copy(m.point, m.theta, m.size)
            m.rows = rows
            best = descend(m, columns, final_steps, 1e-13, inf)
            copy(m.point, m.best, m.size)
            copy(m.point, m.theta, m.size)
            sweep(m, columns, nonlinear, nonlinear)
            results[g, KURTOSIS] = spans[g, 1] * m.fourth_moment / best**2
            results[g, CONVERGED], results[g, POLE] = m.converged, m.pole
            _report_gram(m, results, g)
        results[g, LOSS] = best
        for j in range(m.size):
            results[g, THETA + j] = m.best[j] if best < inf else nan
