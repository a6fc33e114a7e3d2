"""A search's speed on one core: forms a second, and CPU seconds until the law leads.

    speed.py [SECONDS [SEED]]

It runs the composed laws of recovery.py. For a ratio, run it again with PYTHONPATH at another checkout.
"""

import contextlib
import statistics
import sys
import tempfile
import time

from laws import COMPOSED

import wheeler


class Enough(Exception):
    pass


def measure(law, seconds, seed):
    """A law that never leads counts as leading at the end."""
    table, leaders, tried = law.sample(seed), [], [0]

    def watch(progress):
        spent, tried[0] = time.process_time() - began, progress.tried
        if not leaders or progress.leader is not leaders[-1][1]:
            leaders.append((spent, progress.leader))
        if spent > seconds:
            raise Enough

    with tempfile.TemporaryDirectory() as out, contextlib.suppress(Enough):
        began, options = time.process_time(), {"target": "y", "group_by": "group", "seed": seed, "jobs": 1}
        wheeler.search(table.drop(columns="clean"), out=out, time=1e4, progress=watch, **options)
    rate = tried[0] / (time.process_time() - began)
    right = (spent for spent, leader in leaders if law.is_recovered_by(leader.to_dict(), table))
    return rate, next(right, seconds)


if __name__ == "__main__":
    seconds, seed = map(int, [*sys.argv[1:], *["10", "0"][len(sys.argv) - 1 :]])
    measure(COMPOSED["root_decay"], 1, seed)  # Loads the engine.
    results = []
    for name, law in COMPOSED.items():
        results.append(measure(law, seconds, seed))
        print("{:20} {:6.0f} forms/s, leads after {:5.2f} s".format(name, *results[-1]), flush=True)
    means = map(statistics.geometric_mean, zip(*results, strict=True))
    print("{:20} {:6.0f} forms/s, leads after {:5.2f} s".format("geometric mean", *means))
