import numpy as np
import pytest
from formulas import SMOOTH, formulas
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from wheeler import InputError
from wheeler.forms import canonical, evaluate, parse, simplify, to_text
from wheeler.forms.canonical import model_key
from wheeler.forms.graph import (
    call,
    constant,
    has_absurd_number,
    has_comparison,
    is_finite,
    number,
    substitute,
    variable,
)
from wheeler.forms.naming import lettered, with_signs


def key(text):
    return parse(text, ["x", "z"]).key


@pytest.mark.parametrize(
    "same",
    [
        ("a*x", "x*b", "2*a*b*x", "x/a", "-a*x", "a*x + b*x"),
        ("a*x/(b + x)", "x*V/(x + K)", "a*x/(b + c*x)", "a*x/(b + 4*x)"),
        ("a*exp(-b*x)", "a*exp(x/b)", "a*exp(b + c*x)", "a*b**x", "a*exp(b*x)*exp(c*x)"),
        ("a + b*x", "a*(x - b)", "a + b*(x + c)"),
        ("a*x**b", "a*(x/b)**c", "a*exp(b*log(x))", "a*x*x**b"),
        ("a + b*log(x)", "a + b*log(c*x)"),
        ("a*sin(b*x + c)", "a*cos(c + x*b)"),
        ("a*abs(x)", "a*sqrt(x**2)"),
    ],
)
def test_equal_forms_share_a_key(same):
    assert len({key(text) for text in same}) == 1


def test_different_forms_do_not():
    forms = [
        "a*x",
        "a*z",
        "a*x**2",
        "a*sin(x)",
        "a*cos(x)",
        "a*exp(b*x)",
        "a*exp(a*x)",
        "a*(exp(b*x) - exp(c*x))",
    ]
    forms += ["a*exp(b*x) + c*exp(d*x)", "a*(1 - exp(b*x))", "a + c*exp(b*x)"]
    assert len({key(text) for text in forms}) == len(forms)


def test_a_key_says_which_constants_are_shared_and_not_what_they_are_called():
    models = [
        [("a*x + b", "a"), ("b + x*k", "k"), ("c - x/tau", ["tau"]), ("2*a*x + b + c", "a")],
        [("a + b*x", "a"), ("m*x - c", "c")],
        [("a + b*x", "ab"), ("m*(x - c)", "mc")],
        [("a + b*x", ""), ("a*c*x + b", "c")],
        [("a*(x - b)", "b"), ("(c + x)/d", "c")],
        [("a*exp(b*x) + c*exp(d*x)", "b"), ("a*exp(b*x) + c*exp(-d*x)", "d")],
        [("a*exp(b*x) + c*exp(d*x)", "ab"), ("a*exp(b*x) + c*exp(d*x)", "cd")],
        [("a*exp(b*x) + c*exp(d*x)", "ad"), ("a*exp(b*x) + c*exp(d*x)", "cb")],
        [("a*sin(b*x) + c*sin(a*x)", ""), ("c*sin(a*x) + a*sin(b*x)", "")],
        [("a*sin(a*x) + c*sin(b*x)", "")],
        [("a + b*log(c*x)", "ac")],
        [("a + b*log(x)", "a")],
    ]
    keys = [{parse(text, ["x"], list(shared)).key for text, shared in same} for same in models]
    assert [len(each) for each in keys] == [1] * len(models)
    assert len(set.union(*keys)) == len(models)


def backwards(node):
    args = [backwards(arg) for arg in node.args]
    return call(node.op, *(args[::-1] if node.op in ("add", "multiply") else args)) if args else node


@settings(max_examples=200)
@given(formulas(SMOOTH, leaves=("x", "z", "a", "b", "c", "d", "2")), st.sets(st.sampled_from("abcd")))
def test_a_key_ignores_the_names_of_constants_and_the_order_of_terms(text, shared):
    try:
        graph = parse(text, "xz").graph
    except InputError:
        assume(False)
    shared, names = shared & set(graph.constants), dict(zip("abcd", "qpnm", strict=True))
    other = substitute(backwards(graph), {old: constant(new) for old, new in names.items()})
    assert model_key(graph, shared) == model_key(other, [names[name] for name in shared])


@pytest.mark.parametrize("name", ["inf", "nan", "rainfall", "wireless", "e"])
def test_an_input_is_not_mistaken_for_a_number_or_an_operator(name):
    graph = parse(f"a*{name}**2", [name]).graph
    assert is_finite(graph)
    assert not has_absurd_number(graph)
    assert not has_comparison(graph)
    assert variable(name) not in [number(np.inf), number(np.nan)]


def test_numbers_and_comparisons_are_found_wherever_they_are():
    overflowed = canonical(parse("exp(1e200*x*1e200)", ["x"]).graph)
    assert not is_finite(overflowed)
    assert has_absurd_number(overflowed)
    assert has_absurd_number(parse("a + x**-0.0625", ["x"]).graph)
    assert has_comparison(parse("a*(x >= 1)", ["x"]).graph)


@settings(max_examples=400)
@given(formulas(SMOOTH, leaves=("x", "z", "x", "a", "b", "c", "d", "1", "2")))
def test_the_canonical_shape_is_the_same_curve_with_no_more_constants(text):
    try:
        graph = parse(text, ["x", "z"]).graph
    except InputError:
        assume(False)
    values = {
        "x": np.linspace(0.3, 1.7, 9),
        "z": np.linspace(2.1, 0.4, 9),
        "a": 1.3,
        "b": 0.7,
        "c": 0.45,
        "d": 2.2,
    }
    shape, origins = simplify(graph)
    with np.errstate(all="ignore"):
        before = evaluate(graph, values) + np.zeros(9)
        assume(np.abs(before).max() < 1e6)
        for name, origin in origins.items():
            values[name] = evaluate(origin, values)
        after = evaluate(shape, values) + np.zeros(9)
    assume(np.isfinite(after).all())
    np.testing.assert_allclose(after, before, rtol=1e-6, atol=1e-9)
    assert len(set(shape.constants)) <= len(set(graph.constants))


def test_a_form_is_dressed_with_signs_and_letters():
    graph = canonical(parse("p*exp(q*(x + r)**2)", ["x"]).graph)
    assert to_text(lettered(with_signs(graph, {"q", "r"}), taken={"b"})[0]) == "a*exp(-c*(x - d)**2)"


@pytest.mark.parametrize(
    ("plain", "contorted"),
    [
        ("a*x**2/(b + x**3)", "a/(b*x + 1/x**2)"),
        ("a*x*z + b*z**3", "a*z*(x + b*z**2)"),
        ("a*x/(b + x)", "a/(1 + b/x)"),
    ],
)
def test_the_plainer_way_to_write_a_form_is_the_smaller(plain, contorted):
    assert parse(plain, "xz").complexity < parse(contorted, "xz").complexity
