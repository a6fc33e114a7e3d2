"""Options that several commands take."""

import glob
import os
from typing import Annotated, Any

import typer


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def optional(metavar: str, help: str) -> Any:
    """As the default of a command's own parameter: an option that is None unless it is given."""
    return typer.Option(None, metavar=metavar, help=help, show_default=False)


_ABOUT_DATA = "A CSV, Excel or Parquet file; several, as one group each; or - for standard input."
Data = Annotated[list[str], typer.Argument(metavar="DATA...", help=_ABOUT_DATA)]
RunFolder = Annotated[str, typer.Argument(metavar="RUN", help="A folder that search or fit --out wrote.")]
Target = Annotated[str | None, option("COL", "The column to explain. Default: the last.")]
Inputs = Annotated[
    str | None, option("COL,...", "The columns that may explain it. Default: the other numeric ones.")
]
GroupBy = Annotated[
    str | None, option("COL,...", "Rows that agree in these columns get their own constants.")
]
Sigma = Annotated[str | None, option("COL", "The target's standard deviation in each row.")]
SpikeTimes = Annotated[
    str | None, option("FILE", "A row for each spike, with its group and time, in place of a target.")
]
Sheet = Annotated[str | None, option("NAME", "The sheet of a workbook.")]
Wide = Annotated[
    str | None, option("COL", "This column is the input, and each other one of numbers a group.")
]
Where = Annotated[str | None, option("CONDITION", 'Keep only these rows, such as "MDV == 0 and time > 0".')]
Missing = Annotated[str | None, option("WORD,...", "More words for a missing value, such as BLQ or -999.")]
TimeUnit = Annotated[
    str | None,
    option("UNIT", "For clock times and dates: seconds, minutes, hours or days. Default: by their span."),
]
Scorer = Annotated[str | None, option("NAME|FILE.py|MODULE", "A built-in scorer, or your own module.")]
Optimizer = Annotated[
    str | None, option("NAME", "auto (the default), lm, bfgs, nelder-mead or differential-evolution.")
]
FailedGroups = Annotated[
    str | None, option("POLICY", "reject, tolerate:N, tolerate:N% or penalize[:SCORE]. A run keeps its own.")
]
Seed = Annotated[int, option("N", "The random seed. Default: 0.")]
Jobs = Annotated[int | None, option("N", "How many cores to use. Default: all.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Format = Annotated[str, option("FORMAT", "text (the default), json, latex, python or csv.", "--format")]


def given(context: typer.Context, *own: str) -> dict[str, Any]:
    """What was typed, as keywords for the Python function. `own` are for the command alone."""
    left_out = ("data", "json", *own)
    return {
        name: each for name, each in context.params.items() if each not in (None, ()) and name not in left_out
    }


def source(data: list[str]) -> str | list[str]:
    """The DATA arguments as the Python functions take them."""
    if os.name == "nt":  # Its shells leave *.csv to the program.
        data = [path for pattern in data for path in sorted(glob.glob(pattern)) or [pattern]]
    return data[0] if len(data) == 1 else data


Dose = Annotated[
    list[str] | None, option("COL:STATE", "With --over: add each row's amount to a state. May be repeated.")
]
