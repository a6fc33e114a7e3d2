"""The roles of a table's columns."""

import msgspec


class Schema(msgspec.Struct, frozen=True):
    """Which column is what. A run keeps it, so that a result can be shown without opening the table."""

    target: str
    target_symbol: str
    inputs: dict[str, str]  # Each input's column, by its name in formulas.
    group_by: tuple[str, ...]
    sigma: str | None
