import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from wheeler.cli.eml import app
from wheeler.errors import InputError, WheelerError


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_train_prints_the_curve_the_tree_and_both_losses(tmp_path):
    pytest.importorskip("torch")
    text = run("train", "--iterations", 20, "--out", tmp_path).stdout
    result = json.loads(run("train", "--iterations", 20, "--json").stdout)
    assert result == json.loads((tmp_path / "run.json").read_text())
    assert len(result["losses"]) == 21
    assert (tmp_path / "loss.png").exists()
    for loss in (result["losses"][0], result["final_loss"], result["snapped_loss"]):
        assert f"{loss:.6g}" in text
    assert result["tree"] in text


def test_train_reports_overflow_as_a_result():
    pytest.importorskip("torch")
    assert "stopped being finite before the first step" in run("train", "--depth", 6).stdout
    assert json.loads(run("train", "--depth", 6, "--json").stdout)["final_loss"] is None


def test_an_unwritable_folder_is_bad_input(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "file").touch()
    assert isinstance(run("train", "--iterations", 1, "--out", tmp_path / "file").exception, InputError)


def test_sweep_writes_a_table_json_and_three_plots(tmp_path):
    pytest.importorskip("torch")
    assert run("sweep", "--out", tmp_path).stdout.count("no finite run") == 5
    depths = json.loads((tmp_path / "sweep.json").read_text())["depths"]
    assert [row["success_rate"] for row in depths] == [0] * 7
    assert depths[0]["mean_loss"] == pytest.approx(101, rel=0.05)
    assert {run["final_loss"] for run in depths[-1]["runs"]} == {None}
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_find_prints_a_tree_or_fails_with_its_limit():
    assert run("find", "exp(x)").stdout.startswith("eml(x, 1)\n")
    assert json.loads(run("find", "-x", "--json").stdout)["leaves"] == 9
    none = run("find", "sin(x)", "--max-leaves", 6, "--json")
    assert json.loads(none.stdout)["tree"] is None
    assert "No real-valued tree of up to 6 leaves" in str(none.exception)
    assert isinstance(run("find", "x", "--max-leaves", 99).exception, InputError)


@pytest.mark.parametrize(
    ("command", "package", "extra"),
    [("train", "torch", "torch"), ("sweep", "torch", "torch"), ("app", "streamlit", "app")],
)
def test_a_missing_package_is_named_with_the_way_to_install_it(monkeypatch, command, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    error = run(command).exception
    assert isinstance(error, WheelerError)
    assert package in str(error)
    assert f"pip install 'wheeler-sr[{extra}]'" in str(error)


def test_find_and_the_family_need_neither_torch_nor_streamlit():
    script = (
        "import sys; sys.modules.update(torch=None, streamlit=None)\n"
        "from wheeler.cli.eml import app; from wheeler.eml.family import forms\n"
        "print(next(forms(['x']))); app(['find', 'exp(x)'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("a*x\neml(x, 1)\n")


@pytest.mark.parametrize("target", ["2x+1", "X^2", "", "a*x", "sinx", "foo(x)", "x**"])
def test_advice_on_a_target_has_no_constants(target):
    message = str(run("find", target).exception)
    assert message.endswith("Write a small x.") if "X" in target else ": 2*x + 1, or exp(x)." in message


def test_an_exact_argmax_tree_is_said_to_be_so():
    pytest.importorskip("torch")
    text = run("train", "--target", "eml(eml(x,1),eml(1,x))", "--depth", 2, "--iterations", 300).stdout
    assert "The argmax tree is exact" in text
    assert "No success" not in text
    assert "exact" not in run("train", "--iterations", 20).stdout
