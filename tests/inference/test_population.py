"""Populations and covariates, against closed forms, nlme's estimates and planted truths."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import wheeler
from wheeler.errors import InputError
from wheeler.fitting.effort import PROPOSED
from wheeler.fitting.population.search import fit_population
from wheeler.reports.across import across_groups
from wheeler.runs.lines import read_submission

THEOPH = Path(__file__).parents[2] / "docs/examples/theophylline.csv"
ORAL = "Dose*ke*ka/(CL*(ka - ke))*(exp(-ke*Time) - exp(-ka*Time))"
DECAY = "a*exp(-b*x)"


def even(rng, y):
    return y + rng.normal(0, 0.1, y.shape)


def decays(groups=40, rows=8, seed=0, noise=even, b_spread=0.3, a=None, effects=False):
    """A table, and each group's true a and b. Each group is measured at times of its own."""
    rng = np.random.default_rng(seed)
    weight, sex = rng.lognormal(4.2, 0.3, groups), rng.choice(["f", "m"], groups)
    a = 10 * rng.lognormal(0, 0.3, groups) if a is None else a(rng, groups)
    b = 0.3 * rng.lognormal(0, b_spread, groups)
    if effects:
        a, b = a * (weight / 70) ** -1.0, b * np.where(sex == "m", 1.8, 1)
    x = np.sort(rng.uniform(0, 10, (groups, rows)))
    about = pd.DataFrame(
        {"g": range(groups), "weight": weight, "sex": sex, "age": rng.uniform(20, 80, groups)}
    )
    table = about.loc[about.index.repeat(rows)].reset_index(drop=True)
    return table.assign(x=x.ravel(), y=noise(rng, a[:, None] * np.exp(-b[:, None] * x)).ravel()), np.c_[a, b]


def fit(table, form=DECAY, **options):
    return wheeler.fit(table, form, **{"target": "y", "group_by": "g", "population": True, **options})


def coverage(result, truth):
    return np.mean(np.abs(result.fitted.theta - truth) < 1.96 * result.fitted.errors)


def kept(result):
    return {(each["constant"], each["column"]): each for each in result.to_dict()["effects"] if each["kept"]}


@pytest.fixture(scope="module")
def with_effects():
    table, truth = decays(50, 4, effects=True)
    return table, fit(table, covariates="weight,sex,age"), truth


def test_a_mean_for_each_group_is_the_analysis_of_variance():
    rng = np.random.default_rng(1)
    y = rng.normal(0, 2, (30, 1)) + rng.normal(0, 1, (30, 4))
    table = pd.DataFrame({"g": np.arange(30).repeat(4), "x": np.tile(range(4), 30), "y": y.ravel()})
    found = fit(table, "a", inputs="x", scorer="mse").to_dict()
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var(ddof=1)
    a = found["population"]["a"]
    assert a["scale"] == "linear"
    assert a["typical"] == pytest.approx(y.mean(), abs=1e-6)
    assert (a["error"], a["spread"]) == pytest.approx(np.sqrt([between / 30, between - within / 4]), rel=5e-3)
    covariance = within * np.eye(4) + between - within / 4
    exact = stats.multivariate_normal(np.full(4, y.mean()), covariance).logpdf(y).sum()
    assert found["overall"]["log_likelihood"] == pytest.approx(exact, abs=0.01)
    assert found["overall"]["parameters"] == 3


def test_theophylline_agrees_with_nlme_and_clearance_does_not_follow_weight():
    options = {"target": "conc", "group_by": "Subject", "require": "ka > ke", "scorer": "mse"}
    found = wheeler.fit(THEOPH, ORAL, covariates="Wt", **options).to_dict()
    for name, (value, error) in {
        "ke": (0.0859, 0.0045),
        "ka": (1.593, 0.32),
        "CL": (0.03967, 0.0024),
    }.items():
        assert found["population"][name]["typical"] == pytest.approx(value, abs=error / 2)
    assert found["population"]["ka"]["spread"] == pytest.approx(0.644, abs=0.06)
    [effect] = [each for each in found["effects"] if each["constant"] == "CL"]
    assert effect["p"] > 0.1 and not effect["kept"]


def test_groups_of_two_rows_get_honest_errors_and_alone_are_pointed_here():
    table, truth = decays(120, 2)
    assert 0.9 < coverage(fit(table), truth) < 0.99
    assert "--population" in fit(table, population=False).to_text()


def test_groups_that_stand_alone_are_summarised():
    result = fit(decays(12)[0], population=False)
    assert "Across groups" in result.to_text() and "--population" not in result.to_text()
    assert across_groups(result.fitted)["a"]["error"] == pytest.approx(result.constants["a"].sem())


