"""The sum of squares and the normal equations of one group, at one theta."""

import numpy as np
from numpy import inf

from wheeler.fitting.kernels.interpreter import backward, forward
from wheeler.fitting.kernels.machine import BLOCK, RESIDUAL, Machine, inlined, kernel, pasted
from wheeler.fitting.kernels.pack import WIDTH, load, select, spread, store, total
from wheeler.fitting.kernels.poles import has_pole
from wheeler.fitting.tape import FIXED, LINEAR, NONLINEAR, Op
from wheeler.forms import Array


@inlined
def _clear_slopes(m: Machine, wanted: int, count: int) -> None:
    for i in range(m.output + 1):
        if m.code[i, 4] >= wanted:
            for k in range(0, count, WIDTH):
                store(m.slopes, i, k, spread(0.0))


@inlined
def _add_products(m: Machine, size: int, count: int) -> None:
    for i in range(size + 1):
        left = i if i < size else RESIDUAL
        for j in range(i + 1):
            right = j if j < size else RESIDUAL
            products = spread(0.0)
            for k in range(0, count, WIDTH):
                products = products + load(m.slopes, left, k) * load(m.slopes, right, k)
            m.gram[i, j] += total(products)


@pasted
def _add_penalties(m: Machine, wanted: int, size: int) -> None:
    """A penalty that is below zero counts as the residual of one more row."""
    count = np.int64(WIDTH)
    for i in range(m.length):
        register = m.code[i, 1]
        if m.code[i, 0] == Op.penalty and not m.values[register, 0] >= 0:
            _clear_slopes(m, wanted, count)
            store(m.slopes, RESIDUAL, 0, spread(0.0))
            m.slopes[register, 0], m.slopes[RESIDUAL, 0] = 1.0, -m.values[register, 0]
            backward(m, wanted, count)
            _add_products(m, size, count)


@kernel
def sweep(m: Machine, columns: Array, changed: int, wanted: int) -> float:
    """Return the sum of squares at theta, and leave the normal equations in `gram`.

    `changed` is the earliest stage whose constants moved since the last sweep, and `wanted` the
    earliest whose derivatives are needed. The last two of `columns` are the target and the weight.
    """
    size = m.linear if wanted == LINEAR else m.size
    v, s = m.values, m.slopes
    for i in range(size + 1):
        for j in range(i + 1):
            m.gram[i, j] = 0.0
    if changed <= NONLINEAR:
        m.pole = m.crossed = 0
    fourth = rounding = spread(0.0)
    for row in range(m.first_row, m.first_row + m.rows, BLOCK):
        count = min(BLOCK, m.first_row + m.rows - row)
        places = range(0, count, WIDTH)
        stage = changed if m.loaded_row == row and m.loaded_rows == count else FIXED
        m.loaded_row, m.loaded_rows = row, count
        forward(m, columns, row, stage, m.length, np.int64(0), count)
        if m.crossed:
            m.pole |= has_pole(m, columns, count)
            m.crossed = 0
        if m.pole and m.forbid_poles:
            return inf
        _clear_slopes(m, wanted, count)
        for k in places:
            weight = load(columns, len(columns) - 1, row + k)
            residual = (load(columns, len(columns) - 2, row + k) - load(v, m.output, k)) * weight
            store(s, m.output, k, weight)
            store(s, RESIDUAL, k, residual)
            fourth = fourth + (residual * residual) * (residual * residual)
        backward(m, wanted, count)
        for i in range(m.output + 1 if m.forbid_poles and wanted == NONLINEAR else 0):
            if m.code[i, 0] == Op.add and m.code[i, 4] != FIXED:
                for k in places:
                    effect = load(s, i, k) * load(v, i, k)
                    rounding = rounding + select(effect == effect, effect * effect, 0.0)
        _add_products(m, size, count)
    if m.penalties:
        _add_penalties(m, wanted, size)
    m.fourth_moment = total(fourth)
    # Refuse a fit that rests on rounding error. In 1e14*log(1 + exp(x - 30)), the rounding of the sum
    # makes a staircase, and the solver could slide its steps to fit the noise.
    if total(rounding) * 1e-32 > 1e-8 * m.gram[size, size] + 1e-22:
        return inf
    return m.gram[size, size] if m.gram[size, size] < inf else inf
