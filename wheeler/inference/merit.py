"""Fit and complexity in one currency, nats. docs/selection.md gives the reasoning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wheeler.forms import Array
from wheeler.models.sample import EXACT
from wheeler.runs.submission import Entry, Likelihood

NATS_PER_COMPLEXITY = 1.5  # Above the log of the number of forms that one more unit admits.
NATS_PER_CONSTANT = 1.3  # In each group, at least. It grows with the log of the rows, as in BIC.
NATS_PER_FREQUENCY = 3.0  # A free frequency finds some pattern in any noise.
PRIOR_ROWS = 3.0  # The weight of the other groups in the estimate of a group's noise.


@dataclass(frozen=True)
class Evidence:
    """For forms (first axis) and groups (second): what fit gains over the baseline, and what it costs."""

    gain: Array  # NaN where a group failed.
    constants_price: Array  # Of each group's own constants.
    structure_price: Array  # Paid once.

    @classmethod
    def of(
        cls, entries: Sequence[Entry], baseline: Entry, likelihood: Likelihood, scores: Array | None = None
    ) -> "Evidence":
        """`baseline` is the constant form. `scores` replaces the entries' own."""
        scores = np.array([entry.scores for entry in entries]) if scores is None else scores
        own, shared, complexity, frequencies, discount = np.array(
            [
                (
                    len(e.constants) - len(e.shared),
                    len(e.shared),
                    e.complexity,
                    e.frequencies,
                    _discount(e),
                )
                for e in entries
            ],
            dtype=float,
        ).T
        is_gaussian = likelihood in ("gain", "squares")
        rows = baseline.rows * (baseline.losses != 0 if is_gaussian else 1.0)  # A flat group tells nothing.
        spent = np.minimum(own[:, None], rows)
        freedom = rows - spent
        spare = freedom.sum(axis=1) - shared
        # With few rows to spare, luck goes further: the same factor corrects AIC for small samples.
        # With one or none, a fit shows nothing, and only the constant form stays in the running.
        caution = np.where((spare > 1) | (discount == 1), rows.sum() / np.maximum(spare, 1), 1e9)
        with np.errstate(all="ignore"):
            if is_gaussian:
                unexplained = (
                    np.exp(-2 * scores) if likelihood == "gain" else np.abs(scores / baseline.scores)
                )
                gain = _gaussian_gain(unexplained.clip(EXACT, 1e100), freedom, rows, baseline.losses)
                gain[np.isnan(scores)] = np.nan
            else:
                gain = _without_interpolation(scores - np.nan_to_num(baseline.scores), freedom)
                gain *= rows if likelihood == "log-likelihood" else 1.0
        # A needless constant gains 1/2 on average, which the unbiased variance has already charged.
        per_constant = np.maximum(0.35 * np.log(np.maximum(rows, 1)), NATS_PER_CONSTANT) - 0.5 * is_gaussian
        constants = spent * per_constant + NATS_PER_FREQUENCY * frequencies[:, None] * (rows > 0)
        log_rows = np.log(max(rows.sum(), 1))
        per_unit = max(NATS_PER_COMPLEXITY, log_rows / 3)
        structure = per_unit * complexity * (1 - discount) + shared * log_rows / 2
        return cls(gain, constants * caution[:, None], structure * caution)


def is_listed(origin: str) -> bool:
    """Whether a form is from the catalogue or the user, or is one of those made simpler."""
    return origin.removesuffix("+reduce") in ("catalogue", "user")


def _discount(entry: Entry) -> float:
    """One of a short list was less likely to fit by luck. A name settles a tie."""
    if entry.origin == "baseline":
        return 1.0
    return 0.5 * is_listed(entry.origin) + 0.02 * (entry.law is not None)


def tail_factor(leader: Entry, likelihood: Likelihood) -> float:
    """How much to raise all prices, where noise grows with the signal or has outliers.

    A few rows then hold most of the noise, and a constant spent on those gains more than its due, by
    about the residuals' kurtosis. The leader may have hidden some of that, so it is squared. Far higher
    values come of misfit and not of noise, and would leave nothing worth its price.
    """
    return min(leader.kurtosis**2, 5.0) if leader.kurtosis > 1 and likelihood in ("gain", "squares") else 1.0


