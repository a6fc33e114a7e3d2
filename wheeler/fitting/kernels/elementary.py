"""exp, log and their kin on packs, within a few units in the last place. LLVM cannot vectorise libm."""

import math

from numpy import inf, nan

from wheeler.fitting.kernels.machine import inlined
from wheeler.fitting.kernels.pack import (
    Pack,
    absolute,
    exponent_as_low_bits,
    low_bits_as_exponent,
    mantissa,
    select,
    spread,
)

_ROUNDER = 1.5 * 2.0**52  # Adding this rounds to a whole number, since no bits are left for a fraction.
# Cody-Waite range reduction: each is a sum of parts whose products with a small integer are exact.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
MAX_ANGLE = 1e6  # Beyond it the products with _PI are no longer exact.

# Taylor series, highest power first.
_EXPM1 = tuple(1 / math.factorial(n) for n in range(13, 0, -1))
_ARTANH = tuple(2 / n for n in range(21, 0, -2))
_SIN = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(21, 0, -2))


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Pack) -> Pack:
    result = spread(coefficients[0])
    for index in range(1, len(coefficients)):
        result = result * x + coefficients[index]
    return result


@inlined
def _nearest(x: Pack) -> Pack:
    return (x + _ROUNDER) - _ROUNDER


@inlined
def _exp_parts(x: Pack) -> tuple[Pack, Pack]:
    """(h, p) such that exp(x) = 2*h*(1 + p). Halving keeps h finite up to the largest result."""
    k = _nearest(x * (1 / math.log(2)))
    r = x - k * _LN2[0] - k * _LN2[1]
    return low_bits_as_exponent(k + (_ROUNDER + 1022)), r * _polynomial(_EXPM1, r)


@inlined
def exp(x: Pack) -> Pack:
    """Results below 1e-307 become zero, because subnormal numbers are slow."""
    half, p = _exp_parts(select(absolute(x) > 710.0, 710.0, x))
    return select(x < -707.0, 0.0, half * (2.0 + 2.0 * p))


@inlined
def tanh(x: Pack) -> Pack:
    half, p = _exp_parts(2.0 * select(absolute(x) > 20.0, 20.0, absolute(x)))
    expm1 = 2.0 * half * p + (2.0 * half - 1.0)
    return select(x < 0.0, -1.0, 1.0) * expm1 / (expm1 + 2.0)


@inlined
def log(x: Pack) -> Pack:
    subnormal = x < 2.0**-1022
    normal = x * select(subnormal, 2.0**54, 1.0)
    m = mantissa(normal)
    high = m > math.sqrt(2)
    k = (
        exponent_as_low_bits(normal)
        - (2.0**52 + 1023)
        + select(high, 1.0, 0.0)
        - select(subnormal, 54.0, 0.0)
    )
    m = m * select(high, 0.5, 1.0)
    s = (m - 1.0) / (m + 1.0)
    result = k * _LN2[0] + (s * _polynomial(_ARTANH, s * s) + k * _LN2[1])
    return select(x > 0.0, select(x < inf, result, inf), select(x == 0.0, -inf, nan))


@inlined
def _sign_of_parity(n: Pack) -> Pack:
    """1 for an even number, -1 for an odd one, NaN for any other."""
    rest = select(absolute(n) > 2.0**52, 0.0, absolute(n - 2.0 * _nearest(0.5 * n)))
    return select(rest == 0.0, 1.0, select(rest == 1.0, -1.0, nan))


@inlined
def sine(x: Pack, shift: float) -> Pack:
    """sin(x + shift*pi) for a shift of 0 or 1/2, and |x| up to MAX_ANGLE."""
    turns = _nearest(x * (1 / math.pi) + shift)
    k = turns - shift
    r = x - k * _PI[0] - k * _PI[1] - k * _PI[2]
    return _sign_of_parity(turns) * r * _polynomial(_SIN, r * r)


@inlined
def power(base: Pack, exponent: Pack, log_of_size: Pack) -> Pack:
    """base**exponent, given log|base|, which seldom changes between steps."""
    size = exp(select(exponent == 0.0, 0.0, select(log_of_size == 0.0, 0.0, exponent * log_of_size)))
    sign = _sign_of_parity(exponent)
    sign_at_infinity = select(sign == sign, sign, 1.0)
    return size * select(base < 0.0, select(base == -inf, sign_at_infinity, sign), 1.0)
