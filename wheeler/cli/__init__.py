"""The `wheeler` command: options in, exit status out."""

import gc
import logging
import sys
from typing import Annotated

import typer

import wheeler
from wheeler.cli import eml, fit, laws, runs, search, submit
from wheeler.errors import WheelerError

app = typer.Typer(
    help="Find the law behind grouped data: one form, with each group's own constants.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich would double the time that --help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_ON_DATA = (search.search, fit.fit, fit.compare, laws.laws)
_ON_RUNS = (runs.best, runs.predict, runs.report, submit.prompt, submit.submit)
for command in (*_ON_DATA, *_ON_RUNS):
    app.command()(command)
app.add_typer(eml.app, name="eml")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wheeler {wheeler.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # Looked up each time: a progress display redirects it.


def main() -> None:
    gc.set_threshold(500_000)  # More than imports make. They and searches make many objects and few cycles.
    logger = logging.getLogger("wheeler")
    logger.handlers = [_Notices()]
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="wheeler", windows_expand_args=False)  # Or a*x would be a pattern for files.
    except WheelerError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.freeze()  # Spares the exit a last walk through all that Numba has made.
