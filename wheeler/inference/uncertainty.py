"""Covariances of fitted constants from the normal equations, for all groups at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wheeler.fitting.sweep import DEPENDENT, eliminate
from wheeler.forms import Array
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import Smooth
from wheeler.models.model import Model, Role
from wheeler.models.noise import CERTAIN
from wheeler.models.sample import Indices, Mask
from wheeler.models.scatter import Scatter

_NUMBERS_AT_ONCE = 2**21


class Information(NamedTuple):
    """What each group's rows say of its constants, with J the Jacobian and W the weights."""

    gram: Array  # J'WJ.
    squares: Array  # The weighted sum of squares that gives the noise level. NaN where there is no fit.
    rows: Indices
    units: Array  # The Jacobian is by theta/units, so that its squares are floats.
    meat: Array | None = None  # Of the sandwich formula: J'WJ with the rows' correlations inside, if any.

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, form: Smooth, theta: Array, scatter: Scatter) -> "Information":
        sample, drift, size = scatter.sample, scatter.noise.drift, theta.shape[1]
        order, linked = sample.sequence(drift.along) if drift else (np.arange(len(sample.y)), None)
        gram, lagged = np.zeros((2, len(sample), size, size))
        before, units = np.zeros(size), safe_units(theta)
        for part in in_parts(len(order), size):
            rows, owners = order[part], sample.owners[part]
            jacobian = jacobian_at(form, sample.X[rows], theta[owners])
            jacobian = np.nan_to_num(jacobian * np.sqrt(scatter.weights[rows])[:, None] * units[owners])
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            gram[owners[starts]] += np.add.reduceat(jacobian[:, :, None] * jacobian[:, None, :], starts)
            if drift and linked is not None:
                carried = _carried(jacobian, drift.correlation * linked[part], before)
                lagged[owners[starts]] += np.add.reduceat(jacobian[:, :, None] * carried[:, None, :], starts)
                before = carried[-1] + jacobian[-1]
        meat = gram + drift.share * (lagged + lagged.mT) if drift else None
        return cls(gram, scatter.squares / scatter.level, sample.measured, units, meat)


def safe_units(values: Array) -> Array:
    """1, or a value's own size where its square would overflow or underflow."""
    return np.where((np.abs(np.log10(np.abs(values))) > 100) & (values != 0), np.abs(values), 1.0)


def in_parts(rows: int, size: int) -> list[slice]:
    """Slices of the rows, so short that a size × size matrix for each row takes little memory."""
    step = max(1, _NUMBERS_AT_ONCE // (size**2 + 16))
    return [slice(start, start + step) for start in range(0, rows, step)]


def _carried(values: Array, factors: np.ndarray, before: Array) -> Array:
    """c[i] = factors[i]*(c[i - 1] + values[i - 1]), in steps that each double the rows reached."""
    carried, reach = factors[:, None] * np.vstack([before, values[:-1]]), 1
    while reach < len(values) and factors[reach:].max() > 1e-6:
        carried[reach:] += factors[reach:, None] * carried[:-reach]
        factors, reach = np.append(np.zeros(reach), factors[reach:] * factors[:-reach]), 2 * reach
    return carried


@dataclass(frozen=True)
class Uncertainty:
    """The linearised covariance of each group's constants, and the noise variance behind it.

    It is NaN where the noise level must come from the residuals, and no rows are left for that.
    """

    covariance: Array  # (groups, constants, constants). Right for predictions even with undetermined ones.
    undetermined: Mask  # (groups, constants): it is fixed, or other constants can make up for a change in it.
    variance: Array  # Per group: of a row of unit weight.
    freedom: Array  # Per group: the degrees of freedom behind that variance.
    spare: Array  # Per group: its rows, less the constants that it determines, and its part of shared ones.
    units: Array  # (groups, constants): the covariance is of theta/units. See `safe_units`.

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, model: Model, information: Information) -> "Uncertainty":
        """From the normal equations. With shared constants, all groups are one problem."""
        gram, squares, rows, units, meat = information
        fitted, shared, free = np.isfinite(squares), model.having(Role.SHARED), ~model.having(Role.FIXED)
        counts = fitted[:, None, None] & free & free[:, None]
        gram = np.where(counts, gram, 0.0)
        swept, dependent = eliminate(gram, np.flatnonzero(~shared))
        solved = ~dependent & ~shared
        inverse = -swept * solved[:, :, None] * solved[:, None, :]
        undetermined = _entangled(gram, swept, solved, dependent)
        spare = freedom = (rows - solved.sum(axis=1)).astype(float)
        meat = None if meat is None else np.where(counts, meat, 0.0)
        covariance = inverse if meat is None else inverse @ meat @ inverse
        if shared.any():
            # A shared constant's error moves each group's own constants along their regression on it.
            reduced = swept[:, shared][:, :, shared].sum(axis=0, keepdims=True)
            joint, lost = eliminate(reduced, range(shared.sum()))
            lost |= np.einsum("gii->gi", reduced) <= DEPENDENT * np.einsum("gii->i", gram)[shared]
            response = np.eye(len(shared))[:, shared] - swept[:, :, shared] * solved[:, :, None]
            moved = response @ (-joint * ~lost[:, :, None] * ~lost[:, None, :])
            if meat is None:
                covariance = covariance + moved @ response.mT
            else:
                cross = inverse @ meat @ response @ moved.mT
                shared_meat = (response.mT @ meat @ response).sum(axis=0)
                covariance += moved @ shared_meat @ moved.mT + cross + cross.mT
            undetermined[:, shared] = _entangled(reduced, joint, ~lost, lost)
            undetermined |= _entangled(gram, swept, solved, undetermined & shared)
            freedom = np.full(len(rows), spare[fitted].sum() - (~lost).sum())
            squares = np.where(fitted, squares[fitted].sum(), np.nan)
            spare = spare * freedom / spare[fitted].sum().clip(1)
        variance = np.where(fitted & (freedom > 0), squares / freedom, np.nan)
        if model.noise.is_known:
            variance, freedom = np.where(fitted, 1.0, np.nan), np.full(len(rows), CERTAIN)
        elif prior := model.noise.levels:  # The weights hold each group's level already.
            variance, freedom = np.where(fitted, 1.0, np.nan), spare + prior.freedom
        return cls(covariance * variance[:, None, None], undetermined, variance, freedom, spare, units)

    @property
    def errors(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.where(
                self.undetermined, np.nan, np.sqrt(np.einsum("gii->gi", self.covariance)) * self.units
            )

    @property
    def matrices(self) -> Array:
        """The covariances in the constants' own units. NaN for a constant that has no error."""
        units = np.where(self.undetermined, np.nan, self.units)
        return self.covariance * units[:, :, None] * units[:, None, :]


def _entangled(gram: Array, swept: Array, solved: Mask, dependent: Mask) -> Mask:
    """The dependent constants, and those that can make up for a change in one."""
    if not dependent.any():
        return dependent.copy()
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.einsum("gii->gi", gram))
        matters = np.abs(swept) * norms[:, :, None] > 1e-5 * norms[:, None, :]
    return dependent | (matters & solved[:, :, None] & dependent[:, None, :]).any(axis=2)
