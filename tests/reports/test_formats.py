import io
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
import sympy

import wheeler
from wheeler import InputError
from wheeler.forms import OPERATORS, parse
from wheeler.forms.graph import walk
from wheeler.forms.jacobian import jacobian_at
from wheeler.reports.code import to_sympy
from wheeler.reports.typeset import LATEX, MATHML

EVERY_OPERATOR = [
    "a*exp(-b*x) + log(a*x) + log10(b*x) + log2(a + x) + log1p(b*x) + expm1(a*x) - pi",
    "sqrt(a*x) + cbrt(b - x) + x**a + (b - x)**3 + a/(b + x)**2",
    "sin(a*x)*cos(b*x) + tan(a*x/9) + sinh(a*x)/cosh(b*x) + tanh(a - x) + arctan(b*x)",
    "abs(b - x) + a*sign(x - b) + minimum(a, x) + maximum(b*x, 1) + where(x < b, a, b*x) + (x <= a)",
    "arcsin(a*x/3) + arccos(x/b/3) + erf(a*x)*erfc(b - x) + gamma(a + x) + lambertw(b*x)",
    "j0(a*x) + j1(b*x) + voigt(x - a, b, a/2)",
]
X, THETA = np.linspace(0.15, 2.9, 9)[:, None], np.array([0.7, 1.3])


def module_of(source):
    names = {}
    exec(source, names)
    return names


def test_the_examples_use_every_operator():
    used = {node.op for text in EVERY_OPERATOR for node in walk(parse(text, ["x"]).graph)}
    assert used >= set(OPERATORS)


