import contextlib
import json
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.scorers import SCORERS
from wheeler.forms import parse
from wheeler.inference.decades import looks_relative, shows_a_pole
from wheeler.loop.plan import Plan
from wheeler.loop.run import run_search
from wheeler.loop.settling import Settling
from wheeler.loop.weighing import Learner
from wheeler.models.sample import Sample
from wheeler.proposers.proposal import Candidate, Proposal

THEOPHYLLINE = Path(__file__).parents[2] / "docs" / "examples" / "theophylline.csv"
SATURATION = "a*x/(b + x)", {"x": (0.05, 20)}, {"a": (80, 240), "b": (0.3, 2)}


@pytest.fixture
def search(tmp_path_factory):
    def run(table, max_forms=1200, **options):
        defaults = {"target": "y", "group_by": "group", "jobs": 1, "out": tmp_path_factory.mktemp("run")}
        return wheeler.search(table, max_forms=max_forms, **defaults | options)

    return run


def log_of(result):
    return (result.run.path / "submissions.jsonl").read_bytes()


def is_form(winner, formula, inputs=("x", "z")):
    return parse(winner.expression, inputs).key == parse(formula, inputs).key


def test_the_true_law_wins_by_group_and_loses_when_pooled(search, grouped):
    table = grouped("a*exp(-10**b*x)", {"x": (0, 10)}, {"a": (8, 12), "b": (-1.3, 0.7)}, groups=40, rows=30)
    by_group = search(table, form="a*exp(-b*x)")
    pooled = search(table, form="a*exp(-b*x)", group_by=None, inputs="x")
    assert (by_group.winner.expression, by_group.winner.law) == ("a*exp(-b*x)", "exponential decay")
    assert by_group.to_dict()["pooled_score"] < 0 < by_group.winner.scores.mean()
    assert not is_form(pooled.winner, "a*exp(-b*x)")


def test_on_theophylline_the_winner_is_the_published_law(search):
    result = search(THEOPHYLLINE, target="conc", inputs="Time", group_by="Subject")
    published, *_ = [entry for entry in result.entries if entry.law == "Bateman" and not entry.shared]
    assert published.losses.sum() == pytest.approx(47.066, abs=1e-3)
    assert result.winner.law in ("Bateman", "Bateman with lag")


def test_a_law_that_no_catalogue_holds_is_composed_and_idle_inputs_are_dropped(search, grouped):
    formula = "a*log(x) + b*x*exp(-c*z)"
    table = grouped(
        formula,
        {"x": (0.2, 6), "z": (0, 4), "w": (5, 9)},
        {"a": (1, 3), "b": (1, 2), "c": (0.4, 1.2)},
        rows=40,
    )
    assert is_form(search(table, 4000).winner, formula)


@pytest.mark.parametrize(
    ("groups", "rows", "noise"),
    [(30, 6, 0.01), (1, 30, 0.01), (2, 10_000, 0.05), (1000, 12, 0.02), (5, 20, 0)],
)
def test_the_law_wins_at_every_size(search, grouped, groups, rows, noise):
    result = search(grouped(*SATURATION, groups, rows, noise))
    assert (result.winner.expression, result.winner.law) == ("Vmax*x/(Km + x)", "Michaelis-Menten")
    assert len(result.winner.labels) == groups and result.winner.rows[0] == rows


@pytest.mark.parametrize("unit", [1e23, 1e-20])
def test_units_do_not_change_the_law(search, grouped, unit):
    table = grouped(*SATURATION)
    assert (
        search(table.assign(x=table["x"] * unit, y=table["y"] * unit)).winner.expression == "Vmax*x/(Km + x)"
    )


def test_noise_that_grows_with_the_signal_buys_no_constants(search, grouped):
    table = grouped("a*exp(-b*x)", {"x": (0, 6)}, {"a": (2, 9), "b": (0.5, 1.2)}, groups=20, rows=30, noise=0)
    table["y"] *= 1 + np.random.default_rng(0).normal(0, 0.04, len(table))
    assert search(table, 2500).winner.expression == "A*exp(-k*x)"


@pytest.mark.parametrize(("groups", "rows"), [(1, 25), (20, 8)])
def test_on_pure_noise_the_winner_is_a_constant(search, grouped, groups, rows):
    assert search(grouped("3", {"x": (0, 5)}, {}, groups, rows, noise=1), 2500).winner.expression == "a"


