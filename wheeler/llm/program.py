"""A function that is no expression, as a form: it is tried in the sandbox first, and fitted through it."""

import ast
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wheeler.forms import Array
from wheeler.forms.parser import MAX_CONSTANTS
from wheeler.llm.question import Question
from wheeler.llm.sandbox import SHARED, ProgramError, ProgramKilled, Sandbox
from wheeler.llm.vocabulary import POINTWISE, Refusal

Rows = slice | NDArray[np.int64]
CALL_SECONDS = 2.0
TRIAL_SECONDS = 5.0
FIT_SECONDS = 10.0  # In all, beyond what NumPy code of any sensible size would take.
_SECONDS_A_CALL, _SECONDS_A_ROW = 2e-3, 1e-6
_SURCHARGE = 10  # Added to its complexity, since a program is harder to read than a formula.
_COSTS = {ast.BinOp: 1, ast.Compare: 1, ast.AugAssign: 1, ast.Name: 1, ast.Constant: 1, ast.Call: 2}


@dataclass
class Program:
    """A form that is code and no formula. It has what the evaluator needs of a `Form`."""

    source: str
    size: int  # Of `params`.
    used: tuple[int, ...]  # The items of `params` that matter. The rest are 1.
    whole_traces: bool = False
    shared: tuple[str, ...] = ()
    expression: None = None
    _seconds_left: float = field(default=FIT_SECONDS, compare=False)

    @property
    def constants(self) -> tuple[str, ...]:
        return tuple(f"params[{index}]" for index in self.used)

    @property
    def key(self) -> str:
        return self.source

    @cached_property
    def complexity(self) -> int:
        nodes = ast.walk(ast.parse(self.source))
        return _SURCHARGE + len(self.used) + sum(_COSTS.get(type(node), 0) for node in nodes)

    def predict(self, X: Array, theta: ArrayLike) -> Array:
        """Raises ProgramError. Once it has run out of time, it does so without running again."""
        if self._seconds_left <= 0:
            raise ProgramKilled("it is too slow to be fitted")
        params = np.ones(self.size)
        params[list(self.used)] = theta
        # A trial cannot cover all constants. With the rows out of order, looking at neighbours gains nothing.
        order = np.arange(len(X)) if self.whole_traces else _shuffled(len(X))
        SHARED.start()
        values, began = np.empty(len(X)), time.monotonic()
        try:
            values[order] = SHARED.call(self.source, X[order], params, CALL_SECONDS + _SECONDS_A_ROW * len(X))
        except ProgramKilled:
            self._seconds_left = 0
            raise
        self._seconds_left -= max(0, time.monotonic() - began - _SECONDS_A_CALL - _SECONDS_A_ROW * len(X))
        return values


@lru_cache(maxsize=16)
def _shuffled(rows: int) -> NDArray[np.int64]:
    return np.random.default_rng(rows).permutation(rows)


def tried(module: ast.Module, question: Question, sandbox: Sandbox) -> Program:
    """Run it on a few rows, to see that it ends, which constants it uses, and that it does not cheat."""
    source, whole_traces = ast.unparse(module), question.statement.whole_traces
    size = max(question.params, min(_highest_index(module) + 1, MAX_CONSTANTS))
    try:
        sandbox.start()
        trial = _Trial(source, question.trial_rows, whole_traces, sandbox)
        bases = np.random.default_rng(0).uniform(0.5, 1.5, (2, size)) * [[1], [0.1]]
        used = {index for base in bases for index in trial.used_constants(base)}
    except ProgramError as error:
        raise Refusal(str(error)) from None
    return Program(source, size, tuple(sorted(used)), whole_traces)


def _highest_index(module: ast.Module) -> int:
    highest = 0
    for node in ast.walk(module):
        match node:
            case ast.Subscript(ast.Name("params"), ast.Constant(int() as index)):
                highest = max(highest, index)
    return highest


class _Trial:
    """Calls of one function on a few rows, within one deadline."""

    def __init__(self, source: str, X: Array, whole_traces: bool, sandbox: Sandbox):
        self.source, self.X, self.whole_traces, self.sandbox = source, X, whole_traces, sandbox
        self.deadline = time.monotonic() + TRIAL_SECONDS

    def values(self, params: Array, rows: Rows = slice(None)) -> Array:
        if time.monotonic() > self.deadline:
            raise ProgramKilled("it is too slow to be fitted")
        return self.sandbox.call(self.source, self.X[rows], params, CALL_SECONDS)

    def values_if_any(self, params: Array, rows: Rows = slice(None)) -> Array | None:
        try:
            return self.values(params, rows)
        except ProgramKilled:
            raise
        except ProgramError:
            return None

    def used_constants(self, base: Array) -> Iterator[int]:
        """Those that change the result when they go below or above every input, as a threshold might."""
        usual, far = self.values(base), 2 * np.abs(self.X).max() + 2
        self.check_pointwise(base, usual)
        for index in range(len(base)):
            for value in (3 * base[index], -far, far):
                params = np.where(np.arange(len(base)) == index, value, base)
                values = self.values_if_any(params)
                if values is None or not np.array_equal(values, usual, equal_nan=True):
                    self.check_pointwise(params, values)
                    yield index
                    break

    def check_pointwise(self, params: Array, values: Array | None) -> None:
        """Shuffling catches the use of neighbours. Leaving rows out catches a column's mean or extremes."""
        if self.whole_traces or values is None or len(values) < 2:
            return
        order = _shuffled(len(values))
        rounding = 1e-12 * np.abs(values[np.isfinite(values)]).max(initial=0)
        for rows in (order, *map(np.sort, np.array_split(order, 2)), order[:1]):
            again = self.values_if_any(params, rows)
            if again is None or not np.allclose(again, values[rows], 1e-9, rounding, equal_nan=True):
                raise Refusal(f"its value in a row changes when others are moved or left out. {POINTWISE}")
