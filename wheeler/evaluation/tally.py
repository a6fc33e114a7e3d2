"""Every group's result for one form, gathered into a submission."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wheeler.evaluation.squares import ROUNDING, is_flat
from wheeler.evaluation.trial import Outcome
from wheeler.fitting.engine import Fits, Strategy
from wheeler.fitting.optimizers import NEVER_MOVED
from wheeler.fitting.rows import Indices, Rows
from wheeler.fitting.single import Solution
from wheeler.forms import AnyForm, Array, Form
from wheeler.forms.form import count_frequencies
from wheeler.inference.uncertainty import Mask, Uncertainty
from wheeler.runs.submission import Likelihood, Submission

_NO_FIT = "score() never calls fit(), so there are no constants to report."


@dataclass(frozen=True)
class Tally:
    fits: Fits
    scores: Array  # NaN where a group failed.
    failures: Mapping[int, str]
    is_squares: Mask  # The group's last fit was by least squares, which gives standard errors.
    fitted_rows: Indices  # How many that fit used.
    observations: Indices  # How many the group has.
    notes: tuple[str, ...] = ()

    @classmethod
    def of_batch(cls, fits: Fits, scores: Array, sizes: Indices, reason: str) -> "Tally":
        fitted = np.isfinite(fits.loss)
        failures = dict.fromkeys(np.flatnonzero(~fitted).tolist(), reason)
        return cls(fits, np.where(fitted, scores, np.nan), failures, fitted, sizes, sizes)

    @classmethod
    def of_outcomes(cls, outcomes: Sequence[Outcome], size: int, observations: Indices) -> "Tally":
        nothing, no_gram = Solution(np.full(size, np.nan), np.nan), np.zeros((size + 1, size + 1))
        found = [nothing if each.failure else each.solution or nothing for each in outcomes]
        fits = Fits(
            theta=np.array([each.theta for each in found]),
            loss=np.array([each.loss for each in found]),
            gram=np.array([no_gram if each.gram is None else each.gram for each in found]),
            kurtosis=np.array([each.kurtosis for each in found]),
            converged=np.array([each.converged for each in found]),
            pole=np.array([each.pole for each in found]),
        )
        scored = [each for each in outcomes if not each.failure]
        said = dict.fromkeys(note for each in outcomes for note in each.notes)
        if not all(NEVER_MOVED in each.notes for each in scored):
            said.pop(NEVER_MOVED, None)
        if scored and not any(each.solution for each in scored):
            said[_NO_FIT] = None
        return cls(
            fits,
            np.array([each.score for each in outcomes]),
            {index: each.failure for index, each in enumerate(outcomes) if each.failure},
            np.array([each.gram is not None for each in found]),
            np.array([each.observations for each in outcomes]),
            observations,
            tuple(said),
        )

    def submission(
        self, form: AnyForm, labels: tuple[str, ...], rows: Rows, likelihood: Likelihood, strategy: Strategy
    ) -> Submission:
        fits, shared = self.fits, np.isin(form.constants, form.shared)
        squares = np.where(self.is_squares, fits.loss, np.inf)
        uncertainty = Uncertainty.of(fits.gram[:, :-1, :-1], squares, self.fitted_rows, shared)
        exact = np.zeros(len(rows), bool)
        if likelihood in ("gain", "squares"):
            is_level = is_flat(rows.total, rows.scale) & (squares <= 2 * rows.total)
            exact = (squares <= ROUNDING * rows.scale) | is_level
        telling = np.isfinite(fits.kurtosis) & (self.fitted_rows > (~shared).sum()) & ~exact
        telling &= self.is_squares & (squares > 1e-17 * rows.total)  # Rounding errors are not noise.
        return Submission(
            expression=form.expression,
            constants=form.constants,
            shared=form.shared,
            complexity=form.complexity,
            frequencies=count_frequencies(form.graph, form.shared) if isinstance(form, Form) else 0,
            kurtosis=_excess(fits.kurtosis[telling], self.fitted_rows[telling]),
            labels=labels,
            rows=self.observations,
            theta=fits.theta,
            errors=uncertainty.errors,
            scores=self.scores + 0.0,  # Minus a loss of zero is -0.0.
            losses=np.where(np.isnan(self.scores), np.nan, np.where(exact, 0.0, fits.loss)),
            failures=self.failures,
            flags=self._flags(form, uncertainty, strategy),
            source=getattr(form, "source", None),
            notes=self.notes,
        )

    def _flags(self, form: AnyForm, uncertainty: Uncertainty, strategy: Strategy) -> dict[int, list[str]]:
        fits = self.fits
        too_few = self.fitted_rows <= len(form.constants) - len(form.shared)
        undetermined = np.where(
            self.is_squares[:, None],
            uncertainty.undetermined | (uncertainty.freedom <= 0)[:, None],
            too_few[:, None],
        )
        conditions = {f"{name} undetermined": undetermined[:, j] for j, name in enumerate(form.constants)}
        for name, bounds in (strategy.bounds or {}).items():
            conditions[f"{name} on its bound"] = np.isin(fits.theta[:, form.constants.index(name)], bounds)
        conditions |= {"not converged": ~fits.converged, "pole among the rows": fits.pole}
        flags, fitted = defaultdict(list), np.isfinite(fits.loss)
        for flag, groups in conditions.items():
            for index in np.flatnonzero(groups & fitted).tolist():
                flags[index].append(flag)
        return dict(flags)


def _excess(kurtosis: Array, sizes: Indices) -> float:
    """The residuals' kurtosis over what as many Gaussian values would show."""
    return float(np.average(kurtosis * (sizes + 2) / (3 * sizes), weights=sizes)) if len(sizes) else np.nan
