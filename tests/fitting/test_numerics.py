"""Inputs far from zero, 0/0, and exact fits."""

import numpy as np
import pytest

from wheeler.fitting.effort import GIVEN, GLANCE, THOROUGH
from wheeler.fitting.engine import fit, fits_at, normal_equations
from wheeler.fitting.rough import rough_fit
from wheeler.forms import parse
from wheeler.models.model import Model
from wheeler.models.sample import Sample

YEARS, VOLTS = np.arange(2000.0, 2021), np.linspace(-5, 5, 21)


def exact(formula, x, theta):
    form = parse(formula, ["x"])
    return form, Sample.single(x[:, None], form.predict(x[:, None], theta))


@pytest.mark.parametrize(
    ("formula", "x", "theta"),
    [
        ("a*exp(-b*x) + c", YEARS, [5 * np.exp(600), 0.3, 1]),
        ("a*b**x", YEARS, [1.3**-2000, 1.3]),
        ("a*x**b + c", YEARS, [2000.0**-80, 80, 1]),
        ("a/(1 + b*exp(-c*x))", YEARS, [7, np.exp(603), 0.3]),
        ("a/(1 + exp(b + c*x))", 1.7e9 + YEARS, [2, -0.4 * (1.7e9 + 2010), 0.4]),
    ],
)
def test_inputs_far_from_zero_do_not_stop_a_fit(formula, x, theta):
    form, sample = exact(formula, x, theta)
    np.testing.assert_allclose(fit(Model(form), sample, THOROUGH).theta[0], theta, rtol=1e-5)


def test_the_errors_of_a_rate_do_not_depend_on_the_origin():
    form, y = parse("a*exp(-b*x)", ["x"]), np.exp(-0.3 * np.arange(21.0)) + 0.01 * np.sin(YEARS)
    grams = [fit(Model(form), Sample.single(x[:, None], y), THOROUGH).gram[0] for x in (YEARS, YEARS - 2000)]
    far, near = (gram[1, 1] - gram[0, 1] ** 2 / gram[0, 0] for gram in grams)
    assert far == pytest.approx(near, rel=1e-6)


def test_a_constant_that_is_no_float_fails_its_group_and_says_why():
    sample = Sample.single(YEARS[:, None], np.exp(2000 - YEARS))
    fits = fit(Model(parse("a*exp(-b*x)", ["x"])), sample, THOROUGH)
    assert fits.overflowed[0] and not fits.found[0]


@pytest.mark.parametrize(
    ("formula", "theta"),
    [
        ("a*(x - b)/(1 - exp((b - x)/c))", [2, 0.8, 1.5]),
        ("a*x/(1 - exp(-x/b))", [2, 1.5]),  # This and the next have a row at the 0/0.
        ("a*(1/tanh(b*x) - 1/(b*x))", [2, 1.5]),
        ("a*(sin(b*(x - c))/(x - c))**2", [2, 1.5, 0.3]),
    ],
)
def test_a_finite_limit_is_no_pole(formula, theta):
    form, sample = exact(formula, VOLTS, theta)
    for effort in THOROUGH, GIVEN:
        fits = fit(Model(form), sample, effort)
        np.testing.assert_allclose(fits.theta[0], theta, rtol=1e-4)
        assert not fits.pole[0]
    assert rough_fit(form, sample, GLANCE, np.array([theta]))[1][0] < 1e-6


def test_a_row_at_0_over_0_is_predicted_only_if_there_is_a_limit():
    limits = {
        "x/(1 - exp(-x/2))": 2,
        "x*log(x)": 0,
        "x/x**2": np.nan,
        "x/abs(x)": np.nan,
        "0*x + log(x)/x*x": np.nan,
    }
    for formula, limit in limits.items():
        assert parse(formula, ["x"]).predict(np.array([[0.0], [1]]), [])[0] == pytest.approx(
            limit, abs=1e-4, nan_ok=True
        )


def test_a_zero_that_only_looks_cancelled_is_a_pole():
    form, sample = exact("a*(x - b)/(1 - exp((b - x)/c))**2", VOLTS, [2, 0.8, 1.5])
    assert fits_at(form, sample, np.array([[2, 0.8, 1.5]])).pole[0]


@pytest.mark.parametrize("rate", [0.7, 1.3, 2.9])
def test_an_exact_fit_has_converged(rate):
    form, sample = exact("sin(a*x)", np.linspace(0, 30, 200), [rate])
    fits = fit(Model(form), sample, THOROUGH)
    assert fits.converged[0] and fits.theta[0, 0] == pytest.approx(rate)


def test_the_lean_normal_equations_are_those_of_a_fit():
    form, sample = exact("c*exp(-b*x) + a", VOLTS, [1, 0.3, 2])
    theta, weights = np.array([[1.2, 0.2, 1.0]]), np.arange(1.0, 22)
    expected = fits_at(form, Sample.single(sample.X, sample.y, weights), theta).gram
    np.testing.assert_allclose(normal_equations(form, sample)(theta, weights), expected)
