"""The forms worth building on: at each complexity, the few that fit best."""

import heapq
import math
from dataclasses import dataclass, replace

import numpy as np

from wheeler.forms import Array, Form
from wheeler.loop.lab import MAX_COMPLEXITY, TWIN_NATS, Candidate
from wheeler.runs.evidence import Evidence, Likelihood, nats_per_point
from wheeler.runs.policy import PENALIZE
from wheeler.runs.selection import Verdict, choose
from wheeler.runs.submission import Entry

DEPTH = 4  # A form stays until so many others are at once no larger and better.
HEADROOM = 14  # How much larger than the leader a new form may be.
SLACK_NATS = 2.0  # The screen sees few rows, so it lets through forms that just miss.


@dataclass(eq=False)
class Member:
    candidate: Candidate
    merit: float  # Fit, less the price of its constants where that is known.
    betters: int = 0  # How many members outdo it.
    broods: int = 0
    refined: bool = False
    offered_sharing: bool = False

    @property
    def entry(self) -> Entry:
        return self.candidate.submission

    @property
    def can_breed(self) -> bool:
        return isinstance(self.candidate.form, Form) and not self.entry.shared


class Archive:
    """A form competes only with those that fail on no more groups, and share constants only if it does."""

    def __init__(self, baseline: Candidate, likelihood: Likelihood):
        self.likelihood = likelihood
        self.members = [Member(baseline, -math.inf)]
        self._baseline = replace(baseline.submission, scores=np.nan_to_num(baseline.submission.scores))
        self._keys = {baseline.form.key: self.members[0]}
        self._traits = np.array([self._traits_of(self.members[0])])
        self._verdict: Verdict | None = None

    def has_held(self, key: str) -> bool:
        return key in self._keys

    def evidence(self, entry: Entry) -> Evidence:
        return Evidence.of([entry], self._baseline, self.likelihood)

    def worth(self, entry: Entry) -> Array:
        """Per group: nats of fit, less the group's share of the price of complexity."""
        evidence, scale = self.evidence(entry), 1.0
        if self.likelihood == "unknown":
            scale = nats_per_point([member.entry for member in self.members], self._baseline)
        return (scale * evidence.gain - evidence.constants_price)[0] - evidence.structure_price / len(
            entry.rows
        )

    def admit(self, candidate: Candidate) -> Member | None:
        """Add the candidate if it is good enough, and drop those that it outdoes too many times over."""
        entry = candidate.submission
        if entry.failed.mean() > (0.99 if candidate.keep else 0.5):
            return None
        evidence = self.evidence(entry)
        net = evidence.gain - (self.likelihood != "unknown") * evidence.constants_price
        member = Member(candidate, float(np.nanmean(net)) * len(entry.rows))
        own, traits = self._traits_of(member), self._traits
        tolerance = 1e-9 * abs(member.merit) + TWIN_NATS * (self.likelihood != "unknown")
        no_larger, no_smaller = (traits[:, :3] <= own[:3]).all(axis=1), (traits[:, :3] >= own[:3]).all(axis=1)
        twins = np.abs(traits[:, 3] - member.merit) <= tolerance
        namesake = self._keys.get(candidate.form.key)
        if entry.law is None and (
            (twins & no_larger).any() or (namesake and namesake.merit > member.merit - 1)
        ):
            return None
        member.betters = int((no_larger & (traits[:, 3] > member.merit + tolerance)).sum())
        if member.betters >= (1 if entry.failed.any() or entry.shared else DEPTH):
            return None

        self._verdict = None
        for index in np.flatnonzero(no_smaller[1:] & (traits[1:, 3] <= member.merit + tolerance)) + 1:
            other = self.members[index]
            other.betters += DEPTH * (other.entry.law is None) if twins[index] else 1
        self._keys[candidate.form.key] = member
        self.members.append(member)
        stays = [other.betters < DEPTH for other in self.members]
        self._traits = np.vstack([traits, own])[stays]
        self.members = [other for other, stay in zip(self.members, stays, strict=True) if stay]
        return member

    @staticmethod
    def _traits_of(member: Member) -> tuple[float, ...]:
        entry = member.entry
        return entry.complexity, int(entry.failed.sum()), bool(entry.shared), member.merit

    def bar(self, largest: int) -> list[float]:
        """By complexity, up to `largest`: the screen's opinion of the worst form that still holds a place."""
        whole = [m for m in self.members if m.candidate.glimpse > -math.inf and not m.entry.failed.any()]
        waiting = sorted(whole, key=lambda member: -member.entry.complexity)
        best: list[tuple[float, float]] = []
        bar = []
        for complexity in range(min(largest, MAX_COMPLEXITY) + 1):
            while waiting and waiting[-1].entry.complexity <= complexity:
                member = waiting.pop()
                (heapq.heappush if len(best) < DEPTH else heapq.heappushpop)(
                    best, (member.merit, member.candidate.glimpse)
                )
            bar.append(min(glimpse for _, glimpse in best) - SLACK_NATS if len(best) == DEPTH else -1e300)
        return bar

    def known(self) -> list[tuple[float, int]]:
        return sorted((member.candidate.glimpse, member.entry.complexity) for member in self.members)

    def ranking(self) -> list[Member]:
        """Best first, by fit against complexity. A failed group counts as the constant form does there."""
        if len(self.members) == 1:
            return self.members
        if self._verdict is None:
            self._verdict = choose([member.entry for member in self.members], self.likelihood, PENALIZE)
        return [self.members[index] for index in self._verdict.ranking]
