import pickle

import numpy as np
import pandas as pd
import pytest

from wheeler.data import read_table, select, storage
from wheeler.errors import InputError

TEXT = "rat,tag,note,Time (h),sd,y\n" + "".join(
    f"{('8', '007')[row % 2]},0{row},{'late' if row > 6 else ''},{row},0.5,{'' if row == 4 else 10 * row}\n"
    for row in range(10)
)


@pytest.fixture
def data(load):
    return load(TEXT, group_by="rat", inputs="Time", sigma="sd")


def overlapping(data):
    whole = data.whole()
    return data.regroup([whole[whole["note"] == "late"].named("late"), whole[::-4].named(2.5)])


def assert_identical(one, other):
    for name in ("labels", "target", "inputs", "symbols", "schema", "dropped", "regrouped"):
        assert getattr(one, name) == getattr(other, name)
    for name in ("X", "y", "sigma", "rows", "offsets"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), strict=True)
        assert not getattr(other, name).flags.writeable
    assert one.fingerprint() == other.fingerprint()
    np.testing.assert_array_equal(one.whole()["rat"], other.whole()["rat"], strict=True)


def test_group(data):
    assert [(group.label, len(group)) for group in data] == [("8", 4), ("007", 5)]
    group = data.group(-1)
    assert group["Time (h)"].tolist() == group["Time"].tolist() == [1, 3, 5, 7, 9]
    assert group["rat"].tolist() == [7.0] * 5
    late = group[group.y > 50][::-1].named("end")
    assert (late.label, late.y.tolist(), late["note"].tolist()) == ("end", [90, 70], ["late"] * 2)
    assert late.sigma.tolist() == [0.5, 0.5]
    assert "sd" in group and "dose" not in group
    with pytest.raises(InputError, match="Did you mean 'note'"):
        group["notes"]
    with pytest.raises(TypeError, match="a mask"):
        group[0]


def test_no_scorer_can_change_the_data(data):
    for group in (data.group(0), data.whole()[data.y > 0], pickle.loads(pickle.dumps(data.group(0)))):
        for array in (group.X, group.y, group.sigma, group["sd"]):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1


def test_take(data):
    assert data.take([1]).y.tolist() == [10, 30, 50, 70, 90]
    swapped = data.take([1, 0])
    assert (swapped.labels, swapped.y.tolist()[4:7]) == (("007", "8"), [90, 0, 20])


def test_where_keeps_rows_and_drops_the_groups_that_are_left_empty(data):
    assert data.where(data.y > 60).sizes.tolist() == data.count(data.y > 60).tolist() == [1, 2]
    assert (data.where(data.y > 80).labels, data.where(data.y > 80).y.tolist()) == (("007",), [90])


def test_regroup(data):
    regrouped = overlapping(data)
    assert (regrouped.labels, regrouped.y.tolist()) == (("late", "2.5"), [80, 70, 90, 90, 10, 0])


def test_bad_partitions(data, load):
    whole = data.whole()
    for groups, message in [
        ([whole, whole], "two groups labelled 'data'"),
        ([whole[:0]], "no rows"),
        ([whole.y], "ndarray"),
        ([load("x,y\n1,2\n").whole()], "not a group of its data"),
        ([], "no groups"),
        (whole, "must yield groups"),
        (None, "must yield groups"),
    ]:
        with pytest.raises(InputError, match=message):
            data.regroup(groups)


def test_labels_and_identifiers_are_stored_as_written(data, tmp_path):
    storage.save(data, tmp_path / "data.parquet")
    assert pd.read_parquet(tmp_path / "data.parquet").loc[9].tolist() == ["007", "09", "late", 9, 0.5, 90]


def test_a_frames_index_follows_its_rows(data):
    frame = pd.DataFrame({"g": list("abab"), "x": [1, 2, np.nan, 4], "y": [5, 6, 7, 8]}, index=[9, 3, 3, 1])
    selected = select(read_table(frame), group_by="g")
    for each in (selected, selected.take([0, 1]), pickle.loads(pickle.dumps(selected))):
        assert (each.table.index[each.rows].tolist(), len(each.table)) == ([9, 3, 1], 4)
    assert data.table.index is None and pickle.loads(pickle.dumps(data)).table.index is None


@pytest.mark.parametrize("change", [lambda data: data, overlapping, lambda data: data.take([1])])
def test_saving_and_pickling_lose_nothing(data, tmp_path, change):
    data = change(data)
    storage.save(data, tmp_path / "data.parquet")
    assert_identical(data, storage.load(tmp_path / "data.parquet"))
    assert_identical(data, pickle.loads(pickle.dumps(data)))
    assert pd.read_parquet(tmp_path / "data.parquet")["Time (h)"].tolist() == list(range(10))


def test_damage_is_refused_or_harmless(data, tmp_path):
    storage.save(data, path := tmp_path / "data.parquet")
    sound, refused = path.read_bytes(), 0
    for position in range(0, len(sound), 7):
        path.write_bytes(sound[:position] + bytes([sound[position] ^ 1]) + sound[position + 1 :])
        try:
            loaded = storage.load(path)
        except InputError:
            refused += 1
        else:
            assert loaded.fingerprint() == data.fingerprint()
    assert refused > len(sound) / 7 / 4
    for content in (b"", sound[:-9], pd.DataFrame({"x": [1.0]}).to_parquet()):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            storage.load(path)


def test_fingerprint_follows_content_not_format(data, load):
    options = {"group_by": "rat", "inputs": "Time", "sigma": "sd"}
    assert load(TEXT.replace(",", ";").replace(".", ","), **options).fingerprint() == data.fingerprint()
    others = [
        load(TEXT.replace("90", "90.00000000000002"), **options),
        load(TEXT.replace("late", "soon"), **options),
        load(TEXT, **options | {"sigma": None}),
        overlapping(data),
    ]
    assert len({each.fingerprint() for each in [data, *others]}) == 5
