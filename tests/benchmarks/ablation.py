"""What each part of the search is worth: laws recovered, and forms tried until then, with that part off.

    ablation.py FOLDER [FORMS [EVERY [VARIANT ...]]]

The problems are the field laws with no catalogue, the composed laws, and Feynman at 1% noise and LSR-Synth
from FOLDER, which has the files of public.py. Of each kind, one in EVERY is taken.
"""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from laws import COMPOSED, FIELD
from public import problems

import wheeler
from wheeler.proposers import breeding, reduce, schedule


def silenced(proposer):
    return patch.object(proposer, "propose", lambda *_: ())


VARIANTS = {
    "everything": patch.dict({}),
    "no-openings": silenced(schedule.Openings),
    "no-small-forms": silenced(schedule.SmallForms),
    "no-work-on-leaders": silenced(schedule.Leaders),
    "no-neighbours": patch("wheeler.tuning.NEIGHBOUR_BROODS", 0),
    "no-mutation": silenced(breeding.Evolution),
    "no-reduction": silenced(reduce.Reduction),
    "no-relations": patch("wheeler.tuning.RELATIONS", 0),
    "no-buffer-parents": patch("wheeler.tuning.FROM_BUFFER", 0),
    "only-buffer-parents": patch("wheeler.tuning.FROM_BUFFER", 1),
    "no-small-first": patch("wheeler.tuning.MODEST", 60),
}


class Found(Exception):
    pass


def cases(folder, every):
    """Each is a table, the most of its variance that noise accounts for, a judge, and the proposers."""
    for laws, proposers in ((FIELD, "eml,evolve"), (COMPOSED, "catalogue,eml,evolve")):
        for law in list(laws.values())[::every]:
            table = law.sample()
            yield (
                table.drop(columns="clean"),
                law.noise**2,
                partial(law.is_recovered_by, table=table),
                proposers,
            )
    for suite, noise in (("feynman", 0.01), ("lsr_synth", 0)):
        for problem in problems(folder, suite, 10 * every):
            table, truth = problem.sample(noise, 0)
            share = noise**2 * np.mean(table.y**2) / table.y.var()
            yield table, share, partial(problem.is_solved_by, truth=truth), "catalogue,eml,evolve"


def forms_until_found(table, noise, is_right, proposers, most):
    leaders = [None]

    def watch(progress):
        leader = progress.leader
        if leader is not leaders[-1] and np.median(1 - leader.statistics["r2"]) < 1.5 * noise + 1e-12:
            leaders.append(leader)
            if is_right(leader.to_dict()):
                raise Found(progress.tried)

    with tempfile.TemporaryDirectory() as out:
        try:
            options = {"proposers": proposers, "max_forms": most, "jobs": 1, "progress": watch}
            wheeler.search(table, target="y", group_by="group", out=out, **options)
        except Found as found:
            return found.args[0]
    return None


if __name__ == "__main__":
    most, every = map(int, [*sys.argv[2:4], *["8000", "1"][len(sys.argv) - 2 :]])
    for name in sys.argv[4:] or VARIANTS:
        with VARIANTS[name]:
            counts = [forms_until_found(*case, most) for case in cases(Path(sys.argv[1]), every)]
        typical = statistics.geometric_mean(count or most for count in counts)
        print(
            f"{name:20} {sum(map(bool, counts))} of {len(counts)}, after {typical:.0f} forms {counts}",
            flush=True,
        )
