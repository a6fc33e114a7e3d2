"""The files in format_1/ were written by version 0.1.0. Its runs resume only while these tests pass."""

import json
from pathlib import Path

import pytest

from wheeler.data import read_table, select, storage

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).parent / "format_1"


def rats(**roles):
    return select(read_table(STORED / "rats.csv"), target="y", inputs="Time", **roles)


def partitioned():
    data = rats(group_by="rat,site")
    whole = data.whole()
    return data.regroup([whole[whole["note"] == "late"].named("late"), whole[::-4].named(2.5)])


@pytest.mark.parametrize(
    ("name", "read_afresh", "fingerprint"),
    [
        ("by_rat", lambda: rats(group_by="rat", sigma="sd"), "949d2b4e44e7739a"),
        ("by_rat_and_site", lambda: rats(group_by="rat,site"), "e97f302c71889c0a"),
        ("partitioned", partitioned, "6563830f17e2a978"),
    ],
)
def test_a_stored_table_loads_and_matches_its_data(name, read_afresh, fingerprint):
    stored, fresh = storage.load(STORED / f"{name}.parquet"), read_afresh()
    assert stored.fingerprint()[:16] == fresh.fingerprint()[:16] == fingerprint
    assert (stored.schema, stored.labels, stored.y.tolist()) == (fresh.schema, fresh.labels, fresh.y.tolist())


def test_the_example_run_matches_its_data():
    run = ROOT / "submissions/example"
    table = read_table(ROOT / "docs/examples/theophylline.csv")
    fresh = select(table, target="conc", inputs="Time", group_by="Subject")
    recorded = json.loads((run / "run.json").read_text())["data_fingerprint"]
    assert storage.load(run / "table.parquet").fingerprint() == fresh.fingerprint() == recorded