def test_a_pole_cannot_be_slipped_between_two_points(search, grouped):
    table = grouped("2*x + 1", {"x": (0, 10)}, {}, groups=1, rows=30).sort_values("x", ignore_index=True)
    table.loc[[14, 15], "y"] += [-1.5, 1.5]
    assert "pole among the rows" in wheeler.fit(table, "a + b*x + c/(x - d)", target="y").submission.flags[0]
    result = search(table, form="a + b*x + c/(x - d)")
    assert not table["x"].min() < result.run.log[1].theta[0, 3] < table["x"].max()


def test_constants_are_snapped_and_shared(search, grouped):
    table = grouped("a*x**2*exp(-0.37*x)", {"x": (0.1, 15)}, {"a": (1, 5)}, groups=12, rows=30)
    winner = search(table, form="a*x**b*exp(-c*x) + d", proposers="catalogue").winner
    assert (winner.expression, winner.shared) == ("a*x**2*exp(-b*x)", ("b",))
    assert winner.theta[:, 1] == pytest.approx(0.37, rel=0.01)


def test_held_out_groups_stay_out_of_the_log_and_are_refitted(search, grouped):
    table = grouped(*SATURATION)
    result = search(table, 200, holdout_groups=0.25).to_dict()
    assert len(result["winner"]["groups"]) == 6 and len(result["holdout"]["groups"]) == 2
    for label, group in result["holdout"]["groups"].items():
        assert label not in result["winner"]["groups"]
        a, b = table.attrs["constants"][label].values()
        assert group["constants"] == pytest.approx({"Vmax": a, "Km": b}, rel=0.05)


@pytest.mark.parametrize("groups", [6, 80])
def test_the_log_is_the_same_for_any_number_of_jobs(search, grouped, groups):
    table = grouped("a*x*exp(-b*sqrt(x))", {"x": (0, 30)}, {"a": (2, 6), "b": (0.7, 1.3)}, groups)
    alone = search(table, 2000, seed=3)
    assert log_of(alone) == log_of(search(table, 2000, seed=3, jobs=2)) != log_of(search(table, 2000, seed=4))
    assert alone.run.summary.tried == 2000 > alone.run.summary.screened_out > 1000


def test_no_grouping_is_one_group_called_data(search, grouped):
    table = grouped(*SATURATION, groups=1)
    assert log_of(search(table[["x", "y"]], 700, group_by=None)) == log_of(
        search(table.assign(group="data"), 700)
    )


def test_the_callers_random_state_is_left_alone(search, grouped):
    def draws(between):
        np.random.seed(5)
        return np.random.normal(), between(), np.random.normal(size=3).tolist()

    assert draws(lambda: search(grouped(*SATURATION), 700) and None) == draws(lambda: None)


