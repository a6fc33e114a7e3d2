"""Loading a user's scorer, and telling its bugs from failed groups."""

import importlib
import json
import os
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

from wheeler import InputError
from wheeler.api.objective import build_evaluator, build_scorer, evaluator_for
from wheeler.fitting.effort import THOROUGH
from wheeler.fitting.optimizers import nelder_mead
from wheeler.forms import parse

GOOD = "def score(form, group, fit):\n    return -fit(form, group).loss\n"
SCORE = "def score(form, group, fit):\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ndef score(:\n", r"mine.py, line 2: SyntaxError"),
        ("\n\nimport no_such_thing\n", r"mine.py, line 3: ModuleNotFoundError"),
        ("raise SystemExit(0)\n", r"mine.py, line 1: SystemExit"),
        ("\n" + GOOD.replace("score", "scores"), r"mine.py, line 2: scores\(\).*Did you mean score\(\)"),
        (GOOD + "def constraint(pred, ctx): ...\n", r"line 3: constraint\(\).*Did you mean constrain\(\)"),
        ("def helper(): ...\n", "defines none of partition"),
        ("score = 3\n", "score must be a function"),
        ("def score(form, group): ...\n", r"mine.py, line 1.*score\(form, group, fit\)"),
        (SCORE + "    fit(form, group)\n    return 1/0\n", r"mine.py, line 3, in score: ZeroDivisionError"),
        (SCORE + "    return group['sgima']\n", r"mine.py, line 2.*Did you mean 'sigma'"),
        (SCORE + "    fit(form, group)\n", r"mine.py, line 1.*must return one number"),
        (SCORE + "    fit(form, group, weights=[1, 2])\n", r"mine.py, line 2.*needs 24 weights"),
        (SCORE + "    fit(form, group, weights=-group.y)\n", r"mine.py, line 2.*not negative"),
        ("def metric(y_pred, y_true):\n    return nope\n", r"mine.py, line 2, in metric: NameError"),
        ("def metric(y_pred, y_true):\n    return y_pred - y_true\n", r"mine.py, line 1.*one number"),
        ("def constrain(pred, ctx):\n    return pred > 0\n", r"mine.py, line 1.*True or False"),
        ("def optimize(loss_fn, ctx):\n    return [1] * 9\n", r"mine.py, line 1.*gave 9 constants"),
        ("def bind(equation, group):\n    return 1, 2\n", r"mine.py, line 1.*must return a wheeler.CallPlan"),
        ("def partition(data):\n    yield data.nope\n", r"mine.py, line 2, in partition: AttributeError"),
        ("def partition(data):\n    yield data['nope']\n", r"mine.py, line 2, in partition: There is no"),
        ("def partition(data):\n    return []\n", r"mine.py, line 1.*gave no groups"),
    ],
)
def test_a_bug_is_shown_before_any_run_exists(fit, search, module, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        search(scorer=module(text), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    with pytest.raises(InputError, match=message):
        fit(scorer=module(text))


def test_imports_and_helpers_are_not_taken_for_points(fit, module):
    text = "from numpy import *\nfrom scipy import optimize\ndef metrics(fit): return -fit.loss\n"
    assert not fit(scorer=module(text + SCORE + "    return metrics(fit(form, group))\n")).failures


def test_a_scorer_that_raises_for_some_forms_only_fails_those(dataset):
    evaluator = build_evaluator(dataset, score=lambda form, group, fit: fit(form, group).theta[2])
    assert "IndexError" in evaluator.evaluate(parse("a*x", ["x"]), THOROUGH).failures[0]


def test_unknown_names_get_a_suggestion(fit):
    for options, meant in [
        ({"scorer": "robus"}, "robust"),
        ({"optimizer": "neldermead"}, "nelder-mead"),
        ({"constraint": bool}, "constrain"),
    ]:
        with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
            fit(**options)
    with pytest.raises(InputError, match="Cannot read the scorer"):
        fit(scorer="absent.py")


def test_a_path_a_name_and_a_module_are_one_scorer(module, monkeypatch):
    path = module(GOOD, "a_scorer_of_mine.py")
    monkeypatch.syspath_prepend(path.parent)
    ways = (path, str(path), path.stem, importlib.import_module(path.stem))
    [mark] = {build_scorer(way).fingerprint for way in ways}
    assert build_scorer(module(GOOD.replace("-", "-2*"))).fingerprint != mark


def test_an_object_may_hold_the_points(fit):
    class Scaled:
        def __init__(self, factor):
            self.factor = factor

        def score(self, form, group, fit):
            return -self.factor * fit(form, group).loss

    found = fit(scorer=Scaled(3))
    assert np.allclose(found.scores, -3 * found.losses)
    assert build_scorer(Scaled(3)).fingerprint == build_scorer(Scaled(3)).fingerprint
    assert build_scorer(Scaled(3)).fingerprint != build_scorer(Scaled(4)).fingerprint


def test_a_functions_fingerprint_follows_its_values_and_not_the_process():
    def fingerprints(hash_seed):
        code = (
            "from wheeler.evaluation.fingerprint import fingerprint\n"
            "make = lambda k: lambda label: k * LIMIT * (label in {'a', 'b', 'c', 'd'})\n"
            "for k, LIMIT in (1, 1), (2, 1), (1, 2): print(fingerprint(make(k)))"
        )
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", code], env=environment).split()

    first = fingerprints("1")
    assert len(set(first)) == 3
    assert first == fingerprints("2")


def test_only_a_score_or_a_metric_makes_the_units_unknown():
    assert build_scorer("chi2", constrain=lambda pred, ctx: True).likelihood == "squares"
    assert build_scorer(optimize=nelder_mead).likelihood == "gain"
    assert build_scorer(metric=lambda y_pred, y_true: 0).likelihood == "unknown"


def test_an_evaluator_travels_without_its_file(dataset, module):
    path = module(
        "import threading\nLOCK = threading.Lock()\n" + SCORE + "    with LOCK: return len(group)\n"
    )
    shipped = cloudpickle.dumps(build_evaluator(dataset, path))
    path.unlink()
    assert set(pickle.loads(shipped).evaluate(parse("a", ["x"]), THOROUGH).scores) == {24}


def test_a_run_recalls_built_ins_and_never_loads_a_file(search, module, tmp_path):
    run = search(scorer="mse", optimizer="nelder-mead", proposers="none").run
    scorer = evaluator_for(run).scorer
    assert (scorer.name, scorer.optimize) == ("mse", "nelder-mead")

    witness = tmp_path / "loaded"
    path = module(f"open({str(witness)!r}, 'w').close()\n{GOOD}")
    run = search(scorer=path, proposers="none").run
    witness.unlink()
    with pytest.raises(InputError, match="--scorer"):
        evaluator_for(run)
    assert not witness.exists()
    assert evaluator_for(run, path).dataset.labels == run.dataset.labels
    with pytest.raises(InputError, match="has changed"):
        evaluator_for(run, module(GOOD))


def test_the_command_keeps_a_scorers_prints_out_of_its_json(cli, module, examples):
    path = module("print('loading')\n" + SCORE + "    print(group)\n    return -fit(form, group).loss\n")
    done = cli("fit", examples / "decay.csv", "--form", "a*t", "--scorer", path, "--json", timeout=120)
    assert json.loads(done.stdout)["expression"] == "a*t"
    assert "loading" in done.stderr
