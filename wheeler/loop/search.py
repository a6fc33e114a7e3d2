"""The loop. Tasks go out to workers and are committed in the order they went out.

What a task is asked depends only on those committed before it, so a search that is limited by forms and
not by time writes the same log with any number of workers.
"""

import itertools
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, Protocol

import numpy as np

from wheeler.forms import Form
from wheeler.loop import clustering
from wheeler.loop.archive import HEADROOM, Archive, Member
from wheeler.loop.islands import ISLANDS, Islands
from wheeler.loop.lab import Batch, Brief, Candidate, Lab, digest, slot_and_mark
from wheeler.loop.recorder import Recorder
from wheeler.loop.workers import Pending, Workers
from wheeler.proposers.proposal import Parent, Proposal
from wheeler.runs.submission import Submission

BROOD = 100  # Children from one draw of parents.
FROM_BUFFER = 0.4  # The share of draws. The rest go round the archive.
_SEEDS_PER_TASK = 12
_GRACE_SECONDS = 0.5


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
    seconds: float = math.inf
    max_forms: float = math.inf
    seed: int = 0
    evolve: bool = True
    reduce: bool = True
    cluster_by: clustering.Rule | None = None


class Search:
    def __init__(
        self, plan: Plan, baseline: Candidate, archive: Archive, islands: Islands[Member], recorder: Recorder
    ):
        self.plan, self.archive, self.islands, self.recorder = plan, archive, islands, recorder
        self.tried: set[int] = {digest(baseline.form.key)}
        self.evaluated = 1
        self.began = self.deadline = math.inf
        self._random = Random(plan.seed)
        self._recent = np.zeros(1 << 16, np.uint16)
        self._waiting: deque[Proposal] = deque()
        self._noted: set[str] = set()
        self._committed = self._barren = 0
        self._ranking = self.archive.ranking()
        recorder.offer(baseline)
        self._register(archive.members[0])

    def run(
        self,
        workers: Workers,
        seeds: Sequence[Proposal],
        adviser: Adviser | None,
        report: Callable[[Progress], None],
    ) -> None:
        self.began = time.time()
        self.deadline = self.began + self.plan.seconds
        given = [seed for seed in seeds if seed.keep]
        for pending in [workers.submit(Lab.examine, self._brief(math.inf), [form]) for form in given]:
            self._commit(pending.result())
        self._waiting += [seed for seed in seeds if not seed.keep]
        in_flight: deque[Pending] = deque()
        open_ended = self.plan.seconds == self.plan.max_forms == math.inf
        seeding = True
        while (now := time.time()) < self._stop_time() and len(self.tried) < self.plan.max_forms:
            if adviser:
                self._waiting.extendleft(adviser.poll(self))
            advised = not adviser or adviser.done
            seeding = seeding and bool(self._waiting or in_flight)
            while len(in_flight) < self._depth(workers):
                if not (
                    task := self._next_task(workers, may_breed=not seeding and not (open_ended and advised))
                ):
                    break
                in_flight.append(task)
            if not in_flight and advised:
                break
            self._await(in_flight)
            left = self.deadline - now if self.deadline < math.inf else None
            report(Progress(len(self.tried), now - self.began, left, self.leader.candidate.submission))
        # What a model has been paid for is logged, even if the time is up.
        for proposal in [proposal for proposal in self._waiting if proposal.keep]:
            in_flight.append(workers.submit(Lab.examine, self._brief(math.inf), [proposal]))
        while (
            in_flight
            and len(self.tried) < self.plan.max_forms
            and time.time() < self.deadline + _GRACE_SECONDS
        ):
            self._await(in_flight)

    def finish(self, hurry: bool = False) -> None:
        """Log the finalists, if the search saw only a panel: the leaders, the front, and then the rest."""
        ranking = self.archive.ranking()
        front = [member for member in ranking if not member.betters]
        finalists = [member.candidate for member in dict.fromkeys(ranking[:2] + front + ranking)]
        if not hurry:
            self.recorder.log_finalists(finalists, self.recorder.allowance, self.deadline)
        elif self.recorder.seconds_each < 0.7:
            self.recorder.log_finalists(finalists, 0)

    @property
    def leader(self) -> Member:
        return self._ranking[0]

    def _stop_time(self) -> float:
        recorder = self.recorder
        return self.deadline - min(0.3 * self.plan.seconds, recorder.seconds_each * recorder.allowance)

    def _depth(self, workers: Workers) -> int:
        """How many tasks to keep in flight. Fewer means fresher parents."""
        if self.plan.max_forms < math.inf:
            return min(3 + self._committed // 16, 48)
        return 2 * workers.count - (workers.count == 1)

    def _await(self, in_flight: deque[Pending]) -> None:
        if not in_flight:
            time.sleep(0.02)
            return
        try:
            batch = in_flight[0].result(timeout=0.2 if self.plan.max_forms == math.inf else None)
        except TimeoutError:
            return
        in_flight.popleft()
        self._commit(batch)

    def _brief(self, deadline: float) -> Brief:
        bar = self.archive.bar(max(self.leader.entry.complexity + HEADROOM, 30))
        return Brief(self._random.getrandbits(30), deadline, bar, self.archive.known(), self._recent.copy())

    def _next_task(self, workers: Workers, may_breed: bool) -> Pending | None:
        if self._waiting:
            proposals = [self._waiting.popleft()]
            while self._waiting and len(proposals) < _SEEDS_PER_TASK and not proposals[-1].keep:
                proposals.append(self._waiting.popleft())
            deadline = math.inf if proposals[-1].keep else self._stop_time()
            return workers.submit(Lab.examine, self._brief(deadline), proposals)
        breeders = [member for member in self._ranking if member.can_breed]
        if self.plan.reduce and (task := self._next_reduction(workers, breeders)):
            return task
        if not (self.plan.evolve and may_breed) or self._barren > 200:
            return None
        parent, mate, island = self._parents(breeders)
        parent.broods += 1
        return workers.submit(
            Lab.breed, self._brief(self._stop_time()), _parent(parent), _parent(mate), island, BROOD
        )

    def _next_reduction(self, workers: Workers, breeders: list[Member]) -> Pending | None:
        for rank, member in enumerate(breeders):
            candidate = member.candidate
            if not member.refined and (rank < 8 or not member.betters):
                member.refined = True
                return workers.submit(
                    Lab.refine, self._brief(self._stop_time()), _parent(member), candidate.submission
                )
            if rank < 3 and not member.offered_sharing and len(candidate.submission.labels) > 1:
                member.offered_sharing = True
                return workers.submit(
                    Lab.share, self._brief(self._stop_time()), candidate.form, candidate.submission
                )
        return None

    def _parents(self, breeders: list[Member]) -> tuple[Member, Member, int]:
        drawn, island = self.islands.draw()
        drawn = [member for member in drawn if member.can_breed] or breeders[:1]
        if self._random.random() < FROM_BUFFER:
            return drawn[-1], drawn[0], island
        # Newcomers first, and the better a form, the more broods it gets.
        dues = ((m.broods + 1) * (1 + m.betters) * math.sqrt(2 + rank) for rank, m in enumerate(breeders))
        _, rank = min(zip(dues, itertools.count()))
        parent = breeders[rank]
        home = parent.candidate.submission.island
        return parent, self._random.choice(breeders), island if home is None else home

    def _commit(self, batch: Batch) -> None:
        before = len(self.tried)
        for position, own in enumerate(batch.digests):
            candidate = batch.candidates.get(position)
            if len(self.tried) >= self.plan.max_forms and not (candidate and candidate.keep):
                break
            self.evaluated += candidate is not None and own not in self.tried
            self.tried.add(own)
            slot, mark = slot_and_mark(own)
            self._recent[slot] = mark
            if candidate:
                self._consider(candidate)
        self._barren = self._barren + 1 if len(self.tried) == before else 0
        self._committed += 1
        if batch.candidates:
            self._ranking = self.archive.ranking()
        # A search that is killed still leaves its leader in the log.
        is_checkpoint = self._committed >= 32 and self._committed & (self._committed - 1) == 0
        if is_checkpoint and self.recorder.finalists <= self.recorder.allowance // 3:
            self.recorder.log_finalists([self.leader.candidate], 0)

    def _consider(self, candidate: Candidate) -> None:
        for note in set(candidate.submission.notes) - self._noted:
            self._noted.add(note)
            logging.getLogger("wheeler").warning(note)
        is_known = self.archive.has_held(candidate.form.key)
        member = self.archive.admit(candidate)
        if member or candidate.keep:
            self.recorder.offer(replace(candidate, improves=is_known and member is not None))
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
            seen = clustering.charged(submission.labels, self.archive.worth(submission), submission.rows)
        island = None if submission.island is None else submission.island % ISLANDS
        self.islands.register(member, f"return {submission.expression}", island, seen)


def _parent(member: Member) -> Parent:
    assert isinstance(member.candidate.form, Form)
    return Parent(member.candidate.form, member.candidate.values)
