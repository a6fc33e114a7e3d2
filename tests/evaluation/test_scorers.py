"""Built-in scorers, against SciPy's likelihoods and known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize

from wheeler import InputError
from wheeler.evaluation.shape import with_gain_and_offset
from wheeler.forms import parse

EXPONENTIAL = "a*exp(-b*x)"


@pytest.fixture(scope="module")
def exact(grouped):
    return grouped(EXPONENTIAL, {"x": (0, 5)}, {"a": (50, 90), "b": (0.8, 1.2)}, 3, 60, 0)


def truth(table):
    return np.array([list(theta.values()) for theta in table.attrs["constants"].values()])


def maximum(log_likelihood, start):
    found = minimize(lambda t: -log_likelihood(t), start, method="Nelder-Mead", tol=1e-10)
    return found.x, -found.fun


def test_mse_and_chi2_are_what_they_say(fit, saturating):
    rows = saturating[saturating.group == "g0"]
    found = fit("a*x + b", scorer="mse")
    assert found.scores[0] == pytest.approx(
        -np.var(rows.y - np.polyval(np.polyfit(rows.x, rows.y, 1), rows.x))
    )
    _, [chi2], *_ = np.polyfit(rows.x, rows.y, 1, w=1 / rows.sigma, full=True)
    assert fit("a*x + b", scorer="chi2", sigma="sigma").scores[0] == pytest.approx(-chi2)


def test_poisson_reaches_the_maximum_likelihood(fit, exact):
    counts = exact.assign(y=np.random.default_rng(0).poisson(exact.y))
    rows, found = counts[counts.group == "g0"], fit(EXPONENTIAL, counts, scorer="poisson")
    assert (rows.y == 0).any()
    theta, best = maximum(
        lambda t: stats.poisson.logpmf(rows.y, t[0] * np.exp(-t[1] * rows.x)).mean(), [70, 1]
    )
    assert_allclose(found.theta[0], theta, rtol=1e-4)
    assert found.scores[0] == pytest.approx(best - stats.poisson.logpmf(rows.y, rows.y.mean()).mean())


def test_robust_reaches_the_student_maximum_through_outliers(fit, exact):
    rng = np.random.default_rng(0)
    spoiled = exact.assign(y=exact.y + rng.normal(0, 0.3, len(exact)) + 200 * (exact.index % 10 == 0))
    rows, found = spoiled[spoiled.group == "g0"], fit(EXPONENTIAL, spoiled, scorer="robust")
    theta, best = maximum(
        lambda t: stats.t.logpdf(rows.y, 3, t[0] * np.exp(-t[1] * rows.x), t[2]).mean(), [70, 1, 1]
    )
    _, flat = maximum(lambda t: stats.t.logpdf(rows.y, 3, *t).mean(), [10, 10])
    assert_allclose(found.theta[0], theta[:2], rtol=1e-4)
    assert found.scores[0] == pytest.approx(best - flat, abs=1e-4)
    assert_allclose(found.theta, truth(exact), rtol=0.02)
    assert not np.allclose(fit(EXPONENTIAL, spoiled, scorer="even").theta, truth(exact), rtol=0.2)


def test_relative_agrees_with_a_gamma_regression(fit, exact):
    noisy = exact.assign(y=exact.y * np.random.default_rng(0).normal(1, 0.1, len(exact)))
    rows, found = noisy[noisy.group == "g0"], fit(EXPONENTIAL, noisy, scorer="relative")
    theta, _ = maximum(
        lambda t: stats.gamma.logpdf(rows.y, 100, scale=t[0] * np.exp(-t[1] * rows.x) / 100).sum(), [70, 1]
    )
    assert_allclose(found.theta[0], theta, rtol=1e-4)
    pred = theta[0] * np.exp(-theta[1] * rows.x)
    gain = stats.norm.logpdf(rows.y, pred, pred * np.sqrt(np.mean((rows.y / pred - 1) ** 2))).mean()
    flat = stats.norm.logpdf(rows.y, rows.y.mean(), np.std(rows.y)).mean()
    assert found.scores[0] == pytest.approx(gain - flat, abs=1e-4)


def test_cv_scores_unseen_rows_and_reports_the_whole_fit(fit, saturating):
    x, y = saturating[saturating.group == "g0"][["x", "y"]].to_numpy().T

    def press(degree):
        folds = [x.argsort().argsort() % 5 == fold for fold in range(5)]
        return sum(np.sum((np.polyval(np.polyfit(x[~f], y[~f], degree), x[f]) - y[f]) ** 2) for f in folds)

    found = fit("a*x + b", scorer="cv")
    assert found.scores[0] == pytest.approx(-np.log(press(1) / press(0)) / 2)
    assert_allclose(found.theta[0], np.polyfit(x, y, 1))


@pytest.mark.parametrize("name", ["shape", "robust", "poisson", "relative", "cv"])
def test_the_constant_form_scores_zero_and_odd_groups_do_not_fail(fit, saturating, name):
    table = saturating.copy()
    table.loc[table.group == "g1", "y"] = 3.0
    table.loc[table.group == "g2", "y"] = 0.0
    table = table[(table.group != "g3") | (table.groupby("group").cumcount() < 1)]
    found = fit("a", table, inputs="x", scorer=name)
    assert_allclose(found.scores, 0, atol=1e-4)
    assert name == "poisson" or found.losses[1] == found.losses[2] == 0
    assert not fit("a + b*x", table, scorer=name).failures


@pytest.mark.parametrize("name", ["robust", "poisson", "relative", "cv"])
def test_exact_data_scores_a_finite_number(fit, exact, name):
    assert_allclose(fit(EXPONENTIAL, exact, scorer=name).theta, truth(exact), rtol=1e-8)


def test_shape_reports_its_gain_and_offset(fit, exact):
    found = fit("exp(-b*x)", exact.assign(y=exact.y - 7), scorer="shape")
    assert found.expression == "gain*exp(-b*x) + offset"
    assert_allclose(found.theta, np.column_stack([truth(exact), [-7] * 3]))


@pytest.mark.parametrize(
    ("text", "adapted"),
    [
        ("a", "a"),
        ("a*x + b", "a*x + b"),
        ("a*x", "a*x + offset"),
        ("sin(x) + b", "gain*sin(x) + b"),
        ("a*x/(a + x)", "gain*a*x/(a + x) + offset"),
        ("x + gain*x**2", "gain2*(x + gain*x**2) + offset"),
    ],
)
def test_shape_adds_only_what_is_missing(text, adapted):
    once = with_gain_and_offset(parse(text, ["x"]), ["x"])
    assert once.expression == with_gain_and_offset(once, ["x"]).expression == adapted


def test_data_that_a_scorer_cannot_take_is_refused(fit, saturating):
    with pytest.raises(InputError, match="--sigma"):
        fit(scorer="chi2")
    with pytest.raises(InputError, match="Leave out --sigma"):
        fit(scorer="relative", sigma="sigma")
    with pytest.raises(InputError, match="for counts"):
        fit(data=saturating.assign(y=-1), scorer="poisson")
