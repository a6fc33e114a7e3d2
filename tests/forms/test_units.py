import numpy as np
import pytest
from scipy.optimize import least_squares

from wheeler.forms import Form, canonical, parse
from wheeler.forms.units import count_hidden_numbers, freed

HIDDEN = {
    "a*exp(x)": 1,
    "a/(2 + x)**1.5": 1,
    "a*log(x)": 1,
    "a*log(1 + x)": 1,
    "a*sin(b*x)": 1,
    "a*sin(x)": 2,
    "a*sin(b*x + 1)": 1,
    "a*sin(b*(x - c))": 0,
    "x*z": 1,
    "a*x/(3 - x/z)": 1,
    "a*x + x**b": 1,
    "a*x**(b*z)": 1,
    "a*exp(-(x - b)**2)": 1,
    "a + b*log(x)": 0,
    "a*x + b*x*log(x)": 0,
    "a*x**b/(c**b + x**b)": 0,
    "a*(1/tanh(b*x) - 1/(b*x))": 0,
    "a*maximum(x - b, 0)": 0,
    "a*b**x": 0,
}


@pytest.mark.parametrize(("formula", "count"), HIDDEN.items())
def test_numbers_with_hidden_units_are_counted(formula, count):
    assert count_hidden_numbers(parse(formula, "xz").graph) == count


@pytest.mark.parametrize("formula", HIDDEN)
def test_a_freed_form_draws_the_old_curve_in_other_units(formula):
    form, X = (
        Form(canonical(parse(formula, "xz").graph), ("x", "z")),
        np.random.default_rng(0).uniform(1, 2, (30, 2)),
    )
    graph, hidden = freed(form.graph)
    free, theta = (
        Form(graph, form.inputs, order=(*form.constants, *hidden)),
        np.linspace(0.4, 0.7, len(form.constants)),
    )
    start, y = [*theta, *hidden.values()], form.predict(X, theta)
    assert free.predict(X, start) == pytest.approx(y)
    refit = least_squares(
        lambda t: free.predict(X * [1.1, 0.9], t) - 1.2 * y, start, xtol=1e-14, ftol=1e-14, gtol=1e-14
    )
    assert refit.cost < 1e-18
