"""Of constants that give the same curve, pick the usual ones, so that a column means one thing in all groups.

Usual means: few negative values, phases near zero, and like terms in rising order.
"""

import math

from wheeler.fitting.kernels.descent import copy, project
from wheeler.fitting.kernels.machine import Machine, inlined, kernel
from wheeler.fitting.starts import Role
from wheeler.forms import Array


@kernel
def _is_phase(m: Machine, j: int) -> bool:
    found = False
    for r in range(m.size - m.linear):
        found |= m.rules[r, 0] == j and m.rules[r, 1] == Role.phase
    return found


@kernel
def _oddness(m: Machine) -> float:
    total = 0.0
    for j in range(m.size):
        total += min(abs(m.theta[j]), 50.0) / 100 if _is_phase(m, j) else 1.0 * (m.theta[j] < 0)
    return total


@inlined
def _transform(m: Machine, i: int, j: int, move: int) -> bool:
    """Set theta to a possible twin of `best`. False if the move does not apply."""
    copy(m.best, m.theta, m.size)
    if move == 0:
        m.theta[i], m.theta[j] = -m.best[i], -m.best[j]
    elif i == j:
        if move == 3 or not _is_phase(m, i):
            return False
        turns = m.theta[i] / (2 * math.pi) + (move - 1) / 2
        m.theta[i] = 2 * math.pi * (turns - math.floor(turns + 0.5))
    elif i + move <= j <= m.size - move:  # Two terms of `move` constants each change places.
        for k in range(move):
            m.theta[i + k], m.theta[j + k] = m.best[j + k], m.best[i + k]
    else:
        return False
    within = True
    for k in range(m.size):
        within &= m.low[k] <= m.theta[k] <= m.high[k]
    return within


@kernel
def choose_usual(m: Machine, columns: Array) -> None:
    copy(m.best, m.theta, m.size)
    oddness, loss = _oddness(m), project(m, columns)
    for _ in range(4):
        changed = False
        for i in range(m.linear, m.size):
            for j in range(i, m.size):
                for move in range(4):
                    if (
                        not _transform(m, i, j, move)
                        or not abs(project(m, columns) - loss) < 1e-7 * loss + 1e-14
                    ):
                        continue
                    rises = move > 0 and i < j and abs(m.theta[i]) < abs(m.theta[j])
                    if _oddness(m) < oddness + (1e-9 if rises else -1e-9):
                        copy(m.theta, m.best, m.size)
                        oddness, changed = _oddness(m), True
        if not changed:
            return
