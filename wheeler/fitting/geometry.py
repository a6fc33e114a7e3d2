"""The shape of a fit near its constants, for fits that the compiled engine did not make."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wheeler.forms import Array


@np.errstate(all="ignore")
def central_differences(function: Callable[[Array], Any], theta: Array) -> Array:
    """The derivatives of a function that is no formula, with a row for each constant."""
    steps = np.diag(1e-6 * np.where(theta == 0, 1.0, np.abs(theta)))
    return np.array([(function(theta + step) - function(theta - step)) / (2 * step.sum()) for step in steps])


def normal_equations(residuals: Callable[[Array], Array], theta: Array) -> Array:
    """As `Fits.gram`, from the weighted residuals (observed less predicted)."""
    columns = np.nan_to_num([*-central_differences(residuals, theta), residuals(theta)], posinf=0, neginf=0)
    return columns @ columns.T


def natural_axes(gram: Array, theta: Array, loss: float, free: NDArray[np.bool_]) -> Array | None:
    """Independent steps in the free constants, each of which would about double a sum of squares."""
    curvature = gram[:-1, :-1][np.ix_(free, free)]
    norms = np.sqrt(np.diag(curvature))
    if not (np.isfinite(curvature).all() and norms.all()):
        return None
    sizes = np.abs(theta[free])
    # An exact fit has no misfit to double, so a thousandth of the signal stands in.
    alone = (max(np.sqrt(loss), 1e-3 * (sizes * norms).max()) or 1.0) / norms
    values, vectors = np.linalg.eigh(curvature / np.outer(norms, norms))
    steps = alone[:, None] * vectors / np.sqrt(np.maximum(values, 1e-12))
    # Along a valley the linear picture holds only so far.
    steps /= np.maximum((np.abs(steps) / (sizes + 10 * alone)[:, None]).max(axis=0), 1.0)
    return np.eye(len(theta))[:, free] @ steps
