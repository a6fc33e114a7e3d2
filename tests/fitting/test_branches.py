"""A constant means one thing in all groups, and requirements hold in each."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

import wheeler
from wheeler import InputError
from wheeler.fitting.branches import other_branch
from wheeler.fitting.effort import THOROUGH
from wheeler.fitting.engine import fit
from wheeler.forms import parse
from wheeler.models.model import Model
from wheeler.models.noise import EVEN, RELATIVE
from wheeler.models.requirement import Requirement
from wheeler.models.sample import Sample

LABELS = tuple("abcdefghijkl")
TIMES = np.geomspace(0.2, 24, 16)
BATEMAN = "ka/(V*(ka - ke))*(exp(-ke*x) - exp(-ka*x))", TIMES, [(0.8, 3), (0.3, 0.6), (0.05, 0.15)]
DOSES = "a + b/(1 + (c/x)**d)", np.geomspace(1e-10, 1e-4, 20), [(80, 100), (-75, -60), (1e-8, 1e-6), (0.7, 2)]
THERMAL = "r*exp(E*(40.3 - 11600/x))/(1 + exp(H*(11600/T - 11600/x)))", np.linspace(285, 320, 20)
THERMAL = *THERMAL, [(0.2, 0.4), (0.4, 0.7), (2.5, 4), (306, 311)]
LINES = "a*w**2/((x - b)**2 + w**2) + c*v**2/((x - d)**2 + v**2)", np.linspace(0, 10, 80)
LINES = *LINES, [(1, 2), (0.3, 1), (2, 4), (1, 2), (0.3, 1), (6, 8)]
COSINOR = "a*cos(2*pi*(x - b)/c)", np.linspace(0, 70, 60), [(1, 2), (-9, 9), (22, 26)]


def planted(formula, x, ranges, require=(), shared=(), groups=12):
    rng, form = np.random.default_rng(1), parse(formula, ["x"], shared)
    theta, X = rng.uniform(*np.transpose(ranges), (groups, len(ranges))), np.tile(x, groups)[:, None]
    model = Model(form, require=tuple(Requirement.read(text, form) for text in require))
    y = form.predict(X, theta.repeat(len(x), axis=0)) * rng.normal(1, 1e-4, len(X))
    return model, Sample(X, y, len(x) * np.arange(groups + 1)), theta


@pytest.mark.parametrize("groups", [1, 50])
@pytest.mark.parametrize("law", [BATEMAN, DOSES, THERMAL, LINES, COSINOR], ids=lambda law: law[0])
def test_all_groups_take_the_usual_branch_whatever_the_seed(law, groups):
    model, sample, truth = planted(*law, groups=groups)
    for seed in range(4):
        np.testing.assert_allclose(fit(model, sample, replace(THOROUGH, seed=seed)).theta, truth, rtol=0.02)


@pytest.mark.parametrize("noise", [EVEN, RELATIVE], ids=["even", "relative"])
def test_a_requirement_or_one_start_chooses_the_other(noise):
    model, sample, truth = planted(*BATEMAN, require=["ke > ka"])
    ka, V, ke = truth.T
    model, starts = replace(model, noise=noise), np.tile([0.1, np.nan, np.nan], (len(sample), 1))
    required = fit(model, sample, THOROUGH)
    started = fit(replace(model, require=()), sample, replace(THOROUGH, keep_branch=True), starts)
    for fits in required, started:
        np.testing.assert_allclose(fits.theta, np.transpose([ke, V * ke / ka, ka]), rtol=0.01)
        assert (fits.pressed == -1).all()


def test_the_other_branch_is_described_unless_it_is_trivial_or_ruled_out():
    model, sample, truth = planted(*BATEMAN)
    branch = other_branch(model, sample, truth, LABELS)
    ka, V, ke = truth[LABELS.index(branch.group)]
    assert branch.exchanged == (("ka", "ke"),)
    assert branch.values == pytest.approx({"ka": ke, "V": V * ke / ka, "ke": ka})
    assert other_branch(*planted(*BATEMAN, require=["ka > ke"]), LABELS) is None
    assert (
        other_branch(*planted(*BATEMAN[:2], [(0.8, 3), (0.3, 0.6), (0.1, 0.1)], shared=["ke"]), LABELS)
        is None
    )
    assert other_branch(*planted(*COSINOR), LABELS) is None
    assert other_branch(*planted("a*exp(-(x/b)**2)", TIMES, [(1, 2), (3, 5)]), LABELS) is None


def test_a_requirement_that_no_branch_meets_gives_the_best_fit_on_its_boundary():
    model, sample, truth = planted(*BATEMAN, require=["V > 0", "ka > 20*ke"])
    fits, breaking = fit(model, sample, THOROUGH), ~model.holds(truth)
    assert model.holds(fits.theta).all() and 0 < breaking.sum() < len(sample)
    assert fits.pressed.tolist() == np.where(breaking, 1, -1).tolist()
    for group in np.flatnonzero(breaking):
        one = sample.take(np.array([group]))
        best = least_squares(
            lambda t, one=one: model.form.predict(one.X, [20 * t[1], *t]) - one.y, [0.4, 0.1]
        )
        np.testing.assert_allclose(fits.theta[group, 1:], best.x, rtol=1e-3)
        assert fits.loss[group] == pytest.approx(2 * best.cost, rel=1e-3)


def test_requirements_hold_with_shared_constants():
    model, sample, _ = planted(*BATEMAN, require=["ka > 20*ke"], shared=["ke"])
    fits = fit(model, sample, THOROUGH)
    assert model.holds(fits.theta).all() and (fits.pressed == 0).any() and np.ptp(fits.theta[:, 2]) == 0


def test_groups_fail_if_requirements_contradict_each_other():
    model, sample, _ = planted(*BATEMAN, require=["ka > ke", "ke > ka"], groups=2)
    assert not fit(model, sample, THOROUGH).found.any()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ka = ke", "one inequality"),
        ("0 < ke < ka", "one inequality"),
        ("ka > x", "'x'"),
        ("2 > 1", "no constant"),
    ],
)
def test_a_bad_requirement_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Requirement.read(text, parse(BATEMAN[0], ["x"]))


def test_the_output_says_what_can_be_exchanged():
    form = "Dose*exp(lKe+lKa-lCl)*(exp(-exp(lKe)*Time)-exp(-exp(lKa)*Time))/(exp(lKa)-exp(lKe))"
    path = Path(__file__).parents[2] / "docs/examples/theophylline.csv"
    fitted = wheeler.fit(path, form, target="conc", group_by="Subject")
    assert "Exchanging lKe with lKa" in " ".join(str(fitted).split())
    assert (fitted.constants["lKa"] > fitted.constants["lKe"]).all()

    _, sample, _ = planted(*DOSES, groups=1)
    fitted = wheeler.fit(
        pd.DataFrame({"x": sample.X[:, 0], "y": sample.y}), "Bottom + (Top - Bottom)/(1 + (c/x)**h)"
    )
    assert "Exchanging Bottom with Top" in " ".join(str(fitted).split())
