"""`wheeler.compare`, against R's numbers and SciPy's densities."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wheeler

RYEGRASS = Path(__file__).parents[2] / "docs" / "examples" / "ryegrass.csv"
X = np.linspace(0.5, 10, 20)


def compare(data, *forms, **options):
    return wheeler.compare(data, forms, **{"target": "y", "jobs": 1} | options)


def saturation(groups=1, noise=lambda rng, mean: rng.normal(mean, 0.2)):
    rng = np.random.default_rng(0)
    y = noise(rng, rng.uniform(20, 40, (groups, 1)) * X / (3 + X))
    return pd.DataFrame({"g": np.arange(groups).repeat(len(X)), "x": np.tile(X, groups), "y": y.ravel()})


def test_ryegrass_has_the_criteria_of_drc():
    forms = "c + (d - c)/(1 + (conc/e)**b)", "d/(1 + (conc/e)**b)"
    found = compare(RYEGRASS, *forms, target="rootl", scorer="mse").to_dict()
    first, [test] = found["forms"][0], found["tests"]
    assert [first[key] for key in ("aic", "bic", "lack_of_fit_p")] == pytest.approx(
        [42.31, 48.20, 0.866], abs=0.005
    )
    assert (test["smaller"], test["larger"], test["df"]) == (1, 0, [1, 20])
    assert sum(each["weight"] for each in found["forms"]) == pytest.approx(1)
    assert "prefer" not in found["conclusion"]  # AICc has them close, but the test rejects the smaller.


def test_spelling_has_no_effect():
    found = compare(saturation(), "a*x/(b + x)", "1/(p + q/x)", "u*v*x/(w + x)", "langmuir", scorer="mse")
    assert found.table.aic.tolist() == pytest.approx([found.table.aic[0]] * 4)
    assert found.to_dict()["conclusion"].startswith("These forms are one model")


@pytest.mark.parametrize(
    ("smaller", "larger", "is_nested"),
    [
        ("x/(p + q*x)", "a/(1 + (b/x)**n)", True),
        ("a*x/(b + x)", "a*x/(b + x + x**2/c)", True),
        ("a*x/(b + x)", "a + b*x + c*x**2 + d*x**3", False),
        ("a*(1 - exp(-b*x))", "a/(1 + (b/x)**n)", False),
        ("a", "a + b*log(x)", True),
    ],
)
def test_nesting_is_found_from_the_curves(smaller, larger, is_nested):
    assert len(compare(saturation(), larger, smaller, scorer="mse").to_dict()["tests"]) == is_nested


@pytest.mark.parametrize("scorer", ["mse", "even", "poisson", "chi2"])
def test_the_likelihood_is_that_of_the_noise(scorer):
    data = saturation(3, lambda rng, mean: rng.poisson(mean)).assign(s=4.0)
    sigma = "s" if scorer == "chi2" else None
    found = compare(data, "a*x/(b + x)", "a*x**b", group_by="g", scorer=scorer, sigma=sigma)
    curve = found.fits[0].predict()
    squares = (data.y - curve) ** 2
    spread = {"mse": squares.mean(), "even": squares.groupby(data.g).transform("mean"), "chi2": 16}
    density = (
        stats.poisson.logpmf(data.y, curve)
        if scorer == "poisson"
        else stats.norm.logpdf(data.y, curve, spread[scorer] ** 0.5)
    )
    assert found.table.log_likelihood[0] == pytest.approx(density.sum())
    assert found.table.parameters[0] == {"mse": 7, "even": 9}.get(scorer, 6)


def test_a_form_that_misses_is_judged_under_the_noise_of_the_best():
    data = saturation(8, lambda rng, mean: mean * rng.normal(1, 0.03, mean.shape))
    found = compare(data, "a + b*x", "a*x/(b + x)", group_by="g")
    assert found.fits[0].fitted.noise == found.fits[1].fitted.noise and found.best.fitted.noise.power
    assert str(found).splitlines()[-1].startswith("  The data clearly favours form 2 over form 1")


def test_a_form_that_fails_is_left_out_of_every_format(tmp_path):
    found = compare(saturation(), "a*x/(b + x)", "a*x**b", "a*log(-x)", scorer="mse")
    assert found.to_dict()["forms"][2]["aic"] is None and found.to_dict()["best"] == 0
    for text in (str(found), found.to_latex(), found.report(tmp_path / "page.html").read_text()):
        assert "Form 3 is left out" in text
    assert len(found.to_csv().splitlines()) == 4


def test_populations_are_compared_by_their_marginal_likelihood():
    data, options = saturation(8), {"group_by": "g", "population": True, "scorer": "mse"}
    found = compare(data, "a*x**b", "a*x/(b + x)", **options)
    alone = wheeler.fit(data, "a*x/(b + x)", target="y", **options).fitted.overall
    assert found.table.aic[1] == pytest.approx(2 * alone["parameters"] - 2 * alone["log_likelihood"])
    assert found.table.weight[1] > 0.99
