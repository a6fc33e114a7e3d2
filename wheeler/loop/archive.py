"""The forms worth building on: at each complexity, the few that fit best."""

import heapq
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wheeler.forms import Array, Form
from wheeler.loop.messages import Candidate
from wheeler.runs.evidence import Evidence, Likelihood, nats_per_point, tail_factor
from wheeler.runs.submission import Entry

DEPTH = 4  # A form stays until so many others are at once no larger and better.
HEADROOM = 14  # How much larger than the leader a new form may be.
MAX_COMPLEXITY = 120
_TWIN_NATS = 0.01


@dataclass(eq=False)
class Member:
    candidate: Candidate
    merit: float  # Fit, less the price of its constants where that is known.
    evidence: Evidence | None = None
    betters: int = 0  # How many members outdo it.
    broods: int = 0
    reduced: bool = False
    scanned: bool = False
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
        self._baseline = replace(baseline.submission, scores=np.nan_to_num(baseline.submission.scores))
        self.members = [self._member(baseline)]
        self._held = {baseline.form.key: self.members[0].merit}
        self._traits = np.array([_traits(self.members[0])])
        self._sums = {self.members[0]: _sums(self.members[0])}

    def has_held(self, key: str) -> bool:
        return key in self._held

    def admit(self, candidate: Candidate) -> Member | None:
        """Add the candidate if it is good enough, and drop those that it outdoes too many times over."""
        entry = candidate.submission
        if entry.failed.mean() > (0.99 if candidate.keep else 0.5):
            return None
        member = self._member(candidate)
        own, traits = _traits(member), self._traits
        tolerance = 1e-9 * abs(member.merit) + _TWIN_NATS * (self.likelihood != "unknown")
        no_larger, no_smaller = (traits[:, :3] <= own[:3]).all(axis=1), (traits[:, :3] >= own[:3]).all(axis=1)
        twins = np.abs(traits[:, 3] - member.merit) <= tolerance
        is_repeat = member.merit < self._held.get(candidate.form.key, -math.inf) + 100 * tolerance
        if is_repeat or (entry.law is None and (twins & no_larger).any()):
            return None
        member.betters = int((no_larger & (traits[:, 3] > member.merit + tolerance)).sum())
        if member.betters >= (1 if entry.failed.any() or entry.shared else DEPTH):
            return None

        for index in np.flatnonzero(no_smaller[1:] & (traits[1:, 3] <= member.merit + tolerance)) + 1:
            other = self.members[index]
            other.betters += DEPTH * (other.entry.law is None) if twins[index] else 1
        self._held[candidate.form.key] = member.merit
        everyone = [*self.members, member]
        stays = [other.betters < DEPTH for other in everyone]
        self._sums = {
            m: self._sums.get(m) or _sums(m) for m, stay in zip(everyone, stays, strict=True) if stay
        }
        self._traits, self.members = np.vstack([traits, own])[stays], list(self._sums)
        for stale in ("ranking", "_scale", "_bar"):
            vars(self).pop(stale, None)
        return member

    def _member(self, candidate: Candidate) -> Member:
        evidence = Evidence.of([candidate.submission], self._baseline, self.likelihood)
        net = (evidence.gain - (self.likelihood != "unknown") * evidence.constants_price)[0]
        fitted = net[~np.isnan(net)]
        return Member(candidate, float(fitted.mean()) * len(net) if len(fitted) else -1e300, evidence)

    @cached_property
    def _scale(self) -> float:
        if self.likelihood != "unknown" or len(self.members) == 1:
            return 1.0
        return nats_per_point([member.entry for member in self.members], self._baseline)

    def worth(self, member: Member) -> Array:
        """Per group: nats of fit, less the group's share of the price of complexity."""
        evidence = member.evidence or Evidence.of([member.entry], self._baseline, self.likelihood)
        net = self._scale * evidence.gain - evidence.constants_price
        return net[0] - evidence.structure_price / len(member.entry.rows)

    @cached_property
    def ranking(self) -> list[Member]:
        """Best first, by fit against complexity. A failed group gains nothing."""
        gain, price = np.array(list(self._sums.values())).T
        caution = tail_factor(self.members[int(np.argmax(self._scale * gain - price))].entry, self.likelihood)
        return [
            self.members[index] for index in np.argsort(caution * price - self._scale * gain, kind="stable")
        ]

    def bar(self, largest: int) -> list[float]:
        """By complexity: the screen's opinion of the worst form that still holds a place."""
        leader = self.ranking[0].entry
        # A form that was given, and not evolved, may be large from the start.
        largest = max(largest, leader.complexity + 6) if self.ranking[0].candidate.keep else largest
        return self._bar[: min(largest, max(leader.complexity + HEADROOM, 26)) + 1]

    @cached_property
    def _bar(self) -> list[float]:
        whole = [m for m in self.members if m.candidate.glimpse > -math.inf and not m.entry.failed.any()]
        waiting = sorted(whole, key=lambda member: -member.entry.complexity)
        best: list[tuple[float, float]] = []
        bar = []
        for complexity in range(MAX_COMPLEXITY + 1):
            while waiting and waiting[-1].entry.complexity <= complexity:
                member = waiting.pop()
                push = heapq.heappush if len(best) < DEPTH else heapq.heappushpop
                push(best, (member.merit, member.candidate.glimpse))
            # While places are free, any form clears the bar, but better ones still clear it by more.
            lowest = min([glimpse for _, glimpse in best], default=0.0)
            bar.append(lowest if len(best) == DEPTH else lowest - 1e9 * (1 + abs(lowest)))
        return bar

    def known(self) -> list[tuple[float, int]]:
        return sorted([(member.candidate.glimpse, member.entry.complexity) for member in self.members])


def _traits(member: Member) -> tuple[float, ...]:
    entry = member.entry
    return entry.complexity, int(entry.failed.sum()), bool(entry.shared), member.merit


def _sums(member: Member) -> tuple[float, float]:
    evidence = member.evidence
    assert evidence is not None
    return float(np.nansum(evidence.gain)), float(
        evidence.constants_price.sum() + evidence.structure_price[0]
    )
