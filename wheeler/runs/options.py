"""What a search or a fit was told. run.json keeps it, so that later commands need not be told again.

Each field of `DataOptions`, `SearchOptions` and `ModelOptions` is a keyword of `wheeler.search`, and each of
`DataOptions` and `FitOptions` one of `wheeler.fit` and `wheeler.compare`. `fit` also takes
`QuantityOptions`. To add an option, give it a field with a default here, and a line of help in
`cli/search.py` or `cli/fit.py`.
"""

import math
from typing import Annotated

import msgspec

from wheeler.errors import InputError
from wheeler.forms.parser import MAX_CONSTANTS

MAX_DESCRIPTION = 20_000
Names = str | tuple[str, ...]  # A string may hold several, between commas.


def _check_positive(options: msgspec.Struct, *names: str) -> None:
    for name in names:
        if (value := getattr(options, name)) is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} must be a positive number, not {value}.")


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"--level must lie between 0 and 1, such as 0.95, and is {level:g}.")


class DataOptions(msgspec.Struct, frozen=True, kw_only=True):
    """How the data is read, and which column is what."""

    target: str | None = None
    inputs: Names | None = None
    group_by: Names | None = None
    sigma: str | None = None
    sheet: str | int | None = None
    wide: Names | None = None
    where: str | None = None
    missing: Names = ()
    time_unit: str | None = None
    over: str | None = None  # Time. `target` may then name several columns, between commas.
    dose: Names = ()  # Each COLUMN:STATE.

    def __post_init__(self) -> None:
        if self.dose and self.over is None:
            raise InputError("--dose adds to a state of a differential equation. Name the time with --over.")


class ScorerOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The scorer, by name only: a folder can bring back a built-in one, but never code."""

    name: str = "default"
    optimizer: str | None = None
    from_spec: bool = False  # Whether a specification's `evaluate` chose it.


class SearchOptions(msgspec.Struct, frozen=True, kw_only=True):
    """Where forms come from, for how long, and how the winner is chosen."""

    form: Names = ()
    proposers: Names | None = None
    holdout_groups: int | float | str | None = None
    failed_groups: str | None = None
    cluster_by: str | None = None
    buffer: str = "wheeler_funsearch"
    time: float | None = None
    max_forms: int | None = None
    seed: int = 0
    jobs: int | None = None

    def __post_init__(self) -> None:
        _check_positive(self, "time", "max_forms")

    @property
    def formulas(self) -> tuple[str, ...]:
        return (self.form,) if isinstance(self.form, str) else self.form


class FitOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What is assumed of a known form's constants, and how they are looked for."""

    shared: Names = ()
    start: dict[str, float] = {}
    bounds: dict[str, tuple[float | None, float | None]] = {}
    require: str | tuple[str, ...] = ()
    population: bool = False
    covariates: Names = ()
    uncorrelated: bool = False
    seed: int = 0
    jobs: int | None = None

    @property
    def inequalities(self) -> tuple[str, ...]:
        return (self.require,) if isinstance(self.require, str) else self.require


class QuantityOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What is to be worked out from a fit, beside its constants and their errors."""

    derive: str | tuple[str, ...] | dict[str, str] = ()  # Each "NAME = FORMULA", or formulas by name.
    intervals: bool = False
    level: float = 0.95
    test: Names = ()

    def __post_init__(self) -> None:
        check_level(self.level)

    @property
    def is_asking(self) -> bool:
        return self != QuantityOptions()


class ModelOptions(msgspec.Struct, frozen=True, kw_only=True):
    """Which language model to ask, and within what limits."""

    model: str | None = None
    base_url: str | None = None
    describe: str | None = None
    max_calls: int = 200
    call_timeout: float = 300.0  # For the whole of a call, retries included.
    concurrency: int = 4
    max_tokens: int = 8192
    temperature: float | None = None

    def __post_init__(self) -> None:
        _check_positive(self, "max_calls", "call_timeout", "concurrency", "max_tokens")
        if self.model is not None and not self.model.strip():
            raise InputError("--model is empty. Give the name that the server knows the model by.")
        if self.base_url and self.model is None:
            raise InputError("--base-url says where a model is. Name the model too, with --model.")
        if self.concurrency > 256:
            raise InputError(f"--concurrency must be at most 256, not {self.concurrency}.")
        if self.temperature is not None and not 0 <= self.temperature <= 2:
            raise InputError(f"--temperature must be from 0 to 2, not {self.temperature}.")


class Statement(msgspec.Struct, frozen=True, kw_only=True):
    """What a prompt says of the problem, and what a reply is held to."""

    description: str = ""
    spec: str | None = None  # The name of the specification's file.
    arguments: tuple[Annotated[str, msgspec.Meta(pattern=r"^\w+\Z")], ...] = ()  # Its names for the inputs.
    max_constants: Annotated[int, msgspec.Meta(ge=1, le=MAX_CONSTANTS)] | None = None
    whole_traces: bool = False  # Whether a form may read neighbouring rows.

    def described(self, description: str) -> "Statement":
        if len(description) > MAX_DESCRIPTION:
            raise InputError(
                f"The description has {len(description):,} characters; the limit is {MAX_DESCRIPTION:,}."
            )
        return msgspec.structs.replace(self, description=description.encode(errors="replace").decode())


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """All the options of a search or a fit, and what it made of them."""

    files: tuple[str, ...] = ()  # The data's, without their folders, since a run may be mailed.
    data: DataOptions = DataOptions()
    scorer: ScorerOptions = ScorerOptions()
    search: SearchOptions = SearchOptions()
    fit: FitOptions | None = None  # None in a search.
    quantities: QuantityOptions = QuantityOptions()
    model: ModelOptions = ModelOptions()
    statement: Statement = Statement()
    server: str | None = None  # Where a model was last asked. It is only ever compared, and never called.
