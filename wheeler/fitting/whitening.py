"""Rows with drifting noise, made independent."""

from functools import lru_cache

import numpy as np

from wheeler.forms import Array
from wheeler.models.noise import Drift
from wheeler.models.sample import Indices, Sample


def whitened_gram(sample: Sample, drift: Drift, columns: Array) -> Array:
    """By group: A' inv(R) A, with A its part of the columns and R its rows' correlations."""
    from scipy.linalg.lapack import dtbtrs

    order, carried, factor = _whitener(sample, drift)
    is_finite = np.isfinite(sample.sums(columns.sum(axis=1)))
    columns = np.where(sample.each(is_finite)[:, None], columns, 0.0)[order]
    white, _ = dtbtrs(factor, columns - carried[:, None] * np.roll(columns, 1, axis=0), uplo="L")
    gram = np.stack([sample.sums(white * column[:, None]) for column in white.T], axis=1)
    return np.where(is_finite[:, None, None], gram, np.nan)


def log_determinant(sample: Sample, drift: Drift | None) -> Array:
    """By group: of its rows' correlations."""
    return 2 * sample.sums(np.log(_whitener(sample, drift)[2][0])) if drift else np.zeros(len(sample))


@lru_cache(maxsize=4)
def _whitener(sample: Sample, drift: Drift) -> tuple[Indices, Array, Array]:
    """The rows' order, how much of each carries over, and the Cholesky factor of what is then left.

    Each residual less `correlation` times the one before has a tridiagonal covariance.
    """
    from scipy.linalg import cholesky_banded

    order, linked = sample.sequence(drift.along)
    carried, independent = drift.correlation * linked, 1 - drift.share
    variance = drift.share * (1 - carried**2) + independent * (1 + carried**2)
    return (
        order,
        np.asarray(carried, float),
        cholesky_banded([variance, np.roll(-independent * carried, -1)], lower=True),
    )
