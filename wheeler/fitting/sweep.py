"""The sweep operator, on every group's normal equations at once."""

from collections.abc import Iterable

import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import Mask

# A column that the others explain to within this share of its square is dependent. Exact
# dependence leaves about 1e-15; the worst of NIST's certified problems leaves about 1e-9.
DEPENDENT = 1e-12


def eliminate(gram: Array, pivots: Iterable[int]) -> tuple[Array, Mask]:
    """Apply the sweep operator to a stack of symmetric matrices. Also says which pivots were dependent.

    With P the pivots and R the rest, the result has -inv(PP) in place of PP, the regression of R on P
    in place of PR, and the Schur complement in place of RR. Dependent pivots count among the rest.
    """
    swept, dependent = gram.copy(), np.zeros(gram.shape[:2], bool)
    with np.errstate(all="ignore"):
        for j in pivots:
            pivot, column = swept[:, j, j].copy(), swept[:, j].copy()
            usable = (pivot > DEPENDENT * gram[:, j, j]) & (pivot > 1e-300) & np.isfinite(pivot)
            dependent[:, j] = ~usable
            ratios = np.where(usable[:, None], column / pivot[:, None], 0.0)
            swept -= ratios[:, :, None] * column[:, None, :]
            swept[:, j] = swept[:, :, j] = np.where(usable[:, None], ratios, column)
            swept[:, j, j] = np.where(usable, -1 / pivot, pivot)
    return swept, dependent
