"""Commands that read a run."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import wheeler
from wheeler.cli import options
from wheeler.cli.drawing import Drawing, draws
from wheeler.cli.options import FailedGroups, Format, Json, RunFolder, option, optional
from wheeler.cli.output import chosen_format, exit_if_contested, show, write
from wheeler.errors import InputError
from wheeler.reports.files import save

_RUN_FILES = ("run.json", "submissions.jsonl", "summary.json", "table.parquet")
_ABOUT_REFIT = "Fit constants for new groups, to their rows with a target."

Select = Annotated[
    str, option("RULE", "parsimony (the default) weighs fit against complexity; score does not.")
]
Derive = Annotated[
    list[str] | None,
    option('"NAME = EXPR"', 'A quantity to work out, such as "half_life = log(2)/k". May be repeated.'),
]
Intervals = Annotated[
    bool, typer.Option("--intervals", help="Give confidence intervals, by profile likelihood.")
]
Level = Annotated[float | None, option("SHARE", "The level of intervals. Default: 0.95.")]


@draws
def best(
    context: typer.Context,
    drawing: Drawing,
    run: RunFolder,
    top: int | None = optional("N", "Also list the N best forms."),
    select: Select = "parsimony",
    failed_groups: FailedGroups = None,
    derive: Derive = None,
    intervals: Intervals = False,
    level: Level = None,
    format: Format = "text",
    json: Json = False,
) -> None:
    """Name the winner of a run, and show the best form at each complexity."""
    format = chosen_format(format, json)
    drawing.require_figure(has_report=False)
    result = wheeler.best(run, **options.given(context, "run", "format"))
    drawing.save(result)
    show(result, format)


def predict(
    run: RunFolder,
    data: options.Data,
    band: str | None = optional(
        "KIND", "confidence brackets the true curve, and prediction a new measurement."
    ),
    level: Annotated[float, option("SHARE", "The band's level. Default: 0.95.")] = 0.95,
    refit: bool = typer.Option(False, "--refit", help=_ABOUT_REFIT),
    scorer: options.Scorer = None,
    sheet: options.Sheet = None,
    wide: options.Wide = None,
    where: options.Where = None,
    missing: options.Missing = None,
    select: Select = "parsimony",
    failed_groups: FailedGroups = None,
    jobs: options.Jobs = None,
    out: Annotated[Path | None, option("FILE", "Where the CSV goes. Default: standard output.")] = None,
) -> None:
    """Apply a run's winner to new rows, and print them as CSV with the predictions."""
    from wheeler.reports.tidy import beside, csv_parts

    result = wheeler.best(run, failed_groups=failed_groups, select=select)
    sources = [*map(Path, data), *(result.run.path / name for name in _RUN_FILES)]
    if out and out.exists() and any(out.samefile(path) for path in sources if path.exists()):
        raise InputError(f"--out would overwrite {out}, which this command reads. Choose another file.")
    predictor = result.predictor(band, level, refit, scorer, jobs)
    table = result.read(options.source(data), sheet=sheet, wide=wide, where=where, missing=missing)
    content = csv_parts(beside(table, result.columns, predictor.apply(table)))
    if out:
        save(out, content)
        print(f"Wrote {out}.", file=sys.stderr)
    else:
        write(content)


@draws
def report(
    context: typer.Context,
    drawing: Drawing,
    run: RunFolder,
    out: Annotated[Path | None, option("FILE.html", "The page. Default: report.html in the run.")] = None,
    select: Select = "parsimony",
    failed_groups: FailedGroups = None,
    derive: Derive = None,
    intervals: Intervals = False,
    level: Level = None,
) -> None:
    """Write a run as one self-contained web page, and print its path."""
    result = wheeler.best(run, **options.given(context, "run", "out"))
    write([os.fsencode(result.report(out, figures=drawing.figures, **drawing.look)), b"\n"])
    drawing.save(result, with_folder=False)
    if result.winner is None:
        print("The winner is contested. The page shows why, and what settles it.", file=sys.stderr)
    exit_if_contested(result)
