"""A model whose constants are drawn from a population, as a submission."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import chdtrc

from wheeler.data import Dataset
from wheeler.data.attributes import attributes_of
from wheeler.errors import InputError
from wheeler.evaluation.job import not_finite
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.scores import LossScore
from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.population.cohort import FINE, Cohort, PopulationFit
from wheeler.fitting.population.search import fit_population, members
from wheeler.forms import Array, Form
from wheeler.forms.form import count_frequencies
from wheeler.forms.system import Smooth
from wheeler.inference.covariates import Selection, select_covariates
from wheeler.inference.flags import flags_of
from wheeler.inference.goodness import lack_of_fit
from wheeler.inference.learning import Unknown
from wheeler.inference.population import estimate_of, uncertainty_of
from wheeler.inference.population_noise import pattern_in, with_learnt_noise
from wheeler.inference.uncertainty import Uncertainty
from wheeler.models.model import Model, Role
from wheeler.models.population import FEWEST_GROUPS, Attributes, PopulationEstimate, Term, as_words
from wheeler.models.sample import Sample
from wheeler.models.scatter import Scatter
from wheeler.runs.submission import Submission


@np.errstate(all="ignore")
def evaluate_population(
    model: Model,
    data: Dataset,
    sample: Sample,
    scorer: Scorer,
    effort: Effort,
    starts: Array | None,
    unknown: Unknown,
) -> Submission:
    if not (scorer.is_batched and isinstance(model.form, Smooth)):
        raise InputError(
            "--population needs a formula and a likelihood: the scorer default, even, mse, relative, robust, "
            "poisson or chi2, with no plug-ins and no other optimizer."
        )
    if len(sample) < FEWEST_GROUPS:
        remedy = "Leave it out, and each stands alone." if data.group_by else "Name them with --group-by."
        raise InputError(
            f"--population needs {FEWEST_GROUPS} groups or more, and the data has {len(sample)}. {remedy}"
        )
    if not model.having(Role.DRAWN).any():
        raise InputError("--population needs a constant that is neither shared nor fixed.")
    attributes = attributes_of(data, model.covariates)
    fit = fit_population(model, sample, effort, starts, partial(with_learnt_noise, unknown=unknown))
    fit = replace(fit, cohort=replace(fit.cohort, attributes=attributes))
    selection = select_covariates(fit) if attributes and fit.found.any() else Selection(fit)
    fitted = population_submission(selection.fit, estimate_of(selection), data, scorer, effort)
    return replace(fitted, misses=Unknown.KIND in unknown and bool(pattern_in(selection.fit).misses))


@np.errstate(all="ignore")
def new_members(
    estimate: PopulationEstimate, model: Model, data: Dataset, sample: Sample, scorer: Scorer, effort: Effort
) -> Submission:
    """Fit groups that are new to a population. They draw on it, and do not change it."""
    attributes = attributes_of(data, estimate.population.columns)
    for term in estimate.population.terms:
        _check_known(term, attributes, data.labels)
    cohort = Cohort.of(model, sample, attributes)
    fit = members(cohort, estimate.population, effort).conditional(FINE)
    return population_submission(fit, estimate, data, scorer, effort)


def _check_known(term: Term, attributes: Attributes, labels: tuple[str, ...]) -> None:
    """Refuse a new group's covariate if it is of a kind that the fit has not seen. It may be missing."""
    words = as_words(attributes[term.column])
    is_numeric = term.shape == "level" or attributes[term.column].dtype == float
    for index in np.flatnonzero((words != "") & (np.isnan(term.values(attributes)) if is_numeric else True)):
        wanted = {"power": "a positive number", "slope": "a number"}.get(term.shape)
        wanted = wanted or f"one of {', '.join(sorted([*term.others, str(term.level)]))}"
        raise InputError(
            f"In the group {labels[index]!r}, {term.column} is {words[index]!r:.40}. It must be {wanted}. "
            "If it is not known, leave it empty."
        )


def population_submission(
    fit: PopulationFit, estimate: PopulationEstimate, data: Dataset, scorer: Scorer, effort: Effort
) -> Submission:
    model, sample, form = fit.cohort.model, fit.cohort.sample, fit.cohort.model.form
    assert isinstance(form, Smooth) and isinstance(scorer.score, LossScore)
    uncertainty, plain = uncertainty_of(fit, estimate), model.noise.but(tails=None)
    loss = np.where(fit.found, Scatter(plain, sample, fit.predicted, 0).loss, np.inf)
    fits = replace(
        Fits.of(fit.theta, loss, sample.sizes, fit.mixed.gram),
        converged=np.full(len(sample), fit.converged),
        unfinished=fit.is_unlikely,
        pressed=fit.cohort.feasible.pressed(fit.theta),
    )
    statistics, overall = _goodness(fit, uncertainty)
    return Submission(
        expression=form.expression,
        constants=form.constants,
        shared=form.shared,
        fixed=tuple(model.fixed),
        noise=model.noise,
        population=estimate if fit.found.any() else None,
        complexity=form.complexity,
        frequencies=count_frequencies(form.graph, form.shared) if isinstance(form, Form) else 0,
        labels=data.labels,
        rows=sample.sizes,
        censored=None if sample.censored is None else sample.sizes - sample.measured,
        theta=fit.theta,
        errors=uncertainty.errors,
        scores=np.where(fit.found, scorer.score.of_losses(loss, sample, plain, 0), np.nan) + 0.0,
        losses=np.where(fit.found, loss, np.nan),
        statistics=statistics,
        overall=overall,
        failures=dict.fromkeys(np.flatnonzero(~fit.found).tolist(), not_finite(model, effort)),
        flags=flags_of(model, fits, uncertainty.errors, {}),
    )


def _goodness(fit: PopulationFit, uncertainty: Uncertainty) -> tuple[dict[str, Array], dict[str, float]]:
    """By group, where it has rows to spare, and over all. There R² is of the variation among all rows."""
    sample, noise, found = fit.cohort.sample, fit.cohort.model.noise, fit.found
    if not found.any():
        return {}, {}
    squares = sample.sums(sample.weights * sample.is_measured * (sample.y - fit.predicted) ** 2)
    weighted = fit.mixed.gram[:, -1, -1]
    spare = np.where(found & (sample.measured > fit.population.is_drawn.sum()), uncertainty.spare, np.nan)
    total = np.where(sample.is_flat | np.isnan(spare), np.nan, sample.total)
    statistics = {"df": spare, "residual_sd": np.sqrt(squares / spare), "r2": 1 - squares / total}
    freedom = uncertainty.spare.sum()
    overall = {
        "df": freedom,
        "residual_sd": np.sqrt(squares[found].sum() / freedom),
        "r2": 1 - squares[found].sum() / sample.take(np.flatnonzero(found)).pooled().total[0],
        "noise_level": np.sqrt(np.median(uncertainty.variance)),
        "log_likelihood": fit.merit()[1],
        "parameters": fit.parameters,
    }
    if noise.is_known:
        overall |= {"chi2": weighted.sum(), "chi2_p": chdtrc(freedom, weighted.sum())}
    if sample.replicates is not None and sample.censored is None and not (noise.tails or noise.drift):
        overall["lack_of_fit_p"] = lack_of_fit(
            sample, fit.weighting.weights, np.where(found, weighted, np.nan), uncertainty.spare, True
        )[1]
    return statistics, {name: float(value) for name, value in overall.items()}