@pytest.mark.parametrize("text", EVERY_OPERATOR)
def test_every_operator_has_its_sympy_its_slope_and_its_type(text):
    form = parse(text, ["x"])
    expression = to_sympy(form).subs(dict(zip(form.constants, THETA, strict=True)))
    assert [float(expression.subs("x", x)) for x in X[:, 0]] == pytest.approx(form.predict(X, THETA))
    differences = [(form.predict(X, THETA + h) - form.predict(X, THETA - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
    assert (
        pytest.approx(np.array(differences), abs=1e-6) == jacobian_at(form, X, np.tile(THETA, (len(X), 1))).T
    )
    arity = {"mfrac": 2, "msup": 2, "msub": 2, "mroot": 2}
    for element in ET.fromstring(MATHML.formula(form.graph)).iter():
        assert len(element) == arity.get(element.tag, len(element))


def test_slopes_need_no_step_size():
    """A peak a millionth as wide as its position, and an offset that is all but zero."""
    form, x = parse("exp(-((x - a)/b)**2) + c", ["x"]), np.array([[2000.002]])
    expected = np.array([1000, 1000, np.e]) / np.e
    assert jacobian_at(form, x, np.array([[2000, 0.002, 1e-19]]))[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("V_max*x/(K_m + x)", r"\frac{V_{\mathrm{max}} \, x}{K_{m} + x}"),
        ("c2 - alpha*exp(-x/τ)", r"c_{2} - \alpha \, \exp \left(- \frac{x}{\tau}\right)"),
        ("(x**a)**b*2**x", r"\left(x^{a}\right)^{b} \cdot 2^{x}"),
        ("a - (b - x)", r"a - \left(b - x\right)"),
        ("(-2)**x + (a/b)**x", r"\left(- 2\right)^{x} + \left(\frac{a}{b}\right)^{x}"),
        ("1.5e-9*half_life_", r"1.5 \times 10^{- 9} \, \textrm{half\_life\_}"),
        ("a/b*c/x", r"\frac{a}{b} \cdot \frac{c}{x}"),
        ("a*expm1(x)", r"a \, \left(\exp \left(x\right) - 1\right)"),
    ],
)
def test_latex_keeps_the_order_and_the_brackets(text, latex):
    assert LATEX.formula(parse(text, ["x"]).graph) == latex


def test_the_python_gives_the_same_predictions(found, kinetics):
    predict, expected = module_of(found.to_python())["predict"], found.predict(kinetics)
    assert predict(kinetics.x, kinetics.group) == pytest.approx(expected, rel=1e-14)
    assert predict(kinetics.x[0], "g0") == pytest.approx(expected[0], rel=1e-14)


@pytest.mark.parametrize("form", ["np*group + str*law**2 + CONSTANTS*constants_of", "a", "2*law"])
def test_the_python_is_safe_from_its_own_names(fit, kinetics, form):
    table = pd.DataFrame({"group": kinetics.x, "law": kinetics.x + 1, "constants_of": 2.0, "y": kinetics.y})
    result = fit(table, form, group_by=None, inputs=["group", "law", "constants_of"])
    inputs = [table["law"]] if form == "2*law" else table.iloc[:, :3].to_numpy().T
    assert module_of(result.to_python())["predict"](*inputs) == pytest.approx(result.predict().to_numpy())


def test_the_csv_has_every_group_and_every_digit(found):
    table = pd.read_csv(
        io.StringIO(found.to_csv()),
        index_col="group",
        converters=dict.fromkeys(["a", "b", "a_error", "b_error"], float),
    )
    searched = table[~table.held_out]
    assert tuple(searched.index) == found.winner.labels
    assert (searched[["a", "b"]].to_numpy() == found.winner.theta).all()
    assert (searched[["a_error", "b_error"]].to_numpy() == found.winner.errors).all()
    assert tuple(table.index[table.held_out]) == found.run.manifest.held_out
    assert found.constants["a"].to_dict() == table["a"].to_dict()


def test_a_failed_group_keeps_its_row_and_names_stay_apart(fit, kinetics):
    table = kinetics.assign(x=np.where(kinetics.group == "g1", -1, kinetics.x))
    constants = fit(table, "score*sqrt(x)").constants
    assert constants.columns.is_unique
    assert constants["score"].isna().tolist() == [False, True, False, False, False]
    assert constants["failure"].dropna().index.tolist() == ["g1"]


def test_sympy_of_the_form_and_of_a_group(fit, kinetics):
    result, (a, b, x) = fit(kinetics, "a*x/(b + x)"), sympy.symbols("a b x")
    assert result.to_sympy() == a * x / (b + x)
    assert float(result.to_sympy("g0").subs(x, kinetics.x[0])) == pytest.approx(result.predict()[0])


def test_a_comparison_that_sympy_cannot_hold_is_refused_in_words():
    with pytest.raises(InputError, match="never a real number"):
        to_sympy(parse("where(1/(x - x) < 1, a, b)", ["x"]))


def test_a_long_csv_has_one_heading(fit):
    table = pd.DataFrame({"group": np.arange(50_001), "x": 1.0, "y": 2.0})
    assert pd.read_csv(io.StringIO(fit(table, "a*x").to_csv())).group.tolist() == table.group.tolist()


def test_a_saved_fit_has_the_keys_of_a_search(fit, found, kinetics, tmp_path):
    fit(kinetics, "a*x", out=tmp_path)
    assert wheeler.best(tmp_path).to_dict().keys() == found.to_dict().keys()


def test_held_out_groups_that_all_fail_join_a_table_with_derived_quantities(search, kinetics, found):
    table = kinetics.assign(x=kinetics.x.mask(kinetics.group.isin(found.run.manifest.held_out), -1.0))
    run = search(table, "a*sqrt(x)", holdout_groups=1).run.path
    constants = wheeler.best(run, derive="double = 2*a").constants
    assert constants.double.isna().tolist() == constants.held_out.tolist() == [False] * 4 + [True]


def test_a_held_out_group_has_its_curve_and_covariance(found, kinetics):
    [label] = found.held_out.labels
    a, b = kinetics.attrs["constants"][label].values()
    assert float(found.to_sympy(label).subs("x", 2)) == pytest.approx(2 * a / (b + 2), rel=0.02)
    assert np.sqrt(np.diag(found.covariance(label))) == pytest.approx(found.held_out.errors[0], rel=1e-3)
    with pytest.raises(InputError, match="held out"):
        found.plot(groups=label)
