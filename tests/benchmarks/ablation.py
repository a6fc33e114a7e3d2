"""What each part of the search is worth: laws recovered, and forms tried until then, with that part off.

ablation.py [FORMS [VARIANT ...]]
"""

import statistics
import sys
import tempfile
from unittest.mock import patch

from laws import COMPOSED
from more_laws import TUNING

import wheeler
from wheeler.loop.screen import SquaresScreen
from wheeler.proposers.reduce import Reduction

look = SquaresScreen.look
VARIANTS = {
    "everything": patch.dict({}),
    "no-buffer-parents": patch("wheeler.tuning.FROM_BUFFER", 0),
    "only-buffer-parents": patch("wheeler.tuning.FROM_BUFFER", 1),
    "no-residual-scan": patch("wheeler.tuning.SCAN_BROODS", 0),
    "no-reduction": patch.object(Reduction, "propose", lambda *_: ()),
    "no-small-first": patch("wheeler.tuning.MODEST", 60),
    "no-warm-starts": patch.object(
        SquaresScreen, "look", lambda self, form, _, *more: look(self, form, {"": 0}, *more)
    ),
}


class Found(Exception):
    pass


def forms_until_found(law, most):
    table, leaders = law.sample(), [None]

    def watch(progress):
        if progress.leader is not leaders[-1]:
            leaders.append(progress.leader)
            if law.is_recovered_by(progress.leader.to_dict(), table):
                raise Found(progress.tried)

    with tempfile.TemporaryDirectory() as out:
        try:
            wheeler.search(
                table.drop(columns="clean"), group_by="group", max_forms=most, jobs=1, out=out, progress=watch
            )
        except Found as found:
            return found.args[0]
    return None


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 8000
    for name in sys.argv[2:] or VARIANTS:
        with VARIANTS[name]:
            counts = [forms_until_found(law, most) for law in (COMPOSED | TUNING).values()]
        typical = statistics.geometric_mean(count or most for count in counts)
        print(f"{name:20} {sum(map(bool, counts))} of {len(counts)}, after {typical:.0f} forms", flush=True)
