from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wheeler import InputError
from wheeler.data import read_table, select
from wheeler.evaluation.spikes import event_count, spike_train, van_rossum, victor_purpura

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
