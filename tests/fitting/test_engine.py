import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import curve_fit, least_squares

import wheeler
from wheeler.forms import parse

LAWS = [
    ("a*x/(b + x)", (0.05, 20), {"a": (80, 240), "b": (0.3, 2)}),
    ("a*exp(-b*x) + c", (0, 5), {"a": (1, 3), "b": (0.5, 2), "c": (-1, 1)}),
    ("a*exp(-((x - b)/c)**2)", (1990, 2020), {"a": (1, 3), "b": (2000, 2010), "c": (2, 5)}),
    ("a*sin(b*x + c)", (0, 6), {"a": (1, 3), "b": (1, 5), "c": (0.2, 1.3)}),
    ("a/(1 + (b/x)**c)", (1e-9, 1e-6), {"a": (1, 3), "b": (1e-7, 3e-7), "c": (1, 3)}),
    ("a*exp(-b/x)", (290, 420), {"a": (2e4, 9e4), "b": (3000, 5000)}),
]


def fit(table, form, **options):
    return wheeler.fit(table, form, target="y", group_by="group", **options).to_dict()["groups"]


def values(group, key="constants"):
    return np.array(list(group[key].values()), dtype=float)


@settings(max_examples=30)
@given(st.sampled_from(LAWS), st.integers(0, 1000))
def test_with_no_starts_unequal_groups_get_what_scipy_finds_from_the_truth(grouped, law, seed):
    formula, span, constants = law
    whole = grouped(formula, {"x": span}, constants, groups=5, rows=300, seed=seed)
    table = whole[
        whole.groupby("group").cumcount() < whole["group"].map({"g0": 17, "g1": 24, "g2": 41}).fillna(300)
    ]
    form = parse(formula, ["x"])
    for label, group in fit(table, formula).items():
        rows, truth = table[table["group"] == label], np.array(list(whole.attrs["constants"][label].values()))
        unit, covariance = curve_fit(
            lambda X, *unit, truth=truth: form.predict(X, unit * truth),
            *(rows[["x"]].to_numpy(), rows["y"], np.ones(len(truth))),
            ftol=1e-14,
            xtol=1e-14,
        )
        errors = np.sqrt(np.diag(covariance)) * np.abs(truth)
        assert (np.abs(values(group) - unit * truth) < 0.01 * errors).all()
        np.testing.assert_allclose(values(group, "errors"), errors, rtol=0.01)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e23, 1), (1e-20, 1), (1, 1e23), (1e-20, 1e-20)])
def test_units_change_the_constants_and_not_the_score(grouped, x_unit, y_unit):
    table = grouped(LAWS[0][0], {"x": LAWS[0][1]}, LAWS[0][2])
    scaled = fit(table.assign(x=table["x"] * x_unit, y=table["y"] * y_unit), "a*x/(b + x)")
    for label, group in fit(table, "a*x/(b + x)").items():
        np.testing.assert_allclose(values(scaled[label]), values(group) * [y_unit, x_unit], rtol=1e-6)
        assert scaled[label]["score"] == pytest.approx(group["score"])


@pytest.mark.parametrize("unit", [1e-20, 1e-3, 1, 1e6, 1e23])
def test_constants_that_only_their_product_fixes_are_undetermined(grouped, unit):
    table = grouped("2*x + 1", {"x": (1, 2)}, {}, groups=2).assign(x=lambda t: t["x"] * unit)
    for group in fit(table, "a*b*x + c").values():
        assert group["flags"] == ["a undetermined", "b undetermined"]
        assert group["errors"]["a"] is None and group["errors"]["c"] > 0


