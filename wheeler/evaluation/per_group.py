"""One form, group by group, through a scorer's own Python."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.evaluation.faults import GroupFailure, Misdefined, describe, number_from, plug_ins_running
from wheeler.evaluation.fitter import Fitter
from wheeler.evaluation.job import Case, Job
from wheeler.evaluation.minima import Minimum, first_minima, shares_of
from wheeler.evaluation.record import Scored
from wheeler.fitting.effort import Effort
from wheeler.fitting.engine import fits_at
from wheeler.fitting.fits import Fits
from wheeler.fitting.optimizers import NEVER_MOVED, SAME_LOSS
from wheeler.forms import Array, Form, evaluate
from wheeler.models.model import Model
from wheeler.models.sample import Mask, Sample, evenly_spread

_WORTH_PROCESSES = 3.0  # Seconds of work. Starting them takes about half as long.
_SHARES_PER_PROCESS = 8
_FEWEST_TO_COMPARE, _MOST_LENDERS = 5, 12
_UNLIKE = 4.5  # Median absolute deviations: three standard ones.
_PRESSED = 1e-4  # A requirement whose slack is less than this share of its terms is what stopped the fit.
_LAST_DIGITS = 1e-15
_POLE, _ROUNDING = "has a pole among the rows", "its terms cancel, and what is left is rounding error"
_NO_FIT = "score() never calls fit(), so there are no constants to report."


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a scorer made of one group."""

    score: float = math.nan
    fit: Fits | None = None  # The last, if there was one.
    was_plain: bool = False  # That fit was under the model's noise.
    failure: str | None = None
    raised: bool = False  # The failure is an exception that nobody meant.
    notes: Sequence[str] = ()
    by_optimizer: bool = False  # Some fit was not the engine's.
    luck: float = math.nan
    has_strayed: bool = False  # See `Minimum`.


@dataclass(frozen=True, slots=True)
class Gate:
    """The `ctx` of `constrain(pred, ctx)`."""

    group: Group
    form: BoundForm
    theta: Array
    rng: np.random.Generator


