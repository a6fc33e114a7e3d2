"""Statistics and flags, against known answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wheeler

DOSES = np.repeat(np.geomspace(1e-9, 1e-6, 8), 3)


def fit(x, y, form, noise=0.0, **options):
    table = pd.DataFrame({"x": x, "y": y + np.random.default_rng(0).normal(0, noise, len(x))})
    return table, wheeler.fit(table, form, target="y", **options)


def test_a_line_has_the_statistics_of_the_textbook():
    x = np.repeat(np.arange(6.0), 3)
    table, result = fit(x, x + 0.1 * x**2, "a + b*x", 0.2, scorer="mse")
    line = stats.linregress(x, table.y)
    left = np.sum((table.y - line.intercept - line.slope * x) ** 2)
    pure = np.sum((table.y - table.groupby("x").y.transform("mean")) ** 2)
    p = stats.f.sf((left - pure) / 4 / (pure / 12), 4, 12)
    expected = {"df": 16, "residual_sd": np.sqrt(left / 16), "r2": line.rvalue**2, "lack_of_fit_p": p}
    assert result.to_dict()["overall"] == pytest.approx(expected)
    assert result.constants.loc["data", list(expected)].to_dict() == pytest.approx(expected)
    assert "The replicates show that the form misses" in result.to_text()


def test_a_fixed_constant_has_no_error_and_costs_nothing():
    x = np.linspace(0, 5, 20)
    held = fit(x, 3 * np.exp(-0.7 * x) + 0.5, "a*exp(-b*x) + c", 0.05, bounds={"c": (0.5, 0.5)})[1].to_dict()
    written = fit(x, 3 * np.exp(-0.7 * x) + 0.5, "a*exp(-b*x) + 0.5", 0.05)[1].to_dict()
    group = held["groups"]["data"]
    assert group["errors"].pop("c") is None
    assert group["errors"] == pytest.approx(written["groups"]["data"]["errors"], rel=1e-5)
    assert held["fixed"] == ["c"] and group["df"] == 18 and "flags" not in group


@pytest.mark.parametrize("form", ["100/(1 + (c/x)**d)", "100/(1 + 10**((c - log10(x))*d))", "d*x/(c + x)"])
def test_a_midpoint_far_beyond_the_doses_is_flagged(form):
    flags = fit(DOSES, 100 / (1 + 4e-5 / DOSES), form, 0.3)[1].submission.flags[0]
    assert ("c poorly determined" if form.startswith("d") else "c outside the data") in flags
    assert not fit(DOSES, 100 / (1 + 4e-8 / DOSES), form, 2)[1].submission.flags


@pytest.mark.parametrize(
    ("form", "x", "law"),
    [
        ("a*exp(-b*x) + c", (0, 5), lambda x: np.exp(-x)),  # An offset of zero.
        ("a*sin(b*x + c)", (0, 9), lambda x: np.sin(2 * x)),  # A phase of zero.
        ("a*exp(-b/x)", (290, 330), lambda x: np.exp(12 - 4000 / x)),  # A scale far beyond the inputs.
        ("a*exp(-((x - b)/c)**2)", (-3, 3), lambda x: np.exp(-(x**2))),  # A centre of zero.
        ("a*exp(b*x)", (0, 5), lambda x: 1 + 0 * x),  # A rate of zero.
    ],
)
def test_what_is_fine_has_no_flag(form, x, law):
    assert not fit(np.linspace(*x, 30), law(np.linspace(*x, 30)), form, 0.02)[1].submission.flags
