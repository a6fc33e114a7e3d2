import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wheeler
from wheeler.errors import InputError

DECAY = "a*exp(-b*x)"


def test_rows_keep_their_order_and_index(found, kinetics):
    new = kinetics.drop(columns="y").sample(frac=1, random_state=0)
    new.iloc[3, 1] = np.nan
    theta = found.constants.loc[new.group]
    expected = theta.a.to_numpy() * new.x / (theta.b.to_numpy() + new.x)
    pd.testing.assert_series_equal(wheeler.predict(found.run.path, new), expected, check_names=False)


def test_an_input_that_the_law_leaves_out_is_not_needed(search, kinetics):
    result = search(kinetics.assign(idle=np.cos(kinetics.index)), "a*x/(b + x)", inputs=["idle", "x"])
    assert result.predict(kinetics).tolist() == result.predict().tolist()


def test_a_failed_group_gives_no_number(fit, kinetics, caplog):
    result = fit(kinetics.assign(x=np.where(kinetics.group == "g1", -1, kinetics.x)), "a*sqrt(x)")
    assert result.predict(kinetics).isna().tolist() == (kinetics.group == "g1").tolist()
    assert "No predictions for 'g1'" in caplog.text


def test_the_command_adds_columns_and_refits_on_request(cli, found, tmp_path):
    (tmp_path / "new.csv").write_text(
        "group;note;x;y\n007;a;1;2\n007;b;3;3\n007;c;0,5;\ng1;d;2;\n007;;7;3,5\n"
    )
    refused = cli("predict", found.run.path, "new.csv")
    assert refused.returncode == 2
    assert "no constants for '007'" in refused.stderr
    assert "--refit" in refused.stderr
    done = cli("predict", found.run.path, "new.csv", "--refit", "--band", "confidence", "--jobs", 1)
    table = pd.read_csv(io.StringIO(done.stdout), dtype={"group": str})
    assert list(table) == ["group", "note", "x", "y", "predicted", "lower", "upper"]
    assert table.group[0] == "007"
    assert table.predicted[2] == pytest.approx(4 * 0.5 / 1.5)  # The three rows lie on 4*x/(1 + x).
    assert table.lower[3] < table.predicted[3] < table.upper[3]


def test_the_command_will_not_overwrite_what_it_reads(cli, found, kinetics, tmp_path):
    kinetics.to_csv(tmp_path / "new.csv", index=False)
    assert cli("predict", found.run.path, "new.csv", "--out", "./new.csv").returncode == 2
    assert list(pd.read_csv(tmp_path / "new.csv")) == list(kinetics)


def test_refitting_holds_the_shared_constants(fit, grouped):
    result = fit(grouped(DECAY, {"x": (0, 3)}, {"a": (1, 2), "b": (1, 1)}), DECAY, shared="b")
    new = pd.DataFrame({"group": "new", "x": [0.0, 1.0, 2.0], "y": [5.0, 5.0, np.nan]})
    predicted = result.predict(new, refit=True)
    assert np.log(predicted[1] / predicted[2]) == pytest.approx(result.constants.b.iloc[0])
    with pytest.raises(InputError, match="Add some to 'new'"):
        result.predict(new[2:], refit=True)


def test_a_partition_is_applied_to_new_rows_if_it_is_named_again(search, kinetics):
    def partition(data):
        return [
            data[mask].named(name)
            for name, mask in {"low": data["x"] < 5, "high": data["x"] >= 5}.items()
            if mask.any()
        ]

    result = search(kinetics, "a", partition=partition, group_by=None, inputs="x")
    new = pd.DataFrame({"x": [9.0, 1.0]})
    with pytest.raises(InputError, match="--scorer"):
        result.predict(new)
    predicted = result.predict(new, partition=partition)
    assert predicted[0] > predicted[1]
    assert predicted.tolist() == result.predict(pd.concat([new, new]), partition=partition).tolist()[:2]


def test_a_straight_line_has_the_textbook_bands(fit, kinetics):
    table = kinetics[kinetics.group == "g0"]
    x, line, n = table.x, stats.linregress(table.x, table.y), len(table)
    variance = ((table.y - line.intercept - line.slope * x) ** 2).sum() / (n - 2)
    leverage = 1 / n + (x - x.mean()) ** 2 / ((x - x.mean()) ** 2).sum()
    for band, extra in (("confidence", 0), ("prediction", 1)):
        bands = fit(table, "a + b*x", scorer="mse").predict(table, band=band, level=0.9)
        expected = stats.t.ppf(0.95, n - 2) * np.sqrt(variance * (leverage + extra))
        assert (bands.upper - bands.predicted).to_numpy() == pytest.approx(expected.to_numpy())


def simulated(noise, groups, rng, prefix="g"):
    """Decays with one rate: a table, the true values, and a second measurement of each row."""
    x = np.tile(np.linspace(0, 2, 8), groups)
    truth = np.repeat(rng.uniform(200, 400, groups), 8) * np.exp(-x)
    sigma = {"sigma": rng.uniform(1, 9, len(x)), "relative": 0.04 * truth}.get(noise, 4.0)
    y, again = (
        rng.poisson(truth, (2, len(x))) if noise == "poisson" else rng.normal(truth, sigma, (2, len(x)))
    )
    labels = np.repeat([f"{prefix}{index}" for index in range(groups)], 8)
    return pd.DataFrame({"group": labels, "x": x, "sigma": sigma, "y": y}), truth, again


def coverage(result, table, truth, again, **options):
    bands = [result.predict(table, band=band, **options) for band in ("confidence", "prediction")]
    return [((b.lower < v) & (v < b.upper)).mean() for b, v in zip(bands, (truth, again), strict=True)]


@pytest.mark.parametrize(
    ("noise", "options"),
    [
        ("even", {}),
        ("sigma", {"sigma": "sigma"}),
        ("relative", {"scorer": "relative"}),
        ("poisson", {"scorer": "poisson"}),
    ],
)
def test_bands_cover_95_percent(fit, noise, options):
    table, truth, again = simulated(noise, 1000, np.random.default_rng(0))
    assert coverage(fit(table, DECAY, **options), table, truth, again) == pytest.approx([0.95] * 2, abs=0.015)


def test_bands_of_refitted_groups_carry_the_error_of_a_shared_constant(fit):
    """One group gives the rate, so its error is much of the whole, however many groups are refitted."""
    rng, shares = np.random.default_rng(0), []
    for _ in range(60):
        result = fit(simulated("even", 1, rng)[0], DECAY, shared="b")
        shares.append(coverage(result, *simulated("even", 20, rng, "new"), refit=True, jobs=1))
    assert np.mean(shares, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_there_are_no_bands_for_another_loss(fit, kinetics):
    result = fit(kinetics, "a*x/(b + x)", metric=lambda pred, y: np.abs(pred - y).sum())
    with pytest.raises(InputError, match="no bands"):
        result.predict(band="confidence")
    assert result.predict().notna().all()


@pytest.mark.parametrize("options", [{"band": "wide"}, {"band": "confidence", "level": 95}])
def test_bad_options_are_refused(found, options):
    with pytest.raises(InputError, match=f"--{list(options)[-1]}"):
        found.predict(**options)


def test_a_mistyped_keyword_is_refused(found):
    with pytest.raises(InputError, match="bands"):
        found.predict(bands="confidence")


def test_a_contest_must_be_settled_first(contested):
    with pytest.raises(InputError, match="tolerate:2"):
        contested.predict()
    assert wheeler.predict(contested, failed_groups="tolerate:2").isna().sum() == 42
