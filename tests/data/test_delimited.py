import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from wheeler.data import read_table, select
from wheeler.errors import InputError

THEOPH = Path(__file__).parents[2] / "docs/examples/theophylline.csv"
CLEAN = THEOPH.read_text()
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
quick = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])

SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "savetxt": "# made by a script\n# " + CLEAN.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted after spaces": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Theophylline, 1994\n\n" + CLEAN,
    "padded title": "Théophylline;;;;\n;;;;\n".encode("cp1252") + EUROPEAN.encode(),
    "export details": "Operator,Ann\nRows,132\nDate,2024-01-02\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "units": f"{HEADER}\n,kg,mg/kg,h,mg/L\n{BODY}",
    "some units": f"{HEADER}\n,,,(h),\n{BODY}",
    "dashes for units": f"{HEADER}\n-,-,-,-,-\n{BODY}",
    "two header rows": "Patient,Patient,Patient,Sample,Sample\n" + CLEAN,
    "blank rows": CLEAN.replace("\n2,", "\n\n,,,,\n2,") + "\n\n",
    "line of spaces": CLEAN.replace("\n2,", "\n  \n2,"),
    "blank columns": re.sub(r"(?m)^.+$", r",\g<0>,,", CLEAN),
    "remarks": "```csv\n" + CLEAN.replace("\n2,", "\n# checked\n2,") + "```\n",
    "note below": CLEAN + "\nSource: the lab book\n",
    "no last line end": CLEAN.strip(),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_every_way_of_saving_gives_the_clean_data(load, how):
    clean, saved = load(CLEAN, group_by="Subject"), load(SAVED_AS[how], group_by="Subject")
    assert (saved.labels, saved.symbols, saved.target) == (clean.labels, ("Wt", "Dose", "Time"), "conc")
    assert np.array_equal(saved.X, clean.X) and np.array_equal(saved.y, clean.y)
    assert not saved.dropped


def test_example_is_theoph():
    data = select(read_table(THEOPH), inputs="Time", group_by="Subject")
    assert data.sizes.tolist() == [11] * 12
    assert data.group(0).y[:4].tolist() == [0.74, 2.84, 6.57, 10.5]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("t (µs)", "cp1252"),
        ("T (°C)", "cp1252"),
        ("Área (m²)", "cp1252"),
        ("Größe", "cp1252"),
        ("λ", "utf-8"),
        ("時間", "utf-8"),
        ("Δt ± 5%", "utf-8-sig"),
        ("t (µs)", "utf-16"),
        ("λ", "utf-32"),
    ],
)
def test_names_survive_their_encoding(load, name, encoding):
    assert load(CLEAN.replace("Time", name).encode(encoding)).inputs[-1] == name


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20), st.booleans())
def test_floats_come_back_bit_for_bit(load, values, comma):
    text = "x;y\n0.5;0.5\n" + "".join(f"1;{value!r}\n" for value in values)
    assert load(text.replace(".", ",") if comma else text).y[1:].tobytes() == np.array(values).tobytes()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1;1,234\n2;2,500\n", [1.234, 2.5]),
        ("x;y\n1;1.234\n2;2.500\n", [1.234, 2.5]),
        ("x;y\n1;1.234,5\n2;2.500\n", [1234.5, 2500]),
        ("x;y\n1;1 234,5\n2;−2,5E−1\n", [1234.5, -0.25]),
        ('x,y\n0.5,"1,234"\n2,"2,500"\n', [1234, 2500]),
        ('x,y\n1,"1,234,567"\n2,"2,500"\n3,+7\n', [1234567, 2500, 7]),
        ("x\ty\n1\t1,234\n2\t0,500\n", [1.234, 0.5]),
    ],
)
def test_decimal_and_thousands_marks_follow_the_evidence(load, text, expected):
    assert load(text).y.tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty|no rows"),
        ("x,y\n", "no rows of data"),
        (bytes(range(256)) * 9, "is not text"),
        ('x,y\n1,"1,234"\n2,"2,500"\n', "line 2, column 'y': '1,234' may hold a decimal mark"),
        ("x;y\n0,5;1.234\n2;2.500\n", "line 2, column 'y': '1.234' may hold a decimal mark"),
        ("x,y\n1,5,2,5\n2,5,3,5\n", "line 2 has 4 cells, but the header has 2"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("a b y\n1 2 3\n4 6\n7 8 9\n", "line 3 has 2 cells"),
        ('x,y\n1,2\n3,"4\n5,6\n7,8\n', "line 3: check the quotation marks"),
        ("Title\n\nx,y\n1,2\n\n3,oops\n4,5\n", "line 6, column 'y': 'oops' is not a number"),
        ('n,x,y\n"a\nb",1,2\nc,3,oops\nd,4,5\n', "line 4, column 'y'"),
        ("n,x,y\na,<1,<LOD\nb,2,3\nc,4,5\n", "line 2, column 'x': '<1'"),
        ("x,y\n1,2\n2,3\nx,y\n3,4\n", "line 4, column 'x': 'x'"),
        ("x,y\n1,2\n2,10²\n3,4\n", "'10²' is not a number"),
        ("n,x,y\na,1,2\nb,2,3\nTotal,3,5\n", "line 4: the row 'Total' looks like a summary"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_place(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_file_without_a_header_loses_no_row(load, notices):
    data = load("0.5 2\n1.5 3\n")
    assert (data.target, data.y.tolist()) == ("column2", [2, 3])
    assert "no column names" in notices.text


def test_row_names_of_r_do_not_shift_the_columns(load):
    data = load('"x" "y"\n"1" 0.5 2\n"2" 1.5 3\n')
    assert (data.inputs, data.X.tolist(), data.y.tolist()) == (("x",), [[0.5], [1.5]], [2, 3])


def test_short_row_is_named(load, notices):
    assert load("x,z,y\n1,2,3\n4,5\n6,7,8\n").y.tolist() == [3, 8]
    assert "line 3: too few cells" in notices.text


def test_repeated_heading_is_numbered(write, notices):
    assert read_table(write("x,x,y\n1,2,3\n")).columns == ("x", "x (2)", "y")
    assert "another column named 'x'" in notices.text


def test_one_column_with_decimal_commas(load):
    assert load("y\n1,5\n2,5\n", inputs=()).y.tolist() == [1.5, 2.5]


@settings(quick, max_examples=300)
@given(st.lists(st.sampled_from([*'12,,;\t .\n\n\n\r"#-xyµ', "NA", "1e999", "x,y\n", "1,2\n"]), max_size=25))
def test_any_text_is_read_or_refused(load, pieces):
    try:
        data = load("".join(pieces))
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert len(data.y) and np.isfinite(data.y).all() and np.isfinite(data.X).all()
