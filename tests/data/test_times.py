"""Clock times, durations and dates as inputs."""

import datetime

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.data import read_table, select
from wheeler.errors import InputError


def axis_of(cells, **options):
    data = select(read_table(pd.DataFrame({"when": cells, "y": np.arange(len(cells))})), **options)
    return data.X[:, 0].tolist(), data.schema.times["when"].caption


@pytest.mark.parametrize(
    ("cells", "numbers", "caption"),
    [
        (["0:00:00", "0:30:00", "25:30:00"], [0, 0.5, 25.5], "hours since 0:00:00"),
        (["-0:30", "0:00", "1:15"], [-30, 0, 75], "minutes since 0:00:00"),
        (["0:00", "0:30.5", "1:02,25"], [0, 30.5, 62.25], "seconds since 0:00:00"),
        (["8:00 AM", "12:30 PM", "6:00:00 pm"], [8, 12.5, 18], "hours since 0:00:00"),
        (pd.to_timedelta([-1, 0.5, 30], "h"), [-1, 0.5, 30], "hours since 0:00:00"),
        ([datetime.timedelta(hours=h) for h in (-1, 24, 30)], [-1, 24, 30], "hours since 0:00:00"),
        (["-1 day, 23:00:00", "2 days, 0:00:00"], [-1, 48], "hours since 0:00:00"),
        ([datetime.time(1), datetime.time(7, 30)], [1, 7.5], "hours since 0:00:00"),
        (["2024-03-01", "2024-02-28", "2024-03-02T12:00"], [2, 0, 3.5], "days since 2024-02-28 00:00:00"),
        (["01/02/2024", "13/02/2024"], [0, 12], "days since 2024-02-01 00:00:00"),
        (["01/02/2024", "1/13/2024 12:00 PM"], [0, 11.5], "days since 2024-01-02 00:00:00"),
        (["3/9/24 8:00", "3/14/24 8:00"], [0, 5], "days since 2024-03-09 08:00:00"),
        (["01.02.2024", "05.02.2024"], [0, 4], "days since 2024-02-01 00:00:00"),
        (["9 Mar 2024", "March 19, 2024", "2024/04/01"], [0, 10, 23], "days since 2024-03-09 00:00:00"),
        (
            ["2024-03-31T00:00+01:00", "2024-03-31T12:00+02:00"],
            [0, 11],
            "hours since 2024-03-30 23:00:00+00:00",
        ),
        (
            pd.to_datetime(["2024-03-10 00:00", "2024-03-10 12:00"]).tz_localize("America/New_York"),
            [0, 11],
            "hours since 2024-03-10 05:00:00+00:00",
        ),
        (["0:00:00", "NA", "", "4:00:00"], [0, 4], "hours since 0:00:00"),
    ],
)
def test_times_become_numbers_with_a_unit_and_an_origin(cells, numbers, caption):
    assert axis_of(cells) == (numbers, caption)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "01/03/2024"], "index 0.*the day or the month first"),
        (["13/02/2024", "02/14/2024"], "index 1.*not a date like the others"),
        (["24/03/09", "24/03/10"], "index 0.*year of two digits"),
        (["2024-02-28", "2024-02-30"], "index 1.*not a date"),
        (["2024-02-28 10:00", "2024-02-28 11:00Z"], "index 1.*has a time zone"),
        (["2024-02-28 10:00", "11:00"], "index 1.*has no date"),
        (["0:10", "0:20", "30"], "index 2.*not a time"),
        (["22:00", "23:00", "0:00", "1:00"], "index 2.*past midnight"),
    ],
)
def test_doubtful_times_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        axis_of(cells)


def test_the_unit_can_be_chosen():
    assert axis_of(["0:00", "6:00"], time_unit="min") == ([0, 360], "minutes since 0:00:00")


def test_a_date_beside_a_column_of_days_is_not_an_input_unless_named():
    table = read_table(pd.DataFrame({"date": ["2024-01-01", "2024-01-09"], "day": [0, 8], "y": [1, 2]}))
    assert select(table).inputs == ("day",)
    assert select(table, inputs="date", group_by="date").labels == ("2024-01-01", "2024-01-09")


def test_doubtful_dates_do_not_stop_a_table_that_has_other_inputs():
    table = pd.DataFrame({"date": ["01/02/2024", "01/03/2024"], "pressure": [3, 8], "y": [1, 2]})
    assert select(read_table(table)).inputs == ("pressure",)


def test_a_run_keeps_the_unit_the_origin_and_the_order_of_day_and_month(tmp_path):
    table = pd.DataFrame({"date": [f"{day}/01/2024" for day in range(10, 20)], "y": 5 + 2.0 * np.arange(10)})
    wheeler.fit(table, "a + b*date", out=tmp_path / "run", jobs=1)
    saved = wheeler.best(tmp_path / "run")
    assert "date is in days since 2024-01-10" in saved.to_text()
    assert saved.predict(
        pd.DataFrame({"date": ["01/02/2024", "01/02/2024 06:00"]})
    ).tolist() == pytest.approx([49, 49.5])
    assert saved.predict(pd.DataFrame({"date": [3]})).tolist() == pytest.approx([11])
    with pytest.raises(InputError, match="has no date"):
        saved.predict(pd.DataFrame({"date": ["0:30:00"]}))
