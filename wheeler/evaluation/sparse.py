"""Forms as populations, for a search on groups that are too small to stand alone."""

from dataclasses import replace

import numpy as np

from wheeler.data import Dataset
from wheeler.evaluation.population import population_submission
from wheeler.evaluation.scorer import Scorer
from wheeler.fitting.effort import Effort
from wheeler.fitting.population.search import fit_population
from wheeler.forms import Array
from wheeler.inference.covariates import Selection
from wheeler.inference.population import estimate_of
from wheeler.models.model import Model
from wheeler.models.sample import Sample
from wheeler.runs.submission import Submission


@np.errstate(all="ignore")
def as_population(
    model: Model, data: Dataset, sample: Sample, scorer: Scorer, effort: Effort, starts: Array | None
) -> Submission:
    """Fit a form as a population. A group's score is from its marginal likelihood."""
    if starts is not None and not effort.exacting and np.isfinite(starts).all():
        effort = replace(effort, draws=0)
    null = _log_likelihood(sample.pooled().total.sum(), sample)
    rival = -np.inf if effort.exacting else null.sum() + effort.needed
    fit = fit_population(replace(model, population=True), sample, effort, starts, rival=rival)
    fitted = population_submission(fit, estimate_of(Selection(fit)), data, scorer, effort)
    return replace(fitted, scores=(fit.log_likelihood - null) / sample.sizes)


def without_population(fitted: Submission, sample: Sample) -> Submission:
    """Score a form that has no constants on the same footing. A program that has some fails."""
    if fitted.constants:
        reason = "these groups are too small to stand alone, and a population needs a formula"
        return replace(
            fitted, scores=fitted.scores * np.nan, failures=dict.fromkeys(range(len(sample)), reason)
        )
    null = _log_likelihood(sample.pooled().total.sum(), sample)
    gain = _log_likelihood(np.nansum(fitted.losses), sample) - null
    return replace(fitted, scores=np.where(fitted.failed, np.nan, gain / sample.sizes))


def _log_likelihood(squares: float, sample: Sample) -> Array:
    """Each group's part, by its rows, of that of Gaussian noise with this sum of squares in all."""
    variance = max(squares, 1e-14 * sample.scale.sum()) / len(sample.y)
    return (sample.sums(np.log(sample.weights)) - sample.sizes * (1 + np.log(2 * np.pi * variance))) / 2
