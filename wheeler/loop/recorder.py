"""What goes into the log.

On small data the search sees everything, and each form that it keeps is logged at once. On large data it
works on a panel of groups and rows, and only its finalists are fitted to everything and logged.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from wheeler.data import Dataset
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import Effort
from wheeler.loop.messages import Candidate
from wheeler.runs.log import Log

PANEL_GROUPS, PANEL_ROWS = 64, 16_000
_LOGGED_GROUPS, _FITTED_ROWS = 400_000, 40_000_000  # In all, over the finalists.


def panel_of(dataset: Dataset, can_thin: bool) -> Dataset:
    if len(dataset) <= PANEL_GROUPS and (len(dataset.y) <= PANEL_ROWS or not can_thin):
        return dataset
    # Forms fail where inputs are extreme, so the groups that hold the extremes are in.
    extreme_rows = np.concatenate([dataset.X.argmin(axis=0), dataset.X.argmax(axis=0)])[:16]
    extreme = np.searchsorted(dataset.offsets, extreme_rows, side="right") - 1
    larger = np.flatnonzero(dataset.sizes >= min(np.sort(dataset.sizes)[-min(len(dataset), 32)], 20))
    chosen = np.union1d(extreme, larger[np.linspace(0, len(larger) - 1, 32).astype(int)])
    return dataset.take(chosen, max_rows=PANEL_ROWS // len(chosen) if can_thin else None)


class Recorder:
    def __init__(self, log: Log, whole: Evaluator, panel: Dataset, effort: Effort):
        self.log, self.whole, self.effort = log, whole, effort
        self.sees_all = panel is whole.dataset
        self.logged: set[str] = set()  # Forms' keys.
        data = whole.dataset
        self.allowance = min(max(min(_LOGGED_GROUPS // len(data), _FITTED_ROWS // len(data.y)), 4), 120)
        self.finalists = 0
        self.seconds_each = 0.0  # What the last finalist took.

    def offer(self, candidate: Candidate, improves: bool = False) -> None:
        """A form that the search has kept, or that must be logged however it fits.

        A form is logged again only if this is a better fit of it.
        """
        if candidate.form.key in self.logged and not (self.sees_all and improves):
            return
        if self.sees_all:
            self.log.append(candidate.submission)
            self.logged.add(candidate.form.key)
        elif candidate.keep:
            self._log_on_all(candidate)

    def log_finalists(self, candidates: Iterable[Candidate], most: int, deadline: float = math.inf) -> None:
        """The first in any case, and the rest while time lasts, until `most` have been logged in all."""
        for rank, candidate in enumerate(() if self.sees_all else candidates):
            if rank and (self.finalists >= most or time.time() + self.seconds_each > deadline):
                break
            if candidate.form.key not in self.logged:
                self._log_on_all(candidate)
                self.finalists += 1

    def _log_on_all(self, candidate: Candidate) -> None:
        began, form, seen = time.time(), candidate.form, candidate.submission
        starts = None
        if form.shared:
            starts = np.tile(seen.theta[~seen.failed][0], (len(self.whole.dataset), 1))
        submission = self.whole.evaluate(form, self.effort, starts)
        self.log.append(replace(submission, origin=seen.origin, law=seen.law, island=seen.island))
        self.logged.add(form.key)
        self.seconds_each = time.time() - began
