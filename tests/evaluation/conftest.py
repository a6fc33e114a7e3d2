from pathlib import Path

import pytest

import wheeler
from wheeler.data import read_table, select


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture(scope="session")
def saturating(grouped):
    """Six groups of a*x/(b + x), with a column of uneven standard deviations."""
    table = grouped("a*x/(b + x)", {"x": (0.1, 10)}, {"a": (5, 20), "b": (0.5, 3)}, 6, 24, 0.03)
    return table.assign(sigma=0.05 + 0.02 * table.x)


@pytest.fixture
def dataset(saturating):
    return select(read_table(saturating), target="y", inputs="x", group_by="group")


@pytest.fixture
def fit(saturating):
    """The submission for one form."""

    def run(form="a*x/(b + x)", data=saturating, **options):
        return wheeler.fit(data, form, **{"target": "y", "group_by": "group", "jobs": 1} | options).submission

    return run


@pytest.fixture
def search(saturating, tmp_path_factory):
    def run(data=saturating, **options):
        defaults = {"target": "y", "inputs": "x", "group_by": "group", "jobs": 1, "max_forms": 300}
        return wheeler.search(data, **defaults | {"out": tmp_path_factory.mktemp("run")} | options)

    return run


@pytest.fixture
def module(tmp_path):
    """Writes a scorer, and gives its path."""

    def write(text, name="mine.py"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write
