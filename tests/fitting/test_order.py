"""What should not matter to a fit: the names of columns, and the order of columns, groups and rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wheeler

# None of these is the law, and each has many local minima, so any change in the draws would show.
FORMS = ["a*sin(b*{x} + c)*{z}", "a*exp(-(({x} - b)/c)**2) + d*cos(f*{z})", "a/(b + {x}) + c*{z}**d"]
NAMES = ["x", "z", "new", "rainfall", "inf", "nan", "Time", "_", "é"]


@settings(max_examples=25)
@given(
    form=st.sampled_from(FORMS),
    names=st.lists(st.sampled_from(NAMES), min_size=2, max_size=2, unique=True),
    scorer=st.sampled_from(["default", "mse", "robust", "relative", "cv"]),
    groups=st.sampled_from([1, 5, 40]),
    is_shared=st.booleans(),
    seed=st.integers(0, 100),
)
def test_names_and_order_do_not_change_a_fit(grouped, form, names, scorer, groups, is_shared, seed):
    table = grouped("9 + a*x*sin(z*x)", {"x": (0, 5), "z": (1, 2)}, {"a": (1, 2)}, groups, 14, seed=seed)
    table["y"] = table["y"].round(0)  # Ties, which must not be settled by place either.
    other = table.sample(frac=1, random_state=seed).rename(columns=dict(zip("xz", names, strict=True)))
    other = other[other.columns[::-1]]
    options = {"target": "y", "group_by": "group", "scorer": scorer, "shared": "b" * is_shared}
    first = wheeler.fit(table, form.format(x="x", z="z"), **options).constants
    second = wheeler.fit(other, form.format(x=names[0], z=names[1]), **options).constants.loc[first.index]
    np.testing.assert_allclose(second["score"], first["score"], rtol=1e-4, atol=1e-5)
    known = first["b_error"] < 0.1 * first["b"].abs()
    np.testing.assert_allclose(second["b"][known], first["b"][known], rtol=1e-3)


@pytest.mark.parametrize("optimizer", ["auto", "nelder-mead"])
@pytest.mark.parametrize("term", ["log(abs(x - d))", "(x - d)**(-d + 1.5)", "1/(x - d)"])
def test_a_pole_is_the_same_whoever_fits(grouped, term, optimizer):
    table = grouped("x", {"x": (1, 4)}, {}, groups=1)
    found = wheeler.fit(table, f"a*x + c*{term}", target="y", bounds={"d": (2.5, 2.5)}, optimizer=optimizer)
    assert found.submission.flags == {0: ["pole among the rows"]}


def test_predictions_for_the_fitted_rows_keep_the_frames_index(grouped):
    table = (
        grouped("a*x", {"x": (0, 2)}, {"a": (1, 9)}, noise=0).query("x > 1").sample(frac=1, random_state=0)
    )
    table["predicted"] = wheeler.fit(table, "a*x", target="y", group_by="group").predict()
    np.testing.assert_allclose(table["predicted"], table["y"])
