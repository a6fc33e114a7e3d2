"""--wide, --where and --missing, from the table to a run's predictions."""

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.data import read_table, select
from wheeler.data.arranging import filtered, with_missing
from wheeler.errors import InputError

TIME = np.arange(8.0)
PLATE = pd.DataFrame({"time": TIME, "A1": 1 + TIME, "A2": 1 + 2 * TIME, "B1": 2 + 3 * TIME})
TRIAL = pd.DataFrame(
    {
        "MDV": [0, 0, 1, 0, 0],
        "time (h)": [0, 1, 2, 3, np.nan],
        "diet": ["low", "a & b", "low", "high", ""],
        "fed": [True, False, True, False, True],
        "day": ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-04", "2024-01-05"],
        "conc": ["<0.5", "2", "dose", "3", "4"],
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("MDV == 0 and time > 0", [1, 3]),
        ("MDV = 0 & `time (h)` >= 1 | fed", [0, 1, 2, 3, 4]),
        ("0 < time^2 <= 4", [1, 2]),
        ("time != 1", [0, 2, 3, 4]),
        ("diet == 'a & b'", [1]),
        ('diet not in ["low", "high"]', [1, 4]),
        ("!(time in (1, 3)) && fed == True", [0, 2, 4]),
        ("day >= '2024-01-03 12:00'", [3, 4]),
        ("MDV == 0 and log(conc) < 1", [0, 1]),
    ],
)
def test_where_keeps_the_rows_that_meet_it(condition, rows):
    assert filtered(read_table(TRIAL), condition).index.tolist() == rows


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("diet == low", "text in quotation marks"),
        ("conc > 1", "index 2, column 'conc': 'dose' is not a number"),
        ("day > 3", "a time in quotation marks"),
        ("time + 1", "no comparison"),
        ("time > 9", "No row meets"),
        ("time >", "invalid syntax"),
        ("diet.startswith('l')", "no comparison"),
        ("print(time) == 0", "no function 'print'"),
        ("not " * 1500 + "fed", "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_condition_names_its_fault(condition, message):
    with pytest.raises(InputError, match=message):
        filtered(read_table(TRIAL), condition)


def test_a_bad_cell_keeps_its_line_after_rows_are_left_out(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,1\n2,2\n3,oops\n4,4\n5,5\n")
    with pytest.raises(InputError, match="line 4, column 'y'"):
        wheeler.fit(path, "a*x", where="x > 2")


def test_missing_takes_words_in_any_case_and_numbers_in_any_spelling():
    frame = pd.DataFrame({"x": [1, 2, -999, 4, 5], "y": ["1", "blq", "3", "-999.0", "5"]})
    assert select(with_missing(read_table(frame), "BLQ, -999")).y.tolist() == [1, 5]


def test_a_word_for_a_limit_gets_advice_and_only_the_target_can_be_censored():
    frame = pd.DataFrame({"x": ["<1", "2", "3"], "z": [1, 2, 4], "y": ["BLQ", "2", "3"]})
    with pytest.raises(InputError, match="Write the limit"):
        select(read_table(frame), inputs="z")
    with pytest.raises(InputError, match="only the target can be censored"):
        select(read_table(frame), target="z", inputs="x")


def test_censored_cells_follow_the_files_decimal_mark(tmp_path):
    (path := tmp_path / "a.csv").write_text("x;y\n1;<0,5\n2;≤ 0,5\n3;1,5\n4;>=4\n", encoding="utf-8")
    data = select(read_table(path))
    assert (data.y.tolist(), data.censored.tolist()) == ([0.5, 0.5, 1.5, 4], [-1, -1, 0, 1])


def test_a_run_remembers_how_its_table_was_read(tmp_path):
    plate = PLATE.assign(A2=PLATE.A2.astype(str).mask(TIME == 3, "OVER"), note="ok")
    options = {"wide": "time", "missing": "OVER", "where": "well != 'B1'", "group_by": "well"}
    wheeler.fit(plate, "OD = a + b*time", out=tmp_path / "run", jobs=1, **options)
    saved = wheeler.best(tmp_path / "run")
    assert (saved.fitted.labels, saved.columns.target) == (("A1", "A2"), "OD")
    expected = [*PLATE.A1, *PLATE.A2, *[np.nan] * 8]
    assert saved.predict(plate).tolist() == pytest.approx(expected, nan_ok=True)
    assert saved.predict(plate, where="time == 7 and well != 'B1'").tolist() == pytest.approx([8, 15])
    assert saved.predict(pd.DataFrame({"well": ["A2"], "time": [10]})).tolist() == pytest.approx([21])


def test_a_wide_search_resumes(tmp_path):
    options = {"out": tmp_path / "run", "form": "OD ~ a + b*time", "proposers": "none", "jobs": 1}
    wheeler.search(PLATE, wide="time", where="time < 7", **options)
    resumed = wheeler.search(PLATE, resume=True, **options)
    assert resumed.fitted.rows.tolist() == [7, 7, 7]


def test_wide_files_with_clock_times_and_numbers_for_headings(tmp_path):
    for name in "pq":
        (tmp_path / f"{name}.csv").write_text("Time,0.1,10\n0:00,1,1\n1:00,2,3\n4:00,5,9\n")
    result = wheeler.fit(sorted(tmp_path.iterdir()), "a + b*Time", wide="Time", jobs=1)
    assert result.constants.b.to_dict() == pytest.approx(
        {"p / 0.1": 1, "q / 0.1": 1, "p / 10": 2, "q / 10": 2}
    )


def test_a_bad_cell_of_a_wide_table_is_named_by_its_own_column():
    with pytest.raises(InputError, match="index 3, column 'A2': 'OVER'"):
        wheeler.fit(PLATE.assign(A2=PLATE.A2.astype(str).mask(TIME == 3, "OVER")), "a*time", wide="time")


@pytest.mark.parametrize("headings", ["A1 A2 B1", "0.1 1 10", "rep1 rep2 rep3", "control low high"])
def test_a_wide_table_gets_a_pointer(headings):
    table = read_table(PLATE.set_axis(["time", *headings.split()], axis=1))
    with pytest.raises(InputError, match="--wide time"):
        select(table)
    assert len(select(table, target=table.columns[-1], inputs=table.columns[:2]).inputs) == 2


def test_different_quantities_are_no_wide_table():
    frame = pd.DataFrame({"t": TIME, "x1": np.sin(TIME), "x2": 3 * TIME, "x3": 2 * TIME})
    assert select(read_table(frame)).inputs == ("t", "x1", "x2")


def test_a_plate_of_1536_wells_is_read():
    wells = pd.DataFrame(np.outer([1, 2, 3], np.arange(1.0, 1537))).add_prefix("well").assign(t=[1, 2, 3])
    found = wheeler.fit(wells, "a*t", wide="t", jobs=1)
    assert np.allclose(found.fitted.theta[:, 0], np.arange(1, 1537))
