"""The special functions: the kernels against SciPy, and fits that find their constants unaided."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import wheeler
from wheeler.fitting.engine import fits_at
from wheeler.forms import parse
from wheeler.forms.jacobian import jacobian_at
from wheeler.models.sample import Sample

DECADES = np.geomspace(1e-6, 1e6, 97)
BOTH_SIDES = np.r_[-DECADES, 0, DECADES, np.linspace(-40, 40, 161)]
CASES = {
    "arcsin": (np.arcsin, np.linspace(-0.999, 0.999, 41)),
    "arccos": (np.arccos, np.linspace(-0.999, 0.999, 41)),
    "erf": (special.erf, BOTH_SIDES),
    "erfc": (special.erfc, np.linspace(-6, 15, 43)),
    "gamma": (special.gamma, np.r_[np.linspace(-9.7, 50, 61), 1e-8]),
    "lambertw": (lambda x: special.lambertw(x).real, np.r_[np.linspace(-0.3678, 3, 99), DECADES, 1e300]),
    "j0": (special.j0, BOTH_SIDES),
    "j1": (special.j1, BOTH_SIDES),
}


def by_the_kernel(form, X, theta):
    """Each row's value and derivatives, in the normal equations of a group of that one row at y = 0."""
    sample = Sample(X, np.zeros(len(X)), np.arange(len(X) + 1))
    return fits_at(form, sample, np.tile(theta, (len(X), 1))).gram


def assert_kernel_agrees(text, X, theta, expected):
    form = parse(text, "xzw"[: X.shape[1]])
    assert form.predict(X, theta) == pytest.approx(expected, rel=1e-12, abs=0)
    columns = np.column_stack([jacobian_at(form, X, np.tile(theta, (len(X), 1))), -expected])
    products = columns[:, :, None] * columns[:, None, :]
    error = np.abs(by_the_kernel(form, X, theta) - products).max(axis=(1, 2))
    assert (error <= 1e-8 * np.abs(products).max(axis=(1, 2)) + 1e-300).all()


@pytest.mark.parametrize("name", CASES)
def test_values_and_slopes_follow_scipy(name):
    function, x = CASES[name]
    assert_kernel_agrees(f"{name}(x + a)", x[:, None], [0.0], function(x))


def test_the_voigt_profile_follows_scipy_from_gaussian_to_lorentzian():
    X = np.stack(np.meshgrid([-300, -3, 0, 0.4, 9], [0, 1e-3, 0.1, 1, 20], [1e-2, 1, 50]), -1).reshape(-1, 3)
    assert_kernel_agrees("voigt(x + a, z + b, w + c)", X, [0.0] * 3, special.voigt_profile(*X.T))


@pytest.mark.parametrize(
    ("form", "span", "truth"),
    [
        ("a*erfc(x/(2*sqrt(D*3600)))", (0, 4e-3), {"a": 12.0, "D": 3e-10}),
        (
            "a*voigt(x - x0, sigma, gamma) + c",
            (1500, 1700),
            {"a": 900, "x0": 1582, "sigma": 4, "gamma": 2.5, "c": 3},
        ),
        ("a*x**(k - 1)*exp(-x/s)/(gamma(k)*s**k)", (0.5, 60), {"a": 40, "k": 3.3, "s": 5}),
        ("K*lambertw(S/K*exp((S - V*x)/K))", (0, 30), {"K": 4, "S": 10, "V": 0.9}),
        ("a*(2*j1(k*x)/(k*x))**2", (0.01, 2), {"a": 7, "k": 9}),
        ("a*j0(k*x)", (0, 100), {"a": 2, "k": 0.73}),
        ("a*arcsin(b*x)", (0, 50), {"a": 3, "b": 0.019}),
    ],
)
def test_a_law_is_fitted_without_starts_and_exported(form, span, truth):
    x, law = np.linspace(*span, 120), parse(form, ["x"])
    y = law.predict(x[:, None], [truth[name] for name in law.constants])
    noisy = y + np.random.default_rng(0).normal(0, 1e-3 * np.ptp(y), len(x))
    result = wheeler.fit(pd.DataFrame({"x": x, "y": noisy}), form, jobs=1)
    assert dict(result.constants.iloc[0][list(truth)]) == pytest.approx(truth, rel=0.04)
    exec(source := result.to_python(), module := {})
    assert module["predict"](x) == pytest.approx(result.predict().to_numpy())
    assert ("scipy" in source) == ("arcsin" not in form) and "wheeler" not in source


def test_a_name_is_a_function_only_where_it_is_called():
    x = np.linspace(1, 4, 9)
    table = pd.DataFrame({"gamma": x, "y": 2 * special.gamma(x) + 3 * special.lambertw(x).real})
    result = wheeler.fit(table, "erf*gamma(gamma) + lambertw*lambertw(gamma)", jobs=1)
    assert result.fitted.theta[0] == pytest.approx([2, 3])
    assert r"\Gamma" in result.to_latex()
    exec(result.to_python(), module := {})
    assert module["predict"](x) == pytest.approx(table.y.to_numpy())
