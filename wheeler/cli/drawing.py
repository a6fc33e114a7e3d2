"""The options about figures, which every command that shows a law takes."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from wheeler.cli.options import option
from wheeler.errors import InputError
from wheeler.reports.figures.look import Look, inches
from wheeler.reports.files import figure_format

if TYPE_CHECKING:
    from wheeler.api.write_up import WriteUp

_ABOUT_OVERLAY = "Draw all groups in one panel, or each in its own."


@dataclass(frozen=True)
class Drawing:
    """Which figures a command is to save, and how they look. Mistakes are refused before any fit."""

    plot: Annotated[Path | None, option("FILE", "Save one figure, as .png, .svg or .pdf.")] = None
    plot_kind: Annotated[str | None, option("NAME", "Which: curves (the default), residuals, ...")] = None
    plot_groups: Annotated[list[str] | None, option("LABEL", "A group to draw. May be repeated.")] = None
    size: Annotated[str | None, option("WxH", "That figure's size in mm, such as 89x60.")] = None
    figures: Annotated[Path | None, option("DIR", "Save every figure here, as PNG, SVG and PDF.")] = None
    log_axes: Annotated[str | None, option("AXES", "x, y, xy or none. Default: as suits the data.")] = None
    overlay: Annotated[bool | None, typer.Option("--overlay/--no-overlay", help=_ABOUT_OVERLAY)] = None
    color_by: Annotated[str | None, option("COL", "Colour the data by this column.")] = None
    replicates: Annotated[
        str | None, option("KIND", "Means with sem (the default), sd or ci; or points.")
    ] = None
    bands: Annotated[str | None, option("KIND", "both, confidence, prediction or none.")] = None
    x_label: Annotated[str | None, option("TEXT", "The name of the horizontal axis.")] = None
    y_label: Annotated[str | None, option("TEXT", "The name of the vertical axis.")] = None

    def __post_init__(self) -> None:
        Look(**self.look)
        if self.size is not None:
            inches(self.size)
        if self.plot:
            figure_format(self.plot)
        elif self.plot_kind or self.plot_groups or self.size:
            raise InputError(
                "--plot-kind, --plot-groups and --size describe one figure. Add --plot FILE.png."
            )

    @property
    def look(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Look)}

    def require_figure(self, has_report: bool) -> None:
        """Refuse options about how figures look, if no figure is to be drawn."""
        given = [name for name, value in self.look.items() if value is not None]
        if given and not (self.plot or self.figures or has_report):
            raise InputError(f"--{given[0].replace('_', '-')} is about figures. Add --plot FILE.png.")

    def save(self, result: "WriteUp", with_folder: bool = True) -> None:
        if self.plot:
            groups = self.plot_groups or None
            figure = result.plot(self.plot_kind, groups=groups, out=self.plot, size=self.size, **self.look)
            print(f"Wrote {self.plot}. Its caption: {figure.caption}", file=sys.stderr)
        if self.figures and with_folder:
            names = result.save_figures(self.figures, **self.look)
            print(f"Wrote {', '.join(names)} to {self.figures}.", file=sys.stderr)


def draws(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of `Drawing` to a command, which receives them together as its `drawing`."""
    hints = get_type_hints(Drawing, include_extras=True)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
        for name, hint in hints.items()
    ]

    @functools.wraps(command)
    def drawing_command(context: typer.Context, **given: Any) -> None:
        chosen = {name: given.pop(name) for name in hints}
        context.params = {name: value for name, value in context.params.items() if name not in hints}
        command(context, Drawing(**chosen), **given)

    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.name != "drawing"]
    drawing_command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    return drawing_command
