"""`wheeler search`."""

import contextlib
import sys
from typing import Annotated

import typer

import wheeler
from wheeler.cli import options, progress
from wheeler.cli.options import option, optional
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
    wide: options.Wide = None,
    where: options.Where = None,
    missing: options.Missing = None,
    time_unit: options.TimeUnit = None,
    over: str | None = optional(
        "COL", "The time. The search is then for the rate of each column of --target."
    ),
    dose: options.Dose = None,
    spike_times: options.SpikeTimes = None,
    scorer: options.Scorer = None,
    optimizer: options.Optimizer = None,
    cluster_by: str | None = optional("RULE", "What the buffer sees: raw, round:STEP or pass:THRESHOLD."),
    failed_groups: options.FailedGroups = None,
    form: Annotated[list[str] | None, option("EXPR", "A candidate of your own. May be repeated.")] = None,
    proposers: str | None = optional("NAME,...", "Some of catalogue, eml, evolve and llm, or none."),
    holdout_groups: str | None = optional(
        "N|SHARE", "Keep groups out of the search, and refit the winner on them."
    ),
    model: str | None = optional("NAME", "A language model to ask for forms. Default: none."),
    base_url: str | None = optional("URL", "Its OpenAI-compatible server. Default: OpenAI's."),
    describe: str | None = optional("TEXT", "What the data is about, for the model."),
    spec: str | None = optional("FILE", "An LLM-SR specification. It is run, as a scorer is."),
    max_calls: int | None = optional("N", "Most calls to the model. Default: 200."),
    call_timeout: float | None = optional(
        "SECONDS", "The deadline of a call, with its retries. Default: 300."
    ),
    concurrency: int | None = optional("N", "Calls at a time. Default: 4."),
    max_tokens: int | None = optional("N", "The longest reply. Default: 8192."),
    temperature: float | None = optional("T", "The model's temperature. Default: the server's."),
    buffer: str | None = optional("PACKAGE", "Another FunSearch buffer, such as llmsr."),
    time: float | None = optional(
        "SECONDS",
        "How long to search. Default: until it settles, up to 30, or a model's calls end.",
    ),
    max_forms: int | None = optional("N", "Stop after N forms. With a seed, the run is repeatable."),
    seed: int | None = optional("N", "The random seed. Default: 0."),
    jobs: options.Jobs = None,
    scheduler: str | None = optional("ADDRESS", "A Dask scheduler whose workers try the forms."),
    out: str | None = optional("DIR", "The run's folder. Default: a new one under submissions/."),
    resume: bool = typer.Option(False, "--resume", help="Continue the run in --out, with its options."),
    json: options.Json = False,
) -> None:
    """Search for the law that all groups share."""
    format = "json" if json else "text"
    # Only what was typed is passed on, so that a resumed run keeps its own options for the rest.
    given = options.given(context)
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
