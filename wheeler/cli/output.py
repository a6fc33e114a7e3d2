"""Results on standard output."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

from wheeler.errors import InputError, WheelerError, either

if TYPE_CHECKING:
    from wheeler.api.write_up import WriteUp

FORMATS = ("text", "json", "latex", "python", "csv")
CONTESTED = 3  # An exit status.


def chosen_format(format: str, json: bool) -> str:
    if format not in FORMATS:
        raise InputError(f"--format cannot be {format!r}. Use {either(FORMATS)}.")
    if json and format not in ("text", "json"):
        raise InputError(f"--json and --format {format} ask for different things. Give one.")
    return "json" if json else format


def show(result: "WriteUp", format: str) -> None:
    """Print the result, and exit with status 3 if its winner is contested.

    Text is for the terminal, in its encoding. The other formats are for files, in UTF-8.
    """
    if format == "json":
        write([result.to_json(), b"\n"])
    elif format == "text":
        encoding = sys.stdout.encoding
        text = result.to_text("±" if "±".encode(encoding, "ignore") else "+/-")
        write([text.encode(encoding, "backslashreplace")])
    else:
        write([getattr(result, f"to_{format}")().encode()])
    exit_if_contested(result)


def exit_if_contested(result: "WriteUp") -> None:
    if (verdict := getattr(result, "verdict", None)) and verdict.contested:
        raise typer.Exit(CONTESTED)


def write(parts: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(parts)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the exit would flush again.
        if not isinstance(error, BrokenPipeError):  # A reader such as `head` has what it wants.
            raise WheelerError(f"Cannot write the output: {error.strerror}. Send it elsewhere.") from None
