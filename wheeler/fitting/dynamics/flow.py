"""A system's values and derivatives at any rows. The integrator loads only once they are asked for."""

from dataclasses import dataclass

import numpy as np

from wheeler.data import Dataset
from wheeler.data.courses import Events, Schedule
from wheeler.data.schema import Timing
from wheeler.forms import Array
from wheeler.forms.system import System
from wheeler.models.sample import Indices


@dataclass(frozen=True, eq=False)
class Flow:
    """The courses along which systems are integrated: when each begins, and what is done to it."""

    schedule: Schedule
    timing: Timing

    @classmethod
    def of(cls, data: Dataset) -> "Flow":
        timing = data.schema.timing
        assert timing
        return cls(Schedule.of(Events.of(data, timing), timing), timing)

    def knots(self, system: System) -> tuple[Array, Indices]:
        """Each knot's time, drivers, slopes and doses by state; and each course's first knot and end."""
        schedule, goes_to = (
            self.schedule,
            np.array([state for _, state in self.timing.doses], object)[:, None] == system.states,
        )
        knots = np.column_stack([schedule.times, schedule.drivers, schedule.slopes, schedule.doses @ goes_to])
        return np.ascontiguousarray(knots), np.column_stack([schedule.offsets[:-1], schedule.offsets[1:]])

    def values(self, system: System, X: Array, theta: Array) -> Array:
        return self._solved(system, X, theta, derivatives=False)[:, 0]

    def jacobian(self, system: System, X: Array, theta: Array) -> Array:
        return np.nan_to_num(self._solved(system, X, theta, derivatives=True)[:, 1:])

    def _solved(self, system: System, X: Array, theta: Array, derivatives: bool) -> Array:
        """Neighbouring rows that have the same theta are integrated together."""
        from wheeler.fitting.dynamics.runs import TIRELESS, Runs

        result = np.empty((len(X), 1 + derivatives * theta.shape[1]))
        if len(X):
            bits = theta.view(np.int64)  # So that NaN equals itself.
            is_new = np.append(True, (bits[1:] != bits[:-1]).any(axis=1))
            runs = Runs.of(system, X, is_new.cumsum() - 1, *np.zeros((2, len(X))))
            result[runs.order] = runs.solved(theta[is_new], TIRELESS, derivatives)
        return result
