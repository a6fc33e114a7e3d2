"""Time the EML sweep against the recursive reference, and the exact search.

Run from the repository's root: python tests/benchmarks/eml.py
"""

import resource
import runpy
import time
from pathlib import Path

from wheeler.eml import exact, experiment, protocol

REFERENCE = runpy.run_path(str(Path(__file__).parents[1] / "eml" / "reference.py"))
SAMPLED_STEPS = 20  # A step's cost does not change, so the reference is timed on a few and scaled up.


def seconds(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def time_sweep():
    y = 2 * REFERENCE["X"] + 1
    experiment.train("2*x + 1", 2, 0, iterations=1)  # torch loads part of itself at the first step.
    batched, sweep = seconds(experiment.sweep, "2*x + 1")
    every_step = stopping_early = 0
    for depth in sweep.depths:
        start = experiment.initial_logits(depth.depth, 0)
        step = seconds(REFERENCE["train"], start, y, SAMPLED_STEPS)[0] / SAMPLED_STEPS
        every_step += step * protocol.ITERATIONS * len(depth.runs)
        stopping_early += step * sum(len(run.losses) for run in depth.runs)
    print(f"sweep: {batched:.1f} s")
    for name, total in (("every step", every_step), ("stopping at NaN", stopping_early)):
        print(f"reference, {name}: {total:.0f} s (extrapolated), {total / batched:.0f} times as long")


def time_find():
    for target in (*protocol.TARGETS, "sin(x)"):
        elapsed, result = seconds(exact.find, target)
        print(f"find {target}: {result.leaves or 'no'} leaves, {elapsed:.1f} s")
    print(f"peak memory, torch included: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    time_sweep()
    time_find()
