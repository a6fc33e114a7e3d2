"""Relations among the groups' fitted constants.

A law that uses a constant twice is first found with two constants in its place, or with more. Their values
then obey a relation in every group, such as c = 4*a/b, and the form can do with one fewer.
"""

import itertools
from collections.abc import Iterator
from fractions import Fraction
from functools import cache

import numpy as np

from wheeler import tuning
from wheeler.forms import Array, Node
from wheeler.forms.graph import add, constant, multiply, number, power


def relations(names: tuple[str, ...], theta: Array, errors: Array) -> Iterator[dict[str, Node]]:
    """Each is one constant in terms of others. `theta` and `errors` have a row for each group."""
    if len(theta) < tuning.RELATED_GROUPS or not 1 < len(names) <= tuning.RELATED_CONSTANTS:
        return
    powers = _coefficients(len(names), (1, 2, 3))
    for row, level in _steadiest(np.log(np.abs(theta)), errors / np.abs(theta), powers):
        ratio = Fraction(np.exp(min(abs(level), 20))).limit_denominator(tuning.PLAIN_DENOMINATOR)
        if ratio.numerator <= tuning.PLAIN_NUMERATOR:
            size = np.median(np.prod(np.sign(theta) ** row, axis=1)) * float(ratio) ** np.sign(level)
            for index, degree in _solvable(row):
                others = [
                    power(constant(n), number(-p / degree))
                    for n, p in zip(names, row, strict=True)
                    if p and n != names[index]
                ]
                yield {names[index]: multiply(number(size**degree), *others)}
    for row, level in _steadiest(theta, errors, _coefficients(len(names), (1,))):
        for index, degree in _solvable(row):
            others = [
                multiply(number(-p / degree), constant(n))
                for n, p in zip(names, row, strict=True)
                if p and n != names[index]
            ]
            if abs(level) < np.median(np.sqrt(errors**2 @ row**2)):
                yield {names[index]: add(*others)}


def _steadiest(values: Array, errors: Array, rows: Array) -> Iterator[tuple[Array, float]]:
    """The few combinations that vary least between groups for what their parts do, and each one's level."""

    def scatter(columns: Array) -> Array:
        return np.median(np.abs(columns - np.median(columns, axis=0)), axis=0)

    combined, used = values @ rows.T, rows != 0
    least = np.where(used, np.abs(rows) * scatter(values), np.inf).min(axis=1)
    noise = np.abs(rows) @ np.median(np.nan_to_num(errors, nan=np.inf), axis=0).clip(0, 1e300)
    shares = scatter(combined) / least
    shares[~(scatter(combined) < tuning.RELATED_ERRORS * noise + 1e-9 * least)] = np.inf
    for index in np.argsort(shares, kind="stable")[: tuning.RELATIONS]:
        if shares[index] < tuning.RELATED_SHARE:
            yield rows[index], float(np.median(combined[:, index]))


def _solvable(row: Array) -> list[tuple[int, float]]:
    return [(index, degree) for index, degree in enumerate(row.tolist()) if abs(degree) == 1]


@cache
def _coefficients(count: int, sizes: tuple[int, ...]) -> Array:
    """Every way to combine two, three or four constants, in which the first has a positive coefficient."""
    rows = []
    for used in (2, 3, 4):
        choices = [sign * size for size in (sizes if used < 4 else (1,)) for sign in (1, -1)]
        for chosen, own in itertools.product(
            itertools.combinations(range(count), used), itertools.product(choices, repeat=used)
        ):
            if own[0] > 0 and 1 in map(abs, own):
                rows.append([own[chosen.index(i)] if i in chosen else 0 for i in range(count)])
    return np.array(rows, float)
