"""What a user may choose about figures."""

import math
import re
from dataclasses import dataclass, fields
from typing import Any

from wheeler.errors import InputError, either, suggestion

_CHOICES = {
    "log_axes": ("x", "y", "xy", "none"),
    "replicates": ("sem", "sd", "ci", "points"),
    "bands": ("both", "confidence", "prediction", "none"),
}
_SMALLEST, _LARGEST = 40, 600  # Millimetres.


@dataclass(frozen=True, kw_only=True)
class Look:
    """How figures are drawn. Whatever is None is left to the data."""

    log_axes: str | None = None
    overlay: bool | None = None
    color_by: str | None = None
    replicates: str | None = None
    bands: str | None = None
    x_label: str | None = None
    y_label: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"--{name.replace('_', '-')} cannot be {value!r}. Use {either(choices)}.")

    @classmethod
    def of(cls, **keywords: Any) -> "Look":
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - known:
            raise InputError(f"A figure has no option {name!r}. {suggestion(name, known)}")
        return cls(**keywords)

    def wants_log(self, axis: str) -> bool | None:
        return None if self.log_axes is None else axis in self.log_axes


def inches(size: Any) -> tuple[float, float]:
    """From a width and a height in millimetres, as "89x60" or as a pair."""
    try:
        width, height = map(float, re.split("[x×]", size) if isinstance(size, str) else size)
    except (TypeError, ValueError):
        width = height = math.nan
    if not (_SMALLEST <= width <= _LARGEST and _SMALLEST <= height <= _LARGEST):
        raise InputError(
            f"--size cannot be {size!r}. Give two lengths of {_SMALLEST} to {_LARGEST} mm, as in 89x60."
        )
    return width / 25.4, height / 25.4
