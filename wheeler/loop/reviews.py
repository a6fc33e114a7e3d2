"""When a search stops to look at its best forms' residuals, and what it changes then."""

import math

import numpy as np

from wheeler import tuning
from wheeler.loop.weighing import Learner, Weighing, is_noiseless
from wheeler.loop.worker import Worker
from wheeler.models.sample import Sample
from wheeler.proposers.denoising import can_be_denoised, denoised, is_mostly_misfit
from wheeler.proposers.proposal import Candidate


class Reviews:
    """Of the noise, and of the rows that the screen sees. They are dear, so they come ever more rarely."""

    def __init__(self, worker: Worker):
        self._worker, evaluator = worker, worker.evaluator
        self.learner = Learner(evaluator)
        # Systems begin with the noise about their smoothed courses, which no misfit can distort.
        is_tabular = not evaluator.dataset.schema.timing
        self.may_reweigh = is_tabular and evaluator.learns_noise
        self._may_denoise = is_tabular and not evaluator.population and can_be_denoised(worker.space)
        self._due, self._weighings = float(tuning.FIRST_REVIEW), 0
        self._smoothed_at = -math.inf  # The gain of the closest fit, when the rows were last smoothed.

    def is_due(self, tasks: int) -> bool:
        if tasks < self._due:
            return False
        self._due = tasks * tuning.REVIEW_GROWTH ** (1 + self.learner.is_dear)
        return True

    def new_weighing(self, ranking: list[Candidate], turn: int) -> Weighing | None:
        """The noise that the best forms show, if that is news."""
        members, before = [member for member in ranking if member.parent], self._worker.weighing
        if not self.may_reweigh:
            return None
        if members[0].is_a_pile and turn < tuning.PILES_TURN and not self.learner.is_dear:
            return None  # What it leaves is likelier to be misfit than noise.
        closest = max(members, key=lambda member: member.screened)
        if turn > tuning.PILES_TURN and self._is_hopeless(before, closest):
            self._weighings = tuning.MOST_WEIGHINGS  # The spread of the target would only bring it back.
            return Weighing(self._worker.evaluator.scorer.noise, None, before.number + 1)
        weighing = self.learner.reweighed(before, members[0].fit, closest.fit)
        return None if weighing is before else weighing

    def _is_hopeless(self, weighing: Weighing, closest: Candidate) -> bool:
        """Whether relative errors are still gross, and no noise. The large rows may then be followed better
        by themselves."""
        is_gross = weighing.noise.power == 2 and closest.fit.overall.get("noise_level", 0) > tuning.GROSS_MISS
        space, parent = self._worker.space, closest.parent
        return bool(is_gross and self._may_denoise and parent and is_mostly_misfit(space, parent))

    def count_weighing(self) -> None:
        self._weighings += 1
        self.may_reweigh = self._weighings < tuning.MOST_WEIGHINGS / (1 + self.learner.is_dear)
        self._smoothed_at = -math.inf

    def new_glimpse(self, ranking: list[Candidate]) -> Sample | None:
        """Denoised rows for the screen, if the forms that guide the smoothing have become much better."""
        if not self._may_denoise:
            return None
        members = [member for member in ranking if member.parent and not member.fit.failed.any()]
        closest = max(members, key=_gain, default=None)
        if (
            not closest
            or _gain(closest) < self._smoothed_at + tuning.BETTER_GUIDE
            or is_noiseless(closest.fit)
        ):
            return None
        self._smoothed_at = _gain(closest)
        guides = dict.fromkeys([closest, *members[: tuning.LEADERS]])
        return denoised(self._worker.space, [guide.parent for guide in guides if guide.parent])


def _gain(member: Candidate) -> float:
    return float(np.sum(member.fit.scores * member.fit.rows))
