"""Clock times, durations and dates as numbers. pandas reads them, and is loaded only if there are some."""

import re
import warnings
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from wheeler.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

Unit = Literal["seconds", "minutes", "hours", "days"]
SECONDS: dict[Unit, int] = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_ABBREVIATIONS = {
    "d": "days",
    "h": "hours",
    "hr": "hours",
    "min": "minutes",
    "s": "seconds",
    "sec": "seconds",
}
_LEAST_SPAN = 3  # The default unit is the largest of which the times span so many.

# These only tell a time from a label. They suit both `re` and Arrow's RE2.
_CLOCK = r"[0-9]+:[0-5][0-9](?::[0-5][0-9])?(?:[.,][0-9]+)?"
_HALF_DAY = r" ?[AaPp][Mm]"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_SHORT_YEAR = "[0-9]{1,2}/([0-9]{1,2})/([0-9]{2})"
_DAY = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{4}-[01][0-9]|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}"
    rf"|[0-9]{{1,2}}[- ]{_MONTH}[- ][0-9]{{4}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}|{_SHORT_YEAR}"
)
_ZONE = r" ?(?:Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?)"
DURATION = rf"-?(?:[0-9]+ days?,? \+?)?{_CLOCK}(?:{_HALF_DAY})?"
DATE = rf"(?:{_DAY})(?:[T ]{_CLOCK}(?:{_HALF_DAY})?(?:{_ZONE})?)?"
TIME = f"{DURATION}|{DATE}"
_ZONED = f"{_CLOCK}(?:{_HALF_DAY})?{_ZONE}$"


def is_time(cell: str) -> bool:
    # The long pattern is slow to compile, and most tables never need it.
    return bool(re.search("[0-9][:/][0-9]|[0-9]{4}", cell) and re.fullmatch(TIME, cell))


class TimeAxis(msgspec.Struct, frozen=True):
    """How a column of times became numbers. A run keeps it, so that new rows are counted in the same way."""

    unit: Unit
    origin: datetime | None = None  # None for clock times and durations, which count from 0:00:00.
    day_first: bool | None = None  # Whether 01/02/2024 is in February, if the dates showed that.

    @property
    def caption(self) -> str:
        return f"{self.unit} since {self.origin or '0:00:00'}"


class Unreadable(Exception):
    """One of the texts, by its position, is no time like the others."""

    def __init__(self, position: int, problem: str, remedy: str):
        self.position, self.problem, self.remedy = position, problem, remedy


class Moments(NamedTuple):
    """Some times, each in seconds from the origin."""

    seconds: NDArray[np.float64]
    origin: datetime | None = None
    day_first: bool | None = None

    def axis(self, unit: Unit | None) -> TimeAxis:
        spanned = (name for name, size in SECONDS.items() if np.ptp(self.seconds) >= _LEAST_SPAN * size)
        return TimeAxis(unit or next(spanned, "seconds"), self.origin, self.day_first)


def unit_named(name: str) -> Unit:
    for unit in SECONDS:
        if _ABBREVIATIONS.get(name.lower(), name.lower()) in (unit, unit[:-1]):
            return unit
    raise InputError(f"--time-unit cannot be {name!r}. {suggestion(name, SECONDS)}")


def read_times(texts: Sequence[str], like: TimeAxis | None = None) -> Moments:
    """Texts that are all dates, or all durations. Dates count from the earliest, or from `like`'s origin."""
    import pandas as pd

    _require([is_time(text) for text in texts], "is not a time", "Write it like the others, or empty it.")
    are_dates = like.origin is not None if like else bool(re.fullmatch(DATE, texts[0]))
    model = like.caption if like else repr(texts[0])
    alike = [bool(re.fullmatch(DATE, text)) == are_dates for text in texts]
    _require(alike, f"has {'no' if are_dates else 'a'} date, unlike {model}", "Write all times in one way.")
    cells = pd.Series(texts, dtype=object).str.replace(r"(:[0-9]{2}),", r"\1.", regex=True)
    if not are_dates:
        return Moments(_durations(cells))

    is_zoned = like.origin.tzinfo is not None if like and like.origin else bool(re.search(_ZONED, texts[0]))
    alike = [bool(re.search(_ZONED, text)) == is_zoned for text in texts]
    _require(alike, f"has {'no' if is_zoned else 'a'} time zone, unlike {model}", "Give all one, or none.")
    instants, day_first = _dates(cells, like.day_first if like else None)
    instants = instants if is_zoned else instants.dt.tz_localize(None)
    origin = like.origin if like else instants.min().floor("us").to_pydatetime()
    return Moments(((instants - origin) / pd.Timedelta(seconds=1)).to_numpy(float), origin, day_first)


