"""The five points, and the `fit` that a scorer is handed."""

import os
import time
from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import curve_fit

from wheeler import CallPlan, GroupFailure, InputError
from wheeler.api.objective import build_evaluator
from wheeler.data import read_table, select
from wheeler.evaluation import per_group
from wheeler.evaluation.scorers import SCORERS
from wheeler.fitting.effort import GIVEN, THOROUGH
from wheeler.fitting.problem import Problem
from wheeler.forms import parse

LAW = parse("a*x/(b + x)", ["x"])


def law(x, a, b):
    return a * x / (b + x)


def by_scipy(table, sigma=None):
    """Each group's constants and standard errors."""
    fits = [
        curve_fit(law, rows.x, rows.y, (10, 1), sigma and rows[sigma], ftol=1e-14, xtol=1e-14)
        for _, rows in table.groupby("group")
    ]
    return np.array([theta for theta, _ in fits]), np.sqrt([np.diag(covariance) for _, covariance in fits])


def chi_squared(form, group, fit):
    return -fit(form, group, weights=group["sigma"] ** -2).loss


def squared_error(y_pred, y_true):
    return np.sum((y_pred - y_true) ** 2)


@pytest.mark.parametrize("name", ["default", "mse", "chi2"])
def test_a_built_in_scores_the_same_group_by_group_as_in_one_batch(fit, saturating, name):
    table = saturating.copy()
    table.loc[table.group == "g1", "y"] = 3.0
    table = table[(table.group != "g2") | (table.groupby("group").cumcount() < 2)]
    batched = fit("a*x + b", table, scorer=name, sigma="sigma")
    stepwise = fit("a*x + b", table, scorer=name, sigma="sigma", constrain=lambda pred, ctx: True)
    for field in ("scores", "losses", "theta", "errors", "kurtosis"):
        assert_allclose(getattr(stepwise, field), getattr(batched, field), rtol=1e-9, atol=1e-20)
    assert stepwise.flags == batched.flags
    assert stepwise.losses[1] == 0


@pytest.mark.parametrize("opens_plainly", [False, True])
def test_weights_multiply_squared_residuals(fit, saturating, opens_plainly):
    def score(form, group, fit):
        if opens_plainly:
            fit(form, group)
        return chi_squared(form, group, fit)

    found, (theta, errors) = fit(score=score), by_scipy(saturating, "sigma")
    assert_allclose(found.theta, theta, rtol=1e-6)
    assert_allclose(found.errors, errors, rtol=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda form, group, fit: fit(form, group[group["x"] > 2]),
        lambda form, group, fit: fit(form, group, weights=group["x"] > 2),
        lambda form, group, fit: [fit(form, group), fit(form, group[group["x"] > 2])][-1],
    ],
)
def test_the_log_keeps_the_last_fit_on_whichever_rows(fit, saturating, call):
    found = fit(score=lambda *args: -call(*args).loss)
    theta, errors = by_scipy(saturating[saturating.x > 2])
    assert_allclose(found.theta, theta, rtol=1e-6)
    assert_allclose(found.errors, errors, rtol=1e-4)


def test_rows_that_are_left_out_may_be_undefined(fit):
    found = fit("a*log(x - 2) + b", score=lambda form, group, fit: -fit(form, group[group["x"] > 2]).loss)
    assert not found.failures


def test_weighted_fits_take_no_more_kernel_calls_than_the_built_in(fit, monkeypatch):
    calls, solve = [], Problem.solve
    monkeypatch.setattr(Problem, "solve", lambda *args, **more: calls.append(1) or solve(*args, **more))
    fit(scorer="chi2", sigma="sigma")
    built_in = len(calls)
    fit(score=chi_squared)
    assert 0 < len(calls) - built_in <= built_in


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_metric_is_minimised_in_any_units(fit, saturating, unit):
    found = fit(data=saturating.assign(y=saturating.y * unit), metric=lambda p, y: np.sum((p / y - 1) ** 2))
    assert_allclose(found.theta / [unit, 1], by_scipy(saturating, "y")[0], rtol=1e-4)
    assert_array_equal(found.scores, -found.losses)
    assert np.abs(np.log(found.errors / [unit, 1] / by_scipy(saturating, "y")[1])).max() < 1


def test_a_metric_with_a_kink_reaches_the_median(fit, saturating):
    odd = saturating.groupby("group").head(23)
    found = fit("a", odd, inputs="x", metric=lambda p, y: np.abs(p - y).sum())
    assert_allclose(found.theta[:, 0], odd.groupby("group").y.median(), rtol=1e-5)


def test_a_loss_sees_theta(fit, saturating):
    def ridge(form, group, fit):
        return -fit(
            form, group, loss=lambda pred, theta: squared_error(pred, group.y) + 90 * theta @ theta
        ).loss

    exact = [rows.x @ rows.y / (rows.x @ rows.x + 90) for _, rows in saturating.groupby("group")]
    assert_allclose(fit("a*x", score=ridge).theta[:, 0], exact, rtol=1e-5)


def test_a_scorer_need_not_fit(fit):
    found = fit(score=lambda form, group, fit: form(group, [1, 0]).sum() + len(form.constants))
    assert_allclose(found.scores, 26)
    assert found.to_dict()["groups"]["g0"]["constants"] is None
    assert "never calls fit" in found.notes[0]


def test_a_form_with_no_constants_is_scored(fit, saturating):
    expected = -((saturating.x - saturating.y) ** 2).groupby(saturating.group).sum()
    assert_allclose(fit("x", metric=squared_error).scores, expected)
    assert_allclose(fit("x", score=lambda form, group, fit: -fit(form, group[:]).loss).scores, expected)


