"""Least squares on a system's trajectories, for each group by itself, with no starting values.

A trajectory under wrong constants soon parts from the data, and then says nothing of how to improve them.
So at first each measured state is drawn towards each of its measurements, by a share called the *gain*. With
a gain of 1 the system only has to predict one row ahead, which has few local minima. The gain is then lowered
to 0. Where that is too great a leap, as in chaos, the free trajectory is lengthened little by little.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wheeler.fitting.dynamics.descent import Trials
from wheeler.fitting.dynamics.loss import Loss, Stage
from wheeler.fitting.dynamics.runs import FAIR, FINE, ROUGH
from wheeler.fitting.dynamics.survey import Survey
from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.rows import Rows
from wheeler.forms import Array
from wheeler.models.model import Model
from wheeler.models.sample import Indices, Mask, evenly_spread

_AHEAD, _NUDGED = Stage(ROUGH, 30, 1e-2, gain=1.0), Stage(ROUGH, 15, 1e-2, gain=0.3)
_BLIND, _FREE = Stage(ROUGH, 40, 1e-3), Stage(FAIR, 40, 1e-4)
_GROWING = [Stage(FAIR, 4, 3e-2, horizon=share) for share in np.linspace(0.12, 1, 23)[:-1]]
# The ways from a drawn or borrowed start to a fit, which the rounds take in turn.
_QUICK, _PATIENT, _PLAIN = [_AHEAD, _NUDGED, _FREE], [_AHEAD, _NUDGED, *_GROWING, _FREE], [_BLIND, _FREE]
_ROUNDS = _QUICK, _PATIENT, _PLAIN, _PATIENT, _QUICK, _PLAIN, _PATIENT, _PLAIN
_IDLE_ROUNDS, _PROGRESS = 3, 0.9  # A round is idle unless it leaves some group less than this of its loss.
# In a round, so many groups descend so often, each from the best draws.
_SCOUTS, _DESCENTS, _PROBES = 8, 64, 3
_FORESEEN = 0.1  # Of the variation. A system that leaves less one row ahead may be right, but chaotic.
_TELLING_ROWS = 40  # Fewer cannot show by themselves that their residuals are noise.
_BETTER, _EXACT = 1e-4, FAIR.tolerance**2  # What a fit must gain to replace another: a share, and an amount.


def fit_trajectories(model: Model, rows: Rows, effort: Effort, starts: Array | None) -> Fits:
    ranked, order, back = rows.ranked
    everyone, starts = np.arange(len(rows)), None if starts is None else starts[order]
    last = Stage(FINE, 20 + int(100 * effort.patience), 1e-7)
    last = Stage(FAIR, last.steps, 1e-5) if effort.hurried else last
    with np.errstate(all="ignore"):
        loss = Loss(model, ranked, effort)
        if starts is not None and effort.keep_branch and not effort.draws:
            return loss.fits(loss.descended(everyone, starts, last))[back]
        search = _Search(loss, effort)
        search.run(starts) if starts is None or effort.is_full else search.follow(starts)
        fits = loss.fits(loss.descended(everyone, search.best.theta, last))
        fits.unfinished[:] = search.doubts.is_far_off & effort.is_full
        return fits[back]


class _Doubts(NamedTuple):
    """About each group's best fit so far."""

    is_bad: Mask  # Its residuals are no noise, or it explains little.
    is_unsure: Mask  # It has too few rows to tell.
    is_far_off: Mask  # It leaves in a pattern a fifth of the variation, or far more than the typical fit.

    @property
    def groups(self) -> Indices:
        return np.flatnonzero(self.is_bad | self.is_unsure)


