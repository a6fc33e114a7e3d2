import io
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from wheeler.data import read_table, select
from wheeler.data.limits import LIMITS
from wheeler.errors import InputError


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x;y\n1;2,5\n")))
    assert select(read_table("-")).y.tolist() == [2.5]


def test_problem_folder_gives_its_training_data(write):
    write("x,y\n1,9\n", "problem/test_id.csv")
    assert select(read_table(write("x,y\n1,2\n", "problem/train.csv").parent)).y.tolist() == [2]


def test_each_file_is_a_group(write, tmp_path):
    pd.DataFrame({"x": [7], "y": [0.1]}).to_parquet(tmp_path / "c.parquet")
    files = [write("x,y\n1,2.5\n3,4\n", "b.csv"), write("y;x\n6,5;5\n", "a.csv"), tmp_path / "c.parquet"]
    data = select(read_table(files))
    assert (data.labels, data.group_by, data.inputs) == (("b", "a", "c"), ("file",), ("x",))
    assert (data.X[:, 0].tolist(), data.y.tolist()) == ([1, 3, 5, 7], [2.5, 4, 6.5, 0.1])
    assert select(read_table(files), group_by=()).labels == ("data",)


def test_one_file_is_ungrouped_unless_asked(write):
    table = read_table([write("x,y\n1,2\n", "rat.csv")])
    assert (select(table).labels, select(table, group_by="file").labels) == (("data",), ("rat",))


def test_files_of_one_name_are_told_apart_by_folder(write):
    files = [write("x,y\n1,2\n", "a/run.csv"), write("x,y\n1,2\n3,oops\n", "b/run.csv")]
    assert select(read_table(files), target="x", inputs=()).labels == ("a/run.csv", "b/run.csv")
    with pytest.raises(InputError, match=r"b.run\.csv, line 3"):
        select(read_table(files))


def test_bad_sources_are_refused(write, tmp_path):
    good = write("x,y\n1,2\n", "trial.csv")
    for source, message in [
        (tmp_path / "trail.csv", "Did you mean 'trial.csv'"),
        (tmp_path, "folder with no train.csv"),
        ([good, good], "given twice"),
        ([good, write("x,z\n1,2\n")], "has the column 'y'"),
        ([], "must be a path"),
        (np.ones((2, 2)), "must be a path"),
        (pd.DataFrame({"x": []}), "no rows"),
        (write(b"PK\x03\x04 and no more", "a.xlsx"), "cannot be unpacked"),
        (write(b"PAR1\0 and no more", "a.parquet"), "damaged Parquet"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(source)
    with pytest.raises(InputError, match="not a workbook"):
        read_table(good, sheet="one")


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    first, second = book.create_sheet("Trial"), book.create_sheet("Repeat")
    for row in [
        ["A title"],
        [],
        ["rat", "t", "y"],
        [None, "h", "mV"],
        [7, 1, 1.234],
        [None, 2, 0.1],
        ["007", 1, 3],
    ]:
        first.append([None, *row])
    first.merge_cells("B5:B6")
    for row in [["t", "y"], [1, 2], [2, "lost"], [3, 4]]:
        second.append(row)
    book.save(path := tmp_path / "book.xlsx")

    data = select(read_table(path), group_by="rat")
    assert (data.labels, data.sizes.tolist(), data.y.tolist()) == (("7", "007"), [2, 1], [1.234, 0.1, 3])
    for sheet in ("repeat", "3", 3):
        with pytest.raises(InputError, match="sheet 'Repeat', row 3, column 'y': 'lost'"):
            select(read_table(path, sheet=sheet))
    with pytest.raises(InputError, match="Did you mean 'Trial'"):
        read_table(path, sheet="Trail")


def test_opendocument(tmp_path):
    row = '<table:table-row><table:table-cell office:value-type="float" office:value="{}"/></table:table-row>'
    sheet = f'<table:table table:name="One">{row.format(1.5)}{row.format(2)}</table:table>'
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")
    assert select(read_table(tmp_path / "book.ods"), inputs=()).y.tolist() == [1.5, 2]


def test_named_index_is_a_column_in_a_frame_and_in_parquet(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "y": [4.0, 5, 6]}, index=pd.Index(["a", "b", "a"], name="rat"))
    frame.to_parquet(tmp_path / "data.parquet")
    for source in (frame, tmp_path / "data.parquet"):
        data = select(read_table(source), group_by="rat")
        assert (data.labels, data.y.tolist()) == (("a", "b"), [4, 6, 5])


def test_frame_and_dataset_are_independent():
    frame = pd.DataFrame(np.array([[1.5, 2.0], [3.5, np.nan], [5.5, 6.0]]))
    before = frame.copy()
    table = read_table(frame)
    data = select(table, target=1)
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[0, 0] = 99
    assert data.inputs == ("0",) and select(table).X[:, 0].tolist() == [1.5, 5.5]


@pytest.mark.parametrize(
    "values",
    [
        pd.array([1, None, 3], dtype="Int64"),
        pd.array([1, None, 3], dtype="float32[pyarrow]"),
        pd.Categorical([1, None, 3]),
        np.array([1, np.nan, 3], np.float16),
        np.array([1, None, "3"], object),
        ["1", None, "3"],
    ],
)
def test_any_dtype_of_numbers(values):
    data = select(read_table(pd.DataFrame({"x": np.array([5, 6, 7], ">i4"), "y": values})))
    assert (data.X[:, 0].tolist(), data.y.tolist()) == ([5, 7], [1, 3])


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([2, 1], ("2", "1")),
        ([2.0, 0.5], ("2.0", "0.5")),
        ([True, False], ("True", "False")),
        (pd.Categorical(["b", "a"], ["a", "b", "c"]), ("b", "a")),
        ([1, "one"], ("1", "one")),
        (["a", None], ("a",)),
    ],
)
def test_any_dtype_of_labels(values, labels):
    assert select(read_table(pd.DataFrame({"g": values, "x": 1, "y": 2})), group_by="g").labels == labels


def test_a_frames_dates_are_inputs():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=2), "y": [1, 2]})
    assert select(read_table(frame), inputs="day").schema.times["day"].origin.year == frame.day[0].year


@pytest.mark.parametrize("what", LIMITS)
def test_a_limit_is_the_most_that_is_read(load, monkeypatch, what):
    text = "g,x,y\na,1,2\nb,2,3\nc,4,5\n"
    size = len(text) if what == "bytes" else 3
    monkeypatch.setitem(LIMITS, what, size)
    assert len(load(text, group_by="g")) == 3
    monkeypatch.setitem(LIMITS, what, size - 1)
    with pytest.raises(InputError, match=f"more than {size - 1} {what}"):
        load(text, group_by="g")


def test_files_need_no_pandas_and_groups_no_arrow(write, tmp_path):
    script = """
import sys
from wheeler.data import read_table, select
assert "pyarrow" not in sys.modules
from wheeler.data import storage
storage.save(select(read_table(sys.argv[1]), group_by="g"), sys.argv[2])
assert storage.load(sys.argv[2]).y.tolist() == [2.5] and "pandas" not in sys.modules
"""
    path = write("g;x;y\na;1;2,5\n\nb;2;NA\n")
    subprocess.run([sys.executable, "-c", script, path, tmp_path / "saved"], check=True)


def test_a_worker_receives_a_frames_dataset_without_pandas():
    script = (
        "import pickle, sys; pickle.load(sys.stdin.buffer); assert not {'pandas', 'pyarrow'} & {*sys.modules}"
    )
    data = select(read_table(pd.DataFrame({"x": [1.5], "y": [2]}, index=["first"])))
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(data), check=True)
