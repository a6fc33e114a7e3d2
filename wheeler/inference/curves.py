"""A fitted form beside the rows that it was fitted to: its values, and the bands around them."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from wheeler.data import Dataset
from wheeler.data.attributes import attributes_of
from wheeler.data.courses import SERIES
from wheeler.data.names import symbols_for
from wheeler.data.schema import Schema
from wheeler.data.transformed import transformed
from wheeler.errors import InputError
from wheeler.fitting.dynamics.flow import Flow
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form, parse
from wheeler.forms.graph import input_names
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import Smooth, System
from wheeler.forms.transform import Transform
from wheeler.inference.uncertainty import Information, Uncertainty, in_parts
from wheeler.models.model import Bounds, Model, Role
from wheeler.models.noise import CERTAIN, EVEN
from wheeler.models.population import Attributes
from wheeler.models.requirement import Requirement
from wheeler.models.sample import Indices, Sample
from wheeler.models.scatter import Scatter
from wheeler.models.series import in_units
from wheeler.runs.submission import Entry, Scoring, Submission

BANDS = ("confidence", "prediction")


def form_of(entry: Entry, columns: Schema) -> Smooth:
    """The entry's form. Both may come from a stranger's folder, so its names are checked too."""
    if entry.expression is None:
        raise InputError(
            "This form is a program, and Wheeler never runs code from a run folder. "
            "The text and JSON formats show its source, and the CSV its constants."
        )
    drivers = columns.timing.drivers if columns.timing else ()
    for symbol in (columns.target_symbol, *columns.inputs, *drivers):
        if symbols_for([symbol])[symbol] != symbol:
            raise _damaged(f"{symbol!r:.60} cannot be a symbol")
    measured = list(columns.timing.measured) if columns.timing else []
    if list(entry.sides.measured if entry.sides else ()) != measured:
        raise _damaged("its table does not match its log")
    form = entry.system(columns) if entry.sides else entry.form(tuple(columns.inputs))
    if sorted(replace(form, order=()).constants) != sorted(entry.constants):
        raise _damaged(f"{form} is logged with other constants")
    return form


def _damaged(cause: str) -> InputError:
    return InputError(f"The run is damaged: {cause}. Restore it from a copy.")


def used_inputs(form: Smooth) -> list[int]:
    assert isinstance(form, Form)
    used = input_names(form.graph)
    return [position for position, symbol in enumerate(form.inputs) if symbol in used]


@dataclass(frozen=True, eq=False)
class Curves:
    """One curve for each group of `data`. Methods take rows of inputs, and each row's group by position.

    After a fit such as log(y) = ..., `data`, `at`, `predicted` and `band` are in the target's own units, and
    all else is on the scale of the fit.
    """

    form: Smooth
    fitted: Submission
    data: Dataset
    basis: "Curves | None" = None  # The fit that gave the shared constants, if they were held in this one.
    bounds: Bounds = field(default_factory=dict)  # What the fit was held to, and so is any refit.
    require: tuple[Requirement, ...] = ()
    bind: Callable[..., Any] | None = None  # The scorer's, if it is at hand. A run's folder holds no code.

    def __post_init__(self) -> None:
        if isinstance(self.form, System):
            system = replace(self.form, flow=Flow.of(self.data))
            system, sample = in_units(system, Sample.of(self.data), self.fitted.noise or EVEN)
            vars(self).update(form=system, sample=sample)

    def elsewhere(self, system: System) -> "Curves":
        """The same fit along other time courses, with the errors and the noise that these ones gave."""
        moved = copy.copy(self)
        known = {"uncertainty": self.uncertainty, "scatter": self.scatter} if self.has_bands else {}
        vars(moved).update(form=system, model=self.model, **known)
        return moved

    @classmethod
    def of(
        cls, fitted: Submission, columns: Schema, data: Dataset, basis: "Curves | None" = None
    ) -> "Curves":
        """A logged fit beside its rows. `data` may hold other groups too."""
        if data.labels != fitted.labels:
            places = positions(data.labels)
            data = data.take(places[label] for label in fitted.labels if label in places)
        if data.labels != fitted.labels or data.inputs != tuple(columns.inputs.values()):
            raise _damaged("its table does not match its log")
        curves = cls(form_of(fitted, columns), fitted, data, basis)
        if (transform := curves.transform) and isinstance(curves.form, Form):
            return replace(curves, form=replace(curves.form, graph=transform.applied(curves.form.graph)))
        return curves

    @cached_property
    def transform(self) -> Transform | None:
        return Transform(parse(self.fitted.transform).graph) if self.fitted.transform else None

    @cached_property
    def scaled(self) -> "Curves":
        """These curves, wholly on the scale of the fit."""
        if not self.transform:
            return self
        return replace(
            self, fitted=replace(self.fitted, transform=None), data=transformed(self.data, self.transform)
        )

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.scaled.data)

    @cached_property
    def model(self) -> Model:
        theta = dict(zip(self.form.constants, self.fitted.theta.T, strict=True))
        return Model(
            self.form,
            self.fitted.noise or EVEN,
            {name: theta[name] for name in self.fitted.fixed if name in theta},
            self.bounds,
            self.require,
            population=self.fitted.population is not None,
        )

    @cached_property
    def attributes(self) -> Attributes:
        """Each group's value of the covariates that its constants depend on."""
        estimate = self.fitted.population
        return attributes_of(self.data, estimate.population.columns if estimate else ())

    @property
    def owners(self) -> Indices:
        return self.sample.owners

    @property
    def scoring(self) -> Scoring:
        return self.fitted.scoring or Scoring()

    @property
    def is_row_by_row(self) -> bool:
        """False where a `bind` compared the form with something else than the target, such as spike times."""
        return self.scoring.output == "target" and np.array_equal(self.fitted.rows, self.data.sizes)

    def at(self, X: Array, groups: Indices) -> Array:
        """The predictions, with any gain or offset that the scorer ignored. NaN in a group that failed."""
        if self.transform:
            return self.transform.undone(self.scaled.at(X, groups))
        predicted = self._bare(X, groups)
        if self.scoring.ignored:
            gain, offset = self._gain_and_offset
            return gain[groups] * predicted + offset[groups]
        return np.maximum(predicted, 0) if self.scoring.output == "rate" else predicted

    @cached_property
    def _gain_and_offset(self) -> tuple[Array, Array]:
        return self.scoring.ignored.matching(self._bare(self.data.X, self.owners), self.sample)

    def _bare(self, X: Array, groups: Indices) -> Array:
        predicted = np.empty(len(X))
        for part in in_parts(len(X), len(self.form.constants)):
            predicted[part] = self.form.predict(X[part], self.fitted.theta[groups[part]])
        predicted[self.fitted.failed[groups]] = np.nan
        return predicted

    @cached_property
    def predicted(self) -> Array:
        return self.at(self.data.X, self.owners)

    @cached_property
    def scatter(self) -> Scatter:
        return Scatter.of(self.model, self.sample, self.scaled.predicted)

    @cached_property
    @np.errstate(all="ignore")
    def residuals(self) -> Array:
        """The Pearson residuals. NaN for a censored row."""
        return np.where(self.sample.is_measured, self.scatter.residuals, np.nan)

    @cached_property
    def squares(self) -> Array:
        """Each group's weighted sum of squares."""
        return self.sample.sums(self.scatter.residuals**2)

    @property
    def has_bands(self) -> bool:
        """Whether the fit has a noise model. One by a loss or weights of the scorer's own has none."""
        return self.fitted.noise is not None

    @np.errstate(all="ignore")
    def band(
        self, X: Array, groups: Indices, kind: str, level: float = 0.95, sigma: Array | None = None
    ) -> tuple[Array, Array]:
        """The lower and upper ends, in the target's units."""
        centre, transform = self.scaled.at(X, groups), self.transform
        if transform and sigma is not None:
            sigma = sigma * np.abs(transform.slope(self.at(X, groups)))
        half = self.scaled.half_width(X, groups, kind, level, sigma)
        if not transform:
            return centre - half, centre + half
        ends = transform.undone(centre - half, centre), transform.undone(centre + half, centre)
        return np.minimum(*ends), np.maximum(*ends)

    @np.errstate(all="ignore")
    def half_width(
        self, X: Array, groups: Indices, band: str, level: float = 0.95, sigma: Array | None = None
    ) -> Array:
        """Half the band that holds the true curve, or a new measurement with this sigma, at each row."""
        from scipy.special import stdtrit

        uncertainty, scatter, variance = self.uncertainty, self.scatter, np.empty(len(X))
        for part in in_parts(len(X), len(self.form.constants)):
            jacobian = jacobian_at(self.form, X[part], self.fitted.theta[groups[part]])
            jacobian *= uncertainty.units[groups[part]]
            covariance = uncertainty.covariance[groups[part]]
            variance[part] = np.einsum("ri,rij,rj->r", jacobian, covariance, jacobian).clip(0)
        freedoms, which = np.unique(uncertainty.freedom, return_inverse=True)
        reach = stdtrit(freedoms, (1 + level) / 2)[which]
        if band == "prediction":
            # A population has judged its groups' levels already.
            noise = uncertainty.variance * (1.0 if self.model.population else scatter.level)
            if tails := scatter.noise.tails:
                if not self.model.population:
                    noise = scatter.student_scale * self.sample.measured / scatter.spare
                noise = noise * (stdtrit(tails, (1 + level) / 2) / stdtrit(CERTAIN, (1 + level) / 2)) ** 2
            noise = noise[groups] * scatter.variance_at(self.at(X, groups), groups)
            if series := scatter.noise.series:
                sigma = np.take([each.spread for each in series], X[:, SERIES].astype(np.int64))
            variance += noise * (1.0 if sigma is None else sigma**2)
        return reach[groups] * np.sqrt(variance)

    @cached_property
    def information(self) -> Information:
        return Information.of(self.form, self.fitted.theta, self.scatter)

    @cached_property
    def uncertainty(self) -> Uncertainty:
        if estimate := self.fitted.population:
            from wheeler.inference.population import uncertainty_at

            return uncertainty_at(self.model, self.sample, self.attributes, estimate, self.fitted.theta)
        shared, own = self.model.having(Role.SHARED), self.information
        if self.basis is None or not shared.any():
            return Uncertainty.of(self.model, own)
        # These groups had no say in the shared constants, so they inherit those errors and shrink none.
        swept = eliminate(own.gram, np.flatnonzero(self.model.having(Role.OWN)))[0]
        on_shared = swept * np.outer(shared, shared)
        parts = zip(own._replace(gram=own.gram - on_shared), self.basis.information, strict=True)
        both = Information(*(None if a is None or b is None else np.concatenate([a, b]) for a, b in parts))  # type: ignore[arg-type]
        joint = Uncertainty.of(self.model, both)
        return Uncertainty(**{name: value[: len(on_shared)] for name, value in vars(joint).items()})


def positions(labels: tuple[str, ...]) -> Mapping[str, int]:
    return {label: position for position, label in enumerate(labels)}
