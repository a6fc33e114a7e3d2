"""One form, group by group, through a scorer's own Python."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.evaluation.faults import GroupFailure, Misdefined, describe, number_from, plug_ins_running
from wheeler.evaluation.fitter import Fitter
from wheeler.evaluation.job import Case, Job
from wheeler.evaluation.record import Scored
from wheeler.fitting.fits import Fits
from wheeler.fitting.optimizers import NEVER_MOVED
from wheeler.forms import Array
from wheeler.models.model import Model

_WORTH_PROCESSES = 3.0  # Seconds of work. Starting them takes about half as long.
_SHARES_PER_PROCESS = 8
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


@dataclass(frozen=True, slots=True)
class Gate:
    """The `ctx` of `constrain(pred, ctx)`."""

    group: Group
    form: BoundForm
    theta: Array
    rng: np.random.Generator


def score_groups(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    """In this process for as long as what remains would not repay starting others."""
    with plug_ins_running():
        outcomes = [score_group(job, cases[0])]  # Not timed, since it pays for imports too.
        began = time.perf_counter()
        for done in range(1, len(cases)):
            outcomes.append(score_group(job, cases[done]))
            left = len(cases) - len(outcomes)
            seconds_left = (time.perf_counter() - began) / done * left
            if job.effort.jobs > 1 and left > 1 and seconds_left > _WORTH_PROCESSES:
                return outcomes + _in_processes(job, cases[-left:])
    return outcomes


def score_group(job: Job, case: Case) -> Outcome:
    job.effort.check_time()
    fit = Fitter(job, case)
    try:
        if not math.isfinite(score := number_from(job.scorer.score, job.bound, case.group, fit)):
            raise GroupFailure(f"score() returned {score}")
        _constrain(job, case.group, fit)
    except GroupFailure as failure:
        return Outcome(fit=fit.last, failure=str(failure) or "the scorer refused it", notes=fit.notes)
    except (Exception, SystemExit) as error:
        job.effort.check_time()
        return Outcome(failure=describe(error), raised=True)
    return Outcome(score, fit.last, fit.was_plain, notes=fit.notes)


def gathered(outcomes: Sequence[Outcome], model: Model) -> Scored:
    nothing = Fits.none(1, len(model.form.constants))
    fits = Fits.joined([nothing if each.failure else each.fit or nothing for each in outcomes])
    scored = [each for each in outcomes if not each.failure]
    notes = dict.fromkeys(note for each in outcomes for note in each.notes)
    if not all(NEVER_MOVED in each.notes for each in scored):
        notes.pop(NEVER_MOVED, None)
    if scored and not fits.found.any():
        notes[_NO_FIT] = None
    failures = {index: each.failure for index, each in enumerate(outcomes) if each.failure}
    noise = model.noise if scored and all(each.was_plain for each in scored) else None
    return Scored(fits, np.array([each.score for each in outcomes]), failures, noise, tuple(notes))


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
        return [score_group(job, case) for case in cases]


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
