"""The loop. Tasks go out to workers and are committed in the order they went out.

What a task is asked depends only on those committed before it, so a search that is limited by forms and
not by time writes the same log with any number of workers.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol

import numpy as np

from wheeler.loop import clustering
from wheeler.loop.archive import MAX_COMPLEXITY, Archive, Member
from wheeler.loop.breeding import Breeding, Order
from wheeler.loop.islands import Islands
from wheeler.loop.lab import Lab
from wheeler.loop.messages import Batch, Brief, Candidate, Recent, digest
from wheeler.loop.recorder import Recorder
from wheeler.loop.workers import Pending, Workers
from wheeler.proposers.proposal import Proposal
from wheeler.runs.submission import Submission

CLOSING = 0.96  # The share of the budget after which the leaders are simplified before anything else.
_GRACE_SECONDS = 0.5
_BARREN_TASKS = 200  # So many in a row with nothing new, and there is nothing left to find.
_SEEDS_PER_TASK = 50


@dataclass(frozen=True)
class Progress:
    tried: int
    seconds: float
    seconds_left: float | None
    leader: Submission


class Adviser(Protocol):
    """A proposer that works at its own pace, as a language model does."""

    @property
    def done(self) -> bool:
        """Whether everything that it will ever propose has been polled."""

    def poll(self, search: "Search") -> Iterable[Proposal]:
        """What has arrived. It is called often, and must not wait."""

    def close(self) -> dict[str, Any]:
        """Stop at once, and give an account for the run's summary."""


@dataclass(frozen=True)
class Plan:
    """With no limit on time or forms, a search ends when its adviser is done."""

    seconds: float = math.inf
    max_forms: float = math.inf
    seed: int = 0
    evolve: bool = True
    reduce: bool = True
    cluster_by: clustering.Rule | None = None
    max_constants: int = 16


