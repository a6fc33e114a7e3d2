"""The last word on a log's leaders: the noise as they show it, and a fit as thorough as `fit`'s."""

from dataclasses import replace

import numpy as np

from wheeler import tuning
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import PROPOSED, REFINE, Effort
from wheeler.inference.curves import form_of
from wheeler.inference.policy import PENALIZE, Policy
from wheeler.inference.winner import Verdict, choose
from wheeler.loop.credit import credited
from wheeler.loop.panel import Panel
from wheeler.loop.weighing import Learner, is_near, is_noiseless
from wheeler.loop.winners import as_in_log
from wheeler.runs.folder import Run
from wheeler.runs.submission import Entry, Submission

_GIVEN = ("user", "submitted", "llm")  # Origins of the forms that stay in the running whatever their fit.


def finish(run: Run, searched: Evaluator, effort: Effort) -> None:
    """Adds lines to the log, if there is anything to add. Only the engine's fits can be afforded twice."""
    if searched.scorer.is_batched:
        entries = run.log.entries()
        _Finish(run, entries, as_in_log(entries, searched), effort).run()


class _Finish:
    def __init__(self, run: Run, entries: list[Entry], whole: Evaluator, effort: Effort):
        self._run, self._entries, self._whole = run, entries, whole
        self._panel = Panel.of(whole)
        self._learner = Learner(whole.on(self._panel.data))
        draws = 0 if self._learner.is_dear else effort.draws / 2
        self._effort = replace(effort, draws=draws, patience=self._learner.patience)

    def run(self) -> None:
        if any(self._entries[id].expression is None for id in self._verdict().ranking[:1]):
            return  # A program cannot be rebuilt from the log.
        if self._whole.population:
            self._check_contenders()
        for _ in range(tuning.FINAL_REVIEWS if self._whole.learns_noise else 0):
            if not self._review_noise():
                break
        for _ in range(tuning.LEADERS):  # A check may cost a form its lead.
            leader = self._entries[self._verdict().ranking[0]]
            if leader.checked or leader.origin == "baseline" or leader.expression is None:
                break
            if not self._check(self._run.log[leader.id]):
                break

    def _check_contenders(self) -> None:
        """A population's rough fit now and then settles on a lesser peak, or stops short."""
        verdict = self._verdict()
        near = [
            id for id in verdict.ranking[1:] if verdict.merit[id] > verdict.merit.max() - tuning.DECISIVE_NATS
        ]
        for id in dict.fromkeys([*near[: tuning.LEADERS], verdict.classic]):
            if id is not None and not self._entries[id].checked and self._entries[id].origin != "baseline":
                self._check(self._run.log[id])

    def _verdict(self) -> Verdict:
        own = self._run.manifest.options.search.failed_groups
        return choose(self._entries, self._run.manifest.likelihood, Policy.parse(own) if own else PENALIZE)

    def _review_noise(self) -> bool:
        """If the leader shows other noise than was assumed, log the best forms anew under that."""
        verdict, entries = self._verdict(), self._entries
        ranking = [id for id in verdict.ranking if entries[id].expression]
        if entries[ranking[0]].checked:
            return False
        closest = max(ranking, key=lambda id: verdict.fit[id])
        witnesses = [self._seen(self._run.log[id]) for id in (ranking[0], closest)]
        if is_noiseless(witnesses[1]):
            return False
        noise = self._learner.model_of(witnesses[0], witnesses[1], is_last=True)[0].noise
        if noise == self._whole.noise or (self._learner.is_dear and is_near(noise, self._whole.noise)):
            return False
        self._whole = self._whole.under(noise)
        is_cheap = self._panel.is_whole and not self._learner.is_dear
        laws = [id for id in ranking if entries[id].law]
        chosen = ranking[: tuning.REJUDGED_LEADERS if is_cheap else tuning.FEWEST_FINALISTS]
        chosen += laws[: tuning.REJUDGED_LAWS if is_cheap else 1]
        leaders = {*chosen, verdict.baseline}
        front = [id for id in verdict.front if entries[id].expression and self._panel.is_whole]
        chosen += front if is_cheap else front[: 2 * tuning.FEWEST_FINALISTS]
        if entries[ranking[0]].sides:  # A wrong system can take far longer to fit than the right one.
            least = verdict.merit[ranking[0]] - tuning.SYSTEMS_BEHIND
            chosen, leaders = [id for id in chosen if verdict.merit[id] > least or id in laws[:1]], set()
        chosen += [id for id in ranking if entries[id].origin in _GIVEN]
        # The constant form goes last, since its line tells readers that the noise has changed.
        for id in [*sorted(set(chosen) - {verdict.baseline}), verdict.baseline]:
            closely = replace(REFINE, hurried=False, patience=self._learner.patience)
            effort = closely if id in leaders else PROPOSED
            self._log(self._refitted(self._run.log[id], effort))
        return True

    def _check(self, leader: Submission) -> bool:
        """Fit the leader as `fit` would, and log that if it is news. On a panel it was a finalist already."""
        fit = self._refitted(leader, self._effort, strict=True) if self._panel.is_whole else leader
        if (fit.failed & ~leader.failed).any():
            fit = leader
        misses = self._whole.learns_noise and self._learner.misses(self._seen(fit))
        has_moved = np.abs(fit.theta - leader.theta) > tuning.STILL * fit.errors + 1e-9 * np.abs(fit.theta)
        is_news = bool(misses or fit.flags != leader.flags or has_moved.any())
        if is_news:
            self._log(replace(fit, checked=True, misses=misses))
        return is_news

    def _refitted(self, logged: Submission, effort: Effort, strict: bool = False) -> Submission:
        form = form_of(logged, self._whole.dataset.schema)
        effort = replace(effort, forbid_poles=self._effort.forbid_poles)
        fit = self._whole.evaluate(form, effort, logged.theta, strict=strict)
        return credited(fit, logged)

    def _seen(self, fit: Submission) -> Submission:
        """With the constants of the panel's groups."""
        return replace(fit, theta=np.asarray(fit.theta)[self._panel.groups])

    def _log(self, fit: Submission) -> None:
        logged = self._run.log.append(fit)
        is_next = logged.id == len(self._entries)  # Unless another process has written too.
        self._entries = [*self._entries, logged] if is_next else self._run.log.entries()
