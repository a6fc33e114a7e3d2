"""A last descent by SVD, for fits too ill-conditioned for the normal equations: a cubic in the year, say."""

import numpy as np

from wheeler.fitting.fits import Fits
from wheeler.fitting.rows import Rows
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form
from wheeler.forms.jacobian import jacobian_at

_PATIENCE = 3  # Groups in a row that gain nothing. Their constants are then redundant, and nothing will help.


def finish_by_svd(form: Form, rows: Rows, fits: Fits) -> None:
    """Improve the constants and losses of ill-conditioned groups, in place."""
    size, order, idle = len(form.constants), rows.ranked[1], 0
    ill_conditioned = eliminate(fits.gram, range(size))[1].any(axis=1) & fits.found & (rows.sizes > size)
    for group in order[ill_conditioned[order]]:
        first, count = rows.spans[group]
        theta, loss = _gauss_newton(form, rows.columns[:, first : first + count], fits.theta[group])
        if (loss := loss * rows.scale[group]) < fits.loss[group] * (1 - 1e-6):
            fits.theta[group], fits.loss[group], fits.gram[group, -1, -1], idle = theta, loss, loss, 0
        elif (idle := idle + 1) == _PATIENCE:
            break


@np.errstate(all="ignore")
def _gauss_newton(form: Form, columns: Array, theta: Array) -> tuple[Array, float]:
    X, y, root_weight = columns[:-2].T, columns[-2], columns[-1]
    best, least = theta, np.inf
    for _ in range(10):
        each_row = np.broadcast_to(theta, (len(y), len(theta)))
        residuals = (y - form.predict(X, each_row)) * root_weight
        if not residuals @ residuals < least * (1 - 1e-9):
            break
        best, least = theta, float(residuals @ residuals)
        jacobian = jacobian_at(form, X, each_row) * root_weight[:, None]
        if not np.isfinite(jacobian).all():
            break
        norms = np.linalg.norm(jacobian, axis=0).clip(1e-150)
        theta = theta + np.linalg.lstsq(jacobian / norms, residuals, rcond=1e-13)[0] / norms
    return best, least
