"""A fitted form beside the rows that it was fitted to: its values, and the bands around them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wheeler.data import Dataset
from wheeler.data.columns import Indices
from wheeler.data.names import symbols_for
from wheeler.data.schema import Schema
from wheeler.errors import InputError
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form
from wheeler.forms.graph import input_names
from wheeler.forms.jacobian import jacobian_at, values_at
from wheeler.inference.merit import EXACT
from wheeler.inference.uncertainty import Uncertainty
from wheeler.runs.submission import Entry, Submission

BANDS = ("confidence", "prediction")

_NUMBERS_AT_ONCE = 2**20


def form_of(entry: Entry, columns: Schema) -> Form:
    """The entry's form. Both may come from a stranger's folder, so its names are checked too."""
    if entry.expression is None:
        raise InputError(
            "This form is a program, and Wheeler never runs code from a run folder. "
            "The text and JSON formats show its source, and the CSV its constants."
        )
    for symbol in (columns.target_symbol, *columns.inputs):
        if symbols_for([symbol])[symbol] != symbol:
            raise InputError(
                f"The run is damaged: {symbol!r:.60} cannot be a symbol. Restore it from a copy."
            )
    form = entry.form(tuple(columns.inputs))
    if sorted(set(form.graph.constants)) != sorted(entry.constants):
        raise InputError(
            f"The run is damaged: {form} is logged with other constants. Restore it from a copy."
        )
    return form


def used_inputs(form: Form) -> list[int]:
    used = input_names(form.graph)
    return [position for position, symbol in enumerate(form.inputs) if symbol in used]


@dataclass(frozen=True, eq=False)
class Curves:
    """One curve for each group of `data`. Methods take rows of inputs, and each row's group by position."""

    form: Form
    fitted: Submission
    data: Dataset
    basis: "Curves | None" = None  # The fit that gave the shared constants, if they were held in this one.

    @classmethod
    def of(cls, fitted: Submission, columns: Schema, data: Dataset) -> "Curves":
        """`data` may hold other groups too."""
        if data.labels != fitted.labels:
            places = positions(data.labels)
            data = data.take(places[label] for label in fitted.labels if label in places)
        if data.labels != fitted.labels or data.inputs != tuple(columns.inputs.values()):
            raise InputError("The run is damaged: its table does not match its log. Restore it from a copy.")
        return cls(form_of(fitted, columns), fitted, data)

    @cached_property
    def owners(self) -> Indices:
        """The group of each row of the data."""
        return np.repeat(np.arange(len(self.data)), self.data.sizes)

    @property
    def is_row_by_row(self) -> bool:
        """False where a `bind` compared the form with something else than the target, such as spike times."""
        return np.array_equal(self.fitted.rows, self.data.sizes)

    def at(self, X: Array, groups: Indices) -> Array:
        """NaN in a group that failed."""
        predicted = np.empty(len(X))
        for part in self._parts(len(X)):
            predicted[part] = values_at(self.form, X[part], self.fitted.theta[groups[part]])
        predicted[self.fitted.failed[groups]] = np.nan
        return predicted

    @cached_property
    def predicted(self) -> Array:
        return self.at(self.data.X, self.owners)

    @cached_property
    def residuals(self) -> Array:
        """Each over its row's share of the noise."""
        return self._residuals(self.noise_power or 0)

    @cached_property
    def squares(self) -> Array:
        """Each group's weighted sum of squares."""
        return self._sums(self.residuals**2)

    @cached_property
    @np.errstate(all="ignore")
    def noise_power(self) -> int | None:
        """The variance goes as this power of the prediction: 0 for even noise, 1 for counts, 2 for relative.

        A scorer's weights are not logged, but its losses are, so this is the power that gives them back.
        If none does, the fit was by another loss or other weights, and bands would misstate it.
        """
        if self.basis:
            return self.basis.noise_power
        logged, kept = self.fitted.losses, np.isfinite(self.fitted.losses)
        for power in (0, 1, 2) if kept.any() and self.is_row_by_row else ():
            sigma = self._noise(self.predicted, self.owners, self.data.sigma, power)
            rounding = EXACT * self._sums((self.data.y / sigma) ** 2)
            agrees = np.isclose(self._sums(self._residuals(power) ** 2), logged, rtol=1e-3, atol=rounding)
            if agrees[kept].mean() >= 0.9:
                return power
        return None

    @np.errstate(all="ignore")
    def half_width(
        self, X: Array, groups: Indices, band: str, level: float = 0.95, sigma: Array | None = None
    ) -> Array:
        """Of the band that holds the true curve, or a new measurement with this sigma, at each row."""
        from scipy.special import stdtrit

        assert self.noise_power is not None
        uncertainty, variance = self.uncertainty, np.empty(len(X))
        for part in self._parts(len(X)):
            jacobian = jacobian_at(self.form, X[part], self.fitted.theta[groups[part]])
            covariance = uncertainty.covariance[groups[part]]
            variance[part] = np.einsum("ri,rij,rj->r", jacobian, covariance, jacobian).clip(0)
        if band == "prediction":
            noise = self._noise(self.at(X, groups), groups, sigma, self.noise_power)
            variance += uncertainty.variance[groups] * noise**2
        freedoms, which = np.unique(uncertainty.freedom, return_inverse=True)
        return stdtrit(freedoms, (1 + level) / 2)[which[groups]] * np.sqrt(variance)

    @cached_property
    def uncertainty(self) -> Uncertainty:
        shared, basis = np.isin(self.form.constants, self.form.shared), self.basis
        if basis is None or not shared.any():
            return Uncertainty.of(self._gram, self.squares, self.data.sizes, shared)
        # These groups had no say in the shared constants, so they inherit those errors and shrink none.
        gram = self._gram - eliminate(self._gram, np.flatnonzero(~shared))[0] * np.outer(shared, shared)
        joint = Uncertainty.of(
            np.concatenate([gram, basis._gram]),
            np.concatenate([self.squares, basis.squares]),
            np.concatenate([self.data.sizes, basis.data.sizes]),
            shared,
        )
        return Uncertainty(**{name: value[: len(gram)] for name, value in vars(joint).items()})

    @cached_property
    def _gram(self) -> Array:
        """J'WJ for each group."""
        data, size = self.data, len(self.form.constants)
        sigma = self._noise(self.predicted, self.owners, data.sigma, self.noise_power or 0)
        gram = np.zeros((len(data), size, size))
        for part in self._parts(len(data.y)):
            owners = self.owners[part]
            jacobian = jacobian_at(self.form, data.X[part], self.fitted.theta[owners]) / sigma[part, None]
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            gram[owners[starts]] += np.add.reduceat(np.einsum("ri,rj->rij", jacobian, jacobian), starts)
        return gram

    def _residuals(self, power: int) -> Array:
        sigma = self._noise(self.predicted, self.owners, self.data.sigma, power)
        return (self.data.y - self.predicted) / sigma

    def _noise(self, predicted: Array, groups: Indices, sigma: Array | None, power: int) -> Array:
        """Each row's standard deviation, up to a factor for each group."""
        if not power:
            return np.broadcast_to(1.0, len(groups)) if sigma is None else sigma
        least, typical = self._sizes
        return (np.maximum(np.abs(predicted), least[groups]) / typical[groups]) ** (power / 2)

    @cached_property
    def _sizes(self) -> tuple[Array, Array]:
        """Per group: the least size that a prediction counts as, and the geometric mean of all."""
        least = 1e-6 * self._sums(np.abs(self.data.y)) / self.data.sizes
        logs = np.log(np.maximum(np.abs(self.predicted), least[self.owners]))
        return least, np.exp(self._sums(logs) / self.data.sizes)

    def _sums(self, by_row: Array) -> Array:
        return np.add.reduceat(by_row, self.data.offsets[:-1])

    def _parts(self, rows: int) -> list[slice]:
        step = max(1, _NUMBERS_AT_ONCE // (len(self.form.constants) ** 2 + 16))
        return [slice(start, start + step) for start in range(0, rows, step)]


def positions(labels: tuple[str, ...]) -> Mapping[str, int]:
    return {label: position for position, label in enumerate(labels)}
