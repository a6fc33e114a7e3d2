"""What a model is told about a problem, and what its functions are held to."""

from dataclasses import dataclass

import numpy as np

from wheeler.data import Dataset
from wheeler.forms import Array
from wheeler.runs.options import Statement

PARAMS = 10  # The length of `params` where nothing sets it.
_TRIAL_ROWS = 200


@dataclass(frozen=True)
class Question:
    """The problem as it is put to a model: the data, and what the user said of it."""

    dataset: Dataset  # Without held-out groups.
    statement: Statement

    @property
    def arguments(self) -> tuple[str, ...]:
        """What `equation` calls the inputs."""
        if timing := self.dataset.schema.timing:
            return (*timing.measured, self.dataset.symbols[0], *timing.drivers)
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
