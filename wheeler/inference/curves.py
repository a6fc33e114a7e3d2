"""A fitted form beside the rows that it was fitted to: its values, and the bands around them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wheeler.data import Dataset
from wheeler.data.names import symbols_for
from wheeler.data.schema import Schema
from wheeler.errors import InputError
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form
from wheeler.forms.graph import input_names
from wheeler.forms.jacobian import jacobian_at
from wheeler.inference.uncertainty import Uncertainty
from wheeler.models.model import Model, Role
from wheeler.models.noise import EVEN
from wheeler.models.sample import Indices, Sample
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
    def of(
        cls, fitted: Submission, columns: Schema, data: Dataset, basis: "Curves | None" = None
    ) -> "Curves":
        """`data` may hold other groups too."""
        if data.labels != fitted.labels:
            places = positions(data.labels)
            data = data.take(places[label] for label in fitted.labels if label in places)
        if data.labels != fitted.labels or data.inputs != tuple(columns.inputs.values()):
            raise InputError("The run is damaged: its table does not match its log. Restore it from a copy.")
        return cls(form_of(fitted, columns), fitted, data, basis)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.data)

    @cached_property
    def model(self) -> Model:
        theta = dict(zip(self.form.constants, self.fitted.theta.T, strict=True))
        return Model(
            self.form,
            self.fitted.noise or EVEN,
            {name: theta[name] for name in self.fitted.fixed if name in theta},
        )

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
            predicted[part] = self.form.predict(X[part], self.fitted.theta[groups[part]])
        predicted[self.fitted.failed[groups]] = np.nan
        return predicted

    @cached_property
    def predicted(self) -> Array:
        return self.at(self.data.X, self.owners)

    @cached_property
    @np.errstate(all="ignore")
    def residuals(self) -> Array:
        """Each over its row's share of the noise."""
        variance = self.model.noise.variance(self.sample, self.predicted)
        return (self.data.y - self.predicted) * np.sqrt(self.sample.weights / variance)

    @cached_property
    def squares(self) -> Array:
        """Each group's weighted sum of squares."""
        return self.sample.sums(self.residuals**2)

    @property
    def has_bands(self) -> bool:
        """A fit by a loss or weights of the scorer's own has none, since they would misstate it."""
        return self.fitted.noise is not None and not self.fitted.noise.tails

    @np.errstate(all="ignore")
    def half_width(
        self, X: Array, groups: Indices, band: str, level: float = 0.95, sigma: Array | None = None
    ) -> Array:
        """Of the band that holds the true curve, or a new measurement with this sigma, at each row."""
        from scipy.special import stdtrit

        uncertainty, variance = self.uncertainty, np.empty(len(X))
        for part in self._parts(len(X)):
            jacobian = jacobian_at(self.form, X[part], self.fitted.theta[groups[part]])
            covariance = uncertainty.covariance[groups[part]]
            variance[part] = np.einsum("ri,rij,rj->r", jacobian, covariance, jacobian).clip(0)
        if band == "prediction":
            noise = self.model.noise.variance(self.sample, self.predicted, at=(self.at(X, groups), groups))
            variance += uncertainty.variance[groups] * noise * (1.0 if sigma is None else sigma**2)
        freedoms, which = np.unique(uncertainty.freedom, return_inverse=True)
        return stdtrit(freedoms, (1 + level) / 2)[which[groups]] * np.sqrt(variance)

    @cached_property
    def uncertainty(self) -> Uncertainty:
        shared, basis = self.model.having(Role.SHARED), self.basis
        if basis is None or not shared.any():
            return Uncertainty.of(self.model, self._gram, self.squares, self.data.sizes)
        # These groups had no say in the shared constants, so they inherit those errors and shrink none.
        gram = self._gram - eliminate(self._gram, np.flatnonzero(self.model.having(Role.OWN)))[0] * np.outer(
            shared, shared
        )
        joint = Uncertainty.of(
            self.model,
            np.concatenate([gram, basis._gram]),
            np.concatenate([self.squares, basis.squares]),
            np.concatenate([self.data.sizes, basis.data.sizes]),
        )
        return Uncertainty(**{name: value[: len(gram)] for name, value in vars(joint).items()})

    @cached_property
    @np.errstate(all="ignore")
    def _gram(self) -> Array:
        """J'WJ for each group."""
        data, size = self.data, len(self.form.constants)
        roots = np.sqrt(self.model.noise.weights(self.sample, self.predicted))
        gram = np.zeros((len(data), size, size))
        for part in self._parts(len(data.y)):
            owners = self.owners[part]
            jacobian = jacobian_at(self.form, data.X[part], self.fitted.theta[owners]) * roots[part, None]
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            gram[owners[starts]] += np.add.reduceat(np.einsum("ri,rj->rij", jacobian, jacobian), starts)
        return gram

    def _parts(self, rows: int) -> list[slice]:
        step = max(1, _NUMBERS_AT_ONCE // (len(self.form.constants) ** 2 + 16))
        return [slice(start, start + step) for start in range(0, rows, step)]


def positions(labels: tuple[str, ...]) -> Mapping[str, int]:
    return {label: position for position, label in enumerate(labels)}
