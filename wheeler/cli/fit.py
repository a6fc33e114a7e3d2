"""`wheeler fit` and `wheeler compare`."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import wheeler
from wheeler.cli import options
from wheeler.cli.drawing import Drawing, draws
from wheeler.cli.options import option, optional
from wheeler.cli.output import chosen_format, show
from wheeler.cli.runs import Derive, Intervals, Level
from wheeler.errors import InputError, WheelerError
from wheeler.reports.files import checked_page

_ABOUT_FORM = "A formula, or a name from wheeler laws. In a formula, names that are no columns are constants."
Inputs = Annotated[str | None, option("COL,...", "The columns of X. Default: those that the formula names.")]
Shared = Annotated[str | None, option("NAME,...", "Constants that take one value in all groups.")]
Start = Annotated[list[str] | None, option("NAME=VALUE", "A value to start from. None is needed.")]
Bounds = Annotated[list[str] | None, option("NAME=LOW:HIGH", "A constant's limits. Either may be left out.")]
Require = Annotated[
    list[str] | None, option("INEQUALITY", 'Must hold in every group, such as "ka > ke". May be repeated.')
]
Population = Annotated[
    bool, typer.Option("--population", help="Draw the constants from a population: a mixed-effects fit.")
]
Covariates = Annotated[
    str | None, option("COL,...", "Test which constants depend on these columns. Implies --population.")
]
Uncorrelated = Annotated[
    bool, typer.Option("--uncorrelated", help="Draw each constant by itself. Implies --population.")
]
Report = Annotated[Path | None, option("FILE.html", "Also write the result as a web page.")]


@draws
def fit(
    context: typer.Context,
    drawing: Drawing,
    data: options.Data,
    form: Annotated[str, option("EXPR|NAME", _ABOUT_FORM)],
    target: options.Target = None,
    inputs: Inputs = None,
    group_by: options.GroupBy = None,
    sigma: options.Sigma = None,
    sheet: options.Sheet = None,
    wide: options.Wide = None,
    where: options.Where = None,
    missing: options.Missing = None,
    time_unit: options.TimeUnit = None,
    over: str | None = optional("COL", 'The time. The form is then differential equations: "x\' = -k*x".'),
    dose: options.Dose = None,
    shared: Shared = None,
    start: Start = None,
    bounds: Bounds = None,
    require: Require = None,
    population: Population = False,
    covariates: Covariates = None,
    uncorrelated: Uncorrelated = False,
    derive: Derive = None,
    intervals: Intervals = False,
    level: Level = None,
    test: str | None = optional("NAME,...", "Test whether these quantities differ between the groups."),
    spike_times: options.SpikeTimes = None,
    scorer: options.Scorer = None,
    optimizer: options.Optimizer = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    format: options.Format = "text",
    json: options.Json = False,
    report: Report = None,
    out: str | None = optional("RUN", "Keep the fit in this folder, for predict, best and report."),
) -> None:
    """Fit one known form to every group."""
    format = _checked_output(format, json, report, drawing)
    result = wheeler.fit(options.source(data), **_keywords(context))
    _show(result, format, report, drawing)
    if result.submission.failed.all():
        raise WheelerError(f"The form failed on every group: {result.submission.failures[0]!r}.")


def _with_options_of_fit(command: Callable[..., None]) -> Callable[..., None]:
    """In place of its `**`, the command gets each option of `fit` that is not about one form's results."""
    *own, _ = inspect.signature(command).parameters.values()
    listed = inspect.signature(inspect.unwrap(fit)).parameters
    left_out = {*(each.name for each in own), "derive", "intervals", "level", "test", "out"}
    parameters = [*own, *(each for name, each in listed.items() if name not in left_out)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


@draws
@_with_options_of_fit
def compare(
    context: typer.Context,
    drawing: Drawing,
    data: options.Data,
    form: Annotated[list[str], option("EXPR|NAME", f"{_ABOUT_FORM} Give two or more.")],
    **others: Any,
) -> None:
    """Weigh rival forms by their likelihood, and test those that are cases of others."""
    report = others["report"]
    format = _checked_output(others["format"], others["json"], report, drawing)
    _show(wheeler.compare(options.source(data), **_keywords(context)), format, report, drawing)


def _checked_output(format: str, json: bool, report: Path | None, drawing: Drawing) -> str:
    format = chosen_format(format, json)
    if report:
        checked_page(report)
    drawing.require_figure(has_report=bool(report))
    return format


def _show(
    result: "wheeler.FitResult | wheeler.Comparison", format: str, report: Path | None, drawing: Drawing
) -> None:
    show(result, format)
    if report:
        print(f"Wrote {result.report(report, figures=drawing.figures, **drawing.look)}.", file=sys.stderr)
    drawing.save(result, with_folder=not report)


def _keywords(context: typer.Context) -> dict[str, Any]:
    given = options.given(context, "format", "report")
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