def test_the_score_is_the_weighted_gain_over_the_mean(grouped):
    table = grouped("a*x + 3", {"x": (0, 1)}, {"a": (1, 2)}, groups=1, noise=0.2).assign(
        s=lambda t: 1 + t["x"]
    )
    weights = table["s"] ** -2
    line = np.polyfit(table["x"], table["y"], 1, w=1 / table["s"])
    left = np.sum(weights * (np.polyval(line, table["x"]) - table["y"]) ** 2)
    total = np.sum(weights * (table["y"] - np.average(table["y"], weights=weights)) ** 2)
    assert fit(table, "a*x + b", sigma="s")["g0"]["score"] == pytest.approx(-0.5 * np.log(left / total))


def test_exact_flat_short_and_impossible_groups():
    x = np.arange(1.0, 6)
    parts = {
        "exact": (x, 2 * np.log(x)),
        "flat": (x, 0 * x + 7),
        "short": (x[:2], [1, 5]),
        "negative": (-x, x),
    }
    table = pd.concat(pd.DataFrame({"group": label, "x": x, "y": y}) for label, (x, y) in parts.items())
    groups = fit(table, "a + b*log(x)")
    assert groups["exact"]["score"] == pytest.approx(-0.5 * np.log(1e-20))
    assert groups["flat"]["score"] == pytest.approx(0)
    assert groups["short"]["failure"] is None and "a undetermined" in groups["short"]["flags"]
    assert groups["negative"]["constants"] is None and "not finite" in groups["negative"]["failure"]


def test_like_terms_and_signs_mean_the_same_in_every_group(grouped):
    ranges = {"a": (1, 2), "b": (0.1, 0.3), "c": (2, 4), "d": (2, 3)}
    table = grouped("a*exp(-b*x) + c*exp(-d*x)", {"x": (0, 10)}, ranges, groups=50, rows=60, noise=0.001)
    for label, group in fit(table, "a*exp(-b*x) + c*exp(-d*x)").items():
        assert group["constants"] == pytest.approx(table.attrs["constants"][label], rel=0.1)


def test_a_start_picks_among_equal_fits_and_a_bound_that_binds_says_so(grouped):
    table = grouped("2*exp(-(x/3)**2)", {"x": (0, 6)}, {}, groups=1)
    assert fit(table, "a*exp(-(x/b)**2)", start={"b": -2})["g0"]["constants"]["b"] == pytest.approx(
        -3, rel=0.02
    )
    bounded = fit(table, "a*exp(-(x/b)**2)", bounds={"a": (0, 1.5), "b": (0, None)})["g0"]
    best = least_squares(lambda b: 1.5 * np.exp(-((table["x"] / b[0]) ** 2)) - table["y"], [3], xtol=1e-12).x
    assert bounded["constants"] == pytest.approx({"a": 1.5, "b": best[0]}, rel=1e-4)
    assert bounded["flags"] == ["a on its bound"]


def test_a_cubic_in_the_year_reaches_the_least_sum_of_squares(grouped):
    table = grouped("((x - 2005)/10)**3", {"x": (1990, 2020)}, {}, groups=1, rows=40)
    least = np.polyfit(table["x"] - 2005, table["y"], 3, full=True)[1][0]
    assert fit(table, "a + b*x + c*x**2 + d*x**3")["g0"]["loss"] == pytest.approx(least, rel=1e-4)


def test_threads_change_nothing(grouped):
    table = grouped(LAWS[3][0], {"x": LAWS[3][1]}, LAWS[3][2], groups=150, rows=250)
    assert fit(table, LAWS[3][0], jobs=1) == fit(table, LAWS[3][0], jobs=3)


