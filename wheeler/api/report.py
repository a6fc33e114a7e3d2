"""`wheeler.report`: a result as one page, and its figures as files."""

import os
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wheeler.api.results import FitResult, Result, SearchResult, result_of
from wheeler.reports.blocks import Column, Section, Table, counted, listed
from wheeler.reports.figures.gallery import gallery
from wheeler.reports.figures.style import styled
from wheeler.reports.files import checked_page, save
from wheeler.reports.html import to_page
from wheeler.reports.verdict import accounts

Place = str | os.PathLike[str]


def report(
    run: "Place | Result",
    out: Place | None = None,
    *,
    figures: Place | None = None,
    failed_groups: str | None = None,
    select: str = "parsimony",
) -> Path:
    """Write one self-contained HTML page, and return its path.

    Args:
        run: A run's folder, or the result of `fit`, `search` or `best`.
        out: By default report.html, in the run's folder if there is one.
        figures: A folder in which to save each figure too, as SVG and as PDF.
    """
    result = result_of(run, failed_groups, select)
    found = result if isinstance(result, SearchResult) else None
    path = checked_page(Path(out) if out else Path(found.run.path if found else "", "report.html"))
    has_law = not (found and found.winner is None) and result.expression is not None
    with styled():
        plates = {name: draw() for name, draw in gallery(result.curves if has_law else [], found).items()}
    # A page gets passed around, so it leaves out where the run lies on this machine.
    sections = [section for section in result.sections() if section.title != "Search"]
    sections.append(Section("How it was made", [*(accounts(found) if found else ()), _provenance(result)]))
    save(path, [to_page(*_headings(result), sections, plates).encode()])
    if figures is not None:
        for name, plate in plates.items():
            for format in ("svg", "pdf"):
                save(Path(figures, f"{name}.{format}"), [plate.figure.render(format)])
    return path


def _headings(result: Result) -> tuple[str, str]:
    columns, data = result.columns, result.dataset
    title = (
        f"{columns.target} against {listed(list(columns.inputs.values()), 4)}"
        if columns.inputs
        else columns.target
    )
    groups = f" and {counted(len(data), 'group')}" * (len(data) > 1)
    by = f", by {' and '.join(columns.group_by)}" * bool(groups and columns.group_by and not data.regrouped)
    job = "A known form fitted to" if isinstance(result, FitResult) else "The search for a law in"
    return title, f"{job} {counted(len(data.y), 'row')}{groups}{by}. Made with Wheeler."


def _provenance(result: Result) -> Table:
    names, values = zip(*((name, text) for name, text in _facts(result) if text), strict=True)
    return Table([Column("Setting", names), Column("Value", values)])


def _facts(result: Result) -> Iterator[tuple[str, str]]:
    columns, data = result.columns, result.dataset
    yield "Target", columns.target
    yield "Inputs", ", ".join(columns.inputs.values())
    yield "Groups", "by partition()" if data.regrouped else ", ".join(columns.group_by)
    yield "Sigma", columns.sigma or ""
    yield "Rows left out", f"{sum(data.dropped.values()):,}, for missing values" * bool(data.dropped)
    if isinstance(result, FitResult):
        yield "Scorer", result.evaluator.scorer.name if result.evaluator else ""
        limits = (result.bounds or {}).items()
        yield "Bounds", ", ".join(f"{name} from {low:g} to {high:g}" for name, (low, high) in limits)
        yield "Notes", " ".join(result.submission.notes)
        yield "Versions", f"wheeler {version('wheeler-sr')}"
    elif isinstance(result, SearchResult):
        manifest = result.run.manifest
        yield from _settings(manifest.settings)
        yield "Data checksum", manifest.data_fingerprint
        yield "Versions", ", ".join(f"{name} {number}" for name, number in manifest.versions.items())


def _settings(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _settings({f"{name} {key}": each for key, each in value.items()})
        elif value is not None and value is not False:
            items = value if isinstance(value, list) else [value]
            yield name.replace("_", " ").capitalize(), ", ".join(map(str, items))