def test_another_buffer_gets_the_raw_vectors_and_supplies_parents(search, grouped, tmp_path, monkeypatch):
    package = tmp_path / "spy"
    package.mkdir()
    for name in ("config", "code_manipulation"):
        (package / f"{name}.py").write_text(f"from wheeler_funsearch.{name} import *")
    (package / "buffer.py").write_text(
        "from wheeler_funsearch import buffer\n"
        "vectors, prompts = [], []\n"
        "class ExperienceBuffer:\n"
        "    def __init__(self, *args): self.__own = buffer.ExperienceBuffer(*args)\n"
        "    def get_prompt(self): prompts.append(1); return self.__own.get_prompt()\n"
        "    def register_program(self, *args): vectors.append(args[2]); self.__own.register_program(*args)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    result = search(grouped(*SATURATION, groups=3), 12_000, buffer="spy", cluster_by="raw")
    lines = [json.loads(line)["groups"] for line in log_of(result).splitlines()]
    spy = sys.modules["spy.buffer"]
    assert spy.prompts and len(spy.vectors) == len(lines)
    for vector, groups in zip(spy.vectors, lines, strict=True):
        assert vector == {
            label: 0.0 if group["failure"] else group["score"] for label, group in groups.items()
        }


def test_constants_never_take_a_columns_name(search):
    x = np.linspace(1, 9, 20)
    winner = search(pd.DataFrame({"b": x, "a": 3 * x / (2.3 + x)}), 200, target="a", group_by=None).winner
    assert winner.expression == "Vmax*b/(Km + b)"


@pytest.mark.parametrize("y", [[5, 5, 5, 5], [0, 0, 0], [2, 3.37], [7]])
def test_data_that_shows_nothing_gets_a_constant(search, y):
    table = pd.DataFrame({"x": np.arange(1.0, len(y) + 1), "y": y})
    assert search(table, 700, group_by=None).winner.expression == "a"


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_a_target_whose_square_is_no_number_is_refused(search, grouped, unit):
    table = grouped(*SATURATION)
    with pytest.raises(wheeler.InputError, match="other units"):
        search(table.assign(y=table["y"] * unit))


def test_what_groups_share_at_the_same_few_inputs_is_not_fitted_by_an_aliased_wave(search):
    x, rng = np.tile([118.0, 484, 664, 1004, 1231, 1372, 1582], 10), np.random.default_rng(0)
    y = 20 + np.repeat(rng.uniform(0.08, 0.12, 10), 7) * x + 9 * np.cos(x) + rng.normal(0, 1, 70)
    result = search(pd.DataFrame({"group": np.repeat(range(10), 7), "x": x, "y": y}))
    assert not [entry for entry in result.entries if "cos(x)" in entry.expression]


def test_the_rounding_error_of_a_form_cannot_fit_noise(search, grouped):
    table = grouped("a*exp(-b*x)", {"x": (0, 10)}, {"a": (8, 12), "b": (0.05, 0.5)}, groups=10)
    softplus, decay = list(
        search(table, form=["a*log(1 + exp((x - b)/c))", "a*exp(-b*x)"], proposers="none").run.log
    )[1:]
    assert np.abs(softplus.theta[:, 0]).max() < 1e12
    assert softplus.scores.mean() < decay.scores.mean() + 0.1


class Scripted:
    """Proposes one form at a time, and notes the leader that it saw."""

    is_waiting = False

    def __init__(self, *formulas):
        self.formulas, self.leaders = list(formulas), []

    def propose(self, search):
        self.leaders.append(search.ranking[0].fit.expression)
        return [Proposal(parse(self.formulas.pop(0), ["x"]), "script", keep=True)] if self.formulas else []


def test_a_proposer_can_be_passed_in(search, grouped):
    run = search(grouped(*SATURATION), proposers="none").run
    scripted = Scripted("a*x", "a*x/(b + x)")
    entries = run_search(
        run, Evaluator(run.dataset, Scorer()), None, Plan(proposers=()), proposers=[scripted]
    )
    assert [entry.expression for entry in entries if entry.origin == "script"] == ["a*x", "a*x/(b + x)"]
    assert (scripted.leaders[0], scripted.leaders[-1]) == ("a", "a*x/(b + x)")


def test_a_form_that_arrives_as_time_ends_is_logged(search, grouped):
    class Late(Scripted):
        is_waiting = True

        def propose(self, search):
            time.sleep(search.deadline + 0.6 - time.time())
            return super().propose(search)

    run = search(grouped(*SATURATION), proposers="none").run
    plan = Plan(seconds=0.2, proposers=())
    entries = run_search(run, Evaluator(run.dataset, Scorer()), None, plan, proposers=[Late("a*x", "a/x")])
    assert [entry.origin for entry in entries] == ["baseline", "script"]


def test_held_out_groups_keep_the_shared_constants(search, grouped):
    table = grouped("a*exp(-0.7*x)", {"x": (0, 6)}, {"a": (1, 3)}, groups=12)
    held = search(table, proposers="none", holdout_groups=3).run.manifest.held_out
    is_held = table["group"].astype(str).isin(held)
    table.loc[is_held, "y"] *= np.exp(-1.3 * table.loc[is_held, "x"])
    result = search(table, 600, holdout_groups=3)
    assert result.winner.shared == ("k",)
    assert result.held_out.theta[:, 1] == pytest.approx(0.7, rel=0.02)
    assert result.held_out.scores.max() < result.winner.scores.min() - 1


@pytest.mark.parametrize("groups", [8, 300])
def test_ctrl_c_leaves_the_leader_with_constants_for_held_out_groups(search, grouped, tmp_path, groups):
    def interrupt(progress):
        if progress.leader.law == "Michaelis-Menten":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(grouped(*SATURATION, groups), holdout_groups=2, progress=interrupt, out=tmp_path)
    result = wheeler.best(tmp_path)
    assert result.expression == "Vmax*x/(Km + x)" and np.isfinite(result.held_out.theta).all()


def test_finalists_start_from_the_constants_found_on_the_panel(search, grouped, monkeypatch):
    starts, evaluate = {}, Evaluator.evaluate

    def spy(self, form, effort, theta=None):
        starts[len(self.dataset), form.expression] = theta
        return evaluate(self, form, effort, theta)

    monkeypatch.setattr(Evaluator, "evaluate", spy)
    winner = search(grouped(*SATURATION, groups=100), 100).winner
    assert np.isclose(starts[100, winner.expression], winner.theta, rtol=1e-3).all(axis=1).sum() >= 32


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an alarm signal")
def test_time_ends_a_search_whose_scorer_hangs(search, grouped):
    def constrain(pred, ctx):
        while len(ctx.theta) > 2:
            with contextlib.suppress(Exception):
                time.sleep(1000)
        return True

    result = search(grouped(*SATURATION), None, time=0.5, constrain=constrain)
    assert result.run.summary.out_of_time and max(len(entry.constants) for entry in result.entries) <= 2


@pytest.mark.parametrize(("budget", "is_short"), [({"time": 1e-9}, True), ({"max_forms": 5}, False)])
def test_a_search_says_when_time_ran_out_before_its_first_forms(search, grouped, budget, is_short):
    result = search(grouped(*SATURATION), **budget)
    assert result.run.summary.out_of_time == is_short == ("time ran out" in result.to_text().lower())


def test_with_no_budget_a_search_ends_once_it_has_settled(search, grouped):
    result = search(grouped(*SATURATION), None)
    assert is_form(result.winner, SATURATION[0])
    assert result.run.summary.stopped == "settled" and "it had settled" in result.to_text()


@pytest.mark.parametrize(("formula", "is_settled"), [("a*x/(b + x)", True), ("a*(1 - exp(-b*x))", False)])
def test_a_leader_that_leaves_a_pattern_never_settles(search, grouped, formula, is_settled):
    result = search(grouped(*SATURATION, noise=0.002), proposers="none", form=formula)
    leader = Candidate(parse(formula, "x"), result.winner)
    settling = Settling(Learner(Evaluator(result.run.dataset, SCORERS["default"])))
    settling.follow(leader, 100.0, 5)
    assert not settling.is_settled(leader, 10)
    assert settling.is_settled(leader, 10_000) == is_settled


def test_a_search_that_is_cut_short_says_that_it_was_still_improving(search, grouped):
    result = search(grouped(*SATURATION), 40)
    assert result.run.summary.stopped == "improving" and "still improving" in result.to_text()


def test_a_pole_among_the_rows_is_found_where_the_data_shows_one(search):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(10 ** rng.uniform(0, 2, (1500, 3)), columns=["u", "x", "z"]).assign(group=1)
    table["y"] = 3 * table.u / (table.x**2 - table.z**2) * rng.normal(1, 0.01, len(table))
    result = search(table, 2500)
    assert result.winner.noise.power == 2 and result.winner.overall["noise_level"] < 0.011
    assert len(result.winner.constants) <= 2
    baselines = [entry.noise.power for entry in result.entries if entry.is_baseline]
    assert baselines == sorted(baselines)  # No review took the pole for a failure, and the noise for even.


def test_outliers_are_no_sign_of_a_pole_and_even_noise_none_of_relative_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 10, (3000, 2))
    clean, shocks = X[:, 0] ** 2 / X[:, 1], rng.normal(size=len(X))
    assert not shows_a_pole(
        Sample.single(X, clean * np.where(rng.random(len(X)) < 0.04, 30, 1 + 0.01 * shocks))
    )
    assert looks_relative(Sample.single(X, clean * (1 + 0.02 * shocks)))
    assert not looks_relative(Sample.single(X, clean + 0.5 * shocks))


@pytest.mark.parametrize(("exponent", "noise", "is_pinned"), [(1.55, 0.3, False), (1.5, 0.01, True)])
def test_an_exponent_is_three_halves_only_where_the_data_pins_it(search, exponent, noise, is_pinned):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (500, 2)), columns=["x", "z"]).assign(group=1)
    table["y"] = 13 * table.x**exponent * table.z * rng.lognormal(0, noise, len(table))
    assert ("1.5" in search(table, 2000).expression) == is_pinned
