#!/usr/bin/env python3
"""Lotka-Volterra on 100 groups: `fit --over` with no starts, against least_squares around solve_ivp.

    trajectories.py [--groups 100] [--rows 50] [--sampled 100]

SciPy starts within about 5% of the true constants, and at the first measurements. It integrates to 1e-8, as
its differences need, and Wheeler to 1e-9. It fits the first --sampled groups, and its time is scaled to all.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import wheeler

FORM = "prey' = a*prey - b*prey*predator; predator' = c*prey*predator - d*predator"


def trajectory(theta, times, method="LSODA"):
    a, b, c, d, *start = theta

    def rates(t, state):
        prey, predator = state
        return [a * prey - b * prey * predator, c * prey * predator - d * predator]

    return solve_ivp(rates, times[[0, -1]], start, method, times, rtol=1e-8, atol=1e-10).y


def timed(job):
    began = time.process_time()
    return job(), time.process_time() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for option, default in {"groups": 100, "rows": 50, "sampled": 100}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    times = np.linspace(0, 15, args.rows)
    truths = [1.1, 0.4, 0.1, 0.4, 10, 5] * rng.lognormal(0, 0.15, (args.groups, 6))
    measured = np.array([trajectory(theta, times) for theta in truths])
    measured += rng.normal(0, 0.1, measured.shape)
    columns = {"group": np.arange(args.groups).repeat(args.rows), "t": np.tile(times, args.groups)}
    table = pd.DataFrame(columns | {"prey": measured[:, 0].ravel(), "predator": measured[:, 1].ravel()})

    def with_wheeler(table, scorer):
        return wheeler.fit(table, FORM, over="t", group_by="group", scorer=scorer, jobs=1).fitted.losses

    def with_scipy(method):
        starts = np.column_stack(
            [truths[:, :4] * rng.lognormal(0, 0.05, (args.groups, 4)), measured[:, :, 0]]
        )
        return [
            2 * least_squares(lambda theta, y=y: (trajectory(theta, times, method) - y).ravel(), start).cost
            for start, y in zip(starts[: args.sampled], measured, strict=False)
        ]

    with_wheeler(table[: 2 * args.rows], "default")  # Loads the compiled code.
    ours, seconds = min((timed(lambda: with_wheeler(table, "mse")) for _ in range(3)), key=lambda run: run[1])
    learning = min(timed(lambda: with_wheeler(table, "default"))[1] for _ in range(3))
    print(f"Wheeler: {seconds:.3f} s by least squares, and {learning:.3f} s with the noise learnt")
    for method in ("RK45", "LSODA"):
        theirs, spent = timed(lambda method=method: with_scipy(method))
        spent *= args.groups / len(theirs)
        worse = (ours[: len(theirs)] > 1.0001 * np.array(theirs)).sum()
        print(
            f"SciPy, {method}: {spent:.1f} s, {spent / seconds:.0f} and {spent / learning:.0f} times ours. "
            f"Wheeler's loss is higher in {worse} of {len(theirs)} groups"
        )
