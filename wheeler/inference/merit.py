"""Fit and complexity in one currency, nats, for the screen, the archive and the winner alike.

docs/selection.md gives the reasoning.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.forms import Array
from wheeler.inference.points import nats_per_point, support
from wheeler.models.sample import EXACT
from wheeler.runs.submission import Entry, Likelihood, Submission


class ScoreKind(NamedTuple):
    """What a scorer's numbers mean."""

    # For Gaussian noise: the share of a group's variance that is left, from its score and the baseline's.
    unexplained: Callable[[Array, Array], Array] | None = None
    # Otherwise the gain is the rise in score. It is in nats a row, or in points whose worth the run shows.
    in_nats: bool = True
    of_constant: float | None = None  # What the constant form scores, if that is the same for all data.

    @property
    def is_gaussian(self) -> bool:
        return self.unexplained is not None


SCORE_KINDS: dict[Likelihood, ScoreKind] = {
    "gain": ScoreKind(lambda scores, _: np.exp(-2 * scores), of_constant=0.0),
    "squares": ScoreKind(lambda scores, baseline: np.abs(scores / baseline)),
    "log-likelihood": ScoreKind(),
    "unknown": ScoreKind(in_nats=False),
}


class Size(NamedTuple):
    """What a form pays for."""

    own: int  # Constants that each group fits.
    shared: int = 0
    complexity: float = 0.0  # The units of it that are charged.
    frequencies: int = 0
    is_baseline: bool = False
    spreads: int = 0
    loose: float = 0.0  # Constants in disguise.
    unsound: int = 0  # Groups in which a constant is not determined.

    @classmethod
    def of(cls, entry: Entry, itemised: bool = True) -> "Size":
        """`itemised` is False in a run from before the log kept each form's `charges`."""
        own, shared = len(entry.constants) - len(entry.shared), len(entry.shared)
        spreads = entry.charges.spreads if entry.charges else 0
        # The evidence has paid for each group's constants. Their typical values are like shared ones.
        if spreads:
            own, shared = 0, own + shared
        if entry.origin == "baseline":
            return cls(own, shared, is_baseline=True, spreads=spreads)
        named, listed = tuning.NAMED_DISCOUNT * bool(entry.law), is_listed(entry.origin)
        if not (itemised and (charges := entry.charges)):
            complexity = entry.complexity * (1 - tuning.LISTED_DISCOUNT * listed - named)
            return cls(own, shared, complexity, entry.frequencies)
        complexity = charges.size
        if listed:  # It is one of a short list, however long its formula.
            parts = own + shared + charges.inputs + tuning.LISTED_SPELLING * charges.size
            is_as_listed = entry.origin == "user" or bool(entry.law)
            rarity = tuning.PAROCHIAL_UNITS * charges.parochial if is_as_listed else tuning.VARIANT_UNITS
            complexity = min(complexity, 1 + parts + rarity) * (1 - named)
            if is_as_listed:  # Its numbers were given, and not fitted.
                return cls(
                    own, shared, complexity, entry.frequencies, spreads=spreads, unsound=charges.unsound
                )
        complexity += charges.loose_size
        return cls(own, shared, complexity, entry.frequencies, False, spreads, charges.loose, charges.unsound)


def is_listed(origin: str) -> bool:
    """Whether a form is from the catalogue or was given to the search, or is one of those made simpler."""
    return origin.removesuffix("+reduce") in ("catalogue", "user")


class Evidence(NamedTuple):
    """For forms (first axis) and groups (second): what fit gains over the baseline, and what it costs."""

    gain: Array  # NaN where a group failed.
    constants_price: Array  # Of each group's own constants.
    structure_price: Array  # Paid once.


class Worth(NamedTuple):
    """Evidence in nats, at its final prices. A form's merit is its `net` in all groups, less `structure`."""

    net: Array
    structure: Array
    caution: float  # By which heavy tails have raised the prices.

    @property
    def merit(self) -> Array:
        return np.nansum(self.net, axis=1) - self.structure


