"""`wheeler laws`."""

import itertools
from typing import Annotated

import msgspec
import typer

import wheeler
from wheeler.cli.options import Json
from wheeler.cli.output import write


def laws(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[WORD]", help="Part of a law's name, field or description.")
    ] = None,
    json: Json = False,
) -> None:
    """List the classic laws that --form takes by name."""
    found = wheeler.laws(" ".join(words or ()))
    if json:
        records = [msgspec.structs.asdict(law) | {"option": law.option} for law in found]
        write([msgspec.json.encode(records), b"\n"])
        return
    lines = []
    for field, its_laws in itertools.groupby(found, key=lambda law: law.field):
        lines.append(field.capitalize())
        for law in its_laws:
            also = f" Also called {', '.join(law.also)}." * bool(law.also)
            lines += [f"  {law.option}:  {law.form}", f"      {law.about}.{also}"]
        lines.append("")
    lines.append("To fit one, give its name to --form. x and z are the columns of --inputs, in order.")
    if any(law.is_system for law in found):
        lines.append("Rates need --over. Their states are the columns of --target, in order.")
    lines.append("")
    write(["\n".join(lines).encode()])
