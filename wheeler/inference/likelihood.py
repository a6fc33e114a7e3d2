"""The likelihood of fits under one noise model, their information criteria, and tests between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, gammaln, xlogy

from wheeler.forms import Array
from wheeler.inference.curves import Curves
from wheeler.inference.whitening import share_not_drift
from wheeler.models.noise import Noise
from wheeler.models.sample import Indices, Sample
from wheeler.runs.submission import Submission

_SPARE = 3  # Rows beyond its constants that each group needs, for a level of its own to be estimated.


class Rival(NamedTuple):
    """A fit, and how many constants it truly has: `a*b*x` has one."""

    curves: Curves
    own: int
    shared: int

    @property
    def fitted(self) -> Submission:
        return self.curves.fitted


class Criteria(NamedTuple):
    """A fit's log-likelihood and information criteria."""

    log_likelihood: float
    parameters: float  # The noise's level counts.
    aic: float
    aicc: float  # NaN if there are too few rows.
    bic: float


class Test(NamedTuple):
    """An F test or a likelihood-ratio test."""

    statistic: float
    df: tuple[float, float | None]  # The statistic is F, or χ² where the second is None.
    p: float


@dataclass(frozen=True, eq=False)
class CommonLikelihood:
    """The likelihood of rival fits on equal terms: the same groups, and the same noise."""

    rivals: Sequence[Rival]
    whole: Sample
    groups: Indices
    noise: Noise
    levels_may_differ: bool

    @cached_property
    def sample(self) -> Sample:
        return self.whole.take(self.groups)

    @cached_property
    def has_own_levels(self) -> bool:
        """Whether each group has a noise level of its own. Otherwise there is one for all, or it is known."""
        fits = [rival.fitted for rival in self.rivals]
        if len(self.groups) == 1 or self.noise.is_known or self.noise.counts or fits[0].population:
            return False
        if all(fitted.shared for fitted in fits) and not self.noise.levels:
            return False
        return self.levels_may_differ and all(self._spare(rival).min() >= _SPARE for rival in self.rivals)

    @cached_property
    def dispersion(self) -> float:
        """What log-likelihoods are divided by, where counts scatter unlike Poisson's (QAIC)."""
        if not self.noise.counts or self.noise.is_known or self.rivals[0].fitted.population:
            return 1.0
        return min(self._losses(rival).sum() / self._spare(rival).sum().clip(1) for rival in self.rivals)

    @np.errstate(all="ignore")
    def criteria(self, rival: Rival) -> Criteria:
        rows, overall = self._pooled(self.sample.measured), rival.fitted.overall
        if rival.fitted.population:
            likelihood, counts = overall["log_likelihood"], np.array([overall["parameters"]])
        else:
            likelihood, counts = self._log_likelihood(rival), rows - self._pooled(self._spare(rival))
            counts = counts + (not self.noise.is_known)
        likelihood += self._change_of_scale(rival)
        # The noise's shape, such as a floor, is the same for all the rivals, and is left out of the count.
        count, deviance = round(counts.sum()), -2 * likelihood / self.dispersion
        few_rows = np.where(rows > counts + 1, 2 * counts * (counts + 1) / (rows - counts - 1), np.nan).sum()
        aic = deviance + 2 * count
        return Criteria(likelihood, count, aic, aic + few_rows, deviance + count * np.log(rows.sum()))

    @np.errstate(all="ignore")
    def test(self, smaller: Rival, larger: Rival) -> Test:
        """Whether the larger form's further constants earn their place."""
        less, more = self.criteria(smaller), self.criteria(larger)
        extra, spare = more.parameters - less.parameters, self._spare(larger)
        if self.has_own_levels:  # Each group's likelihood ratio, with Bartlett's correction for few rows.
            ratios = np.log(self._losses(smaller) / self._losses(larger))
            chi2 = float(np.sum((spare + extra / len(spare) / 2 - 1) * ratios))
        elif self.noise.is_known or larger.fitted.population:
            chi2 = 2 * (more.log_likelihood - less.log_likelihood) / self.dispersion
        else:
            gain = (self._losses(smaller).sum() / self._losses(larger).sum() - 1).clip(0)
            freedom = round(float(spare.sum()), 6)
            ratio = gain * freedom / extra
            return Test(ratio, (extra, freedom), fdtrc(extra, freedom, ratio))
        return Test(max(chi2, 0.0), (extra, None), chdtrc(extra, max(chi2, 0.0)))

    def _change_of_scale(self, rival: Rival) -> float:
        """The log-Jacobian that turns the likelihood of log(y), or the like, into that of y."""
        curves = rival.curves
        if not curves.transform:
            return 0.0
        rows = curves.sample.rows_of(self.groups)[self.sample.is_measured]
        return float(np.log(np.abs(curves.transform.slope(curves.data.y[rows]))).sum())

    def _spare(self, rival: Rival) -> Array:
        return self.sample.measured.astype(float) - rival.own - rival.shared / len(self.groups)

    def _pooled(self, by_group: np.ndarray) -> np.ndarray:
        """Sums over the groups that have one noise level."""
        return by_group if self.has_own_levels else by_group.sum(keepdims=True)

    def _losses(self, rival: Rival) -> Array:
        """Each group's loss, allowing for any drift."""
        curves, losses = rival.curves, rival.fitted.losses
        if self.noise.drift:
            losses = losses * share_not_drift(curves.model, curves.sample, curves.fitted.theta)
        return np.maximum(losses[self.groups], self.sample.least_loss)

    def _log_likelihood(self, rival: Rival) -> float:
        """A fit's loss is its deviance, or else the sum of squares of even noise that is as likely."""
        y, losses, tails = self.sample.y, self._losses(rival), self.noise.tails
        if self.noise.counts:
            return float(np.sum(xlogy(y, y) - y - gammaln(y + 1)) - losses.sum() / 2)
        weights = np.log(rival.curves.sample.take(self.groups).weights[self.sample.is_measured]).sum() / 2
        if self.noise.is_known:
            return float(weights - (self.sample.measured.sum() * np.log(2 * np.pi) + losses.sum()) / 2)
        per_row = -(np.log(2 * np.pi) + 1) / 2
        if tails:
            per_row = gammaln((tails + 1) / 2) - gammaln(tails / 2) - np.log(tails * np.pi) / 2
        rows = self._pooled(self.sample.measured)
        return float(weights + np.sum(rows * (per_row - np.log(self._pooled(losses) / rows) / 2)))
