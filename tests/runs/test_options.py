"""What a run remembers of its options, in either format."""

import inspect
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import wheeler
from wheeler.cli import search as command
from wheeler.runs.folder import Run

ROOT = Path(__file__).parents[2]
THEOPHYLLINE = ROOT / "docs" / "examples" / "theophylline.csv"


@pytest.fixture(scope="module")
def table(grouped):
    """A logarithm fits best, but fails in the one group where x is negative."""
    table = grouped("a*log(x)", {"x": (0.1, 9)}, {"a": (1, 3)}, groups=6)
    return table.assign(x=np.where(table.group == "g5", -table.x, table.x))


@pytest.fixture
def begin(table, tmp_path):
    defaults = {"group_by": "group", "form": "a*x", "proposers": "none", "jobs": 1, "out": tmp_path / "run"}
    return lambda **options: wheeler.search(table, **defaults | options).run


@pytest.fixture
def resume(table, tmp_path):
    return lambda **options: wheeler.search(table, out=tmp_path / "run", resume=True, **options).run


def edit(run, change):
    manifest = json.loads((run / "run.json").read_text())
    change(manifest)
    (run / "run.json").write_text(json.dumps(manifest))


def test_the_policy_for_failed_groups_holds_until_another_is_given(begin, resume, table):
    run = begin(form=["a*log(x)", "a + b*x"], failed_groups="tolerate:1").path
    assert wheeler.best(run).expression == "a*log(x)"
    assert wheeler.best(run, failed_groups="reject").expression == "a + b*x"
    assert wheeler.predict(run, pd.DataFrame({"group": ["g0"], "x": [1.0]})).iloc[0] == 0
    resume(failed_groups="reject")
    assert wheeler.best(run).expression == "a + b*x"


def test_resuming_keeps_what_is_not_given_again(begin, resume):
    given = {
        "proposers": "catalogue",
        "max_forms": 8,
        "seed": 3,
        "cluster_by": "round:0.1",
        "describe": "Logs",
    }
    first = begin(scorer="mse", holdout_groups=2, **given)
    second = resume()
    assert second.manifest == first.manifest
    assert {entry.origin.partition("+")[0] for entry in second.log.entries()} <= {
        "baseline",
        "user",
        "catalogue",
    }
    search = first.manifest.options.search
    assert resume(time=0.01, seed=0).manifest.options.search == replace(
        search, time=0.01, max_forms=None, seed=0
    )


def test_the_command_resumes_with_the_runs_options(begin, table, cli, tmp_path):
    first = begin(seed=3, max_calls=7)
    table.to_csv(tmp_path / "data.csv", index=False)
    assert cli("search", "data.csv", "--resume", "--out", "run").returncode == 0
    assert Run(first.path).manifest.options == replace(first.manifest.options, files=("data.csv",))


@pytest.mark.parametrize(("first", "second"), [(None, 3), (2, 3), (2, 0), (2, "50%")])
def test_held_out_groups_cannot_change(begin, resume, first, second):
    labels = begin(holdout_groups=first).manifest.held_out
    with pytest.raises(wheeler.InputError, match="--holdout-groups"):
        resume(holdout_groups=second)
    assert resume(holdout_groups=first, seed=9).manifest.held_out == labels


@pytest.mark.parametrize("amount", ["100%", "200%"])
def test_a_percentage_of_groups_is_never_a_count(begin, amount):
    with pytest.raises(wheeler.InputError, match="leaves some"):
        begin(holdout_groups=amount)


def test_there_must_be_a_run_to_resume(resume, tmp_path):
    with pytest.raises(wheeler.InputError, match="no run to resume"):
        resume()
    assert not (tmp_path / "run").exists()


def test_a_folder_chooses_no_package_and_no_more_workers_than_cores(begin, resume):
    edit(begin().path, lambda manifest: manifest["options"]["search"].update(buffer="absent", jobs=1000))
    search = resume().manifest.options.search
    assert (search.buffer, search.jobs) == ("wheeler_funsearch", None)


