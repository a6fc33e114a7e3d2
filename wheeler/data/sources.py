"""What can be read: a file of any supported kind, several files, standard input or a DataFrame."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from wheeler.data.archives import ENDINGS, ZIP, unpacked
from wheeler.data.limits import LIMITS, check_limit
from wheeler.data.names import first_free
from wheeler.data.table import FILE_COLUMN, Table
from wheeler.errors import InputError, suggestion

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame | Table"

_PARQUET = b"PAR1"
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")  # Zip (xlsx, xlsb, ods) and OLE (xls).


def read_table(source: Source, *, sheet: str | int | None = None) -> Table:
    """Read a path, "-" for standard input, several paths, an LLM-SR problem folder or a DataFrame.

    Several paths become one table with a column "file", which is then the default grouping.
    `sheet` picks a workbook's sheet by name, or by number from 1.
    """
    if isinstance(source, Table):
        return source
    pandas = sys.modules.get("pandas")  # Whoever holds a DataFrame has imported it.
    if pandas and isinstance(source, pandas.DataFrame):
        from wheeler.data.frames import read_frame

        _refuse_sheet(sheet, "The DataFrame")
        return read_frame(source)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):  # Polars, or Arrow itself.
        from wheeler.data.frames import read_arrow

        _refuse_sheet(sheet, "The DataFrame")
        return read_arrow(source)
    paths = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"The data must be a path, a list of paths or a DataFrame, not {source!r:.60}.")
    check_limit("groups", len(paths), "The list of files")
    files = [Path(path).expanduser() for path in paths]
    labels = _labels(files)
    if len(files) == 1:
        return replace(_read_file(files[0], sheet), file_label=labels[0])
    tables, rows = [], 0
    for file in files:
        tables.append(_read_file(file, sheet))
        rows += len(tables[-1])
        check_limit("rows", rows, "The list of files")
    return join_files(tables, labels)


def join_files(tables: Sequence[Table], labels: Sequence[str]) -> Table:
    """Tables with the same columns in any order, end to end, beside a column that says whose each row is."""
    import pyarrow as pa

    from wheeler.data.arrow import from_numpy, from_strings

    first = tables[0]
    for table in tables[1:]:
        if odd := sorted(first.cells.keys() ^ table.cells.keys()):
            raise InputError(
                f"Only one of {first.origins[0].name} and {table.origins[0].name} has the column {odd[0]!r}. "
                "Files that are read together need the same columns."
            )
    parts = [table.arrow.select(first.columns) for table in tables]
    marks = frozenset[str]().union(*(table.marks for table in tables))
    for position, name in enumerate(first.columns):
        if len({part[name].type for part in parts}) > 1:  # As for a CSV file beside a Parquet file.
            marks |= {"."}
            spelled = [table.cells[name].spelled for table in tables]
            parts = [part.set_column(position, name, each) for part, each in zip(parts, spelled, strict=True)]
    owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    file_column = first_free(FILE_COLUMN, "{} ({})", first.columns)
    joined = pa.concat_tables(parts).add_column(0, file_column, from_strings(labels).take(from_numpy(owners)))
    origins = tuple(origin for table in tables for origin in table.origins)
    return Table(joined, origins, marks, (file_column,), missing=first.missing)


def _labels(files: Sequence[Path]) -> list[str]:
    """The files' names without their endings, or as much of their paths as tells them apart."""
    paths = [Path(os.path.abspath(file)) for file in files]
    stems = [Path(path.stem).stem if path.suffix.lower() in ENDINGS else path.stem for path in paths]
    if len(set(stems)) == len(paths):
        return stems
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is given twice. Give each file once.")
    common = os.path.commonpath(paths)
    return [path.relative_to(common).as_posix() for path in paths]


def _read_file(path: Path, sheet: str | int | None) -> Table:
    name = "Standard input" if str(path) == "-" else str(path)
    if name == str(path) and os.path.isdir(path):
        if not (path / "train.csv").exists():
            raise InputError(f"{name} is a folder with no train.csv. Name the file or files to read.")
        return _read_file(path / "train.csv", sheet)
    content = unpacked(_content(path, name), name)
    if content.startswith(_WORKBOOKS):
        from wheeler.data.workbooks import read_workbook

        return read_workbook(content, name, sheet)
    _refuse_sheet(sheet, name)
    if content.startswith(_PARQUET) and b"\0" in content[:4096]:  # Else PAR1 is a column's name.
        from wheeler.data.frames import read_parquet

        return read_parquet(content, name)
    from wheeler.data.delimited import read_delimited

    return read_delimited(content, name)


def _content(path: Path, name: str) -> bytes:
    try:
        if str(path) == "-":
            content = sys.stdin.buffer.read(LIMITS["bytes"] + 1)
        else:
            check_limit("bytes", path.stat().st_size, name)
            with path.open("rb") as file:  # A pipe has no size, so the read is bounded too.
                content = file.read(LIMITS["bytes"] + 1)
    except FileNotFoundError:
        nearby = [other.name for other in path.parent.glob("*") if other.suffix == path.suffix]
        hint = suggestion(path.name, sorted(nearby)) if nearby else "Check the path."
        raise InputError(f"There is no file {name}. {hint}") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    check_limit("bytes", len(content), name)
    return content


def _refuse_sheet(sheet: str | int | None, name: str) -> None:
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
