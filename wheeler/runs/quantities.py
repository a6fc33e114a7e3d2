"""What --derive, --intervals and --test add to a fit, in memory and as JSON."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
import numpy as np

from wheeler.forms import Array

Name = Annotated[str, msgspec.Meta(pattern=r"^[^\W\d]\w*\Z")]
Interval = tuple[float | None, float | None]  # None is an open end.


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    """The test of whether a quantity is the same in all groups."""

    p: float | None  # None if no rows are left to tell the noise by.
    statistic: float | None
    df: tuple[float, float | None]  # The statistic is F, or χ² where the second is None.
    groups: int
    ratio: float | None = None  # Of two groups: the first of `ratio_of` over the second.
    ratio_of: tuple[str, str] | None = None
    interval: Interval | None = None  # The ratio's.


class Typical(msgspec.Struct, frozen=True):
    """A quantity at a population's typical constants."""

    value: float | None
    error: float | None
    interval: Interval


@dataclass(frozen=True, kw_only=True)
class Quantities:
    """Arrays are by group, and NaN where there is no value. An interval's open end is infinite."""

    level: float
    formulas: Mapping[str, str] = field(default_factory=dict)  # Of the derived quantities, by name.
    common: tuple[str, ...] = ()  # Those that have one value for all groups.
    values: Mapping[str, Array] = field(default_factory=dict)
    errors: Mapping[str, Array] = field(default_factory=dict)
    intervals: Mapping[str, Array] = field(default_factory=dict)  # (groups, 2). Of constants too.
    typical: Mapping[str, Typical] = field(default_factory=dict)
    differences: Mapping[str, Difference] = field(default_factory=dict)

    def added_to(self, document: dict[str, Any]) -> dict[str, Any]:
        """A submission's JSON with these in it."""
        values, errors, intervals = (
            {
                name: np.where(np.isfinite(each), each, np.array(None)).tolist()
                for name, each in arrays.items()
            }
            for arrays in (self.values, self.errors, self.intervals)
        )
        groups = document.pop("groups")
        for index, group in enumerate(groups.values()):
            for key, columns in (("derived", values), ("intervals", intervals)):
                if columns:
                    group[key] = group["constants"] and {name: each[index] for name, each in columns.items()}
            if group["errors"]:
                group["errors"] |= {name: each[index] for name, each in errors.items()}
        about = _About(
            self.level, dict(self.formulas), self.common, dict(self.typical), dict(self.differences)
        )
        return {**document, **msgspec.json.decode(msgspec.json.encode(about)), "groups": groups}


class _About(msgspec.Struct, omit_defaults=True):
    level: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    derived: dict[Name, str] = {}
    derived_shared: tuple[Name, ...] = ()
    typical: dict[Name, Typical] = {}
    differences: dict[Name, Difference] = {}


class _Group(msgspec.Struct, gc=False):
    derived: dict[str, float | None] | None = None
    errors: dict[str, float | None] | None = None
    intervals: dict[Name, Interval] | None = None


class _Line(_About):
    groups: dict[str, _Group] = {}


def read_quantities(text: bytes) -> Quantities | None:
    """The quantities in a line of the log, if it has any. Raises ValueError if it is damaged."""
    line = msgspec.json.decode(text, type=_Line)
    if line.level is None:
        return None
    groups = line.groups.values()

    def column(key: str, name: str, missing: Any = None) -> Array:
        return np.array([(getattr(group, key) or {}).get(name, missing) for group in groups], float)

    bracketed = next((group.intervals for group in groups if group.intervals), {})
    return Quantities(
        level=line.level,
        formulas=line.derived,
        common=line.derived_shared,
        values={name: column("derived", name) for name in line.derived},
        errors={name: column("errors", name) for name in line.derived},
        intervals={name: opened(column("intervals", name, (None, None))) for name in bracketed},
        typical=line.typical,
        differences=line.differences,
    )


def opened(interval: Any) -> Array:
    """An interval as an array, with an infinite end for each None."""
    ends = np.array(interval, float)
    return np.where(np.isnan(ends), [-np.inf, np.inf], ends)


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
