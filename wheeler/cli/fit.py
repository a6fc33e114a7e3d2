"""`wheeler fit`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import wheeler
from wheeler.cli import options
from wheeler.cli.options import option
from wheeler.cli.output import chosen_format, show
from wheeler.cli.runs import Figures
from wheeler.errors import InputError, WheelerError
from wheeler.reports.files import checked_page


def fit(
    context: typer.Context,
    data: options.Data,
    form: Annotated[
        str, option("EXPR", "The formula. Names of columns are inputs, and other names are constants.")
    ],
    target: options.Target = None,
    inputs: Annotated[
        str | None, option("COL,...", "The columns of X. Default: those that the formula names.")
    ] = None,
    group_by: options.GroupBy = None,
    sigma: options.Sigma = None,
    sheet: options.Sheet = None,
    shared: Annotated[str | None, option("NAME,...", "Constants that take one value in all groups.")] = None,
    start: Annotated[list[str] | None, option("NAME=VALUE", "A value to start from. None is needed.")] = None,
    bounds: Annotated[
        list[str] | None, option("NAME=LOW:HIGH", "A constant's limits. Either may be left out.")
    ] = None,
    require: Annotated[
        list[str] | None,
        option("INEQUALITY", 'Must hold in every group, such as "ka > ke". May be repeated.'),
    ] = None,
    population: Annotated[
        bool, typer.Option("--population", help="Draw the constants from a population: a mixed-effects fit.")
    ] = False,
    covariates: Annotated[
        str | None, option("COL,...", "Test which constants depend on these columns. Implies --population.")
    ] = None,
    scorer: options.Scorer = None,
    optimizer: options.Optimizer = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    format: options.Format = "text",
    json: options.Json = False,
    report: Annotated[Path | None, option("FILE.html", "Also write the fit as a web page.")] = None,
    figures: Figures = None,
) -> None:
    """Fit one known form to every group."""
    format = chosen_format(format, json)
    if report:
        checked_page(report)
    elif figures:
        raise InputError("--figures saves the figures of a report. Add --report FILE.html.")
    result = wheeler.fit(options.source(data), **_keywords(context, "report", "figures"))
    show(result, format)
    if report:
        print(f"Wrote {result.report(report, figures=figures)}.", file=sys.stderr)
    if result.submission.failed.all():
        raise WheelerError(f"The form failed on every group: {result.submission.failures[0]!r}.")


def _keywords(context: typer.Context, *own: str) -> dict[str, Any]:
    given = options.given(context, "format", *own)
    start = _assignments(given.get("start"), "--start", "NAME=VALUE")
    bounds = _assignments(given.get("bounds"), "--bounds", "NAME=LOW:HIGH")
    return given | {
        "start": {name: value for name, (value,) in start.items() if value is not None},
        "bounds": bounds,
    }


def _assignments(texts: list[str] | None, flag: str, shape: str) -> dict[str, list[float | None]]:
    found = {}
    for text in (part for each in texts or () for part in each.split(",")):
        name, equals, values = text.partition("=")
        try:
            numbers = [float(value) if value.strip() else None for value in values.split(":")]
        except ValueError:
            numbers = []
        if not (equals and values) or len(numbers) != shape.count(":") + 1:
            raise InputError(f"{flag} cannot be {text!r}. Write {shape}.")
        found[name.strip()] = numbers
    return found
