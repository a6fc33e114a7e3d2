"""A search's progress, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wheeler.loop.plan import Progress

_SECONDS_BETWEEN_LINES = 5.0


def _line(progress: "Progress") -> str:
    clock = (
        f"{progress.seconds:.0f} s"
        if progress.seconds_left is None
        else f"{progress.seconds_left:.0f} s left"
    )
    leader = progress.leader.expression or "a program"
    return f"{clock} | forms tried: {progress.tried:,} | best so far: {leader}"


@contextmanager
def display() -> Iterator[Callable[["Progress"], None]]:
    """One line that a terminal redraws; elsewhere, a line every few seconds."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        with Live(console=Console(stderr=True), transient=True, redirect_stdout=False) as live:
            yield lambda progress: live.update(Text(_line(progress), no_wrap=True, overflow="ellipsis"))
        return

    due = 0.0

    def print_if_due(progress: "Progress") -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(_line(progress), file=sys.stderr)

    yield print_if_due