def test_units_and_the_order_of_rows_have_no_say():
    table, _ = decays(20, 3)
    plain = fit(table).to_dict()["population"]
    other = fit(table.assign(x=table.x * 1e6, y=table.y * -1e-9).iloc[::-1]).to_dict()["population"]
    for name, factor in {"a": -1e-9, "b": 1e-6}.items():
        assert other[name]["typical"] == pytest.approx(factor * plain[name]["typical"], rel=2e-3)
        assert other[name]["spread"] == pytest.approx(plain[name]["spread"], rel=1e-2)


def test_a_constant_whose_sign_varies_is_linear():
    table, truth = decays(60, 3, a=lambda rng, groups: rng.normal(1, 5, groups))
    result = fit(table)
    a = result.to_dict()["population"]["a"]
    assert a["scale"] == "linear" and a["spread"] == pytest.approx(truth[:, 0].std(), rel=0.1)
    assert coverage(result, truth) > 0.88


def drifting(rng, y):
    return y + 0.1 * signal.lfilter([0.6], [1, -0.8], rng.normal(size=(len(y), y.shape[1] + 30)))[:, 30:]


@pytest.mark.parametrize(
    ("noise", "shape", "sign"),
    [
        (lambda rng, y: y * (1 + rng.normal(0, 0.1, y.shape)), (60, 3), "power"),
        (lambda rng, y: even(rng, y) + 3 * (rng.random(y.shape) < 0.04), (30, 12), "tails"),
        (
            lambda rng, y: y + rng.normal(0, 0.1, y.shape) * rng.lognormal(0, 1, (len(y), 1)),
            (30, 12),
            "levels",
        ),
        (drifting, (25, 60), "drift"),
    ],
)
def test_the_noise_is_learnt(noise, shape, sign):
    table, truth = decays(*shape, noise=noise)
    result = fit(table)
    assert getattr(result.fitted.noise, sign)
    assert coverage(result, truth) > 0.85
    assert result.curves[0].uncertainty.errors == pytest.approx(result.fitted.errors, rel=0.02)


def test_zeros_before_a_dose_do_not_make_the_noise_look_small():
    table, _ = decays(40, 4)
    table = table.assign(y=table.y * table.x / 3 + np.random.default_rng(0).normal(0, 0.5, len(table)))
    blanks = table.drop_duplicates("g").assign(x=0.0, y=0.0)
    plain, padded = (fit(each, "a*x*exp(-b*x)").fitted for each in (table, pd.concat([table, blanks])))
    assert padded.noise == plain.noise
    assert padded.errors == pytest.approx(plain.errors, rel=0.01)


def test_sigma_weights_the_rows_and_chi2_takes_it_as_it_is():
    sigma = np.tile([0.02, 0.5], (40, 3))
    table, truth = decays(40, 6, noise=lambda rng, y: y + rng.normal(0, sigma))
    result = fit(table.assign(s=sigma.ravel()), sigma="s", scorer="chi2")
    assert result.fitted.overall["chi2_p"] > 0.01 and coverage(result, truth) > 0.88


def test_a_spread_of_zero_is_said_and_the_constant_can_be_shared():
    table, _ = decays(b_spread=0)
    result = fit(table)
    assert result.to_dict()["population"]["b"]["spread"] < 0.02
    assert "not shown to differ in b" in result.to_text()
    shared = fit(table, shared="b").fitted
    assert np.ptp(shared.theta[:, 1]) == 0 and abs(shared.theta[0, 1] - 0.3) < 3 * shared.errors[0, 1] < 0.01


@pytest.mark.parametrize("shared", ["c", ()])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_baseline_of_zero_is_not_given_a_sign(shared, seed):
    table, _ = decays(30, 6, seed=seed)
    c = fit(table, "a*exp(-b*x) + c", shared=shared, scorer="mse").to_dict()["population"]["c"]
    assert c["scale"] == "linear" and abs(c["typical"]) < 3 * c["error"]


def test_bounds_and_requirements_hold_in_every_group():
    result = fit(decays()[0], bounds={"a": (None, 12)}, require="a > 20*b", scorer="mse")
    a, b = result.fitted.theta.T
    assert a.max() == 12 and (a > 20 * b).all()
    assert {"a on its bound", "at the limit of a > 20*b"} <= {
        f for each in result.fitted.flags.values() for f in each
    }


def test_constants_that_trade_off_are_undetermined():
    result = fit(decays(15)[0], "a*c*exp(-b*x)", scorer="mse")
    errors = {name: each["error"] for name, each in result.to_dict()["population"].items()}
    assert errors["a"] is None and errors["c"] is None and errors["b"] > 0