def test_bind_decides_what_is_compared(fit, saturating):
    def bind(equation, group):
        return CallPlan(lambda theta: equation(group.X, theta)[::2], group.y[::2])

    found, (theta, errors) = fit(bind=bind), by_scipy(saturating[::2])
    assert_allclose(found.theta, theta, rtol=1e-4)
    assert_allclose(found.errors, errors, rtol=1e-3)
    assert set(found.rows) == {12}


def test_a_constraint_refuses_some_groups_and_says_why(fit):
    def constrain(pred, ctx):
        assert_array_equal(pred, ctx.form(ctx.group, ctx.theta))
        if ctx.group.label == "g4":
            raise GroupFailure("the electrode came loose")
        return 1 / (ctx.group.label != "g5") and ctx.group.label != "g1"

    failures = fit(constrain=constrain).failures
    assert "in constrain: ZeroDivisionError" in failures[5]
    assert failures == {1: "constrain() refused the fit", 4: "the electrode came loose", 5: failures[5]}


def test_a_score_that_is_not_finite_fails_its_group(fit):
    found = fit(score=lambda form, group, fit: np.nan if group.label == "g0" else -fit(form, group).loss)
    assert found.failures == {0: "score() returned nan"}


def test_partition_makes_the_groups(fit):
    found = fit(partition=lambda data: (data[data["group"] == name].named(name * 2) for name in ("g3", "g0")))
    assert found.labels == ("g3g3", "g0g0")
    assert_allclose(found.theta, fit().theta[[3, 0]], rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{"score": chi_squared}, {"metric": squared_error}, {"optimizer": "bfgs"}]
)
def test_bounds_hold(fit, options):
    found = fit(bounds={"b": (4, 9)}, **options)
    assert_allclose(found.theta[:, 1], 4)
    assert found.flags[0] == ["b on its bound"]


@pytest.mark.parametrize("options", [{"scorer": "cv"}, {"metric": squared_error}])
def test_shared_constants_keep_their_joint_value(fit, options):
    assert_allclose(
        fit(shared="b", **options).theta[:, 1], fit(shared="b", scorer="mse").theta[0, 1], rtol=0.05
    )
    assert np.ptp(fit(shared="b", **options).theta[:, 1]) == 0


def test_sharing_is_refused_where_least_squares_says_nothing(fit):
    with pytest.raises(InputError, match="--shared cannot"):
        fit(
            shared="b", bind=lambda equation, group: CallPlan(lambda theta: equation(group.X, theta), group.y)
        )


def test_a_pole_is_flagged_or_forbidden(dataset):
    evaluator = build_evaluator(dataset, optimize=lambda loss_fn, ctx: np.full(len(ctx.start), -5.0))
    assert "pole among the rows" in evaluator.evaluate(LAW, THOROUGH).flags[0]
    assert evaluator.evaluate(LAW, GIVEN).failed.all()


@dataclass(frozen=True)
class Program:
    constants: tuple = ("a", "b")
    shared, expression, complexity, key, source = (), None, 9, "program", "def equation(): ..."

    def predict(self, X, theta):
        return law(X[:, 0], *theta)


def test_a_program_is_fitted_through_its_predictions(dataset):
    evaluator = build_evaluator(dataset)
    found, expected = evaluator.evaluate(Program(), THOROUGH), evaluator.evaluate(LAW, THOROUGH)
    assert_allclose(found.scores, expected.scores, rtol=1e-7)
    assert_allclose(found.errors, expected.errors, rtol=1e-3)
    assert found.source == Program.source


def test_shape_gives_a_program_a_gain_and_an_offset(dataset):
    evaluator = build_evaluator(dataset, "shape").on(dataset.take([0]))
    program = evaluator.adapt(evaluator.adapt(Program()))
    assert program.constants == ("a", "b", "gain", "offset")
    expected = evaluator.evaluate(evaluator.adapt(LAW), THOROUGH).scores
    assert_allclose(evaluator.evaluate(program, THOROUGH).scores, expected, rtol=1e-5)


def test_the_deadline_ends_an_optimizer_that_would_not(dataset):
    def endless(loss_fn, ctx):
        while True:
            loss_fn(ctx.start)

    evaluator = build_evaluator(dataset)
    evaluator = type(evaluator)(dataset, replace(evaluator.scorer, optimize=endless))
    with pytest.raises(TimeoutError):
        evaluator.evaluate(LAW, replace(THOROUGH, deadline=time.time() + 0.05))


def test_processes_give_the_same_results_with_a_local_function(fit, monkeypatch):
    def optimize(loss_fn, ctx):
        ctx.notes.append(str(os.getpid()))
        return min(ctx.rng.uniform(0, 20, (30, 2)), key=loss_fn)

    alone = fit(optimize=optimize)
    monkeypatch.setattr(per_group, "_WORTH_PROCESSES", 0)
    together = fit(optimize=optimize, jobs=2)
    assert together.to_dict() == alone.to_dict() != fit(optimize=optimize, seed=1).to_dict()
    assert len(together.notes) > len(alone.notes)  # They name the processes.


def test_the_screen_learns_the_scorers_weights(dataset, saturating):
    weighted = build_evaluator(select(read_table(saturating), target="y", group_by="group", sigma="sigma"))
    assert_allclose(build_evaluator(dataset, score=chi_squared).proxy.precision, weighted.sample.precision)


def test_the_pooled_score_is_the_same_by_either_path(dataset):
    batched = build_evaluator(dataset, "mse").pooled_score(LAW, THOROUGH)
    for options in ({"score": SCORERS["mse"].score, "constrain": lambda *_: True}, {"metric": squared_error}):
        pooled = build_evaluator(dataset, **options).pooled_score(LAW, THOROUGH)
        assert pooled / (24 if "metric" in options else 1) == pytest.approx(batched)
