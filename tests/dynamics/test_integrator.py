"""Trajectories and their sensitivities, against SciPy and against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

from wheeler.api.courses import read_systems
from wheeler.data import read_table
from wheeler.fitting.dynamics.flow import Flow
from wheeler.fitting.dynamics.methods import EXPLICIT, IMPLICIT
from wheeler.forms.jacobian import jacobian_at
from wheeler.runs.options import DataOptions


def solved(text, table, **options):
    roles = DataOptions(over="t", **options)
    data, [(system, _)] = read_systems([text], read_table(pd.DataFrame(table)), roles)
    return replace(system, flow=Flow.of(data)), data.X


def robertson(t, y):
    back, on = 1e4 * y[1] * y[2] - 0.04 * y[0], 3e7 * y[1] ** 2
    return [back, -back - on, on]


CASES = {
    "cycles": (
        "x' = a*x - b*x*y; y' = c*x*y - d*y",
        [1, 0.5, 0.3, 1.2, 3, 1],
        lambda t, s: [s[0] - 0.5 * s[0] * s[1], 0.3 * s[0] * s[1] - 1.2 * s[1]],
        [3, 1],
        np.array([0, 0.1, 0.15, 2, 7, 7.5, 30]),
    ),
    "forced": (
        "x' = y; y' = -k*sin(x) + F*cos(w*t)",
        [2, 0.3, 1.7, 1, 0.2],
        lambda t, s: [s[1], -2 * np.sin(s[0]) + 0.3 * np.cos(1.7 * t)],
        [1, 0.2],
        np.linspace(5, 15, 12),
    ),
    "stiff": (
        "x' = -k*x + m*B*y; y' = n*B^2; B' = k*x - m*B*y - n*B^2; y(0) = 0",
        [0.04, 1e4, 3e7, 1],
        lambda t, s: np.take(robertson(t, s[[0, 2, 1]]), [0, 2, 1]),
        [1, 0, 0],
        np.append(0, np.geomspace(1e-2, 1e5, 8)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values_are_scipys_and_sensitivities_are_their_derivatives(name):
    text, theta, rates, start, times = CASES[name]
    (system, X), theta = solved(text, {"t": times, "x": 1.0, "y": 1.0}), np.array(theta, float)
    expected = solve_ivp(rates, times[[0, -1]], start, "LSODA", times, rtol=1e-11, atol=1e-15).y[:2]
    assert system.predict(X, theta) == pytest.approx(expected.T.ravel(), rel=1e-6, abs=1e-9)

    steps = np.diag(1e-4 * theta)
    slopes = np.array(
        [(system.predict(X, theta + h) - system.predict(X, theta - h)) / (2 * h.sum()) for h in steps]
    )
    errors = jacobian_at(system, X, np.tile(theta, (len(X), 1))).T - slopes
    assert (np.abs(errors).max(axis=1) < 1e-4 * np.abs(slopes).max(axis=1)).all()


@pytest.mark.parametrize(("method", "order"), [(EXPLICIT, 5), (IMPLICIT, 4)])
def test_a_method_integrates_powers_up_to_its_order(method, order):
    stages, result, error = method[:-1], method[-2], method[-1]
    powers = stages.sum(axis=1) ** np.arange(order)[:, None]
    assert powers @ result == pytest.approx(1 / np.arange(1, order + 1))
    assert powers[:-1] @ error == pytest.approx(0, abs=1e-12)


def test_a_run_away_fails_alone():
    system, X = solved("x' = a*x^2", {"t": [0, 0.5, 2] * 2, "x": 1.0, "g": [*"aaabbb"]}, group_by="g")
    values = system.predict(X, np.repeat([[1.0, 1.0], [-1.0, 1.0]], 3, axis=0))
    assert np.isnan(values[:3]).all() and values[3:] == pytest.approx([1, 1 / 1.5, 1 / 3])


def test_doses_add_up_and_a_sample_listed_before_one_is_a_trough():
    nan = np.nan
    table = {
        "t": [0, 1, 2, 2, 2, 2, 3],
        "dose": [8, nan, nan, 1, 1, nan, 4],
        "c": [nan, 1, 1, nan, nan, 1, 1],
    }
    system, X = solved("A' = -k*A; c = A/V", table, dose="dose:A")
    assert system.predict(X, [np.log(2), 2]) == pytest.approx([2, 1, 2, 3])


@pytest.mark.parametrize(
    ("u", "areas"), [([1, 2, np.nan, 5], [1.5, 4.25, 8.5]), ([0, 2, np.nan, 0], [0, 2, 4])]
)
def test_a_sampled_input_is_interpolated_and_a_switched_one_is_held(u, areas):
    system, X = solved("x' = a*u", {"t": [0, 1, 2, 3], "u": u, "x": 1.0}, inputs="u")
    assert system.predict(X, [1, 0])[1:] == pytest.approx(areas)


def test_the_time_of_a_switch_has_a_derivative():
    system, X = solved("x' = where(t > lag, a, 0); x(0) = 0", {"t": [0, 1, 2, 4], "x": 1.0})
    assert system.predict(X, [1.5, 2]) == pytest.approx([0, 0, 1, 5], abs=1e-7)
    assert jacobian_at(system, X, np.tile([1.5, 2], (4, 1)))[:, 0] == pytest.approx([0, 0, -2, -2], abs=1e-3)
