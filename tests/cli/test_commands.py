import json
import subprocess
import sys
from pathlib import Path

import pytest

import wheeler

ROOT = Path(__file__).parents[2]
DATA = ROOT / "docs" / "examples" / "theophylline.csv"
COLUMNS = ("--target", "conc", "--group-by", "Subject")
BATEMAN = "A*(exp(-ke*Time) - exp(-ka*Time))"


def test_search_begins_as_best_does(cli, tmp_path):
    searched = cli("search", DATA, *COLUMNS, "--inputs", "Time", "--proposers", "catalogue", "--jobs", 1)
    [run] = (tmp_path / "submissions").iterdir()
    assert searched.returncode == 0 and "forms tried" in searched.stderr
    best = cli("best", run.relative_to(tmp_path)).stdout
    assert "Known as: Bateman" in searched.stdout and best.startswith(
        searched.stdout.partition("\nSearch")[0][:600]
    )
    assert json.loads(cli("best", run, "--json").stdout) == wheeler.best(run).to_dict()


def test_fit_prints_what_python_returns(cli):
    done = cli("fit", DATA, *COLUMNS, "--form", BATEMAN, "--shared", "ke", "--json", timeout=120)
    printed = json.loads(done.stdout)
    assert printed == wheeler.fit(DATA, BATEMAN, target="conc", group_by="Subject", shared="ke").to_dict()


@pytest.mark.parametrize(
    ("content", "options", "place"),
    [
        ("x,y\n1,2\n2,3\n", ["--target", "Y2"], "no column 'Y2'"),
        ("x,y\n1,2\n2,oops\n3,4\n4,5\n", [], "line 3"),
        ("", [], "empty"),
        ("x,y\n1,2\n2,3\n", ["--form", "a*(x"], "character 3"),
        ("x,y\n1,2\n2,3\n", ["--time", "0"], "--time"),
        ("x,y\n1,2\n2,3\n", ["--buffer", "absent"], "PYTHONPATH"),
        ("x,y\n1,2\n2,3\n", ["--proposers", "evolv"], "Did you mean 'evolve'"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_run(cli, tmp_path, content, options, place):
    (tmp_path / "data.csv").write_text(content)
    done = cli("search", "data.csv", *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert place.lower() in done.stderr.splitlines()[-1].lower() and "Traceback" not in done.stderr
    assert not (tmp_path / "submissions").exists()


@pytest.mark.parametrize(
    ("args", "also"), [(["--help"], {"numpy", "rich"}), (["best", ROOT / "submissions" / "example"], set())]
)
def test_heavy_libraries_wait_until_they_are_needed(args, also):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "wheeler", *args], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in loaded
    assert not loaded & {
        "numba",
        "torch",
        "openai",
        "pandas",
        "scipy",
        "sympy",
        "matplotlib",
        "pyarrow",
        *also,
    }


def test_a_plain_search_loads_nothing_for_language_models(tmp_path):
    options = ["search", DATA, *COLUMNS, "--max-forms", "20", "--jobs", "1"]
    command = [sys.executable, "-X", "importtime", "-m", "wheeler", *options]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "wheeler.loop" in loaded
    assert not loaded & {"wheeler.llm", "wheeler.llmsr", "openai"}
