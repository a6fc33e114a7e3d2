"""Results on standard output."""

import os
import sys
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from wheeler.api.results import FitResult, SearchResult

CONTESTED = 3


def show(result: "FitResult | SearchResult", format: str) -> None:
    """Print the result, and exit with status 3 if its winner is contested."""
    import msgspec

    if format == "json":
        write(msgspec.json.encode(result.to_dict()) + b"\n")
    else:
        encoding = sys.stdout.encoding
        text = result.to_text("±" if "±".encode(encoding, "ignore") else "+/-")
        write(text.encode(encoding, "backslashreplace"))
    if getattr(result, "verdict", None) and result.verdict.contested:
        raise typer.Exit(CONTESTED)


def write(content: bytes) -> None:
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # The reader, such as `head`, has what it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
