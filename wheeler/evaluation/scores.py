"""The built-in `score` functions that rest on least squares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm, Fit
from wheeler.evaluation.faults import GroupFailure
from wheeler.forms import Array
from wheeler.models import scatter
from wheeler.models.noise import Noise
from wheeler.models.sample import Sample

FOLDS = 5


@dataclass(frozen=True)
class LossScore:
    """A `score(form, group, fit)` that needs only the loss of one fit, so it can serve all groups at once."""

    of_losses: Callable[[Array, Sample, Noise, int], Array]  # The last counts a group's own constants.

    def __call__(self, form: BoundForm, group: Group, fit: Fit) -> float:
        result = fit(form, group)
        sample = Sample.single(group.X, np.ravel(result.observed), result.weights)
        return float(self.of_losses(np.array([result.loss]), sample, result.noise, form.own)[0])


def _gain(loss: Array, sample: Sample, noise: Noise, own: int) -> Array:
    """The log-likelihood per row gained over a constant. Passing through every point shows nothing."""
    return np.where(sample.measured > own, scatter.gain(noise, sample, loss), 0.0)


def _mse(loss: Array, sample: Sample, noise: Noise, own: int) -> Array:
    return -loss / sample.measured.clip(1)


def _minus_loss(loss: Array, sample: Sample, noise: Noise, own: int) -> Array:
    return -loss


gain, mse, minus_loss = map(LossScore, (_gain, _mse, _minus_loss))


def minus_metric(form: BoundForm, group: Group, fit: Fit) -> float:
    return -fit(form, group).loss


def cross_validated(form: BoundForm, group: Group, fit: Fit) -> float:
    """The default score, on rows that each fit has not seen. Folds take turns along the inputs."""
    score = gain(form, group, fit)
    sample = Sample.single(group.X, group.y, None if group.sigma is None else group.sigma**-2.0)
    along = (group.X / np.abs(group.X).max(axis=0).clip(1e-300)).sum(axis=1)
    folds, weights = sample.sorted_rows(along).argsort() % FOLDS, sample.weights
    if sample.is_flat[0]:
        return score
    if (folds != 0).sum() < max(form.own, 1):
        return 0.0
    loss, reference = np.zeros((2, 1))
    for held in (folds == fold for fold in range(min(FOLDS, len(group)))):
        test = group[held]
        loss += weights[held] @ (form(test, fit(form, group[~held]).theta) - test.y) ** 2
        reference += weights[held] @ (np.average(group.y[~held], weights=weights[~held]) - test.y) ** 2
    fit(form, group)  # The log keeps the constants of the last fit.
    if not np.isfinite(loss[0]):
        raise GroupFailure("not finite on the rows that a fold held out")
    return float(scatter.gain_over(loss, reference, sample)[0])
