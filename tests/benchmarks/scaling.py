"""Time and peak memory of every command, from 1 group of 20 rows to millions of rows.

scaling.py [sizes] [objectives] [peer] [search] [cores] [start]

Each figure is one process, start-up included; the Python column is the same call on a DataFrame.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from laws import COMPOSED
from scipy.optimize import curve_fit

import wheeler

FORM = "a + b*exp(-c*t)"
COLUMNS = ("--target", "y", "--group-by", "group")
SIZES = {
    "1 x 20": [20],
    "1,000 x 20": [20] * 1_000,
    "10,000 x 20": [20] * 10_000,
    "100,000 x 20": [20] * 100_000,
    "3 x 100,000": [100_000] * 3,
    "3 x 1,000,000": [1_000_000] * 3,
    "uneven": [1_000_000 // rank**2 + 5 for rank in range(1, 10_001)],
}
SCORER = "def score(form, group, fit):\n    return -fit(form, group, weights=1 / (1 + group.y**2)).loss\n"
OBJECTIVES = {
    "default": (),
    "user's scorer": ("--scorer", "mine.py"),
    "shared constant": ("--shared", "c"),
    "nelder-mead": ("--optimizer", "nelder-mead"),
}


def decays(sizes):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(len(sizes)), sizes)
    a, b, c = (rng.uniform(*span, len(sizes))[group] for span in ((0.5, 1.5), (2, 6), (0.5, 2)))
    t = rng.uniform(0, 5, len(group)).round(4)
    table = pd.DataFrame({"group": group, "t": t, "y": rng.normal(a + b * np.exp(-c * t), 0.03).round(5)})
    table.to_csv("data.csv", index=False)
    return table


def command(*args):
    """Seconds and MB. A small go-between starts it, because a child inherits its parent's peak memory."""
    script = (
        "import resource, subprocess, sys, time; began = time.time();"
        "subprocess.run(sys.argv[1:], stdout=open('output', 'w'), stderr=subprocess.DEVNULL, check=True);"
        "print(time.time() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    line = subprocess.check_output(
        [sys.executable, "-c", script, sys.executable, "-m", "wheeler", *map(str, args)]
    )
    return tuple(map(float, line.split()))


def seconds(call):
    began = time.time()
    call()
    return time.time() - began


def row(name, cells):
    print(
        f"| {name} | "
        + " | ".join(f"{c[0]:.1f} s, {c[1]:.0f} MB" if isinstance(c, tuple) else c for c in cells)
        + " |",
        flush=True,
    )


def sizes():
    row(
        "Groups x rows",
        ["fit", "search", "best", "report", "predict", "Python fit, search, best, report, predict (s)"],
    )
    for index, (name, counts) in enumerate(SIZES.items()):
        table, run, options = decays(counts), f"run{index}", {"target": "y", "group_by": "group"}
        commands = [
            ("fit", "data.csv", *COLUMNS, "--form", FORM, "--format", "csv"),
            ("search", "data.csv", *COLUMNS, "--max-forms", 2000, "--out", run),
            ("best", run),
            ("report", run, "--out", f"{run}.html"),
            ("predict", run, "data.csv"),
        ]
        calls = [
            lambda: wheeler.fit(table, FORM, **options),  # noqa: B023
            lambda: wheeler.search(table, max_forms=2000, out=f"{run}-python", **options),  # noqa: B023
            lambda: wheeler.best(run).winner,  # noqa: B023
            lambda: wheeler.report(run, out=f"{run}-python.html"),  # noqa: B023
            lambda: wheeler.predict(run, table),  # noqa: B023
        ]
        row(
            name,
            [*(command(*each) for each in commands), ", ".join(f"{seconds(call):.2f}" for call in calls)],
        )


def objectives():
    Path("mine.py").write_text(SCORER)
    row("fit", list(OBJECTIVES))
    for name, counts in {"100 x 20": [20] * 100, **dict(list(SIZES.items())[1:6])}.items():
        decays(counts)
        is_large = sum(counts) > 30_000  # A simplex in Python would take minutes.
        fit = ("fit", "data.csv", *COLUMNS, "--form", FORM, "--format", "csv")
        row(
            name,
            [
                "" if is_large and key == "nelder-mead" else command(*fit, *more)
                for key, more in OBJECTIVES.items()
            ],
        )


def peer():
    decays(SIZES["100,000 x 20"])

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

    own, theirs = command("fit", "data.csv", *COLUMNS, "--form", FORM, "--format", "csv"), seconds(loop)
    row("wheeler fit, curve_fit loop, ratio", [own, f"{theirs:.1f} s", f"{theirs / own[0]:.1f}"])


def search():
    for name, counts, limit in (
        ("100,000 x 20", SIZES["100,000 x 20"], 30),
        ("1,000 x 1,000", [1000] * 1000, 10),
    ):
        decays(counts)
        cost = command("search", "data.csv", *COLUMNS, "--time", limit, "--out", f"timed{limit}")
        log = Path(f"timed{limit}/submissions.jsonl").stat().st_size / 1e6
        row(f"{name}, --time {limit}", [cost, f"log {log:.0f} MB", wheeler.best(f"timed{limit}").expression])


def cores():
    for name in ("log_ratio", "soft_switch", "idle_inputs"):
        table, rates = COMPOSED[name].sample().drop(columns="clean"), {}
        for jobs in sorted({1, 2, os.cpu_count()}):
            marks = []
            options = {
                "max_forms": 25_000,
                "jobs": jobs,
                "progress": lambda _, marks=marks: marks.append(time.process_time()),
            }
            summary = wheeler.search(table, group_by="group", out=f"{name}{jobs}", **options).run.summary
            rates[jobs] = summary.tried / summary.seconds
        serial = (marks[-1] - marks[0]) / (jobs * summary.seconds)
        row(
            name,
            [f"{jobs}: {rate:.0f} forms/s, {rate / rates[1]:.2f}x" for jobs, rate in rates.items()]
            + [f"serial {serial:.1%}"],
        )


def start():
    decays([40] * 20)
    command("search", "data.csv", *COLUMNS, "--out", "usual", "--json")
    lines = len(Path("usual/submissions.jsonl").read_text().splitlines())
    assert json.loads(Path("output").read_text())["winner"]
    row(
        f"--help, best on {lines} lines",
        [f"{min(command(*args)[0] for _ in range(5)):.2f} s" for args in (["--help"], ["best", "usual"])],
    )


if __name__ == "__main__":
    wheeler.fit(pd.DataFrame({"t": [1, 2], "y": [1, 2]}), "a*t")  # Compilation is not what is measured.
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in sys.argv[1:] or ["sizes", "objectives", "peer", "search", "cores", "start"]:
            globals()[part]()
