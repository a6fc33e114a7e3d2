"""Ever wider scans for the groups whose fits are in doubt, for as long as they pay.

Frequencies, narrow peaks, steps and poles have no useful gradient, so a scan tries many values for each
descent. A wrong form leaves every group in doubt, but costs little: a scan ends when a batch gains nothing.
"""

import time
from typing import NamedTuple

import numpy as np

from wheeler.fitting.kernels.pack import WIDTH
from wheeler.fitting.kernels.solver import LOSS
from wheeler.fitting.misfit import GRAVE, SLIGHT, Misfit, unexplained
from wheeler.fitting.problem import Pass, Problem
from wheeler.fitting.rows import Rows
from wheeler.fitting.starts import places_of_kinks
from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask


class _Scan(NamedTuple):
    rows: int  # A frequency shows in a few rows, and takes many probes. A narrow peak takes all rows.
    probes: int
    reach: float = 1.0  # Unevenly spaced rows can show frequencies that even ones cannot.


_SCANS = _Scan(256, 16), _Scan(256, 128), _Scan(2048, 64), _Scan(256, 1024), _Scan(32_768, 256)
_FOR_FREQUENCIES = _Scan(256, 4096, reach=4.0), _Scan(128, 16_384, reach=64.0)
_REPEATS = 4  # Of one scan, while it pays.

# Work is counted in instructions run on a row, so that results do not depend on the clock.
_TRIAL_WORK = 4e7  # For a scan's first batch: a hundredth of a second or so.
_MOST_WORK, _MOST_FOR_A_ROW = 1.2e10, 5e4


class Scanner:
    """Scans the groups whose fits are in doubt, and improves the solver's results in place."""

    def __init__(self, problem: Problem, rows: Rows, results: Array, finish: Pass):
        self.problem, self.rows, self.results, self.finish = problem, rows, results, finish
        self.misfit = Misfit(problem, rows, results)
        self.budget = _MOST_WORK + _MOST_FOR_A_ROW * rows.sizes.sum()
        self.has_paid = False

    def run(self) -> None:
        everyone = np.arange(len(self.rows))
        has_kinks = bool(places_of_kinks(self.problem.form.graph) - self.problem.model.fixed.keys())
        if has_kinks:  # A corner that is a row or two out leaves no sign, so all are scanned.
            self._improve(everyone, self._pass(_SCANS[0], everyone))
            self._nudge(everyone)
        before = self.results[:, LOSS].copy()
        for scan in self._useful_scans():
            for _ in range(_REPEATS):
                suspects = self._suspects(scan)
                if not (len(suspects) and self._work_through(suspects, scan)):
                    break
            if not len(suspects):
                break
        if has_kinks:
            self._nudge(np.flatnonzero(self.results[:, LOSS] < before))

    def _useful_scans(self) -> list[_Scan]:
        most, problem = self.rows.sizes.max(), self.problem
        is_periodic = not problem.plan.frequencies.keys() <= problem.model.fixed.keys()
        scans = [scan for scan in _SCANS if scan.rows <= 256 or most > 256]
        # In a dozen rows, some high frequency will always fit by chance.
        return scans + [*_FOR_FREQUENCIES] * (is_periodic and int(self.misfit.spare.max()) > 12)

    def _nudge(self, groups: Indices) -> None:
        """Try places near the present ones, on all rows."""
        probes = int(6 * np.log(self.rows.sizes.max() + 1) ** 1.3)  # More rows are more scales to try.
        work = self._pass(_SCANS[0], groups)._replace(rows=2**31, probes=probes, nudging=1)
        for _ in range(_REPEATS):
            if len(groups):
                groups = groups[self._improve(groups, work)]

    def _pass(self, scan: _Scan, groups: Indices) -> Pass:
        seen = min(scan.rows, int(self.rows.sizes[groups].max(initial=1)))
        return self.finish._replace(
            attempts=4 * min(max(self.problem.nonlinear, 2), 12),
            probes=min(scan.probes, 2**21 // seen, 4 * seen**2),
            rows=-(-seen // WIDTH) * WIDTH,
            reach=scan.reach,
        )

    def _suspects(self, scan: _Scan) -> Indices:
        """The groups to scan, worst first. Slight doubts count for the cheapest scan, or after a gain."""
        doubts = self.misfit.doubts()
        if scan.reach > 1:  # These are dear, and of use only where a wave is plainly missed.
            doubts *= unexplained(self.results, self.rows) > 0.2
        doubts = np.maximum(doubts, GRAVE * self.misfit.has_idle_term())
        least = (
            SLIGHT if scan is _SCANS[0] else 1.5 * SLIGHT if self.has_paid and scan.probes < 256 else GRAVE
        )
        order = np.argsort(-np.float32(doubts), kind="stable")
        return order[doubts[order] >= least]

    def _work_through(self, suspects: Indices, scan: _Scan) -> bool:
        """Scan batches of growing size until they gain nothing. Returns whether any gained."""
        problem, work = self.problem, self._pass(scan, suspects)
        cost = work.attempts * (2 * work.probes + 50) * (work.rows + 32) * len(problem.code)
        # The worst may be beyond help, so the first batch is taken from the whole range.
        size = int(np.clip(_TRIAL_WORK / cost, 2, 8))
        batch = np.unique(len(suspects) ** np.linspace(0, 0.85, size) // 1).astype(int) - 1
        batch = batch if len(suspects) > size else np.arange(len(suspects))
        gained, chances = False, 1 + self.has_paid
        while chances and len(suspects) and self.budget > 0 and time.time() < problem.effort.deadline:
            self.budget -= cost * len(batch)
            if self._improve(np.sort(suspects[batch]), work).any():
                gained = self.has_paid = True
            else:
                chances -= 1
            suspects = np.delete(suspects, batch)
            size = min(2 * size, 1 + int(self.budget / cost))
            batch = np.arange(min(size, len(suspects)))
        return gained

    @np.errstate(all="ignore")
    def _improve(self, groups: Indices, work: Pass) -> Mask:
        """Keep whatever is better, and say which groups gained more than noise would give."""
        problem, results = self.problem, self.results
        best = np.argsort(unexplained(results, self.rows), kind="stable")[:8]
        again = problem.solve(
            self.rows[groups], work, results[groups, problem.theta], results[best, problem.theta]
        )
        nats = self.misfit.spare[groups] / 2 * np.log(results[groups, LOSS] / again[:, LOSS])
        # Among thousands of high frequencies one will fit a few rows by chance, so it must do far better.
        chance = np.log(work.probes * work.attempts) + 3 if work.reach > 1 else 1e-6
        better = nats > chance
        results[groups[better]] = again[better]
        self.misfit.update(groups[better])
        return better & (nats > 0.5 * np.log(work.probes) - 1)
