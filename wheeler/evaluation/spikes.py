"""Spike trains: a form gives a firing rate over a trace, and its events are compared with those recorded.

A group is one trace, with a row for each sample in order of time. The target is 1 where a spike was
recorded and 0 elsewhere. A column named `time` or `t` gives the time; without one, each row lasts 1.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data import Dataset, Group
from wheeler.errors import InputError
from wheeler.evaluation.binding import BoundForm, CallPlan, Equation, Fit
from wheeler.forms import Array

Distance = Callable[[ArrayLike, ArrayLike, float], float]


def spike_train(equation: Equation, group: Group) -> CallPlan:
    """A `bind`: the cell fires when the integral of its rate passes a whole number, at most once a row."""
    times = _times(group)
    durations = np.diff(times, append=2 * times[-1] - times[-2])
    fired = np.flatnonzero(group.y)

    def predict(theta: Array) -> Array:
        rate = equation(group.X, theta)
        if not np.isfinite(rate).all():
            return np.array([np.nan])
        charge = np.floor(np.minimum(np.maximum(rate * durations, 0.0), 1.0).cumsum())
        return times[charge.searchsorted(np.arange(1, charge[-1] + 1))]

    # The rate that would give these very spikes is one over each interval. The last goes on to the end.
    ends = np.append(times[0], (times + durations)[fired])
    rates = 1 / np.diff(ends) if len(fired) else np.zeros(1)
    guide = rates[np.minimum(fired.searchsorted(np.arange(len(group))), len(rates) - 1)]
    return CallPlan(predict, times[fired], piecewise_constant=True, guide=guide, whole_trace=True)


def event_count(predicted: ArrayLike, observed: ArrayLike) -> float:
    """How many events too many or too few."""
    return float(abs(np.size(predicted) - np.size(observed)))


def van_rossum(predicted: ArrayLike, observed: ArrayLike, tau: float) -> float:
    """Van Rossum's (2001) squared distance, in which one missing event costs 1/2.

    Each event starts a decay exp(-t/tau). This is the integral of the squared difference, divided by tau.
    """
    times = np.concatenate([predicted, observed]) / tau
    order = times.argsort(kind="stable")
    signs = np.where(order < np.size(predicted), 1.0, -1.0).tolist()
    decays = np.exp(-np.diff(times[order], append=np.inf)).tolist()
    distance = difference = 0.0
    for sign, decay in zip(signs, decays, strict=True):
        difference += sign
        distance += difference**2 * (1 - decay**2)
        difference *= decay
    return distance / 2


def victor_purpura(predicted: ArrayLike, observed: ArrayLike, tau: float) -> float:
    """Victor and Purpura's (1996) distance: the least cost of making one train the other.

    To add or remove an event costs 1, and to move it by t costs t/tau: their q is 1/tau.
    """
    shorter, longer = sorted((np.sort(predicted), np.sort(observed)), key=len)
    # To match two events saves the cost of removing one and adding the other, less that of the move.
    saved = np.zeros(len(longer) + 1)
    for event in shorter:
        np.maximum(saved[1:], saved[:-1] + (2 - np.abs(longer - event) / tau), out=saved[1:])
        np.maximum.accumulate(saved, out=saved)
    return float(len(shorter) + len(longer) - saved[-1])


def on_own_timescale(distance: Distance) -> Callable[[BoundForm, Group, Fit], float]:
    """A `score`: minus the distance, with each cell's mean interval between spikes for tau."""
    return partial(_score, distance)


def _score(distance: Distance, form: BoundForm, group: Group, fit: Fit) -> float:
    times = _times(group)
    observed = times[group.y > 0]
    tau = (times[-1] - times[0]) / max(len(observed), 1)
    return -fit(form, group, loss=lambda predicted, _: distance(predicted, observed, tau)).loss


def check_layout(dataset: Dataset) -> None:
    if len(others := dataset.y[(dataset.y != 0) & (dataset.y != 1)]):
        raise InputError(
            f"For spike trains the target is 1 at a spike and 0 elsewhere, and {dataset.target!r} "
            f"holds {others[0]:g}. Name that column with --target, or sample the trace more finely."
        )
    for group in dataset:
        _times(group)


def _times(group: Group) -> Array:
    name = next((name for name in ("time", "t") if name in group), None)
    times = group[name] if name else np.arange(len(group), dtype=float)
    if times.dtype != float or len(times) < 2 or not 0 < np.diff(times).min() < math.inf:
        raise InputError(
            f"The trace {group.label!r} needs two or more rows, with times that increase. "
            "Sort its rows, and give each trace a group of its own with --group-by."
        )
    return times
