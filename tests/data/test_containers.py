"""Compressed files, hidden sheets, Arrow frames and Parquet's index."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from wheeler.data import read_table, select
from wheeler.data.limits import LIMITS
from wheeler.errors import InputError

CSV = b"x,y\n1,2\n3,5\n"


def zipped(content, names=("data.csv", "__MACOSX/._data.csv")):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("ending", PACKERS)
def test_a_compressed_file_is_read_within_the_limit(ending, tmp_path, monkeypatch):
    (path := tmp_path / f"trial.csv.{ending}").write_bytes(PACKERS[ending](CSV))
    data = select(read_table(path), group_by="file")
    assert (data.labels, data.y.tolist()) == (("trial",), [2, 5])
    path.write_bytes(PACKERS[ending](CSV)[:-9])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_table(path)
    path.write_bytes(PACKERS[ending](CSV + b"1,2\n" * 2000))
    monkeypatch.setitem(LIMITS, "bytes", 1000)
    with pytest.raises(InputError, match="unpacked, has more than 1,000 bytes"):
        read_table(path)


def test_an_archive_of_several_files_is_refused(tmp_path):
    (path := tmp_path / "all.zip").write_bytes(zipped(CSV, ["a.csv", "b.csv"]))
    with pytest.raises(InputError, match="archive of 2 files"):
        read_table(path)


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        pd.DataFrame({"old": [1, 2]}).to_excel(writer, sheet_name="Lookup", index=False)
        pd.DataFrame({"new": [1, 2]}).to_excel(writer, sheet_name="Data", index=False)
        writer.book.active, writer.sheets["Lookup"].sheet_state = 1, "hidden"
    assert [read_table(path, sheet=sheet).columns for sheet in (None, 1, "lookup")] == [
        ("new",),
        ("new",),
        ("old",),
    ]


def test_an_evenly_spaced_index_survives_parquet(tmp_path):
    pd.DataFrame({"y": [1.0, 2, 4]}, pd.RangeIndex(10, 25, 5, name="t")).to_parquet(
        path := tmp_path / "a.parquet"
    )
    assert select(read_table(path)).X[:, 0].tolist() == [10, 15, 20]


def test_the_arrow_types_of_polars_are_read():
    labels = pa.array(["a", "b", "a"], pa.string_view())
    table = pa.table({"g": labels, "h": labels.dictionary_encode(), "x": [1, 2, None], "y": [1.0, 2, 3]})
    assert select(read_table(table), group_by="g,h").labels == ("a / a", "b / b")