class Merit:
    """Weighs forms against the constant form on the same groups, many in one call.

    `evidence` depends on each form alone. `fit` makes one number of it, to compare forms of one size.
    `worth` sets the prices from the whole field of forms, to rank them.
    """

    def __init__(self, baseline: Entry, likelihood: Likelihood):
        likelihood = "log-likelihood" if baseline.is_population else likelihood
        self.baseline, self.kind = baseline, SCORE_KINDS[likelihood]
        # Under Gaussian noise a flat group tells nothing, so its rows do not count.
        self._rows = rows = baseline.measured * (baseline.losses != 0 if self.kind.is_gaussian else 1.0)
        log_rows = np.log(np.maximum(rows, 1))
        self._per_constant = np.maximum(tuning.CONSTANT_PER_LOG_ROW * log_rows, tuning.NATS_PER_CONSTANT)
        if baseline.scoring and baseline.scoring.output == "rate":  # The evidence is from a few counts.
            self._per_constant[:] = tuning.NATS_PER_CONSTANT
        # A needless constant gains 1/2 on average, which the unbiased variance has already charged.
        self._per_constant -= 0.5 * self.kind.is_gaussian
        self._log_all_rows = np.log(max(rows.sum(), 1))
        self._per_unit = max(tuning.NATS_PER_COMPLEXITY, tuning.COMPLEXITY_PER_LOG_ROW * self._log_all_rows)
        totals = np.where(
            baseline.losses > 0, baseline.losses, np.fmax.reduce(baseline.losses, initial=1e-300)
        )
        if baseline.charges and likelihood == "gain":  # Under uneven noise even the constant form gains.
            totals = totals * np.exp(2 * np.nan_to_num(baseline.scores))
        self._units = np.log([np.ones(len(rows)), totals / np.maximum(rows - 1, 1)])[:, None, :]

    @np.errstate(all="ignore")
    def evidence(self, scores: Array, sizes: Sequence[Size], alone: bool = False) -> Evidence:
        """`scores` has a row for each form. If groups stand `alone`, none has a say in another's noise."""
        own, shared, complexity, frequencies, is_baseline, spreads, loose, unsound = np.array(
            sizes, dtype=float
        ).T
        rows, baseline = self._rows, self.baseline
        spent = np.minimum(own[:, None], rows)
        freedom = rows - spent
        if self.kind.unexplained:
            unexplained = self.kind.unexplained(scores, baseline.scores).clip(EXACT, 1e100)
            gain = _gaussian_gain(
                unexplained, freedom, rows, self._units, 1e-9 if alone else tuning.PRIOR_ROWS
            )
            gain[np.isnan(scores)] = np.nan
        else:
            gain = _without_interpolation(scores - np.nan_to_num(baseline.scores), freedom)
            gain *= rows if self.kind.in_nats else 1.0
        # With few rows to spare, luck goes further: the same factor corrects AIC for small samples.
        # With one or none, a fit shows nothing, and only the constant form stays in the running.
        spare = freedom.sum(axis=1) - shared
        scarcity = np.where((spare > 1) | (is_baseline == 1), rows.sum() / np.maximum(spare, 1), 1e9)
        frequencies *= spreads == 0
        constants = spent * self._per_constant + tuning.NATS_PER_FREQUENCY * frequencies[:, None] * (rows > 0)
        structure = self._per_unit * complexity + shared * self._log_all_rows / 2
        structure += loose * min(self._log_all_rows / 2, self._per_constant.sum())
        structure += (
            tuning.NATS_PER_SPREAD * spreads
            + tuning.UNSOUND_ONCE * (unsound > 0)
            + tuning.UNSOUND_EACH * unsound
        )
        return Evidence(gain, constants * scarcity[:, None], structure * scarcity)

    def fit(self, evidence: Evidence) -> Array:
        """Each form's gain, less the price of its constants if the two are in the same units.

        A group that failed counts as the others do, so that a few failures never drop a form.
        """
        net = evidence.gain - self.kind.in_nats * evidence.constants_price
        fitted = ~np.isnan(net)
        count, total = fitted.sum(axis=1), net.sum(axis=1, where=fitted)
        return np.where(count, total * net.shape[1] / np.maximum(count, 1), -np.inf)

    @property
    def price_of_sharable(self) -> float:
        """What one constant costs in all groups together, if there are several to share it."""
        return float(self._per_constant.sum()) * (len(self._rows) > 1) * self.kind.in_nats

    @np.errstate(all="ignore")
    def savings(self, fit: Submission) -> dict[tuple[str, ...], float]:
        """By set of constants: the most that sharing them may add to the merit, unless that is nothing."""
        if (
            fit.shared
            or fit.population
            or len(fit.measured) < 2
            or not fit.constants
            or np.isnan(fit.errors).all()
        ):
            return {}
        precision = np.nan_to_num((fit.errors + 1e-9 * np.abs(fit.theta) + 1e-150) ** -2.0)
        precision = np.minimum(precision, 10 * np.median(precision, axis=0))  # A small group's may be luck.
        centre = np.nansum(precision * fit.theta, axis=0) / precision.sum(axis=0)
        spare = np.maximum(fit.measured - len(fit.constants), 1)[:, None]
        # The log of the factor by which each group's sum of squares would rise, by Wald's test.
        rise = np.nan_to_num(np.log1p(precision * (fit.theta - centre) ** 2 / spare)).T
        lost, size = dict(zip(fit.constants, (rise @ fit.measured / 2).tolist(), strict=True)), Size.of(fit)
        names = sorted(lost, key=lost.__getitem__)[: tuning.MOST_SHARED]
        counts = range(1, len(names) + 1)
        sizes = [
            size._replace(own=size.own - count, shared=count, unsound=0, frequencies=0) for count in counts
        ]
        merits = self.worth(
            self.evidence(np.tile(fit.scores, (len(sizes) + 1, 1)), [size, *sizes]), (), 1.0
        ).merit
        choices = (choice for count in counts for choice in itertools.combinations(names, count))
        hopes = {
            choice: merits[len(choice)] - merits[0] - sum(map(lost.__getitem__, choice)) for choice in choices
        }
        return {choice: float(hope) for choice, hope in hopes.items() if hope > -tuning.CLOSE_NATS}

    def by_group(self, scores: Array, sizes: Sequence[Size]) -> Array:
        """For forms and groups: the merit there, if half of the groups were to follow the form."""
        gain, constants, structure = self.evidence(scores, sizes, alone=True)
        prices = constants + 2 * structure[:, None] / len(self._rows)
        return np.nan_to_num(gain - self.kind.in_nats * prices, nan=-np.inf)

    def scale(self, entries: Sequence[Entry]) -> float:
        """Nats for each unit of gain."""
        return 1.0 if self.kind.in_nats else nats_per_point(entries, self.baseline)

    def worth(self, evidence: Evidence, entries: Sequence[Entry], scale: float) -> Worth:
        """`entries` are the forms, whose leader's tails raise the prices. With none, they are not raised."""
        gain, constants, structure = evidence
        gain = scale * gain + (
            support(entries, self.baseline)[:, None] if entries and self.baseline.scoring else 0
        )
        worth = Worth(gain - constants, structure, 1.0)
        for _ in range(tuning.CAUTION_ROUNDS if entries else 0):
            caution = self._caution(entries[int(worth.merit.argmax())])
            if caution <= worth.caution:
                break
            worth = Worth(gain - caution * constants, caution * structure, caution)
        return worth

    def _caution(self, leader: Entry) -> float:
        """How much to raise all prices, where noise grows with the signal or has outliers.

        A few rows then hold most of the noise, and a constant spent on those gains more than its due, by
        about the residuals' kurtosis. The leader may have hidden some of that, so it is squared.
        """
        has_tails = self.kind.is_gaussian and leader.kurtosis > 1
        is_learnt = self.baseline.charges and self.baseline.charges.learnt_noise
        most = tuning.MOST_CAUTION_IF_LEARNT if is_learnt else tuning.MOST_CAUTION
        return min(leader.kurtosis**2, most) if has_tails else 1.0