def _gaussian_gain(unexplained: Array, freedom: Array, rows: Array, totals: Array) -> Array:
    """Rows/2 times the fall in the log of each group's noise variance.

    A group's variance is shrunk towards the typical one, or a lucky near-perfect fit in one small group
    would earn without bound. Typical is in absolute terms or as a share of each group's own variance,
    whichever the groups agree on better.
    """
    spread = np.where(totals > 0, totals, np.nanmax(totals, initial=1e-300)) / np.maximum(rows - 1, 1)
    squares = np.where(freedom > 0, unexplained * np.maximum(rows - 1, 1), 0.0)  # In units of `spread`.
    median_bias = (1 - 2 / (9 * freedom)) ** 3  # Of a chi-squared variable over its degrees of freedom.
    relative = np.where(freedom > 0, np.log(squares / freedom / median_bias), np.nan)
    units = np.stack([np.zeros(len(rows)), np.log(spread)])[:, None, :]
    centres = _median(relative + units)
    scatter = np.nansum(np.abs(relative + units - centres), axis=-1, keepdims=True)
    prior = np.exp(np.where(scatter[0] <= scatter[1], *(centres - units)))
    variance = np.maximum((squares + PRIOR_ROWS * prior) / (freedom + PRIOR_ROWS), EXACT)
    return np.nan_to_num(-0.5 * rows * np.log(variance))


def _median(values: Array) -> Array:
    """Along the last axis, ignoring NaN. Far quicker than np.nanmedian on small arrays."""
    ordered, count = np.sort(values, axis=-1), (~np.isnan(values)).sum(axis=-1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=-1)
    return np.take_along_axis(ordered, middle, axis=-1).mean(axis=-1, keepdims=True)


def _without_interpolation(gain: Array, freedom: Array) -> Array:
    """A form with a constant for each of a group's rows gains there no more than smaller forms do."""
    honest = np.nanmax(np.where(freedom > 0, gain, 0.0), axis=0, initial=0.0)
    return np.where(freedom > 0, gain, np.minimum(gain, honest))


def nats_per_point(entries: Sequence[Entry], baseline: Entry) -> float:
    """The worth of one point of a score whose units are unknown, from the run itself.

    What the best form leaves of a loss is noise, worth half a nat a row, and the forms near it show how many
    points go with how much loss. That settles it if the scorer fits by least squares. Any other loss may
    have an offset, which makes this estimate too low, so there is a second, and the larger is taken: among
    forms that are too large, a constant gains about half a nat a group (Birgé and Massart's slope heuristic).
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

    estimate, left = 0.0, np.nansum(losses, axis=1)
    if not (losses < 0).any():
        if left[best] <= 1e-12 * left[0]:  # Nothing is left but rounding, so all that counts is to be exact.
            runner_up = totals[left > 1e-12 * left[0]].max(initial=totals.min())
            return float(10 * rows.sum() / (totals[best] - runner_up or span))
        with np.errstate(all="ignore"):
            noise = np.where(losses[best] > 0, losses[best], left[best] / len(rows))
            nats = np.abs(losses - losses[best]) / noise * np.maximum(rows - sizes[best], 0) / 2
            distance = np.where((apart := np.nansum(nats, axis=1)) > 1e-3, apart, np.inf)
            near = distance <= max(rows.sum() / 2, distance.min())
            rates = _median(np.where(nats > 0, np.abs(scores - scores[best]) / nats, np.nan)[near].T)
        # Where a few groups hold most of the points, luck in those goes further: hence the root mean square.
        if (rates := rates[np.isfinite(rates)]).any():
            estimate = float(np.mean(rates**2) ** -0.5)
    if estimate and np.isfinite(entries[modest[best]].kurtosis):
        return estimate
    largest = sizes.max()
    if largest >= 4 and (middle := (2 * largest) // 3) >= sizes.min():
        slope = (totals.max() - totals[sizes <= middle].max()) / (largest - middle)
        estimate = max(estimate, len(rows) / 2 / max(3 * slope, 1e-12 * span))
    # With too few forms for either, the best one's whole gain is worth two nats a row.
    return float(estimate or 2 * rows.sum() / span)
