"""The interpreter against NumPy. With every constant held, a solve leaves its registers to be read."""

import numpy as np
import pytest
from formulas import SMOOTH, formulas
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from wheeler import InputError
from wheeler.fitting.engine import fits_at
from wheeler.fitting.kernels.machine import this_threads_machine
from wheeler.fitting.rows import Rows
from wheeler.fitting.special import SPECIAL
from wheeler.forms import OPERATORS, parse
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.operators import FUNCTIONS
from wheeler.models.sample import Sample

EDGES = [0.0, 1.0, -1.0, 2.0, 0.5, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e-9, 1e308, -1e308]
EDGES += [709.7, 709.9, -700.0, -800.0, np.pi, np.pi / 2, 999_999.5, 1e7, 1e22, -3.0, -2.5]
EIGHT = st.lists(st.floats() | st.floats(-40, 40) | st.sampled_from(EDGES), min_size=8, max_size=8)


def held(form, X, theta, y=None):
    sample = Sample.single(X, np.ones(len(X)) if y is None else y)
    return fits_at(form, sample, np.array([theta], dtype=float)), Rows.of(sample)


def assert_agrees_with_numpy(text, *columns, rtol=2e-15):
    form = parse(text, "xzw"[: len(columns)])
    _, rows = held(form, np.transpose(columns), [])
    machine = this_threads_machine()[0]
    found, expected = machine["values"][machine["output"], :8], form.predict(rows.columns[:-2].T, [])
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-306)


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name not in SPECIAL])
@settings(max_examples=40)
@given(EIGHT, EIGHT, EIGHT)
def test_each_function_agrees_with_numpy_on_any_double(name, x, z, w):
    arity = OPERATORS[name].arity
    assert_agrees_with_numpy(f"{name}({', '.join('xzw'[:arity])})", *(x, z, w)[:arity])


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "tanh"])
def test_the_vectorised_functions_agree_at_the_edges(name):
    for eight in np.reshape(EDGES, (-1, 8)):
        assert_agrees_with_numpy(f"{name}(x)", eight)


@given(EIGHT, EIGHT)
def test_powers_and_comparisons_agree_with_numpy_on_any_double(x, z):
    assert_agrees_with_numpy("x**z", np.add(x, 0.0), z, rtol=1e-12)  # Adding zero clears the sign of -0.0.
    assert_agrees_with_numpy("(x < z) + 2*(x <= z)", x, z)


@pytest.mark.parametrize("functions", [SMOOTH, FUNCTIONS])
@settings(max_examples=200)
@given(data=st.data(), rows=st.sampled_from([1, 7, 8, 300]))
def test_the_loss_and_derivatives_are_exact(functions, data, rows):
    try:
        form = parse(data.draw(formulas(functions)), "xz")
    except InputError:
        assume(False)
    rng = np.random.default_rng(rows)
    X, y, theta = (
        rng.uniform(0.2, 2, (rows, 2)),
        rng.normal(size=rows),
        [1.3, 0.7, 0.4][: len(form.constants)],
    )
    residuals = y - form.predict(X, theta)
    fits, _ = held(form, X, theta, y)
    if not np.isfinite(residuals).all():
        assert fits.loss[0] == np.inf
        return
    columns = np.column_stack([jacobian_at(form, X, np.tile(theta, (rows, 1))), residuals])
    assume(np.abs(columns).max() < 1e5)
    np.testing.assert_allclose(fits.gram[0], columns.T @ columns, rtol=1e-6, atol=1e-7)
