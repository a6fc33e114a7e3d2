"""Results on standard output."""

import sys
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from wheeler.api.results import FitResult, SearchResult

CONTESTED = 3


def show(result: "FitResult | SearchResult", format: str) -> None:
    """Print the result, and exit with status 3 if its winner is contested."""
    import msgspec

    sys.stdout.buffer.write(msgspec.json.encode(result.to_dict()) + b"\n")
    if getattr(result, "verdict", None) and result.verdict.contested:
        raise typer.Exit(CONTESTED)
