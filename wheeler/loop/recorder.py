"""What goes into the log."""

import time
from dataclasses import replace

import numpy as np

from wheeler import tuning
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.rough import is_explored_roughly
from wheeler.fitting.effort import PROPOSED, Effort
from wheeler.forms import Array
from wheeler.loop.credit import credited
from wheeler.loop.panel import Panel
from wheeler.models.noise import Noise
from wheeler.proposers.proposal import Candidate
from wheeler.runs.log import Log
from wheeler.runs.submission import Submission


class Recorder:
    """Logs forms as fitted to the whole table.

    Where the panel is the whole table, each form that the archive admits is logged at once. Otherwise only
    given forms, checkpoints and finalists are, since each has to be fitted again.
    """

    def __init__(self, log: Log, whole: Evaluator, panel: Panel, effort: Effort, logged: set[str]):
        self._log, self._whole, self._panel, self._effort = log, whole, panel, effort
        self.logged = logged  # Forms' keys.
        data = whole.dataset
        affordable = min(tuning.FINALIST_GROUPS // len(data), tuning.FINALIST_ROWS // len(data.y))
        self._allowance = min(max(affordable, tuning.FEWEST_FINALISTS), tuning.MOST_FINALISTS)
        self._leaders, self._is_rough = tuning.LEADERS, is_explored_roughly(whole)
        if self._is_rough:
            self._allowance, self._leaders = min(self._allowance, tuning.DEAR_FINALISTS), tuning.DEAR_LEADERS
        self._finalists, self._failing = 0, set[str]()
        self._seconds_each = 0.0  # What the last fit of the whole table took.

    @property
    def seconds_needed(self) -> float:
        """For the finalists."""
        return self._seconds_each * self._allowance

    def offer(self, candidate: Candidate, improves: bool = False) -> None:
        """A form that was admitted or given. It is logged again only if this is a better fit of it."""
        if self._panel.is_whole and (improves or candidate.form.key not in self.logged):
            self._log.append(self._panel.in_table_order(candidate.fit))
            self.logged.add(candidate.form.key)
        elif candidate.keep:
            self.log_once(candidate)

    def begin_anew(self, noise: Noise, leader: Candidate, baseline: Candidate) -> None:
        """Log under this noise from now on. A new line for the constant form tells readers so.

        It comes after the leader's, so that a search that is killed between the two loses nothing.
        """
        if noise != self._whole.noise:
            self._whole, self.logged, self._finalists = self._whole.under(noise), set(), 0
            for candidate in (leader, baseline):
                self.offer(replace(candidate, keep=True))

    def checkpoint(self, ranking: list[Candidate]) -> None:
        if self._finalists <= self._allowance * tuning.CHECKPOINTS_SHARE:
            self._finalists += self.log_once(next(each for each in ranking if not each.fit.shared))

    def log_finalists(self, ranking: list[Candidate], deadline: float) -> None:
        """The leader in any case. Then, while time lasts: the best classic law, runners-up and the front."""
        self._finalists += self.log_once(ranking[0])
        is_sound = ranking[0].form.key not in self._failing  # If not, any other form may have to stand in.
        thorough = replace(self._effort, hurried=True)  # That tells only on optimizers in Python.
        front = [member for member in ranking if not member.dominated_by]
        classic = [member for member in ranking if member.fit.law and not member.fit.shared][:1]
        own = [member for member in ranking if not member.fit.shared]
        # A joint fit is dear, so only the leader gets one, unless the ranking is a rough one.
        first = ranking[: tuning.LEADERS] if self._is_rough else []
        contenders = classic + first + own[: self._leaders]
        quick = replace(PROPOSED, seed=thorough.seed, jobs=thorough.jobs, forbid_poles=thorough.forbid_poles)
        for member in contenders + front + own:
            if self._finalists >= self._allowance or time.time() + self._seconds_each > deadline:
                break
            is_beaten = member not in contenders and not self._is_rough and _is_behind(member, ranking[0])
            if is_beaten and member.dominated_by and is_sound and not _suits_some(member, ranking[0]):
                continue
            if member in first or not member.fit.shared:
                self._finalists += self.log_once(member, quick if is_beaten else thorough)

    def log_once(self, candidate: Candidate, effort: Effort | None = None) -> bool:
        """Fit the whole table from the panel's constants, and log that, unless the form is logged already."""
        if candidate.form.key in self.logged:
            return False
        began, seen, starts = time.time(), candidate.fit, None
        if (found := np.isfinite(seen.theta).all(axis=1) & ~seen.failed).any():
            typical = np.quantile(seen.theta[found], 0.5, axis=0, method="lower")
            starts = np.tile(typical, (len(self._whole.dataset), 1))
            starts[self._panel.groups[found]] = seen.theta[found]
        form, starts = self._whole.visible(candidate.form, starts)
        if form is candidate.form or form.key not in self.logged:
            fit = self._whole.evaluate(form, effort or self._effort, starts)
            self._log.append(credited(fit, seen))
            if fit.failed.any():
                self._failing.add(candidate.form.key)
        self.logged |= {form.key, candidate.form.key}
        self._seconds_each = time.time() - began
        return True


def _is_behind(member: Candidate, leader: Candidate) -> bool:
    """Whether more data would only set it further back, so that a thorough fit would be wasted on it."""
    return bool(member.dominated_by or np.nansum(_net_gains(member.fit) - _net_gains(leader.fit)) < 0)


def _suits_some(member: Candidate, leader: Candidate) -> bool:
    """Whether it may be the law of some of the groups."""
    leads = _net_gains(member.fit) - _net_gains(leader.fit)
    return bool(np.mean(leads > tuning.CLOSE_NATS) >= tuning.CAMP_SHARE)


def _net_gains(fit: Submission) -> Array:
    """By group, less the price that each pays. Unlike that of complexity, it grows with the data."""
    return fit.scores * fit.rows - tuning.NATS_PER_CONSTANT * (len(fit.constants) - len(fit.shared))
