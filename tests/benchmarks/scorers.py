"""What a scorer costs: the CPU time of `wheeler.fit`, on one core.

scorers.py [costs] [losses] [slow_search] [two_workers]
"""

import logging
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from cells import CASES, mean_absolute_error, spike_trains, without_gain_and_offset
from conditions import CONDITIONS, sample
from laws import evaluate
from scipy.optimize import minimize

import wheeler

LAW = "a*exp(-b*x) + c"
COLUMNS = {"target": "y", "inputs": "x", "group_by": "group"}


def table(groups, rows=40):
    rng = np.random.default_rng(0)
    group, x = np.repeat(np.arange(groups), rows), rng.uniform(0, 6, groups * rows)
    a, b, c = rng.uniform([4, 0.4, 0.5], [10, 1.6, 2], (groups, 3))[group].T
    sigma = rng.uniform(0.05, 0.3, len(x))
    return pd.DataFrame(
        {"group": group, "x": x, "sigma": sigma, "y": rng.normal(a * np.exp(-b * x) + c, sigma)}
    )


def plain(form, group, fit):
    return -np.sum((fit(form, group).pred - group.y) ** 2)


def weighted(form, group, fit):
    sigma = group["sigma"]
    return -np.sum(((fit(form, group, weights=sigma**-2).pred - group.y) / sigma) ** 2)


def reweighted(form, group, fit):
    """Its weights depend on the form, so each group needs a call of the kernel to itself."""
    return -fit(form, group, weights=1 / (1 + fit(form, group).pred ** 2)).loss


def weighted_on_scipy(form, group, fit):
    """The same chi-squared with no Wheeler in its loop: BFGS from ones and six restarts, as `bfgs` has it."""
    x, sigma = group.X[:, 0], group["sigma"]

    def loss(theta):
        return np.sum(((theta[0] * np.exp(-theta[1] * x) + theta[2] - group.y) / sigma) ** 2)

    starts = [np.ones(3), *np.random.default_rng(0).normal(0, 2, (6, 3))]
    return -np.nanmin([minimize(loss, start, method="BFGS").fun for start in starts])


def huber(y_pred, y_true):
    misses, knee = np.abs(y_pred - y_true), 0.01 * np.ptp(y_true)
    return np.sum(np.where(misses < knee, misses**2 / 2, knee * (misses - knee / 2)))


def relative_error(y_pred, y_true):
    return np.mean((y_pred / y_true - 1) ** 2)


def timed_fit(data, form, repeats=3, **options):
    """The least CPU time of a few, and the groups' results."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        result = wheeler.fit(data, form, **COLUMNS, jobs=1, **options)
        seconds.append(time.process_time() - began)
    return min(seconds), result.to_dict()["groups"]


def costs():
    data = table(400)
    built_in, _ = timed_fit(data, LAW)
    print(f"{LAW} on 400 groups of 40 rows: {1e3 * built_in:.0f} ms with the default scorer")
    options = {name: {"scorer": name} for name in ("even", "shape", "relative", "robust", "cv")}
    options |= {score.__name__: {"score": score} for score in (plain, weighted, reweighted)}
    options |= {metric.__name__: {"metric": metric} for metric in (huber, mean_absolute_error)}
    for name, each in options.items():
        print(f"  {name:20} {timed_fit(data, LAW, **each)[0] / built_in:6.1f}x the default")
    data = table(40)
    (ours, found), (theirs, expected) = (
        timed_fit(data, LAW, repeats, score=score)
        for repeats, score in ((3, weighted), (1, weighted_on_scipy))
    )
    as_good = np.mean([found[label]["score"] >= expected[label]["score"] - 1e-6 for label in found])
    print(f"On 40 groups, weighted is {theirs / ours:.0f}x as fast as SciPy, and as good in {as_good:.0%}")


def losses():
    """The true laws of cells.py. An earlier release can run this too."""
    for metric in (None, without_gain_and_offset, mean_absolute_error, relative_error, huber):
        times, as_good, held = [], [], []
        for _, assay in CASES[2:] if metric else CASES[:2]:
            data, truth = sample(assay, CONDITIONS["even"], 1) if metric else spike_trains(assay, 1)
            options = {"metric": metric} if metric else {"scorer": "van-rossum"}
            seconds, groups = timed_fit(data, assay.expression, 2, **options)
            times.append(seconds)
            for label, rows in data.groupby("group"):
                group, true = groups[label], truth[label]
                errors = {name: error for name, error in (group.get("errors") or {}).items() if error}
                held += [abs(group["constants"][name] - true[name]) < 2.1 * errors[name] for name in errors]
                if metric:
                    curve = evaluate(assay.expression, {"x": rows.x.to_numpy(), **true})
                    as_good.append(-group["score"] <= metric(curve, rows.y.to_numpy()))
        print(
            f"{metric.__name__ if metric else 'van-rossum':24}",
            *(f"{each:.2f} s," for each in times),
            f"As good as the truth: {sum(as_good)} of {len(as_good)}." * bool(as_good),
            f"True constants within 2.1 errors: {sum(held) / max(len(held), 1):.0%}",
            flush=True,
        )


def slow_search():
    calls = []

    def score(form, group, fit):
        time.sleep(0.002)
        value = weighted(form, group, fit)
        calls.append((form.expression, -value / len(group)))
        return value

    with tempfile.TemporaryDirectory() as folder:
        found = wheeler.search(table(10), **COLUMNS, score=score, max_forms=5000, jobs=1, out=folder)
        tried, winner = found.run.summary.tried, found.winner.expression
    misfit = pd.DataFrame(calls, columns=["form", "chi2"]).groupby("form").chi2.mean()
    print(f"A search tried {tried} forms and called the scorer on {len(misfit)}; the winner is {winner}")
    print(f"  {(misfit < 2).mean():.0%} of those have a chi-squared under 2 a row")


def two_workers():
    def outside_two_sigma(form, group, fit):
        limit = 2 * group["sigma"]
        return -fit(form, group, loss=lambda pred, _: np.sum(np.abs(pred - group.y) > limit)).loss

    data, seconds, results = table(1500), [], []
    for jobs in (1, 2):
        began = time.perf_counter()
        results.append(wheeler.fit(data, LAW, **COLUMNS, score=outside_two_sigma, jobs=jobs).to_dict())
        seconds.append(time.perf_counter() - began)
    one, two = seconds
    print(f"1500 gradient-free fits: {one:.1f} s alone, and {one / two:.2f}x as fast on two workers,")
    print(f"  starting them included. The same results: {results[0] == results[1]}")


if __name__ == "__main__":
    logging.disable()
    for part in sys.argv[1:] or ["costs", "losses", "slow_search", "two_workers"]:
        globals()[part]()
