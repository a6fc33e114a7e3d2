"""The `wheeler` command in the tests' own process, which saves a second of start-up each time."""

import contextlib
import io
import logging
import subprocess
import sys
from unittest import mock

from wheeler.cli import main


def run_here(args, cwd):
    """As `subprocess.run` would, with text captured. What would be a traceback is raised."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    logger = logging.getLogger("wheeler")
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(cwd))
        argv = ["wheeler", *map(str, args)]
        stack.enter_context(mock.patch.multiple(sys, argv=argv, stdout=stdout, stderr=stderr))
        stack.enter_context(mock.patch("wheeler.cli.gc"))
        stack.enter_context(mock.patch.object(logger, "handlers", []))
        stack.callback(logger.setLevel, logger.level)
        try:
            main()
        except SystemExit as end:  # Typer always ends so.
            status = end.code
    return subprocess.CompletedProcess(argv, status, stdout.buffer.getvalue().decode(), stderr.getvalue())
