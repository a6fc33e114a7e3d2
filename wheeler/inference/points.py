"""What one point of a user's score is worth, in nats, so that complexity can be priced against it."""

from collections.abc import Sequence

import numpy as np

from wheeler.forms import Array
from wheeler.runs.submission import Entry

_EXACT = 1e-12  # Of the constant form's loss: what is left is rounding.
_WITNESSES = 5
_MOST_NATS_A_ROW = 1e4  # For the whole gain of the best form. Noise of 1% makes it about this.


def nats_per_point(entries: Sequence[Entry], baseline: Entry) -> float:
    """A needless constant gains half a nat in each group. This finds what it gains in points.

    A fit says what it gains of the loss, as its `luck`. By least squares, that is a row's share. The forms
    near the best show how many points go with how much loss. Of a scorer that does its own fitting nothing is
    known, and its score may have an offset, so the larger of two estimates is taken: the second is from what
    a constant gains among forms that are too large already (Birgé and Massart's slope heuristic).
    """
    scores, losses = np.array([(entry.scores, entry.losses) for entry in entries]).transpose(1, 0, 2)
    usable = ~np.isnan(scores).all(axis=0)
    sizes = np.array([len(entry.constants) - len(entry.shared) for entry in entries])
    rows = baseline.rows[usable]
    modest = np.flatnonzero(sizes <= max(sizes.min(), np.median(rows) / 2, 1))
    worst = np.nanmin(scores[:, usable], axis=0)
    scores, losses, sizes = scores[modest][:, usable], losses[modest][:, usable], sizes[modest]
    totals = np.where(np.isnan(scores), worst, scores).sum(axis=1)
    best, span = int(totals.argmax()), np.ptp(totals)
    if not span:
        return 1.0
    if np.isnan(losses).all():  # The scorer does its own fitting. Minus a loss stays below 0, and R² below 1.
        losses = (np.nanmax(scores) > 0) - scores

    leader, estimate, left = entries[modest[best]], 0.0, np.nansum(losses, axis=1)
    # One fit's measure is rough, so the best few have a say.
    scorings = (entries[modest[index]].scoring for index in np.argsort(-totals, kind="stable")[:_WITNESSES])
    lucks = [scoring.luck for scoring in scorings if scoring and scoring.luck]
    luck = float(np.median(lucks)) if lucks else None
    if not (losses < 0).any() and left[best] <= _EXACT * left[0]:
        if leader.scoring and leader.scoring.output == "rate":  # Whole spikes can match by luck.
            return float(rows.sum() / span)
        runner_up = totals[left > _EXACT * left[0]].max(initial=totals.min())
        return float(10 * rows.sum() / (totals[best] - runner_up or span))  # All that counts is to be exact.
    if luck or not (losses < 0).any():
        spare = 1 / luck if luck else np.maximum(rows - sizes[best], 0)
        estimate = _from_losses(scores, losses, best, spare, rows.sum() / 2)
    if estimate and (luck or np.isfinite(leader.kurtosis)):
        return estimate
    largest = sizes.max()
    if largest >= 4 and (middle := (2 * largest) // 3) >= sizes.min():
        slope = (totals.max() - totals[sizes <= middle].max()) / (largest - middle)
        if slope > 0:
            estimate = max(estimate, min(len(rows) / 6 / slope, _MOST_NATS_A_ROW * rows.sum() / span))
    # With too few forms for either, the best one's whole gain is worth two nats a row.
    return float(estimate or 2 * rows.sum() / span)


@np.errstate(all="ignore")
def _from_losses(scores: Array, losses: Array, best: int, spare: Array | float, reach: float) -> float:
    """What the best form leaves of a group's loss is worth half a nat for each of so many `spare` rows."""
    noise = np.abs(losses[best])
    nats = np.abs(losses - losses[best]) / np.where(noise > 0, noise, np.nanmean(noise)) * spare / 2
    distance = np.where((apart := np.nansum(nats, axis=1)) > 1e-3, apart, np.inf)
    near = distance <= max(reach, distance.min())
    rates = np.where(nats > 0, np.abs(scores - scores[best]) / nats, np.nan)[near]
    rates = np.sort(rates[:, np.isfinite(rates).any(axis=0)], axis=0)  # NaN goes last.
    medians = rates[np.isfinite(rates).sum(axis=0) // 2, np.arange(rates.shape[1])]
    # Where a few groups hold most of the points, luck in those goes further: hence the root mean square.
    return float(np.mean(medians**2) ** -0.5) if medians.any() else 0.0


def support(entries: Sequence[Entry], baseline: Entry) -> Array:
    """For spike trains: the nats that each form gains in a group by its counts of spikes. Otherwise 0."""
    own = np.array([entry.scoring and entry.scoring.support for entry in (baseline, *entries)], dtype=float)
    return np.nan_to_num(own[1:] - np.nan_to_num(own[0], nan=np.fmin.reduce(own)))
