"""The forms worth building on: at each complexity, the few that fit best."""

import heapq
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Array
from wheeler.inference.merit import Evidence, Merit, Size, champions, is_listed
from wheeler.models.sample import Indices
from wheeler.proposers.proposal import Candidate, Parent
from wheeler.runs.submission import Likelihood, Submission

_UNLISTED, _LISTED, _NAMED = range(3)  # A named form is a classic law in its usual parametrisation.


class Prospect:
    """What a form is worth, and what it might be."""

    def __init__(self, merit: float, savings: Callable[[], Mapping[tuple[str, ...], float]]):
        self.merit, self._savings = merit, savings

    @cached_property
    def savings(self) -> Mapping[tuple[str, ...], float]:
        """By set of constants: the nats that sharing them may add. Most forms are gone before it is asked."""
        return self._savings()

    @property
    def hope(self) -> float:
        return self.merit + max([0.0, *self.savings.values()])


class _Traits(NamedTuple):
    """What members are compared by."""

    fit: float
    complexity: int
    failures: int
    shares: bool
    standing: int
    evidence: Evidence
    prospect: Prospect
    by_group: Array  # Its merit in each group alone.

    def dominates(self, other: "_Traits") -> bool:
        return (
            self.fit > other.fit
            and self.complexity <= other.complexity
            and self.failures <= other.failures
            and self.shares <= other.shares
        )

    def is_as_plain_as(self, twin: "_Traits") -> bool:
        """Of two ways to write the same curves, whether this one is at least as worth keeping."""
        is_no_larger = self.complexity <= twin.complexity
        return self.standing == _NAMED > twin.standing or (self.standing >= twin.standing and is_no_larger)


class Archive:
    """The Pareto front of fit against complexity, and the few layers behind it.

    A form competes only with those that fail on no more groups, and share constants only if it does.
    """

    def __init__(self, baseline: Candidate, likelihood: Likelihood):
        self.baseline = baseline
        self._merit = Merit(replace(baseline.fit, scores=np.nan_to_num(baseline.fit.scores)), likelihood)
        self._members: dict[Candidate, _Traits] = {}
        self._members[baseline] = self._traits(baseline.fit)
        self._held = {baseline.form.key}
        self._fits: dict[tuple[str, int], float] = {}  # By key and standing, of all that were ever held.

    def has_held(self, key: str) -> bool:
        return key in self._held

    def admit(self, candidate: Candidate) -> bool:
        """Add the candidate if it is good enough, and drop the members that too many now dominate."""
        entry, key, members = candidate.fit, candidate.form.key, self._members
        if entry.failed.mean() > (tuning.MOST_FAILED_IF_GIVEN if candidate.keep else tuning.MOST_FAILED):
            return False
        own = self._traits(entry)
        tolerance = 1e-9 * abs(own.fit) + tuning.TWIN_NATS * self._merit.kind.in_nats
        if own.fit < self._fits.get((key, own.standing), -math.inf) + tuning.REFIT_TOLERANCES * tolerance:
            return False
        if not entry.constants and own.evidence.gain.sum() < 0:  # Smaller than the constant form, but no use.
            return False
        twins = {m for m, other in members.items() if abs(other.fit - own.fit) <= tolerance}
        twins = {m for m in twins if members[m].failures == own.failures}
        if any(members[twin].is_as_plain_as(own) for twin in twins):
            return False
        candidate.dominated_by = sum(other.dominates(own) for m, other in members.items() if m not in twins)
        contenders = _contenders({m: members[m] for m in members if m not in twins} | {candidate: own})
        is_outdone = candidate.dominated_by >= (1 if own.failures or own.shares else tuning.DEPTH)
        if is_outdone and candidate not in contenders:
            return False

        for member, other in members.items():
            if member is not self.baseline:
                member.dominated_by += tuning.DEPTH if member in twins else own.dominates(other)
        self._held.add(key)
        self._fits[key, own.standing] = own.fit
        for stale in ("ranking", "thresholds", "_scale"):
            vars(self).pop(stale, None)
        # One assignment, so that Ctrl-C cannot leave the archive half changed.
        kept = (m for m in members if m.dominated_by < tuning.DEPTH or m in contenders)
        self._members = {m: members[m] for m in kept} | {candidate: own}
        return True

    def rescreen(self, fit_of: Callable[[Parent], float]) -> None:
        """For when the screen has been given other rows."""
        for member in self._members:
            if member.parent and member.screened > -math.inf:
                member.screened = fit_of(member.parent)
        vars(self).pop("thresholds", None)

    @property
    def leading_merit(self) -> float:
        return self._members[self.ranking[0]].prospect.merit

    @property
    def prospects(self) -> dict[Candidate, Prospect]:
        return {member: traits.prospect for member, traits in self._members.items()}

    def _traits(self, entry: Submission) -> _Traits:
        evidence = self._merit.evidence(entry.scores[None], [Size.of(entry)])
        [fit] = self._merit.fit(evidence).tolist()
        evidence.gain[:, entry.failed] = 0  # In the ranking, a failed group gains nothing.
        standing = _NAMED if entry.law else _LISTED if is_listed(entry.origin) else _UNLISTED
        # Points of unknown worth are weighed at the rate of the moment, which will do for this.
        [merit] = self._merit.worth(evidence, (), self._scale).merit.tolist()
        [by_group] = self._merit.by_group(entry.scores[None], [Size.of(entry)._replace(unsound=0)])
        prospect, failures = Prospect(merit, partial(self._merit.savings, entry)), int(entry.failed.sum())
        return _Traits(
            fit, entry.complexity, failures, bool(entry.shared), standing, evidence, prospect, by_group
        )

    @cached_property
    def _scale(self) -> float:
        return self._merit.scale([member.fit for member in self._members]) if len(self._members) > 1 else 1.0

    @cached_property
    def ranking(self) -> list[Candidate]:
        """Best first, by merit."""
        members = list(self._members)
        parts = zip(*(traits.evidence for traits in self._members.values()), strict=True)
        evidence = Evidence(*map(np.concatenate, parts))
        worth = self._merit.worth(evidence, [m.fit for m in members], self._scale)
        return [members[index] for index in np.argsort(-worth.merit, kind="stable")]

    def nats_by_group(self, candidate: Candidate) -> Array:
        """Each group's share of a form's merit, and 0 where it failed.

        The buffer ranks by the mean. So a specialist is given the leader's share where that is more: it is
        worth what the two would be together.
        """
        if candidate in _specialists(self._members):
            return np.maximum(self._shares_of_merit(candidate), self._shares_of_merit(self.ranking[0]))
        return self._shares_of_merit(candidate)

    def _shares_of_merit(self, candidate: Candidate) -> Array:
        traits = self._members.get(candidate) or self._traits(candidate.fit)
        worth = self._merit.worth(traits.evidence, (), self._scale)
        return np.where(candidate.fit.failed, 0.0, worth.net[0] - worth.structure / len(candidate.fit.rows))

    @cached_property
    def thresholds(self) -> list[float]:
        """By complexity: the least fit on the screen among the members that a form would have to displace."""
        return self._least_to_displace(lambda member: member.screened)

    def bars(self, groups: Indices) -> list[float]:
        """The same, of the total score in these groups."""
        slack = tuning.SCREEN_SLACK / self._scale
        return self._least_to_displace(lambda member: member.fit.scores[groups].sum() - slack)

    @property
    def lead(self) -> float:
        """The highest merit on the screen."""
        return max(m.screened - tuning.NATS_PER_COMPLEXITY * m.fit.complexity for m in self._members)

    def _least_to_displace(self, measure: Callable[[Candidate], float]) -> list[float]:
        whole = [(m, own) for m, own in self._members.items() if m.screened > -math.inf and not own.failures]
        waiting = sorted(whole, key=lambda pair: -pair[1].complexity)
        best: list[tuple[float, float]] = []
        thresholds, least = [], -math.inf
        for complexity in range(tuning.MAX_COMPLEXITY + 1):
            while waiting and waiting[-1][1].complexity <= complexity:
                member, own = waiting.pop()
                push = heapq.heappush if len(best) < tuning.DEPTH else heapq.heappushpop
                push(best, (own.fit, measure(member)))
                if len(best) == tuning.DEPTH:
                    least = min(measured for _, measured in best)
            thresholds.append(least)
        return thresholds

    def known(self) -> list[tuple[float, int]]:
        """Each member's fit on the screen, and the complexity that its twin would have to beat."""
        return sorted([(m.screened, 0 if m.fit.law else m.fit.complexity) for m in self._members])


