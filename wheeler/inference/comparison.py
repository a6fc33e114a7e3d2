"""Rival forms side by side: their criteria and weights, and a test wherever one lies within another."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.errors import WheelerError
from wheeler.fitting.effort import Effort
from wheeler.forms import Array
from wheeler.inference.likelihood import CommonLikelihood, Criteria, Rival, Test
from wheeler.inference.nesting import Family
from wheeler.models.noise import KNOWN, Noise

_NO_CRITERIA = Criteria(np.nan, np.nan, np.nan, np.nan, np.nan)


class Nested(NamedTuple):
    """The test of one form against another that it is a case of. Forms are given by their position."""

    smaller: int
    larger: int
    test: Test


@dataclass(frozen=True, eq=False)
class Contest:
    """Forms that were fitted to the same rows, under the same noise."""

    families: Sequence[Family]
    levels_may_differ: bool  # Whether the scorer lets each group have a noise level of its own.
    effort: Effort

    @cached_property
    def groups(self) -> np.ndarray:
        """The groups that at least one form fits."""
        return np.flatnonzero(~np.all([each.curves.fitted.failed for each in self.families], axis=0))

    @cached_property
    def rivals(self) -> dict[int, Rival]:
        """The forms that have a likelihood, by position. One that fails where another fits is left out."""
        rivals = {
            place: Rival(family.curves, *family.size)
            for place, family in enumerate(self.families)
            if len(self.groups) and not family.curves.fitted.failed[self.groups].any()
        }
        if not rivals:
            reasons = [next(iter(each.curves.fitted.failures.values())) for each in self.families]
            raise WheelerError(
                f"Each form fails on some group, so none can be compared. The first: {reasons[0]}."
            )
        return rivals

    @cached_property
    def footing(self) -> CommonLikelihood:
        """The likelihood under which all the forms are weighed."""
        return self._footing(list(self.rivals.values()), self.families[min(self.rivals)].curves.model.noise)

    @cached_property
    def criteria(self) -> list[Criteria]:
        found = {place: self.footing.criteria(rival) for place, rival in self.rivals.items()}
        return [found.get(place, _NO_CRITERIA) for place in range(len(self.families))]

    @cached_property
    def behind(self) -> Array:
        """Each form's AICc less the best. NaN for one that has none."""
        aicc = np.array([each.aicc for each in self.criteria])
        return aicc - np.fmin.reduce(aicc)

    @cached_property
    def best(self) -> int:
        """The form with the least AICc, in its first spelling."""
        return self.originals[
            min(self.rivals, key=lambda place: np.nan_to_num(self.behind[place], nan=np.inf))
        ]

    @cached_property
    def weights(self) -> Array:
        """The Akaike weights. Forms that are one model count once, and split their weight."""
        copies = np.bincount(self.originals)[self.originals]
        odds = np.exp(-self.behind / 2) / copies
        return odds / (np.nansum(odds) or np.nan)

    @cached_property
    def originals(self) -> list[int]:
        """For each form, the first that draws just the same curves."""
        return [
            next((first for first in range(place) if self._is_same(first, place)), place)
            for place in range(len(self.families))
        ]

    @cached_property
    def nested(self) -> list[Nested]:
        distinct = [place for place in self.rivals if self.originals[place] == place]
        return [
            Nested(smaller, larger, self.footing.test(self.rivals[smaller], self.rivals[larger]))
            for smaller, larger in itertools.permutations(distinct, 2)
            if self.criteria[smaller].parameters < self.criteria[larger].parameters
            and self.families[smaller].model.transform == self.families[larger].model.transform
            and self.families[smaller].lies_within(self.families[larger], self.effort)
        ]

    def likeliest_noise(self) -> Noise:
        """Of the noises that the forms have learnt, that of the best. A worse one takes misfit for noise."""

        def criterion(place: int) -> float:
            noise = self.families[place].curves.model.noise.but(drift=None)
            if noise.counts:  # A dispersion would excuse any misfit.
                noise = noise.but(levels=KNOWN)
            return self._footing(list(self.rivals.values()), noise).criteria(self.rivals[place]).aic

        return self.families[min(self.rivals, key=criterion)].curves.model.noise

    def _footing(self, rivals: list[Rival], noise: Noise) -> CommonLikelihood:
        return CommonLikelihood(
            rivals, self.families[0].curves.sample, self.groups, noise, self.levels_may_differ
        )

    def _is_same(self, one: int, other: int) -> bool:
        if one not in self.rivals or other not in self.rivals:
            return False
        first, second = self.criteria[one], self.criteria[other]
        return (
            first.parameters == second.parameters
            and abs(first.aic - second.aic) < 0.01  # A population also depends on how a form is written.
            and self.families[one].lies_within(self.families[other], self.effort)
            and self.families[other].lies_within(self.families[one], self.effort)
        )
