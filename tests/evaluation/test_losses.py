"""Fits and searches under a loss of the user's own."""

import runpy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import wheeler
from wheeler import CallPlan, InputError
from wheeler.api.objective import build_evaluator
from wheeler.evaluation.probing import equivalent_weights
from wheeler.fitting.effort import PROPOSED
from wheeler.forms import parse
from wheeler.models.ignored import Ignored

COLUMNS = {"target": "y", "group_by": "group", "jobs": 1}


def absolute_error(y_pred, y_true):
    return np.abs(y_pred - y_true).mean()


def upper_decile(y_pred, y_true):
    return np.maximum(0.9 * (y_true - y_pred), 0.1 * (y_pred - y_true)).mean()


@pytest.fixture(scope="module")
def uncorrelated(examples):
    return runpy.run_path(examples / "scorers/gain_and_offset.py")["metric"]


@pytest.fixture(scope="module")
def sigmoids(grouped):
    spans = {"a": (10, 30), "b": (80, 120), "c": (45, 75), "d": (6, 10)}
    return grouped("a + b/(1 + exp((c - x)/d))", {"x": (0, 130)}, spans, 40, 27, 0.03)


def truth_of(table, names):
    return pd.DataFrame(table.attrs["constants"]).T.loc[table.group.unique(), list(names)].to_numpy()


def test_a_loss_with_kinks_reaches_the_optimum_of_its_linear_programme(fit, saturating):
    found = fit("a + b*x + c*x**2", metric=absolute_error)
    for loss, (_, rows) in zip(found.losses, saturating.groupby("group"), strict=True):
        n = len(rows)
        equations = np.hstack([np.vander(rows.x, 3), np.eye(n), -np.eye(n)])
        limits = [(None, None)] * 3 + [(0, None)] * 2 * n
        exact = linprog([0] * 3 + [1 / n] * 2 * n, A_eq=equations, b_eq=rows.y, bounds=limits)
        assert loss == pytest.approx(exact.fun, rel=1e-4)


def test_forty_shapes_are_all_found_with_errors_and_predicted_at_their_own_size(
    sigmoids, uncorrelated, caplog
):
    result = wheeler.fit(sigmoids, "1/(1 + exp((c - x)/d))", metric=uncorrelated, **COLUMNS)
    whole = wheeler.fit(sigmoids, "a + b/(1 + exp((c - x)/d))", scorer="even", **COLUMNS)
    assert_allclose(result.fitted.theta, whole.fitted.theta[:, 2:], rtol=1e-4)
    assert np.median(result.fitted.errors / whole.fitted.errors[:, 2:]) == pytest.approx(1, abs=0.15)
    assert_allclose(result.predict(), whole.predict(), rtol=1e-3)
    assert "shape = " in result.to_text()
    assert "piecewise" not in caplog.text


def test_a_constant_that_the_loss_cannot_see_is_flagged(fit, uncorrelated):
    assert fit(metric=uncorrelated).flags == {group: ["a undetermined"] for group in range(6)}


def test_errors_under_a_loss_with_kinks_hold_the_truth(fit, grouped):
    table = grouped("a*exp(-b*x)", {"x": (0, 5)}, {"a": (5, 20), "b": (0.3, 1)}, 50, 30, 0.05)
    found = fit("a*exp(-b*x)", table, metric=absolute_error)
    assert 0.88 <= np.mean(np.abs(found.theta - truth_of(table, "ab")) < 2.05 * found.errors) <= 0.99


def test_a_groups_fit_owes_nothing_to_those_fitted_beside_it(fit, saturating, monkeypatch):
    uneven = saturating.drop(saturating.index[[1, 2, 30]])
    together = fit(data=uneven, metric=absolute_error)
    monkeypatch.setattr("wheeler.evaluation.per_group.shares_of", lambda _, cases: [[each] for each in cases])
    alone = fit(data=uneven, metric=absolute_error)
    assert alone.to_dict() == together.to_dict()


def test_a_loss_that_is_least_squares_gets_the_errors_that_it_would_row_by_row(fit, monkeypatch):
    def score(ridge):
        return lambda form, group, fit: (
            -fit(
                form, group, loss=lambda pred, theta: np.sum((pred - group.y) ** 2) + ridge * theta @ theta
            ).loss
        )

    known = [fit(score=score(ridge)).errors for ridge in (0, 0.01)]
    monkeypatch.setattr("wheeler.fitting.tangent._ALIKE", 0)
    assert_allclose(known, [fit(score=score(ridge)).errors for ridge in (0, 0.01)], rtol=0.02)


def test_a_loss_that_is_not_as_foreseen_is_minimised_afresh(fit, saturating):
    seen = set()

    def score(form, group, fit):
        shift = 5.0 * ((form.expression, group.label) in seen)  # From the second call on.
        seen.add((form.expression, group.label))
        return -fit(form, group, loss=lambda pred, _: np.sum((pred - group.y - shift) ** 2)).loss

    assert_allclose(fit("a + b*x", score=score).theta, fit("a + b*x").theta + np.array([5, 0]), rtol=1e-4)


def test_a_loss_that_raises_in_one_group_fails_only_that(fit, saturating):
    def metric(y_pred, y_true):
        if y_true[0] == saturating.y.iloc[0]:
            raise wheeler.GroupFailure("not this one")
        return absolute_error(y_pred, y_true)

    assert fit(metric=metric).failures == {0: "not this one"}


