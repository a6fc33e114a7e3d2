"""When a search may end early: its leader leaves only noise, and has long gone unbeaten."""

import numpy as np

from wheeler import tuning
from wheeler.loop.weighing import Learner
from wheeler.proposers.proposal import Candidate


class Settling:
    """Follows the leader. Time is counted in the search's turns."""

    def __init__(self, learner: Learner):
        self._learner = learner
        self._leader, self._merit, self._since = "", -np.inf, 0

    def follow(self, leader: Candidate, merit: float, turn: int) -> None:
        """A rival that edges ahead is no news, and nor is the same form with some constants shared."""
        written = leader.fit.expression or leader.form.key
        if written != self._leader and abs(merit - self._merit) > tuning.NEWS:
            self._leader, self._merit, self._since = written, merit, turn

    def is_improving(self, turn: int) -> bool:
        return self._since > tuning.STILL_IMPROVING * turn

    def is_settled(self, leader: Candidate, turn: int) -> bool:
        has_lasted = turn - self._since > max(self.patience(leader), self._since)
        return has_lasted and not self._learner.misses(leader.fit)

    def patience(self, leader: Candidate) -> float:
        """The larger the leader, the more forms are simpler. What it leaves unexplained may hide more."""
        fit = leader.fit
        size = min(fit.complexity, tuning.PLAIN_LAW) if fit.law else fit.complexity
        turns = tuning.PATIENT_TURNS * max(size / tuning.PLAIN_LAW, 1) ** 3
        is_close = fit.overall.get("r2", np.nan) > tuning.CLOSE_R2
        return turns if is_close and self._learner.can_tell else turns * tuning.DOUBTFUL_PATIENCE
