"""Fits under a scorer's own loss, for many groups side by side.

A scorer asks for one group's fit at a time. But its first call of `fit` can be foreseen, and most groups need
no more than a descent from the engine's fit. Those are made here, together. The rest are left to `Objective`.
"""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wheeler.evaluation.job import Case, Job, Squares
from wheeler.evaluation.proxy import first_call, joined
from wheeler.fitting.fits import Fits
from wheeler.fitting.losses import BATCH_ROWS, PredictionLoss, RowLosses, slices_of
from wheeler.fitting.optimizers import FAR, is_inside
from wheeler.fitting.quasi_newton import Patience, descend
from wheeler.fitting.tangent import Tangent
from wheeler.forms import Array, Form
from wheeler.models.sample import Mask

_ROUGHLY = 3e-3  # A rough descent's tolerance: a tenth of a nat, in a group of 30 rows.
_WITNESSES = 8  # Groups whose luck is measured in a rough fit. It is nearly the same share in all.
_SHARE_SECONDS, _USUAL_CALLS = 0.5, 200  # A share of groups takes about so long, at so many calls a group.


class Minimum(NamedTuple):
    """One group's fit."""

    fit: Fits
    luck: float = math.nan  # By how much a needless constant would lower its loss.
    predicted: Array | None = None  # If they are at hand.
    has_strayed: bool = False  # It is far from the engine's fit, and no other start has been tried.


def row_losses(
    job: Job, cases: Sequence[Case], rows: Sequence[Squares], functions: Sequence[PredictionLoss]
) -> RowLosses:
    limits = job.model.limits(np.array([case.index for case in cases]))
    sample = joined(rows, [each.group.y for each in rows])
    return RowLosses(job.model, sample, functions, limits, job.ignored, job.effort)


