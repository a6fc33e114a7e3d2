"""Scores one form on every group."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from wheeler.data import Dataset
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.squares import ROUNDING, is_flat, likelihood_gain
from wheeler.fitting.engine import Fits, Strategy, fit_groups
from wheeler.fitting.rows import Rows
from wheeler.fitting.shared import fit_shared
from wheeler.forms import Array, Form
from wheeler.forms.form import count_frequencies
from wheeler.runs.submission import Submission
from wheeler.uncertainty import Uncertainty


class Evaluator:
    def __init__(self, dataset: Dataset, scorer: Scorer):
        self.dataset = dataset
        self.scorer = scorer

    @cached_property
    def rows(self) -> Rows:
        data = self.dataset
        return Rows.pack(data.X, data.y, data.offsets, None if data.sigma is None else data.sigma**-2.0)

    @property
    def is_fast(self) -> bool:
        """Whether the engine does all the work, with no Python for each group."""
        return True

    @property
    def screen_rows(self) -> Rows | None:
        """A least-squares problem that stands in for the objective, or None if none can."""
        return self.rows

    def adapt(self, form: Form) -> Form:
        """The form as it is scored and logged. A scorer may add constants, such as a gain and an offset."""
        return form

    def on(self, dataset: Dataset) -> "Evaluator":
        """The same objective on other rows."""
        return Evaluator(dataset, self.scorer)

    def evaluate(self, form: Form, strategy: Strategy, starts: Array | None = None) -> Submission:
        rows = self.rows
        fits = (fit_shared if form.shared else fit_groups)(form, rows, strategy, starts)
        fitted = np.isfinite(fits.loss)
        shared = np.isin(form.constants, form.shared)
        uncertainty = Uncertainty.of(fits.gram[:, :-1, :-1], fits.loss, rows.sizes, shared)
        scores = likelihood_gain(fits.loss, rows.total, rows.scale)
        too_few = rows.sizes <= (~shared).sum()
        scores[too_few] = 0.0  # Passing through every point shows nothing.
        exact = (fits.loss <= ROUNDING * rows.scale) | (
            is_flat(rows.total, rows.scale) & (fits.loss <= 2 * rows.total)
        )
        reason = "not finite on every row" + ", or has a pole among them" * strategy.forbid_poles
        return Submission(
            expression=form.expression,
            constants=form.constants,
            shared=form.shared,
            complexity=form.complexity,
            frequencies=count_frequencies(form.graph, form.shared),
            kurtosis=_excess(fits.kurtosis, rows.sizes, fitted & ~exact & ~too_few & (scores < 20)),
            labels=self.dataset.labels,
            rows=rows.sizes,
            theta=fits.theta,
            errors=uncertainty.errors,
            scores=np.where(fitted, scores, np.nan),
            losses=np.where(fitted, np.where(exact, 0.0, fits.loss), np.nan),
            failures=dict.fromkeys(np.flatnonzero(~fitted).tolist(), reason),
            flags=_flags(form, fits, uncertainty, strategy),
        )

    def pooled_score(self, form: Form, strategy: Strategy) -> float:
        """The groups' mean score when all must share one theta."""
        theta = fit_groups(form, self.rows.pooled(), strategy).theta[0]
        data = self.dataset
        residuals = (form.predict(data.X, theta) - data.y) / (1.0 if data.sigma is None else data.sigma)
        loss = np.add.reduceat(residuals**2, data.offsets[:-1])
        return float(likelihood_gain(loss, self.rows.total, self.rows.scale).mean())


def _excess(kurtosis: Array, sizes: np.ndarray, telling: np.ndarray) -> float:
    """The residuals' kurtosis over what as many Gaussian values would show."""
    sizes = sizes[telling]
    return (
        float(np.average(kurtosis[telling] * (sizes + 2) / (3 * sizes), weights=sizes))
        if len(sizes)
        else np.nan
    )


def _flags(form: Form, fits: Fits, uncertainty: Uncertainty, strategy: Strategy) -> dict[int, list[str]]:
    undetermined = uncertainty.undetermined | (uncertainty.freedom <= 0)[:, None]
    conditions = {f"{name} undetermined": undetermined[:, j] for j, name in enumerate(form.constants)}
    for name, bounds in (strategy.bounds or {}).items():
        conditions[f"{name} on its bound"] = np.isin(fits.theta[:, form.constants.index(name)], bounds)
    conditions |= {"not converged": ~fits.converged, "pole among the rows": fits.pole}
    flags, fitted = defaultdict(list), np.isfinite(fits.loss)
    for flag, groups in conditions.items():
        for index in np.flatnonzero(groups & fitted).tolist():
            flags[index].append(flag)
    return dict(flags)
