"""A fit, linearised on some of its groups, so that many noise models can be weighed without refitting.

The measure is the restricted likelihood (REML), with a noise level for each group. Unlike the plain
likelihood, it allows for the residuals being smallest where the constants have the most say.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import Smooth
from wheeler.models.model import Model, Role
from wheeler.models.sample import Mask, Sample

_MOST_ROWS = 2_000  # Of a group.


@dataclass(frozen=True, eq=False)
class Linearised:
    """Some groups' Jacobians and residuals, as (groups, rows) arrays that are padded with zeros.

    The weights that its methods take may have a first axis of candidates.
    """

    columns: Array  # The Jacobian of the groups' own constants and then the residuals, over sigma.
    is_real: Mask
    predicted: Array
    key: Array  # What the rows are in order of.

    @classmethod
    def of(cls, model: Model, sample: Sample, theta: Array, key: Array, *, consecutive: bool) -> "Linearised":
        """Of a long group it takes a stretch of `consecutive` rows, or else rows from all along the key."""
        assert isinstance(model.form, Smooth)
        sizes = sample.sizes[:, None]
        length = int(min(sizes.max(), max(4 * np.median(sizes), 50), _MOST_ROWS))
        is_real = np.arange(length) < sizes
        places = np.arange(length) * (1 if consecutive else np.maximum(sizes / length, 1))
        chosen = sample.offsets[:-1, None] + places.astype(int) * is_real
        rows = sample.sorted_rows(key, chosen)[chosen]
        X, each_row = sample.X[rows.ravel()], theta.repeat(length, axis=0)
        predicted = model.form.predict(X, each_row).reshape(rows.shape)
        jacobian = jacobian_at(model.form, X, each_row)[:, model.having(Role.OWN)]
        columns = np.dstack([jacobian.reshape(*rows.shape, -1), sample.y[rows] - predicted])
        if not consecutive:  # Where a curve is zero by design, it has no signal to measure the noise by.
            is_real &= predicted != 0
        columns *= (np.sqrt(sample.weights[rows]) * is_real)[:, :, None]
        columns /= np.abs(columns).max(axis=1, keepdims=True).clip(1e-300)
        return cls(columns, is_real, predicted, key[rows])

    def weighted(self, weights: Array) -> "Linearised":
        return replace(self, columns=self.columns * np.sqrt(weights)[:, :, None])

    def with_trends(self, count: int) -> "Linearised":
        """The fit with cosines of the key as further columns, for up to half of a group's spare rows."""
        steps = np.cumsum(np.diff(self.key, prepend=self.key[:, :1]) > 0, axis=1)  # Replicates share a step.
        places = (steps + 0.5) / (steps.max(axis=1, keepdims=True) + 1)
        trends = np.cos(np.pi * places[:, :, None] * np.arange(count)) * self.is_real[:, :, None]
        trends *= np.arange(count) < self.spare[:, None, None] // 2
        return replace(self, columns=np.dstack([self.columns[:, :, :-1], trends, self.columns[:, :, -1:]]))

    @cached_property
    def _swept(self) -> tuple[Array, Mask]:
        return eliminate(self.columns.mT @ self.columns, range(self.columns.shape[2] - 1))

    @property
    def independent(self) -> Mask:
        """By group: which columns are linearly independent of those before them."""
        return ~self._swept[1]

    @cached_property
    def spare(self) -> Array:
        return self.is_real.sum(axis=1) - self.independent.sum(axis=1) + 1

    @cached_property
    def residuals(self) -> Array:
        """The residuals that the best linear step would leave."""
        step = self._swept[0][:, :-1, -1:] * self.independent[:, :-1, None]
        return self.columns[:, :, -1] - (self.columns[:, :, :-1] @ step)[:, :, 0]

    @cached_property
    def squares(self) -> Array:
        return (self.residuals**2).sum(axis=1).clip(1e-300)

    def hat(self, lag: int = 0) -> Array:
        """A diagonal of the hat matrix. The main one holds the rows' leverages."""
        jacobian = self.columns[:, :, :-1] * self.independent[:, None, :-1]
        rows = jacobian.shape[1]
        return -np.einsum(
            "grk,grk->gr", jacobian[:, lag:] @ self._swept[0][:, :-1, :-1], jacobian[:, : rows - lag]
        )

    def restricted(self, weights: Array) -> Array:
        """Each group's restricted log-likelihood, if these weights are in proportion to 1/variance."""
        gram = (self.columns.mT * weights[..., None, :]) @ self.columns
        log_weights = np.log(weights, where=self.is_real, out=np.zeros_like(weights))
        return self.solved(gram)[0] + log_weights.sum(axis=-1) / 2

    def solved(self, gram: Array) -> tuple[Array, Array]:
        """From whitened normal equations: the restricted log-likelihood, and the log of the RSS."""
        kept = self.independent
        gram = np.where(kept[:, :, None] & kept[:, None, :], gram, np.eye(kept.shape[1]))
        of_jacobian = np.linalg.slogdet(gram[..., :-1, :-1])[1]
        log_squares = np.where(self.spare > 0, np.linalg.slogdet(gram)[1] - of_jacobian, 0.0)
        return -(self.spare * log_squares + of_jacobian) / 2, log_squares

    def whitened(self, correlation: Array, share: Array) -> tuple[Array, Array]:
        """For each candidate drift: each group's normal equations, and half the log-determinant of the noise.

        A Kalman filter turns each column into its innovations. Its gains are the same for every group.
        """
        rho, share = correlation[:, None, None], share[:, None, None]
        innovations = np.empty((self.columns.shape[1], len(rho), *self.columns[:, 0].shape))
        variances = np.empty(innovations.shape[:2])
        state, state_variance = np.zeros(innovations.shape[1:]), share
        for row, values in enumerate(self.columns.transpose(1, 0, 2)):
            variance, error = state_variance + 1 - share, values - state
            innovations[row], variances[row] = error / np.sqrt(variance), variance[:, 0, 0]
            state = rho * (state + state_variance / variance * error)
            state_variance = rho**2 * state_variance * (1 - state_variance / variance) + share * (1 - rho**2)
        columns = innovations.transpose(1, 2, 0, 3) * self.is_real[:, :, None]
        return columns.mT @ columns, np.log(variances).T @ self.is_real.T / 2
