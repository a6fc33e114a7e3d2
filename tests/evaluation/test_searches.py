"""Scorers, failed groups and clustering, through whole searches."""

import json
import runpy
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import wheeler
from wheeler.forms import parse
from wheeler.inference.winner import choose

LAW, DECAY = "a*x/(b + x)", "a*exp(-b*t) + c"


def is_form(submission, text):
    return parse(submission.expression, ["x", "t"]).key == parse(text, ["x", "t"]).key


def test_the_true_law_wins_by_group_and_loses_pooled(grouped, search):
    table = grouped("a*exp(-10**b*x)", {"x": (0, 10)}, {"a": (8, 12), "b": (-1.3, 0.7)}, 40, 30, 0.02)
    options = {"data": table, "form": ["a*exp(-b*x)", "a/(b + x)"], "proposers": "none"}
    assert search(**options).winner.expression == "a*exp(-b*x)"
    assert search(**options, group_by=None).winner.expression == "a/(b + x)"


@pytest.fixture(scope="module")
def chi_squared_run(examples, tmp_path_factory):
    columns = {"target": "signal", "inputs": "t", "group_by": "sample"}
    options = {"scorer": examples / "scorers/chi_squared.py", "out": tmp_path_factory.mktemp("run")}
    return wheeler.search(examples / "decay.csv", **columns, **options, max_forms=1500, jobs=1)


def test_a_users_chi_squared_finds_the_law_and_not_the_largest_form(chi_squared_run):
    assert is_form(chi_squared_run.winner, DECAY)
    assert len(wheeler.best(chi_squared_run.run.path, select="score").winner.constants) > 3


@pytest.mark.parametrize(
    "restate",
    [lambda s: 1e-9 * s, lambda s: 1e9 * s, lambda s: s + 5000, lambda s: s - 5000, lambda s: -np.log(-s)],
)
def test_the_winner_does_not_depend_on_a_scores_units(chi_squared_run, restate):
    entries = [replace(entry, scores=restate(entry.scores)) for entry in chi_squared_run.entries]
    assert choose(entries, "unknown").winner == chi_squared_run.verdict.winner


def test_a_metric_with_an_offset_finds_the_law(search, saturating):
    found = search(saturating[:72], metric=lambda p, y: 10 + np.mean((p - y) ** 2), form=LAW)
    assert is_form(found.winner, LAW)
    assert max(len(entry.constants) for entry in found.entries) > 2


def test_a_slow_scorer_is_called_on_few_forms_and_good_ones(search, fit):
    seen = defaultdict(dict)

    def score(form, group, fit):
        loss = fit(form, group).loss
        seen[form.expression][group.label] = loss / np.sum((group.y - group.y.mean()) ** 2)
        return -loss

    found = search(score=score, max_forms=1500)
    assert_allclose(found.winner.losses, fit(LAW).losses)
    in_full = [max(shares.values()) for shares in seen.values() if len(shares) == 6]
    assert len(in_full) < len(seen) < 0.15 * found.run.summary.tried
    assert np.median(in_full) < 0.01


def test_failing_two_of_forty_is_the_users_call(grouped, search, cli):
    table = grouped(LAW, {"x": (0.1, 10)}, {"a": (5, 20), "b": (0.5, 3)}, 40, 15, 0.02)

    def constrain(pred, ctx):
        return ctx.form.expression != LAW or ctx.group.label not in ("g7", "g30")

    run = search(table, form=[LAW, "a + b*x"], proposers="none", constrain=constrain).run.path
    assert wheeler.best(run, failed_groups="reject").winner.expression == "a + b*x"
    assert wheeler.best(run, failed_groups="tolerate:1").winner.expression == "a + b*x"
    lenient = wheeler.best(run, failed_groups="tolerate:2").winner
    assert lenient.expression == LAW
    assert lenient.failures == dict.fromkeys([7, 30], "constrain() refused the fit")

    done = cli("best", run, "--json")
    assert (done.returncode, json.loads(done.stdout)["winner"]) == (3, None)
    text = cli("best", run).stdout
    assert all(part in text for part in ("g7", "g30", "constrain() refused", "--failed-groups"))


def test_a_pass_mark_makes_fewer_clusters_and_leaves_the_log_raw(search):
    forms = [LAW, *(f"a + b*x**{power / 10}" for power in range(1, 31))]
    raw, passed, own = (
        search(form=forms, proposers="none", cluster_by=rule)
        for rule in ("raw", "pass:2.5", lambda scores: dict.fromkeys(scores, 0))
    )
    assert raw.run.summary.clusters > 5 * passed.run.summary.clusters > 5 * own.run.summary.clusters
    assert len({(each.run.path / "submissions.jsonl").read_bytes() for each in (raw, passed, own)}) == 1
    assert raw.winner.expression == passed.winner.expression == LAW


def test_a_modules_own_clusters_reach_the_buffer(search, module):
    path = module("def cluster_by(scores):\n    return dict.fromkeys(scores, 0)\n")
    assert search(scorer=path, form=[LAW, "a*x"], proposers="none").run.summary.clusters == 1


def test_a_module_gives_the_same_log_for_any_jobs(search, saturating, module):
    path = module("def metric(y_pred, y_true):\n    return ((y_pred / y_true - 1) ** 2).mean()\n")
    runs = [search(saturating[:72], scorer=path, jobs=jobs).run.path for jobs in (1, 2)]
    assert (runs[0] / "submissions.jsonl").read_bytes() == (runs[1] / "submissions.jsonl").read_bytes()


def test_the_example_scorers_do_what_they_say(examples, fit):
    def on_decay(form, scorer):
        scorer = examples / "scorers" / scorer if scorer.endswith(".py") else scorer
        return fit(form, examples / "decay.csv", target="signal", group_by="sample", scorer=scorer)

    chi2, ridge = on_decay(DECAY, "chi_squared.py"), on_decay(DECAY, "penalty.py")
    assert_allclose(ridge.scores, chi2.scores - 0.01 * (chi2.theta**2).sum(axis=1), rtol=1e-4)
    rates = on_decay("exp(-b*t)", "gain_and_offset.py").theta[:, 0]
    assert_allclose(rates, on_decay("exp(-b*t)", "shape").theta[:, 1], rtol=1e-4)
    assert not on_decay(DECAY, "monotonic.py").failures
    assert on_decay("a + b*t + c*t**2", "monotonic.py").failed.all()


def test_the_example_tables_are_what_their_script_simulates(examples):
    script = runpy.run_path(examples / "scorers/simulate.py")
    for name in ("decay", "spikes"):
        table = pd.concat(script[name](np.random.default_rng(0)), ignore_index=True)
        pd.testing.assert_frame_equal(table, pd.read_csv(examples / f"{name}.csv"))
