"""Quantities that follow from a fit's constants, such as a half-life, with their errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wheeler.forms import Array, Form, Node
from wheeler.forms.graph import constant
from wheeler.forms.jacobian import jacobian_at
from wheeler.inference.curves import Curves
from wheeler.inference.uncertainty import Uncertainty
from wheeler.models.model import Role
from wheeler.models.sample import Indices
from wheeler.runs.quantities import Typical, finite


@dataclass(frozen=True, eq=False)
class Quantity:
    """A constant of a fit, or a formula in its constants and in columns that have one value in each group."""

    curves: Curves
    graph: Node
    columns: tuple[str, ...]  # By their symbols.
    X: Array  # (groups, columns)

    @classmethod
    def constant(cls, curves: Curves, name: str) -> "Quantity":
        return cls(curves, constant(name), (), np.empty((len(curves.sample), 0)))

    @cached_property
    def form(self) -> Form:
        return Form(self.graph, self.columns, order=self.curves.form.constants)

    def at(self, theta: Array, groups: Indices) -> Array:
        return self.form.predict(self.X[groups], theta)

    @cached_property
    def values(self) -> Array:
        """Each group's value. NaN in a group that failed, or where the formula has none."""
        values = self.form.predict(self.X, self.curves.fitted.theta)
        return np.where(np.isfinite(values) & ~self.curves.fitted.failed, values, np.nan)

    @property
    def is_fixed(self) -> bool:
        return all(self.curves.model.role(name) is Role.FIXED for name in self.graph.constants)

    @property
    def is_common(self) -> bool:
        """Whether it has one value for all groups."""
        roles = {self.curves.model.role(name) for name in self.graph.constants}
        return not self.columns and roles <= {Role.SHARED, Role.FIXED}

    @cached_property
    def errors(self) -> Array:
        if not self.curves.has_bands:
            return np.full(len(self.X), np.nan)
        return self.errors_under(self.curves.uncertainty)

    @np.errstate(all="ignore")
    def errors_under(self, uncertainty: Uncertainty) -> Array:
        """The standard errors by the delta method. NaN where they rest on an undetermined constant."""
        gradient = jacobian_at(self.form, self.X, self.curves.fitted.theta) * uncertainty.units
        gradient[:, self.curves.model.having(Role.FIXED)] = 0
        errors = np.sqrt(np.einsum("gi,gij,gj->g", gradient, uncertainty.covariance, gradient).clip(0))
        is_lost = (uncertainty.undetermined & (gradient != 0)).any(axis=1) | np.isnan(self.values)
        return np.where(is_lost | self.is_fixed, np.nan, errors)

    @np.errstate(all="ignore")
    def typical(self, level: float) -> Typical:
        """The quantity at a population's typical constants, and at the median of each column."""
        estimate = self.curves.fitted.population
        assert estimate
        X, theta = np.nanmedian(self.X, axis=0, keepdims=True), estimate.typical[None]
        [value], [gradient] = self.form.predict(X, theta), jacobian_at(self.form, X, theta)
        gradient[self.curves.model.having(Role.FIXED)] = 0
        is_known = estimate.is_determined[gradient != 0].all()
        error = np.sqrt(gradient @ estimate.typical_covariance @ gradient) if is_known else np.nan
        low, high = self.wald_interval(value, np.asarray(error), estimate.freedom, level)
        return Typical(finite(value), finite(error), (finite(low), finite(high)))

    @np.errstate(all="ignore")
    def wald_interval(self, values: Array, errors: Array, freedom: Array | float, level: float) -> Array:
        """The estimate ± t errors, which serves in a population, whose prior makes it nearly Gaussian.

        A quantity is taken on the log scale if its constants are, and it has one sign in all groups.
        """
        from scipy.special import stdtrit

        estimate = self.curves.fitted.population
        assert estimate
        logs = estimate.population.is_log | self.curves.model.having(Role.FIXED)
        is_log = dict(zip(self.form.constants, logs, strict=True))
        half = (stdtrit(freedom, (1 + level) / 2) * np.nan_to_num(errors, nan=np.inf))[..., None] * [-1, 1]
        centre, signs = values[..., None], set(np.sign(self.values[np.isfinite(self.values)]))
        if all(is_log[name] for name in self.graph.constants) and signs in ({1}, {-1}):
            return np.where(np.isfinite(half), centre * np.exp(half / centre), half)
        return centre + half
