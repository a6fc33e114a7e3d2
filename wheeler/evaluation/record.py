"""Every group's fit and score, gathered into a submission with errors and flags."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wheeler.fitting.fits import Fits
from wheeler.forms import Array, Form
from wheeler.forms.form import count_frequencies
from wheeler.inference.uncertainty import Uncertainty
from wheeler.models.model import Model, Role
from wheeler.models.noise import Noise
from wheeler.models.sample import ROUNDING, Indices, Mask, Sample
from wheeler.runs.submission import Submission


@dataclass(frozen=True)
class Scored:
    """What a scorer made of one model."""

    fits: Fits
    scores: Array  # NaN where a group failed.
    failures: Mapping[int, str]
    noise: Noise | None  # None if the fits were by a loss or weights of the scorer's own.
    notes: tuple[str, ...] = ()


def submission_of(
    model: Model, scored: Scored, sample: Sample, labels: tuple[str, ...], rows: Indices
) -> Submission:
    """`rows` counts the values that each group's predictions are compared with."""
    form, fits, squares = model.form, scored.fits, scored.fits.squares
    uncertainty = Uncertainty.of(model, fits.gram[:, :-1, :-1], squares, fits.observations)
    exact = (squares <= ROUNDING * sample.scale) | (sample.is_flat & (squares <= 2 * sample.total))
    exact &= scored.noise is not None
    spare = fits.observations > model.having(Role.OWN).sum()
    noisy = (
        np.isfinite(fits.kurtosis) & spare & ~exact & (squares > 1e-17 * sample.total)
    )  # Not mere rounding.
    return Submission(
        expression=form.expression,
        constants=form.constants,
        shared=form.shared,
        fixed=tuple(name for name in model.fixed if name not in form.shared),
        noise=scored.noise,
        complexity=form.complexity,
        frequencies=count_frequencies(form.graph, form.shared) if isinstance(form, Form) else 0,
        kurtosis=_excess(fits.kurtosis[noisy], fits.observations[noisy]),
        labels=labels,
        rows=rows,
        theta=fits.theta,
        errors=uncertainty.errors,
        scores=scored.scores + 0.0,  # Minus a loss of zero is -0.0.
        losses=np.where(np.isnan(scored.scores) | ~fits.found, np.nan, np.where(exact, 0.0, fits.loss)),
        failures=scored.failures,
        flags=_flags(model, fits, uncertainty, spare),
        source=getattr(form, "source", None),
        notes=scored.notes,
    )


def _flags(model: Model, fits: Fits, uncertainty: Uncertainty, spare: Mask) -> dict[int, list[str]]:
    names, by_squares = model.form.constants, np.isfinite(fits.squares)[:, None]
    undetermined = np.where(by_squares, np.isnan(uncertainty.errors), ~spare[:, None]) & ~model.having(
        Role.FIXED
    )
    conditions = {f"{name} undetermined": undetermined[:, j] for j, name in enumerate(names)}
    for name, bounds in model.bounds.items():
        conditions[f"{name} on its bound"] = np.isin(fits.theta[:, names.index(name)], bounds)
    conditions |= {"not converged": ~fits.converged, "pole among the rows": fits.pole}
    flags, found = defaultdict(list), fits.found
    for flag, groups in conditions.items():
        for index in np.flatnonzero(groups & found).tolist():
            flags[index].append(flag)
    return dict(flags)


def _excess(kurtosis: Array, sizes: Indices) -> float:
    """The residuals' kurtosis over what as many Gaussian values would show."""
    return float(np.average(kurtosis * (sizes + 2) / (3 * sizes), weights=sizes)) if len(sizes) else np.nan
