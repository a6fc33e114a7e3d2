"""Spike trains: a form gives a firing rate over a trace, and its events are compared with those recorded.

A group is one trace, with a row for each sample in order of time. The target is 1 where a spike was
recorded and 0 elsewhere. A column named `time` or `t` gives the time; without one, each row lasts 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Dataset, Group
from wheeler.errors import InputError
from wheeler.evaluation.binding import BoundForm, CallPlan, Equation, Fit
from wheeler.fitting import firing
from wheeler.forms import Array, Form, evaluate
from wheeler.models.trace import Trace


def spike_train(equation: Equation, group: Group) -> CallPlan:
    """A `bind`: the cell fires when the integral of its rate passes a whole number, at most once a row."""
    trace = Trace.of(group)
    guide = trace.bins.rates[trace.bins.of_rows]
    return CallPlan(
        Cell(equation, trace), trace.spikes, piecewise_constant=True, guide=guide, whole_trace=True
    )


def event_count(predicted: ArrayLike, observed: ArrayLike) -> float:
    """How many events too many or too few."""
    return float(abs(np.size(predicted) - np.size(observed)))


def van_rossum(predicted: ArrayLike, observed: ArrayLike, tau: float) -> float:
    """Van Rossum's (2001) squared distance, in which one missing event costs 1/2.

    Each event starts a decay exp(-t/tau). This is the integral of the squared difference, divided by tau.
    """
    return _distance(firing.VAN_ROSSUM, predicted, observed, tau)


def victor_purpura(predicted: ArrayLike, observed: ArrayLike, tau: float) -> float:
    """Victor and Purpura's (1996) distance: the least cost of making one train the other.

    To add or remove an event costs 1, and to move it by t costs t/tau: their q is 1/tau.
    """
    return _distance(firing.VICTOR_PURPURA, predicted, observed, tau)


def _distance(kind: int, predicted: ArrayLike, observed: ArrayLike, tau: float) -> float:
    first, second = (np.sort(np.asarray(train, dtype=float), axis=None) for train in (predicted, observed))
    return firing.distance(kind, first, second, float(tau))


def fired_at(rates: Array, trace: Trace) -> Array:
    """The times of a model cell's spikes, given its rate in each row. One NaN if a rate is not finite."""
    spikes, rows = np.empty(len(trace.times)), np.arange(len(trace.times) + 1)
    count = firing.fire(np.array(rates, dtype=float), rows, trace.durations, trace.times, spikes)
    return np.array([np.nan]) if count < 0 else spikes[:count]


@dataclass(frozen=True)
class Cell:
    """The `predict` of a spike train."""

    equation: Equation
    trace: Trace

    def __call__(self, theta: Array) -> Array:
        return fired_at(self.equation(self.trace.X, theta), self.trace)


@dataclass(frozen=True)
class SpikeDistance:
    """A `score`: minus a distance, with each cell's mean interval between spikes for tau."""

    kind: int

    def __call__(self, form: BoundForm, group: Group, fit: Fit) -> float:
        return -fit(form, group, loss=SpikeLoss(self.kind, Trace.of(group))).loss


@dataclass(frozen=True)
class SpikeLoss:
    """A `loss(pred, theta)`, which can also fire and judge a whole population in one compiled call."""

    kind: int
    trace: Trace

    def __call__(self, predicted: Array, _: Array) -> float:
        return _distance(self.kind, predicted, self.trace.spikes, self.trace.mean_interval)

    def of_many(self, form: Form, thetas: Array) -> Array:
        trace = self.trace
        edges, durations, X = trace.stretches
        values = dict(zip((*form.inputs, *form.constants), (*X.T, *thetas.T[:, :, None]), strict=True))
        rates = np.empty((len(thetas), len(X)))
        rates[:] = evaluate(form.graph, values)
        if np.isnan(rates[0]).any():  # A row may be at 0/0, where `predict` takes the limit.
            rates[:] = [form.predict(X, theta) for theta in thetas]
        return firing.distances(
            self.kind, rates, edges, durations, trace.times, trace.spikes, trace.mean_interval
        )


def check_layout(dataset: Dataset) -> None:
    if len(others := dataset.y[(dataset.y != 0) & (dataset.y != 1)]):
        raise InputError(
            f"For spike trains the target is 1 at a spike and 0 elsewhere, and {dataset.target!r} "
            f"holds {others[0]:g}. Name that column with --target, or sample the trace more finely."
        )
    for group in dataset:
        Trace.of(group)
