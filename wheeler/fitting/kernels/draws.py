"""Random starts that suit the data. `starts.py` works out each constant's rule; this applies them."""

import math

import numpy as np
from numpy import inf

from wheeler.fitting.kernels.interpreter import forward
from wheeler.fitting.kernels.machine import BLOCK, Machine, kernel
from wheeler.fitting.kernels.pack import WIDTH
from wheeler.fitting.starts import Role
from wheeler.fitting.tape import FIXED, NONLINEAR
from wheeler.forms import Array


@kernel
def uniform(m: Machine) -> float:
    """SplitMix64. The state is the machine's, so a group's draws do not depend on its thread."""
    m.random += np.uint64(0x9E3779B97F4A7C15)
    z = (m.random ^ (m.random >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (z >> np.uint64(11)) * 2.0**-53


@kernel
def between(m: Machine, low: float, high: float) -> float:
    return low * math.exp(uniform(m) * math.log(high / low))


@kernel
def _extent(m: Machine, register: int, start: int) -> float:
    low, high = inf, -inf
    for k in range(start, start + WIDTH):
        low, high = min(low, m.values[register, k]), max(high, m.values[register, k])
    return high - low


@kernel
def _sharpening(m: Machine) -> float:
    """A scan also tries features as narrow as a few rows. A width is often squared, and either way up."""
    if not m.reach or uniform(m) < 0.4:
        return 1.0
    factor = between(m, 1.0, (m.rows / 8) ** 2)
    return factor if uniform(m) < 0.7 else 1 / factor


@kernel
def _stretch(m: Machine, columns: Array, role: int, anchor: int, sibling: int, start: int) -> float:
    """By what factor the anchor should change, judged at a random row."""
    k = start + int(uniform(m) * WIDTH)
    now, chance = m.values[anchor, k], uniform(m)
    sign = 1.0 if uniform(m) < 0.6 else -1.0
    if role == Role.term or role == Role.threshold:
        other = m.values[sibling, k]
        chance *= 0.4 if role == Role.threshold and _extent(m, sibling, start) > 0 else 1.0
        if chance < 0.4:  # The terms cancel or meet in or near the data: a midpoint, a peak, a step.
            blur = 2.0 if chance < 0.1 else 0.1
            place = _extent(m, sibling, start) * (uniform(m) - 0.5) * blur + other
            return (-place if role == Role.term else place) / now
        size = abs(other / now) * between(m, 0.03, 20.0) * _sharpening(m)
        return (sign if chance < 0.7 else np.sign(other * now)) * size
    if role == Role.output:
        return columns[len(columns) - 2, m.loaded_row + k] / now * between(m, 0.2, 5.0)
    if role == Role.phase:
        return 2 * math.pi * (uniform(m) - 0.5) / now
    if role == Role.frequency:
        most = m.reach or 2.5 * min(m.rows, 256)  # About the most turns that so many rows can show.
        angle = between(m, 1.0, most) if chance < 0.6 else (1.0 if m.reach else 0.5) * most * uniform(m)
        # Only the first term of an angle can be taken to rise.
        return (1.0 if sibling == anchor else sign) * angle / _extent(m, anchor, start)
    if role == Role.exponent:
        return sign * between(m, 0.25, 4.0) / abs(now)
    if role == Role.unit:
        return (1.0 if chance < 0.85 else -1.0) * between(m, 0.2, 5.0) / abs(now)
    extent = _extent(m, anchor, start)
    size = between(m, 0.2, 30.0) * _sharpening(m)
    return sign * size / (extent if chance < 0.5 and extent > 0 else abs(now))


@kernel
def draw(m: Machine, columns: Array) -> None:
    """Set theta to the template, drawing the constants that it leaves NaN. Needs rows to be loaded."""
    for j in range(m.size):
        m.theta[j] = 1.0 if j < m.linear or math.isnan(m.template[j]) else m.template[j]
    if m.rows > BLOCK:  # The last block may be short, so any pack stands in for it.
        m.loaded_row, m.loaded_rows = m.first_row + WIDTH * int(uniform(m) * (m.rows // WIDTH)), WIDTH
        forward(m, columns, m.loaded_row, np.int64(FIXED), m.length, np.int64(0), m.loaded_rows)
    count = m.size - m.linear
    for r in range(count):
        j, role, degree = int(m.rules[r, 0]), m.rules[r, 1], m.rules[r, 4]
        if math.isnan(m.template[j]) and (role == Role.term or role == Role.phase):
            m.theta[j] = 1e-40 if degree > 0 else 1e40  # Out of the way until its turn comes.
    for r in range(count):
        j, role, degree = int(m.rules[r, 0]), int(m.rules[r, 1]), m.rules[r, 4]
        if not math.isnan(m.template[j]):
            continue
        anchor, sibling = int(m.rules[r, 2]), int(m.rules[r, 3])
        start = WIDTH * int(uniform(m) * (m.loaded_rows // WIDTH))
        m.theta[j] = 1.0
        forward(m, columns, m.loaded_row, np.int64(NONLINEAR), max(anchor, sibling) + 1, start, start + WIDTH)
        value = _stretch(m, columns, role, anchor, sibling, start)
        if abs(degree) != 1:
            value = abs(value) ** (1 / degree) * (-1.0 if value < 0 and degree % 2 == 1 else 1.0)
        elif degree == -1:
            value = 1 / value
        if not 0 < abs(value) < inf:
            value = between(m, 0.1, 10.0) * (1.0 if uniform(m) < 0.6 else -1.0)
        if not m.low[j] <= value <= m.high[j]:
            width = m.high[j] - m.low[j]
            inside = width * uniform(m) if width < inf else abs(value)
            value = m.low[j] + inside if m.low[j] > -inf else m.high[j] - inside
        m.theta[j] = value
    for j in range(m.linear):
        m.theta[j] = 0.0