class Search:
    def __init__(self, plan: Plan, lab: Lab, islands: Islands[Member], recorder: Recorder):
        self.plan, self.lab, self.islands, self.recorder = plan, lab, islands, recorder
        baseline = lab.baseline()
        self.archive = Archive(baseline, lab.evaluator.scorer.likelihood)
        self.tried = {digest(baseline.form.key)}
        self.evaluated = 1
        self.began = self.deadline = math.inf
        self._random = Random(plan.seed)
        self._breeding = Breeding(islands, self._random, lab.can_screen)
        self._recent = Recent()
        self._waiting: deque[Proposal] = deque()
        self._in_flight: deque[Pending] = deque()
        self._noted: set[str] = set()
        self._committed = self._barren = 0
        recorder.offer(baseline)
        self._register(self.archive.members[0])

    @property
    def leader(self) -> Member:
        return self.archive.ranking[0]

    def run(
        self,
        workers: Workers,
        seeds: Sequence[Proposal],
        adviser: Adviser | None,
        report: Callable[[Progress], None],
    ) -> None:
        self.began = time.time()
        self.deadline = self.began + self.plan.seconds
        self._waiting += seeds
        self._evaluate_given(workers)
        open_ended, seeding = self.plan.seconds == self.plan.max_forms == math.inf, True
        while self._spent() < 1:
            if adviser:
                self._waiting.extendleft(adviser.poll(self))
            advised = not adviser or adviser.done
            seeding = seeding and bool(self._waiting or self._in_flight)
            may_breed = self.plan.evolve and not (
                seeding or (open_ended and advised) or self._barren > _BARREN_TASKS
            )
            while len(self._in_flight) < self._depth(workers) and (order := self._next(may_breed)):
                self._submit(workers, order)
            if not self._in_flight and advised:
                break
            self._await()
            now = time.time()
            left = max(self.deadline - now, 0) if self.deadline < math.inf else None
            report(Progress(len(self.tried), now - self.began, left, self.leader.candidate.submission))
        limit = time.time() + _GRACE_SECONDS
        while self._in_flight and (adviser or len(self.tried) < self.plan.max_forms) and time.time() < limit:
            self._await()
        self._evaluate_given(workers)

    def finish(self, hurry: bool = False) -> None:
        """Log the finalists, if the search saw only a panel: the leaders, the front, and then the rest."""
        ranking = self.archive.ranking
        front = [member for member in ranking if not member.betters]
        # A joint fit of all groups is dear, so only the leader gets one, with its free form beside it.
        free = [member for member in ranking[:3] + front + ranking if not member.entry.shared]
        finalists = [member.candidate for member in dict.fromkeys(ranking[:1] + free)]
        if not hurry:
            self.recorder.log_finalists(finalists, self.recorder.allowance, self.deadline)
        elif self.recorder.seconds_each < 0.7:
            self.recorder.log_finalists([self._free_leader()], 0)

    def _free_leader(self) -> Candidate:
        return next(member.candidate for member in self.archive.ranking if not member.entry.shared)

    def _evaluate_given(self, workers: Workers) -> None:
        """Forms from a person or a model are logged whatever the budget."""
        given = [proposal for proposal in self._waiting if proposal.keep]
        self._waiting = deque(proposal for proposal in self._waiting if not proposal.keep)
        for pending in [workers.submit(Lab.examine, self._brief(math.inf), [each]) for each in given]:
            self._commit(pending.result())

    def _stop_time(self) -> float:
        recorder = self.recorder
        return self.deadline - min(0.3 * self.plan.seconds, recorder.seconds_each * recorder.allowance)

    def _spent(self) -> float:
        """The share of the budget."""
        return max(
            (time.time() - self.began) / (self._stop_time() - self.began),
            len(self.tried) / self.plan.max_forms,
        )

    def _depth(self, workers: Workers) -> int:
        """How many tasks to keep in flight. Fewer means fresher parents."""
        if self.plan.max_forms < math.inf:
            return min(3 + self._committed // 16, 48)
        return 1 if workers.count == 1 else 3 * workers.count

    def _next(self, may_breed: bool) -> Order | None:
        if self._waiting:
            proposals = [self._waiting.popleft()]
            if not proposals[0].keep:
                while (
                    self._waiting
                    and len(proposals) < min(_SEEDS_PER_TASK, 2 * self.lab.brood)
                    and not self._waiting[0].keep
                ):
                    proposals.append(self._waiting.popleft())
            return Order(Lab.examine, (proposals,))
        ranking = self.archive.ranking
        order = (
            self._breeding.reduction(ranking, self._spent() > CLOSING or not may_breed)
            if self.plan.reduce
            else None
        )
        return order or (self._breeding.brood(ranking, len(self.tried)) if may_breed else None)

    def _submit(self, workers: Workers, order: Order) -> None:
        task, arguments, largest = order
        is_given = task is Lab.examine and arguments[0][0].keep
        brief = self._brief(self.deadline + _GRACE_SECONDS if is_given else self._stop_time(), largest)
        self._in_flight.append(workers.submit(task, brief, *arguments))

    def _brief(self, deadline: float, largest: int = MAX_COMPLEXITY) -> Brief:
        bar = self.archive.bar(largest)
        return Brief(self._random.getrandbits(30), deadline, bar, self.archive.known(), self._recent.copy())

    def _await(self) -> None:
        if not self._in_flight:
            time.sleep(0.02)
            return
        try:
            batch = self._in_flight[0].result(timeout=0.2)
        except TimeoutError:
            return
        self._in_flight.popleft()
        self._commit(batch)

    def _commit(self, batch: Batch) -> None:
        before = len(self.tried)
        for position, own in enumerate(batch.digests):
            candidate = batch.candidates.get(position)
            if len(self.tried) >= self.plan.max_forms and not (candidate and candidate.keep):
                break
            self.evaluated += candidate is not None and own not in self.tried
            self.tried.add(own)
            if candidate:
                self._consider(candidate)
        self._recent.update(batch.drafts + batch.digests)
        self._barren = self._barren + 1 if len(self.tried) == before else 0
        self._committed += 1
        # A search that is killed still leaves a recent leader in the log.
        is_checkpoint = self._committed >= 32 and self._committed.bit_count() == 1
        if is_checkpoint and self.recorder.finalists <= self.recorder.allowance // 3:
            self.recorder.log_finalists([self._free_leader()], 0)

    def _consider(self, candidate: Candidate) -> None:
        for note in sorted(set(candidate.submission.notes) - self._noted):
            self._noted.add(note)
            logging.getLogger("wheeler").warning(note)
        is_known = self.archive.has_held(candidate.form.key)
        member = self.archive.admit(candidate)
        if member or candidate.keep:
            self.recorder.offer(candidate, improves=is_known and member is not None)
        if member or (candidate.keep and not is_known):
            self._register(member or Member(candidate, -math.inf))

    def _register(self, member: Member) -> None:
        submission, baseline = member.candidate.submission, self.archive.members[0].entry
        if self.plan.cluster_by:
            fallback = np.where(
                baseline.failed, np.nanmin(submission.scores, initial=0.0) - 1, baseline.scores
            )
            scores = np.where(submission.failed, fallback, submission.scores)
            seen = clustering.apply_rule(self.plan.cluster_by, submission.labels, scores)
        else:
            seen = clustering.charged(submission.labels, self.archive.worth(member), submission.rows)
        self.islands.register(member, f"return {submission.expression}", submission.island, seen)
