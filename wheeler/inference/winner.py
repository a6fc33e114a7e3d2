"""Choosing the winner from a log's entries."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wheeler import tuning
from wheeler.errors import InputError, WheelerError
from wheeler.forms import Array
from wheeler.inference.merit import SCORE_KINDS, Merit, Size
from wheeler.inference.policy import REJECT, TOLERATE_QUARTER, Policy
from wheeler.models.sample import Mask
from wheeler.runs.submission import Entry, Likelihood

SELECTIONS = ("parsimony", "score")


@dataclass(frozen=True)
class Verdict:
    """What a log shows under one policy. Forms and groups are given by their positions."""

    winner: int | None
    front: list[int]  # The best form at each complexity, where it fits better than all simpler ones.
    ranking: list[int]  # All forms that the policy admits, best first.
    merit: Array  # Per form: nats of fit less the price of complexity, or the mean score.
    fit: Array  # Per form: its merit before the price of complexity.
    select: str = "parsimony"
    policy: str | None = None  # That for failed groups, if one was given.
    baseline: int = 0  # The constant form.
    rivals: list[int] = field(default_factory=list)  # The data cannot tell them from the winner.
    as_good: list[int] = field(default_factory=list)  # Rivals that are behind only by their price.
    classic: int | None = None  # The best form that is a classic law.
    contested: dict[str, int | None] | None = None  # Each policy's winner.
    unusable: list[int] = field(default_factory=list)  # Groups that no form can use.
    poorly_fitted: list[int] = field(default_factory=list)  # Groups that the winner fits far worse than most.


def current(entries: Sequence[Entry]) -> list[int]:
    """The forms that were judged under the noise that the search last learnt, with the constant form first.

    The constant form is logged again whenever that noise changes.
    """
    last = max((index for index, entry in enumerate(entries) if entry.is_baseline), default=0)
    if not last:
        return list(range(len(entries)))
    noises = [entry.noise and entry.noise.but(levels=None) for entry in entries]  # A joint fit has its own.
    alike = (index for index, noise in enumerate(noises) if noise == noises[last])
    return [last, *(index for index in alike if not entries[index].is_baseline)]


def among(entry: Entry, groups: Mask) -> Entry:
    """As far as the merit goes, the entry on some of its groups."""
    arrays = {name: getattr(entry, name) for name in ("rows", "scores", "losses", "censored")}
    return replace(entry, **{name: values[groups] for name, values in arrays.items() if values is not None})


def choose(
    entries: Sequence[Entry], likelihood: Likelihood, policy: Policy | None = None, select: str = "parsimony"
) -> Verdict:
    if select not in SELECTIONS:
        raise InputError(f"--select cannot be {select!r}. Use {' or '.join(SELECTIONS)}.")
    if not entries:
        raise WheelerError("The run holds no submission yet. Continue it with --resume.")
    places = current(entries)
    verdict = _choose([entries[place] for place in places], likelihood, policy, select)
    merit, fit = np.full((2, len(entries)), -np.inf)
    merit[places], fit[places] = verdict.merit, verdict.fit

    def placed(index: int | None) -> int | None:
        return None if index is None else places[index]

    return replace(
        verdict,
        winner=placed(verdict.winner),
        classic=placed(verdict.classic),
        select=select,
        policy=None if policy is None else str(policy),
        merit=merit,
        fit=fit,
        baseline=places[0],
        contested=verdict.contested and {name: placed(at) for name, at in verdict.contested.items()},
        **{
            name: [places[at] for at in getattr(verdict, name)]
            for name in ("front", "ranking", "rivals", "as_good")
        },
    )


def _choose(entries: Sequence[Entry], likelihood: Likelihood, policy: Policy | None, select: str) -> Verdict:
    usable = ~np.all([entry.failed for entry in entries], axis=0)
    if not usable.any():
        raise WheelerError("Every form failed on every group. The log has the reasons.")
    if not usable.all():
        entries = [among(entry, usable) for entry in entries]

    contest = _Contest(entries, likelihood, policy, select)
    verdict = contest.verdict(policy or REJECT)
    if policy is None and contest.failed.any():
        lenient = contest.verdict(TOLERATE_QUARTER)
        if lenient.winner is not None and contest.is_decisive(lenient.winner, verdict.winner):
            rivals = {str(REJECT): verdict.winner, str(TOLERATE_QUARTER): lenient.winner}
            verdict = replace(verdict, winner=None, rivals=[], as_good=[], contested=rivals)
    if verdict.winner is None and verdict.contested is None:
        least = contest.failed.sum(axis=1).min()
        raise WheelerError(
            f"Every form fails on {least} or more groups. Try --failed-groups tolerate:{least}."
        )
    poor: Any = [] if verdict.winner is None else _poorly_fitted(entries[verdict.winner], entries[0])
    return replace(
        verdict,
        unusable=np.flatnonzero(~usable).tolist(),
        poorly_fitted=np.flatnonzero(usable)[poor].tolist(),
    )


class _Contest:
    """Every form's net worth in every group, from which each policy's verdict follows."""

    def __init__(self, entries: Sequence[Entry], likelihood: Likelihood, policy: Policy | None, select: str):
        self.entries, self.by_score = entries, select == "score"
        scores = np.array([entry.scores for entry in entries])
        self.failed = np.isnan(scores)
        baseline = stand_in_baseline(entries, likelihood)
        if policy and policy.kind == "penalize":
            scores = np.where(
                self.failed, baseline.scores if policy.amount is None else policy.amount, scores
            )
        self.scores, self.baseline_scores = scores, baseline.scores
        merit = Merit(baseline, likelihood)
        self.is_itemised = baseline.charges is not None
        sizes = [Size.of(entry, self.is_itemised) for entry in entries]
        evidence, scale = merit.evidence(scores, sizes), merit.scale(entries)
        self.gain = scale * evidence.gain
        self.twins = _twins(entries, self.gain)
        if self.is_itemised:
            evidence = merit.evidence(scores, _as_the_cheapest_twin(sizes, self.twins))
        self.net, self.structure, self.caution = merit.worth(evidence, entries, scale)

    def verdict(self, policy: Policy) -> Verdict:
        groups = self.failed.shape[1]
        admitted = (self.failed.sum(axis=1) <= policy.allowance(groups)) & ~self.failed.all(axis=1)
        for index, entry in enumerate(self.entries):
            if entry.checked:
                admitted[:index] &= [not entry.is_repeat_of(other) for other in self.entries[:index]]
        # A failed group counts as the reference does there, so failing on hard groups gains nothing.
        reference = self.verdict(REJECT).winner if policy.kind == "tolerate" else None
        scores = np.where(
            np.isnan(self.scores),
            self.baseline_scores if reference is None else self.scores[reference],
            self.scores,
        )
        mean_score = scores.mean(axis=1)
        merit = mean_score if self.by_score else self._merit(reference)
        best_fits: dict[object, int] = {}  # A form is logged again when a better fit of it turns up.
        for index in np.argsort(-merit, kind="stable").tolist():
            if admitted[index]:
                entry = self.entries[index]
                best_fits.setdefault((entry.expression or index, entry.shared), index)
        ranking = list(best_fits.values())
        if not ranking:
            return Verdict(None, [], [], merit, merit)
        classic = next((index for index in ranking if self.entries[index].law), None)
        if classic is not None and self._wins_the_tie(classic, ranking[0], merit):
            ranking = [classic, *(index for index in ranking if index != classic)]
        fit = merit + self.structure
        rivals = [] if self.by_score else self._rivals(ranking, merit, fit)
        as_good = [index for index in rivals if merit[index] <= merit[ranking[0]] - self._margin]
        front = self._front(ranking, mean_score)
        classic = None if self.by_score else classic
        return Verdict(
            ranking[0], front, ranking, merit, fit, rivals=rivals, as_good=as_good, classic=classic
        )

    @property
    def _margin(self) -> float:
        return tuning.CLOSE_NATS * self.caution

    def _wins_the_tie(self, classic: int, leader: int, merit: Array) -> bool:
        """Whether the data cannot tell a classic law from the leader, unless that is a special case of it."""
        law, other = self.entries[classic], self.entries[leader]
        if self.by_score or not self.is_itemised or other.origin == "baseline":
            return False
        if law.charges and other.charges and law.charges.unsound > other.charges.unsound:
            return False
        disguised = round(other.charges.loose) if other.charges else 0
        is_larger = len(law.constants) > len(other.constants) + disguised
        lost = np.nan_to_num(self.gain[leader] - self.gain[classic])
        if is_larger and (len(lost) < tuning.TIE_GROUPS or np.quantile(lost, 0.75) < tuning.SPECIAL_CASE):
            return False
        # Real groups depart from any law in their own ways, so a lead may be that of a few groups alone.
        leads, margin = np.nan_to_num(self.net[leader] - self.net[classic]), self._margin
        if len(leads) >= tuning.TIE_GROUPS and not law.is_population:
            error = np.std(leads, ddof=1) * np.sqrt(len(leads))
            margin = max(margin, min(tuning.TIE_ERRORS * error, tuning.TIE_A_ROW * law.measured.sum()))
        return bool(merit[leader] - merit[classic] < margin)

    def _merit(self, reference: int | None) -> Array:
        filled = np.where(np.isnan(self.net), 0.0 if reference is None else self.net[reference], self.net)
        return filled.sum(axis=1) - self.structure

    def is_decisive(self, challenger: int, holder: int | None) -> bool:
        if holder is None:
            return True
        merit = self._merit(holder)
        return bool(merit[challenger] - merit[holder] > tuning.DECISIVE_NATS + self.failed.shape[1])

    def _front(self, ranking: list[int], mean_score: Array) -> list[int]:
        best_at = {self.entries[index].complexity: index for index in reversed(ranking)}
        winner, front = ranking[0], list[int]()
        for complexity in sorted(best_at):
            index = best_at[complexity]
            if index == winner:
                front = [*(other for other in front if mean_score[other] < mean_score[winner]), winner]
            elif not front or mean_score[index] > mean_score[front[-1]] + 1e-9 * abs(mean_score[index]):
                front.append(index)
        return front

    def _rivals(self, ranking: list[int], merit: Array, fit: Array) -> list[int]:
        winner, found = self.entries[ranking[0]], ranking[:1]
        for index in ranking[1:]:
            entry = self.entries[index]
            is_close = merit[index] > merit[found[0]] - self._margin
            is_no_longer = entry.complexity <= winner.complexity + tuning.RIVAL_EXTRA_COMPLEXITY
            as_good = is_no_longer and fit[index] > fit[found[0]] - self._margin
            is_larger = len(entry.constants) > len(winner.constants)
            if (is_close or (as_good and not is_larger)) and self.twins[index] not in self.twins[found]:
                found.append(index)
                if len(found) > tuning.MOST_RIVALS:
                    break
        return found[1:]


def _twins(entries: Sequence[Entry], nats: Array) -> NDArray[np.intp]:
    """A number for each form, the same for those that are the same curves written another way."""
    nats = np.nan_to_num(nats, nan=-1.0)
    totals, numbers = nats.sum(axis=1), np.arange(len(entries))
    for before, index in itertools.pairwise(np.argsort(totals, kind="stable").tolist()):
        first, second = entries[numbers[before]], entries[index]
        is_alike = (len(first.constants), len(first.shared)) == (len(second.constants), len(second.shared))
        if is_alike and np.abs(nats[index] - nats[numbers[before]]).max() < tuning.TWIN_NATS:
            numbers[index] = numbers[before]
    return numbers


def _as_the_cheapest_twin(sizes: list[Size], twins: NDArray[np.intp]) -> list[Size]:
    """Twins pay alike, but for a trifle that puts the plainest first."""
    least: dict[int, float] = {}
    for size, twin in zip(sizes, twins.tolist(), strict=True):
        least[twin] = min(size.complexity, least.get(twin, np.inf))
    return [
        size._replace(complexity=least[twin] + tuning.TWIN_SPELLING * (size.complexity - least[twin]))
        for size, twin in zip(sizes, twins.tolist(), strict=True)
    ]


def stand_in_baseline(entries: Sequence[Entry], likelihood: Likelihood) -> Entry:
    """The constant form. Where a constraint refused it, it counts as the worst form that was let through."""
    constant = entries[0]
    if not constant.failed.any():
        return constant
    known = SCORE_KINDS[likelihood].of_constant
    worst = np.fmin.reduce([entry.scores for entry in entries]) if known is None else known
    return replace(constant, scores=np.where(constant.failed, worst, constant.scores))


def _poorly_fitted(winner: Entry, baseline: Entry) -> NDArray[np.intp]:
    """Groups whose residuals are far above the usual, both in size and against the group's own variation."""
    freedom = winner.measured - (len(winner.constants) - len(winner.shared))
    telling = np.flatnonzero((freedom > 0) & (winner.losses >= 0) & (baseline.losses > 0))
    if baseline.is_population:
        return telling[:0]
    variance = winner.losses[telling] / freedom[telling]
    share = variance / (baseline.losses / baseline.measured)[telling]
    return telling[far_worse(variance, share, freedom[telling])]


def far_worse(variance: Array, share: Array, freedom: np.ndarray) -> Mask:
    """Of groups with rows to spare, those whose residual variance, and its share of theirs, stand out."""
    if len(variance) < 3:
        return np.zeros(len(variance), bool)
    limit = tuning.POOR_FIT + tuning.POOR_FIT_BY_CHANCE / freedom
    return (variance > limit * np.median(variance)) & (share > limit * np.median(share))
