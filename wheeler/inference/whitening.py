"""The likelihood of a fit under drifting noise, for weighing one form against another."""

from functools import lru_cache

import numpy as np

from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form
from wheeler.forms.jacobian import jacobian_at
from wheeler.models.model import Model, Role
from wheeler.models.noise import Drift
from wheeler.models.sample import Indices, Sample
from wheeler.models.scatter import Scatter


@np.errstate(all="ignore")
def share_not_drift(model: Model, sample: Sample, theta: Array) -> Array:
    """By group: the factor that turns a fit's loss into that of independent noise which is as likely.

    The residuals are whitened, and then take one linear step to the generalised least-squares fit. The
    constants themselves stay as they are, so that the curve stays on its points.
    """
    from scipy.linalg.lapack import dtbtrs

    assert isinstance(model.form, Form) and model.noise.drift
    order, carried, factor = _whitener(sample, model.noise.drift)
    own, each_row = model.having(Role.OWN), sample.each(theta)
    scatter = Scatter(model.noise, sample, model.form.predict(sample.X, each_row), int(own.sum()))
    columns = np.column_stack(
        [jacobian_at(model.form, sample.X, each_row)[:, own], sample.y - scatter.predicted]
    )
    columns = np.nan_to_num(columns * np.sqrt(scatter.weights)[:, None], posinf=0.0, neginf=0.0)[order]
    columns /= sample.each(np.maximum.reduceat(np.abs(columns), sample.offsets[:-1]).clip(1e-300))
    white, _ = dtbtrs(factor, columns - carried[:, None] * np.roll(columns, 1, axis=0), uplo="L")
    gram = np.stack([sample.sums(white * column[:, None]) for column in white.T], axis=1)
    left = eliminate(gram, range(own.sum()))[0][:, -1, -1]
    share = left / sample.sums(columns[:, -1] ** 2) * np.exp(2 * sample.means(np.log(factor[0])))
    return np.where((share > 0) & (scatter.spare > 0), share, 1.0)


@lru_cache(maxsize=4)
def _whitener(sample: Sample, drift: Drift) -> tuple[Indices, Array, Array]:
    """The rows' order, how much of each carries over, and the Cholesky factor of what is then left.

    Each residual less `correlation` times the one before has a tridiagonal covariance.
    """
    from scipy.linalg import cholesky_banded

    order, linked = sample.sequence(drift.along)
    carried, independent = drift.correlation * linked, 1 - drift.share
    variance = drift.share * (1 - carried**2) + independent * (1 + carried**2)
    return order, carried, cholesky_banded([variance, np.roll(-independent * carried, -1)], lower=True)