def shares_of(job: Job, cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
    """The groups to score together. Where processes may have to share the work, a slow loss gets fewer."""
    most = len(cases) if _can_be_foreseen(job) else 1
    if most > 1 and job.effort.jobs > 1 and (loss := _foreseen(job, cases[0])):
        began = time.perf_counter()
        loss(cases[0].first_call.group.y.copy(), np.ones(len(job.model.form.constants)))
        most = int(_SHARE_SECONDS / (_USUAL_CALLS * (time.perf_counter() - began) + 1e-6)) + 1
    first = rows = 0
    for place, case in enumerate(cases):
        rows += len(case.group)
        if place > first and (rows > BATCH_ROWS or place - first >= most):
            yield cases[first:place]
            first, rows = place, len(case.group)
    yield cases[first:]


def first_minima(job: Job, cases: Sequence[Case]) -> dict[int, Minimum]:
    """By index: the answers to the groups' first calls of `fit`, as far as they can be found together."""
    foreseen = [(case, loss) for case in cases if _can_be_foreseen(job) and (loss := _foreseen(job, case))]
    if not foreseen:
        return {}
    cases, functions = zip(*foreseen, strict=True)
    losses = row_losses(job, cases, [case.first_call for case in cases], functions)
    if job.rough_steps is None:
        minima, is_done = _in_full(losses, cases)
    else:
        minima = roughly(losses, cases, job.rough_steps)
        is_done = np.array([minimum.fit.loss[0] < math.inf for minimum in minima])
    is_done &= [not loss.has_raised for loss in functions]
    return {case.index: minimum for case, minimum, done in zip(cases, minima, is_done, strict=True) if done}


def roughly(losses: RowLosses, cases: Sequence[Case], steps: int) -> list[Minimum]:
    """A few steps from the engine's fits, whose errors will do."""
    answers, everyone = [case.answer for case in cases if case.answer], np.ones(len(cases), bool)
    theta = np.concatenate([answer.theta for answer in answers])
    if steps and theta.size:
        found = descend(losses, theta, Tangent.at(losses, theta).axes, Patience(steps, _ROUGHLY))
        theta = losses.clipped(found.theta)
    predicted = losses.predict(theta)
    least = losses.of_predictions(predicted.copy(), theta, everyone & losses.model.holds(theta))
    # What a perfect prediction would not lose is noise, of which each constant can fit a row's share.
    witnesses = np.array([case.index < _WITNESSES for case in cases])
    noise = least - losses.of_predictions(losses.sample.y.copy(), theta, witnesses)
    luck = np.where((noise >= 0) & (noise < math.inf), noise, np.nan)
    luck /= (losses.sample.sizes - theta.shape[1]).clip(1)
    fits = Fits.of(theta, least, losses.sample.sizes, np.concatenate([answer.gram for answer in answers]))
    return _one_by_one(losses, fits, luck, predicted)


def with_errors(tangent: Tangent, least: Array, wanted: Mask, is_smooth: bool = True) -> list[Minimum]:
    """Each gets the normal equations that would give the sandwich's errors, with noise of variance 1."""
    sizes, precision = tangent.losses.sample.sizes, tangent.precision(wanted, is_smooth)
    fits = Fits.of(tangent.theta, least, sizes)
    known = ~np.isnan(precision.matrix).any(axis=(1, 2))
    fits.gram[known] = 0
    fits.gram[known, :-1, :-1] = precision.matrix[known]
    fits.gram[known, -1, -1] = (sizes - precision.rank)[known]
    return _one_by_one(tangent.losses, fits, precision.luck, tangent.predicted)


def _in_full(losses: RowLosses, cases: Sequence[Case]) -> tuple[list[Minimum], Mask]:
    """Also says which are done, and need neither a simplex nor a gradient-free search."""
    theta, hurried = _starts(losses, cases), losses.effort.hurried
    axes = Tangent.at(losses, theta).axes
    found = descend(losses, theta, axes, Patience.of(theta.shape[1], hurried))
    is_far = found.distance > FAR  # Those get a second try, but in a hurry there is none.
    is_done = (~is_far if hurried else found.converged) & np.isfinite(found.loss)
    is_done &= is_inside(found.theta, losses.limits[:, 0], losses.limits[:, 1])
    if (stayed := is_done & (found.distance == 0)).any():  # At a smooth minimum, or on a plateau.
        here, there = (losses.at(theta + reach * axes.sum(axis=2), stayed) for reach in (0.1, 0.1 + 1e-7))
        is_done &= ~stayed | (here != there)
    minima = with_errors(Tangent.at(losses, found.theta), found.loss, is_done)
    return [one._replace(has_strayed=far) for one, far in zip(minima, is_far, strict=True)], is_done


def _starts(losses: RowLosses, cases: Sequence[Case]) -> Array:
    """The engine's fits, or starting values that were given, where those have a lower loss."""
    theta = np.concatenate([case.answer.theta for case in cases if case.answer])
    if not (is_given := np.array([case.given is not None for case in cases])).any():
        return theta
    given = theta.copy()
    given[is_given] = np.nan_to_num([case.given for case in cases if case.given is not None], nan=1.0)
    is_better = losses.at(given, is_given) < losses.at(theta, is_given)
    return np.where(is_better[:, None], losses.clipped(given), theta)


def _one_by_one(losses: RowLosses, fits: Fits, luck: Array, predicted: Array) -> list[Minimum]:
    rows = enumerate(zip(luck.tolist(), slices_of(losses.sample), strict=True))
    return [Minimum(fits[group : group + 1], each, predicted[own]) for group, (each, own) in rows]


def _can_be_foreseen(job: Job) -> bool:
    form = job.model.form
    is_usual = job.has_loss and job.scorer.optimize == "auto"
    return is_usual and isinstance(form, Form) and len(form.constants) > len(job.model.fixed)


class _Guarded:
    """A loss whose errors are left for when the scorer asks for the fit in earnest."""

    def __init__(self, function: PredictionLoss, observed: Array | None):
        """A metric takes what was `observed` in place of theta."""
        self._function, self._observed, self.has_raised = function, observed, False

    def __call__(self, predicted: Array, theta: Array) -> float:
        try:
            value = float(self._function(predicted, theta if self._observed is None else self._observed))
        except (Exception, SystemExit):
            self.has_raised = True
            return math.inf
        return value if math.isfinite(value) else math.inf


def _foreseen(job: Job, case: Case) -> _Guarded | None:
    """The loss of the scorer's first fit, if that is a usual one and the engine has a start for it."""
    if case.lent or not (case.answer and math.isfinite(case.answer.loss[0])):
        return None
    call, scorer = first_call(job.scorer, job.bound, case.group), job.scorer
    if not call or call.weights is not None or call.optimizer not in (None, "auto"):
        return None
    if not case.first_call.has_rows_of(Squares(call.rows, None)):
        return None
    if call.loss:
        return _Guarded(call.loss, None)
    return _Guarded(scorer.metric, call.rows.y) if scorer.metric else None
