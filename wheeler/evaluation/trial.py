"""One form, group by group, through a scorer's own Python."""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial

import numpy as np

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.evaluation.faults import GroupFailure, Misdefined, describe, kind_of, number_from
from wheeler.evaluation.fitter import Fitter
from wheeler.evaluation.job import Case, Job
from wheeler.fitting.single import Solution
from wheeler.forms import Array

_WORTH_PROCESSES = 3.0  # Seconds of work. Starting them takes about half as long.
_SHARES_PER_PROCESS = 8


@dataclass(frozen=True, slots=True)
class Outcome:
    score: float = math.nan
    solution: Solution | None = None  # The last fit, if there was one.
    observations: int = 0  # In that fit.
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


@contextmanager
def plug_ins_running() -> Iterator[None]:
    """Wild forms overflow as a matter of course, and standard output is for results."""
    with np.errstate(all="ignore"), redirect_stdout(sys.stderr):
        yield


def score_groups(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    """In this process for as long as what remains would not repay starting others."""
    with plug_ins_running():
        outcomes = [score_group(job, cases[0])]  # Not timed, since it pays for imports too.
        began = time.perf_counter()
        for done in range(1, len(cases)):
            outcomes.append(score_group(job, cases[done]))
            left = len(cases) - len(outcomes)
            if (
                job.strategy.jobs > 1
                and left > 1
                and (time.perf_counter() - began) / done * left > _WORTH_PROCESSES
            ):
                return outcomes + _in_processes(job, cases[-left:])
    return outcomes


def score_group(job: Job, case: Case) -> Outcome:
    job.check_time()
    fit = Fitter(job, case)
    try:
        if not math.isfinite(score := number_from(job.scorer.score, job.bound, case.group, fit)):
            raise GroupFailure(f"score() returned {score}")
        _constrain(job, case.group, fit)
    except GroupFailure as failure:
        return Outcome(solution=fit.last, failure=str(failure) or "the scorer refused it", notes=fit.notes)
    except (Exception, SystemExit) as error:
        job.check_time()
        return Outcome(failure=describe(error), raised=True)
    return Outcome(score, fit.last, fit.observations, notes=fit.notes)


def _constrain(job: Job, group: Group, fit: Fitter) -> None:
    if job.scorer.constrain is None:
        return
    theta = fit.last.theta.copy() if fit.last else fit(job.bound, group).theta
    allowed = job.scorer.constrain(job.bound(group, theta), Gate(group, job.bound, theta, fit.rng))
    if allowed is None or np.ndim(allowed):
        raise Misdefined(job.scorer.constrain, f"it must return True or False, not {kind_of(allowed)}")
    if not allowed:
        raise GroupFailure("constrain() refused the fit")


def _score_share(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    with plug_ins_running():
        return [score_group(job, case) for case in cases]


def _in_processes(job: Job, cases: Sequence[Case]) -> list[Outcome]:
    """Loky ships functions that were defined in a notebook, and keeps its processes for the next form."""
    from loky import get_reusable_executor

    size = math.ceil(len(cases) / (_SHARES_PER_PROCESS * job.strategy.jobs))
    shares = [cases[first : first + size] for first in range(0, len(cases), size)]
    pool = get_reusable_executor(job.strategy.jobs)
    try:
        return [outcome for share in pool.map(partial(_score_share, job), shares) for outcome in share]
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
