"""The small linear algebra that the screen does thousands of times a second."""

import numpy as np

from wheeler.fitting.kernels.caching import cached_njit
from wheeler.forms import Array
from wheeler.models.sample import Indices, Mask

_kernel = cached_njit(error_model="numpy", fastmath={"reassoc"})


@_kernel
def orthogonalise(columns: Array, count: int, coefficients: Array) -> None:
    """In each group, Gram and Schmidt's process on the first so many columns, in place.

    The other columns are left as residuals. `coefficients` gets the last one's regression on those first.
    """
    groups, size, length = columns.shape
    triangle = np.zeros((count, size))
    for g in range(groups):
        for i in range(count):
            norm = 1e-300
            for k in range(length):
                norm += columns[g, i, k] ** 2
            triangle[i, i] = norm = np.sqrt(norm)
            for k in range(length):
                columns[g, i, k] /= norm
            for j in range(i + 1, size):
                product = 0.0
                for k in range(length):
                    product += columns[g, i, k] * columns[g, j, k]
                for k in range(length):
                    columns[g, j, k] -= product * columns[g, i, k]
                triangle[i, j] = product
        for i in range(count - 1, -1, -1):
            rest = triangle[i, size - 1]
            for j in range(i + 1, count):
                rest -= triangle[i, j] * coefficients[g, j]
            coefficients[g, i] = rest / triangle[i, i]


@_kernel
def _sweep(matrix: Array, j: int) -> None:
    """As `fitting.sweep.eliminate`, on one pivot of one matrix."""
    size, pivot = len(matrix), max(matrix[j, j], 1e-300)
    for i in range(size):
        for k in range(size):
            if i != j and k != j:
                matrix[i, k] -= matrix[i, j] / pivot * matrix[j, k]
    for i in range(size):
        matrix[i, j] = matrix[j, i] = matrix[i, j] / pivot
    matrix[j, j] = -1 / pivot


@_kernel
def constrained(
    gram: Array, best: Array, sources: Indices, factors: Array, is_shared: Mask, theta: Array, errors: Array
) -> float:
    """The least sum of squares under these `Roles`. Its place goes into `theta`.

    The groups' own constants are eliminated first, and then the shared ones from the sum.
    """
    groups, size = best.shape
    swept, total = np.zeros((groups, size + 1, size + 1)), np.zeros((size + 1, size + 1))
    for g in range(groups):
        for i in range(size):  # A first point that obeys them.
            source = sources[i]
            theta[g, i] = factors[i] * (1.0 if source < 0 else best[0 if is_shared[source] else g, source])
        for i in range(size):
            if sources[i] >= 0:
                pull = gram[g, i, size]
                for j in range(size):
                    pull -= gram[g, i, j] * (theta[g, j] - best[g, j])
                    if sources[j] >= 0:
                        swept[g, sources[i], sources[j]] += factors[i] * factors[j] * gram[g, i, j]
                swept[g, sources[i], size] += factors[i] * pull
                swept[g, size, sources[i]] += factors[i] * pull
        for j in range(size):
            if sources[j] == j and not is_shared[j]:
                _sweep(swept[g], j)
        for i in range(size + 1):
            for j in range(size + 1):
                total[i, j] += swept[g, i, j]
    for j in range(size):
        if is_shared[j]:
            _sweep(total, j)

    squares = 0.0
    for g in range(groups):
        for i in range(size):
            source = sources[i]
            if source >= 0 and is_shared[source]:
                theta[g, i] += factors[i] * total[source, size]
                errors[g, i] = np.sqrt(abs(total[source, source]))
            elif source >= 0:
                theta[g, i] += factors[i] * swept[g, source, size]
                errors[g, i] = np.sqrt(abs(swept[g, source, source]))
                for j in range(size):
                    if is_shared[j]:
                        theta[g, i] -= factors[i] * swept[g, source, j] * total[j, size]
        squares += gram[g, size, size]  # From the definition, so that rounding above can only add to it.
        for i in range(size):
            pull = -2 * gram[g, i, size]
            for j in range(size):
                pull += gram[g, i, j] * (theta[g, j] - best[g, j])
            squares += pull * (theta[g, i] - best[g, i])
    return squares
