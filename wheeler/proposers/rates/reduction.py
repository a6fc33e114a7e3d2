"""A system is integrated, and then made as simple as the data allows.

Its normal equations foretell which constants can be shared by the groups, tied to one another, or set to a
plain number. Many such moves are made at once, and a fit then has the last word.
"""

import contextlib
import itertools
import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wheeler import tuning
from wheeler.fitting.effort import FINALIST, REFINE, Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.fits import Fits
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Node
from wheeler.forms.graph import constant, multiply, number, operands, walk
from wheeler.forms.system import Flow, start_of
from wheeler.models.model import Model
from wheeler.models.sample import Sample
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.protocol import Context
from wheeler.proposers.rates.constraints import Outcome, Prices, Quadratic, Roles
from wheeler.proposers.rates.drafts import Draft

_ROUNDS = 4
_MOST_MULTIPLE = 3
_VAGUE = 0.5  # An error, as a share of its constant.
_TIME_SHARE = 1 / 3  # Of what is left, for one system. A wrong one may be stiff, and take for ever.
_TIED_ERROR = 0.1  # Two constants that are known less well than this may agree by chance.
_PLAUSIBLE = 5.0  # Errors. A move that is further off in the typical group is not worked out.
_RESOLUTION = 1e-13  # Of a group's sum of squares. Below it, residuals are the integrator's.


@dataclass(frozen=True, eq=False)
class Ground:
    """What a task needs to fit systems by itself."""

    sample: Sample  # In the units of its series, and with fixed weights that stand in for the noise.
    units: tuple[float, ...]
    flow: Flow
    prices: Prices
    taken: Collection[str]  # Names that constants must avoid.
    is_population: bool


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

    @cached_property
    def quadratic(self) -> Quadratic:
        """Of the groups that did not fail. Each one's level of noise leans on the others'."""
        fits, system = self.fits[self.fits.found], self.draft.system
        spare = np.maximum(fits.observations - len(system.constants) + len(system.shared), 0)
        typical = np.median(fits.loss / spare.clip(1))
        variances = (fits.loss + tuning.PRIOR_ROWS * typical) / (spare + tuning.PRIOR_ROWS) + 1e-300
        return Quadratic(fits.theta, fits.gram / variances[:, None, None])

    @cached_property
    def vagueness(self) -> Array:
        """By group: the largest relative error of a constant in a rate, if the group stood alone."""
        system, vagueness = self.draft.system, np.full(len(self.fits.loss), np.inf)
        free = self.quadratic.under(Roles.free(len(system.constants)))
        is_start = np.isin(system.constants, list(map(start_of, system.states)))
        shares = np.nan_to_num(free.errors / np.abs(self.fits.theta[self.fits.found]), nan=1e9)
        vagueness[self.fits.found] = shares[:, ~is_start].max(axis=1, initial=0)
        return vagueness

    @property
    def is_vague(self) -> bool:
        return len(self.vagueness) > 1 and bool(np.quantile(self.vagueness, 0.75, method="lower") > _VAGUE)


@np.errstate(all="ignore")
def reduced(draft: Draft, ground: Ground, context: Context) -> Iterator[Proposal]:
    """The simplest form of a system that fits as well. A classic one is also kept whole, under its name."""
    if ground.is_population:  # No group can be fitted alone.
        yield draft.proposal
        return
    deadline = time.time() + (context.deadline - time.time()) * _TIME_SHARE
    effort, found = replace(REFINE, patience=0, seed=context.seed, deadline=deadline), list[Trial]()
    with contextlib.suppress(TimeoutError):
        for trial in _simpler(draft, ground, effort):
            found.append(trial)
    named = [trial for trial in found if trial.draft.proposal.law]
    if not found:
        context.count(draft.system.key)
    for trial in dict.fromkeys(named[-1:] + found[-1:]):
        # A person's names stay, and so do a law's while it is that law, or has states that only they explain.
        keeps_names = draft.is_logged or trial in named or draft.has_hidden_states
        if not (draft.is_logged and trial is found[0]):
            yield (trial.draft if keeps_names else trial.draft.tidied(ground.taken)).proposal


