import compileall
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import run_here
from hypothesis import settings

import wheeler
from wheeler.fitting.problem import prepare

pytest_plugins = ["browser"]

# These files start first, so that no worker is left alone with a long one at the end.
SLOWEST = ["test_docs", "test_search", "test_any_processor", "test_resilience", "test_dask"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    # Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the source anew.
    compileall.compile_dir(Path(wheeler.__file__).parent, quiet=2)
    prepare()  # Compile once, and not in whichever tests come first.
    if session.config.getoption("numprocesses", None):  # Or each worker might compile the integrator.
        wheeler.fit(pd.DataFrame({"t": [0, 1, 2], "x": [4, 2, 1]}), "x' = -k*x", over="t")


def pytest_collection_modifyitems(items):
    files = Counter(item.path for item in items)

    def place(item):
        """After the slowest come the files with most tests, so that the shortest fill the last gaps."""
        rank = SLOWEST.index(item.path.stem) if item.path.stem in SLOWEST else len(SLOWEST)
        return rank, -files[item.path], item.path

    items.sort(key=place)


@pytest.fixture
def cli(tmp_path):
    """Runs the command in a scratch folder. With options for `subprocess.run`, in a process of its own."""

    def run(*args, **options):
        if not options:
            return run_here(args, tmp_path)
        command = [sys.executable, "-m", "wheeler", *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, **{"cwd": tmp_path} | options)

    return run


@pytest.fixture(scope="session")
def grouped():
    """Makes a table of groups that share a law. Noise is a share of each group's spread.

    Ranges are (low, high). The true constants are in `attrs["constants"]`, by label.
    """

    def make(formula, inputs, constants, groups=8, rows=20, noise=0.01, seed=0):
        rng, frames, truth = np.random.default_rng(seed), [], {}
        for index in range(groups):
            columns = {name: rng.uniform(*span, rows) for name, span in inputs.items()}
            truth[f"g{index}"] = theta = {name: rng.uniform(*span) for name, span in constants.items()}
            y = eval(formula, vars(np).copy(), columns | theta) + np.zeros(rows)
            y = y + rng.normal(0, noise * (y.std() or 1), rows)
            frames.append(pd.DataFrame({"group": f"g{index}", **columns, "y": y}))
        table = pd.concat(frames, ignore_index=True)
        table.attrs["constants"] = truth
        return table

    return make
