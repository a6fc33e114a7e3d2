"""Every group's fit and score, gathered into a submission with errors, statistics and flags."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wheeler.fitting.branches import other_branch
from wheeler.fitting.fits import Fits
from wheeler.forms import Array, Form
from wheeler.forms.form import count_frequencies
from wheeler.forms.system import Smooth
from wheeler.inference import flags
from wheeler.inference.goodness import goodness
from wheeler.inference.uncertainty import Information, Uncertainty
from wheeler.models.ignored import NOTHING, Ignored
from wheeler.models.model import Model, Role
from wheeler.models.noise import Noise
from wheeler.models.sample import ROUNDING, Indices, Sample
from wheeler.models.scatter import Scatter, magnification
from wheeler.runs.submission import Output, Scoring, Submission


@dataclass(frozen=True)
class Scored:
    """What a scorer made of one model."""

    fits: Fits
    scores: Array  # NaN where a group failed.
    failures: Mapping[int, str]
    noise: Noise | None  # None if the fits were by a loss or weights of the scorer's own.
    notes: tuple[str, ...] = ()
    luck: Array | None = None  # By how much a needless constant would lower each group's loss.
    support: Array | None = None  # For spike trains: the log-likelihood of each one's counts.
    ignored: Ignored = NOTHING
    output: Output = "target"

    @property
    def scoring(self) -> Scoring | None:
        """All that for the log, over the groups that did not fail."""
        luck = support = math.nan
        if self.luck is not None:
            known = np.isfinite(self.luck + self.scores)
            luck = self.luck[known].sum() / np.abs(self.fits.loss[known]).sum()
        if self.support is not None and (known := np.isfinite(self.support + self.scores)).any():
            support = self.support[known].mean()
        numbers = {
            "luck": luck if 0 < luck < math.inf else None,
            "support": None if np.isnan(support) else support,
        }
        given = {name: float(value) for name, value in numbers.items() if value is not None}
        scoring = Scoring(output=self.output, ignored=self.ignored, **given)
        return None if scoring == Scoring() else scoring


@np.errstate(all="ignore")
def submission_of(
    model: Model,
    scored: Scored,
    sample: Sample,
    labels: tuple[str, ...],
    rows: Indices,
    *,
    exacting: bool,
    is_final: bool = True,
) -> Submission:
    """`rows` counts the values that each group's predictions are compared with.

    A fit that is not final is one of a search's many, and is spared the flags that are dear to find.
    """
    model, form, fits = (
        replace(model, noise=scored.noise or model.noise.but(levels=None)),
        model.form,
        scored.fits,
    )
    own, squares = int(model.having(Role.OWN).sum()), fits.squares
    information, scatter = Information(fits.gram[:, :-1, :-1], squares, fits.observations, fits.units), None
    is_plain = model.noise.is_even and not model.noise.drift and sample.censored is None
    if scored.noise and isinstance(form, Smooth) and not is_plain:
        scatter = Scatter.of(model, sample, form.predict(sample.X, sample.each(fits.theta)))
        information = Information.of(form, fits.theta, scatter) if model.noise.drift else information
    uncertainty = Uncertainty.of(model, information)
    errors, cautions = uncertainty.errors, {}
    is_judged = scored.noise and (scatter or scored.noise.is_even)
    statistics, overall = goodness(model, sample, squares, uncertainty, scatter) if is_judged else ({}, {})
    if isinstance(form, Form) and is_final:
        cautions = flags.beyond_the_data(form, sample, fits.theta, errors)
        if scored.noise and exacting and not model.noise.drift:
            weighted = scatter.working if scatter else sample
            cautions = flags.understated(model, weighted, fits, errors, uncertainty.variance) | cautions

    loss = fits.loss * magnification(model.noise, sample)
    exact = (loss <= ROUNDING * sample.scale) | (sample.is_flat & (fits.loss <= 2 * sample.total))
    exact &= scored.noise is not None
    noisy = np.isfinite(fits.kurtosis) & (fits.observations > own) & ~exact & (loss > 1e-17 * sample.total)
    return Submission(
        expression=form.expression,
        constants=form.constants,
        shared=form.shared,
        fixed=tuple(name for name in model.fixed if name not in form.shared),
        noise=scored.noise,
        scoring=scored.scoring,
        complexity=form.complexity,
        frequencies=count_frequencies(form.graph, form.shared) if isinstance(form, Form) else 0,
        kurtosis=_excess(fits.kurtosis[noisy], fits.observations[noisy]),
        labels=labels,
        rows=rows,
        censored=None if sample.censored is None else sample.sizes - sample.measured,
        theta=fits.theta,
        errors=errors,
        scores=scored.scores + 0.0,  # Minus a loss of zero is -0.0.
        losses=np.where(np.isnan(scored.scores) | ~fits.found, np.nan, np.where(exact, 0.0, fits.loss)),
        statistics=statistics,
        overall=overall,
        failures=scored.failures,
        flags=flags.flags_of(model, fits, errors, cautions),
        source=getattr(form, "source", None),
        notes=scored.notes,
        other_branch=other_branch(model, sample, fits.theta, labels) if exacting and scored.noise else None,
    )


def _excess(kurtosis: Array, sizes: Indices) -> float:
    """The residuals' kurtosis over what as many Gaussian values would show."""
    return float(np.average(kurtosis * (sizes + 2) / (3 * sizes), weights=sizes)) if len(sizes) else np.nan
