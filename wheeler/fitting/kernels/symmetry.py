"""The simplest symmetries: signs that flip, phases that turn, and like terms that change places.

Of constants that give the same curve, the usual ones are picked: with the signs that the user's starts
have or else positive, with phases near their starts or zero, and with like terms in rising order.
`branches.py` deals with all other symmetries.
"""

import math

import numpy as np

from wheeler.fitting.kernels.descent import copy, project
from wheeler.fitting.kernels.interpreter import forward
from wheeler.fitting.kernels.machine import Machine, inlined, kernel, pasted
from wheeler.fitting.kernels.pack import WIDTH
from wheeler.fitting.tape import NONLINEAR
from wheeler.forms import Array


@pasted
def _find_period(m: Machine, columns: Array, j: int) -> None:
    """The change in phase j that turns its angle once: 2*pi in b*x + c, but 2*pi/b in b*(x - c)."""
    copy(m.best, m.theta, m.size)
    turned = 0.0
    for _ in range(2):
        forward(m, columns, m.loaded_row, np.int64(NONLINEAR), m.angle[j] + 1, np.int64(0), np.int64(WIDTH))
        turned = m.values[m.angle[j], 0] - turned
        m.theta[j] += 1 + abs(m.best[j])
    m.period[j] = 2 * math.pi * (1 + abs(m.best[j])) / abs(turned)


@kernel
def _oddness(m: Machine, first: int) -> float:
    """Of theta's constants from `first` on. A nonlinear one's sign outweighs all the linear ones'."""
    total = 0.0
    for j in range(first, m.size):
        if m.angle[j] >= 0:
            turns = abs(m.theta[j] - m.wish[j]) / m.period[j]
            total += 0.1 * turns / (1 + turns)
        elif m.theta[j] * (m.wish[j] or 1.0) < 0:
            total += 1e4 if m.wish[j] else 1.0 if j < m.linear else 100.0
    return total


@inlined
def _transform(m: Machine, i: int, j: int, move: int) -> bool:
    """Set theta to a possible twin of `best`. False if the move does not apply."""
    copy(m.best, m.theta, m.size)
    if move == 0:
        m.theta[i], m.theta[j] = -m.best[i], -m.best[j]
    elif i == j:
        if m.angle[i] < 0 or move == 3:
            return False
        turns = (m.best[i] - m.wish[i]) / m.period[i] + (move - 1) / 2  # Whole turns, or half a turn more.
        m.theta[i] = m.wish[i] + m.period[i] * (turns - np.floor(turns + 0.5))
    elif i + move <= j <= m.size - move:  # Two terms of `move` constants each change places.
        for k in range(move):
            m.theta[i + k], m.theta[j + k] = m.best[j + k], m.best[i + k]
    else:
        return False
    within = True
    for k in range(m.linear, m.size):
        within &= m.low[k] <= m.theta[k] <= m.high[k]
    return within


@kernel
def choose_usual(m: Machine, columns: Array) -> None:
    everything, loss = np.int64(0), -1.0
    for _ in range(4):
        for j in range(m.size):
            if m.angle[j] >= 0:
                _find_period(m, columns, j)
        copy(m.best, m.theta, m.size)
        oddness, changed = _oddness(m, everything), False
        for i in range(m.linear, m.size):
            for j in range(i, m.size):
                for move in range(4):
                    if not _transform(m, i, j, move):
                        continue
                    rises = move > 0 and i < j and m.theta[i] < m.theta[j]
                    to_beat = oddness + (1e-9 if rises else -1e-9)
                    if (
                        not _oddness(m, m.linear) < to_beat
                    ):  # Most moves end here, without a look at the rows.
                        continue
                    if loss < 0:
                        copy(m.best, m.theta, m.size)
                        loss = project(m, columns)
                        _transform(m, i, j, move)
                    is_twin = abs(project(m, columns) - loss) < 1e-7 * loss + 1e-14
                    if is_twin and _oddness(m, everything) < to_beat:
                        copy(m.theta, m.best, m.size)
                        oddness, changed = _oddness(m, everything), True
        if not changed:
            return
