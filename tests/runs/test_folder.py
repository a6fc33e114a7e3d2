import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.runs.folder import Run

EXAMPLE = Path(__file__).parents[2] / "submissions" / "example"


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(EXAMPLE, tmp_path / "moved"))


def test_a_run_in_format_1_opens_whole(run):
    result = wheeler.best(run)
    winner = result.to_dict()["winner"]
    assert winner["expression"] == "a*(exp(-b*Time) - exp(-c*Time))"
    assert sum(group["loss"] for group in winner["groups"].values()) == pytest.approx(47.066, abs=1e-3)
    assert len(list(result.run.log)) == len((run / "submissions.jsonl").read_bytes().splitlines())
    assert len(result.run.dataset.y) == 132 and result.run.summary.tried > 0
    a, b, c = winner["groups"]["1"]["constants"].values()
    predicted = wheeler.predict(run, pd.DataFrame({"Subject": ["1"], "Time": [2.0]}))
    assert predicted.iloc[0] == pytest.approx(a * (np.exp(-2 * b) - np.exp(-2 * c)))


def test_a_torn_last_line_is_left_out_and_then_cut_off(run):
    log = run / "submissions.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole + whole[:50])
    assert len(wheeler.best(run).entries) == whole.count(b"\n")
    opened = Run(run)
    added = opened.log.append(opened.log[1])
    assert json.loads(log.read_bytes()[len(whole) :])["id"] == added.id == whole.count(b"\n")


@pytest.mark.parametrize("damage", [b"\0\0\0\n", b"[]\n", b'{"id": 2}\n', b"\n", b""])
def test_a_damaged_line_is_named(run, damage):
    lines = (run / "submissions.jsonl").read_bytes().splitlines(keepends=True)
    (run / "submissions.jsonl").write_bytes(b"".join([*lines[:2], damage, *lines[3:]]))
    with pytest.raises(wheeler.InputError, match=r"Line 3 of .* is damaged"):
        wheeler.best(run)


def test_writers_take_turns(run):
    def write(_):
        log = Run(run).log
        return [log.append(log[1]).id for _ in range(10)]

    before = len(wheeler.best(run).entries)
    with ThreadPoolExecutor(4) as pool:
        ids = sorted(each for written in pool.map(write, range(4)) for each in written)
    assert (
        ids == [entry.id for entry in wheeler.best(run).entries[before:]] == list(range(before, before + 40))
    )


def test_a_later_format_asks_for_an_upgrade(run):
    (run / "run.json").write_text('{"format": 3}')
    with pytest.raises(wheeler.InputError, match="Upgrade Wheeler"):
        wheeler.best(run)
