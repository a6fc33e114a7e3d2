"""Refits in which a quantity is held away from its best value, and what that costs in deviance.

The quantity is held by a quadratic penalty, here called a *spring*: each group gets one more row, whose
residual is the quantity less a target. Whatever value a fit with a spring gives the quantity, no fit without
one does better at that value. So a spring need not be rigid, and the engine can hold any formula in the
constants, in all groups at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.fits import Fits
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form
from wheeler.forms.graph import ZERO, add, constant, multiply, negate, substitute, variable
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import System
from wheeler.inference.derived import Quantity
from wheeler.models.model import Model, Role
from wheeler.models.noise import EVEN
from wheeler.models.sample import Indices, Sample

_ROUNDS, _SETTLED = 8, 0.02  # Of weights that follow the curve: the most refits, and a change that is none.
_NODES, _SHARES = np.polynomial.legendre.leggauss(6)
_TIE = "the tie"  # Like the added inputs, it is no identifier, so it cannot be a user's name.


class Refit(NamedTuple):
    """The constants that a fit with springs reached, and how much worse it is than the best."""

    theta: Array
    rise: Array  # By group: of the deviance, in the units of the weighted sum of squares. NaN if none fits.


class _Others(NamedTuple):
    """What the other groups say of the shared constants, as rows: `slopes @ shared` should be `y`."""

    slopes: Array  # (groups, shared, shared)
    y: Array


@dataclass(frozen=True, eq=False)
class Springs:
    """A fit, with a spring on one quantity. `groups` are positions in the fit, and may repeat."""

    quantity: Quantity
    effort: Effort

    def jointly(self, groups: Indices, theta: Array, target: Array, stiffness: Array) -> Refit:
        """Refit the groups together, if they share constants."""
        return self._refit(self._model, groups, theta, target, stiffness)

    def apart(self, groups: Indices, theta: Array, target: Array, stiffness: Array) -> Refit:
        """Refit each group alone. The others count through the curvature of the shared constants."""
        model = replace(self._model, form=replace(self._form, shared=()))
        others = self._others and _Others(*(part[groups] for part in self._others))
        return self._refit(model, groups, theta, target, stiffness, others)

    @np.errstate(all="ignore")
    def tied(self, groups: Indices, theta: Array, ratios: Array, stiffness: Array) -> Refit:
        """Refit with the groups' quantities held in these proportions, at whatever level fits best."""
        form, values = self._form, self.quantity.at(theta, groups)
        graph = substitute(form.graph, {"the target": multiply(variable("the target"), constant(_TIE))})
        form = Form(graph, form.inputs, (*form.shared, _TIE), (*form.constants, _TIE))
        weights = np.nan_to_num(self.quantity.errors[groups] ** -2.0, posinf=0.0) + 1e-300
        level = np.sum(weights * ratios * values) / np.sum(weights * ratios**2)
        theta = np.column_stack([theta, np.full(len(groups), level)])
        return self._refit(replace(self._model, form=form), groups, theta, ratios, stiffness)

    @cached_property
    def _shared(self) -> Indices:
        return np.flatnonzero(self.quantity.curves.model.having(Role.SHARED))

    @cached_property
    def _form(self) -> Form:
        """A form for all kinds of row, whose added inputs say which each is. Linear constants stay so."""
        own, quantity = self.quantity.curves.form, self.quantity
        columns = {name: variable(f"the {name} of the group") for name in quantity.columns}
        slopes = {f"the slope by {own.constants[j]}": own.constants[j] for j in self._shared}
        stretch = add(substitute(quantity.graph, columns), negate(variable("the target")))
        graph = add(
            multiply(variable("is measured"), own.graph if isinstance(own, Form) else ZERO),
            multiply(variable("is spring"), stretch),
            *(multiply(variable(slope), constant(name)) for slope, name in slopes.items()),
        )
        added = "is measured", "is spring", "the target", *(each.value for each in columns.values()), *slopes
        return Form(graph, (*quantity.curves.data.symbols, *added), own.shared, own.constants)

    @cached_property
    def _model(self) -> Model:
        return replace(self.quantity.curves.model, form=self._form, noise=EVEN)

    @cached_property
    def _others(self) -> _Others | None:
        curves, shared = self.quantity.curves, self._shared
        if not len(shared):
            return None
        sample, theta, scatter = curves.sample, curves.fitted.theta, curves.scatter
        jacobian = jacobian_at(curves.form, sample.X, sample.each(theta))[:, shared]
        residuals = scatter.weights * (scatter.targets - scatter.predicted)
        gradient = np.nan_to_num(sample.sums(jacobian * residuals[:, None]))
        own, informations = np.flatnonzero(curves.model.having(Role.OWN)), []
        for each in (curves, curves.basis) if curves.basis else (curves,):
            gram = np.where(each.fitted.failed[:, None, None], 0.0, each.information.gram)
            informations.append(eliminate(gram, own)[0][:, shared][:, :, shared])
        # Groups that were new to the fit had no say in its shared constants. Otherwise the gradients cancel.
        curvature = informations[-1].sum(axis=0) - informations[0] * (curves.basis is None)
        sizes = np.sqrt(np.einsum("gii->gi", curvature).clip(1e-300))
        values, vectors = np.linalg.eigh(curvature / sizes[:, :, None] / sizes[:, None, :])
        roots = np.sqrt(np.where(values > 1e-12, values, 0.0))
        slopes = roots[:, :, None] * vectors.mT * sizes[:, None, :]
        shift = np.einsum("gji,gj->gi", vectors, -gradient / sizes) / np.where(roots > 0, roots, np.inf)
        return _Others(slopes, np.einsum("gij,gj->gi", slopes, theta[:, shared]) + shift)

    @np.errstate(all="ignore")
    def _refit(
        self,
        model: Model,
        groups: Indices,
        theta: Array,
        target: Array,
        stiffness: Array,
        others: _Others | None = None,
    ) -> Refit:
        curves, size = self.quantity.curves, len(self.quantity.curves.form.constants)
        if isinstance(curves.form, System):  # It gives the measured rows, and the form all the others.
            assert isinstance(model.form, Form)
            system = replace(curves.form, shared=model.form.shared, order=model.form.constants)
            model = replace(model, form=system, other_rows=model.form)
        measured, rows = curves.sample.take(groups), curves.sample.rows_of(groups)
        X, y, offsets, is_measured = self._rows(measured, groups, target, others)
        precision = np.ones(len(y))
        precision[offsets[1:] - 1] = stiffness
        owners, best = measured.each(groups), curves.scatter.predicted[rows]
        # Groups keep their levels and outliers their weights. Weights that follow the curve go on doing so.
        steady = (curves.scatter.full_weights * curves.scatter.variance)[rows]
        predicted = curves.form.predict(measured.X, measured.each(theta[:, :size]))
        weights = steady / curves.scatter.variance_at(predicted, owners)
        limits = curves.scatter.limits_at(np.where(np.isfinite(predicted), predicted, best), rows)
        for done in range(_ROUNDS):
            y[is_measured], precision[is_measured] = limits.targets, weights * limits.shares
            fits = self._fit(
                model.on(groups), Sample(X, y.copy(), offsets, precision.copy()), theta, draws=not done
            )
            theta = np.where(fits.found[:, None], fits.theta, theta)
            predicted = curves.form.predict(measured.X, measured.each(theta[:, :size]))
            change = steady / curves.scatter.variance_at(predicted, owners) / weights
            shares, limits = limits.shares, curves.scatter.limits_at(predicted, rows)
            is_settled = not (np.abs(change - 1) + np.abs(limits.shares - shares) > _SETTLED).any()
            if is_settled and (fits.converged.all() or not model.form.shared):
                break
            weights = weights * np.nan_to_num(change, nan=1.0)
        rise = measured.sums(
            steady * measured.is_measured * self._deviance(measured.y, best, predicted, owners)
        )
        if measured.censored is not None:
            lost = limits.neg_log_likelihood - curves.scatter.limits_at(best, rows).neg_log_likelihood
            rise += 2 * curves.scatter.unit[groups] * measured.sums(lost)
        if others:
            for sign, values in ((1, theta), (-1, curves.fitted.theta[groups])):
                misses = np.einsum("gij,gj->gi", others.slopes, values[:, self._shared]) - others.y
                rise += sign * (misses**2).sum(axis=1)
        return Refit(theta[:, :size], np.where(fits.found, rise, np.nan))

    def _fit(self, model: Model, sample: Sample, theta: Array, *, draws: bool) -> Fits:
        """A descent. With `draws`, the groups' own constants are searched for, but never the shared ones."""
        descent = replace(self.effort, draws=0)
        if not (draws and model.form.shared):
            return fit(model, sample, self.effort if draws else descent, theta)
        held = model.fixing({name: model.named(theta)[name] for name in model.form.shared})
        own = fit(held, sample, self.effort, theta)
        return fit(model, sample, descent, np.where(own.found[:, None], own.theta, theta))

    def _rows(
        self, measured: Sample, groups: Indices, target: Array, others: _Others | None
    ) -> tuple[Array, Array, Indices, np.ndarray]:
        """Each group's own rows, then any that stand for the other groups, and last its spring."""
        shared, inputs = len(self._shared), measured.X.shape[1]
        added = 1 + (shared if others else 0)
        offsets, sizes = measured.offsets + added * np.arange(len(groups) + 1), measured.sizes + added
        springs, is_measured = offsets[1:] - 1, np.zeros(offsets[-1], bool)
        is_measured[np.arange(len(measured.y)) + added * measured.owners] = True
        # An added row has the inputs of a measured one, so that the form is finite there.
        first, marks = measured.X[measured.offsets[:-1]], np.zeros((len(groups), 3))
        X = np.column_stack([first, marks, self.quantity.X[groups], np.zeros((len(groups), shared))])
        X, y = X.repeat(sizes, axis=0), np.zeros(offsets[-1])
        X[is_measured, :inputs], y[is_measured] = measured.X, measured.y
        X[:, inputs], X[springs, inputs + 1], X[springs, inputs + 2] = is_measured, 1, target
        if others:
            places = springs[:, None] + np.arange(-shared, 0)
            X[places, -shared:], y[places] = others
        return X, y, offsets, is_measured

    def _deviance(self, y: Array, best: Array, predicted: Array, owners: Indices) -> Array:
        """What each row loses as its curve moves: twice the integral of residual/variance (Wedderburn, 1974).

        That is the deviance of counts, and of relative errors. The integrand is smooth in asinh(curve).
        """
        scatter = self.quantity.curves.scatter
        if not scatter.noise.power:
            return (best - predicted) * (2 * y - best - predicted)
        unit = np.maximum(np.abs(best), scatter.sample.smallest[owners]) / 100
        start, end = np.arcsinh(predicted / unit), np.arcsinh(best / unit)
        total = np.zeros(len(y))
        for node, share in zip(_NODES, _SHARES, strict=True):
            at = start + (end - start) * (1 + node) / 2
            curve = unit * np.sinh(at)
            total += share * (y - curve) / scatter.variance_at(curve, owners) * unit * np.cosh(at)
        return total * (end - start)
