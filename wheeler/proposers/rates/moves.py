"""The ways to make a fitted system simpler: share a constant, drop it, fix it, or tie it to another."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wheeler import tuning
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Node
from wheeler.forms.graph import constant, multiply, number, operands, walk
from wheeler.proposers.rates.constraints import Outcome, Roles
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.trial import Trial

_MOST_MULTIPLE = 3  # Of one constant that another may be, as in a reaction's stoichiometry.
_TIED_ERROR = 0.1  # Two constants that are known less well than this may agree by chance.
_PLAUSIBLE = 5.0  # Errors. A move that is further off in the typical group is not worked out.


class Moves:
    """Those that are open to one trial. If it `keeps_law`, constants may only be shared."""

    def __init__(self, trial: Trial, keeps_law: bool):
        self._trial, self._keeps_law, system = trial, keeps_law, trial.draft.system
        self._names, self._prices = system.constants, trial.ground.prices
        self._movable = {*map(self._names.index, system.proper_constants)}
        nodes = [node for part in system.parts for node in walk(part)]
        self._exponents = {node.args[1].value for node in nodes if node.op == "power"}
        angles = (node.args[0] for node in nodes if node.op in ("sin", "cos"))
        phases = {term.value for angle in angles for term in operands(angle, "add")}
        self._droppable = phases.union(*map(linear_constants, system.rates.values()))
        self._complexities: dict[tuple[object, ...], int] = {}

    def path(self) -> list[Outcome]:
        """From the trial as it is, by the best move, for as long as any seems to pay."""
        shared = frozenset(map(self._names.index, self._trial.draft.system.shared))
        start = Roles.free(len(self._names))._replace(shared=shared)
        return self._trial.quadratic.descended(start, self._from, self._price)

    def applied(self, outcome: Outcome) -> Draft:
        found = self._trial.fits.found
        theta = np.tile(np.median(outcome.theta, axis=0), (len(found), 1))
        theta[found] = outcome.theta
        changed = replace(self._written(outcome.roles), values=dict(zip(self._names, theta.T, strict=True)))
        if len(changed.system.constants) == len(self._names):
            return changed
        return replace(changed, origin=changed.origin.removesuffix("+reduce") + "+reduce", law=None)

    def price_of_ones(self, roles: Roles) -> float:
        """A 1 in place of a constant hides a unit. The merit charges for that, unlike a trial's cost."""
        settings = zip(self._names, roles.sources, roles.factors, strict=True)
        ones = sum(
            source < 0 and factor != 0 and name not in self._exponents for name, source, factor in settings
        )
        return ones * tuning.PINNED_SHARE * self._prices.of_gain

    def _written(self, roles: Roles) -> Draft:
        changes: dict[str, Node] = {}
        for name, source, factor in zip(self._names, roles.sources, roles.factors, strict=True):
            if source < 0:
                changes[name] = number(factor)
            elif self._names[source] != name:
                changes[name] = multiply(number(factor), constant(self._names[source]))
        draft, shared = self._trial.draft, tuple(self._names[j] for j in sorted(roles.shared))
        draft = replace(draft, system=replace(draft.system, shared=shared))
        return draft.setting(changes) if changes else draft

    def _price(self, roles: Roles) -> float:
        prices, key = self._prices, (roles.sources, roles.factors)
        if key not in self._complexities:
            self._complexities[key] = self._written(roles).system.complexity
        return prices.of_roles(roles) + prices.unit * self._complexities[key] + self.price_of_ones(roles)

    def _from(self, outcome: Outcome) -> Iterator[Roles]:
        roles, left = outcome.roles, [j for j in outcome.roles.left if j in self._movable]
        if len(outcome.theta) > 1:
            yield from (roles._replace(shared=roles.shared ^ {j}) for j in left)
        if not self._keeps_law:
            yield from (roles.setting(j, value) for j in left for value in self._numbers(outcome, j))
            yield from _ties(outcome, left)

    def _numbers(self, outcome: Outcome, j: int) -> Iterator[float]:
        """Those that a constant may be. Any vague one is near 1, so only a sharp one is set to that."""
        name, values, errors = self._names[j], outcome.theta[:, j], outcome.errors[:, j]
        typical, is_sharp = float(np.median(values)), np.median(errors) < tuning.PINNED
        if name in self._droppable and _is_plausible(values, errors):
            yield 0.0
        if name in self._exponents:
            yield math.copysign(min(tuning.ROUND_EXPONENTS, key=lambda n: abs(n - abs(typical))), typical)
        elif _is_common(outcome, j) and is_sharp and _is_plausible(np.abs(values) - 1, errors):
            yield math.copysign(1, typical)


def _ties(outcome: Outcome, left: list[int]) -> Iterator[Roles]:
    """Only constants that vary together from group to group can show that one is a multiple of another."""
    theta, errors = outcome.theta.T, outcome.errors.T
    sharp = [j for j in left if np.median(errors[j] / np.abs(theta[j])) < _TIED_ERROR]
    for i, j in itertools.combinations(sorted(sharp, key=lambda j: np.median(np.abs(theta[j]))), 2):
        ratio, most = float(np.median(theta[j] / theta[i])), 1 if _is_common(outcome, i) else _MOST_MULTIPLE
        factor = math.copysign(np.clip(np.round(abs(ratio)), 1, most), ratio)
        is_near = _is_plausible(theta[j] - factor * theta[i], np.hypot(errors[j], factor * errors[i]))
        if is_near and _is_common(outcome, i) == _is_common(outcome, j):
            yield outcome.roles.setting(j, factor, i)


def _is_common(outcome: Outcome, j: int) -> bool:
    return j in outcome.roles.shared or len(outcome.theta) == 1


def _is_plausible(differences: Array, errors: Array) -> bool:
    return bool(np.median(np.abs(differences) / errors) < _PLAUSIBLE)
