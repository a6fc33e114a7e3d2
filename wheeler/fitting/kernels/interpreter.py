"""Runs a tape forwards for values and backwards for exact derivatives, a block of rows at a time."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64
from numba.extending import intrinsic
from numpy import inf, nan

from wheeler.fitting.kernels import elementary
from wheeler.fitting.kernels.machine import Machine, inlined, kernel
from wheeler.fitting.kernels.pack import (
    WIDTH,
    Pack,
    absolute,
    any_lane,
    load,
    root,
    select,
    spread,
    store,
)
from wheeler.fitting.special import SIGNATURE
from wheeler.fitting.tape import Op
from wheeler.forms import Array


def _call_by_address(_: Any, address: Any, a: Any, b: Any, c: Any, wanted: Any) -> Any:
    """Calls one of the functions of `special.py`, which are compiled apart."""

    def lowering(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [arg.type for arg in args[1:]])
        pointer = builder.inttoptr(builder.fptoui(args[0], ir.IntType(64)), kind.as_pointer())
        return builder.call(pointer, args[1:])

    return float64(float64, *SIGNATURE.args), lowering


_special: Any = intrinsic(_call_by_address)


@kernel
def _scalar_function(op: int, x: float) -> tuple[float, float]:
    """The value and derivative of a function that is too rare to be worth vectorising."""
    if op == Op.sin:
        return math.sin(x), math.cos(x)
    if op == Op.cos:
        return math.cos(x), -math.sin(x)
    if op == Op.tan:
        return math.tan(x), 1 / math.cos(x) ** 2
    if op == Op.sinh:
        return math.sinh(x), math.cosh(x)
    if op == Op.cosh:
        return math.cosh(x), math.sinh(x)
    if op == Op.arctan:
        return math.atan(x), 1 / (1 + x * x)
    if op == Op.log1p:
        return math.log1p(x), 1 / (1 + x)
    if op == Op.expm1:
        return math.expm1(x), math.exp(x)
    if op == Op.log10:
        return math.log10(x), 1 / (x * math.log(10))
    if op == Op.log2:
        return np.log2(x), 1 / (x * math.log(2))
    if op == Op.cbrt:
        return np.cbrt(x), 1 / (3 * np.cbrt(x) ** 2)
    if op == Op.sign:
        return np.sign(x), 0.0
    raise NotImplementedError("An operator of the table has no case in the interpreter.")


@kernel
def forward(m: Machine, columns: Array, row: int, stage: int, end: int, start: int, stop: int) -> None:
    """Compute rows start:stop of the block, in each register before `end` that is of this stage or later.

    If `row` is negative, the caller has filled the registers of the inputs and constants.
    """
    v = m.values
    places = range(start, stop, WIDTH)
    for i in range(end):
        if m.code[i, 4] < stage:
            continue
        op, a, b, c = m.code[i, 0], m.code[i, 1], m.code[i, 2], m.code[i, 3]
        if op == Op.penalty or (row < 0 and (op == Op.input or op == Op.constant)):
            continue
        if op == Op.multiply:
            for k in places:
                store(v, i, k, load(v, a, k) * load(v, b, k))
        elif op == Op.constant or op == Op.number:
            value = spread(m.theta[a] if op == Op.constant else m.numbers[i])
            for k in places:
                store(v, i, k, value)
        elif op == Op.add:
            for k in places:
                store(v, i, k, load(v, a, k) + load(v, b, k))
        elif op == Op.divide:
            for k in places:
                store(v, i, k, load(v, a, k) / load(v, b, k))
        elif op == Op.exp:
            for k in places:
                store(v, i, k, elementary.exp(load(v, a, k)))
        elif op == Op.guard:
            below = above = False
            for k in places:
                below |= any_lane(load(v, a, k) < 0.0)
                above |= any_lane(load(v, a, k) > 0.0)
            m.pole |= below and above and not c
            m.crossed |= below and above and c
        elif op == Op.input:
            for k in places:
                store(v, i, k, load(columns, a, row + k))
        elif op == Op.log:
            for k in places:
                store(v, i, k, elementary.log(load(v, a, k)))
        elif op == Op.power:
            for k in places:
                store(v, i, k, elementary.power(load(v, a, k), load(v, b, k), load(v, c, k)))
        elif op == Op.tanh:
            for k in places:
                store(v, i, k, elementary.tanh(load(v, a, k)))
        elif op == Op.sqrt:
            for k in places:
                store(v, i, k, root(load(v, a, k)))
        elif op == Op.abs:
            for k in places:
                store(v, i, k, absolute(load(v, a, k)))
        elif _is_choice(op):
            for k in places:
                store(v, i, k, _choose(op, load(v, a, k), load(v, b, k), load(v, c, k)))
        elif _has_fast_sine(m, op, a, start, stop):
            for k in places:
                store(v, i, k, elementary.sine(load(v, a, k), 0.5 * (op == Op.cos)))
        elif m.numbers[i]:  # The address of a special function.
            for k in range(start, stop):
                v[i, k] = _special(m.numbers[i], v[a, k], v[max(b, 0), k], v[c, k], 0)
        else:
            for k in range(start, stop):
                v[i, k] = _scalar_function(op, v[a, k])[0]


@inlined
def _is_choice(op: int) -> bool:
    return op == Op.less or op == Op.less_equal or op == Op.minimum or op == Op.maximum or op == Op.where


@inlined
def _choose(op: int, a: Pack, b: Pack, c: Pack) -> Pack:
    if op == Op.where:
        return select(a == 0.0, c, b)
    if op == Op.less or op == Op.less_equal:
        return select(a < b if op == Op.less else a <= b, 1.0, 0.0)
    return select(a == a, select(a < b if op == Op.minimum else a > b, a, b), nan)


@inlined
def _has_fast_sine(m: Machine, op: int, a: int, start: int, stop: int) -> bool:
    """Whether this is a sine or cosine whose angles are all small enough for the vectorised version."""
    if op != Op.sin and op != Op.cos:
        return False
    huge = False
    for k in range(start, stop, WIDTH):
        huge |= any_lane(absolute(load(m.values, a, k)) > elementary.MAX_ANGLE)
    return not huge


@inlined
def _chain_rule(slopes: Array, source: int, target: int, k: int, slope: Pack) -> None:
    """Pass a derivative on to an argument. Where 0 meets inf, as in 1/(1 + exp(1000)), the curve is flat."""
    change = load(slopes, source, k) * slope
    store(slopes, target, k, load(slopes, target, k) + select(absolute(change) < inf, change, 0.0))


@kernel
def backward(m: Machine, stage: int, count: int) -> None:
    """Reverse-mode differentiation: fill `slopes` with the output's derivative by each register."""
    v, s = m.values, m.slopes
    places = range(0, count, WIDTH)
    for i in range(m.output, m.size - 1, -1):
        op, a, b = m.code[i, 0], m.code[i, 1], m.code[i, 2]
        if m.code[i, 4] < stage or op == Op.guard or op == Op.penalty or op == Op.less or op == Op.less_equal:
            continue
        if op == Op.where:
            for k in places:
                chosen = select(load(v, a, k) == 0.0, 0.0, 1.0)
                _chain_rule(s, i, b, k, chosen)
                _chain_rule(s, i, m.code[i, 3], k, 1.0 - chosen)
            continue
        if m.numbers[i]:
            for side in range(1 if b < 0 else 3):
                own = m.code[i, 1 + side]
                for k in range(count if m.code[own, 4] >= stage else 0):
                    slope = _special(m.numbers[i], v[a, k], v[max(b, 0), k], v[m.code[i, 3], k], 1 + side)
                    s[own, k] += s[i, k] * slope if abs(s[i, k] * slope) < inf else 0.0
            continue
        for side in range(1 + (b >= 0)):
            own, other = (b, a) if side else (a, b)
            if m.code[own, 4] < stage:
                continue
            if op == Op.multiply:
                for k in places:
                    _chain_rule(s, i, own, k, load(v, other, k))
            elif op == Op.add:
                for k in places:
                    _chain_rule(s, i, own, k, spread(1.0))
            elif op == Op.divide:
                for k in places:
                    _chain_rule(s, i, own, k, (0.0 - load(v, i, k) if side else spread(1.0)) / load(v, b, k))
            elif op == Op.exp:
                for k in places:
                    _chain_rule(s, i, a, k, load(v, i, k))
            elif op == Op.power:
                for k in places:
                    rate = load(v, m.code[i, 3], k) if side else load(v, b, k) / load(v, a, k)
                    _chain_rule(s, i, own, k, load(v, i, k) * rate)
            elif op == Op.log:
                for k in places:
                    _chain_rule(s, i, a, k, 1.0 / load(v, a, k))
            elif op == Op.tanh:
                for k in places:
                    _chain_rule(s, i, a, k, 1.0 - load(v, i, k) * load(v, i, k))
            elif op == Op.sqrt:
                for k in places:
                    _chain_rule(s, i, a, k, 0.5 / load(v, i, k))
            elif op == Op.abs:
                for k in places:
                    _chain_rule(s, i, a, k, select(load(v, a, k) < 0.0, -1.0, 1.0))
            elif op == Op.minimum or op == Op.maximum:
                for k in places:
                    took_b = select(load(v, i, k) == load(v, b, k), 1.0, 0.0)
                    _chain_rule(s, i, own, k, took_b if side else 1.0 - took_b)
            elif _has_fast_sine(m, op, a, 0, count):
                sign, shift = (1.0, 0.5) if op == Op.sin else (-1.0, 0.0)
                for k in places:
                    _chain_rule(s, i, a, k, sign * elementary.sine(load(v, a, k), shift))
            else:
                for k in range(count):
                    change = s[i, k] * _scalar_function(op, v[a, k])[1]
                    s[a, k] += change if abs(change) < inf else 0.0
