#!/usr/bin/env python3
"""How often --intervals holds the truth, and how often --test finds a difference that is not there.

intervals.py coverage   Share of 95% intervals that hold it, by noise, beside that of value ± t*error.
intervals.py tests      Share of P below 0.05 where the groups have the same value.
intervals.py speed      CPU time of the intervals as the groups grow.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy import stats

import wheeler

FORM, DERIVE = "a/(1 + (e/x)**n)", "EC90 = e*9**(1/n)"


def drifting(rng, mean):
    noise = rng.normal(0, 1, mean.shape)
    for row in range(1, mean.shape[1]):
        noise[:, row] = 0.6 * noise[:, row - 1] + 0.8 * noise[:, row]
    return mean + 3 * noise


NOISES = {
    "even": ("default", 12, lambda rng, mean: rng.normal(mean, 6)),
    "chi2": ("chi2", 12, lambda rng, mean: rng.normal(mean, 6)),
    "relative": ("relative", 12, lambda rng, mean: mean * rng.normal(1, 0.15, mean.shape)),
    "counts": ("poisson", 12, lambda rng, mean: rng.poisson(mean)),
    "outliers": ("robust", 24, lambda rng, mean: mean + 3 * rng.standard_t(3, mean.shape)),
    "drift": ("default", 60, drifting),
}


def study(rng, groups, noise="even", same=()):
    """Constants that are in `same` have one value in all groups."""
    scorer, rows, measure = NOISES[noise]
    usual = {"a": 100, "e": 3, "n": 1.5}
    truth = {
        name: value * rng.lognormal(0, 0.2 * (name not in same), groups) for name, value in usual.items()
    }
    a, e, n = (values[:, None] for values in truth.values())
    x = np.geomspace(0.3, 20, rows)
    y = measure(rng, a / (1 + (e / x) ** n))
    table = pd.DataFrame(
        {"g": np.arange(groups).repeat(rows), "x": np.tile(x, groups), "y": y.ravel(), "s": 6}
    )
    options = {"target": "y", "group_by": "g", "scorer": scorer, "jobs": 1}
    options["sigma"] = "s" if scorer == "chi2" else None
    return table, options, truth | {"EC90": truth["e"] * 9 ** (1 / truth["n"])}


def coverage():
    cases = [(noise, 600, 1, {}) for noise in NOISES]
    cases += [("even", 600, 1, {"shared": "n"}), ("even", 3, 100, {"shared": "n"})]
    for noise, groups, repeats, more in [*cases, ("even", 600, 1, {"population": True})]:
        rng, held = np.random.default_rng(0), []
        for _ in range(repeats):
            table, options, truth = study(rng, groups, noise, more.get("shared", ()))
            found = wheeler.fit(table, FORM, derive=DERIVE, intervals=True, **options, **more).constants
            reach = stats.t.ppf(0.975, found.df.fillna(1e9) if noise not in ("chi2", "counts") else 1e9)
            for name in ("a", "e", "EC90"):
                outside = (truth[name] < found[f"{name}_lower"]) | (truth[name] > found[f"{name}_upper"])
                near = abs(truth[name] - found[name]) <= reach * found[f"{name}_error"]
                held.append([1 - outside.mean(), near.mean()])
        profile, linear = np.reshape(held, (repeats, 3, 2)).mean(axis=0).T.round(3)
        print(noise, groups, more, "a, e, EC90:", profile, "linearised:", linear, flush=True)


def tests():
    for noise, groups, name in [
        ("even", 2, "e"),
        ("even", 5, "e"),
        ("relative", 2, "EC90"),
        ("counts", 3, "e"),
    ]:
        rng, found = np.random.default_rng(0), []
        for _ in range(100):
            table, options, _ = study(rng, groups, noise, ("e", "n"))
            result = wheeler.fit(table, FORM, derive=DERIVE, test=name, **options)
            found.append(result.to_dict()["differences"][name]["p"] < 0.05)
        print(noise, groups, name, np.mean(found), flush=True)


def speed():
    for more in ({}, {"shared": "n"}):
        for groups in (20, 500, 5000):
            table, options, _ = study(np.random.default_rng(0), groups, same=more.get("shared", ()))
            times = []
            for intervals in (False, True):
                start = time.process_time()
                wheeler.fit(table, FORM, derive=DERIVE, intervals=intervals, **options, **more)
                times.append(time.process_time() - start)
            print(groups, more, f"fit {times[0]:.2f} s, with intervals {times[1]:.2f} s", flush=True)


if __name__ == "__main__":
    {"coverage": coverage, "tests": tests, "speed": speed}[sys.argv[1]]()
