"""`wheeler eml`: the gradient-descent experiment, and exact trees."""

import importlib.util
import math
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from wheeler.cli.options import Json
from wheeler.eml import protocol
from wheeler.errors import InputError, WheelerError

app = typer.Typer(
    help="Trees of the one operator eml(a, b) = exp(a) - ln(b).", rich_markup_mode=None, no_args_is_help=True
)

Target = Annotated[str, typer.Option(metavar="EXPR", help="The function of x to fit.")]

_SWEEP = Path("eml-sweep")
_ABOUT_LEAVES = "The size limit. Each further leaf takes about five times as long."
_CURVE_ROWS = 10


@app.command()
def train(
    target: Target = protocol.TARGETS[0],
    depth: Annotated[int, typer.Option(metavar="N", help="The tree has 2^N leaves.")] = protocol.DEPTHS[0],
    iterations: Annotated[int, typer.Option(metavar="N", help="Steps of Adam.")] = protocol.ITERATIONS,
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses the starting logits.")] = 0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write run.json and loss.png here.")] = None,
    as_json: Json = False,
) -> None:
    """Train one full tree by gradient descent."""
    _require("torch", extra="torch")
    from wheeler.eml import experiment

    run = experiment.train(target, depth, seed, iterations)
    if out:
        from wheeler.eml.plots import loss_curve

        _save(out, "run.json", run.to_dict(), {"loss": loss_curve(run)})
    if as_json:
        print(_json(run.to_dict()))
        return
    last = len(run.losses) - 1
    steps = sorted({0, *(math.ceil(last ** (row / _CURVE_ROWS)) for row in range(1, _CURVE_ROWS + 1))})
    _print_table([{"Step": str(step), "Loss": f"{run.losses[step]:.6g}"} for step in steps])
    print(f"\nFinal loss: {run.final_loss:.6g}. {run.outcome}")
    print(f"Argmax tree: {run.tree}")
    print(f"Its own loss: {run.snapped_loss:.6g}")


@app.command()
def sweep(
    target: Target = protocol.TARGETS[0],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where sweep.json and the plots go.")] = _SWEEP,
    as_json: Json = False,
) -> None:
    """Train ten seeds at each depth from 2 to 8."""
    _require("torch", extra="torch")
    from wheeler.eml import experiment
    from wheeler.eml.plots import sweep_figures

    result = experiment.sweep(target)
    if as_json:
        print(_json(result.to_dict()))
    else:
        _print_table([depth.row() for depth in result.depths])
    _save(out, "sweep.json", result.to_dict(), sweep_figures(result))


@app.command(context_settings={"ignore_unknown_options": True})  # So that -x is a formula.
def find(
    target: Annotated[str, typer.Argument(metavar="EXPR", help="A function of x, such as '2*x + 1'.")],
    max_leaves: Annotated[int, typer.Option(metavar="N", help=_ABOUT_LEAVES)] = protocol.DEFAULT_LEAVES,
    as_json: Json = False,
) -> None:
    """Find the smallest tree over x and 1 that equals EXPR."""
    from wheeler.eml import exact

    result = exact.find(target, max_leaves)
    interval = f"x from {protocol.X_MIN:g} to {protocol.X_MAX:g}"
    if as_json:
        print(_json(result))
    elif result.tree:
        print(result.tree)
        print(
            f"Leaves: {result.leaves}. It equals {result.target} to {exact.AGREED_DIGITS} digits "
            f"at {exact.CHECK_POINTS} fresh points, for {interval}."
        )
    if not result.tree:
        further = f" --max-leaves goes up to {protocol.MAX_LEAVES}." * (max_leaves < protocol.MAX_LEAVES)
        sought = f"of up to {max_leaves} leaves equals {result.target}"
        raise WheelerError(f"No real-valued tree {sought} for {interval}.{further}")


@app.command("app")
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The port on 127.0.0.1.")] = 8501,
) -> None:
    """Serve the experiment as a page, to this machine only."""
    _require("streamlit", "torch", extra="app")
    page = Path(protocol.__file__).with_name("page.py")
    settings = {
        "server.address": "127.0.0.1",
        "server.port": port,
        "server.headless": "true",  # Or else the first start asks for an email address.
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": "false",
        "client.toolbarMode": "minimal",
    }
    options = [f"--{name}={value}" for name, value in settings.items()]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "streamlit", "run", str(page), *options])


def _require(*packages: str, extra: str) -> None:
    if missing := [package for package in packages if not importlib.util.find_spec(package)]:
        raise WheelerError(f"This command needs {' and '.join(missing)}: pip install 'wheeler-sr[{extra}]'")


def _json(result: object) -> str:
    """Indented JSON, in which a loss that is not finite becomes null."""
    import msgspec

    return msgspec.json.format(msgspec.json.encode(result)).decode()


def _print_table(rows: list[dict[str, str]]) -> None:
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.rjust, line, widths)))


def _save(folder: Path, json_name: str, result: dict[str, Any], figures: dict[str, Any]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / json_name).write_text(_json(result) + "\n")
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.png")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Give --out another folder.") from None
    names = ", ".join([json_name, *(f"{name}.png" for name in figures)])
    print(f"Wrote {names} to {folder}.", file=sys.stderr)
