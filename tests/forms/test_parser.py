import contextlib

import numpy as np
import pytest
import scipy.special
from formulas import formulas
from hypothesis import assume, given
from hypothesis import strategies as st

from wheeler import InputError
from wheeler.forms import parse, special

X = np.random.default_rng(0).uniform(0.2, 2, (12, 2))
THETA = {"a": 1.3, "b": 0.7, "c": -0.4}


def by_numpy(text):
    with np.errstate(all="ignore"):
        names = {"x": X[:, 0], "z": X[:, 1]} | {name: np.float64(value) for name, value in THETA.items()}
        return eval(text, vars(scipy.special) | vars(np) | vars(special), names) + np.zeros(len(X))


@pytest.mark.parametrize(
    "text",
    [
        "a*x/(b + x)",
        "a*(exp(-b*x) - exp(-c*x))",
        "a + b/(1 + (c/x)**d)",
        "a*exp(-(x/b)**c)",
        "-a*x - b",
        "a/(b*x)",
        "a*sin(2*pi*x/b)",
        "where(x < a, b, c*x)",
        "(-x)**2 - x**2",
        "a**(-b)",
        "a/b*c/d",
        "D*ka/(V*(ka - ke))*(exp(-ke*x) - exp(-ka*x))*F",
    ],
)
def test_a_formula_prints_as_it_was_typed(text):
    assert parse(text, ["x"]).expression == text


def test_columns_are_inputs_and_other_names_are_constants():
    form = parse("Vmax*s^2/(K + s)", ["t", "s"])
    assert form.constants == ("Vmax", "K")
    assert form.predict(np.array([[9.0, 2.0]]), [3, 1]) == [4]


def test_eml_is_written_out():
    assert parse("eml(a*x, b)", ["x"]).expression == "exp(a*x) - log(b)"


@given(formulas())
def test_the_graph_and_its_text_give_what_python_does(text):
    try:
        form, expected = parse(text, ["x", "z"]), by_numpy(text)
    except InputError:
        assume(False)
    assume(np.isrealobj(expected) and (np.abs(expected) < 1e6).all())
    for values in (form.predict(X, [THETA[name] for name in form.constants]), by_numpy(form.expression)):
        np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a*(x", "character 3"),
        ("2x", "character"),
        ("a = x = 2", "invalid syntax"),
        ("expp(x)", "Did you mean 'exp'"),
        ("a(x + 1)", r"a\*\(...\)"),
        ("exp*x", "needs brackets"),
        ("exp(x, 2)", "takes 1 argument"),
        ("__debug__*x", "reserved word"),
        ("+".join(["(" + "+".join("x" * 30) + ")"] * 4), "nested deeper"),
        ("x*9**9**9", "not a finite number"),
        ("x.__class__", "but not x.__class__"),
        ("__import__('os')", "but not 'os'"),
        ("exp(" * 101 + "x" + ")" * 101, "nested deeper"),
        ("-" * 9000 + "x", "nested deeper"),
        ("x+" * 6000 + "x", "limit is 10,000"),
        ("+".join(f"c{i}*x" for i in range(51)), "51 constants"),
        ("+".join(["(" + "*".join("x" * 30) + ")"] * 40), "limit is 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_formula_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, ["x"])


@given(st.text("xab12.e+-*/^(), <=_'\0²", max_size=20) | st.text(max_size=8))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(InputError):
        printed = parse(text, ["x"]).expression
        assert set(parse(printed, ["x"]).constants) == set(parse(text, ["x"]).constants)
