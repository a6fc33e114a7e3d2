"""Do some groups follow one law, and the rest another? Only the vector of scores can show it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Array
from wheeler.inference.merit import Merit, Size
from wheeler.inference.winner import Verdict, among, current, stand_in_baseline
from wheeler.models.sample import Mask, evenly_spread
from wheeler.runs.submission import Entry, Likelihood


class Camp(NamedTuple):
    """A form, and the groups that follow it, by their positions."""

    form: int
    groups: list[int]


class Split(NamedTuple):
    camps: tuple[Camp, Camp]  # The larger first.
    lead: float  # Over the winner, in nats.


@np.errstate(all="ignore")
def find_split(entries: Sequence[Entry], verdict: Verdict, likelihood: Likelihood) -> Split | None:
    """The best pair of forms, if it beats the winner decisively and each fails on the other's groups."""
    usable = np.ones(len(entries[0].rows), bool)
    usable[verdict.unusable] = False
    places = [place for place in current(entries) if not entries[place].shared]
    if verdict.winner is None or usable.sum() < 2 * tuning.SMALLEST_CAMP or entries[places[0]].is_population:
        return None
    forms = [among(entries[place], usable) for place in (*places, verdict.winner)]
    field = _Field(forms, likelihood)
    if (pair := field.best_pair()) is None:
        return None
    for _ in range(2):  # Each camp's best form, at the prices for so many groups, may move a group over.
        side = field.gains[pair[0]] >= field.gains[pair[1]]
        if min(side.sum(), (~side).sum()) < tuning.SMALLEST_CAMP:
            return None
        merits = [field.merits(side), field.merits(~side)]
        pair = (int(merits[0].net[:-1].argmax()), int(merits[1].net[:-1].argmax()))

    share = side.mean()
    sorting = -len(side) * (share * np.log(share) + (1 - share) * np.log(1 - share))  # To say which is which.
    apart = sum(each.net[form] for each, form in zip(merits, pair, strict=True)) - sorting
    together = sum(each.net[-1] for each in merits) + max(each.structure[-1] for each in merits)
    gaps = field.gains[pair[0]] - field.gains[pair[1]]
    is_clear = min(np.quantile(gaps[side], 0.25), np.quantile(-gaps[~side], 0.25)) > tuning.CLOSE_NATS
    if not (is_clear and apart - together > tuning.DECISIVE_NATS):
        return None
    groups = np.flatnonzero(usable)
    first, second = (
        Camp(places[pair[0]], groups[side].tolist()),
        Camp(places[pair[1]], groups[~side].tolist()),
    )
    return Split((first, second) if share >= 0.5 else (second, first), float(apart - together))


class _Merits(NamedTuple):
    net: Array
    structure: Array


class _Field:
    """The forms of a log, with the winner last. A specialist is judged on its own groups alone."""

    def __init__(self, forms: list[Entry], likelihood: Likelihood):
        self._baseline, self._likelihood = stand_in_baseline(forms, likelihood), likelihood
        self._scores = np.array([form.scores for form in forms])
        self._sizes = [Size.of(form, bool(forms[0].charges))._replace(unsound=0) for form in forms]
        merit = Merit(self._baseline, likelihood)
        self._scale = merit.scale(forms)
        evidence = merit.evidence(self._scores, self._sizes, alone=True)
        net, self._structure, _ = merit.worth(evidence, (), self._scale)
        self.gains = np.nan_to_num(net, nan=-1e12)  # By form and group.

    def best_pair(self) -> tuple[int, int] | None:
        gains = self.gains[:-1, evenly_spread(self.gains.shape[1], tuning.SPLIT_GROUPS)]
        structure = self._structure[:-1] * gains.shape[1] / self.gains.shape[1]
        champions = np.unique((gains - 2 * structure[:, None] / gains.shape[1]).argmax(axis=0))
        if len(champions) < 2:
            return None
        merits = np.logaddexp(gains[champions, None], gains[champions]).sum(axis=2)
        merits -= structure[champions, None] + structure[champions]
        np.fill_diagonal(merits, -np.inf)
        first, second = np.unravel_index(merits.argmax(), merits.shape)
        return int(champions[first]), int(champions[second])

    def merits(self, side: Mask) -> _Merits:
        merit = Merit(among(self._baseline, side), self._likelihood)
        net, structure, _ = merit.worth(merit.evidence(self._scores[:, side], self._sizes), (), self._scale)
        net[-1] = np.nan_to_num(net[-1])  # The winner may have been allowed to fail.
        return _Merits(np.nan_to_num(net.sum(axis=1) - structure, nan=-np.inf), structure)
