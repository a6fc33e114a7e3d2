"""Does the search choose the law, and nothing larger, where choosing is hard?

selection.py [FORMS [SEED [CASE ...]]]
"""

import dataclasses
import sys
import tempfile

import numpy as np
from laws import Law

import wheeler

LAWS = [
    Law("a*x/(b + x)", {"x": (0.05, 20)}, {"a": (80, 240), "b": (0.3, 2)}),
    Law("a*exp(-b*x)", {"x": (0, 6)}, {"a": (2, 9), "b": (0.5, 1.2)}),
    Law("a*x*exp(-b*sqrt(x)) + c", {"x": (0, 30)}, {"a": (2, 6), "b": (0.7, 1.3), "c": (-1, 1)}),
]


def even(table, rng):
    return table["y"]


def by_group(table, rng):
    levels = np.exp(rng.uniform(np.log(0.1), np.log(10), table["group"].nunique()))
    return table["clean"] + (table["y"] - table["clean"]) * levels[table["group"].factorize()[0]]


def growing(table, rng):
    return table["clean"] * (1 + rng.normal(0, 0.04, len(table)))


def with_outliers(table, rng):
    return table["clean"] + (table["y"] - table["clean"]) * np.where(rng.random(len(table)) < 0.03, 12, 1)


def alone(table, rng):
    return rng.normal(3, 1, len(table))


CASES = {  # Groups, rows, noise, and what becomes of the noise.
    "6-rows": (30, 6, 0.01, even),
    "10000-rows": (2, 10_000, 0.05, even),
    "1-group": (1, 30, 0.01, even),
    "1000-groups": (1000, 12, 0.02, even),
    "noise-free": (5, 20, 0, even),
    "noise-by-group": (20, 20, 0.01, by_group),
    "growing-noise": (20, 30, 0, growing),
    "growing-noise-1-group": (1, 100, 0, growing),
    "outliers": (10, 30, 0.01, with_outliers),
    "pure-noise-1-group": (1, 20, 0, alone),
    "pure-noise-6-rows": (30, 6, 0, alone),
    "pure-noise": (20, 40, 0, alone),
}


def is_right(law, case, forms, seed):
    groups, rows, noise, spoil = CASES[case]
    law = dataclasses.replace(law, groups=groups, rows=rows, noise=noise)
    table = law.sample(seed)
    table["y"] = spoil(table, np.random.default_rng([seed, len(law.expression)]))
    with tempfile.TemporaryDirectory() as folder:
        options = {"target": "y", "group_by": "group", "max_forms": forms, "seed": seed, "jobs": 1}
        winner = wheeler.search(table.drop(columns="clean"), out=folder, **options).to_dict()["winner"]
    right = bool(winner) and (
        winner["expression"] == "a" if spoil is alone else law.is_recovered_by(winner, table)
    )
    if not right:
        print(
            f"  {law.expression}: {winner and (winner['expression'], winner['shared'], winner['kurtosis'])}"
        )
    return right


if __name__ == "__main__":
    forms, seed = map(int, [*sys.argv[1:3], *["20000", "0"][len(sys.argv) - 1 :]])
    for case in sys.argv[3:] or CASES:
        print(f"{case:24} {sum(is_right(law, case, forms, seed) for law in LAWS)} of {len(LAWS)}", flush=True)
