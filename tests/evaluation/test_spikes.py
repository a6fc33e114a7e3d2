from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import wheeler
from wheeler import InputError
from wheeler.api.spike_times import with_spikes
from wheeler.data import read_table, select
from wheeler.evaluation.spikes import SpikeLoss, event_count, spike_train, van_rossum, victor_purpura
from wheeler.forms import parse
from wheeler.models.trace import Trace
from wheeler.reports.figures.look import Look
from wheeler.reports.figures.trains import raster

trains = st.lists(st.floats(0, 5), max_size=6)


def test_known_distances():
    assert event_count([1, 2, 3], [9]) == event_count([9], [1, 2, 3]) == 2
    assert van_rossum([], [], 1) == victor_purpura([], [], 1) == 0
    assert van_rossum([3], [], 0.2) == 0.5
    assert van_rossum([3], [3.1], 0.2) == pytest.approx(1 - np.exp(-0.5))
    assert victor_purpura([1, 2, 3], [], 1) == 3
    assert victor_purpura([3], [3.1], 0.2) == pytest.approx(0.5)
    assert victor_purpura([3], [4], 0.2) == 2


@given(trains, trains, st.floats(0.05, 5))
def test_van_rossum_matches_its_sum_over_pairs(first, second, tau):
    def overlap(a, b):
        return np.exp(-np.abs(np.subtract.outer(a, b)) / tau).sum()

    expected = (overlap(first, first) + overlap(second, second)) / 2 - overlap(first, second)
    assert van_rossum(first, second, tau) == pytest.approx(expected, abs=1e-9)


@given(trains, trains, st.floats(0.05, 5))
def test_victor_purpura_matches_its_recursion(first, second, tau):
    @cache
    def cost(a, b):
        if not (a and b):
            return len(a) + len(b)
        return min(cost(a[1:], b) + 1, cost(a, b[1:]) + 1, cost(a[1:], b[1:]) + abs(a[0] - b[0]) / tau)

    expected = cost(tuple(sorted(first)), tuple(sorted(second)))
    assert victor_purpura(first, second, tau) == pytest.approx(expected, abs=1e-9)


def test_a_rate_becomes_events_of_any_number():
    trace = pd.DataFrame({"time": np.arange(8) / 4, "x": 1.0, "y": [0, 0, 1, 0, 0, 0, 0, 0]})
    [group] = select(read_table(trace), target="y", inputs="x")
    plan = spike_train(lambda X, theta: theta * X[:, 0], group)
    assert plan.observed.tolist() == [0.5]
    assert plan.predict(2.0).tolist() == [0.25, 0.75, 1.25, 1.75]
    assert [len(plan.predict(rate)) for rate in (-1.0, 1e300)] == [0, 8]


@pytest.mark.parametrize("name", ["event-count", "van-rossum", "victor-purpura"])
def test_a_planted_rate_is_recovered(fit, name):
    x = np.repeat([1.0, 4.0, 2.0], 50)
    trace = pd.DataFrame({"group": "cell", "x": x, "y": np.diff(np.floor(np.cumsum(0.0713 * x)), prepend=0)})
    found = fit("a*x", trace, scorer=name)
    assert found.scores.tolist() == [0]
    assert_allclose(found.theta, 0.0713, rtol=0.05 if name == "event-count" else 0.005)


def test_a_table_that_is_no_trace_is_refused(fit, saturating):
    with pytest.raises(InputError, match="1 at a spike"):
        fit(scorer="van-rossum")
    with pytest.raises(InputError, match="times that increase"):
        fit(data=saturating.assign(y=0, time=saturating.x), scorer="van-rossum")


RATE = "a*sqrt(maximum(x - b, 0))"
CELLS = {"inputs": "x", "group_by": "cell", "jobs": 1}


@pytest.fixture(scope="module")
def cells():
    """Eight cells under steps of current, with intervals that vary by 20%."""
    rng, time, frames = np.random.default_rng(0), np.arange(1600) * 0.0025, []
    for cell in range(8):
        x = rng.permutation(np.linspace(0, 300, 20)).repeat(80)
        charge = np.cumsum(3 * np.sqrt(np.maximum(x - 45, 0)) * 0.0025)
        fired = np.diff(np.searchsorted(rng.gamma(25, 1 / 25, 400).cumsum(), charge), prepend=0)
        frames.append(pd.DataFrame({"cell": f"c{cell}", "time": time, "x": x, "spike": fired}))
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="module")
def fitted(cells):
    return wheeler.fit(cells, RATE, scorer="van-rossum", **CELLS)


