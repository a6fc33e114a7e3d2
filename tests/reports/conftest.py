import numpy as np
import pandas as pd
import pytest

import wheeler

SATURATION = "a*x/(b + x)"


@pytest.fixture(scope="session")
def kinetics(grouped):
    return grouped(SATURATION, {"x": (0.1, 10)}, {"a": (1, 5), "b": (0.5, 3)}, groups=5, rows=15)


@pytest.fixture(scope="session")
def search(tmp_path_factory):
    """Ranks the given forms, and no others."""

    def run(table, *forms, **options):
        options = {"target": "y", "group_by": "group", "out": tmp_path_factory.mktemp("run")} | options
        return wheeler.search(table, form=forms, proposers="none", max_forms=50, jobs=1, **options)

    return run


@pytest.fixture(scope="session")
def fit():
    def run(table, form, **options):
        return wheeler.fit(table, form, **{"target": "y", "group_by": "group", "jobs": 1} | options)

    return run


@pytest.fixture(scope="session")
def found(search, kinetics):
    return search(kinetics, SATURATION, "a*x", holdout_groups=1)


@pytest.fixture(scope="session")
def contested(search, grouped):
    """The true law fails on two groups, which each have a row where it is not defined."""
    table = grouped("a*log(x) + b", {"x": (0.01, 10)}, {"a": (1, 5), "b": (1, 2)}, groups=12)
    extra = pd.DataFrame({"group": ["g3", "g7"], "x": -1.0, "y": np.zeros(2)})
    return search(pd.concat([table, extra]), "a*log(x) + b", "a*x + b")
