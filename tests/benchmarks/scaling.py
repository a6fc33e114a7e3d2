"""CPU time and peak memory of every command, from 1 group of 20 rows to millions of rows.

scaling.py [sizes] [studies] [peer] [start] [search] [cores] [--only NAME]... [--times N] [--release FOLDER]

A command's figure is one process on one core, start-up included. Python's is the same call on a DataFrame,
once all is imported. `search` and `cores` go by the clock, and need a machine that is otherwise idle.
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from laws import COMPOSED
from scipy.optimize import curve_fit

import wheeler

FORM = "a + b*exp(-c*t)"
COLUMNS = {"target": "y", "inputs": "t", "group_by": "group"}
SIZES = {
    "1 x 20": [20],
    "1,000 x 20": [20] * 1_000,
    "10,000 x 20": [20] * 10_000,
    "100,000 x 20": [20] * 100_000,
    "3 x 100,000": [100_000] * 3,
    "3 x 1,000,000": [1_000_000] * 3,
    "uneven": [1_000_000 // rank**2 + 5 for rank in range(1, 10_001)],
}
SCORERS = {
    "weights.py": "def score(form, group, fit):\n    return -fit(form, group, weights=group.y**-2).loss",
    "metric.py": "def metric(y_pred, y_true):\n    return abs(y_pred - y_true).mean()",
}


def decays(sizes, noise=lambda rng, clean: rng.normal(clean, 0.03), rates=(0.5, 2)):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(len(sizes)), sizes)
    a, b, c = (rng.uniform(*span, len(sizes))[group] for span in ((0.5, 1.5), (2, 6), rates))
    t = rng.uniform(0, 5, len(group)).round(4)
    y = noise(rng, a + b * np.exp(-c * t))
    return pd.DataFrame({"group": group, "t": t, "y": y.round(5)})


def even(groups, rows):
    return decays([rows] * groups)


def one_rate(groups, rows):
    return decays([rows] * groups, rates=(1.2, 1.2))


def uneven(groups, rows):
    """Noise in proportion to the signal, with outliers."""
    return decays([rows] * groups, lambda rng, clean: clean * (1 + 0.02 * rng.standard_t(3, len(clean))))


def patients(groups, rows):
    rng, group = np.random.default_rng(0), np.arange(groups).repeat(rows)
    weight, t = rng.uniform(50, 100, groups), rng.uniform(0, 5, len(group)).round(4)
    a, b, c = (np.array([1, 4, 1.2]) * rng.lognormal(0, 0.2, (groups, 3)))[group].T
    y = rng.normal(a + b * weight[group] / 75 * np.exp(-c * t), 0.1)
    return pd.DataFrame({"group": group, "weight": weight[group].round(1), "t": t, "y": y.round(5)})


def plate(groups, rows):
    rng, t = np.random.default_rng(0), np.linspace(0, 5, rows)
    a, b, c = rng.uniform([0.5, 2, 0.5], [1.5, 6, 2], (groups, 3)).T
    wells = rng.normal(a + b * np.exp(-c * t[:, None]), 0.03).round(5)
    return pd.DataFrame(np.c_[t, wells], columns=["t", *(f"well{each}" for each in range(groups))])


def cells(groups, rows):
    """Steps of current, of 0.2 s each, and spikes whose intervals vary by 20%."""
    rng, frames = np.random.default_rng(0), []
    for cell in range(groups):
        x = rng.permutation(np.resize(np.linspace(0, 300, 20), rows // 100)).repeat(100)
        charge = np.cumsum(rng.uniform(2, 4) * np.sqrt(np.maximum(x - rng.uniform(30, 60), 0)) * 0.002)
        y = np.diff(np.searchsorted(rng.gamma(25, 1 / 25, rows).cumsum(), charge), prepend=0).clip(0, 1)
        frames.append(pd.DataFrame({"group": cell, "time": np.arange(rows) * 0.002, "x": x, "y": y}))
    return pd.concat(frames, ignore_index=True)


def growth(groups, rows):
    rng, t = np.random.default_rng(0), np.linspace(0, 10, rows)
    r, K, start = rng.uniform([0.6, 5, 0.2], [1.4, 15, 1], (groups, 3)).T[:, :, None]
    y = rng.normal(K / (1 + (K / start - 1) * np.exp(-r * t)), 0.1).ravel()
    return pd.DataFrame({"group": np.arange(groups).repeat(rows), "t": np.tile(t, groups), "y": y.round(5)})


class Study(NamedTuple):
    table: object  # Makes one from the numbers of groups and rows.
    groups: int
    rows: int
    options: dict = COLUMNS  # For `fit` and `search`.
    of_fit: dict | None = None  # If there are any, the study has no search.
    form: str = FORM


STUDIES = {
    "learnt noise": Study(uneven, 100, 40),
    "shared constant": Study(one_rate, 100, 40, of_fit={"shared": "c"}),
    "population": Study(patients, 100, 6, of_fit={"population": True}),
    "covariates": Study(patients, 100, 6, of_fit={"covariates": "weight"}),
    "sparse groups": Study(patients, 100, 3),
    "intervals": Study(even, 100, 40, of_fit={"intervals": True, "derive": "half = log(2)/c", "test": "c"}),
    "own score": Study(even, 100, 40, COLUMNS | {"scorer": "weights.py"}),
    "own metric": Study(even, 100, 40, COLUMNS | {"scorer": "metric.py"}),
    "spike trains": Study(
        cells, 10, 2000, COLUMNS | {"inputs": "x", "scorer": "van-rossum"}, form="a*sqrt(maximum(x - b, 0))"
    ),
    "dynamics": Study(growth, 20, 30, {"over": "t", "group_by": "group"}, {}, "y' = r*y*(1 - y/K)"),
    "wide file": Study(plate, 96, 40, {"wide": "t"}),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return (
            f"{self.seconds:.{1 + (self.seconds < 1)}f} s, {self.megabytes:.{int(self.megabytes < 10)}f} MB"
        )


def flags(options):
    pairs = ((f"--{name.replace('_', '-')}", value) for name, value in options.items())
    return [part for flag, value in pairs for part in ([flag] if value is True else [flag, value])]


def command(*args, **environment):
    """A small go-between starts it, because a child inherits its parent's peak memory."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=open('output', 'w'), stderr=subprocess.DEVNULL, check=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    words = [sys.executable, "-c", script, sys.executable, "-m", "wheeler", *map(str, args)]
    return Cost(*map(float, subprocess.check_output(words, env=os.environ | environment).split()))