def test_the_compiled_search_beats_the_true_constants_by_the_documented_distance(fitted):
    form = parse(RATE, ["x"])
    for group, theta, score in zip(fitted.dataset, fitted.fitted.theta, fitted.fitted.scores, strict=True):
        plan = spike_train(form.predict, group)
        tau = np.ptp(group["time"]) / len(plan.observed)
        assert score == pytest.approx(-van_rossum(plan.predict(theta), plan.observed, tau))
        assert -score <= van_rossum(plan.predict([3, 45]), plan.observed, tau)
    assert (np.abs(fitted.fitted.theta - [3, 45]) < 3 * fitted.fitted.errors).all()
    assert (fitted.fitted.errors < [0.3, 20]).all()


@pytest.mark.parametrize("kind", range(3))
def test_a_population_is_judged_as_its_members_are_one_by_one(fitted, kind):
    group, form = fitted.dataset.group(0), parse(RATE, ["x"])
    loss, thetas = SpikeLoss(kind, Trace.of(group)), np.random.default_rng(0).uniform(0, 60, (9, 2))
    plan = spike_train(form.predict, group)
    assert_allclose(loss.of_many(form, thetas), [loss(plan.predict(theta), theta) for theta in thetas])


def test_a_law_of_spikes_is_shown_and_predicted_as_a_rate(fitted, cells):
    assert "rate = a*sqrt" in fitted.to_text()
    columns = fitted.predictor().apply(None)
    assert columns["predicted"].mean() == pytest.approx(cells.spike.mean() / 0.0025, rel=0.03)
    assert columns["predicted_spike"].sum() == pytest.approx(cells.spike.sum(), rel=0.03)
    recorded, _ = fitted.plot("raster", groups=["c3"]).axes[0].collections
    assert [each[0, 0] for each in recorded.get_segments()] == list(
        cells.query("cell == 'c3' and spike").time
    )
    assert len(fitted.plot("rates").axes) == 8


def test_a_raster_of_long_traces_says_where_it_ends(fitted, monkeypatch):
    monkeypatch.setattr("wheeler.reports.figures.trains.MOST_SPIKES", 50)
    assert "ends at a trace's 50th spike" in raster(fitted.curves[0], Look()).caption


def test_luck_in_timing_does_not_pay_for_a_constant(cells, tmp_path):
    options = {"form": ["a*x", "a*maximum(x - b, 0)**c + d*x"], "proposers": "none", "out": tmp_path / "run"}
    run = wheeler.search(cells, scorer="van-rossum", **CELLS, **options).run.path
    wheeler.submit(run, RATE, jobs=1)
    found = wheeler.best(run)
    assert found.expression == RATE != wheeler.best(run, select="score").expression
    assert np.ptp(found.verdict.merit) < cells.spike.sum()


def test_spike_times_give_the_fit_that_their_column_does(cells, fitted):
    times = cells.query("spike == 1")[["cell", "time"]].assign(time=lambda rows: rows.time + 0.001)
    found = wheeler.fit(cells.drop(columns="spike"), RATE, spike_times=times[::-1], **CELLS)
    assert found.to_dict() == fitted.to_dict()


def test_rows_that_hold_several_spikes_are_split():
    steps = read_table(pd.DataFrame({"time": [0.0, 1.0], "x": [5.0, 7.0]}))
    table = with_spikes(steps, read_table(pd.DataFrame({"when": [0.25, 0.75, 1.8]})), None).arrow.to_pandas()
    assert table.time.tolist() == [step / 4 for step in range(8)]
    assert table.query("spike == 1")[["time", "x"]].to_numpy().tolist() == [[0.25, 5], [0.75, 5], [1.75, 7]]


@pytest.mark.parametrize(
    ("times", "complaint"),
    [
        ({"cell": ["c0", "c9"], "time": [1, 2]}, "'c9', which is no group"),
        ({"cell": "c0", "time": [120, 250]}, "one unit"),
        ({"cell": "c0", "time": [1, 1]}, "at one time"),
        ({"time": [1, 2]}, "needs the column 'cell'"),
    ],
)
def test_spike_times_that_do_not_match_their_traces_are_refused(cells, times, complaint):
    with pytest.raises(InputError, match=complaint):
        with_spikes(read_table(cells), read_table(pd.DataFrame(times)), "cell")


def test_compare_weighs_spike_times_by_their_rates_and_lets_a_cell_fall_silent(cells):
    times, forms = cells.query("spike == 1")[["cell", "time"]], ["a*log(x/b + 0.1)", RATE, "a*x"]
    found = wheeler.compare(cells.drop(columns="spike"), forms, spike_times=times, **CELLS)
    assert found.best.expression == RATE
    assert np.allclose(np.median(found.best.fitted.theta, axis=0), [3, 45], rtol=0.05)
    assert found.fits[0].expression.startswith("maximum(")
