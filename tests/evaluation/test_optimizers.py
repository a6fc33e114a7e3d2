import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

from wheeler import CallPlan, InputError
from wheeler.evaluation.fitter import FELL_SHORT
from wheeler.evaluation.spikes import event_count
from wheeler.fitting.optimizers import NEVER_MOVED


@pytest.fixture(scope="module")
def cells(grouped):
    """Forty groups, whose target is how many events each showed."""
    table = grouped("n", {"x": (0, 1)}, {"n": (20, 400)}, groups=40, rows=30, noise=0)
    return table.assign(y=table.y.round())


def crossings(equation, group):
    """An event whenever the running sum passes a multiple of 50. It declares nothing, and has no guide."""

    def predict(theta):
        return np.arange(np.clip(np.nan_to_num(equation(group.X, theta).sum()) // 50, 0, 1000))

    return CallPlan(predict, np.arange(group.y[0]))


def test_no_bfgs_start_moves_on_an_event_count(fit, cells, monkeypatch):
    moved, minimize = [], scipy.optimize.minimize

    def watched(loss, start, **options):
        found = minimize(loss, start, **options)
        moved.append((found.x != start).any())
        return found

    monkeypatch.setattr(scipy.optimize, "minimize", watched)
    found = fit("a*x + b", cells, bind=crossings, metric=event_count, optimizer="bfgs")
    assert (len(moved), sum(moved)) == (40 * 7, 0)
    assert found.notes == (NEVER_MOVED,)
    assert (found.losses > 0).all()


def test_auto_fits_an_event_count_perfectly_in_every_group(fit, cells, caplog):
    found = fit("a*x + b", cells, bind=crossings, metric=event_count)
    assert found.scores.tolist() == [0] * 40
    assert "piecewise constant" in caplog.text
    assert "differential-evolution" in caplog.text


@pytest.mark.parametrize("goal", [3e-4, -70, 2e5])
def test_auto_crosses_a_plateau_that_stops_nelder_mead(fit, saturating, goal):
    def bind(equation, group):
        return CallPlan(lambda theta: np.ones(int(0.5 < equation(group.X, theta)[0] / goal < 2)), [1])

    options = {"inputs": "x", "bind": bind, "metric": event_count, "data": saturating.assign(y=1.0)}
    assert fit("a", optimizer="nelder-mead", **options).notes == (NEVER_MOVED,)
    assert not fit("a", **options).losses.any()


@pytest.mark.parametrize("name", ["auto", "lm", "bfgs", "nelder-mead", "differential-evolution"])
def test_each_optimizer_reaches_least_squares(fit, saturating, name):
    two = saturating[:48]
    found, expected = fit(data=two, optimizer=name, bounds={"b": (0, None)}), fit(data=two)
    assert_allclose(found.theta, expected.theta, rtol=1e-4)
    assert_allclose(found.errors, expected.errors, rtol=1e-3)
    assert not found.notes


def test_an_optimizer_that_falls_short_of_least_squares_is_reported(fit):
    assert fit(optimize=lambda loss_fn, ctx: [10, 1]).notes == (FELL_SHORT,)


def test_a_scorer_may_name_an_optimizer_for_one_fit(fit):
    found = fit(score=lambda form, group, fit: -fit(form, group, optimizer=lambda *_: [2, 3]).loss)
    assert found.theta.tolist() == [[2, 3]] * 6


def test_an_optimizer_starts_where_it_is_told_and_is_reported_if_it_stays(fit):
    found = fit(optimize=lambda loss_fn, ctx: ctx.start, start={"b": 2.5})
    assert found.theta.tolist() == [[1, 2.5]] * 6
    assert found.notes == (NEVER_MOVED,)


def test_staying_at_a_minimum_is_not_reported(fit):
    assert not fit(optimize=lambda loss_fn, ctx: ctx.start, metric=lambda p, y: np.sum((p - y) ** 2)).notes


def test_lm_refuses_a_metric(fit):
    with pytest.raises(InputError, match="sum of squares"):
        fit(optimizer="lm", metric=event_count)