def score_groups(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    """A group whose fit stands out, or has strayed, gets a second try, from the others' constants."""
    outcomes = _score_all(job, cases)
    if job.effort.hurried or job.scorer.optimize != "auto" or not any(each.by_optimizer for each in outcomes):
        return outcomes
    fits = _fits_of(outcomes, job.model)
    doubtful = np.flatnonzero(_stand_out(fits) | [each.has_strayed for each in outcomes]).tolist()
    lenders = fits.theta[fits.found]
    if not (doubtful and lenders.size):
        return outcomes
    lenders = lenders[np.lexsort(lenders.T)][evenly_spread(len(lenders), _MOST_LENDERS)]
    starts = [fits.theta[index] if fits.found[index] else cases[index].given for index in doubtful]
    retried = zip(doubtful, starts, strict=True)
    again = _score_all(job, [replace(cases[index], given=own, lent=list(lenders)) for index, own in retried])
    for index, second in zip(doubtful, again, strict=True):
        if not second.failure and not second.score - SAME_LOSS * abs(second.score) <= outcomes[index].score:
            outcomes[index] = second
    return outcomes


@np.errstate(all="ignore")
def _stand_out(fits: Fits) -> Mask:
    """Groups with no fit, a far greater loss than most, or a constant unlike the others'."""
    if fits.found.sum() < _FEWEST_TO_COMPARE:
        return np.ones(len(fits.loss), bool)
    loss = np.log(fits.loss) if (fits.loss > 0).all() else fits.loss
    sizes = np.median(np.abs(fits.theta[fits.found]), axis=0).clip(1e-300)
    values = np.column_stack([np.arcsinh(10 * fits.theta / sizes), loss])
    away = values - np.median(values[fits.found], axis=0)
    away /= np.median(np.abs(away[fits.found]), axis=0)
    return ~fits.found | (np.abs(away[:, :-1]) > _UNLIKE).any(axis=1) | (away[:, -1] > _UNLIKE)


def _score_all(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    """In this process for as long as what remains would not repay starting others."""
    with plug_ins_running():
        first, *others = shares_of(job, cases)
        outcomes = _score_together(job, first)  # Not timed, since it pays for imports too.
        began = time.perf_counter()
        for share in others:
            outcomes += _score_together(job, share)
            left = len(cases) - len(outcomes)
            seconds_left = (time.perf_counter() - began) / (len(outcomes) - len(first)) * left
            if job.effort.jobs > 1 and left > 1 and seconds_left > _WORTH_PROCESSES:
                return outcomes + _in_processes(job, cases[-left:])
    return outcomes


def _score_together(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    minima = first_minima(job, cases)
    return [score_group(job, case, minima.get(case.index)) for case in cases]


def score_group(job: Job, case: Case, foreseen: Minimum | None = None) -> Outcome:
    job.effort.check_time()
    fit = Fitter(job, case, foreseen)
    try:
        if not math.isfinite(score := number_from(job.scorer.score, job.bound, case.group, fit)):
            raise GroupFailure(f"score() returned {score}")
        _constrain(job, case.group, fit)
    except GroupFailure as failure:
        reason = str(failure) or "the scorer refused it"
        return Outcome(fit=fit.last, failure=reason, notes=fit.notes, by_optimizer=fit.by_optimizer)
    except (Exception, SystemExit) as error:
        job.effort.check_time()
        return Outcome(failure=describe(error), raised=True)
    return Outcome(
        score,
        fit.last,
        fit.was_plain,
        notes=fit.notes,
        by_optimizer=fit.by_optimizer,
        luck=fit.luck,
        has_strayed=bool(foreseen and foreseen.has_strayed),
    )


def gathered(outcomes: Sequence[Outcome], model: Model, sample: Sample, effort: Effort) -> Scored:
    """`sample` has the rows among which a pole counts."""
    fits = _fits_of(outcomes, model)
    if isinstance(model.form, Form) and fits.found.any() and any(each.by_optimizer for each in outcomes):
        fits.pole[:] = fits_at(model.form, sample, np.nan_to_num(fits.theta)).pole & fits.found
        if effort.forbid_poles:
            faults = {_POLE: fits.pole, _ROUNDING: _is_rounding(model.form, sample, fits.theta)}
            for reason, groups in faults.items():
                pairs = zip(groups, outcomes, strict=True)
                outcomes = [Outcome(failure=reason) if has else each for has, each in pairs]
            fits = _fits_of(outcomes, model) if np.any(list(faults.values())) else fits
        for index, requirement in enumerate(model.require):
            values = model.named(fits.theta)
            fits.pressed[evaluate(requirement.slack, values) < _PRESSED * requirement.size(values)] = index
    scored = [each for each in outcomes if not each.failure]
    notes = dict.fromkeys(note for each in outcomes for note in each.notes)
    if not all(NEVER_MOVED in each.notes for each in scored):
        notes.pop(NEVER_MOVED, None)
    if scored and not fits.found.any():
        notes[_NO_FIT] = None
    failures = {index: each.failure for index, each in enumerate(outcomes) if each.failure}
    noise = model.noise if scored and all(each.was_plain for each in scored) else None
    scores, luck = np.array([(each.score, each.luck) for each in outcomes]).T
    return Scored(fits, scores, failures, noise, tuple(notes), None if np.isnan(luck).all() else luck)


@np.errstate(all="ignore")
def _is_rounding(form: Form, sample: Sample, theta: Array) -> Mask:
    """Whether a curve hangs on its constants' last digits. The steps that rounding makes can match counts."""
    nudged = theta * (1 + _LAST_DIGITS * np.arange(1, theta.shape[1] + 1))
    before, after = (form.predict(sample.X, sample.each(each)) for each in (theta, nudged))
    return sample.sums(np.abs(after - before)) > 0.01 * sample.sums(np.abs(before))


def _fits_of(outcomes: Sequence[Outcome], model: Model) -> Fits:
    nothing = Fits.none(1, len(model.form.constants))
    return Fits.joined([nothing if each.failure else each.fit or nothing for each in outcomes])


def _constrain(job: Job, group: Group, fit: Fitter) -> None:
    if job.scorer.constrain is None:
        return
    theta = fit.last.theta[0].copy() if fit.last else fit(job.bound, group).theta
    allowed = job.scorer.constrain(job.bound(group, theta), Gate(group, job.bound, theta, fit.rng))
    if allowed is None or np.ndim(allowed):
        raise Misdefined.returning(job.scorer.constrain, allowed, "True or False")
    if not allowed:
        raise GroupFailure("constrain() refused the fit")


def _score_share(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    with plug_ins_running():
        return [outcome for share in shares_of(job, cases) for outcome in _score_together(job, share)]


def _in_processes(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    """Loky ships functions that were defined in a notebook, and keeps its processes for the next form."""
    from loky import get_reusable_executor

    size = math.ceil(len(cases) / (_SHARES_PER_PROCESS * job.effort.jobs))
    shares = [cases[first : first + size] for first in range(0, len(cases), size)]
    pool = get_reusable_executor(job.effort.jobs)
    try:
        return [outcome for share in pool.map(partial(_score_share, job), shares) for outcome in share]
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
