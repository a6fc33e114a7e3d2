"""What a scorer of your own costs, against the built-in and against SciPy."""

import logging
import tempfile
import time

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import wheeler
from wheeler.api.objective import build_evaluator
from wheeler.data import read_table, select
from wheeler.fitting.effort import THOROUGH
from wheeler.forms import parse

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


def timed(call, repeats):
    """The least time of a few, and the result."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


def one_form(groups):
    dataset, form = select(read_table(table(groups)), **COLUMNS), parse(LAW, ["x"])

    def cost(repeats=30, **options):
        evaluator = build_evaluator(dataset, **options)
        return timed(lambda: evaluator.evaluate(form, THOROUGH), repeats)

    built_in, _ = cost()
    print(f"{LAW} on {groups} groups of 40 rows: {1e3 * built_in:.2f} ms with the default scorer")
    for score in (plain, weighted, reweighted):
        print(f"  {score.__name__:12} {cost(score=score)[0] / built_in:6.1f}x the default")
    for name in ("shape", "relative", "cv", "robust"):
        evaluator = build_evaluator(dataset, name)
        seconds, _ = timed(lambda e=evaluator: e.evaluate(e.adapt(form), THOROUGH), 3)
        print(f"  {name:12} {seconds / built_in:6.1f}x the default")
    (ours, found), (theirs, expected) = cost(score=weighted), cost(1, score=weighted_on_scipy)
    as_good = np.mean(found.scores >= expected.scores - 1e-6)
    print(
        f"  weighted is {theirs / ours:.0f}x faster than on SciPy's BFGS; as good in {as_good:.0%} of groups"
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

    data = table(1500)
    (one, alone), (two, together) = (
        timed(lambda jobs=jobs: wheeler.fit(data, LAW, **COLUMNS, score=outside_two_sigma, jobs=jobs), 1)
        for jobs in (1, 2)
    )
    print(
        f"A gradient-free fit of 1500 groups: {one:.1f} s alone, and {one / two:.2f}x as fast on two workers,"
    )
    print(f"  starting them included. The same results: {alone.to_dict() == together.to_dict()}")


if __name__ == "__main__":
    logging.disable()
    one_form(40)
    slow_search()
    two_workers()
