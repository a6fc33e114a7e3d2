"""A system is integrated, and then made as simple as the data allows.

Its normal equations foretell which constants can be shared by the groups, tied to one another, or set to a
plain number. Many such moves are made at once, and a fit then has the last word.
"""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wheeler import tuning
from wheeler.fitting.effort import Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.fits import Fits
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Node
from wheeler.forms.graph import constant, multiply, number, walk
from wheeler.forms.system import Flow, start_of
from wheeler.models.model import Model
from wheeler.models.sample import Sample
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.protocol import Context
from wheeler.proposers.rates.constraints import Outcome, Prices, Quadratic, Roles
from wheeler.proposers.rates.drafts import Draft

_ROUNDS = 4
_TIED_ERROR = 0.1  # Two constants that are known less well than this may agree by chance.
_PLAUSIBLE = 5.0  # Errors. A move that is further off in the typical group is not worked out.
_GAIN_UNITS = 3  # The complexity of a constant as a factor.
_RESOLUTION = 1e-13  # Of a group's sum of squares. Below it, residuals are the integrator's.


@dataclass(frozen=True, eq=False)
class Ground:
    """What a task needs to fit systems by itself."""

    sample: Sample  # In the units of its series, and with fixed weights that stand in for the noise.
    units: tuple[float, ...]
    flow: Flow
    prices: Prices
    taken: Collection[str]  # Names that constants must avoid.


@dataclass(frozen=True, eq=False)
class Trial:
    """A system that has been fitted by least squares."""

    draft: Draft
    fits: Fits
    ground: Ground

    @classmethod
    def of(cls, draft: Draft, ground: Ground, effort: Effort) -> "Trial":
        sample, system = ground.sample, replace(draft.system, flow=ground.flow, units=ground.units)
        fits = fit(Model(system), sample, effort, draft.theta if draft.values else None)
        fits.loss[:] = np.maximum(fits.loss, _RESOLUTION * sample.scale)
        return cls(draft.at(fits.theta), fits, ground)

    @cached_property
    def cost(self) -> float:
        """In nats. A group that failed counts as far worse than the worst."""
        system, prices, found = self.draft.system, self.ground.prices, self.fits.found
        if not found.any():
            return math.inf
        variances = np.log(self.fits.loss / self.fits.observations)
        misfit = self.fits.observations @ np.where(found, variances, variances[found].max() + 1) / 2
        saved = (prices.own - prices.shared) * len(system.shared)
        return float(misfit + prices.own * len(system.constants) - saved + prices.unit * system.complexity)


@np.errstate(all="ignore")
def reduced(draft: Draft, ground: Ground, effort: Effort, context: Context) -> Iterator[Proposal]:
    """The simplest form of a system that fits as well; and the system itself, if it has a name."""
    effort = replace(effort, seed=context.seed, deadline=context.deadline)
    first = best = Trial.of(draft, ground, effort)
    for _ in range(_ROUNDS):
        if best.cost == math.inf or not (better := _improved(best, replace(effort, draws=0))):
            break
        best = better
    if best.cost == math.inf:
        context.count(draft.system.key)
    elif best.draft.law:
        yield best.draft.proposal
    else:
        yield best.draft.tidied(ground.taken).proposal
        if first.draft.law and (named := _improved(first, replace(effort, draws=0), keeps_law=True) or first):
            yield named.draft.proposal


