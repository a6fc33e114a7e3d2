"""Searches under untidy noise, on tiny groups and on two laws at once, and what is said of their winners."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import wheeler

X = np.linspace(0.1, 8, 40)
NOISES = {
    "power": lambda rng, y: 0.05 * y * rng.normal(size=len(y)),
    "tails": lambda rng, y: rng.normal(size=len(y)) * np.where(rng.random(len(y)) < 0.05, 0.5, 0.02),
    "drift": lambda rng, y: 0.02 * lfilter([0.6], [1, -0.8], rng.normal(size=len(y) + 30))[30:],
}


def even(rng, y):
    return 0.01 * rng.normal(size=len(y))


def decay(rng, x, _):
    return rng.uniform(2, 4) * np.exp(-rng.uniform(0.3, 0.8) * x)


def table(curve, noise=even, groups=8, x=X, kept=None):
    rng, frames = np.random.default_rng(0), []
    for group in range(groups):
        y, rows = curve(rng, x, group), np.sort(rng.permutation(len(x))[:kept])
        frames.append(pd.DataFrame({"g": group, "x": x, "y": y + noise(rng, y)}).iloc[rows])
    return pd.concat(frames, ignore_index=True)


@pytest.fixture
def search(tmp_path):
    def run(data, **options):
        defaults = {"target": "y", "group_by": "g", "jobs": 1, "out": tmp_path / "run", "proposers": "none"}
        return wheeler.search(data, **defaults | options)

    return run


@pytest.mark.parametrize("kind", NOISES)
def test_the_noise_is_learnt_and_buys_no_constants(search, kind):
    data = table(decay, NOISES[kind])
    found = search(data, form=["a*exp(-b*x)", "a*exp(-b*x) + c*sin(x) + d*cos(x)", "a*exp(-b*x - c*x**2)"])
    known = wheeler.fit(data, "a*exp(-b*x)", target="y", group_by="g").fitted
    assert found.expression == "a*exp(-b*x)" and getattr(found.winner.noise, kind)
    assert found.winner.errors == pytest.approx(known.errors, rel=0.2)
    assert wheeler.best(found.run.path).to_dict() == found.to_dict()


def test_later_forms_are_judged_under_the_same_noise(search):
    data = table(decay, NOISES["power"])
    first = search(data, form="a*exp(-b*x)")
    submitted = wheeler.submit(first.run.path, "a*exp(-b*x) + c").fitted
    resumed = search(data, resume=True, form="a*exp(-b*x) + c*x")
    assert submitted.noise == resumed.winner.noise == first.winner.noise
    assert resumed.winner.id == first.winner.id and len(resumed.verdict.ranking) == 4


def test_the_even_scorer_keeps_even_noise(search):
    found = search(table(decay, NOISES["power"]), form="a*exp(-b*x)", scorer="even")
    assert all(entry.noise.is_even for entry in found.entries)


def test_pure_drift_gets_a_constant(search):
    data = table(lambda rng, x, _: 1 + 0 * x, NOISES["drift"], groups=4)
    assert search(data, proposers="catalogue,evolve", max_forms=1200).winner.origin == "baseline"


def test_relative_errors_over_forty_decades_are_not_taken_for_an_exact_fit(search):
    data = table(lambda rng, x, _: 3 * x**-20, NOISES["power"], groups=1, x=np.geomspace(0.1, 10, 60))
    found = search(data, form=["a*x**b", "a*x**-19"], scorer="relative")
    assert found.winner.theta[0] == pytest.approx([3, -20], rel=0.02)


def test_tiny_groups_are_weighed_as_a_population(search):
    data = table(lambda rng, x, g: rng.uniform(1, 2) + decay(rng, x, g), groups=40, kept=3)
    found = search(data, form=["a + b*exp(-c*x)", "a + b*x + c*x**2", "a + b/(c + x)", "a*exp(-b*x)"])
    assert found.expression == "a + b*exp(-c*x)" and found.winner.population
    assert np.isfinite(found.winner.errors).all()


def test_two_spellings_of_one_curve_tie(search):
    data = table(lambda rng, x, _: 1 + 7 / (1 + (x / rng.uniform(2, 4)) ** 3), groups=2)
    found = search(data, form=["c + (d - c)/(1 + exp(b*(log(x) - log(e))))", "a + b/(1 + (x/c)**d)"])
    first, second = found.verdict.merit[found.verdict.ranking[:2]]
    assert first - second < 0.1 and not found.verdict.rivals


def test_rounding_two_fitted_numbers_saves_nothing(search):
    data = table(lambda rng, x, _: 9 / (2 + x) ** 1.5, lambda rng, y: 25 * even(rng, y), groups=1)
    run = search(data).run.path
    rounded = wheeler.submit(run, "a/(2 + x)**1.5").fitted
    assert rounded.charges.loose == 1
    assert wheeler.submit(run, "a/(b + x)**1.5").fitted.charges.loose == 0
    assert wheeler.submit(run, "a/(b + x)**1.47 + 0.13*a/b**1.47").fitted.charges.loose == 3


def test_two_laws_are_told_apart(search):
    def curve(rng, x, group):
        return decay(rng, x, group) if group % 2 else rng.uniform(1, 3) * x / (rng.uniform(0.5, 1) + x)

    found = search(table(curve, groups=12), proposers="catalogue")
    camps = {" ".join(camp["groups"]): camp["form"] for camp in found.to_dict()["split"]}
    assert camps["1 3 5 7 9 11"]["law"] == "exponential decay"
    assert len(camps["0 2 4 6 8 10"]["constants"]) == 2
    assert found.to_text().startswith("Two laws")


def test_the_best_classic_law_stands_beside_the_winner(search):
    data = table(lambda rng, x, _: rng.uniform(2, 4) * np.exp(-rng.uniform(0.3, 0.8) * x**1.3), groups=5)
    found = search(data, form=["a*exp(-b*x**1.3)", "a*exp(-b*x)"])
    text = found.to_text()
    assert found.to_dict()["classic"]["law"] == "exponential decay" and found.split is None
    assert (
        f"{found.classic_behind:.0f} nats behind: exponential decay" in text and "the data where x is" in text
    )
    assert "Best form at each" not in text and "Best form at each" in wheeler.best(found.run.path).to_text()


def test_a_winner_that_the_replicates_reject_is_called_so(search):
    data = table(decay, groups=3, x=np.repeat(X[::4], 3))
    assert "The data rejects the winner" in search(data, form="a/(b + x)").to_text()


def test_an_input_that_is_a_copy_of_the_target_is_remarked_on(search):
    data = table(decay, groups=3).assign(grams=lambda rows: (1000 * rows.y).round(3))
    assert 'The column "grams" gives the target' in search(data, form="a*grams").to_text()
