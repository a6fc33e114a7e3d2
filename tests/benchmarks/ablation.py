"""What each part of the search is worth: laws that come to lead, and the CPU time until then, with it off.

    ablation.py FOLDER [SECONDS [EVERY [VARIANT ...]]]

The problems are the field laws with no catalogue, the composed laws, and some from FOLDER, which has the
files of public.py: of Feynman's last 20 at 1% noise, of its laws with a difference in them at 10%, and of
LSR-Synth. Of each kind, one in EVERY is taken.
"""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from laws import COMPOSED, FIELD
from public import problems

import wheeler
from wheeler.proposers import origins, reduce, schedule


def silenced(proposer):
    return patch.object(proposer, "propose", lambda *_: ())


VARIANTS = {
    "everything": patch.dict({}),
    "no-openings": silenced(schedule.Openings),
    "no-small-forms": silenced(schedule.SmallForms),
    "no-neighbours": silenced(schedule.Neighbours),
    "no-pursuit-of-leaders": silenced(schedule.Pursuits),
    "no-reduction": silenced(reduce.Reduction),
    "no-random-grafts": patch("wheeler.tuning.GRAFTING_SHARE", 0),
    "no-relations": patch("wheeler.tuning.RELATIONS", 0),
    "no-denoising": patch("wheeler.tuning.DENOISED_FROM", 10**9),
    "no-ratios": patch.multiple(schedule, ratios=lambda _: (), ratios_with_a_wave=lambda _: ()),
    "no-differences": patch("wheeler.tuning.OPPOSITE_SLOPES", 0),
    "no-new-factors": patch.object(origins, "refactored", lambda *_: ()),
    "no-buffer-parents": patch("wheeler.tuning.FROM_BUFFER", 0),
    "only-buffer-parents": patch("wheeler.tuning.FROM_BUFFER", 1),
}


class Over(Exception):
    pass


def cases(folder, every):
    """Each is a table, the most of its variance that noise accounts for, a judge, and the proposers."""
    for laws, proposers in ((FIELD, "eml,evolve"), (COMPOSED, "catalogue,eml,evolve")):
        for law in list(laws.values())[::every]:
            table = law.sample()
            judge = partial(law.is_recovered_by, table=table)
            yield table.drop(columns="clean"), law.noise**2, judge, proposers
    hardest = list(problems(folder, "feynman"))[-20 :: 3 * every]
    noisy = [problem for problem in problems(folder, "feynman") if "-" in problem.formula[1:]][:: 4 * every]
    for noise, chosen in ((0.01, hardest), (0.1, noisy), (0, problems(folder, "lsr_synth", 15 * every))):
        for problem in chosen:
            table, truth = problem.sample(noise, 0)
            share = noise**2 * np.mean(table.y**2) / table.y.var()
            yield table, share, partial(problem.is_solved_by, truth=truth), "catalogue,eml,evolve"


def seconds_until_found(table, noise, is_right, proposers, most):
    leaders, began = [None], time.process_time()

    def watch(progress):
        leader, spent = progress.leader, time.process_time() - began
        if leader is not leaders[-1] and np.median(1 - leader.statistics["r2"]) < 1.5 * noise + 1e-12:
            leaders.append(leader)
            if is_right(leader.to_dict()):
                raise Over(spent)
        if spent > most:
            raise Over(None)

    with tempfile.TemporaryDirectory() as out:
        try:
            options = {"proposers": proposers, "time": 1e4, "jobs": 1, "progress": watch}
            wheeler.search(table, target="y", group_by="group", out=out, **options)
        except Over as over:
            return over.args[0]
    return None


if __name__ == "__main__":
    most, every = map(int, [*sys.argv[2:4], *["8", "1"][len(sys.argv) - 2 :]])
    chosen = list(cases(Path(sys.argv[1]), every))
    seconds_until_found(*chosen[0], 1)  # Loads the engine.
    for name in sys.argv[4:] or VARIANTS:
        with VARIANTS[name]:
            times = [seconds_until_found(*case, most) for case in chosen]
        typical = statistics.geometric_mean(each or most for each in times)
        each = " ".join(f"{each:.1f}" if each else "-" for each in times)
        print(f"{name:22} {sum(map(bool, times))} of {len(times)}, after {typical:.2f} s: {each}", flush=True)