def test_each_option_of_the_command_is_a_keyword_that_help_shows():
    options = inspect.signature(command.search).parameters.keys() - {"context", "json"}
    keywords = inspect.signature(wheeler.search).parameters.keys() - {"progress", "keywords"}
    assert options == keywords


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_form": 5}, "Did you mean 'max_forms'"),
        ({"max_forms": "many"}, "max_forms cannot be 'many'"),
        ({"seed": 1.5}, "seed cannot be 1.5"),
        ({"time": float("nan")}, "--time must be a positive"),
        ({"max_calls": 0}, "--max-calls must be a positive"),
        ({"failed_groups": "some"}, "--failed-groups"),
    ],
)
def test_keywords_are_checked(begin, tmp_path, keywords, message):
    with pytest.raises(wheeler.InputError, match=message):
        begin(**keywords)
    assert not (tmp_path / "run").exists()


def test_numpys_numbers_and_an_index_of_names_will_do(begin, table):
    options = begin(inputs=table.columns[1:2], seed=np.int64(2), max_forms=1e1).manifest.options
    assert (options.data.inputs, options.search.seed, options.search.max_forms) == (("x",), 2, 10)


def test_a_search_of_a_frame_keeps_its_index(table, tmp_path):
    frame = table[table.x > 1]
    result = wheeler.search(frame, group_by="group", form="a*x", proposers="none", jobs=1, out=tmp_path)
    assert result.predict().index.equals(frame.index)


@pytest.mark.parametrize(("name", "version"), [("example", 1), ("example-2", 2)])
def test_a_run_of_each_format_opens_resumes_takes_a_form_and_predicts(tmp_path, name, version):
    run = shutil.copytree(ROOT / "submissions" / name, tmp_path / "run")
    stored, before = (run / "run.json").read_bytes(), wheeler.best(run)
    assert (run / "run.json").read_bytes() == stored
    resumed = wheeler.search(THEOPHYLLINE, out=run, resume=True)
    assert resumed.run.manifest == before.run.manifest and resumed.run.manifest.format == version
    assert wheeler.submit(run, "a/(1 + Time)", jobs=1).fitted.id == len(resumed.entries)
    assert wheeler.best(run).expression == "a*(exp(-b*Time) - exp(-c*Time))"
    assert wheeler.predict(run, THEOPHYLLINE, band="prediction").notna().all(axis=None)


def test_the_settings_of_format_1_become_options(tmp_path):
    run = shutil.copytree(ROOT / "submissions" / "example", tmp_path / "run")
    settings = {
        "scorer": "mse with optimize",
        "optimizer": "function",
        "failed_groups": "tolerate:2",
        "model": {"name": "m", "base_url": "http://models.invalid/v1", "max_calls": 7},
        "statement": {"description": "Doses", "spec": "spec.txt", "arguments": ["t"], "max_constants": 4},
    }
    edit(run, lambda manifest: manifest["settings"].update(settings))
    options = Run(run).manifest.options
    assert (options.data.target, options.data.inputs, options.data.group_by) == (
        "conc",
        ("Time",),
        ("Subject",),
    )
    assert (options.scorer.optimizer, options.scorer.from_spec) == (None, True)
    assert (options.search.failed_groups, options.search.time, len(options.search.form)) == (
        "tolerate:2",
        None,
        4,
    )
    assert (options.model.max_calls, options.server) == (7, "http://models.invalid/v1")
    assert "> Doses" in wheeler.prompt(run)


@pytest.mark.parametrize(
    "damage", [None, [], {}, {"scorer": "mse", "seed": "x"}, {"scorer": "mse", "time": -1}]
)
def test_damaged_settings_are_named(tmp_path, damage):
    run = shutil.copytree(ROOT / "submissions" / "example", tmp_path / "run")
    edit(run, lambda manifest: manifest.update(settings=damage))
    with pytest.raises(wheeler.InputError, match=r"run\.json is damaged"):
        wheeler.best(run)
