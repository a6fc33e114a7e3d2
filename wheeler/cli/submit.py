"""Commands through which a person or an agent proposes forms."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import wheeler
from wheeler.cli import options
from wheeler.cli.options import optional
from wheeler.cli.output import show, write

_ABOUT_FORM = "A formula or a Python function; its file; or standard input."


def prompt(
    run: options.RunFolder,
    describe: str | None = optional("TEXT", "What the data is about. Default: as the search was told."),
    seed: options.Seed = 0,
) -> None:
    """Print the next prompt of a run, for a person or an agent to answer."""
    write([wheeler.prompt(run, describe=describe, seed=seed).encode()])


def submit(
    run: options.RunFolder,
    form: Annotated[str, typer.Argument(metavar="FORM|FILE|-", help=_ABOUT_FORM)],
    scorer: options.Scorer = None,
    optimizer: options.Optimizer = None,
    spec: str | None = optional("FILE", "The run's specification, if its evaluate() did the scoring."),
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Score a form of your own, and add it to a run."""
    from wheeler.llm.replies import MAX_CHARACTERS

    given: str | Path = Path(form) if os.path.exists(form) and not os.path.isdir(form) else form
    if form == "-":
        given = sys.stdin.buffer.read(MAX_CHARACTERS + 1).decode("utf-8-sig", "replace")
    result = wheeler.submit(run, given, scorer=scorer, optimizer=optimizer, spec=spec, seed=seed, jobs=jobs)
    show(result, "json" if json else "text")
