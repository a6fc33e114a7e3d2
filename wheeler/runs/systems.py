"""What a submission holds of a system of differential equations, in memory and as JSON."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np

from wheeler.forms import Array, to_text
from wheeler.forms.system import System, start_of

Name = Annotated[str, msgspec.Meta(pattern=r"^[^\W\d]\w*\Z")]


class Sides(msgspec.Struct, frozen=True):
    """The right sides of a system's equations."""

    rates: dict[Name, str]  # By state.
    measured: dict[Name, str]  # By column.
    starts: dict[Name, str]  # By state, for those that are given and not fitted.

    @classmethod
    def of(cls, system: System) -> "Sides":
        parts = system.rates, system.measured, system.given
        return cls(*({name: to_text(graph) for name, graph in part.items()} for part in parts))

    @property
    def fitted_starts(self) -> tuple[str, ...]:
        return tuple(start_of(state) for state in self.rates if state not in self.starts)

    @property
    def equations(self) -> list[tuple[str, str]]:
        """Each left side with its right side, as `System.equations` has them."""
        return [
            *((f"{state}'", rate) for state, rate in self.rates.items()),
            *((name, right) for name, right in self.measured.items() if name not in self.rates),
            *((start_of(s), at) for s, at in self.starts.items() if at != "0" or s in self.measured),
        ]

    @property
    def text(self) -> str:
        return "; ".join(map(" = ".join, self.equations))

    def added_to(self, document: dict[str, Any], initial: Mapping[str, Array]) -> dict[str, Any]:
        """A submission's JSON with equations for its expression, and with starts apart from constants."""
        groups, starts = document.pop("groups"), self.fitted_starts
        columns = {
            state: np.where(np.isfinite(each), each, np.array(None)).tolist()
            for state, each in initial.items()
        }
        for index, group in enumerate(groups.values()):
            group["initial"] = group["constants"] and {state: each[index] for state, each in columns.items()}
            for name in starts if group["constants"] else ():
                del group["constants"][name]
        constants = [name for name in document["constants"] if name not in starts]
        return document | {
            "expression": None,
            "constants": constants,
            **msgspec.to_builtins(self),
            "groups": groups,
        }
