"""The operator table: everything that a form may be built from.

To add a function, give it a row here and a function in `fitting/special.py`. The parser, the
Jacobian, the printers and the exports all read this table, and the tests hold each row against them.
"""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np

Function = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Operator:
    """All that Wheeler knows of one operator, apart from its compiled kernel."""

    name: str  # As it is written in a formula.
    cost: int  # What one use adds to a form's complexity.
    derivatives: Sequence[Function]  # One for each argument, given the result and then the arguments.
    _: KW_ONLY
    source: str = ""  # The function to import, if not numpy.<name>. It loads on first use, so SciPy will do.
    exact: Function | None = None  # Given SymPy or mpmath and then the arguments, if they lack this name.
    aliases: tuple[str, ...] = ()
    notation: str = ""  # Its name when typeset, if that differs. An underscore begins a subscript.
    parity: Literal["odd", "even", None] = None
    periodic: bool = False
    reserved: bool = True  # No constant or column may have its name. False for new rows, or old runs break.

    @property
    def arity(self) -> int:
        return len(self.derivatives)

    @property
    def import_path(self) -> str:
        return self.source or f"numpy.{self.name}"

    def exactly(self, library: Any, *args: Any) -> Any:
        """The result in SymPy or mpmath."""
        return self.exact(library, *args) if self.exact else getattr(library, self.name)(*args)


def _flat(*_: Any) -> float:
    return 0.0


@cache
def _scipy(name: str) -> Function:
    return pkgutil.resolve_name(f"scipy.special.{name}")


def _special(name: str, *derivatives: Function, **more: Any) -> Operator:
    """A function of SciPy's. Its name is free for a constant or a column, where it is not called."""
    return Operator(name, 5, derivatives, **{"source": f"scipy.special.{name}", **more}, reserved=False)


def _exact_lambertw(library: Any, x: Any) -> Any:
    return library.LambertW(x) if hasattr(library, "LambertW") else library.lambertw(x)


def _exact_voigt(library: Any, x: Any, sigma: Any, gamma: Any) -> Any:
    width = library.sqrt(2) * abs(sigma)
    z = (abs(gamma) - library.sqrt(-1) * x) / width
    return library.re(library.exp(z**2) * library.erfc(z)) / (width * library.sqrt(library.pi))


def _voigt_slope(argument: int, y: Any, x: Any, sigma: Any, gamma: Any) -> Any:
    """From Faddeeva's function. Where sigma is small that cancels, and the Lorentzian's series takes over."""
    place, width = np.add(x, 1j * np.abs(gamma)), np.abs(sigma)
    slope = (
        1j / np.pi - place * _scipy("wofz")(place / width / 2**0.5) / (width * np.sqrt(2 * np.pi))
    ) / width**2
    is_far, r = np.abs(place) > 100 * width, (width / place) ** 2
    slope = np.where(is_far, -1j / np.pi / place**2 * (1 + r * (3 + r * 15)), slope)
    by_sigma = np.where(
        is_far, 1j / np.pi / place**3 * (2 + r * 12) * width, -(y + place * slope) / width
    ).real
    return (slope.real, by_sigma * np.copysign(1, sigma), -slope.imag * np.copysign(1, gamma))[argument]


_OF_ARCSIN = [lambda y, x: 1 / np.sqrt(1 - x * x)]
_OF_ARCCOS = [lambda y, x: -1 / np.sqrt(1 - x * x)]
_OF_POWER = [lambda y, a, b: b * np.power(a, b - 1), lambda y, a, b: y * np.log(a)]
_OF_LOG10 = [lambda y, x: 1 / (x * np.log(10))]
_OF_CBRT = [lambda y, x: y / (3 * x)]
_OF_ARCTAN = [lambda y, x: 1 / (1 + x * x)]
_OF_EXTREME = [lambda y, a, b: y != b, lambda y, a, b: y == b]
_OF_WHERE = [_flat, lambda y, test, a, b: test != 0, lambda y, test, a, b: test == 0]

