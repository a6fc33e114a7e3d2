"""What a model is told of time courses, and how its replies become systems of differential equations."""

import re
from collections.abc import Iterator, Sequence

from wheeler.data import Dataset
from wheeler.data.courses import SERIES, TIME, Events, system_on
from wheeler.errors import InputError
from wheeler.forms import Array, Node, constant_names, to_text
from wheeler.forms.graph import constant, substitute
from wheeler.forms.system import System
from wheeler.llm.vocabulary import Refusal

_EQUATION = re.compile(
    r"\s*(?:[-*]\s+)?`?((?:\w+\s*['′’]|d\w+\s*/\s*d\w+|\w+(?:\(0\))?)\s*=[^=#`]+)`?(?:#.*)?"
)
_BREAK = re.compile(r"```\w*|~~~\w*")
_MOST_SYSTEMS = 6


def about_courses(data: Dataset, quoted: Sequence[str]) -> Iterator[str]:
    """A line for each column. `quoted` has their names: the time, those measured, and then the inputs."""
    timing, names = data.schema.timing, iter(quoted)
    assert timing

    def line(symbol: str, values: Array) -> str:
        known = values[values == values]
        return f"- {symbol} ({next(names)}), from {known.min():.3g} to {known.max():.3g}"

    yield "The data are time courses. The time is:"
    yield line(data.symbols[0], data.X[:, TIME])
    yield "These are measured:"
    for series, symbol in enumerate(timing.measured):
        yield line(symbol, data.y[data.X[:, SERIES] == series])
    if timing.drivers:
        yield "These inputs may drive the system, and have no equations:"
        yield from map(line, timing.drivers, Events.of(data, timing).drivers.T)
    for state in dict.fromkeys(state for _, state in timing.doses):
        yield f"Doses are added to a state called {state}. It needs a rate, which must leave the doses out."
    if len(data) > 1:
        yield f"There are {len(data)} groups. Each has its own constants and start."


def request_for_rates(data: Dataset) -> str:
    assert data.schema.timing
    first = next(iter(data.schema.timing.measured))
    return (
        "Write a different system of differential equations that fits better, or as well with fewer terms. "
        f"Give a line such as {first}' = ... for the rate of each state, in Python's notation. "
        "Any other name is a constant, which will be fitted, and two rates may have one in common. "
        "You may add a state that is not measured, such as z, with its start as z(0) = z0, "
        f"and may write what is measured as a function of the states, as in {first} = z/V.\n"
        "Reply with the whole system in one code block."
    )


def systems_in(text: str, data: Dataset) -> Iterator[System | Refusal]:
    """One for each block of a reply that gives a rate. Nothing is run."""
    blocks = [block for block in _BREAK.split(text) if "def " not in block]
    for block in blocks[-2 * _MOST_SYSTEMS :]:
        lines = [found[1] for line in re.split(r"[;\n]", block) if (found := _EQUATION.fullmatch(line))]
        if any(re.search(r"['′’/]", line.partition("=")[0]) for line in lines):
            yield checked(re.sub(r"\b(np|numpy|math)\.|(?<=params)\[(\d+)\]", r"\2", "; ".join(lines)), data)


def system_of(rates: Sequence[Node], data: Dataset) -> System | Refusal:
    """From what a Python function returns: a rate for each measured column."""
    assert data.schema.timing
    states = list(data.schema.timing.measured)
    if len(rates) != len(states):
        return Refusal(f"it must return the rates of {', '.join(states)}")
    old = dict.fromkeys(name for rate in rates for name in rate.constants)
    names = dict(zip(old, map(constant, constant_names(data.table.symbols.values())), strict=False))
    lines = (f"{s}' = {to_text(substitute(rate, names))}" for s, rate in zip(states, rates, strict=True))
    return checked("; ".join(lines), data)


def checked(text: str, data: Dataset) -> System | Refusal:
    try:
        return system_on(data, text)
    except InputError as error:
        return Refusal(str(error).rstrip("."))
