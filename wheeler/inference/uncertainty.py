"""Covariances of fitted constants from the normal equations, for all groups at once."""

from dataclasses import dataclass

import numpy as np

from wheeler.fitting.sweep import DEPENDENT, eliminate
from wheeler.forms import Array
from wheeler.models.model import Model, Role
from wheeler.models.sample import Indices, Mask


@dataclass(frozen=True)
class Uncertainty:
    """Linearised, with the noise estimated from the residuals. NaN where no rows are left to estimate it."""

    covariance: Array  # (groups, constants, constants). Right for predictions even with undetermined ones.
    undetermined: (
        Mask  # (groups, constants): fixed, or some change of it and others leaves the curve as it is.
    )
    variance: Array  # Per group: of a row of unit weight.
    freedom: Array  # Per group: the degrees of freedom behind that variance.

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, model: Model, gram: Array, loss: Array, rows: Indices) -> "Uncertainty":
        """`gram` is J'WJ per group. With shared constants the fit is one problem, with one variance."""
        fitted, shared, free = np.isfinite(loss), model.having(Role.SHARED), ~model.having(Role.FIXED)
        gram = np.where(fitted[:, None, None] & free & free[:, None], gram, 0.0)
        swept, dependent = eliminate(gram, np.flatnonzero(~shared))
        solved = ~dependent & ~shared
        inverse = -swept * solved[:, :, None] * solved[:, None, :]
        undetermined = _entangled(gram, swept, solved, dependent)
        freedom = (rows - solved.sum(axis=1)).astype(float)
        if shared.any():
            # A shared constant's error moves each group's own constants along their regression on it.
            reduced = swept[:, shared][:, :, shared].sum(axis=0, keepdims=True)
            joint, lost = eliminate(reduced, range(shared.sum()))
            lost |= np.einsum("gii->gi", reduced) <= DEPENDENT * np.einsum("gii->i", gram)[shared]
            response = np.eye(len(shared))[:, shared] - swept[:, :, shared] * solved[:, :, None]
            inverse -= (
                response @ (joint * ~lost[:, :, None] * ~lost[:, None, :]) @ response.transpose(0, 2, 1)
            )
            undetermined[:, shared] = _entangled(reduced, joint, ~lost, lost)
            undetermined |= _entangled(gram, swept, solved, undetermined & shared)
            freedom = np.full(len(rows), freedom[fitted].sum() - (~lost).sum())
            loss = np.where(fitted, loss[fitted].sum(), np.nan)
        variance = np.where(fitted & (freedom > 0), loss / freedom, np.nan)
        return cls(inverse * variance[:, None, None], undetermined, variance, freedom)

    @property
    def errors(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.where(self.undetermined, np.nan, np.sqrt(np.einsum("gii->gi", self.covariance)))


def _entangled(gram: Array, swept: Array, solved: Mask, dependent: Mask) -> Mask:
    """The dependent constants, and those that can make up for a change in one."""
    if not dependent.any():
        return dependent.copy()
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.einsum("gii->gi", gram))
        matters = np.abs(swept) * norms[:, :, None] > 1e-5 * norms[:, None, :]
    return dependent | (matters & solved[:, :, None] & dependent[:, None, :]).any(axis=2)
