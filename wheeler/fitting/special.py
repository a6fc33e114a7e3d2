"""The special functions, for the interpreter. Each follows SciPy to about 1e-12.

Few forms need one, so each is compiled when a tape first holds it, and the tape has its address. All take
three arguments and `wanted`, which is 0 for the value, or the number of the argument to differentiate by.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import cfunc, float64, int64, njit
from numpy import inf, nan

SPECIAL: dict[str, Callable[[float, float, float, int], float]] = {}
SIGNATURE = float64(float64, float64, float64, int64)
_helper = njit(error_model="numpy")

_NODES = 16  # Of the trapezoidal rule over a quarter turn, which is exact to rounding below _FAR.
_FAR = 25.0
_TERMS = 40
_SCALE = math.sqrt(_TERMS / math.sqrt(2))


def _weideman_coefficients() -> np.ndarray:
    """Of Weideman's (1994) series for the Faddeeva function, highest power first."""
    angles = np.pi * np.arange(1 - 2 * _TERMS, 2 * _TERMS) / (2 * _TERMS)
    squares = (_SCALE * np.tan(angles / 2)) ** 2
    waves = np.cos(np.arange(_TERMS, 0, -1)[:, None] * angles)
    return waves @ (np.exp(-squares) * (_SCALE**2 + squares)) / (4 * _TERMS)


_WEIDEMAN = _weideman_coefficients()


def address_of(name: str) -> float:
    """As a tape holds its numbers. An address has fewer than 53 bits, so it is exact."""
    return float(_compiled(name).address)


@cache
def _compiled(name: str) -> Any:
    return cfunc(SIGNATURE, cache=True, error_model="numpy")(SPECIAL[name])


def _special(function: Callable[..., float]) -> Callable[..., float]:
    return SPECIAL.setdefault(function.__name__, function)


@_special
def arcsin(x: float, _: float, __: float, wanted: int) -> float:
    return 1 / math.sqrt(1 - x * x) if wanted else math.asin(x)


@_special
def arccos(x: float, _: float, __: float, wanted: int) -> float:
    return -1 / math.sqrt(1 - x * x) if wanted else math.acos(x)


@_special
def erf(x: float, _: float, __: float, wanted: int) -> float:
    return 2 / math.sqrt(math.pi) * math.exp(-x * x) if wanted else math.erf(x)


@_special
def erfc(x: float, _: float, __: float, wanted: int) -> float:
    return -2 / math.sqrt(math.pi) * math.exp(-x * x) if wanted else math.erfc(x)


@_special
def gamma(x: float, _: float, __: float, wanted: int) -> float:
    return math.gamma(x) * _digamma(x) if wanted else math.gamma(x)


@_special
def lambertw(x: float, _: float, __: float, wanted: int) -> float:
    w = _lambert(x)
    return math.exp(-w) / (1 + w) if wanted else w


@_special
def j0(x: float, _: float, __: float, wanted: int) -> float:
    zeroth, first = _bessel(x)
    return -first if wanted else zeroth


@_special
def j1(x: float, _: float, __: float, wanted: int) -> float:
    zeroth, first = _bessel(x)
    return (zeroth - first / x if x else 0.5) if wanted else first


@_special
def voigt(x: float, sigma: float, gamma: float, wanted: int) -> float:
    return _voigt(x, sigma, gamma)[wanted]


@_helper
def _digamma(x: float) -> float:
    """By reflection, then the recurrence up to 10, then the asymptotic series."""
    total = 0.0
    if x < 0.5:
        total, x = -math.pi / math.tan(math.pi * x), 1 - x
    while x < 10:
        total, x = total - 1 / x, x + 1
    r = 1 / (x * x)
    return (
        total + math.log(x) - 0.5 / x - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    )


@_helper
def _lambert(x: float) -> float:
    """Halley's method, from the series at the branch point or from Winitzki's approximation."""
    if x == inf or not x > -1 / math.e:
        return inf if x == inf else -1.0 if x == -1 / math.e else nan
    if x < -0.25:
        p = math.sqrt(2 * math.e * (x + 1 / math.e))
        w = -1 + p - p * p / 3
    else:
        w = math.log1p(x)
        w *= 1 - math.log1p(w) / (2 + w)
    for _ in range(3):
        miss = w - x * math.exp(-w)
        w -= miss / (w + 1 - (w + 2) * miss / (2 * w + 2))
    return w


@_helper
def _bessel(x: float) -> tuple[float, float]:
    """J0 and J1: by their integrals, or far from zero by Hankel's expansion."""
    if abs(x) < _FAR:
        j0 = j1 = 0.0
        for node in range(_NODES):
            sine = math.sin(math.pi * (node + 0.5) / (2 * _NODES))
            j0, j1 = j0 + math.cos(x * sine), j1 + sine * math.sin(x * sine)
        return j0 / _NODES, j1 / _NODES
    size, j0, j1, term0, term1 = abs(x), 0.0, 0.0, 1.0, 1.0
    # These are of x - pi/4, times the root of 2.
    cosine, sine = math.cos(size) + math.sin(size), math.sin(size) - math.cos(size)
    for k in range(1, 20):
        j0, j1 = j0 + term0 * cosine, j1 + term1 * sine
        term0 *= -((2 * k - 1) ** 2) / (8 * k * size)
        term1 *= (4 - (2 * k - 1) ** 2) / (8 * k * size)
        cosine, sine = -sine, cosine
    envelope = 1 / math.sqrt(math.pi * size)
    return j0 * envelope, j1 * math.copysign(envelope, x)


@_helper
def _voigt(x: float, sigma: float, gamma: float) -> tuple[float, float, float, float]:
    """The profile, and its derivative by each argument."""
    width, unit = abs(sigma), 1 / (math.sqrt(2) * abs(sigma))
    place = complex(x, abs(gamma))
    if abs(place) > 100 * width:  # The Lorentzian, and the next terms of the series in sigma.
        inverse = place.conjugate() * (1 / (x * x + gamma * gamma))
        r = width * inverse * (width * inverse)
        value = 1j / math.pi * inverse * (1 + r * (1 + r * (3 + r * 15)))
        slope = -1j / math.pi * inverse * inverse * (1 + r * (3 + r * 15))
        by_sigma = (1j / math.pi * inverse * inverse * inverse * (2 + r * 12)).real * width
    else:
        z = place * unit
        below = _SCALE - 1j * z
        inverse = below.conjugate() * (1 / abs(below) ** 2)
        ratio, series = (_SCALE + 1j * z) * inverse, 0j
        for coefficient in _WEIDEMAN:
            series = series * ratio + coefficient
        w, height = (2 * series * inverse + 1 / math.sqrt(math.pi)) * inverse, unit / math.sqrt(math.pi)
        value, slope = w * height, (2j / math.sqrt(math.pi) - 2 * z * w) * (height * unit)
        by_sigma = -(value + place * slope).real / width
    return value.real, slope.real, by_sigma * math.copysign(1, sigma), -slope.imag * math.copysign(1, gamma)
