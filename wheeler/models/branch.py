"""Many forms give the same curves with other constants. Each such choice is a branch."""

import msgspec


class Branch(msgspec.Struct, frozen=True):
    """Other constants that give the same curves as those fitted."""

    group: str  # The one whose values are shown.
    values: dict[str, float]  # Of the constants that differ there.
    exchanged: tuple[tuple[str, str], ...]  # Those of them that only change places.
