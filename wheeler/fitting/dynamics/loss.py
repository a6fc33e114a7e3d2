"""The least-squares problem of a system on some groups, and descents on it."""

from typing import NamedTuple

import numpy as np

from wheeler.fitting.dynamics.descent import Trials, descend
from wheeler.fitting.dynamics.runs import Accuracy, Runs
from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.rows import Rows
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Form
from wheeler.forms.graph import input_names
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import System, start_of
from wheeler.models.model import Model
from wheeler.models.sample import Indices, Mask, Sample

_IS_MEASURED = 3  # The column of X that says so, where the model has other rows too.


class Stage(NamedTuple):
    """One descent. Only with no gain, and over the whole horizon, is its loss the true one."""

    accuracy: Accuracy
    steps: int
    tolerance: float  # It ends once a step promises less than this share of the loss.
    gain: float = 0.0  # Each measured state is drawn by this share towards each of its measurements.
    horizon: float = 1.0  # The share of each course's rows that count, from the first.


class Loss:
    """Each group's is a share of its sum of squares, as in `Rows`. Use it under `np.errstate`."""

    def __init__(self, model: Model, rows: Rows, effort: Effort):
        assert isinstance(model.form, System)
        self.model, self.system, self._effort, self._rows = model, model.form, effort, rows
        offsets = np.append(0, rows.sizes.cumsum())
        places = np.arange(offsets[-1]) + (rows.spans[:, 0] - offsets[:-1]).repeat(rows.sizes)
        *inputs, y, roots = rows.columns[:, places]
        X, owners = np.transpose(inputs), np.arange(len(rows)).repeat(rows.sizes)
        weights = roots**2 * (X[:, _IS_MEASURED] if model.other_rows else 1.0)
        self.runs = Runs.of(self.system, X, owners, y, weights)
        order = self.runs.order
        self.sample = Sample(X[order], y[order], offsets, roots[order] ** 2)
        self._limits, self._is_geometric = model.limits(rows.groups), _is_geometric(self.system)

    def descended(self, groups: Indices, theta: Array, stage: Stage) -> Trials:
        def gram_at(groups: Indices, theta: Array) -> Array:
            self._effort.check_time()
            gram = self.runs.gram(groups, theta, stage.accuracy, stage.gain, stage.horizon)
            return gram + self._penalties(groups, theta) + self._other_rows(groups, theta)

        tolerance = stage.tolerance, stage.accuracy.tolerance**2
        return descend(gram_at, groups, theta, self._limits, self._is_geometric, stage.steps, tolerance)

    def fits(self, trials: Trials) -> Fits:
        """From one trial for each group, in the data's units."""
        loss, gram = trials.loss * self._rows.scale, trials.gram * self._rows.scale[:, None, None]
        theta = np.where(np.isfinite(loss)[:, None], trials.theta, np.nan)
        fits = Fits.of(theta, loss, self._rows.sizes, gram)
        fits.converged[:] = trials.converged
        return fits

    def _penalties(self, groups: Indices, theta: Array) -> Array:
        """Each that is below zero counts as the residual of one more row. Their inputs end X."""
        total = np.zeros(())
        for column, penalty in enumerate(self.model.penalties, -len(self.model.penalties)):
            form = Form(penalty, tuple(input_names(penalty)), order=self.system.constants)
            X = self.sample.X[self.sample.offsets[groups], column, None]
            value = form.predict(X, theta)
            total = total + _products(jacobian_at(form, X, theta), -value, (value < 0).astype(float))
        return total

    def _other_rows(self, groups: Indices, theta: Array) -> Array | float:
        if not (form := self.model.other_rows):
            return 0.0
        sample, rows = self.sample, self.sample.rows_of(groups)
        is_other = sample.X[rows, _IS_MEASURED] == 0
        rows, theta = rows[is_other], theta.repeat(sample.sizes[groups], axis=0)[is_other]
        X = sample.X[rows, : len(form.inputs)]
        each = _products(
            jacobian_at(form, X, theta), sample.y[rows] - form.predict(X, theta), sample.weights[rows]
        )
        return each.reshape(len(groups), -1, *each.shape[1:]).sum(axis=1)


def _products(jacobian: Array, residuals: Array, weights: Array) -> Array:
    """Each row's part of the normal equations."""
    line = np.column_stack([jacobian, residuals])
    return weights[:, None, None] * line[:, :, None] * line[:, None, :]


def _is_geometric(system: System) -> Mask:
    """Which constants move by factors. One row ahead, what is seen is about linear in the others."""
    linear = {start_of(state) for state in system.states}
    if system.rates.keys() <= system.measured.keys():
        linear.update(*map(linear_constants, system.rates.values()))
    return np.array([name not in linear for name in system.constants], bool)
