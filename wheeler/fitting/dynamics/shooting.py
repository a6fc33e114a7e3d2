"""Least squares on a system's trajectories, for each group by itself, with no starting values.

A trajectory under wrong constants soon parts from the data, and then says nothing of how to improve them.
So at first each measured state is drawn towards each of its measurements, by a share called the *gain*. With a
gain of 1 the system only has to predict one row ahead, which has few local minima. The gain is then lowered
to 0, where the trajectory is free and the loss is the true one.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wheeler.data.courses import COURSE, SERIES, TIME
from wheeler.fitting.dynamics.descent import Trials, descend
from wheeler.fitting.dynamics.runs import FAIR, FINE, ROUGH, Accuracy, Runs
from wheeler.fitting.dynamics.sizes import log_sizes
from wheeler.fitting.effort import Effort
from wheeler.fitting.fits import Fits
from wheeler.fitting.rows import Rows
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Form
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import System, start_of
from wheeler.models.model import Model
from wheeler.models.sample import Indices, Mask, Sample, evenly_spread

_QUICK = 1.0, 0.3, 0.0
_SLOW = 1.0, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015, 0.007, 0.003, 0.001, 0.0  # For chaos, and many cycles.
_ROUNDS, _IDLE_ROUNDS = 8, 3
_SCOUTS, _DRAWS = 8, 64  # In a round after the first, so many groups share so many draws.
_TELLING_ROWS = 40  # Fewer cannot show by themselves that their residuals are noise.
_BETTER = 1e-4  # The share of its loss that a fit must gain to replace another.


def fit_trajectories(model: Model, rows: Rows, effort: Effort, starts: Array | None) -> Fits:
    ranked, order, back = rows.ranked
    with np.errstate(all="ignore"):
        return _Shooter(model, ranked, effort).fitted(None if starts is None else starts[order])[back]


class _Shooter:
    """One search for constants. Each group's loss is a share of its sum of squares, as in `Rows`."""

    def __init__(self, model: Model, rows: Rows, effort: Effort):
        assert isinstance(model.form, System)
        self.model, self.system, self.effort, self.scale = model, model.form, effort, rows.scale
        offsets = np.append(0, rows.sizes.cumsum())
        places = np.arange(offsets[-1]) + (rows.spans[:, 0] - offsets[:-1]).repeat(rows.sizes)
        *inputs, y, roots = rows.columns[:, places]
        X, owners = np.transpose(inputs), np.arange(len(rows)).repeat(rows.sizes)
        self.runs = Runs.of(self.system, X, owners, y, roots**2)
        order = self.runs.order
        self.sample = Sample(X[order], y[order], offsets, roots[order] ** 2)
        self.limits, self.everyone = model.limits(rows.groups), np.arange(len(rows))
        self.rng = np.random.default_rng(effort.seed)
        self.final = FAIR if effort.hurried and not effort.keep_branch else FINE
        theta = np.full((len(rows), len(self.system.constants)), np.nan)
        self.best = Trials(
            self.everyone.copy(), theta, Fits.none(*theta.shape).gram, np.zeros(len(rows), bool)
        )

    def fitted(self, starts: Array | None) -> Fits:
        effort, everyone = self.effort, self.everyone
        if starts is not None and effort.keep_branch and not effort.draws:
            return self._fits(self._finished(everyone, starts), np.zeros(len(everyone), bool))
        if starts is not None:
            self._offer(self._descended(everyone, starts, FAIR, steps=30 if effort.is_full else 0))
            starts = np.where(np.isnan(starts), self._drawn(everyone, scatter=0.0), starts)
            some = np.flatnonzero(np.logical_or(*self._doubts()))
            self._offer(self._freed(some, starts[some], _QUICK))
        idle, tries = 0, np.zeros(len(everyone))
        for done in range(_ROUNDS if effort.is_full else 1):
            is_bad, is_unsure = self._doubts()
            doubtful = np.flatnonzero(is_bad | is_unsure)
            if not len(doubtful) or idle >= (_IDLE_ROUNDS if is_bad.any() else 1):
                break
            before = self.best.loss
            if effort.draws or np.isinf(before).all():
                turns = doubtful[np.lexsort((~is_bad[doubtful], tries[doubtful]))]
                scouts = turns[:_SCOUTS] if done else turns[evenly_spread(len(turns), _SCOUTS // 2)]
                tries[scouts] += 1
                self._scout(scouts, done)
            self._lend(np.flatnonzero(np.logical_or(*self._doubts())), done)
            idle = 0 if (self.best.loss < 0.98 * before - FAIR.tolerance**2).any() else idle + 1
        if effort.is_full:
            self._align()
        self.best = self._finished(everyone, self.best.theta)
        return self._fits(self.best, self._is_far_off() & effort.is_full)

    def _scout(self, scouts: Indices, done: int) -> None:
        """Search from drawn starts. Later rounds draw more widely, and every other one goes without gain."""
        each = max(_DRAWS // len(scouts) // (1 if done else 4), 4)
        groups = scouts.repeat(each * 3)
        theta = self._drawn(groups, scatter=1.0 + done / 3)
        gains = (0.0,) if done % 3 == 2 else _SLOW if done else _QUICK
        gains = gains if self._is_guided else (0.0,)
        probed = self._descended(groups, theta, ROUGH, gains[0], steps=0).best(each)
        found = self._descended(probed.groups, probed.theta, ROUGH, gains[0], steps=40).best(2 + done)
        self._offer(self._freed(found.groups, found.theta, gains[1:] or gains))

    def _lend(self, takers: Indices, done: int) -> None:
        """Each starts from the constants of the groups that fit best, with its own measured starts."""
        shares = self.best.loss / self._total
        donors = np.argsort(shares, kind="stable")[: np.isfinite(shares).sum()]
        donors = self.rng.permutation(donors[: (len(donors) + 1) // 2])[: 1 + 2 * bool(done)]
        if len(takers) and len(donors):
            groups = takers.repeat(len(donors))
            theta = self._borrowed(groups, self.best.theta[np.tile(donors, len(takers))])
            self._offer(self._freed(groups, theta, _SLOW if done else _QUICK))

    def _align(self) -> None:
        """Where other constants give the same curves, as with two rates exchanged, all take the same kind."""
        found = np.flatnonzero(np.isfinite(self.best.loss))
        if (self._is_guided and len(self.system.measured) >= len(self.system.rates)) or not len(found):
            return
        leader = found[
            np.argmin((self.best.loss / self._total + (self.sample.sizes <= self.best.theta.shape[1]))[found])
        ]
        theta = self.best.theta[[leader]]
        if not self.effort.keep_branch:
            drawn = self._drawn(groups := np.full(_DRAWS // 2, leader), scatter=1.5)
            rivals = self._descended(np.append(leader, groups), np.vstack([theta, drawn]), FAIR, steps=60)
            twins = rivals.theta[rivals.loss <= rivals.loss.min() * (1 + _BETTER) + FAIR.tolerance**2]
            strangeness = np.abs(np.log(np.abs(twins / self._drawn(groups[:1], scatter=0.0))))
            theta = twins[
                [np.lexsort((strangeness.sum(axis=1), (twins < 0).sum(axis=1), ~self.model.holds(twins)))[0]]
            ]
        aligned = self._descended(found, self._borrowed(found, theta), FAIR, steps=60)
        is_as_good = aligned.loss <= self.best.loss[found] * (1 + _BETTER) + FAIR.tolerance**2
        self.best[found[is_as_good]] = aligned[is_as_good]

    def _offer(self, trials: Trials) -> None:
        trials = trials.best(1)
        is_better = trials.loss < self.best.loss[trials.groups] * (1 - _BETTER) - FAIR.tolerance**2
        self.best[trials.groups[is_better]] = trials[is_better]

    def _freed(self, groups: Indices, theta: Array, gains: Sequence[float]) -> Trials:
        """Descents under falling gains, of which the last is 0."""
        for gain in gains[:-1] if self._is_guided else ():
            theta = self._descended(groups, theta, ROUGH if gain > 0.2 else FAIR, gain, steps=15).theta
        return self._descended(groups, theta, FAIR, steps=40)

    def _finished(self, groups: Indices, theta: Array) -> Trials:
        return self._descended(groups, theta, self.final, steps=20 + int(100 * self.effort.patience))

    def _descended(
        self, groups: Indices, theta: Array, accuracy: Accuracy, gain: float = 0.0, *, steps: int
    ) -> Trials:
        def gram_at(groups: Indices, theta: Array) -> Array:
            self.effort.check_time()
            return self.runs.gram(groups, theta, accuracy, gain) + self._penalties(groups, theta)

        share = 1e-2 if gain else 30 * accuracy.tolerance
        return descend(
            gram_at, groups, theta, self.limits, self._is_geometric, steps, (share, accuracy.tolerance**2)
        )

    def _penalties(self, groups: Indices, theta: Array) -> Array | float:
        """Each that is below zero counts as the residual of one more row. Their inputs end X."""
        count, total = len(self.model.penalties), 0.0
        for penalty in self.model.penalties:
            form = Form(penalty, self.system.inputs[-count:], order=self.system.constants)
            X = self.sample.X[self.sample.offsets[groups], -count:]
            value = form.predict(X, theta)
            line = np.column_stack([jacobian_at(form, X, theta), -value]) * (value < 0)[:, None]
            total = total + line[:, :, None] * line[:, None, :]
        return total

    def _doubts(self) -> tuple[Mask, Mask]:
        """The groups whose fits look wrong, and those with too few rows to tell."""
        sample, loss = self.sample, self.best.loss
        is_inexact = ~(loss < 100 * FAIR.tolerance**2)
        is_bad = ~(self._correlation() < 0.15 + 2.5 / np.sqrt(sample.sizes)) | ~(loss < self._total / 2)
        return is_inexact & (is_bad | self._is_far_off()), is_inexact & (sample.sizes < _TELLING_ROWS)

    def _is_far_off(self) -> Mask:
        """Whether a fit leaves a fifth of the variation in a pattern, or far more than the typical one."""
        shares = self.best.loss / self._total
        is_outlier = (
            (shares > 10 * np.median(shares))
            & (shares > 1e-10)
            & (self.sample.sizes > 3 * self.best.theta.shape[1])
        )
        return (self._correlation() > 0.5) & ((shares > 0.2) | is_outlier)

    def _correlation(self) -> Array:
        """By group: of each residual with the one before it in its series."""
        sample = self.sample
        residuals = (sample.y - self.runs.solved(self.best.theta, FAIR, False)[:, 0]) * np.sqrt(
            sample.weights
        )
        residuals = residuals[self._by_series]
        return sample.sums(residuals * np.roll(residuals, 1) * self._is_following) / sample.sums(residuals**2)

    def _fits(self, trials: Trials, unfinished: Mask) -> Fits:
        loss, gram = trials.loss * self.scale, trials.gram * self.scale[:, None, None]
        fits = Fits.of(
            np.where(np.isfinite(loss)[:, None], trials.theta, np.nan), loss, self.sample.sizes, gram
        )
        fits.converged[:], fits.unfinished[:] = trials.converged, unfinished
        return fits

    def _borrowed(self, groups: Indices, theta: Array) -> Array:
        first = self._first_values[groups]
        return np.where(np.isnan(first), theta, first)

    def _drawn(self, groups: Indices, scatter: float) -> Array:
        """Constants of about their natural sizes, within so many nats. Most draws are all positive."""
        known, count = self._known_sizes[groups], len(groups)
        # Things take from the whole record down to a few rows.
        quickest = np.log(self.sample.sizes[groups] / len(self.system.measured)).clip(2) * max(scatter, 1)
        known[:, 1] -= quickest * (self.rng.uniform(0, 0.8, count) if scatter else 0.4)
        sizes = known @ self._log_sizes.T
        theta = np.exp(sizes + scatter * self.rng.normal(size=sizes.shape))
        is_signed = self.rng.random((count, 1)) < 0.3 * (scatter > 1)
        return self._borrowed(
            groups, np.where(is_signed & (self.rng.random(sizes.shape) < 0.4), -theta, theta)
        )

    @cached_property
    def _is_guided(self) -> bool:
        """Whether a gain has any state to act on."""
        return any(name in self.system.rates for name in self.system.measured)

    @cached_property
    def _is_geometric(self) -> Mask:
        """One row ahead, a system is about linear in the constants that its rates are linear in."""
        system = self.system
        is_plain = all(state in system.measured for state in system.states)
        linear = (
            {name for rate in system.rates.values() for name in linear_constants(rate)} if is_plain else ()
        )
        starts = [start_of(state) for state in system.states]
        return np.array([name not in linear and name not in starts for name in system.constants], bool)

    @cached_property
    def _series(self) -> Indices:
        """By row: a number for its group and series."""
        return self.sample.owners * len(self.system.measured) + self.sample.X[:, SERIES].astype(np.int64)

    @cached_property
    def _by_series(self) -> Indices:
        return np.argsort(self._series, kind="stable")

    @cached_property
    def _is_following(self) -> Mask:
        return np.diff(self._series[self._by_series], prepend=-1) == 0

    def _series_means(self, by_row: Array) -> Array:
        """(groups, series). NaN where a group has no rows of a series."""
        shape, weights = (len(self.sample), len(self.system.measured)), self.sample.weights
        sums, counts = (
            np.bincount(self._series, each, shape[0] * shape[1]) for each in (by_row * weights, weights)
        )
        return (sums / counts).reshape(shape)

    @cached_property
    def _total(self) -> Array:
        """Each group's sum of squares about the means of its series."""
        deviations = self.sample.y - self._series_means(self.sample.y).ravel()[self._series]
        return self.sample.sums(self.sample.weights * deviations**2) + 1e-12

    @cached_property
    def _first_values(self) -> Array:
        """For the start of a measured state, its first measurement. NaN for the other constants."""
        first, firsts = (
            np.full(len(self.sample) * len(self.system.measured), np.nan),
            self._by_series[~self._is_following],
        )
        first[self._series[firsts]] = (self.sample.y * self.runs.units)[firsts]
        values = dict(
            zip(map(start_of, self.system.measured), first.reshape(len(self.sample), -1).T, strict=True)
        )
        return np.reshape(
            [values.get(name, self.scale * np.nan) for name in self.system.constants], (-1, len(self.sample))
        ).T

    @cached_property
    def _doses(self) -> Array:
        """(groups, states): the largest in the first course of each."""
        assert self.system.flow
        _, spans = self.system.flow.knots(self.system)
        largest = np.maximum.reduceat(np.abs(self.runs.knots), spans[:, 0])
        return largest[self.sample.X[self.sample.offsets[:-1], COURSE].astype(np.int64)]

    @cached_property
    def _dosed(self) -> Mask:
        return self._doses[:, -len(self.system.rates) :].any(axis=0)

    @cached_property
    def _log_sizes(self) -> Array:
        return log_sizes(self.system, np.compress(self._dosed, self.system.states).tolist())

    @cached_property
    def _known_sizes(self) -> Array:
        """By group, as `log_sizes` takes them. A size that a group lacks is the others' median."""
        sample, states = self.sample, len(self.system.rates)
        begun = self.runs.knots[self.runs.runs[self.runs.offsets[:-1], 2], 0]
        span = np.maximum.reduceat(sample.X[:, TIME], sample.offsets[:-1]) - begun
        drivers = np.ones((len(sample), len(self.system.inputs) - 1))
        count = (self._doses.shape[1] - states - 1) // 2
        drivers[:, :count] = self._doses[:, 1 : 1 + count]
        series = np.sqrt(self._series_means((sample.y * self.runs.units) ** 2))
        doses = self._doses[:, -states:][:, self._dosed]
        sizes = np.log(np.column_stack([np.full(len(sample), np.e), span, span, drivers, series, doses]))
        typical = np.ma.median(np.ma.masked_invalid(sizes), axis=0).filled(0.0)
        return np.where(np.isfinite(sizes), sizes, typical)
