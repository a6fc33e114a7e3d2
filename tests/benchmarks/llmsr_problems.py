"""LLM-SR's four problems with no language model, beside the errors in Table 1 of arXiv:2404.18400.

llmsr_problems.py FOLDER [SECONDS [SEED [PROBLEM ...]]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from public import values as evaluate

import wheeler

# Normalised mean squared error, in and out of distribution: LLM-SR's best, and PySR's.
PUBLISHED = {
    "oscillator1": ((7.9e-8, 2e-4), (9e-4, 0.31)),
    "oscillator2": ((2.1e-7, 3.8e-5), (2e-4, 0.0098)),
    "bactgrow": ((0.0026, 0.0037), (0.038, 1.0)),
    "stressstrain": ((0.016, 0.052), (0.033, 0.13)),
}


def normalised_error(winner, path):
    table = pd.read_csv(path)
    *inputs, target = table
    values = {name: table[name].to_numpy() for name in inputs} | winner["groups"]["data"]["constants"]
    return np.mean((evaluate(winner["expression"], values) - table[target].to_numpy()) ** 2) / table[
        target
    ].var(ddof=0)


def main(folder, seconds="300", seed="0", *names, **options):
    for name in names or PUBLISHED:
        with tempfile.TemporaryDirectory() as out:
            options = {"time": float(seconds), "seed": int(seed)} | options
            winner = wheeler.search(Path(folder, name, "train.csv"), out=out, **options).to_dict()["winner"]
        errors = [
            normalised_error(winner, Path(folder, name, f"test_{split}.csv")) for split in ("id", "ood")
        ]
        llmsr, pysr = PUBLISHED[name]
        print(
            f"{name:13} {errors[0]:.2g} / {errors[1]:.2g}   LLM-SR {llmsr}   PySR {pysr}\n"
            f"  {winner['expression']}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
