"""Writes the two simulated tables that the scorer examples use: python simulate.py FOLDER."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def decay(rng):
    """Eight samples of a*exp(-b*t) + c. Some points are measured thirty times better than others."""
    t = np.linspace(0, 6, 25)
    for sample in range(1, 9):
        a, b, c = rng.uniform([4, 0.4, 0.5], [10, 1.6, 2])
        sigma = (0.02 * 30 ** rng.random(len(t))).round(3)
        signal = rng.normal(a * np.exp(-b * t) + c, sigma).round(3)
        yield pd.DataFrame({"sample": f"s{sample}", "t": t, "sigma": sigma, "signal": signal})


def spikes(rng):
    """Five cells that fire at a*stimulus/(b + stimulus) spikes a second, each spike jittered by 7 ms."""
    step = 0.01
    time = step * np.arange(300)
    for cell in range(1, 6):
        a, b = rng.uniform([20, 0.7], [40, 2])
        stimulus = np.repeat(rng.permutation(np.geomspace(0.2, 12, 10)), 30).round(2)
        charge = np.cumsum(a * stimulus / (b + stimulus) * step)
        spike_times = np.interp(np.arange(1, charge[-1]), charge, time + step)
        counts, _ = np.histogram(rng.normal(spike_times, 0.007), step * np.arange(len(time) + 1))
        fired = np.minimum(counts, 1)
        yield pd.DataFrame({"cell": f"c{cell}", "time": time.round(2), "stimulus": stimulus, "spike": fired})


if __name__ == "__main__":
    for make in (decay, spikes):
        table = pd.concat(make(np.random.default_rng(0)))
        table.to_csv(Path(sys.argv[1], f"{make.__name__}.csv"), index=False)
