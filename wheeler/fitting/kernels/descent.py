"""Levenberg-Marquardt with variable projection: linear constants are solved for at every step."""

import math

import numpy as np
from numpy import inf

from wheeler.fitting.kernels.equations import sweep
from wheeler.fitting.kernels.machine import Machine, inlined, kernel
from wheeler.fitting.tape import LINEAR, NONLINEAR
from wheeler.forms import Array

_DEPENDENT = 1e-14  # A column with less than this share of its square left is the others over again.


@inlined
def copy(source: Array, target: Array, size: int) -> None:
    for j in range(size):
        target[j] = source[j]


@kernel
def _solve(m: Machine, gram: Array, size: int) -> float:
    """Solve the damped normal equations into `step`, and return the fall in loss that they promise.

    An LDL factorisation. A constant with infinite damping or a dependent column stays where it is.
    """
    f = m.factor
    promised = 0.0
    for i in range(size + 1):
        pivot = gram[i, i] + m.damping[i] if i < size else 0.0
        for j in range(i):
            entry = gram[i, j]
            for k in range(j):
                entry -= f[k, i] * f[j, k]
            usable = f[j, j] != 0.0 and abs(entry) < inf
            f[j, i] = entry if usable else 0.0
            f[i, j] = f[j, i] * f[j, j]
            pivot -= f[j, i] * f[i, j]
        f[i, i] = 1 / pivot if 1e-300 + _DEPENDENT * gram[i, i] < pivot < inf else 0.0
        promised = -pivot
    for i in range(size - 1, -1, -1):
        m.step[i] = f[size, i]
        for j in range(i + 1, size):
            m.step[i] -= f[j, i] * m.step[j]
    return promised


@kernel
def project(m: Machine, columns: Array) -> float:
    """Move theta's linear constants to their best values, and return the loss there."""
    loss = sweep(m, columns, np.int64(NONLINEAR), np.int64(LINEAR))
    if loss == inf:
        return inf
    for j in range(m.linear):
        m.damping[j] = 0.0
    loss -= _solve(m, m.gram, m.linear)
    for j in range(m.linear):
        m.theta[j] += m.step[j]
    return abs(loss) if abs(loss) < inf else inf


@inlined
def _accept(m: Machine) -> None:
    copy(m.theta, m.point, m.size)
    for i in range(m.size + 1):
        for j in range(i + 1):
            m.point_gram[i, j] = m.gram[i, j]


@inlined
def _damp(m: Machine, strength: float) -> None:
    for j in range(m.size):
        pull = m.point_gram[m.size, j]
        held = (m.point[j] <= m.low[j] and pull <= 0) or (m.point[j] >= m.high[j] and pull >= 0)
        m.damping[j] = inf if held else strength * m.curvature[j] if j >= m.linear else 0.0


@inlined
def _move(m: Machine) -> None:
    for j in range(m.size):
        value, step = m.point[j], m.step[j]
        if m.geometric[j] and abs(step) < 8 * abs(value):
            value *= math.exp(step / value)
        else:
            value += step
        m.theta[j] = min(max(value, m.low[j]), m.high[j])


@kernel
def descend(m: Machine, columns: Array, steps: int, tolerance: float, rival: float) -> float:
    """Descend from theta to `point`, and return the loss there. Gives up once `rival` is out of reach."""
    loss, promised, strength = inf, inf, 1e-2
    m.converged = 0
    copy(m.theta, m.point, m.size)
    for j in range(m.size):
        m.curvature[j] = 0.0
    for step in range(steps + 1):
        trial = project(m, columns) if m.linear else 0.0
        if trial < loss * (1 + 1e-9):
            trial = sweep(m, columns, np.int64(LINEAR if m.linear else NONLINEAR), np.int64(NONLINEAR))
        accepted = trial < loss
        if accepted:
            fall, loss = loss - trial, trial
            _accept(m)
            if step >= 3 and loss - 20 * fall > rival:
                break
            strength *= 0.1 if fall > 0.5 * promised else 0.5 if fall > 0.1 * promised else 2.0
            for j in range(m.size):
                # Remembering past curvature keeps a constant from leaping off when its column fades.
                m.curvature[j] = max(m.point_gram[j, j], 0.25 * m.curvature[j])
        elif loss == inf:
            break
        else:
            strength = max(8 * strength, 1e-12)
        # The data is scaled to unit size, so an absolute floor marks where rounding takes over.
        enough = tolerance * loss + 1e-31
        _damp(m, strength)
        promised = _solve(m, m.point_gram, m.size)
        if promised <= 1e3 * enough and accepted:
            # A short step may only mean heavy damping, so ask what an undamped one would give.
            strength *= 1e-3
            _damp(m, strength)
            promised = _solve(m, m.point_gram, m.size)
        if promised <= enough:
            m.converged = 1
            break
        _move(m)
    return loss
