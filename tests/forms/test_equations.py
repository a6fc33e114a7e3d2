"""Formulas that name their target, or a function of it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wheeler
from wheeler.errors import InputError
from wheeler.forms import parse
from wheeler.forms.parser import sides_of
from wheeler.forms.transform import Transform

X = np.linspace(0, 4, 30)
Y = np.exp(1 + 0.6 * X + np.random.default_rng(0).normal(0, 0.1, len(X)))
TABLE = pd.DataFrame({"mass (kg)": Y, "x": X})


@pytest.mark.parametrize(
    ("text", "sides"),
    [
        ("y=a*x", ("y", "a*x")),
        ("`a=b` ~ x", ("`a=b`", "x")),
        ("~ x", (None, "x")),
        ("a*(x <= b)", (None, "a*(x <= b)")),
    ],
)
def test_the_sides_of_a_formula(text, sides):
    assert sides_of(text) == sides


@pytest.mark.parametrize(
    "formula", ["mass = a*x", "mass ~ a*x", "mass(x) = a*x", "mass (kg) = a*x", "`mass (kg)` = a*x"]
)
def test_the_left_side_chooses_the_target(formula):
    assert wheeler.fit(TABLE, formula, scorer="mse", jobs=1).fitted.theta[0, 0] == pytest.approx(
        X @ Y / (X @ X)
    )


@pytest.mark.parametrize("left", ["log(y)", "log10(y + 1)", "1/y", "sqrt(y)", "-ln(y/2)", "y**2", "2 - 3/y"])
def test_a_transform_is_undone_and_redone(left):
    transform, right = Transform(parse(left).graph), parse("a + b*x", ["x"])
    assert transform.undone(transform.of(Y)) == pytest.approx(Y)
    logged = parse(str(type(right)(transform.solved(right.graph), ("x",))), ["x"])
    again = type(right)(transform.applied(logged.graph), ("x",), order=right.constants)
    assert again.predict(X[:, None], [0.1, 0.2]) == pytest.approx(0.1 + 0.2 * X)


def test_a_logged_target_is_fitted_on_its_scale_and_predicted_in_its_units(tmp_path):
    wheeler.fit(TABLE, "log(mass) = a + b*x", out=tmp_path / "run", jobs=1)
    saved, line = wheeler.best(tmp_path / "run"), stats.linregress(X, np.log(Y))
    assert saved.expression == "exp(a + b*x)" and "Fitted as log(mass)" in saved.to_text()
    assert saved.fitted.theta[0] == pytest.approx([line.intercept, line.slope])
    assert saved.fitted.errors[0] == pytest.approx([line.intercept_stderr, line.stderr])
    reach = stats.t.ppf(0.975, len(X) - 2) * line.intercept_stderr * np.array([0, -1, 1])
    at_zero = saved.predict(pd.DataFrame({"x": [0]}), band="confidence").iloc[0]
    assert at_zero.tolist() == pytest.approx(np.exp(line.intercept + reach))
    exec(saved.to_python(), module := {})
    assert module["predict"](0) == pytest.approx(at_zero.predicted)


def test_a_new_group_is_refitted_on_the_same_scale():
    result = wheeler.fit(TABLE.assign(g="old"), "log(mass) = a + b*x", group_by="g", jobs=1)
    doubled = TABLE.assign(g="new", **{"mass (kg)": 2 * Y})
    assert result.predict(doubled, refit=True).tolist() == pytest.approx((2 * result.predict()).tolist())


def test_a_band_stops_where_its_transform_does():
    ends = [
        Transform(parse(left).graph).undone(np.array([-0.5]), np.array([1.0]))[0]
        for left in ("sqrt(y)", "1/y")
    ]
    assert ends == [0, np.inf]


def test_rivals_on_different_scales_are_weighed_by_the_likelihood_of_the_target():
    found = wheeler.compare(TABLE, ["log(mass) = a + b*x", "mass = a*exp(b*x)"], jobs=1).to_dict()
    line = np.polyval(np.polyfit(X, np.log(Y), 1), X)
    expected = stats.lognorm.logpdf(Y, np.std(np.log(Y) - line), scale=np.exp(line)).sum()
    assert found["forms"][0]["log_likelihood"] == pytest.approx(expected)
    assert found["best"] == 0


@pytest.mark.parametrize(
    ("formula", "target", "message"),
    [
        ("mas = a*x", None, "no column.*mass"),
        ("x = a*mass", "mass", "but the target is"),
        ("mass/x = a", None, "only the target"),
        ("mass' = a*mass", None, "--over"),
        ("sin(mass) = a*x", None, "cannot be solved"),
        ("log(x) = a*mass", None, "where 'x' is 0"),
    ],
)
def test_a_bad_left_side_names_its_fault(formula, target, message):
    with pytest.raises(InputError, match=message):
        wheeler.fit(TABLE, formula, target=target)
