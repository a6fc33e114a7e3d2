"""Censored cells, against Tobin's likelihood as SciPy maximises it."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import wheeler
from wheeler.errors import InputError

BATEMAN = "A*(exp(-ke*time) - exp(-ka*time))"
TIMES = np.array([0.25, 0.5, 1, 2, 4, 8, 12, 16, 24, 36])


def written(y, low=-np.inf, high=np.inf):
    return np.where(y < low, f"<{low}", np.where(y > high, f"> {high}", y.astype(str)))


def doses(groups, limit=1.5, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    time = np.tile(TIMES, groups)
    y = 9 * (np.exp(-0.23 * time) - np.exp(-1.5 * time)) + rng.normal(0, noise, len(time))
    return pd.DataFrame({"g": np.arange(groups).repeat(len(TIMES)), "time": time, "conc": written(y, limit)})


@pytest.fixture(scope="module")
def line():
    """A line that is censored at both ends, and the log-likelihood of an intercept, a slope and a sigma."""
    x = np.linspace(0, 10, 60)
    y = 1 + 0.5 * x + np.random.default_rng(1).normal(0, 0.8, len(x))

    def log_likelihood(a, b, sigma):
        noise = stats.norm(a + b * x, sigma)
        return np.where(y < 2.5, noise.logcdf(2.5), np.where(y > 5, noise.logsf(5), noise.logpdf(y))).sum()

    return pd.DataFrame({"x": x, "s": 0.8, "y": written(y, 2.5, 5)}), log_likelihood


def maximum(function, start):
    return optimize.minimize(lambda at: -function(*at), start, method="Nelder-Mead", tol=1e-9)


def test_the_fit_and_its_likelihood_are_tobins(line):
    table, log_likelihood = line
    best = maximum(log_likelihood, [1, 0.5, 1])
    found = wheeler.compare(table, ["a + b*x", "a*x"], scorer="even")
    assert found.fits[0].fitted.theta[0] == pytest.approx(best.x[:2], rel=1e-3)
    assert found.to_dict()["forms"][0]["log_likelihood"] == pytest.approx(-best.fun, abs=1e-4)


def test_errors_and_intervals_follow_the_likelihood_where_sigma_is_known(line):
    table, log_likelihood = line
    group = wheeler.fit(table, "a + b*x", sigma="s", scorer="chi2", intervals=True).to_dict()["groups"][
        "data"
    ]
    best = maximum(lambda a, b: log_likelihood(a, b, 0.8), [1, 0.5])
    assert list(group["constants"].values()) == pytest.approx(best.x, rel=1e-3)

    def deviance(b):
        return 2 * (maximum(lambda a: log_likelihood(a, b, 0.8), [1]).fun - best.fun)

    assert list(map(deviance, group["intervals"]["b"])) == pytest.approx([3.841, 3.841], rel=0.01)
    assert deviance(best.x[1] + group["errors"]["b"] / 10) == pytest.approx(0.01, rel=0.03)
    assert (group["rows"], group["censored"]) == (60, table.y.str.contains("[<>]").sum())


@pytest.mark.parametrize("scorer", ["default", "robust"])
def test_limits_remove_the_bias_of_leaving_rows_out(scorer):
    table, options = doses(120), {"group_by": "g", "shared": "A,ke,ka", "scorer": scorer, "jobs": 1}
    kept, dropped = (
        wheeler.fit(table, BATEMAN, **options, missing=words).constants.iloc[0] for words in ((), "<1.5")
    )
    assert abs(kept.ke - 0.23) < 2.5 * kept.ke_error
    assert 0.23 - dropped.ke > 4 * dropped.ke_error


def test_a_population_uses_limits_and_a_group_with_nothing_else():
    table = doses(40)
    table.loc[(table.g == 0), "conc"] = "<20"
    result = wheeler.fit(table, BATEMAN, group_by="g", population=True, jobs=1)
    rate = result.to_dict()["population"]["ke"]
    assert abs(rate["typical"] - 0.23) < 2.5 * rate["error"] < 0.03
    assert not result.fitted.failed.any()
    alone = wheeler.fit(table[table.g < 3], BATEMAN, group_by="g", jobs=1)
    assert list(alone.fitted.failures) == [0] and "censored" in alone.fitted.failures[0]


def test_a_curve_may_run_far_beyond_an_upper_limit():
    x = np.linspace(0, 20, 41)
    y = 0.05 * np.exp(0.9 * x) + np.random.default_rng(0).normal(0, 0.02, len(x))
    result = wheeler.fit(pd.DataFrame({"x": x, "y": written(y, high=4)}), "a*exp(b*x)", jobs=1)
    assert (abs(result.fitted.theta[0] - [0.05, 0.9]) < 3 * result.fitted.errors[0]).all()
    assert result.fitted.errors[0, 1] < 0.02


def test_a_search_is_not_drawn_to_the_limit_and_its_run_keeps_the_limits(tmp_path):
    x, rng = np.tile(np.linspace(0, 10, 25), 4), np.random.default_rng(0)
    y = np.repeat([3, 4, 5, 6], 25) * np.exp(-np.repeat([0.4, 0.5, 0.6, 0.7], 25) * x) + rng.normal(
        0, 0.02, 100
    )
    table = pd.DataFrame({"g": np.arange(4).repeat(25), "x": x, "y": written(y, 0.4)})
    options = {"proposers": "none", "form": ["a*exp(-b*x)", "a*exp(-b*x) + c", "maximum(a*exp(-b*x), c)"]}
    found = wheeler.search(table, group_by="g", out=tmp_path / "run", jobs=1, **options)
    assert found.expression == "a*exp(-b*x)"
    band = wheeler.best(tmp_path / "run").predict(table, band="confidence")
    assert band.equals(found.predict(table, band="confidence"))
    assert (band.upper[x == 10] < 0.1).all()


@pytest.mark.parametrize("scorer", ["poisson", "cv"])
def test_a_scorer_that_would_take_limits_for_values_is_refused(scorer):
    with pytest.raises(InputError, match="censored cells"):
        wheeler.fit(doses(2), BATEMAN, group_by="g", scorer=scorer)
