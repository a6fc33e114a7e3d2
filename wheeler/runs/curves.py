"""A fitted form beside the rows that it was fitted to: its values, and the bands around them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wheeler.data import Dataset
from wheeler.data.columns import Indices
from wheeler.data.names import symbols_for
from wheeler.errors import InputError
from wheeler.forms import Array, Form, parse
from wheeler.forms.graph import input_names
from wheeler.runs.folder import Columns
from wheeler.runs.slopes import slopes, values
from wheeler.runs.submission import Entry, Submission
from wheeler.uncertainty import Uncertainty, eliminate

BANDS = ("confidence", "prediction")

_NUMBERS_AT_ONCE = 2**20


def form_of(entry: Entry, columns: Columns) -> Form:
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
    form = parse(entry.expression, tuple(columns.inputs), entry.shared)
    if form.constants != entry.constants:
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
    def of(cls, fitted: Submission, columns: Columns, data: Dataset) -> "Curves":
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

    @cached_property
    def residuals(self) -> Array:
        """In units of sigma, where there is one."""
        residuals = self.data.y - self.at(self.data.X, self.owners)
        return residuals if self.data.sigma is None else residuals / self.data.sigma

    @cached_property
    def squares(self) -> Array:
        """Each group's sum of squared residuals."""
        with np.errstate(over="ignore"):
            return np.add.reduceat(self.residuals**2, self.data.offsets[:-1])

    def at(self, X: Array, groups: Indices) -> Array:
        """NaN in a group that failed."""
        predicted = np.empty(len(X))
        for part in self._parts(len(X)):
            predicted[part] = values(self.form, X[part], self.fitted.theta[groups[part]])
        predicted[self.fitted.failed[groups]] = np.nan
        return predicted

    @cached_property
    def has_bands(self) -> bool:
        """Bands assume least squares, so they are offered only if the fit's own errors are theirs."""
        reported = np.where(self.fitted.failed[:, None], np.nan, self.fitted.errors)
        if self.basis:
            return self.basis.has_bands
        exact = (self.fitted.losses == 0)[:, None]
        compared = np.isfinite(reported) & np.isfinite(self.uncertainty.errors) & ~exact
        if not compared.any():  # With no errors to compare, the losses must agree.
            return bool(np.isclose(self.squares, self.fitted.losses, rtol=1e-6, atol=0).any() or exact.any())
        ratios = reported[compared] / self.uncertainty.errors[compared]
        return bool(np.mean(np.abs(ratios - 1) < 0.01) > 0.9)

    def half_width(
        self, X: Array, groups: Indices, band: str, level: float = 0.95, sigma: Array | float = 1.0
    ) -> Array:
        """Of the band that holds the true curve, or a new measurement with this sigma, at each row."""
        from scipy.special import stdtrit

        uncertainty, variance = self.uncertainty, np.empty(len(X))
        for part in self._parts(len(X)):
            jacobian = slopes(self.form, X[part], self.fitted.theta[groups[part]])
            variance[part] = np.einsum(
                "ri,rij,rj->r", jacobian, uncertainty.covariance[groups[part]], jacobian
            )
        variance = np.maximum(variance, 0.0) + 0.0 * uncertainty.variance[groups]  # Keeps a NaN.
        if band == "prediction":
            variance += uncertainty.variance[groups] * sigma**2
        freedoms, which = np.unique(uncertainty.freedom, return_inverse=True)
        return stdtrit(freedoms, (1 + level) / 2)[which[groups]] * np.sqrt(variance)

    @cached_property
    def uncertainty(self) -> Uncertainty:
        shared = np.isin(self.form.constants, self.form.shared)
        gram, squares, rows = self._gram, self.squares, self.data.sizes
        if self.basis is None or not shared.any():
            return Uncertainty.of(gram, squares, rows, shared)
        # These groups had no say in the shared constants, so they inherit those errors and shrink none.
        gram = gram - eliminate(gram, np.flatnonzero(~shared))[0] * np.outer(shared, shared)
        earlier = self.basis._gram, self.basis.squares, self.basis.data.sizes
        joint = Uncertainty.of(*map(np.concatenate, zip((gram, squares, rows), earlier, strict=True)), shared)
        return Uncertainty(**{name: value[: len(rows)] for name, value in vars(joint).items()})

    @cached_property
    def _gram(self) -> Array:
        data, size = self.data, len(self.form.constants)
        gram = np.zeros((len(data), size, size))
        for part in self._parts(len(data.y)):
            owners = self.owners[part]
            jacobian = slopes(self.form, data.X[part], self.fitted.theta[owners])
            if data.sigma is not None:
                jacobian /= data.sigma[part, None]
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            gram[owners[starts]] += np.add.reduceat(np.einsum("ri,rj->rij", jacobian, jacobian), starts)
        return gram

    def _parts(self, rows: int) -> list[slice]:
        step = max(1, _NUMBERS_AT_ONCE // (len(self.form.constants) ** 2 + 16))
        return [slice(start, start + step) for start in range(0, rows, step)]


def positions(labels: tuple[str, ...]) -> Mapping[str, int]:
    return {label: position for position, label in enumerate(labels)}
