"""The loop. Tasks go out to workers and are committed in the order they went out.

What a task is asked depends only on those committed before it, so a search that is limited by forms and
not by time writes the same log with any number of workers.
"""

import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Array
from wheeler.loop.archive import Archive
from wheeler.loop.budget import Budget
from wheeler.loop.buffer import Buffer
from wheeler.loop.messages import Batch, Recent, Snapshot, digest
from wheeler.loop.plan import Plan, Progress
from wheeler.loop.pools import Pending, Pool
from wheeler.loop.recorder import Recorder
from wheeler.loop.reviews import Reviews
from wheeler.loop.settling import Settling
from wheeler.loop.sharing import Sharing
from wheeler.loop.weighing import Weighing
from wheeler.loop.worker import Worker, again
from wheeler.models.sample import Sample
from wheeler.proposers.proposal import Candidate, Proposal
from wheeler.proposers.protocol import Context, Proposer, Task
from wheeler.proposers.space import Space
from wheeler.proposers.table import with_built_in
from wheeler.runs.folder import Stop

_POLL_SECONDS, _IDLE_SECONDS = 0.2, 0.02
_logger = logging.getLogger("wheeler")


class _InFlight(NamedTuple):
    pending: Pending
    deadline: float
    forms: int  # About how many it will try.
    given: Proposal | None  # The task's one form, if that is from a person or a model.