def champions(by_group: Array, fewest: int = tuning.SMALLEST_CAMP) -> list[int]:
    """The forms that are the best there is in a good share of the groups, and in the `fewest` at least."""
    wins = np.bincount(by_group.argmax(axis=0), minlength=len(by_group))
    return np.flatnonzero(wins >= max(fewest, tuning.CAMP_SHARE * by_group.shape[1])).tolist()


def _gaussian_gain(unexplained: Array, freedom: Array, rows: Array, units: Array, prior_rows: float) -> Array:
    """Rows/2 times the fall in the log of each group's noise variance.

    A group's variance is shrunk towards the typical one, or a lucky near-perfect fit in one small group
    would earn without bound. Typical is in absolute terms or as a share of each group's own variance,
    whichever the groups agree on better. `units` has what to add to a share's log for either.
    """
    squares = np.where(freedom > 0, unexplained * np.maximum(rows - 1, 1), 0.0)  # In units of its variance.
    median_bias = (1 - 2 / (9 * freedom)) ** 3  # Of a chi-squared variable over its degrees of freedom.
    logs = np.where(freedom > 0, np.log(squares / freedom / median_bias), np.nan) + units
    centres = _median(logs)
    scatter = np.fmax(np.abs(logs - centres), 0).sum(axis=-1, keepdims=True)  # fmax turns NaN into 0.
    prior = np.exp(np.where(scatter[0] <= scatter[1], *(centres - units)))
    variance = np.maximum((squares + prior_rows * prior) / (freedom + prior_rows), EXACT)
    return np.where(np.isfinite(variance), -0.5 * rows * np.log(variance), 0.0)


def _median(values: Array) -> Array:
    """Along the last axis, ignoring NaN. Far quicker than np.nanmedian on small arrays."""
    ordered = np.sort(values, axis=-1).reshape(-1, values.shape[-1])
    count, each = (~np.isnan(ordered)).sum(axis=1), np.arange(len(ordered))
    middle = (ordered[each, np.maximum(count - 1, 0) // 2] + ordered[each, count // 2]) / 2
    return middle.reshape(*values.shape[:-1], 1)


def _without_interpolation(gain: Array, freedom: Array) -> Array:
    """A form with a constant for each of a group's rows gains there no more than smaller forms do."""
    honest = np.nanmax(np.where(freedom > 0, gain, 0.0), axis=0, initial=0.0)
    return np.where(freedom > 0, gain, np.minimum(gain, honest))
