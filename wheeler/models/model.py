"""A form, with what is assumed of its constants and of the noise."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from wheeler.forms import AnyForm, Array, Form, Node
from wheeler.forms.transform import Transform
from wheeler.models.noise import EVEN, Noise
from wheeler.models.requirement import Requirement
from wheeler.models.sample import Indices, Mask

Bounds = Mapping[str, tuple[float, float]]
Fixed = Mapping[str, float | Array]  # One value, or one for each group.


class Role(Enum):
    """How a constant varies between groups."""

    OWN = auto()  # Each group fits its own value.
    DRAWN = auto()  # Each group has its own value, drawn from a population that is fitted too.
    SHARED = auto()  # One value is fitted to all groups together.
    FIXED = auto()  # The value is given.


@dataclass(frozen=True, eq=False)
class Model:
    """A form with its noise and all that is assumed of its constants: what a fit needs beside the data.

    Which constants are shared is the form's to say, since a search proposes that along with the formula.
    """

    form: AnyForm
    noise: Noise = EVEN
    fixed: Fixed = field(default_factory=dict)
    bounds: Bounds = field(default_factory=dict)
    require: tuple[Requirement, ...] = ()
    penalties: tuple[Node, ...] = ()  # Each adds its square to a group's loss, where it is below zero.
    other_rows: Form | None = None  # Beside a system: the form of the rows that are no measurements.
    population: bool = False  # Whether constants that would be each group's own are drawn from a population.
    covariates: tuple[str, ...] = ()  # Columns on which that population may depend.
    is_correlated: bool = True  # Whether its constants may vary together.
    transform: Transform | None = None  # The function of the target that the form gives, as in log(y) = ...

    def role(self, name: str) -> Role:
        if name in self.fixed:
            return Role.FIXED
        return Role.SHARED if name in self.form.shared else Role.DRAWN if self.population else Role.OWN

    def having(self, role: Role) -> Mask:
        """Which of the form's constants have this role."""
        return np.array([self.role(name) is role for name in self.form.constants], dtype=bool)

    def fixing(self, values: Fixed) -> "Model":
        return replace(self, fixed={**self.fixed, **values})

    def on(self, groups: Indices) -> "Model":
        """The model for some of its groups."""
        fixed = self.fixed.items()
        return self.fixing({name: values[groups] for name, values in fixed if isinstance(values, np.ndarray)})

    def holds(self, theta: Array) -> Mask:
        """Whether all requirements are met, by one theta or by each of a stack of them."""
        values, met = self.named(theta), np.ones(theta.shape[:-1], bool)
        for requirement in self.require:
            met &= requirement.holds(values)
        return met

    def named(self, theta: Array) -> dict[str, Array]:
        """Each constant's values by its name, from one theta or a stack of them."""
        return {name: theta[..., j] for j, name in enumerate(self.form.constants)}

    def limits(self, groups: Indices) -> Array:
        """The least and greatest value of each constant in these groups: (groups, 2, constants)."""
        limits = np.empty((len(groups), 2, len(self.form.constants)))
        for j, name in enumerate(self.form.constants):
            if (value := self.fixed.get(name)) is None:
                limits[:, :, j] = self.bounds.get(name, (-np.inf, np.inf))
            else:
                limits[:, :, j] = value[groups, None] if isinstance(value, np.ndarray) else value
        return limits