def test_a_rough_fit_gives_up_only_on_a_rival_that_is_out_of_reach():
    result = fit(decays(60, 3)[0], scorer="mse")
    model, sample, best = (
        result.curves[0].model,
        result.curves[0].sample,
        result.fitted.overall["log_likelihood"],
    )
    near, far = (fit_population(model, sample, PROPOSED, rival=best + lead) for lead in (0, 1e4))
    assert near.converged and near.merit()[1] == pytest.approx(best, abs=1)
    assert not far.converged


def test_exact_data_gives_exact_constants():
    table, truth = decays(10, noise=lambda rng, y: y)
    assert fit(table).fitted.theta == pytest.approx(truth, rel=1e-6)


def test_true_effects_are_kept_with_their_sizes(with_effects):
    effects = kept(with_effects[1])
    assert set(effects) == {("a", "weight"), ("b", "sex")}
    assert effects["b", "sex"]["level"] == "m"
    for link, true in {("a", "weight"): -1.0, ("b", "sex"): np.log(1.8)}.items():
        assert abs(effects[link]["value"] - true) < 2.5 * effects[link]["error"] < 0.5


def test_an_effect_on_two_correlated_constants_is_found_in_both():
    table, _ = decays(60, 8, b_spread=0.1, a=lambda rng, groups: 10 * rng.lognormal(0, 0.1, groups))
    size = table.weight / 70
    effects = kept(fit(table.assign(x=table.x / size, y=table.y * size), covariates="weight"))
    assert [each["value"] for each in effects.values()] == pytest.approx([1, 1], abs=0.15)


def test_every_format_has_the_population(with_effects, tmp_path):
    _, result, _ = with_effects
    assert "*(weight/" in result.to_text() and "Where sex is m, b is" in result.to_text()
    assert "Typical" in result.to_latex() and "exponent" in result.to_latex()
    assert result.constants["a_weight"].iloc[0] == kept(result)["a", "weight"]["value"]
    assert len(result.plot("covariates").axes) == 2
    assert read_submission(result.to_json()).to_dict()["population"] == result.to_dict()["population"]


def test_a_damaged_population_is_refused(with_effects):
    line = with_effects[1].to_dict()
    line["population_estimate"]["population"]["coefficients"].pop()
    with pytest.raises(ValueError, match="do not match"):
        read_submission(json.dumps(line).encode())


def test_a_new_group_is_served_from_one_row(with_effects):
    new, truth = decays(60, 2, seed=5, effects=True)
    new = new.assign(g=new.g + 100, y=new.y.where(new.index % 2 == 0))
    band = with_effects[1].predict(new, refit=True, band="confidence")[1::2]
    true = truth[:, 0] * np.exp(-truth[:, 1] * new.x[1::2])
    assert ((band.lower < true) & (true < band.upper)).mean() > 0.85
    with pytest.raises(InputError, match="It must be one of f, m"):
        with_effects[1].predict(new.assign(sex="x"), refit=True)
    with pytest.raises(InputError, match="no column 'weight'"):
        with_effects[1].predict(new.drop(columns="weight"), refit=True)


def test_missing_values_and_lone_levels_are_left_out_of_the_test(with_effects):
    table, _, truth = with_effects
    table = table.assign(weight=table.weight.where(table.g >= 10), sex=table.sex.where(table.g != 20, "odd"))
    result = fit(table, covariates=["weight", "sex"])
    assert set(kept(result)) == {("a", "weight"), ("b", "sex")} and coverage(result, truth) > 0.88
    assert "missing for 10 of 50" in result.to_text() and "leaves out 'odd'" in result.to_text()


def test_columns_that_say_the_same_or_nothing_are_named(with_effects):
    table = with_effects[0].assign(
        pounds=lambda each: 2.2 * each.weight, site="x", code=lambda each: each.g % 3 + 1
    )
    result = fit(table, covariates="weight,pounds,site,code", scorer="mse")
    assert len([link for link in kept(result) if link[0] == "a"]) == 1
    assert "cannot tell" in result.to_text() and "site was not tested" in result.to_text()
    assert {each["level"] for each in result.to_dict()["effects"] if each["column"] == "code"} == {"2", "3"}


def test_three_groups_support_no_effect():
    result = fit(decays(3, effects=True)[0], covariates="weight")
    assert not kept(result) and "too few groups" in result.to_text() and "With 3 groups" in result.to_text()


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (2, {}, "needs 3 groups or more"),
        (5, {"covariates": "x"}, "changes within the group '0'"),
        (5, {"covariates": "y"}, "cannot also be a covariate"),
        (5, {"covariates": "wieght"}, "weight"),
        (5, {"shared": "a,b"}, "neither shared nor fixed"),
        (5, {"scorer": "cv"}, "needs a formula and a likelihood"),
    ],
)
def test_what_cannot_be_a_population_is_told_why(groups, options, message):
    with pytest.raises(InputError, match=message):
        fit(decays(groups)[0], **options)
