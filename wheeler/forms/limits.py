"""Values at 0/0 and 0*inf: x/(1 - exp(-x)) is 1 at x = 0, and x*log(x) is 0."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def small_steps(X: Array) -> Array:
    """Steps that are small beside each entry, but far above rounding. A zero takes its column's least."""
    sizes = np.abs(X)
    least = sizes.min(axis=0, where=sizes > 0, initial=np.inf)
    return 1e-6 * np.where(sizes > 0, sizes, np.where(least < np.inf, least, 1.0))


@np.errstate(all="ignore")
def limit_of(function: Callable[[Array], Array], X: Array, steps: Array) -> Array:
    """The function's limit at each row of X, or NaN if it has none or jumps there."""
    before, near, further, far = (function(X + times * steps) for times in (-1, 1, 10, 100))
    rounding = 1e-3 * np.abs(near)
    levels_out = np.abs(further - near) <= 0.5 * np.abs(far - further) + rounding
    jumps = np.abs(before - near) > np.abs(far - near) + rounding
    return np.where(levels_out & ~jumps, np.where(np.isfinite(before), (before + near) / 2, near), np.nan)