def _simpler(draft: Draft, ground: Ground, effort: Effort) -> Iterator[Trial]:
    """The system's fit, and then ever better ones."""
    best = Trial.of(draft, ground, effort if draft.values else replace(effort, draws=FINALIST.draws))
    if best.cost == math.inf:
        return
    yield best
    if not best.fits.found.all():  # It can hardly win, and fits that fail are the slowest.
        return
    if (
        best.is_vague
        and not best.draft.system.shared
        and (pooled := _from_all_shared(best, effort)).cost < best.cost
    ):
        yield (best := pooled)
    if best.draft.proposal.law and (shared := _improved(best, effort, keeps_law=True)):
        yield (best := shared)
    for _ in range(_ROUNDS):
        if not (better := _improved(best, effort)):
            break
        yield (best := better)


def _from_all_shared(trial: Trial, effort: Effort) -> Trial:
    """Vague constants wander too far for normal equations to foretell anything, unless they start as one."""
    system, theta = trial.draft.system, trial.fits.theta.copy()
    is_start = np.isin(system.constants, list(map(start_of, system.states)))
    theta[:, ~is_start] = theta[np.nanargmin(trial.vagueness), ~is_start]
    system = replace(system, shared=tuple(itertools.compress(system.constants, ~is_start)))
    best = Trial.of(replace(trial.draft, system=system).at(theta), trial.ground, effort)
    for _ in range(_ROUNDS):
        if best.cost == math.inf or not (better := _improved(best, effort, keeps_law=True)):
            break
        best = better
    return best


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
        self._quadratic = trial.quadratic
        starts = {*map(start_of, system.states)}
        self._movable = [j for j, name in enumerate(self._names) if name not in starts]
        powers = (node for part in system.parts for node in walk(part) if node.op == "power")
        self._exponents = {node.args[1].value for node in powers if node.args[1].op == "constant"}
        angles = (node.args[0] for part in system.parts for node in walk(part) if node.op in ("sin", "cos"))
        self._droppable = {name for rate in system.rates.values() for name in linear_constants(rate)}
        self._droppable |= {
            term.value for angle in angles for term in operands(angle, "add") if not term.args
        }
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
        return -ones * tuning.PINNED_SHARE * self._prices.of_gain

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
            if name in self._droppable and _is_plausible(theta[j], errors[j]):
                yield roles.setting(j, 0.0)
            if name in self._exponents:
                plain = min(tuning.ROUND_EXPONENTS, key=lambda each: abs(each - abs(typical)))
                yield roles.setting(j, math.copysign(plain, typical))
            elif (is_alone or j in roles.shared) and _is_pinned_at_one(theta[j], errors[j]):
                yield roles.setting(j, math.copysign(1, typical))
        sharp = [j for j in left if np.median(errors[j] / np.abs(theta[j])) < _TIED_ERROR]
        for i, j in itertools.combinations(sharp * (not self._keeps_law), 2):
            ratio = float(np.median(theta[j] / theta[i]))
            lesser, greater, ratio = (i, j, ratio) if abs(ratio) > 1 else (j, i, 1 / ratio)
            # Whole multiples are for stoichiometry. Only constants that vary together can show one.
            most = 1 if is_alone or i in roles.shared else _MOST_MULTIPLE
            factor = math.copysign(min(round(min(abs(ratio), 1e9)), most), ratio)
            gaps, spreads = (
                theta[greater] - factor * theta[lesser],
                np.hypot(errors[greater], factor * errors[lesser]),
            )
            if (i in roles.shared) == (j in roles.shared) and _is_plausible(gaps, spreads):
                yield roles.setting(greater, factor, lesser)


def _is_plausible(differences: Array, errors: Array) -> bool:
    return bool(np.median(np.abs(differences) / errors) < _PLAUSIBLE)


def _is_pinned_at_one(values: Array, errors: Array) -> bool:
    """Any vague constant is near some round number."""
    return bool(np.median(errors) < tuning.PINNED) and _is_plausible(np.abs(values) - 1, errors)
