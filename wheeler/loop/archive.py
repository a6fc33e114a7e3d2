"""The forms worth building on: at each complexity, the few that fit best."""

import heapq
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.forms import Array, Form
from wheeler.inference.merit import Evidence, is_listed, nats_per_point, tail_factor
from wheeler.loop.messages import Candidate
from wheeler.runs.submission import Entry, Likelihood

DEPTH = 4  # A form stays until so many others are at once no larger and better.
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


class _Traits(NamedTuple):
    complexity: int
    failures: int
    shares: bool
    standing: int  # 2 for a law in its usual parametrisation, 1 for another listed form, else 0.
    merit: float
    gain: float
    price: float

    @classmethod
    def of(cls, member: Member) -> "_Traits":
        entry, evidence = member.entry, member.evidence
        assert evidence is not None
        standing = 2 if entry.law else int(is_listed(entry.origin))
        price = float(evidence.constants_price.sum() + evidence.structure_price[0])
        gain = float(np.nansum(evidence.gain))
        return cls(
            entry.complexity, int(entry.failed.sum()), bool(entry.shared), standing, member.merit, gain, price
        )

    def outdoes(self, other: "_Traits") -> bool:
        return (
            self.merit > other.merit
            and self.complexity <= other.complexity
            and self.failures <= other.failures
            and self.shares <= other.shares
        )

    def is_as_plain_as(self, twin: "_Traits") -> bool:
        """Of two ways to write the same curves, whether this one is at least as worth keeping."""
        is_no_larger = self.complexity <= twin.complexity
        return self.standing == 2 > twin.standing or (self.standing >= twin.standing and is_no_larger)


class Archive:
    """A form competes only with those that fail on no more groups, and share constants only if it does."""

    def __init__(self, baseline: Candidate, likelihood: Likelihood):
        self.likelihood = likelihood
        self._baseline = replace(baseline.submission, scores=np.nan_to_num(baseline.submission.scores))
        first = self._member(baseline)
        self._held = {baseline.form.key}
        self._traits = {first: _Traits.of(first)}
        self._merits: dict[tuple[str, int], float] = {}  # By key and standing, of all that were ever held.

    @property
    def members(self) -> list[Member]:
        return list(self._traits)

    def has_held(self, key: str) -> bool:
        return key in self._held

    def admit(self, candidate: Candidate) -> Member | None:
        """Add the candidate if it is good enough, and drop those that it outdoes too many times over."""
        entry, key = candidate.submission, candidate.form.key
        if entry.failed.mean() > (0.99 if candidate.keep else 0.5):
            return None
        member = self._member(candidate)
        own = _Traits.of(member)
        tolerance = 1e-9 * abs(own.merit) + _TWIN_NATS * (self.likelihood != "unknown")
        if own.merit < self._merits.get((key, own.standing), -math.inf) + 100 * tolerance:
            return None
        if not entry.constants and own.gain < 0:  # Smaller than the constant form, but no use.
            return None
        twins = {m for m, other in self._traits.items() if abs(other.merit - own.merit) <= tolerance}
        twins = {m for m in twins if self._traits[m].failures == own.failures}
        if any(self._traits[twin].is_as_plain_as(own) for twin in twins):
            return None
        member.betters = sum(other.outdoes(own) for m, other in self._traits.items() if m not in twins)
        if member.betters >= (1 if own.failures or own.shares else DEPTH):
            return None

        first, *others = self._traits
        for other in others:
            other.betters += DEPTH if other in twins else own.outdoes(self._traits[other])
        self._held.add(key)
        self._merits[key, own.standing] = own.merit
        for stale in ("ranking", "_scale", "_bar"):
            vars(self).pop(stale, None)
        # One assignment, so that Ctrl-C cannot leave the archive half changed.
        self._traits = {m: self._traits[m] for m in (first, *others) if m.betters < DEPTH} | {member: own}
        return member

    def _member(self, candidate: Candidate) -> Member:
        evidence = Evidence.of([candidate.submission], self._baseline, self.likelihood)
        net = (evidence.gain - (self.likelihood != "unknown") * evidence.constants_price)[0]
        fitted = net[~np.isnan(net)]
        return Member(candidate, float(fitted.mean()) * len(net) if len(fitted) else -1e300, evidence)

    @cached_property
    def _scale(self) -> float:
        if self.likelihood != "unknown" or len(self._traits) == 1:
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
        members = self.members
        gain, price = np.array([(traits.gain, traits.price) for traits in self._traits.values()]).T
        caution = tail_factor(members[int(np.argmax(self._scale * gain - price))].entry, self.likelihood)
        return [members[index] for index in np.argsort(caution * price - self._scale * gain, kind="stable")]

    def bar(self, largest: int) -> list[float]:
        """By complexity: the screen's opinion of the worst form that still holds a place."""
        return self._bar[: largest + 1]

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
            bar.append(min(glimpse for _, glimpse in best) if len(best) == DEPTH else -math.inf)
        return bar

    def known(self) -> list[tuple[float, int]]:
        """The screen's merit for each member, and the complexity that its twin would have to beat."""
        return sorted([(m.candidate.glimpse, 0 if m.entry.law else m.entry.complexity) for m in self._traits])
