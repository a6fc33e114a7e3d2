"""A system is integrated, and then made as simple as the data allows.

Many moves are made at once, as its normal equations foretell them, and a fit then has the last word.
"""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wheeler.fitting.effort import REFINE, Effort
from wheeler.forms.parser import MAX_CONSTANTS
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.protocol import Context
from wheeler.proposers.rates.drafts import Draft
from wheeler.proposers.rates.moves import Moves
from wheeler.proposers.rates.trial import Ground, Trial

_ROUNDS = 4
_OURS = ("screen", "catalogue")  # Origins.
_TIME_SHARE = 1 / 3  # Of what is left, for one system. A wrong one may be stiff, and take for ever.


@np.errstate(all="ignore")
def reduced(draft: Draft, ground: Ground, context: Context) -> list[Proposal]:
    """The simplest form of a system that fits as well. A classic one is also kept whole, under its name."""
    if len(draft.system.constants) > MAX_CONSTANTS:  # The integrator has no room for more.
        return []
    deadline = time.time() + (context.deadline - time.time()) * _TIME_SHARE
    effort, found = replace(REFINE, patience=0, seed=context.seed, deadline=deadline), list[Trial]()
    with contextlib.suppress(TimeoutError):
        for trial in (_for_a_population if ground.is_population else _simpler)(draft, ground, effort):
            found.append(trial)
    if not found:
        context.count(draft.system.key)
    named, proposals = [trial for trial in found if trial.draft.proposal.law], []
    for trial in dict.fromkeys(named[-1:] + found[-1:]):
        # A person's names stay, and so do a law's while it is that law, or has states that only they explain.
        keeps_names = trial in named or draft.has_hidden_states or not draft.origin.startswith(_OURS)
        if not (draft.is_logged and trial is found[0]):
            proposals.append((trial.draft if keeps_names else trial.draft.tidied(ground.taken)).proposal)
    return proposals


def _for_a_population(draft: Draft, ground: Ground, effort: Effort) -> Iterator[Trial]:
    """No group can be fitted alone, so all start from one set of constants."""
    system = replace(draft.system, shared=draft.system.proper_constants)
    pooled = Trial.of(replace(draft, system=system), ground, effort)
    if pooled.cost < math.inf:
        yield replace(pooled, draft=replace(pooled.draft, system=replace(system, shared=())))


def _simpler(draft: Draft, ground: Ground, effort: Effort) -> Iterator[Trial]:
    """The system's fit, and then ever better ones."""
    best = Trial.of(draft, ground, effort)
    if best.cost == math.inf:
        return
    yield best
    if not best.fits.found.all():  # It can hardly win, and fits that fail are the slowest.
        return
    may_pool = best.is_vague and not best.draft.system.shared
    if may_pool and (pooled := _from_all_shared(best, effort)).cost < best.cost:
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
    is_proper = np.isin(system.constants, system.proper_constants)
    theta[:, is_proper] = theta[trial.vagueness.argmin(), is_proper]
    system = replace(system, shared=system.proper_constants)
    best = Trial.of(replace(trial.draft, system=system).at(theta), trial.ground, effort)
    for _ in range(_ROUNDS):
        if best.cost == math.inf or not (better := _improved(best, effort, keeps_law=True)):
            break
        best = better
    return best


def _improved(trial: Trial, effort: Effort, keeps_law: bool = False) -> Trial | None:
    """All the moves that seem to pay; or if a fit shows otherwise, the first half of them, and so on."""
    moves = Moves(trial, keeps_law)
    path = moves.path()
    while len(path) > 1:
        tried = Trial.of(moves.applied(path[-1]), trial.ground, effort)
        if tried.cost < trial.cost - moves.price_of_ones(path[-1].roles):
            return tried
        path = path[: (len(path) + 1) // 2]
    return None