def seconds(call):
    began = time.process_time()
    call()
    return time.process_time() - began


def megabytes(call):
    """The most that the call has allocated at once. Tracing is slow, so this is a call of its own."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def tasks(table, study):
    """By name: a command's words, and the same in Python. The first makes the run that later ones read."""
    table.to_csv("data.csv", index=False)
    options = study.options | {"jobs": 1}
    fit, search = options | (study.of_fit or {}), options | {"max_forms": 2000}
    found = {
        "fit": (
            ["fit", "data.csv", "--form", study.form, *flags(fit), "--format", "csv", "--out", fresh("run")],
            lambda: wheeler.fit(table, study.form, **fit),
        ),
        "report": (["report", "run", "--out", "page.html"], lambda: wheeler.report("run", out="page.html")),
        "predict": (["predict", "run", "data.csv"], lambda: wheeler.predict("run", table)),
    }
    if study.of_fit is None:
        found["search"] = (
            ["search", "data.csv", *flags(search), "--out", fresh("searched")],
            lambda: wheeler.search(table, out=fresh("other"), **search),
        )
        found["best"] = ["best", "searched"], lambda: wheeler.best("searched").winner
    return found


def sizes(asked):
    row("Groups x rows", "fit", "report", "predict", "search", "best", "The same in Python (s)")
    for name, counts in SIZES.items():
        if not asked.only or name in asked.only:
            words, calls = zip(*tasks(decays(counts), Study(None, 0, 0)).values(), strict=True)
            row(name, *(command(*each) for each in words), ", ".join(f"{seconds(c):.2f}" for c in calls))


