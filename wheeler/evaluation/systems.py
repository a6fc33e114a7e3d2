"""What a system of differential equations needs before it is fitted like any form, and after."""

from dataclasses import replace

import numpy as np

from wheeler.data import Dataset
from wheeler.data.courses import COURSE
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.effort import Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.multistart import typical
from wheeler.forms import Array, Form
from wheeler.forms.graph import ZERO, variable
from wheeler.forms.system import System
from wheeler.inference.learning import Unknown
from wheeler.models.model import Model
from wheeler.models.noise import EVEN, Noise, Series
from wheeler.models.sample import Sample
from wheeler.models.series import in_units
from wheeler.runs.submission import Submission
from wheeler.runs.systems import Sides

_TRIAL_GROUPS, _ROUNDS = 8, 4
_LEAST_SPREAD = 1e-6  # Of a series' size. Below it, residuals are the integrator's.
_SETTLED = 0.1  # A change in the logarithm of one spread against another.


def at_rest(data: Dataset) -> System:
    """The system in which nothing changes, which every other is measured against."""
    timing = data.schema.timing
    assert timing
    measured = {state: variable(state) for state in timing.measured}
    return System(dict.fromkeys(measured, ZERO), measured, {}, (data.symbols[0], *timing.drivers))


def lacks_levels(noise: Noise, scorer: Scorer, sample: Sample) -> bool:
    """Whether it is for the fit to find how the series' noise compares. Plain least squares has one level."""
    is_free = Unknown.LEVELS in scorer.unknown and scorer.is_batched and not scorer.noise.counts
    return is_free and not noise.series and sample.series is not None and sample.precision is None


def by_size(noise: Noise, sample: Sample) -> Noise:
    """With each series' noise in proportion to its size: a guess that needs no fit."""
    assert sample.series is not None
    sizes = np.sqrt(np.bincount(sample.series, sample.y**2) / np.bincount(sample.series).clip(1))
    return noise.but(series=tuple(Series(size or 1.0, 1.0) for size in sizes.tolist()))


@np.errstate(all="ignore")
def balanced(
    model: Model, sample: Sample, effort: Effort, starts: Array | None
) -> tuple[Noise, Array | None]:
    """The noise with each series' level, as some groups' residuals show it; and starts from their fits."""
    assert isinstance(model.form, System)
    noise, some = by_size(model.noise, sample), sample.representatives(_TRIAL_GROUPS)
    system, trial, theta = (
        replace(model.form, shared=()),
        sample.take(some),
        None if starts is None else starts[some],
    )
    assert trial.series is not None
    count, size, light = len(noise.series), len(system.constants), replace(effort, hurried=True)
    for _ in range(_ROUNDS):
        form, rows = in_units(system, trial, noise)
        theta = fit(Model(form, EVEN, model.on(some).fixed, model.bounds), rows, light, theta).theta
        squares = (rows.y - form.predict(rows.X, rows.each(theta))) ** 2
        is_known, groups = np.isfinite(squares), np.isfinite(theta).all(axis=1).sum()
        sums, counts = (
            np.bincount(trial.series[is_known], each, count) for each in (squares[is_known], None)
        )
        if counts.sum() <= groups * size:
            break
        # The constants could meet every row of a short series, so its level leans on that of all.
        borrowed = (2 * size * groups - counts).clip(0)
        spreads = np.sqrt((sums + borrowed * sums.sum() / counts.sum()) / (counts + borrowed)).clip(
            _LEAST_SPREAD
        )
        change = np.ptp(np.log(spreads / [each.spread for each in noise.series]))
        spreads /= np.exp(np.log(spreads).mean())
        noise = noise.but(
            series=tuple(Series(each.size, s) for each, s in zip(noise.series, spreads.tolist(), strict=True))
        )
        light = replace(light, draws=0, keep_branch=True)
        if change < _SETTLED:
            break
    if starts is None and theta is not None:
        is_start = np.isin(system.constants, Sides.of(system).fitted_starts)
        starts = np.tile(np.where(is_start, np.nan, typical(theta)), (len(sample), 1))
        starts[some] = theta
    return noise, starts


def with_system(fitted: Submission, system: System, sample: Sample) -> Submission:
    """The submission with its equations, and each group's starts."""
    assert system.flow
    knots, spans = system.flow.knots(system)
    first = knots[spans[sample.X[sample.offsets[:-1], COURSE].astype(int), 0], : len(system.inputs)]
    initial = {
        state: Form(start, system.inputs, order=system.constants).predict(first, fitted.theta)
        for state, start in system.starts.items()
    }
    return replace(fitted, sides=Sides.of(system), initial=initial)
