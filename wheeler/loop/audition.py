"""Which forms a scorer in Python gets to see: a few on a few groups, and the best of those on all."""

import math
import time
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import REFINE
from wheeler.forms import Array
from wheeler.loop.messages import Snapshot
from wheeler.loop.screen import Screened
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.space import Space


class Entrant(NamedTuple):
    """A form that has been through the screen."""

    position: int  # In the batch.
    proposal: Proposal
    screened: Screened


class Audition:
    """The scorer itself, on the screen's groups.

    Least squares puts forms in order, but is not trusted to: some that it ranks low are heard too, since the
    scorer may have other tastes, or refuse all that least squares likes.
    """

    def __init__(self, evaluator: Evaluator, space: Space):
        self._space, self._evaluator = space, evaluator.take(space.screened[: tuning.AUDITION_GROUPS])
        self._is_picky, self._descends = bool(evaluator.scorer.constrain), bool(evaluator.rough_steps)
        self._credit = tuning.FIRST_CREDIT  # Seconds that the scorer may take before the engine has a turn.

    def earn(self, seconds: float) -> None:
        """The engine has had so long."""
        self._credit = min(self._credit + tuning.SCORER_SHARE * seconds, tuning.FIRST_CREDIT)

    def heard(
        self,
        shortlist: list[Entrant],
        brood: list[Entrant],
        fits: list[float],
        snapshot: Snapshot,
        quota: int,
    ) -> Iterator[Entrant]:
        """In turn, while the scorer's time lasts. Given forms and a new leader are heard in any case."""
        fitted = [(fit, one) for fit, one in zip(fits, brood, strict=True) if fit > -math.inf]
        merits = [fit - tuning.NATS_PER_COMPLEXITY * one.proposal.form.complexity for fit, one in fitted]
        sure = [one for one in shortlist if one.proposal.keep]
        if merits and max(merits) > snapshot.lead + tuning.SCREEN_SLACK:
            sure.append(fitted[merits.index(max(merits))][1])
        chosen = {one.position: one for one in (*sure, *shortlist[: tuning.FAVOURITES * quota])}
        better_half = [one for _, one in sorted(fitted, key=lambda pair: -pair[0])[: (len(fitted) + 1) // 2]]
        random = Random(snapshot.seed)
        for pool in (shortlist, better_half):
            others = [one for one in pool if one.position not in chosen]
            drawn = random.sample(others, min(self._outsiders(quota), len(others)))
            chosen |= {one.position: one for one in drawn}
        order = list(chosen.values())
        if (self._is_picky or self._descends) and quota > 1:  # Several will be fitted in full: choose well.
            pool = [one for _, one in fitted] if self._is_picky else better_half
            rest = [one for one in pool if one.position not in chosen]
            order[len(sure) :] = self._by_score([*order[len(sure) :], *rest], snapshot)
        yield from self._timed(order, snapshot, len(sure))

    def _outsiders(self, quota: int) -> int:
        """Half as many, where the screen has been seen to imitate the loss well."""
        is_imitated = self._evaluator.rough_steps == 0 and not self._is_picky
        return math.ceil(tuning.OUTSIDERS * quota / (1 + is_imitated))

    def _timed(self, entrants: list[Entrant], snapshot: Snapshot, sure: int = 0) -> Iterator[Entrant]:
        """The time until the next is asked for counts as the scorer's."""
        for turn, one in enumerate(entrants):
            if turn >= sure and snapshot.is_timed and self._credit < 0:
                return
            began = time.perf_counter()
            try:
                yield one
            finally:
                self._credit -= time.perf_counter() - began

    def _by_score(self, entrants: list[Entrant], snapshot: Snapshot) -> list[Entrant]:
        """By Pareto rank of score against size. Those that the time did not reach come last."""
        heard = [(self._scores(one.screened, snapshot).sum(), one) for one in self._timed(entrants, snapshot)]
        scored = [(score, one.proposal.form.complexity, one) for score, one in heard if not np.isnan(score)]

        def priority(each: tuple[float, int, Entrant]) -> tuple[int, float]:
            return sum(score > each[0] and size <= each[1] for score, size, _ in scored), -each[0]

        refused = [one for score, one in heard if np.isnan(score)]
        return [*(one for *_, one in sorted(scored, key=priority)), *entrants[len(heard) :], *refused]

    def _scores(self, screened: Screened, snapshot: Snapshot) -> Array:
        form, theta = self._space.in_user_names(screened.form), screened.theta[: len(self._evaluator.dataset)]
        return self._evaluator.scores(form, snapshot.applied_to(REFINE), theta)

    def passes(self, screened: Screened, snapshot: Snapshot) -> bool:
        form, scores = screened.form, self._scores(screened, snapshot)
        if (failed := np.isnan(scores)).any():
            return bool(failed.mean() <= tuning.MOST_FAILED)
        return bool(scores.sum() > snapshot.bars[min(form.complexity, len(snapshot.bars) - 1)])
