"""What should not matter: the names of columns, and the order of columns, groups and rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import wheeler
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.scorer import Scorer
from wheeler.forms import parse
from wheeler.loop.panel import Panel

NAMES = ["new", "nudged", "rainfall", "nano", "a", "b", "x", "z", "x0", "piece", "gain"]
FORMS = [
    "p*{0}",
    "p*exp(-q*{0})",
    "p*{1}*exp(-q*{0})",
    "p*{1}/(q + {0})",
    "p*{1}**r*exp(-q*{0})",
    "p + q*{2}",
]


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    def run(table, **options):
        out = tmp_path_factory.mktemp("run")
        return wheeler.search(table, target="y", group_by="group", jobs=1, out=out, **options)

    return run


def decays(groups, rows):
    rng = np.random.default_rng(0)
    (u, v, w), group = rng.uniform(0.5, 4, (3, groups * rows)), np.repeat(range(groups), rows)
    y = rng.uniform(1, 3, groups)[group] * v * np.exp(-rng.uniform(0.4, 1, groups)[group] * u)
    return pd.DataFrame({"group": group, "u": u, "v": v, "w": w, "y": y + rng.normal(0, 0.02, len(y))})


def disguised(table, names, seed):
    """With these names for u, v and w, other labels, and everything shuffled."""
    labels = np.random.default_rng(seed).permutation(table["group"].nunique())
    table = table.assign(group=labels[table["group"]]).rename(columns=dict(zip("uvw", names, strict=True)))
    return table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)


@settings(max_examples=8, phases=[Phase.generate])
@given(st.permutations(NAMES), st.integers(0, 1000))
def test_given_forms_rank_the_same(search, names, seed):
    def verdict(table, names):
        return search(table, form=[form.format(*names) for form in FORMS], proposers="none").verdict

    plain, other = verdict(decays(5, 12), "uvw"), verdict(disguised(decays(5, 12), names[:3], seed), names)
    assert other.ranking == plain.ranking and plain.winner == 3
    assert other.merit == pytest.approx(plain.merit, rel=1e-6)


@pytest.mark.parametrize(("groups", "rows"), [(6, 20), (70, 8), (2, 9000)])
def test_a_search_is_the_same_search(search, groups, rows):
    def log(table, names):
        forms = [parse(entry.expression, names) for entry in search(table, max_forms=1000).entries]
        return [form.predict([[0.7, 1.3, 2.9]], 1 / np.arange(2, 2 + len(form.constants))) for form in forms]

    table, names = decays(groups, rows), ["new", "rainfall", "a"]
    assert np.array_equal(log(table, "uvw"), log(disguised(table, names, 1), names), equal_nan=True)


def test_the_panel_does_not_fall_in_step_with_a_plates_layout(search):
    rng, x, group = np.random.default_rng(0), np.tile(np.linspace(0, 6, 20), 94), np.repeat(range(94), 20)
    a, b, c = rng.uniform([1, 0.5, 0.2], [3, 1, 0.3], (94, 3))[group].T
    y = a * np.exp(-b * x) + (group % 3 > 0) * c * np.sin(2 * x) + rng.normal(0, 0.01, len(x))
    data = search(pd.DataFrame({"group": group, "x": x, "y": y}), proposers="none").run.dataset
    chosen = np.array(Panel.of(Evaluator(data, Scorer())).data.labels, int)
    assert len(chosen) < 94 and 0.4 < np.mean(chosen % 3 > 0) < 0.9


def test_a_law_of_two_inputs_is_placed_on_the_last_two_of_eight(search):
    rng, group = np.random.default_rng(0), np.repeat(range(4), 60)
    table = pd.DataFrame(rng.uniform(0.5, 6, (240, 8))).add_prefix("x").assign(group=group)
    y = (1 + group) * table.x6 / ((1 + group / 5) * (1 + table.x7 / (0.5 + group % 3 / 4)) + table.x6)
    winner = search(table.assign(y=y + rng.normal(0, 0.005, 240)), proposers="catalogue").winner
    assert winner.law == "competitive inhibition"
