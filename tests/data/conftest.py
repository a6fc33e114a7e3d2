import logging

import pytest

from wheeler.data import read_table, select


@pytest.fixture
def write(tmp_path):
    """Save text or bytes, and return the path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(write):
    """Text as a dataset, by way of a file."""
    return lambda content, **options: select(read_table(write(content)), **options)


@pytest.fixture
def notices(caplog):
    caplog.set_level(logging.INFO, "wheeler")
    return caplog
