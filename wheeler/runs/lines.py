"""Reading a line of the log. It may come from anyone, so every value's type is checked."""

import math
from typing import Any

import msgspec
import numpy as np

from wheeler.forms import Array
from wheeler.forms.system import start_of
from wheeler.models.branch import Branch
from wheeler.models.noise import Noise
from wheeler.models.population import PopulationEstimate, read_array
from wheeler.runs.submission import STATISTICS, Charges, Count, Entry, Scoring, Submission
from wheeler.runs.systems import Name, Sides


class _Scored(msgspec.Struct, gc=False, kw_only=True):
    score: float | None
    rows: int
    loss: float | None
    censored: Count = 0


class _Fitted(_Scored, gc=False):
    constants: dict[str, float] | None
    errors: dict[str, float | None] | None
    failure: str | None
    initial: dict[str, float | None] | None = None
    flags: list[str] | None = None
    df: float | None = None
    residual_sd: float | None = None
    r2: float | None = None
    chi2: float | None = None
    chi2_p: float | None = None
    lack_of_fit_p: float | None = None


class _Line(msgspec.Struct, kw_only=True):
    id: int
    expression: str | None
    rates: dict[Name, str] = {}
    measured: dict[Name, str] = {}
    starts: dict[Name, str] = {}
    constants: tuple[str, ...]
    shared: tuple[str, ...]
    complexity: int
    frequencies: int
    kurtosis: float | None
    origin: str
    law: str | None
    noise: Noise | None = None
    charges: Charges | None = None
    scoring: Scoring | None = None
    checked: bool = False
    groups: dict[str, _Scored]


class _FullLine(_Line, kw_only=True):
    fixed: tuple[str, ...] = ()
    population: PopulationEstimate | None = msgspec.field(default=None, name="population_estimate")
    transform: str | None = None
    overall: dict[str, float] = {}
    misses: bool = False
    other_branch: Branch | None = None
    island: int | None
    source: str | None = None
    groups: dict[str, _Fitted]  # type: ignore[assignment]


def _fields(line: _Line) -> dict[str, Any]:
    fields = msgspec.structs.asdict(line)
    groups = fields.pop("groups").values()
    if (sides := Sides(*map(fields.pop, Sides.__struct_fields__))).rates:
        fields |= {
            "sides": sides,
            "expression": sides.text,
            "constants": line.constants + sides.fitted_starts,
        }
    censored = np.array([group.censored for group in groups], dtype=np.int64)
    return fields | {
        "censored": censored if censored.any() else None,
        "kurtosis": math.nan if line.kurtosis is None else line.kurtosis,
        "rows": np.array([group.rows for group in groups], dtype=np.int64),
        "scores": np.array([group.score for group in groups], dtype=float),
        "losses": np.array([group.loss for group in groups], dtype=float),
    }


def read_entry(text: bytes) -> Entry:
    """A line of the log without its constants, which are most of it. Raises ValueError if it is damaged."""
    return Entry(**_fields(msgspec.json.decode(text, type=_Line)))


def read_submission(text: bytes) -> Submission:
    """A whole line of the log. Raises ValueError if it is damaged."""
    line = msgspec.json.decode(text, type=_FullLine, dec_hook=read_array)
    fields = _fields(line)
    names = fields["constants"]
    if line.population and line.population.population.constants != names:
        raise ValueError("the population has other constants than the form")
    groups = list(line.groups.values())
    for group in groups if line.rates else ():
        if group.constants is not None:
            group.constants |= {start_of(s): at for s, at in (group.initial or {}).items() if at is not None}

    def table(column: str) -> Array:
        rows = (getattr(group, column) or {} for group in groups)
        values = [row.get(name) for row in rows for name in names]
        return np.array(values, dtype=float).reshape(len(groups), len(names))

    statistics = {name: np.array([getattr(group, name) for group in groups], float) for name in STATISTICS}
    return Submission(
        **fields,
        labels=tuple(line.groups),
        theta=table("constants"),
        initial={s: np.array([(group.initial or {}).get(s) for group in groups], float) for s in line.rates},
        errors=table("errors"),
        statistics={name: values for name, values in statistics.items() if not np.isnan(values).all()},
        failures={index: group.failure for index, group in enumerate(groups) if group.failure is not None},
        flags={index: group.flags for index, group in enumerate(groups) if group.flags},
    )
