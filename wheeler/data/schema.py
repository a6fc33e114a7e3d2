"""The roles of a table's columns."""

from collections.abc import Mapping

import msgspec

from wheeler.data.names import symbols_for
from wheeler.data.times import TimeAxis

_Names = tuple[str, ...]


class Timing(msgspec.Struct, frozen=True):
    """The roles in time courses, which `courses.py` stacks. Mappings give columns by their symbols."""

    measured: dict[str, str]
    drivers: dict[str, str] = {}
    stepwise: tuple[str, ...] = ()  # Drivers that hold their value until the next. Others are interpolated.
    doses: tuple[tuple[str, str], ...] = ()  # A column of amounts, and the state that they are added to.


class Schema(msgspec.Struct, frozen=True):
    """Which column is what. run.json holds it, so that a result can be shown without opening the table."""

    target: str  # Rows to predict may lack this column.
    target_symbol: str
    inputs: dict[str, str]  # Each input's column, by its name in formulas.
    group_by: tuple[str, ...]
    sigma: str | None
    timing: Timing | None = None  # Under --over.
    times: dict[str, TimeAxis] = {}  # By column, for those that held clock times or dates.

    @staticmethod
    def of(
        symbols: Mapping[str, str], target: str, inputs: _Names, group_by: _Names, sigma: str | None
    ) -> "Schema":
        """The schema for these columns of a table, given the symbol of each column in that table."""
        by_symbol = {symbols[name]: name for name in inputs}
        target_symbol = symbols.get(target) or symbols_for([*by_symbol, target])[target]
        return Schema(target, target_symbol, by_symbol, group_by, sigma)

    def with_times(self, times: Mapping[str, TimeAxis]) -> "Schema":
        return msgspec.structs.replace(self, times=dict(times))