def _improved(trial: Trial, effort: Effort, keeps_law: bool = False) -> Trial | None:
    """All the moves that seem to pay; or if a fit shows otherwise, the first half of them, and so on."""
    moves = _Moves(trial, keeps_law)
    path = moves.path()
    while len(path) > 1:
        tried = Trial.of(moves.applied(path[-1]), trial.ground, effort)
        if tried.cost < trial.cost + moves.hidden_price(path[-1].roles):
            return tried
        path = path[: (len(path) + 1) // 2]
    return None


class _Moves:
    """Those that are open to one fitted system."""

    def __init__(self, trial: Trial, keeps_law: bool):
        self._draft, self._prices, self._keeps_law = trial.draft, trial.ground.prices, keeps_law
        system, fits = trial.draft.system, trial.fits
        self._names, self._found = system.constants, fits.found
        spare = np.maximum(fits.observations - len(self._names) + len(system.shared), 0)[self._found]
        squares = fits.squares[self._found]
        typical = np.median(squares / spare.clip(1))
        variances = (squares + tuning.PRIOR_ROWS * typical) / (spare + tuning.PRIOR_ROWS) + 1e-300
        self._quadratic = Quadratic(
            fits.theta[self._found], fits.gram[self._found] / variances[:, None, None]
        )
        starts = {*map(start_of, system.states)}
        self._movable = [j for j, name in enumerate(self._names) if name not in starts]
        powers = (node for part in system.parts for node in walk(part) if node.op == "power")
        self._exponents = {node.args[1].value for node in powers if node.args[1].op == "constant"}
        self._gains = {name for rate in system.rates.values() for name in linear_constants(rate)}
        self._begun = Roles.free(len(self._names))._replace(
            shared=frozenset(map(self._names.index, system.shared))
        )
        self._complexities: dict[tuple[object, ...], int] = {}

    def path(self) -> list[Outcome]:
        return self._quadratic.descended(self._begun, self._from, self._price)

    def applied(self, outcome: Outcome) -> Draft:
        draft, theta = self._draft, np.tile(np.median(outcome.theta, axis=0), (len(self._found), 1))
        theta[self._found] = outcome.theta
        changed = replace(self._written(outcome.roles), values=dict(zip(self._names, theta.T, strict=True)))
        if len(changed.system.constants) == len(self._names):
            return changed
        return replace(changed, origin=draft.origin.removesuffix("+reduce") + "+reduce", law=None)

    def hidden_price(self, roles: Roles) -> float:
        """What a trial's cost leaves out, negated: a number in place of a gain hides a unit, and pays."""
        ones = sum(
            source < 0 and factor != 0 and name not in self._exponents
            for name, source, factor in zip(self._names, roles.sources, roles.factors, strict=True)
        )
        return -ones * tuning.PINNED_SHARE * (self._prices.shared + _GAIN_UNITS * self._prices.unit)

    def _written(self, roles: Roles) -> Draft:
        changes: dict[str, Node] = {
            name: number(factor) if source < 0 else multiply(number(factor), constant(self._names[source]))
            for j, (name, source, factor) in enumerate(
                zip(self._names, roles.sources, roles.factors, strict=True)
            )
            if source != j
        }
        shared = tuple(name for j, name in enumerate(self._names) if j in roles.shared)
        draft = replace(self._draft, system=replace(self._draft.system, shared=shared))
        return draft.setting(changes) if changes else draft

    def _price(self, roles: Roles) -> float:
        prices, key = self._prices, (roles.sources, roles.factors)
        if key not in self._complexities:
            self._complexities[key] = self._written(roles).system.complexity
        return prices.of_roles(roles) + prices.unit * self._complexities[key] - self.hidden_price(roles)

    def _from(self, outcome: Outcome) -> Iterator[Roles]:
        roles, theta, errors = outcome.roles, outcome.theta.T, outcome.errors.T
        left, is_alone = [j for j in roles.left if j in self._movable], theta.shape[1] == 1
        for j in left:
            name, typical = self._names[j], float(np.median(theta[j]))
            if not is_alone:
                yield roles._replace(shared=roles.shared ^ {j})
            if self._keeps_law:
                continue
            if name in self._gains and _is_plausible(theta[j], errors[j]):
                yield roles.setting(j, 0.0)
            if name in self._exponents:
                plain = min(tuning.ROUND_EXPONENTS, key=lambda each: abs(each - abs(typical)))
                yield roles.setting(j, math.copysign(plain, typical))
            elif (is_alone or j in roles.shared) and _is_pinned_at_one(theta[j], errors[j]):
                yield roles.setting(j, math.copysign(1, typical))
        sharp = [j for j in left if np.median(errors[j] / np.abs(theta[j])) < _TIED_ERROR]
        for i, j in itertools.combinations(sharp * (not self._keeps_law), 2):
            sign = math.copysign(1, np.median(theta[i] * theta[j]))
            if (i in roles.shared) == (j in roles.shared) and _is_plausible(
                theta[j] - sign * theta[i], np.hypot(errors[i], errors[j])
            ):
                yield roles.setting(j, sign, i)


def _is_plausible(differences: Array, errors: Array) -> bool:
    return bool(np.median(np.abs(differences) / errors) < _PLAUSIBLE)


def _is_pinned_at_one(values: Array, errors: Array) -> bool:
    """Any vague constant is near some round number."""
    return bool(np.median(errors) < tuning.PINNED) and _is_plausible(np.abs(values) - 1, errors)
