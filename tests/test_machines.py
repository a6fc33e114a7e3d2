"""Machines and services that are not like a developer's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import sympy

import wheeler

DATA = Path(__file__).parents[1] / "docs" / "examples" / "theophylline.csv"
COLUMNS = {"target": "conc", "group_by": "Subject"}


def test_compiled_code_needs_no_writable_folder(tmp_path):
    (tmp_path / "__pycache__").touch()  # A file in a folder's place stops even root.
    (tmp_path / "kernel.py").write_text(
        "from wheeler.fitting.kernels.caching import cached_njit\n"
        "@cached_njit()\ndef twice(x):\n    return 2 * x\nprint(twice(21))\n"
    )
    homeless = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    homeless |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "kernel.py"))
    done = subprocess.run(
        [sys.executable, tmp_path / "kernel.py"], env=homeless, capture_output=True, text=True
    )
    assert done.stdout == "42\n" and "NUMBA_CACHE_DIR" in done.stderr


def test_a_search_ends_where_there_is_no_pgrep(cli, tmp_path):
    options = ["--target", "conc", "--inputs", "Time", "--jobs", "2", "--max-forms", "50"]
    done = cli("search", DATA, *options, env=os.environ | {"PATH": str(tmp_path)}, timeout=120)
    assert done.returncode == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no device that is always full.")
def test_a_full_disk_is_said_in_a_line():
    command = [sys.executable, "-m", "wheeler", "best", Path(__file__).parents[1] / "submissions" / "example"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "Error: Cannot write the output: No space left on device. Send it elsewhere.\n",
    )


def test_python_takes_what_other_fitters_do_or_says_what_it_needs():
    expected = wheeler.fit(DATA, "a*exp(-b*Time)", **COLUMNS).constants
    assert wheeler.fit(
        DATA, sympy.sympify("a*exp(-Time*b)"), seed=None, **COLUMNS
    ).constants.a.tolist() == pytest.approx(expected.a.tolist())
    with pytest.raises(wheeler.InputError, match="start"):
        wheeler.fit(DATA, "a*exp(-b*Time)", start=[1, 1], **COLUMNS)
