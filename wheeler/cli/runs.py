"""Commands that read a run."""

from typing import Annotated

import wheeler
from wheeler.cli.options import FailedGroups, Format, Json, RunFolder, option
from wheeler.cli.output import show


def best(
    run: RunFolder,
    top: Annotated[int | None, option("N", "Also list the N best forms.")] = None,
    select: Annotated[
        str, option("RULE", "parsimony (the default) weighs fit against complexity; score does not.")
    ] = "parsimony",
    failed_groups: FailedGroups = None,
    format: Format = "text",
    json: Json = False,
) -> None:
    """Name the winner of a run, and show the best form at each complexity."""
    show(wheeler.best(run, failed_groups=failed_groups, select=select, top=top), "json" if json else format)


COMMANDS = (best,)
