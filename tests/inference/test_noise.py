"""Noise that is learnt, and errors that hold under it, on simulated groups with known constants."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats

import wheeler

DECAY = "a*exp(-b*x)"


def drift(rng, shape, correlation=0.8):
    shocks = rng.normal(size=(shape[0], shape[1] + 60)) * np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)[:, 60:]


NOISES = {
    "even": lambda rng, y: y + rng.normal(0, 1, y.shape),
    "relative": lambda rng, y: y * rng.normal(1, 0.05, y.shape),
    "outliers": lambda rng, y: y + rng.normal(0, 1, y.shape) * np.where(rng.random(y.shape) < 0.05, 15, 1),
    "drift": lambda rng, y: y + drift(rng, y.shape),
    "relative drift": lambda rng, y: y * (1 + 0.03 * drift(rng, y.shape)),
    "counts": lambda rng, y: rng.poisson(y),
    "dispersed": lambda rng, y: 4 * rng.poisson(y / 4),
}


def simulate(noise, groups=300, rows=24, seed=0, sizes=1.0, rate=None):
    """A shuffled table with the noise-free values in `clean`, and the true constants by group."""
    rng, x = np.random.default_rng(seed), np.linspace(0, 4, rows)
    a, b = (
        rng.uniform(60, 120, groups),
        rng.uniform(0.6, 1, groups) if rate is None else np.full(groups, rate),
    )
    clean, sizes = a[:, None] * np.exp(-b[:, None] * x), np.broadcast_to(sizes, groups)
    y = NOISES[noise](rng, clean) * sizes[:, None]
    columns = {"x": np.tile(x, groups), "clean": (clean * sizes[:, None]).ravel(), "y": y.ravel()}
    table = pd.DataFrame({"g": np.arange(groups).repeat(rows), **columns}).sample(frac=1, random_state=0)
    return table, pd.DataFrame({"a": a * sizes, "b": b}, index=map(str, range(groups)))


def fit(table, form=DECAY, **options):
    return wheeler.fit(table, form, target="y", group_by="g", jobs=1, **options)


def covered(result, truth, names="ab"):
    found = result.constants.loc[truth.index]
    reach = stats.t.ppf(0.975, found["df"])
    return np.mean([abs(found[name] - truth[name]) < reach * found[f"{name}_error"] for name in names])


@pytest.mark.parametrize(
    ("noise", "kind", "words"),
    [
        ("even", (0, False, False), "Noise: even, at each group's own level."),
        ("relative", (2, False, False), "% of the signal"),
        ("counts", (1, False, False), "the root of the signal"),
        ("outliers", (0, True, False), "outliers"),
        ("drift", (0, False, True), "correlated along x"),
        ("relative drift", (2, False, True), "correlated along x"),
    ],
)
def test_the_default_names_the_noise_and_its_errors_and_bands_hold(noise, kind, words):
    table, truth = simulate(noise)
    result = fit(table)
    found = result.to_dict()["noise"]
    assert (found["power"], bool(found["tails"]), bool(found["drift"])) == kind
    assert words in result.to_text() and "misses" not in result.to_text()
    assert 0.92 < covered(result, truth) < 0.98
    band = result.predict(band="confidence")
    assert 0.92 < table.clean.between(band.lower, band.upper).mean() < 0.98
    again = NOISES[noise](np.random.default_rng(1), table.sort_index().clean.to_numpy().reshape(300, -1))
    band = result.predict(band="prediction").sort_index()
    assert 0.92 < np.mean((band.lower < again.ravel()) & (again.ravel() < band.upper)) < 0.98


@pytest.mark.parametrize(
    ("scorer", "noise"),
    [
        ("robust", "even"),
        ("robust", "outliers"),
        ("relative", "relative"),
        ("poisson", "counts"),
        ("poisson", "dispersed"),
    ],
)
def test_the_built_in_scorers_errors_hold(scorer, noise):
    table, truth = simulate(noise, rows=14)
    result = fit(table, scorer=scorer)
    assert 0.925 < covered(result, truth) < 0.98
    assert result.submission.noise.is_known == (noise == "counts")


def test_even_noise_gives_plain_least_squares():
    shapes = [(1, 10), (1, 60), (4, 8), (20, 20)] * 25
    tables = [simulate("even", *shape, seed=seed)[0] for seed, shape in enumerate(shapes)]
    same = [fit(table).constants.equals(fit(table, scorer="even").constants) for table in tables]
    assert sum(same) >= 97


@pytest.mark.parametrize("noise", ["relative", "outliers", "drift"])
def test_other_units_give_the_same_noise_and_curves(noise):
    table, _ = simulate(noise, groups=12)
    first, other = fit(table).constants, fit(table.assign(x=table.x * 3600, y=table.y * 1e-9)).constants
    assert_allclose(other[["a", "a_error"]], first[["a", "a_error"]] * 1e-9, rtol=1e-3)
    assert_allclose(other[["b", "b_error"]], first[["b", "b_error"]] / 3600, rtol=1e-3)


def test_drift_keeps_the_least_squares_curve_and_gives_the_sandwich_errors():
    table, _ = simulate("drift", groups=3, rows=60, rate=0.8)
    result = fit(table, "a*exp(-0.8*x) + b*x + c", shared="c")
    plain = fit(table, "a*exp(-0.8*x) + b*x + c", shared="c", scorer="mse")
    assert_allclose(result.submission.theta, plain.submission.theta, rtol=1e-5)
    x, found = np.linspace(0, 4, 60), result.submission.noise.drift
    jacobian = np.column_stack([np.kron(np.eye(3), np.column_stack([np.exp(-0.8 * x), x])), np.ones(180)])
    within = found.share * linalg.toeplitz(found.correlation ** np.arange(60)) + (1 - found.share) * np.eye(
        60
    )
    solve = np.linalg.pinv(jacobian)
    expected = np.sqrt(np.diag(solve @ np.kron(np.eye(3), within) @ solve.T))[[0, 1, 6]]
    errors = result.constants.loc["0", ["a_error", "b_error", "c_error"]].to_numpy(float)
    assert_allclose(errors / errors[0], expected / expected[0], rtol=1e-6)


def test_drift_follows_a_column_of_time_that_is_no_input():
    table, _ = simulate("even", groups=8, rows=50)
    table = table.assign(time=table.groupby("g").cumcount()).sort_values(["g", "time"])
    table["y"] = table.clean + drift(np.random.default_rng(0), (8, 50)).ravel()
    assert fit(table.sample(frac=1, random_state=1)).submission.noise.drift.along == "time"


@pytest.mark.parametrize(
    ("scorer", "noise"),
    [("default", "even"), ("even", "even"), ("default", "relative"), ("robust", "outliers")],
)
def test_a_joint_fit_weighs_groups_by_their_own_noise(scorer, noise):
    trials = [simulate(noise, 10, 12, seed, sizes=np.geomspace(1, 1e3, 10), rate=0.7) for seed in range(40)]
    results = [(fit(table, shared="b", scorer=scorer), truth) for table, truth in trials]
    assert 0.91 < np.mean([covered(*each, "a") for each in results]) < 0.99
    assert np.mean([covered(*each, "b") for each in results]) > 0.85
    assert all((result.constants.a_error < 0.1 * result.constants.a).all() for result, _ in results)


def test_a_search_gives_shared_counts_poissons_errors(tmp_path):
    table, truth = simulate("counts", 8, 20, rate=0.7)
    table["y"] = np.random.default_rng(0).poisson(table.clean * 3.0**table.g)
    options = {"target": "y", "inputs": "x", "group_by": "g", "jobs": 1, "out": tmp_path}
    found = wheeler.search(table, scorer="poisson", proposers="catalogue", **options)
    assert found.winner.shared == ("k",)
    expected = np.sqrt(truth.a["0"] / np.exp(-0.7 * np.linspace(0, 4, 20)).sum())
    assert found.constants.A_error["0"] == pytest.approx(expected, rel=0.1)


def test_chi2_takes_sigma_as_absolute():
    table = simulate("even", groups=1)[0].assign(s=2.0)
    result = fit(table, "a*exp(-0.8*x)", sigma="s", scorer="chi2")
    group, shape = result.to_dict()["groups"]["0"], np.exp(-0.8 * table.x)
    assert group["errors"]["a"] == pytest.approx(2 / np.sqrt(shape @ shape))
    chi2 = np.sum((table.y - group["constants"]["a"] * shape) ** 2) / 4
    assert (group["chi2"], group["df"], group["chi2_p"]) == pytest.approx((chi2, 23, stats.chi2.sf(chi2, 23)))
    assert "on 23 degrees of freedom, P" in result.to_text()


def test_a_row_where_the_curve_is_zero_by_design_has_no_relative_error():
    x = np.arange(12.0)
    table = pd.DataFrame(
        {"g": 0, "x": x, "y": 3 * x * np.random.default_rng(0).normal(1, 0.05, 12) + (x == 0)}
    )
    with_it, without = (
        fit(rows, "a*x", scorer="relative").constants.a_error["0"] for rows in (table, table[1:])
    )
    assert with_it == pytest.approx(without, rel=1e-3)


@pytest.mark.parametrize("form", ["a + b*x", "a/(b + x)", "a*(4 - x)**2", "a*exp(-b*x**2)"])
@pytest.mark.parametrize(
    ("noise", "groups", "rows"), [("even", 1, 200), ("even", 12, 10), ("relative", 8, 40)]
)
def test_a_wrong_form_is_drawn_through_the_data_and_said_to_miss(form, noise, groups, rows):
    table, _ = simulate(noise, groups, rows)
    result = fit(table, form)
    assert result.to_dict()["misses"] and "The form misses the data" in result.to_text()
    assert_allclose(result.constants.r2, fit(table, form, scorer="mse").constants.r2, atol=0.03)