def test_a_search_refuses_a_curve_that_is_made_of_rounding(dataset):
    nearly_one = 1 + 2.0**-52
    evaluator = build_evaluator(dataset, metric=absolute_error, optimize=lambda *_: [1e16, nearly_one, 1.0])
    found = evaluator.evaluate(parse("a*(x**b - x**c)", ["x"]), PROPOSED)
    assert set(found.failures.values()) == {"its terms cancel, and what is left is rounding error"}


def test_a_group_that_least_squares_leads_astray_borrows_from_the_others(fit):
    x = np.linspace(0, 20, 41)
    curves = [np.exp(-((x - 5 - group / 20) ** 2)) for group in range(6)]
    curves[2][32] = 30  # Least squares puts its peak on this one row.
    table = pd.DataFrame({"group": np.repeat(range(6), 41), "x": np.tile(x, 6), "y": np.ravel(curves)})
    found = fit("exp(-(x - b)**2)", table, metric=lambda p, y: np.log1p(100 * (p - y) ** 2).sum())
    assert_allclose(found.theta[:, 0], 5 + np.arange(6) / 20, rtol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": absolute_error},
        {"bind": lambda equation, group: CallPlan(lambda theta: equation(group.X, theta), group.y)},
        *({"optimizer": name} for name in ("bfgs", "nelder-mead", "differential-evolution")),
    ],
)
def test_a_requirement_holds_under_any_optimizer(fit, saturating, options):
    found = fit(data=saturating[:24], require="b > a/2", **options)
    [[a, b]] = found.theta
    assert a / 2 < b < a * (0.6 if options.get("optimizer") == "bfgs" else 0.505)  # BFGS stalls at a wall.


def test_a_requirement_that_stops_a_fit_is_flagged_and_one_that_is_broken_fails_it(fit, saturating):
    assert (
        "at the limit of b > a/2"
        in fit(data=saturating[:24], require="b > a/2", metric=absolute_error).flags[0]
    )
    assert "--require" in fit(require="b > a/2", optimize=lambda *_: [10, 1]).failures[0]


@pytest.mark.parametrize(
    ("metric", "ignored"),
    [
        (absolute_error, Ignored()),
        (lambda p, y: np.var(p - y), Ignored(offset=True)),
        (lambda p, y: np.var(np.log(p / y)), Ignored(gain=True)),
        (lambda p, y: -np.corrcoef(p, y)[0, 1], Ignored(gain=True, offset=True)),
        (lambda p, y: 1 - (p @ y) ** 2 / (p @ p) / (y @ y), Ignored(gain=True, sign=True)),
        (lambda p, y: 1.0, Ignored()),
    ],
)
def test_what_a_loss_ignores_is_found(dataset, metric, ignored):
    assert build_evaluator(dataset, metric=metric).nearest.ignored == ignored


def test_weights_imitate_a_loss():
    y = np.geomspace(1, 100, 9)
    weights = equivalent_weights(lambda p: np.sum((p / y - 1)[:6] ** 2), y, 1.02 * y)
    assert_allclose(weights / weights[0], (y < 20) / y**2, atol=1e-9)


def test_a_search_keeps_no_constant_that_the_loss_cannot_see(search, sigmoids, uncorrelated):
    found = search(sigmoids[: 6 * 27], metric=uncorrelated, proposers="catalogue", max_forms=160)
    assert parse(found.expression, ["x"]).key == parse("1/(1 + exp((c - x)/d))", ["x"]).key
    reopened = wheeler.best(found.run.path).predict()
    assert np.std(reopened - sigmoids.y[: 6 * 27]) < 0.05 * sigmoids.y.std()


def test_an_asymmetric_loss_finds_the_law_of_the_envelope(search):
    rng, x = np.random.default_rng(0), np.tile(np.linspace(0.2, 10, 50), 4)
    y = np.where(rng.random(len(x)) < 0.25, 12 * x / (1.5 + x), 0.6 * x) + rng.normal(0, 0.05, len(x))
    table = pd.DataFrame({"group": np.repeat(range(4), 50), "x": x, "y": y})
    found = search(table, metric=upper_decile, proposers="catalogue", max_forms=50)
    assert parse(found.expression, ["x"]).key == parse("a*x/(b + x)", ["x"]).key
    assert_allclose(found.winner.theta, [[12, 1.5]] * 4, rtol=0.08)


def test_predictions_go_through_a_bind_or_say_why_not(search):
    def bind(equation, group):
        return CallPlan(
            lambda theta: equation(group.X, theta).cumsum(), group.y, guide=np.diff(group.y, prepend=0)
        )

    x = np.arange(30.0)
    table = pd.DataFrame({"group": "g", "x": x, "y": np.cumsum(5 * np.exp(-0.2 * x))})
    fitted = wheeler.fit(table, "a*exp(-b*x)", bind=bind, **COLUMNS)
    assert_allclose(fitted.predict(), table.y, rtol=1e-6)
    assert_allclose(fitted.plot().axes[0].lines[0].get_ydata(), table.y, rtol=1e-6)
    run = search(table, bind=bind, form="a*exp(-b*x)", proposers="none").run.path
    assert_allclose(wheeler.predict(run, bind=bind), table.y, rtol=1e-6)
    for attempt in (wheeler.best(run).predict, lambda: wheeler.best(run).plot("curves")):
        with pytest.raises(InputError, match="holds no code"):
            attempt()