def studies(asked):
    """The cost at the usual size, and its multiples at ten times the groups and at ten times the rows."""
    row("Study", "Task", "Command", "Time", "Memory", "Python", "Time", "Memory")
    for name, study in STUDIES.items():
        if asked.only and name not in asked.only:
            continue
        costs, groups = {}, study.groups * asked.times
        for size in ((groups, study.rows), (10 * groups, study.rows), (groups, 10 * study.rows)):
            for task, (words, call) in tasks(study.table(*size), study).items():
                if task != "best":
                    costs.setdefault(task, []).append([command(*words)])
                if task in ("fit", "predict"):  # A command's start-up would hide how these grow.
                    memory = megabytes(call)
                    costs[task][-1].append(Cost(seconds(call), memory))
        for task, measured in costs.items():
            cells = []
            for usual, *larger in zip(*measured, strict=True):
                multiples = (np.array(larger) / usual).T
                cells += [usual, *(", ".join(f"{each:.1f}" for each in both) for both in multiples)]
            row(f"{name}, {groups} x {study.rows}", task, *cells)


def peer(_):
    decays(SIZES["100,000 x 20"]).to_csv("data.csv", index=False)

    def loop():
        table, found = pd.read_csv("data.csv"), {}
        for label, rows in table.groupby("group"):
            try:
                theta, covariance = curve_fit(
                    lambda t, a, b, c: a + b * np.exp(-c * t),
                    rows["t"].to_numpy(),
                    rows["y"].to_numpy(),
                    (1, 4, 1.2),
                )
                found[label] = (*theta, *np.sqrt(np.diag(covariance)))
            except RuntimeError:
                pass
        pd.DataFrame.from_dict(found, orient="index").to_csv("peer.csv")

    own = command("fit", "data.csv", *flags(COLUMNS), "--form", FORM, "--format", "csv", "--jobs", 1)
    theirs = seconds(loop)
    row("wheeler fit, curve_fit loop, ratio", own, f"{theirs:.1f} s", f"{theirs / own.seconds:.1f}")


def start(asked):
    """The least of seven turns each. The first fit of all has to compile the engine."""
    decays([40] * 20).to_csv("data.csv", index=False)
    fit = ["fit", "data.csv", *flags(COLUMNS), "--form", FORM]
    row("The first fit", command(*fit, NUMBA_CACHE_DIR=str(Path(fresh("compiled")).resolve())))
    command("search", "data.csv", *flags(COLUMNS), "--max-forms", 10_000, "--jobs", 1, "--out", "usual")
    release = [{"PYTHONPATH": f"{asked.release}:{asked.release}/vendor"}] if asked.release else []
    for words, versions in ((["--help"], release), (["best", "usual"], []), (fit, release)):
        turns = [[command(*words, **version) for version in ({}, *versions)] for _ in range(7)]
        row(words[0], *map(min, zip(*turns, strict=True)))


def search(_):
    for name, counts, limit in (
        ("100,000 x 20", SIZES["100,000 x 20"], 30),
        ("1,000 x 1,000", [1000] * 1000, 10),
    ):
        decays(counts).to_csv("data.csv", index=False)
        began = time.time()
        cost = command("search", "data.csv", *flags(COLUMNS), "--time", limit, "--out", fresh("timed"))
        log = Path("timed/submissions.jsonl").stat().st_size / 1e6
        figures = f"{time.time() - began:.0f} s, {cost.megabytes:.0f} MB", f"log {log:.0f} MB"
        row(f"{name}, --time {limit}", *figures, wheeler.best("timed").expression)


def cores(_):
    for name in ("log_ratio", "soft_switch", "idle_inputs"):
        table, rates = COMPOSED[name].sample().drop(columns="clean"), {}
        for jobs in sorted({1, 2, os.cpu_count()}):
            options = {"max_forms": 60_000, "jobs": jobs}
            began = time.time()  # The workers' start-up counts.
            summary = wheeler.search(table, group_by="group", out=f"{name}{jobs}", **options).run.summary
            rates[jobs] = summary.tried / (time.time() - began)
        speeds = (f"{jobs}: {rate:.0f} forms/s, {rate / rates[1]:.2f}x" for jobs, rate in rates.items())
        row(name, *speeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["sizes", "studies", "peer", "start", "search", "cores"])
    parser.add_argument("--only", action="append", help="A size or a study.")
    parser.add_argument("--times", type=int, default=1, help="Multiplies the studies' groups.")
    parser.add_argument("--release", type=Path, help="An earlier release's source, to start beside this one.")
    asked = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, text in SCORERS.items():
            Path(name).write_text(text)
        wheeler.fit(even(3, 20), FORM, **COLUMNS).report("page.html")  # It pays for compilation and imports.
        for part in asked.parts:
            globals()[part](asked)