class _Search:
    """A few groups scout from drawn starts, and lend what they find, until no fit is in doubt or gains."""

    def __init__(self, loss: Loss, effort: Effort):
        self.loss, self.effort, self.rng = loss, effort, np.random.default_rng(effort.seed)
        self.survey, count = Survey(loss.system, loss.sample), len(loss.sample)
        nothing = Fits.none(count, len(loss.system.constants))
        self.best = Trials(np.arange(count), nothing.theta, nothing.gram, np.zeros(count, bool))
        self.doubts = _Doubts(*np.ones((3, count), bool))

    def run(self, starts: Array | None) -> None:
        if starts is not None:
            self._begin_at(starts)
        idle, tries = 0, np.zeros(len(self.loss.sample))
        for done, way in enumerate(_ROUNDS if self.effort.is_full else _ROUNDS[:1]):
            doubtful, is_bad, before = self.doubts.groups, self.doubts.is_bad, self.best.loss
            if not len(doubtful) or idle >= (_IDLE_ROUNDS if is_bad.any() else 1):
                break
            turns = doubtful[np.lexsort((~is_bad[doubtful], tries[doubtful]))]
            scouts = turns[:_SCOUTS] if done else turns[evenly_spread(len(turns), _SCOUTS // 2)]
            tries[scouts] += 1
            self._scout(scouts, self._open(way), done)
            has_gained = (self.best.loss < _PROGRESS * before - _EXACT).any()
            if has_gained or done < 2:
                self._lend(self._open(way), donors=3 if done else 1)
            idle = 0 if (self.best.loss < _PROGRESS * before - _EXACT).any() else idle + 1
        if self.effort.is_full and not self.loss.system.rates.keys() <= self.loss.system.measured.keys():
            self._align()

    def follow(self, starts: Array) -> None:
        """From starts that are about right, with no draws. Groups that stay far behind borrow."""
        self._begin_at(starts)
        if len(some := np.flatnonzero(self.doubts.is_far_off)) and self._open(_PATIENT) is _PATIENT:
            ahead = self.loss.descended(some, self.survey.with_own_starts(some, starts[some]), _AHEAD)
            if len((ahead := ahead[ahead.loss < _FORESEEN * self.survey.total[some]]).groups):
                self._offer(self._along(_PATIENT[1:], ahead.groups, ahead.theta))
        if (self.doubts.is_far_off | np.isinf(self.best.loss)).any() and not self.doubts.is_bad.all():
            self._lend(self._open(_QUICK), donors=1)

    def _begin_at(self, starts: Array) -> None:
        """Constants that are not given get their natural sizes."""
        everyone = np.arange(len(starts))
        self._offer(self.loss.descended(everyone, starts, _FREE))
        starts = np.where(np.isnan(starts), self.survey.drawn(everyone, 0.0, self.rng), starts)
        if len(some := self.doubts.groups):
            self._offer(self._along(self._open(_QUICK), some, starts[some]))

    def _scout(self, scouts: Indices, way: Sequence[Stage], done: int) -> None:
        """The first round is a small one, and later ones draw more widely."""
        each = max(_DESCENTS // len(scouts) // (1 if done else 4), 4)
        groups = scouts.repeat(each * _PROBES)
        theta = self.survey.drawn(groups, 1.0 + done / 3, self.rng)
        found = self.loss.descended(groups, theta, way[0]._replace(steps=0)).best(each)
        found = self.loss.descended(found.groups, found.theta, way[0]).best(2 + done // 2)
        self._offer(self._along(way[1:], found.groups, found.theta))

    def _lend(self, way: Sequence[Stage], donors: int) -> None:
        """Groups in doubt start from the constants of some that fit better than most."""
        shares, takers = self.best.loss / self.survey.total, self.doubts.groups
        better = np.argsort(shares, kind="stable")[: (np.isfinite(shares).sum() + 1) // 2]
        if len(takers) and len(lent := self.best.theta[self.rng.permutation(better)[:donors]]):
            groups = takers.repeat(len(lent))
            theta = self.survey.with_own_starts(groups, np.tile(lent, (len(takers), 1)))
            self._offer(self._along(way, groups, theta))

    def _align(self) -> None:
        """With hidden states, other constants may give the same curves, as two rates do when exchanged.

        One group chooses: those that meet the requirements, are positive, and are nearest to their natural
        sizes. A user's start has chosen already. All groups then follow, if they fit as well.
        """
        best, survey, stage = self.best, self.survey, _FREE._replace(steps=60, tolerance=1e-6)
        if not len(found := np.flatnonzero(np.isfinite(best.loss))):
            return
        has_no_spare = self.loss.sample.sizes <= best.theta.shape[1]
        leader = found[np.argmin((best.loss / survey.total + has_no_spare)[found])]
        groups, theta = np.full(_DESCENTS // 2, leader), best.theta[[leader]]
        if not self.effort.keep_branch or not self.loss.model.holds(theta):
            rivals = self._along(
                [_BLIND, stage], groups, np.vstack([theta, survey.drawn(groups[1:], 1.5, self.rng)])
            )
            twins = np.vstack(
                [theta, rivals.theta[rivals.loss <= best.loss[leader] * (1 + _BETTER) + _EXACT]]
            )
            strangeness = np.abs(np.log(np.abs(twins / survey.drawn(groups[:1], 0.0, self.rng)))).sum(axis=1)
            theta = twins[
                np.lexsort((strangeness, (twins < 0).sum(axis=1), ~self.loss.model.holds(twins)))[:1]
            ]
        aligned = self.loss.descended(found, survey.with_own_starts(found, theta), stage)
        is_as_good = aligned.loss <= best.loss[found] * (1 + _BETTER) + _EXACT
        best[found[is_as_good]] = aligned[is_as_good]

    def _open(self, way: Sequence[Stage]) -> Sequence[Stage]:
        """The way, or what is left of it if no state is measured, so that a gain has nothing to act on."""
        system = self.loss.system
        if system.rates.keys() & system.measured.keys() or not way[0].gain:
            return way
        return [_BLIND._replace(horizon=0.3 if way is _PATIENT else 1.0), *way[2:]]

    def _along(self, way: Sequence[Stage], groups: Indices, theta: Array) -> Trials:
        for stage in way:
            theta = (trials := self.loss.descended(groups, theta, stage)).theta
        return trials

    def _offer(self, trials: Trials) -> None:
        trials = trials.best(1)
        is_better = trials.loss < self.best.loss[trials.groups] * (1 - _BETTER) - _EXACT
        if is_better.any():
            self.best[trials.groups[is_better]] = trials[is_better]
            self.doubts = self._judged()

    def _judged(self) -> _Doubts:
        sizes, loss, theta = self.loss.sample.sizes, self.best.loss, self.best.theta
        correlation = self.survey.correlation(self.loss.runs.solved(theta, FAIR, derivatives=False)[:, 0])
        shares, is_inexact = loss / self.survey.total, ~(loss < 100 * _EXACT)
        stands_out = (shares > 10 * np.median(shares)) & (sizes > 3 * theta.shape[1])
        is_far_off = is_inexact & (correlation > 0.5) & ((shares > 0.2) | stands_out)
        is_bad = ~(correlation < 0.15 + 2.5 / np.sqrt(sizes)) | ~(shares < 0.5) | is_far_off
        return _Doubts(is_inexact & is_bad, is_inexact & (sizes < _TELLING_ROWS), is_far_off)
