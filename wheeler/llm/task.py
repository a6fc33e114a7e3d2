"""What a model is told about a problem, and what its functions are held to."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from wheeler.data import Dataset
from wheeler.errors import InputError
from wheeler.forms import Array
from wheeler.forms.parser import MAX_CONSTANTS
from wheeler.llm.spec import PARAMS
from wheeler.runs.folder import Run

MAX_DESCRIPTION = 20_000
_TRIAL_ROWS = 200


class Statement(msgspec.Struct, frozen=True):
    """What the options say of a problem. run.json keeps it, for later prompts."""

    description: str = ""
    spec: str | None = None  # The file's name.
    arguments: tuple[Annotated[str, msgspec.Meta(pattern=r"^\w+\Z")], ...] = ()  # Its names for the inputs.
    max_constants: Annotated[int, msgspec.Meta(ge=1, le=MAX_CONSTANTS)] | None = None
    whole_traces: bool = False  # Whether a form may read neighbouring rows.

    def described(self, description: str) -> "Statement":
        if len(description) > MAX_DESCRIPTION:
            raise InputError(
                f"The description has {len(description):,} characters; the limit is {MAX_DESCRIPTION:,}."
            )
        return msgspec.structs.replace(self, description=description.encode(errors="replace").decode())

    @classmethod
    def kept_in(cls, run: Run) -> "Statement":
        try:
            return msgspec.convert(run.manifest.settings.get("statement", {}), cls)
        except msgspec.ValidationError as error:
            raise InputError(
                f"{run.path / 'run.json'} is damaged ({error}). Restore it from a copy."
            ) from None


@dataclass(frozen=True)
class Task:
    dataset: Dataset  # Without held-out groups.
    statement: Statement = Statement()  # noqa: RUF009 (it is frozen)

    @property
    def arguments(self) -> tuple[str, ...]:
        """What `equation` calls the inputs."""
        symbols, named = self.dataset.symbols, self.statement.arguments
        return named if len(named) == len(symbols) else symbols

    @property
    def params(self) -> int:
        return self.statement.max_constants or PARAMS

    @property
    def trial_rows(self) -> Array:
        """The start of one trace, or else rows from all over the table."""
        if self.statement.whole_traces:
            return self.dataset.group(int(self.dataset.sizes.argmax())).X[:_TRIAL_ROWS]
        X = self.dataset.X
        return X[np.linspace(0, len(X) - 1, min(len(X), _TRIAL_ROWS)).astype(int)]
