"""The data as proposers see it: with no trace of what its columns are called, or of their order."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from wheeler import tuning
from wheeler.data import Dataset
from wheeler.forms import Array, Form, Node, evaluate
from wheeler.forms.graph import substitute, variable
from wheeler.inference.decades import shows_a_pole
from wheeler.models.sample import Indices, Sample

Tool = TypeVar("Tool")


class Space:
    """The inputs under working names, those that tell most about the target first.

    Forms are bred and screened under these names, so a search on renamed or reordered columns is the same
    search, and a cap on the inputs that are combined leaves out the least telling. Like the working names
    of constants, they are no identifiers, so they cannot collide with a user's.
    """

    def __init__(self, data: Dataset, proxy: Sample | None, glimpse: Sample | None = None):
        sample = Sample.of(data)
        order = _by_relevance(sample)
        self.sample = replace(sample, X=sample.X[:, order])
        self.proxy = proxy and replace(proxy, X=proxy.X[:, order])  # The nearest least-squares problem.
        self.screened = _screened_groups(self.sample, self.proxy)
        self.glimpse = glimpse or (self.proxy and self.proxy.take(self.screened))  # What stands for those.
        self.is_denoised = glimpse is not None
        self.inputs = tuple(f"x'{rank}" for rank in range(len(order)))
        self.taken = set(data.table.symbols.values())  # Names that constants must avoid.
        self._symbols = data.symbols
        pairs = [(name, data.symbols[column]) for name, column in zip(self.inputs, order, strict=True)]
        self._to_user = {working: variable(symbol) for working, symbol in pairs}
        self._to_working = {symbol: variable(working) for working, symbol in pairs}
        # Unless the data shows one, a fit may slide a pole onto an outlier.
        self.forbids_poles = not (self.proxy and shows_a_pole(self.sample))
        self._tools: dict[Any, Any] = {}
        self.meanings: dict[str, Node] = {}  # Of inputs that stand for formulas.
        self.rows_each = 0  # Of each screened group, if that is not left to the screen.

    @property
    def has_more_rows(self) -> bool:
        """Whether the screen sees so few of the rows that a closer look may show more."""
        return len(self.sample.y) > tuning.MORE_ROWS and not self.is_denoised

    @cached_property
    def closer(self) -> "Space":
        """The same data, with many more rows to screen forms on."""
        assert self.proxy
        closer = copy.copy(self)
        closer.screened, closer._tools = _screened_groups(self.sample, self.proxy, tuning.CLOSE_ROWS), {}
        closer.glimpse = self.proxy.take(closer.screened)
        closer.rows_each = tuning.CLOSE_ROWS // len(closer.screened)
        return closer

    def in_terms_of(self, meanings: dict[str, Node]) -> "Space":
        """For a workbench: the screen's rows with these inputs, each a formula in the present ones."""
        assert self.glimpse
        other, columns = copy.copy(self), dict(zip(self.inputs, self.glimpse.X.T, strict=True))
        X = np.column_stack([evaluate(meaning, columns) for meaning in meanings.values()])
        other.inputs, other.meanings, other._tools = tuple(meanings), meanings, {}
        other.glimpse = replace(self.glimpse, X=X)
        return other

    def lent(self, by_screened: Array) -> Array:
        """A row for every group, from one for each that is screened. The others borrow in turn."""
        lender = np.arange(len(self.sample)) % len(self.screened)
        lender[self.screened] = np.arange(len(self.screened))
        return by_screened[lender]

    def in_working_names(self, form: Form) -> Form:
        if form.inputs == self.inputs:
            return form
        return replace(form, graph=substitute(form.graph, self._to_working), inputs=self.inputs)

    def in_user_names(self, form: Form) -> Form:
        return replace(form, graph=substitute(form.graph, self._to_user), inputs=self._symbols)

    def tool(self, make: Callable[["Space"], Tool]) -> Tool:
        """Something that is dear to make from the data, and so is made once in each worker."""
        if make not in self._tools:
            self._tools[make] = make(self)
        return self._tools[make]


def _screened_groups(sample: Sample, proxy: Sample | None, rows: int = tuning.SCREEN_ROWS) -> Indices:
    """The few groups on which a new form is first tried: of the larger ones, and not flat."""
    if proxy is None:
        return sample.representatives(tuning.TRIAL_GROUPS)
    telling = ~proxy.is_flat & (proxy.sizes >= np.median(proxy.sizes))
    telling |= not telling.any()
    count = math.ceil(rows / proxy.sizes[telling].mean())
    return proxy.representatives(min(max(count, tuning.FEWEST_SCREENED), tuning.MOST_SCREENED), telling)


@np.errstate(all="ignore")
def _by_relevance(sample: Sample) -> list[int]:
    """The columns, by how well a slope or a bend in each follows the target within groups."""

    def centred(values: np.ndarray) -> np.ndarray:
        return values - sample.each(sample.means(values))

    def key(column: int) -> tuple[float, bytes]:
        values = sample.X[:, column]
        ranks, y = centred(np.searchsorted(np.sort(values), values)), centred(sample.y)
        correlations = [
            sample.sums(u * y) / np.sqrt(sample.sums(u**2) * sample.sums(y**2))
            for u in (ranks, centred(ranks**2))
        ]
        return -round(float(np.nansum(np.square(correlations))), 6), values.tobytes()

    columns = range(sample.X.shape[1])
    return sorted(columns, key=key) if len(columns) > 1 else list(columns)