def _contenders(members: Mapping[Candidate, _Traits]) -> set[Candidate]:
    """Those that stay however they are dominated: the specialists, the best classic laws, and the listed
    forms that may yet lead, since those pay less than their size."""
    goals = merits_to_beat({member: traits.prospect for member, traits in members.items()})
    listed = {m: traits.prospect for m, traits in members.items() if traits.standing and not traits.failures}
    hopeful = heapq.nlargest(tuning.HOPEFULS_KEPT, listed, lambda m: listed[m].hope)
    classics = heapq.nlargest(
        tuning.CLASSICS_KEPT, (m for m in listed if m.fit.law), lambda m: listed[m].merit
    )
    return {
        *_specialists(members),
        *classics,
        *(m for m in hopeful if listed[m].hope > goals[m] - tuning.CLOSE_NATS),
    }


def merits_to_beat(prospects: Mapping[Candidate, Prospect]) -> dict[Candidate, float]:
    """The leader's. But a classic law wins a tie, so while one may, it need only be the best of those."""
    lead = max(prospect.merit for prospect in prospects.values())
    classic = max((prospect.merit for member, prospect in prospects.items() if member.fit.law), default=lead)
    rows = next(iter(prospects)).fit.rows
    classic = max(classic, lead - tuning.TIE_A_ROW * rows.sum() * (len(rows) >= tuning.TIE_GROUPS))
    return {member: classic if member.fit.law else lead for member in prospects}


def _specialists(members: Mapping[Candidate, _Traits]) -> list[Candidate]:
    forms = [member for member, traits in members.items() if not traits.shares]
    return [forms[row] for row in champions(np.array([members[form].by_group for form in forms]))]
