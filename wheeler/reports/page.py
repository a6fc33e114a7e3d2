"""A result as one page, and its figures as files."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wheeler.data import Dataset
from wheeler.reports.blocks import Column, Section, TableBlock, counted, listed
from wheeler.reports.figures.inset import Inset
from wheeler.reports.figures.sheet import Plate
from wheeler.reports.figures.style import styled
from wheeler.reports.files import FIGURE_FORMATS, checked_page, save
from wheeler.reports.findings import Findings
from wheeler.reports.html import to_page
from wheeler.reports.verdict import accounts


def write_page(
    path: Path,
    data: Dataset,
    drawings: Mapping[str, Callable[[], Plate]],
    found: Findings | None,
    sections: Sequence[Section],
    settings: Mapping[str, Any],
    figures: str | os.PathLike[str] | None,
) -> Path:
    """Write the page, and with `figures` its figures too. `found` is the search behind the law, if any."""
    checked_page(path)
    with styled():
        plates = {name: draw() for name, draw in drawings.items()}
    insets = {name: Inset.of(name, plate) for name, plate in plates.items()}
    names, values = zip(*_flattened({**_about(data), **settings, **_choice(found)}), strict=True)
    table = TableBlock([Column("Setting", names), Column("Value", values)])
    made = [*(accounts(found) if found else ()), table]
    # A page gets passed around, so it leaves out where the run lies on this machine.
    sections = [*(each for each in sections if each.title != "Search"), Section("How it was made", made)]
    save(path, [to_page(*_headings(data, found), sections, insets).encode()])
    if figures:
        write_figures(Path(figures), plates)
    return path


def write_figures(folder: Path, plates: Mapping[str, Plate]) -> None:
    for name, plate in plates.items():
        for format in FIGURE_FORMATS:
            save(folder / f"{name}.{format}", [plate.figure.render(format)])


def _choice(found: Findings | None) -> dict[str, Any]:
    """How this page's winner was chosen, which need not be how the search's was."""
    verdict = found and found.verdict
    return {"select": verdict.select, "failed_groups": verdict.policy} if verdict else {}


def _headings(data: Dataset, found: Findings | None) -> tuple[str, str]:
    targets, inputs = _roles(data)
    title = listed(targets, 4) + f" against {listed(inputs, 4)}" * bool(inputs)
    by = f", by {' and '.join(data.schema.group_by)}" if data.schema.group_by and not data.regrouped else ""
    groups = f" and {counted(len(data), 'group')}{by}" if len(data) > 1 else ""
    job = "The search for a law in" if found else "A known form fitted to"
    return title, f"{job} {counted(len(data.y), 'row')}{groups}. Made with Wheeler."


def _roles(data: Dataset) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The targets and the inputs, as the user knows them."""
    if timing := data.schema.timing:
        return tuple(timing.measured.values()), (data.inputs[0], *timing.drivers.values())
    return (data.target,), data.inputs


def _about(data: Dataset) -> dict[str, Any]:
    targets, inputs = _roles(data)
    doses = data.schema.timing.doses if data.schema.timing else ()
    return {
        "target": targets,
        "inputs": inputs,
        "doses": [f"{column} to {state}" for column, state in doses],
        "groups": "by partition()" if data.regrouped else data.schema.group_by,
        "sigma": data.schema.sigma,
        "rows left out": f"{sum(data.dropped.values()):,}, for missing values" * bool(data.dropped),
    }


def _flattened(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each setting that has a value, in words."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened({f"{name} {key}": each for key, each in value.items()})
        elif value is not None and value is not False and value not in ("", [], ()):
            items = value if isinstance(value, list | tuple) else [value]
            yield name.replace("_", " ").capitalize(), ", ".join(map(str, items))