_TABLE = (
    # In a graph, sums and products take any number of arguments. `a - b` and `a/b` are made of them.
    Operator("add", 1, [lambda y, a, b: 1.0] * 2, exact=lambda m, a, b: a + b),
    Operator("multiply", 1, [lambda y, a, b: b, lambda y, a, b: a], exact=lambda m, a, b: a * b),
    Operator("power", 1, _OF_POWER, exact=lambda m, a, b: a**b, aliases=("pow",)),
    Operator("less", 1, [_flat] * 2, exact=lambda m, a, b: m.Piecewise((1, a < b), (0, True))),
    Operator("less_equal", 1, [_flat] * 2, exact=lambda m, a, b: m.Piecewise((1, a <= b), (0, True))),
    Operator("exp", 2, [lambda y, x: y]),
    Operator("log", 2, [lambda y, x: 1 / x], aliases=("ln",), notation="ln"),
    Operator("log10", 2, _OF_LOG10, exact=lambda m, x: m.log(x, 10), notation="log_10"),
    Operator("log2", 2, [lambda y, x: 1 / (x * np.log(2))], exact=lambda m, x: m.log(x, 2), notation="log_2"),
    Operator("log1p", 4, [lambda y, x: 1 / (1 + x)], exact=lambda m, x: m.log(1 + x)),
    Operator("expm1", 4, [lambda y, x: np.exp(x)], exact=lambda m, x: m.exp(x) - 1),
    Operator("sqrt", 2, [lambda y, x: 0.5 / y]),
    Operator("cbrt", 3, _OF_CBRT, exact=lambda m, x: m.sign(x) * m.cbrt(abs(x)), parity="odd"),
    Operator("sin", 3, [lambda y, x: np.cos(x)], parity="odd", periodic=True),
    Operator("cos", 3, [lambda y, x: -np.sin(x)], parity="even", periodic=True),
    Operator("tan", 4, [lambda y, x: 1 + y * y], parity="odd", periodic=True),
    Operator("sinh", 4, [lambda y, x: np.cosh(x)], parity="odd"),
    Operator("cosh", 4, [lambda y, x: np.sinh(x)], parity="even"),
    Operator("tanh", 3, [lambda y, x: np.cosh(x) ** -2], parity="odd"),
    Operator("arctan", 4, _OF_ARCTAN, exact=lambda m, x: m.atan(x), aliases=("atan",), parity="odd"),
    Operator("abs", 3, [lambda y, x: np.sign(x)], exact=lambda m, x: abs(x), parity="even"),
    Operator("sign", 4, [_flat], notation="sgn", parity="odd"),
    Operator("minimum", 4, _OF_EXTREME, exact=lambda m, a, b: m.Min(a, b), aliases=("min",), notation="min"),
    Operator("maximum", 4, _OF_EXTREME, exact=lambda m, a, b: m.Max(a, b), aliases=("max",), notation="max"),
    Operator("where", 4, _OF_WHERE, exact=lambda m, test, a, b: m.Piecewise((a, m.Ne(test, 0)), (b, True))),
    Operator(
        "arcsin", 4, _OF_ARCSIN, exact=lambda m, x: m.asin(x), aliases=("asin",), parity="odd", reserved=False
    ),
    Operator("arccos", 4, _OF_ARCCOS, exact=lambda m, x: m.acos(x), aliases=("acos",), reserved=False),
    _special("erf", lambda y, x: 2 / np.sqrt(np.pi) * np.exp(-x * x), parity="odd"),
    _special("erfc", lambda y, x: -2 / np.sqrt(np.pi) * np.exp(-x * x)),
    _special("gamma", lambda y, x: y * _scipy("psi")(x), notation="Γ"),
    _special(
        "j0", lambda y, x: -_scipy("j1")(x), exact=lambda m, x: m.besselj(0, x), notation="J_0", parity="even"
    ),
    _special(
        "j1",
        lambda y, x: (_scipy("j0")(x) - _scipy("jv")(2, x)) / 2,
        exact=lambda m, x: m.besselj(1, x),
        notation="J_1",
        parity="odd",
    ),
    _special(
        "lambertw",
        lambda y, x: np.exp(-y) / (1 + y),
        source="wheeler.forms.special.lambertw",
        exact=_exact_lambertw,
        notation="W",
    ),
    _special(
        "voigt",
        *(partial(_voigt_slope, argument) for argument in range(3)),
        source="wheeler.forms.special.voigt",
        exact=_exact_voigt,
    ),
)

OPERATORS = {operator.name: operator for operator in _TABLE}
COMPARISONS = ("less", "less_equal")
FUNCTIONS = tuple(name for name in OPERATORS if name not in ("add", "multiply", "power", *COMPARISONS))
ALIASES = {alias: operator.name for operator in _TABLE for alias in operator.aliases}
RESERVED_FUNCTIONS = tuple(name for name in FUNCTIONS if OPERATORS[name].reserved)


class _ImportedOnUse(dict[str, Function]):
    def __missing__(self, name: str) -> Function:
        return self.setdefault(name, pkgutil.resolve_name(OPERATORS[name].import_path))


# Each operator on arrays. A comparison gives 1.0 or 0.0, since NumPy's Booleans would add as "or".
NUMPY = _ImportedOnUse(
    less=lambda a, b: np.less(a, b) * 1.0, less_equal=lambda a, b: np.less_equal(a, b) * 1.0
)
