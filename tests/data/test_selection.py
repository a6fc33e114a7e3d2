import numpy as np
import pytest

from wheeler.errors import InputError


def test_defaults_are_announced(load, notices):
    data = load("note,Time (h),y,sd,rat\nok,0.5,2,0.1,1\nok,1.5,3,0.2,1\n", group_by="rat", sigma="sd")
    assert (data.target, data.inputs, data.symbols) == ("y", ("Time (h)",), ("Time",))
    assert data.sigma.tolist() == [0.1, 0.2]
    assert "Target: y" in notices.text
    assert "'Time (h)' as Time" in notices.text and "'note' (no numbers)" in notices.text


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        (",x,y\n0,5,1\n3,7,1\n4,6,1\n", ("x",)),
        ("index,x,y\n7,5,1\n3,7,1\n4,6,1\n", ("x",)),
        ("sample,v,y\n1,5,1\n2,7,1\n3,6,1\n", ("v",)),
        ("t,y\n1,5\n2,7\n3,6\n", ("t",)),
        ("n,y\n1,5\n2,7\n3,6\n", ("n",)),
        ("rownames,n,y\n1,1,5\n2,2,7\n3,3,6\n", ("n",)),
        ("Time (s),v,y\n1,5,1\n2,7,1\n3,6,1\n", ("Time (s)", "v")),
        ("NO,Id,y\n5,0.5,1\n2,0.7,1\n3,0.6,1\n", ("NO", "Id")),
    ],
)
def test_row_numbers_are_no_input(load, text, inputs):
    assert load(text).inputs == inputs


def test_names_with_commas(load):
    text = '"mass, dry",mass,t,y\n1,2,3,4\n'
    assert load(text, inputs="t, mass, dry,mass").inputs == ("t", "mass, dry", "mass")
    assert load(text, inputs=["mass, dry"]).inputs == ("mass, dry",)
    assert load(text, inputs=()).X.shape == (1, 0)


def test_groups_keep_their_spelling_and_their_order(load, notices):
    data = load("g,x,y\n007,1,10\n1.50,2,20\n 007 ,3,30\n7,4,40\n", group_by="g", inputs="x,g")
    assert data.labels == ("007", "1.50", "7")
    assert (data.offsets.tolist(), data.rows.tolist()) == ([0, 2, 3, 4], [0, 2, 1, 3])
    assert data.X.tolist() == [[1, 7], [3, 7], [2, 1.5], [4, 7]]
    assert "'007' and '7'" in notices.text


def test_labels_that_only_look_alike_get_a_warning(load, notices):
    assert len(load("g,x,y\nrat A,1,2\nrat\u00a0A,1,2\n", group_by="g")) == 2
    assert r"'rat A' and 'rat\xa0A'" in notices.text


def test_joined_labels_cannot_collide(load):
    data = load("a,b,x,y\nz,q,1,1\np / q,r,1,2\np,q / r,1,3\nz,q,1,4\np /,r,1,5\np,/ r,1,6\n", group_by="a,b")
    assert data.labels == ("z / q", '"p / q" / r', 'p / "q / r"', '"p /" / r', 'p / "/ r"')
    assert data.y.tolist() == [1, 4, 2, 3, 5, 6]


@pytest.mark.parametrize(
    ("labels", "kept"), [("NA EU", ("NA", "EU")), ("NA 2", ("2",)), ("None 2", ("None", "2"))]
)
def test_a_word_is_a_label_but_na_among_numbers_is_missing(load, labels, kept):
    assert (
        load("g,x,y\n" + "".join(f"{label},1,2\n" for label in labels.split()), group_by="g").labels == kept
    )


def test_missing_values_are_counted_by_group(load, notices):
    data = load(
        "g,x,y,z\na,1,2,\na,NA,2,1\nb,1,,1\n,1,2,1\nc,1,#N/A,1\nc,3,4,1\n",
        group_by="g",
        inputs="x",
        target="y",
    )
    assert (data.labels, data.rows.tolist()) == (("a", "c"), [0, 5])
    assert data.dropped == {"a": 1, "b": 1, "c": 1, "(no label)": 1}
    assert "Left out 4 rows with missing values: all 1 in 'b', 1 in 'a'" in notices.text


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("v,x,y\n1,1,2\n2,l.5,3\n4,2,4\n", {}, r"line 3, column 'x': 'l\.5' is not a number"),
        ("x,y\n1,2\n2,-inf\n", {}, "line 3, column 'y': '-inf' is not finite"),
        ("x,y\n1,2\n2,1e999\n", {}, "'1e999' is not finite"),
        ("x,y,s\n1,2,1\n2,3,0\n", {"sigma": "s"}, "line 3, column 's': '0' cannot be a sigma"),
        ("x,y\n1,2\n", {"target": "y", "inputs": "x,y"}, "cannot also be"),
        ("x,y\n1,2\n", {"inputs": "x,y"}, "No column is left"),
        ("x,conc\n1,2\n", {"target": "cocn"}, "Did you mean 'conc'"),
        ("index,y\n0,2\n1,3\n", {}, "Not used: 'index'"),
        ("x,y\n1,\n2,\n", {}, "'y' has no values"),
        ("x,y\n1,\n,2\n", {}, "No row has a value in all of 'x', 'y'"),
    ],
)
def test_refusals(load, text, options, message):
    with pytest.raises(InputError, match=message):
        load(text, **options)


def test_rows_to_predict_need_no_target_or_sigma(load):
    options = {"target": "X", "inputs": "x", "sigma": "sd", "need_target": False}
    absent = load("x\n1\n2\n", **options)
    assert (absent.target, absent.schema.target_symbol, absent.sigma) == ("X", "X", None)
    assert np.isnan(absent.y).tolist() == [True, True]
    np.testing.assert_array_equal(load("x,X\n1,\n2,5\n,6\n", **options).y, [np.nan, 5])


@pytest.mark.parametrize(("labels", "warns"), [("North north", True), ("wild wild.", True), ("Aa aa", False)])
def test_labels_that_differ_by_a_slip_get_a_warning(load, notices, labels, warns):
    load("g,x,y\n{},1,2\n{},3,4\n".format(*labels.split()), group_by="g")
    assert ("spelled differently" in notices.text) == warns
