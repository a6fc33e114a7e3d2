"""Compiled spike trains: firing at a rate, and the distances between two trains."""

import numpy as np

from wheeler.fitting.kernels.caching import cached_njit
from wheeler.forms import Array
from wheeler.models.sample import Indices

EVENT_COUNT, VAN_ROSSUM, VICTOR_PURPURA = range(3)

_compiled = cached_njit(error_model="numpy", nogil=True)


@_compiled
def fire(rates: Array, edges: Indices, durations: Array, times: Array, spikes: Array) -> int:
    """Writes into `spikes` the times at which the rate's integral passes whole numbers, at most one a row.

    Stretch i is rows `edges[i]` up to `edges[i + 1]`, which have one rate and one duration. Returns the
    number of spikes, or -1 if a rate is not finite.
    """
    charge, count = 0.0, 0
    for stretch in range(len(rates)):
        if not np.isfinite(rates[stretch]):
            return -1
        first, length = edges[stretch], edges[stretch + 1] - edges[stretch]
        step = min(max(rates[stretch] * durations[stretch], 0.0), 1.0)
        end = charge + step * length
        while end >= count + 1 and count < len(spikes):
            spikes[count] = times[first + min(max(int(np.ceil((count + 1 - charge) / step)), 1), length) - 1]
            count += 1
        charge = end
    return count


@_compiled
def distance(kind: int, first: Array, second: Array, tau: float) -> float:
    """Between two sorted trains."""
    if kind == VAN_ROSSUM:
        return _van_rossum(first, second, tau)
    if kind == VICTOR_PURPURA:
        return _victor_purpura(first, second, tau)
    return float(abs(len(first) - len(second)))


@_compiled
def distances(
    kind: int, rates: Array, edges: Indices, durations: Array, times: Array, recorded: Array, tau: float
) -> Array:
    """For each row of `rates`: the distance from the train that it fires to the recorded one."""
    found, spikes = np.empty(len(rates)), np.empty(len(times))
    for member in range(len(rates)):
        count = fire(rates[member], edges, durations, times, spikes)
        found[member] = np.inf if count < 0 else distance(kind, spikes[:count], recorded, tau)
    return found


@_compiled
def _van_rossum(first: Array, second: Array, tau: float) -> float:
    """The filtered trains' difference jumps at each event, and decays until the next."""
    total, difference, last, i, j = 0.0, 0.0, -np.inf, 0, 0
    while i < len(first) or j < len(second):
        is_first = j == len(second) or (i < len(first) and first[i] <= second[j])
        now = first[i] if is_first else second[j]
        i, j = i + is_first, j + 1 - is_first
        decay = np.exp((last - now) / tau)
        total += difference**2 * (1 - decay**2)
        difference, last = difference * decay + 2 * is_first - 1, now
    return (total + difference**2) / 2


@_compiled
def _victor_purpura(first: Array, second: Array, tau: float) -> float:
    """To match two events saves the cost of removing one and adding the other, less that of the move.

    `saved[j]` is the most that can be saved with j of the second train. Only events within 2 tau can match.
    """
    saved, low, high = np.zeros(len(second) + 1), 0, 0
    for event in first:
        while high < len(second) and second[high] < event + 2 * tau:
            high += 1
            saved[high] = saved[high - 1]
        while low < high and second[low] <= event - 2 * tau:
            low += 1
        before = saved[low]
        for j in range(low, high):
            matched, before = before + 2 - abs(second[j] - event) / tau, saved[j + 1]
            saved[j + 1] = max(matched, before, saved[j])
    return len(first) + len(second) - saved[high]
