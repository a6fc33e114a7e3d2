"""--derive, --intervals and --test, against published values and against profiles made with SciPy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import wheeler

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
THEOPHYLLINE = {
    "data": EXAMPLES / "theophylline.csv",
    "target": "conc",
    "group_by": "Subject",
    "scorer": "mse",
}


def groups_of(data, form, **options):
    return wheeler.fit(data, form, **{"target": "y", "jobs": 1} | options).to_dict()["groups"]


def least(residuals, start):
    return 2 * optimize.least_squares(residuals, start, xtol=1e-13, ftol=1e-13).cost


def saturations(groups, noise=0.3, top=10):
    rng, x = np.random.default_rng(1), np.linspace(top / 10, top, 10)
    a = rng.uniform(5, 10, groups)
    y = rng.normal(a[:, None] * x / (3 + x), noise)
    return pd.DataFrame({"g": np.arange(groups).repeat(10), "x": np.tile(x, groups), "y": y.ravel()})


def test_ryegrass_has_the_published_ec90():
    [found] = groups_of(
        EXAMPLES / "ryegrass.csv", "c + (d - c)/(1 + (conc/e)**b)", target="rootl", scorer="mse",
        derive="EC90 = e*9**(1/b)", intervals=True,
    ).values()  # fmt: skip
    assert found["derived"]["EC90"] == pytest.approx(6.39, abs=0.005)
    assert found["intervals"]["EC90"] == pytest.approx([5.03, 8.80], abs=0.005)


def test_two_herbicides_differ_in_potency():
    data = pd.read_csv(EXAMPLES / "herbicides.csv").assign(
        second=lambda rows: 1 * (rows.Herbicide == "Bentazone")
    )
    options = {"target": "DryMatter", "scorer": "mse", "jobs": 1}
    form = "c + (d - c)/(1 + (Dose/e)**b)"
    found = wheeler.fit(data, form, group_by="Herbicide", shared="c,d", test="e", **options).to_dict()
    difference = found["differences"]["e"]
    assert difference["p"] == pytest.approx(4.1e-8, rel=0.02) and difference["df"] == [1, 62]
    form = "c + (d - c)/(1 + (Dose/(e*ratio**second))**(b + more*second))"
    [as_one] = groups_of(data, form, intervals=True, **options).values()
    assert difference["interval"] == pytest.approx(as_one["intervals"]["ratio"], rel=2e-3)


def test_a_linear_model_has_the_textbook_intervals_errors_and_covariance():
    data = saturations(1)
    result = wheeler.fit(
        data, "a + b*x", target="y", scorer="mse", derive={"u": "a + 4*b"}, intervals=True, level=0.9
    )
    design = np.column_stack([np.ones(10), data.x])
    theta, [squares], *_ = np.linalg.lstsq(design, data.y)
    covariance = np.linalg.inv(design.T @ design) * squares / 8
    value, error = theta @ [1, 4], np.sqrt(np.array([1, 4]) @ covariance @ [1, 4])
    [found] = result.constants.itertuples()
    assert result.covariance().to_numpy() == pytest.approx(covariance)
    assert (found.u, found.u_error) == pytest.approx((value, error))
    assert (found.u_lower, found.u_upper) == pytest.approx(stats.t.interval(0.9, 8, value, error), rel=1e-4)


def test_an_end_is_open_where_the_doses_never_near_saturation():
    data = saturations(1, noise=0.1, top=0.5)
    found = groups_of(data, "a*x/(b + x)", scorer="mse", derive="slope = a/b", intervals=True)["data"]
    low, high = found["intervals"]["b"]
    rise = least(lambda a: a * data.x / (low + data.x) - data.y, [1]) / found["loss"] - 1
    assert high is None and rise == pytest.approx(stats.f.ppf(0.95, 1, 8) / 8, rel=0.01)
    assert None not in found["intervals"]["slope"]


def test_constants_that_no_data_could_fix_are_open_and_their_product_is_not():
    found = groups_of(saturations(1), "a*b*x", scorer="mse", derive="slope = a*b", intervals=True)["data"]
    plain = groups_of(saturations(1), "slope*x", scorer="mse", intervals=True)["data"]
    assert found["intervals"]["a"] == [None, None]
    assert found["intervals"]["slope"] == pytest.approx(plain["intervals"]["slope"], rel=1e-3)


def test_counts_have_the_intervals_of_their_deviance():
    x = np.arange(8.0)
    data = pd.DataFrame({"x": x, "y": [9, 7, 2, 3, 0, 1, 0, 0]})
    found = groups_of(data, "a*exp(-b*x)", scorer="poisson", intervals=True)["data"]

    def deviance(b):
        return -2 * stats.poisson.logpmf(data.y, data.y.sum() * np.exp(-b * x) / np.exp(-b * x).sum()).sum()

    rises = [deviance(end) - deviance(found["constants"]["b"]) for end in found["intervals"]["b"]]
    assert rises == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2, rel=0.01)


@pytest.mark.parametrize(("groups", "tolerance"), [(3, 0.005), (9, 0.05)])
def test_a_groups_interval_allows_for_the_shared_constants(groups, tolerance):
    data = saturations(groups)
    found = groups_of(data, "a*x/(b + x)", group_by="g", shared="b", scorer="mse", intervals=True)
    best, freedom = sum(each["loss"] for each in found.values()), 9 * groups - 1

    def rise(position, value):
        def residuals(free):
            theta = np.insert(free, position, value)
            return theta[data.g] * data.x / (theta[-1] + data.x) - data.y

        return (least(residuals, np.full(groups, 5.0)) / best - 1) * freedom

    ends = found["0"]["intervals"]
    rises = [rise(position, end) for position, name in ((0, "a"), (groups, "b")) for end in ends[name]]
    assert rises == pytest.approx([stats.f.ppf(0.95, 1, freedom)] * 4, rel=tolerance)


def test_a_quantity_of_a_column_has_the_interval_that_it_would_as_a_constant():
    options = THEOPHYLLINE | {"intervals": True, "require": "ka > ke"}
    derived = groups_of(
        form="A*(exp(-ke*Time) - exp(-ka*Time))", derive="CL = Dose*ke*ka/(A*(ka - ke))", **options
    )
    direct = groups_of(form="Dose*ke*ka/(CL*(ka - ke))*(exp(-ke*Time) - exp(-ka*Time))", **options)
    for label, found in derived.items():
        assert found["errors"]["CL"] == pytest.approx(direct[label]["errors"]["CL"], rel=1e-3)
        assert found["intervals"]["CL"] == pytest.approx(direct[label]["intervals"]["CL"], rel=2e-3)


def test_the_test_of_a_constant_is_the_f_test_of_sharing_it():
    data, options = saturations(5), {"target": "y", "group_by": "g", "scorer": "mse", "jobs": 1}
    apart = wheeler.fit(data, "a*x/(b + x)", test="b", **options)
    shared = wheeler.fit(data, "a*x/(b + x)", shared="b", **options)
    ratio = (shared.fitted.losses.sum() / apart.fitted.losses.sum() - 1) * 40 / 4
    assert apart.to_dict()["differences"]["b"]["p"] == pytest.approx(stats.f.sf(ratio, 4, 40), rel=1e-3)


def test_in_a_population_only_a_constant_with_a_spread_differs():
    options = {"target": "y", "group_by": "g", "population": True, "scorer": "mse", "jobs": 1}
    found = wheeler.fit(
        saturations(20), "a*x/(b + x)", test="a,b", derive="k = 1/b", intervals=True, **options
    )
    found = found.to_dict()
    assert found["differences"]["a"]["p"] < 1e-6 and found["differences"]["b"]["p"] > 0.05
    low, high = found["typical"]["k"]["interval"]
    assert low < 1 / 3 < high < 1.5 * low


def test_a_saved_fit_keeps_its_numbers_and_predicts(tmp_path):
    data, run = saturations(2), tmp_path / "run"
    asked = {"derive": "slope = Vmax/Km", "intervals": True, "test": "Vmax"}
    result = wheeler.fit(data, "michaelis-menten", target="y", group_by="g", out=run, **asked)
    saved = wheeler.best(run)
    assert saved.to_dict()["winner"] == result.to_dict()
    assert (saved.to_text(), saved.to_csv(), saved.to_latex()) == (
        result.to_text(),
        result.to_csv(),
        result.to_latex(),
    )
    assert wheeler.predict(run, data, band="confidence").equals(result.predict(data, band="confidence"))
    assert "times that in 0" in wheeler.report(run, derive="twice = 2*Km").read_text()
    narrower = wheeler.best(run, level=0.5).constants
    assert (narrower.slope_lower > result.constants.slope_lower).all()
    with pytest.raises(wheeler.InputError, match="holds one fitted form"):
        wheeler.submit(run, "a*x")


def test_a_searchs_winner_takes_derived_quantities():
    found = wheeler.best(
        EXAMPLES.parents[1] / "submissions" / "example", derive="h = log(2)/b", intervals=True
    )
    group = found.to_dict()["winner"]["groups"]["1"]
    assert group["intervals"]["h"] == pytest.approx(np.log(2) / group["intervals"]["b"][::-1], rel=2e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"derive": "a/b"}, "Write NAME = FORMULA"),
        ({"derive": "a = 2*b"}, "which is a constant"),
        ({"derive": "t 1/2 = 2*b"}, "letters, digits"),
        ({"derive": "u = a/bb"}, "Did you mean 'b'"),
        ({"derive": "u = a*x"}, "changes within the group"),
        ({"level": 95}, "between 0 and 1"),
        ({"test": "b", "shared": "b"}, "while it is shared"),
        ({"test": "b", "group_by": None}, "the data has one"),
        ({"intervals": True, "metric": lambda a, b: abs(a - b).sum()}, "no likelihood"),
    ],
)
def test_what_cannot_be_answered_is_refused(options, message):
    with pytest.raises(wheeler.InputError, match=message):
        groups_of(saturations(2), "a*x/(b + x)", **{"group_by": "g"} | options)


def test_a_slope_that_could_be_a_step_is_open_and_its_midpoint_ends_at_the_next_dose():
    options = {"target": "DryMatter", "group_by": "Herbicide", "shared": "Top,Bottom", "scorer": "relative"}
    ends = groups_of(EXAMPLES / "herbicides.csv", "4pl", intervals=True, **options)["Bentazone"]["intervals"]
    assert ends["n"][0] is None and ends["EC50"][1] == pytest.approx(40, abs=0.2)


def test_a_fit_beyond_infinity_does_not_rule_out_the_positive_side():
    x = np.arange(1.0, 9)
    data = pd.DataFrame({"x": x, "y": x + 0.004 * x**2 + 0.2 * (-1) ** x})
    found = groups_of(data, "a*x/(b + x)", scorer="mse", intervals=True)["data"]
    assert found["constants"]["b"] < 0 and found["intervals"]["b"] == [None, None]