def test_shared_constants_are_those_of_one_joint_problem(grouped):
    whole = grouped("a - 2*0.6**x", {"x": (0.2, 4)}, {"a": (2, 4)}, groups=20, rows=4, noise=0.1)
    table = whole[whole.groupby("group").cumcount() < 2 + (whole.index // 4) % 2]  # Two or three rows each.
    codes = table["group"].factorize()[0]
    joint = least_squares(
        lambda t: t[codes] + t[20] * t[21] ** table["x"] - table["y"], [3] * 20 + [-2, 0.6], xtol=1e-14
    )
    errors = np.sqrt(np.diag(np.linalg.inv(joint.jac.T @ joint.jac)) * 2 * joint.cost / (len(table) - 22))
    for index, group in enumerate(fit(table, "a + b*c**x", shared="b,c").values()):
        np.testing.assert_allclose(values(group), joint.x[[index, 20, 21]], rtol=1e-4)
        np.testing.assert_allclose(values(group, "errors"), errors[[index, 20, 21]], rtol=1e-3)


@pytest.mark.parametrize("law", LAWS[:3], ids=lambda law: law[0])
def test_95_percent_intervals_cover_the_truth(grouped, law):
    formula, span, constants = law
    table = grouped(formula, {"x": span}, constants, groups=600, rows=15, noise=0.03)
    reach = stats.t.ppf(0.975, 15 - len(constants))
    covered = [
        np.abs(values(group) - list(table.attrs["constants"][label].values()))
        < reach * values(group, "errors")
        for label, group in fit(table, formula).items()
    ]
    assert 0.92 <= np.mean(covered, axis=0).min() <= np.mean(covered, axis=0).max() <= 0.98


def test_a_constant_named_like_the_last_column_does_not_shift_the_target():
    with pytest.raises(wheeler.InputError, match="uses the target, 'a'"):
        wheeler.fit(pd.DataFrame({"x": [1, 2, 4], "v": [3, 1, 2], "a": [2, 4, 9]}), "a*x")


def test_a_column_in_another_case_is_found_where_nothing_else_can_be_meant():
    table = pd.DataFrame({"TIME": [1, 2, 4], "T": [3, 1, 2], "y": [2, 4, 8]})
    assert wheeler.fit(table, "a*Time").expression == "a*TIME"
    with pytest.raises(wheeler.InputError, match="Did you mean 'T'"):
        wheeler.fit(table, "a*t")


@pytest.mark.parametrize("seed", range(4))
def test_shared_constants_that_a_groups_own_make_redundant_do_no_harm(grouped, seed):
    table = grouped("a*x", {"x": (1, 2)}, {"a": (1e30, 2e30)}, groups=3, seed=seed)
    plain = fit(table, "a*x")
    for label, group in fit(table, "a*b*c*d*x", shared="b,c,d").items():
        assert group["score"] == pytest.approx(plain[label]["score"])
        assert "b undetermined" in group["flags"]


@pytest.mark.parametrize(
    ("term", "is_pole"),
    [
        *(
            (term, True)
            for term in ("1/(x - d)**2", "1/abs(x - d)", "1/(x*sqrt(abs(x - d)))", "log(abs(x - d))")
        ),
        ("abs(x - d)**(-d)", True),
        ("abs(x - d)**d", False),
        ("1/(1 + (x - d)**2)", False),
    ],
)
def test_a_pole_is_seen_through_what_hides_its_sign(grouped, term, is_pole):
    table = grouped("x", {"x": (1, 4)}, {}, groups=1)
    flags = fit(table, f"a*x + c*{term}", bounds={"d": (2.5, 2.5)})["g0"].get("flags", [])
    assert ("pole among the rows" in flags) == is_pole


def test_a_rate_that_runs_away_in_a_few_rows_fails_no_group_where_the_origin_is_sound():
    t = np.array([[0.1, 0.5, 1, 2, 4], [4.2, 4.2001, 4.4, 4.6, 4.9]])
    y = np.array([1 + 4 * np.exp(-1.5 * t[0]), [1.08, 1.0, 1.001, 0.999, 1.0]])
    table = pd.DataFrame({"g": np.repeat([0, 1], 5), "t": t.ravel(), "y": y.ravel()})
    result = wheeler.fit(table, "a + b*exp(-c*t)", group_by="g", jobs=1)
    assert not result.fitted.failed.any() and np.isfinite(result.predict()).all()
