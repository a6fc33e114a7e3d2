import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.reports.blocks import Estimate
from wheeler.reports.outline import provenance


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (212.6837, 6.947, ("212.7", "6.9")),
        (0.064121, 0.0082809, ("0.0641", "0.0083")),
        (1.23456, 0.0996, ("1.23", "0.10")),
        (12345.6, 234.0, ("12350", "230")),
        (-1.23456e-9, 2.34e-11, ("-1.235e-09", "2.3e-11")),
        (6.02214e23, 4.1e19, ("6.02214e+23", "4.1e+19")),
        (2.0, 1e-16, ("2", "1e-16")),
        (0.003, 5200.0, ("0.003", "5.2e+03")),
        (3.14159265, np.nan, ("3.14159", None)),
    ],
)
def test_a_value_is_rounded_to_its_error(value, error, shown):
    assert Estimate.of(value, error) == Estimate(*shown)


def test_a_winner_is_shown_with_its_constants_and_accounts(found):
    text, winner = str(found), found.winner
    assert f"y = {winner.expression}\n" in text
    for label, theta, errors in zip(winner.labels, winner.theta, winner.errors, strict=True):
        [line] = (line for line in text.splitlines() if line.startswith(f"  {label} "))
        numbers = [float(word) for word in line.split()[1:] if word != "±"]
        assert numbers[0:4:2] == pytest.approx(theta, abs=errors.max() / 10)
        assert numbers[1:4:2] == pytest.approx(errors, rel=0.05)
    assert f"it would be {found.pooled_score:.3f}" in text
    assert found.run.manifest.held_out[0] in text.partition("Held-out groups")[2]
    assert f"{len(found.entries)} logged" in text
    assert text.endswith(str(found.run.path))


def test_where_a_form_came_from(found):
    assert "EML" in provenance(replace(found.winner, origin="eml+reduce", law=None))
    assert "simplified" in provenance(replace(found.winner, origin="eml+reduce"))
    assert "Hill" in provenance(replace(found.winner, origin="catalogue", law="Hill"))


def test_symbols_are_explained_and_shared_constants_given_once(fit, kinetics):
    result = fit(kinetics.rename(columns={"x": "dose (mg)"}), "a*dose/(K + dose)", shared="K")
    text = str(result)
    assert 'dose is the column "dose (mg)"' in text
    assert text.count(Estimate.of(result.fitted.theta[0, 1], result.fitted.errors[0, 1]).value) == 1


def test_many_groups_are_cut_short_and_failures_counted(fit, grouped):
    table = grouped("a*sqrt(x)", {"x": (1, 2)}, {"a": (1, 2)}, groups=300, rows=4)
    table.loc[table.group.isin([f"g{index}" for index in range(100, 120)]), "x"] *= -1
    text = str(fit(table, "a*sqrt(x)"))
    assert len(text.splitlines()) < 40
    assert "first 10 of 280 groups; --format csv" in text
    assert "Failed in 20 groups (g100, " in text


def test_poorly_fitted_and_unusable_groups_are_named_once(search, kinetics):
    table = kinetics.copy()
    table.loc[table.group == "g2", "y"] += np.resize([0.4, -0.4], 15)
    text = str(search(table, "a*x/(b + x)", constrain=lambda pred, ctx: ctx.group.label != "g4"))
    assert "far worse than the rest: g2." in text
    assert "Left out: g4." in text
    assert "Failed" not in text


def test_the_model_and_the_test_files_are_accounted_for(found, tmp_path):
    run = shutil.copytree(found.run.path, tmp_path / "run")
    summary = json.loads((run / "summary.json").read_text())
    summary["tests"] = {found.winner.id: {"test_ood.csv": 0.00123}}
    summary["model"] = {"calls": 7, "prompt_tokens": 900, "completion_tokens": 80, "fates": {"refused": 2}}
    (run / "summary.json").write_text(json.dumps(summary))
    text = str(wheeler.best(run, top=2))
    for part in ("test_ood.csv", "0.00123", "calls: 7", "900 in prompts", "2 refused", "Top 2"):
        assert part in text
    (run / "summary.json").unlink()
    assert "cut short" in str(wheeler.best(run))


def test_a_contest_shows_both_sides_and_its_options_settle_it(contested):
    text = str(contested)
    assert "Failed in 2 groups (g3, g7): not finite" in text
    assert "--failed-groups reject or --failed-groups tolerate:2" in text
    for policy in ("reject", "tolerate:2"):
        assert f"y = {wheeler.best(contested.run.path, failed_groups=policy).expression}\n" in text


@pytest.mark.parametrize("format", ["text", "json", "latex", "python", "csv"])
def test_a_contest_exits_3_in_every_format(cli, contested, format):
    done = cli("best", contested.run.path, "--format", format)
    assert done.returncode == 3
    assert "tolerate:" in done.stdout + done.stderr
    assert bool(done.stdout) == (format in ("text", "json"))


def test_json_is_the_dictionary(cli, found):
    document = json.loads(cli("best", found.run.path, "--json", "--top", 2).stdout)
    assert document == wheeler.best(found.run.path, top=2).to_dict()
    assert document["winner"] == found.winner.to_dict()
    assert list(document["holdout"]["groups"]) == list(found.run.manifest.held_out)


@pytest.mark.parametrize(("encoding", "sign"), [("ascii", "+/-"), ("cp1252", "±")])
def test_text_survives_a_narrow_encoding(cli, search, kinetics, encoding, sign):
    result = search(kinetics.assign(group="細胞" + kinetics.group), "a*x/(b + x)")
    done = cli("best", result.run.path, env=os.environ | {"PYTHONIOENCODING": encoding}, encoding=encoding)
    assert (done.returncode, done.stderr) == (0, "")
    assert sign in done.stdout
    assert r"\u7d30" in done.stdout


def test_a_closed_pipe_is_no_error(found):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "wheeler", "best", found.run.path]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_bad_format_is_refused_before_the_data_is_read(cli):
    done = cli("fit", "missing.csv", "--form", "a*x", "--format", "yaml")
    assert done.returncode == 2
    assert "--format cannot be 'yaml'" in done.stderr


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (["best"], {"numba", "scipy", "sympy", "pandas", "matplotlib", "pyarrow", "jinja2"}),
        (["predict", "new.csv"], {"numba", "sympy", "pandas", "matplotlib"}),
    ],
)
def test_commands_load_only_what_they_need(cli, found, tmp_path, command, unwanted):
    pd.DataFrame({"group": ["g1"], "x": [1.0]}).to_csv(tmp_path / "new.csv", index=False)
    done = cli(command[0], found.run.path, *command[1:], env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "numpy" in loaded
    assert not loaded & unwanted
