"""Tells a pole from 0/0 with a finite limit, as in x/(1 - exp(-x)), by closing in on the zero."""

import numpy as np
from numpy import inf

from wheeler.fitting.kernels.interpreter import forward
from wheeler.fitting.kernels.machine import BLOCK, Machine, pasted
from wheeler.fitting.kernels.pack import WIDTH
from wheeler.fitting.tape import FIXED, Op
from wheeler.forms import Array

_ZOOMS = 6  # Each narrows the view sevenfold. Much closer, rounding error would take over.


@pasted
def _blows_up(m: Machine, columns: Array, denominator: int, below: int, above: int) -> bool:
    """Whether the curve fails to level out near the denominator's zero, on the line between two rows."""
    v, start, step = m.values, -0.0123, 1 / 6.789  # Odd numbers, so that no point is the zero itself.
    first = earlier = change = 0.0
    for zoom in range(_ZOOMS):
        for k in range(WIDTH):
            for i in range(m.length):
                if m.code[i, 0] == Op.input:
                    share = min(max(start + k * step, 0.0), 1.0)
                    v[i, BLOCK + k] = v[i, below] + share * (v[i, above] - v[i, below])
                elif i < m.size:  # The linear constants are not solved for yet, and any will do.
                    v[i, BLOCK + k] = 1 + i / 7 if i < m.linear else m.theta[i]
        forward(m, columns, np.int64(-1), np.int64(FIXED), m.length, np.int64(BLOCK), np.int64(BLOCK + WIDTH))
        low, high, last_below = inf, -inf, 0
        for k in range(WIDTH):
            low, high = min(low, v[m.output, BLOCK + k]), max(high, v[m.output, BLOCK + k])
            last_below = k if v[denominator, BLOCK + k] < 0 else last_below
        change, start, step = high - low, start + last_below * step, step / (WIDTH - 1)
        first = change if zoom == 0 else first
        earlier = change if zoom == _ZOOMS - 3 else earlier
    return not change < 0.2 * earlier + 1e-4 * first


@pasted
def has_pole(m: Machine, columns: Array, count: int) -> bool:
    """Whether a denominator whose zero might be cancelled makes a pole among the block's rows."""
    for i in range(m.length):
        if m.code[i, 0] == Op.guard and m.code[i, 3]:
            denominator, below, above = m.code[i, 1], count - 1, count - 1
            values = m.values[denominator]
            for k in range(count):
                below = k if values[k] < values[below] else below
                above = k if values[k] > values[above] else above
            if values[below] < 0 < values[above] and _blows_up(m, columns, denominator, below, above):
                return True
    return False