class Search:
    """Asks the proposers for forms, hands those to workers, and commits what comes back to the archive, the
    log and the buffer. Its proposers see it as a `SearchView`."""

    def __init__(
        self, plan: Plan, worker: Worker, others: Sequence[Proposer], buffer: Buffer, recorder: Recorder
    ):
        """`others` are the proposers beside the built-in ones that the plan names."""
        self.buffer, self.random = buffer, Random(plan.seed)
        self.budget = Budget(plan, recorder)
        self.evaluated = 1  # Of the forms tried, those that were fitted in full.
        self.is_closing = self.is_idle = self.out_of_time = False
        self.turn = 0
        self.stopped: Stop | None = None
        self._plan, self._worker, self._others, self._recorder = plan, worker, others, recorder
        self._given: dict[str, Candidate] = {}  # By key: the forms from a person or a model.
        self._reviews = Reviews(worker)
        self._settling, self.is_settled = Settling(self._reviews.learner), False
        self._forms_per_task = min(tuning.READY_FORMS, 2 * worker.brood)
        self._waiting: deque[Proposal] = deque()
        self._in_flight: deque[_InFlight] = deque()
        self.is_seeding = True  # Until the forms that the search begins with are all in.
        self._committed = self._barren = 0
        self._records: Array | float = -math.inf
        self._recent, self._queued, self._noted = Recent(), set[str](), set[str]()

        began, baseline = time.time(), worker.baseline()
        self._overtime = tuning.OVERTIME_SECONDS + tuning.OVERTIME_BASELINES * (time.time() - began)
        if worker.evaluator.scorer.is_batched:  # Nothing can hang.
            self._overtime = math.inf
        self._archive = Archive(baseline, worker.evaluator.scorer.likelihood)
        self._proposers = with_built_in(others, plan.proposers)
        self._sharing = Sharing(self._archive)
        self._tried = {digest(baseline.form.key)}
        recorder.offer(baseline)
        self._register(baseline)

    @property
    def space(self) -> Space:
        return self._worker.space

    @property
    def ranking(self) -> list[Candidate]:
        return self._archive.ranking

    @property
    def tried(self) -> int:
        return len(self._tried)

    @property
    def deadline(self) -> float:
        return self.budget.deadline

    @property
    def may_explore(self) -> bool:
        has_budget = self.budget.is_finite or self._is_awaiting()
        return has_budget and not (self.is_seeding or self.is_settled or self._barren > tuning.BARREN_TASKS)

    def draw_parents(self) -> tuple[list[Candidate], int]:
        return self.buffer.draw()

    def is_logged(self, key: str) -> bool:
        return key in self._recorder.logged

    def has_held(self, key: str) -> bool:
        return self._archive.has_held(key)

    def run(self, pool: Pool, first: Iterable[Proposal], report: Callable[[Progress], None] | None) -> None:
        self.budget.begin()
        self._waiting += first
        is_new = self._reviews.may_reweigh and len(self._recorder.logged) <= 1
        if is_new and self._proposers and (guess := self._reviews.learner.first_guess()):
            self._adopt(guess)
        self._finish_given(pool)
        while self._spent() < 1:
            for proposer in self._proposers:
                if proposer.is_waiting:
                    self._accept(proposer.propose(self), pool, self._waiting.appendleft)
            self._fill(pool)
            if self._in_flight:
                self._commit_next(_POLL_SECONDS)
            elif self.is_seeding:
                self.is_seeding = False
            elif self._is_awaiting():
                time.sleep(_IDLE_SECONDS)
            else:
                break
            if self._spent() < tuning.LAST_REVIEW and self._reviews.is_due(self._committed):
                self._review()
            leader = self.ranking[0]
            self._settling.follow(leader, self._archive.leading_merit, self.turn)
            if self._plan.settles:  # What is still to do then is to simplify, and that may unsettle it.
                self.is_settled = self._settling.is_settled(leader, self.turn)
            if report:
                now = time.time()
                left = max(self.deadline - now, 0) if self.deadline < math.inf else None
                report(Progress(self.tried, now - self.budget.began, left, leader.fit))
        self.out_of_time = self.is_seeding and self.tried < self.budget.forms
        self.stopped = self._why_it_stops()

        grace = time.time() + tuning.GRACE_SECONDS * (self.tried < self.budget.forms)
        while self._in_flight:
            if self._in_flight[0].given:
                self._commit_next(_POLL_SECONDS)
            elif time.time() >= grace or not self._commit_next(max(grace - time.time(), 0)):
                self._in_flight.popleft()
        self._finish_given(pool)
        self._share_last(pool)

    def _why_it_stops(self) -> Stop:
        if self.is_settled or self._spent() < 1:
            return "settled" if self.is_settled else "exhausted"
        if self._settling.is_improving(self.turn):
            return "improving"
        return "time" if self.tried < self.budget.forms else "forms"

    def _share_last(self, pool: Pool) -> None:
        """However few forms were allowed, the leader is offered sharing. That is no new form to count."""
        sharing = Sharing(self._archive)  # Its turn may have come too late to be committed.
        if self._proposers and time.time() < self.budget.end_of_searching and (task := sharing.for_leader()):
            self._submit(pool, task)
            with contextlib.suppress(TimeoutError):
                pending, deadline, *_ = self._in_flight.popleft()
                patience = None if deadline == math.inf else deadline - time.time() + tuning.GRACE_SECONDS
                for candidate in pending.result(patience).candidates.values():
                    self._consider(candidate)

    def _review(self) -> None:
        ranking = self.ranking  # A new weighing empties the archive.
        if weighing := self._reviews.new_weighing(ranking, self.turn):
            self._adopt(weighing)
        if glimpse := self._reviews.new_glimpse(ranking):
            self._show(glimpse)

    def _adopt(self, weighing: Weighing) -> None:
        """Have the best forms judged anew under this noise."""
        worker, before = self._worker, self._worker.weighing
        self._reviews.count_weighing()
        self._commit_all()
        leaders, layers = self.ranking[: tuning.REJUDGED_LEADERS], 1 if self._reviews.learner.is_dear else 2
        members = [m for m in self.ranking if m in leaders or m.dominated_by < layers or m.fit.law]
        members = [m for m in members if m.parent and not m.keep]
        members.sort(key=lambda m: not m.fit.law)  # Later they would not pass the screen.
        leader = next(m for m in self.ranking if not m.fit.shared)
        worker.adopt(weighing)
        baseline, leader = worker.baseline(), worker.refitted(leader)
        archive = Archive(baseline, worker.evaluator.scorer.likelihood)
        self._recorder.begin_anew(weighing.noise, leader, baseline)
        self._archive, self._sharing = archive, Sharing(archive)
        self.buffer.clear()
        self._register(baseline)
        self._waiting.extendleft(map(again, reversed([*self._given.values(), *members])))
        self._look_again(from_scratch=not weighing.is_of_the_kind_of(before))
        self._consider(leader)

    def _show(self, glimpse: Sample) -> None:
        """Have forms screened on these rows."""
        self._commit_all()
        before = self._worker.weighing
        self._worker.adopt(before._replace(glimpse=glimpse, number=before.number + 1))
        self._archive.rescreen(self._worker.on_the_screen)
        self._look_again(from_scratch=before.glimpse is None)

    def _look_again(self, from_scratch: bool) -> None:
        """What the screen turned down may pass it now. So may the first forms, if it has changed much."""
        self._recent, self._records, self._barren = Recent(), -math.inf, 0
        if from_scratch:
            self._proposers, self._queued = with_built_in(self._others, self._plan.proposers), set()

    def _is_awaiting(self) -> bool:
        return any(proposer.is_waiting for proposer in self._proposers)

    def _spent(self) -> float:
        return self.budget.spent(self.tried)

    def _fill(self, pool: Pool) -> None:
        """Hand out tasks until enough are in flight, or no proposer has any."""
        if self.budget.counts_forms:
            grown = tuning.FIRST_IN_FLIGHT + self._committed // tuning.COMMITS_PER_EXTRA_TASK
            enough = min(grown, tuning.MOST_IN_FLIGHT)
        else:
            enough = 1 if pool.count == 1 else tuning.TASKS_PER_WORKER * pool.count
        while len(self._in_flight) < enough:
            if self._waiting:
                self._submit_waiting(pool)
            elif not (self._ask(pool, is_idle=False) or self._ask(pool, is_idle=True)):
                return

    def _ask(self, pool: Pool, is_idle: bool) -> bool:
        self.is_idle, promised = is_idle, self.tried + sum(task.forms for task in self._in_flight)
        self.is_closing = not self.is_seeding and (
            is_idle or self.budget.is_nearly_spent(promised) or not self.may_explore
        )
        self._sharing.is_due = self._spent() > tuning.LAST_REVIEW
        ready = [proposer for proposer in self._proposers if not proposer.is_waiting]
        # Until the first forms are all in, the leaders are not worth a joint fit.
        if self._proposers and (self._sharing.is_due or not self.is_seeding):
            ready.insert(0, self._sharing)
        return any(self._accept(proposer.propose(self), pool, self._waiting.append) for proposer in ready)

    def _accept(
        self, offer: Iterable[Proposal] | Task, pool: Pool, queue: Callable[[Proposal], None]
    ) -> bool:
        """Submit a task, or queue forms. Returns whether there was anything."""
        if isinstance(offer, Task):
            self._submit(pool, offer)
            return True
        for proposal in offer:
            if not (proposal.derived and proposal.key in self._queued):  # An EML tree may be a classic law.
                self._queued.add(proposal.key)
                queue(proposal)
        return bool(self._waiting)

    def _submit_waiting(self, pool: Pool) -> None:
        """A given form goes alone, and others go in batches."""
        waiting = self._waiting
        forms = [waiting.popleft()]
        while waiting and len(forms) < self._forms_per_task and not (forms[0].keep or waiting[0].keep):
            forms.append(waiting.popleft())
        task = Task(partial(_ready, forms), math.inf, tuning.READY_QUOTAS, forms=len(forms))
        self._submit(pool, task, given=forms[0] if forms[0].keep else None)

    def _submit(self, pool: Pool, task: Task, given: Proposal | None = None) -> None:
        deadline = self.budget.end_of_searching
        if given:  # It may have to wait for those before it.
            deadline = max(self.deadline, time.time()) + self._overtime * (1 + len(self._in_flight))
        thresholds, known = self._archive.thresholds[: task.largest + 1], self._archive.known()
        leader = self.ranking[0].fit
        needed = float(np.nansum(leader.scores * leader.rows)) - tuning.OUT_OF_REACH
        seed, weighing = self.random.getrandbits(30), self._worker.weighing
        snapshot = Snapshot(
            seed, deadline, thresholds, known, self._recent.copy(), weighing, needed, self._records
        )
        if self._worker.audition:
            bars = self._archive.bars(self.space.screened[: tuning.AUDITION_GROUPS])
            is_timed = not self.budget.counts_forms
            snapshot = replace(snapshot, bars=bars, lead=self._archive.lead, is_timed=is_timed)
        self._in_flight.append(_InFlight(pool.submit(task, snapshot), deadline, task.forms, given))
        self.turn += task.turns

    def _finish_given(self, pool: Pool) -> None:
        """Forms from a person or a model are logged whatever the budget."""
        given = deque(proposal for proposal in self._waiting if proposal.keep)
        others = deque(proposal for proposal in self._waiting if not proposal.keep)
        self._waiting = given
        while self._waiting:
            self._submit_waiting(pool)
        self._waiting = others
        self._commit_all()

    def _commit_all(self) -> None:
        while self._in_flight:
            self._commit_next(_POLL_SECONDS)

    def _commit_next(self, timeout: float) -> bool:
        """Commit the oldest task, if it is done in time or is overdue."""
        pending, deadline, _, given = self._in_flight[0]
        try:
            batch = pending.result(timeout)
        except TimeoutError:
            if time.time() < deadline + tuning.GRACE_SECONDS:
                return False
            batch = Batch()
        self._in_flight.popleft()
        if given and not batch.candidates:
            _logger.warning("Time ran out before %s was scored.", given.form.expression or "a program")
        self._commit(batch)
        return True

    def _commit(self, batch: Batch) -> None:
        before = self.tried
        for position, own in enumerate(batch.digests):
            candidate = batch.candidates.get(position)
            if self.tried >= self.budget.forms and not (candidate and candidate.keep):
                break
            self.evaluated += candidate is not None and own not in self._tried
            self._tried.add(own)
            if candidate:
                self._consider(candidate)
        for own in batch.glanced:
            if self.tried < self.budget.forms:
                self._tried.add(own)
        self._recent.update([*batch.drafts, *batch.digests])
        self._records = np.maximum(self._records, batch.records)
        self._barren = self._barren + 1 if self.tried == before else 0
        self._committed += 1
        if self._committed >= tuning.FIRST_CHECKPOINT and self._committed.bit_count() == 1:
            self._recorder.checkpoint(self.ranking)

    def _consider(self, candidate: Candidate) -> None:
        for note in sorted(set(candidate.fit.notes) - self._noted):
            self._noted.add(note)
            _logger.warning(note)
        if candidate.keep:
            self._given[candidate.form.key] = candidate
        is_known = self.has_held(candidate.form.key)
        is_admitted = self._archive.admit(candidate)
        if is_admitted or candidate.keep:
            self._recorder.offer(candidate, improves=is_known and is_admitted)
        if is_admitted or (candidate.keep and not is_known):
            self._register(candidate)

    def _register(self, candidate: Candidate) -> None:
        self.buffer.register(candidate, self._archive.nats_by_group(candidate), self._archive.baseline.fit)


def _ready(forms: list[Proposal], _: Context) -> list[Proposal]:
    return forms
