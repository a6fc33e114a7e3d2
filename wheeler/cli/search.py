"""`wheeler search`."""

import contextlib
import sys
from typing import Annotated

import typer

import wheeler
from wheeler.cli import options, progress
from wheeler.cli.options import option
from wheeler.cli.output import show
from wheeler.errors import WheelerError

INTERRUPTED = 130


def search(
    context: typer.Context,
    data: options.Data,
    target: options.Target = None,
    inputs: options.Inputs = None,
    group_by: options.GroupBy = None,
    sigma: options.Sigma = None,
    sheet: options.Sheet = None,
    scorer: options.Scorer = None,
    optimizer: options.Optimizer = None,
    cluster_by: Annotated[
        str | None, option("RULE", "What the buffer sees: raw, round:STEP or pass:THRESHOLD.")
    ] = None,
    failed_groups: options.FailedGroups = None,
    form: Annotated[list[str] | None, option("EXPR", "A candidate of your own. May be repeated.")] = None,
    proposers: Annotated[
        str | None, option("NAME,...", "Some of catalogue, eml, evolve and llm, or none.")
    ] = None,
    holdout_groups: Annotated[
        str | None, option("N|SHARE", "Keep groups out of the search, and refit the winner on them.")
    ] = None,
    model: Annotated[str | None, option("NAME", "A language model to ask for forms. Default: none.")] = None,
    base_url: Annotated[str | None, option("URL", "Its OpenAI-compatible server. Default: OpenAI's.")] = None,
    describe: Annotated[str | None, option("TEXT", "What the data is about, for the model.")] = None,
    spec: Annotated[str | None, option("FILE", "An LLM-SR specification. It is run, as a scorer is.")] = None,
    max_calls: Annotated[int | None, option("N", "Most calls to the model. Default: 200.")] = None,
    call_timeout: Annotated[
        float | None, option("SECONDS", "The deadline of a call, with its retries. Default: 300.")
    ] = None,
    concurrency: Annotated[int | None, option("N", "Calls at a time. Default: 4.")] = None,
    max_tokens: Annotated[int | None, option("N", "The longest reply. Default: 8192.")] = None,
    temperature: Annotated[
        float | None, option("T", "The model's temperature. Default: the server's.")
    ] = None,
    buffer: Annotated[str | None, option("PACKAGE", "Another FunSearch buffer, such as llmsr.")] = None,
    time: Annotated[
        float | None,
        option("SECONDS", "How long to search. Default: 30, or until a model's calls are answered."),
    ] = None,
    max_forms: Annotated[
        int | None, option("N", "Stop after N forms. With a seed, the run is repeatable.")
    ] = None,
    seed: Annotated[int | None, option("N", "The random seed. Default: 0.")] = None,
    jobs: options.Jobs = None,
    scheduler: Annotated[
        str | None, option("ADDRESS", "A Dask scheduler whose workers try the forms.")
    ] = None,
    out: Annotated[
        str | None, option("DIR", "The run's folder. Default: a new one under submissions/.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the run in --out, with its options.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Search for the law that all groups share."""
    format = "json" if json else "text"
    # Only what was typed is passed on, so that a resumed run keeps its own options for the rest.
    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    del given["data"], given["json"]
    try:
        with progress.display() as report:
            result = wheeler.search(options.source(data), progress=report, **given)
    except KeyboardInterrupt as interruption:
        if path := getattr(interruption, "path", None):
            print(f"Interrupted. To go on, repeat the command with --resume --out {path}", file=sys.stderr)
            with contextlib.suppress(typer.Exit, WheelerError):
                show(wheeler.best(path), format)
        raise typer.Exit(INTERRUPTED) from None
    show(result, format)
