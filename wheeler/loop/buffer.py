"""Wheeler's side of the FunSearch buffer, through nothing but its public interface."""

import importlib
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.random import MT19937, mtrand

from wheeler import tuning
from wheeler.errors import InputError
from wheeler.forms import Array
from wheeler.proposers.proposal import Candidate
from wheeler.runs.submission import Entry

# From each group's score to what the buffer sees.
Rule = Callable[[Mapping[str, float]], Mapping[str, float]]
_MODULES = ("buffer", "code_manipulation", "config")


def load_buffer(package: str) -> list[Any]:
    try:
        return [importlib.import_module(f"{package}.{name}") for name in _MODULES]
    except (ImportError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot load the buffer {package!r} ({error}). "
            "Put its checkout on PYTHONPATH, and install what it needs."
        ) from None


class Buffer:
    """Islands of forms, clustered by their vectors of scores, from which parents are drawn.

    A prompt is only text, so each program carries a number that leads back to its candidate.
    """

    def __init__(self, package: str, inputs: Sequence[str], seed: int, rule: Rule | None):
        buffer, self._code, config = load_buffer(package)
        self._rule = rule
        self._arguments = ", ".join([*inputs, "params"])
        template = self._code.text_to_program(f"def equation({self._arguments}):\n    return params[0]\n")
        settings = config.ExperienceBufferConfig(
            num_islands=tuning.ISLANDS,
            reset_period=10**12,
            cluster_sampling_temperature_init=tuning.TEMPERATURE,
        )
        self._generator = MT19937(seed)
        self._empty = partial(buffer.ExperienceBuffer, settings, template, "equation")
        self.clear()
        self._registered: list[Candidate] = []
        self._signatures: set[int] = set()
        self._prompts = 0

    def clear(self) -> None:
        """Scores under one noise cannot be compared with those under another."""
        with self._own_randomness():
            self._buffer = self._empty()

    @property
    def clusters(self) -> int:
        """How many different vectors the buffer has been given."""
        return len(self._signatures)

    def register(self, candidate: Candidate, nats: Array, baseline: Entry) -> None:
        """The buffer knows nothing of complexity, so by default it sees each group's share of the merit."""
        fit, step = candidate.fit, tuning.CLUSTER_STEP
        if self._rule:
            fallback = np.where(baseline.failed, np.nanmin(fit.scores, initial=0.0) - 1, baseline.scores)
            seen = _apply(self._rule, fit.labels, np.where(fit.failed, fallback, fit.scores))
        else:
            seen = dict(zip(fit.labels, (np.round(nats / fit.rows / step) * step).tolist(), strict=True))
        body = f"    return {fit.expression}  # form {len(self._registered)}"
        program = self._code.Function("equation", self._arguments, body)
        self._registered.append(candidate)
        self._signatures.add(hash(tuple(seen.values())))
        with self._own_randomness():
            self._buffer.register_program(program, fit.island, seen)

    def draw(self) -> tuple[list[Candidate], int]:
        """The next prompt's parents, worst first, and their island."""
        self._prompts += 1
        with self._own_randomness():
            if self._prompts % tuning.RESET_EVERY == 0:
                self._buffer.reset_islands()
            prompt = self._buffer.get_prompt()
        numbers = re.findall(r"# form (\d+)$", prompt.code, re.MULTILINE)
        return [self._registered[int(number)] for number in numbers], int(prompt.island_id)

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """The buffer draws from NumPy's global generator, which is the caller's too."""
        callers, state = mtrand.get_bit_generator(), mtrand.get_state(legacy=False)
        mtrand.set_bit_generator(self._generator)
        try:
            yield
        finally:
            mtrand.set_bit_generator(callers)
            mtrand.set_state(state)  # Swapping forgets a normal deviate held in reserve.


def rule_of(text: str | Rule | None) -> Rule | None:
    if not isinstance(text, str):
        return text
    kind, _, argument = text.strip().lower().partition(":")
    try:
        amount = float(argument)
    except ValueError:
        amount = math.nan
    if kind == "raw" and not argument:
        return dict
    if kind == "round" and 0 < amount < math.inf:
        return lambda scores: {label: round(score / amount, 0) * amount for label, score in scores.items()}
    if kind == "pass" and math.isfinite(amount):
        return lambda scores: {label: float(score >= amount) for label, score in scores.items()}
    raise InputError(f"--cluster-by cannot be {text!r}. Use raw, round:STEP or pass:THRESHOLD.")


def _apply(rule: Rule, labels: tuple[str, ...], scores: Array) -> dict[str, float]:
    """Every label present and every value finite, as the buffer needs."""
    seen = rule(dict(zip(labels, scores.tolist(), strict=True)))
    try:
        values = {label: float(value) for label, value in seen.items()}
    except (AttributeError, TypeError, ValueError):
        values = {}
    if not values or not all(map(math.isfinite, values.values())):
        raise InputError("cluster_by() must return a mapping of labels to finite numbers.")
    return values