def _require(holds: "Sequence[bool] | pd.Series", problem: str, remedy: str) -> None:
    if not np.all(holds):
        raise Unreadable(int(np.argmin(holds)), problem, remedy)


def _durations(cells: "pd.Series") -> NDArray[np.float64]:
    """Clock times in seconds. 0:30 is half an hour, but among times such as 0:30.5 it is half a minute."""
    import pandas as pd

    if (on_a_dial := cells.str.contains(_HALF_DAY)).any():
        dialled = pd.to_datetime(cells[on_a_dial], format="mixed", errors="coerce")
        cells = cells.mask(on_a_dial, dialled.dt.strftime("%H:%M:%S.%f")).fillna("")
    is_short = cells.str.count(":") == 1
    in_minutes = cells[is_short].str.contains(".", regex=False).any()
    cells = cells.mask(
        is_short, cells.str.replace("^(-?)", r"\g<1>0:", regex=True) if in_minutes else cells + ":00"
    )
    durations = pd.to_timedelta(cells, errors="coerce")
    _require(durations.notna(), "is not a time", "Write it as H:MM:SS.")
    return (durations / pd.Timedelta(seconds=1)).to_numpy(float)


def _dates(cells: "pd.Series", day_first: bool | None) -> "tuple[pd.Series, bool | None]":
    """The dates in UTC, and whether the day comes first. One date such as 13/02/2024 settles that."""
    import pandas as pd

    def instants(texts: "pd.Series", format: str) -> "pd.Series":
        with warnings.catch_warnings(action="ignore"):
            found = pd.to_datetime(texts, format=format, errors="coerce", utc=True)
        _require(found.notna(), "is not a date like the others", "Write dates as YYYY-MM-DD.")
        return found

    if cells.str.fullmatch("[0-9]{4}-[^A-SU-Ya-z]*").all():
        return instants(cells, "ISO8601"), day_first
    middle = cells.str.extract(rf"^{_SHORT_YEAR}\b")[0].astype(float)
    if day_first is None and not (middle > 12).any():  # Only 3/14/24 cannot have its year first.
        _require(
            middle.isna(), "has a year of two digits, so its order is in doubt", "Write dates as YYYY-MM-DD."
        )
    cells = cells.str.replace(rf"^{_SHORT_YEAR}\b", _with_century, regex=True)
    year_last = r"^([0-9]{1,2})([-/.])([0-9]{1,2})[-/.]([0-9]{4})"
    parts = cells.str.extract(year_last)
    first, second = parts[0].astype(float), parts[2].astype(float)
    if (first > 12).any() or (second > 12).any():
        day_first = bool((first > 12).any())
    elif day_first is None and (parts[1] == ".").any():  # Nobody who writes points puts the month first.
        day_first = True
    elif day_first is None:
        is_plain = first.isna() | (first == second)
        _require(is_plain, "may have the day or the month first", "Write dates as YYYY-MM-DD.")
    # With the year first, pandas cannot exchange the day and the month in some rows only.
    cells = cells.str.replace(year_last, r"\4-\3-\1" if day_first else r"\4-\1-\3", regex=True)
    return instants(cells, "mixed"), day_first


def _with_century(date: re.Match[str]) -> str:
    return f"{date[0][:-2]}{datetime.strptime(date[2], '%y').year}"
