"""Wheeler's side of the FunSearch buffer, through nothing but its public interface."""

import importlib
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from numpy.random import MT19937, mtrand

from wheeler.errors import InputError

ISLANDS = 6
TEMPERATURE = 0.25  # In nats a row. The buffer's own 0.1 breeds from little but the leader.
RESET_EVERY = 150  # Prompts. The buffer's own clock would make a run unrepeatable.

Kept = TypeVar("Kept")


class Islands(Generic[Kept]):
    """A prompt is only text, so each program carries a number that leads back to what was registered."""

    def __init__(self, package: str, inputs: Sequence[str], seed: int):
        try:
            buffer, self._code, config = (
                importlib.import_module(f"{package}.{name}")
                for name in ("buffer", "code_manipulation", "config")
            )
        except (ImportError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot load the buffer {package!r} ({error}). "
                "Put its checkout on PYTHONPATH, and install what it needs."
            ) from None
        self._arguments = ", ".join([*inputs, "params"])
        template = self._code.text_to_program(f"def equation({self._arguments}):\n    return params[0]\n")
        settings = config.ExperienceBufferConfig(
            num_islands=ISLANDS, reset_period=10**12, cluster_sampling_temperature_init=TEMPERATURE
        )
        self._generator = MT19937(seed)
        with self._own_randomness():
            self._buffer = buffer.ExperienceBuffer(settings, template, "equation")
        self._registered: list[Kept] = []
        self._signatures: set[int] = set()
        self._prompts = 0

    @property
    def clusters(self) -> int:
        """How many different vectors the buffer has been given."""
        return len(self._signatures)

    def register(self, kept: Kept, code: str, island: int | None, scores: Mapping[str, float]) -> None:
        body = textwrap.indent(f"{code}  # form {len(self._registered)}", "    ")
        self._registered.append(kept)
        self._signatures.add(hash(tuple(scores.values())))
        with self._own_randomness():
            self._buffer.register_program(
                self._code.Function("equation", self._arguments, body), island, scores
            )

    def draw(self) -> tuple[list[Kept], int]:
        """The next prompt's parents, worst first, and their island."""
        self._prompts += 1
        with self._own_randomness():
            if self._prompts % RESET_EVERY == 0:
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
