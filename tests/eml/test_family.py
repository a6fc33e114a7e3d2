import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

import wheeler
from wheeler.eml.family import MAX_FORMS, forms
from wheeler.forms import evaluate, parse
from wheeler.forms.graph import input_names

INPUTS = [("x",), ("x", "y"), ("a", "b", "t")]
LAWS = [  # As usually written, typical constants, and as the family has it.
    ("a*exp(-k*x)", [3, 0.7], "a*exp(b*x)"),
    ("a*x**n", [2, 1.6], "a*x**b"),
    ("v*x/(k + x)", [5, 0.8], "a*x/(b + x)"),
    ("a*exp(-b*exp(-k*x))", [4, 2.5, 1.2], "a*exp(b*exp(c*x))"),
    ("a/(1 + exp(-k*(x - m)))", [3, 1.5, 2], "a/(b + exp(c*x))"),
]


def jacobian(form, X, theta):
    """By complex steps, which are exact to rounding."""
    steps = theta + 1e-30j * np.eye(len(theta))
    columns = dict(zip(form.inputs, X.T, strict=True))
    values = [evaluate(form.graph, columns | dict(zip(form.constants, step, strict=True))) for step in steps]
    return np.array(values).imag.T * 1e30


def has_full_rank(form):
    """Redundancy shows at every theta, so one theta with a well-conditioned Jacobian rules it out."""
    rng = np.random.default_rng(0)
    for _ in range(20):
        X = rng.uniform(0.1, 4, (60, len(form.inputs))) ** rng.integers(1, 4)
        theta = rng.uniform(0.1, 1.5, len(form.constants))
        X = X[np.abs(form.predict(X, theta)) < 1e4]
        if len(X) > 2 * len(theta):
            J = jacobian(form, X, theta)
            if np.linalg.matrix_rank(J / np.linalg.norm(J, axis=0), rtol=1e-8) == len(theta):
                return True
    return False


@pytest.mark.parametrize("text", ["a*exp(b*x + c)", "a + b*log(c*x + d)", "a/(b + c*x)", "a*(b*x)**c"])
def test_the_rank_check_catches_a_redundant_constant(text):
    assert not has_full_rank(parse(text, inputs=("x",)))


@pytest.mark.parametrize("inputs", INPUTS)
def test_no_member_has_a_redundant_constant(inputs):
    assert [str(form) for form in forms(inputs) if not has_full_rank(form)] == []


@pytest.mark.parametrize("inputs", [*INPUTS, tuple(f"v{index}" for index in range(40))])
def test_members_are_distinct_bounded_and_smallest_first(inputs):
    members = list(forms(inputs))
    assert len({form.key for form in members}) == len(members) == MAX_FORMS
    assert [form.complexity for form in members] == sorted(form.complexity for form in members)
    assert set().union(*(input_names(form.graph) for form in members)) == set(inputs)
    for form in members:
        assert parse(form.expression, inputs).key == form.key


def reproduces(form, X, y):
    def residuals(theta):
        return np.nan_to_num(form.predict(X, theta) - y, nan=1e6).clip(-1e6, 1e6)

    starts = ([1.0, sign, -1.0][: len(form.constants)] for sign in (1, -1))
    return any(least_squares(residuals, start, method="lm", max_nfev=100).cost < 1e-18 for start in starts)


@pytest.mark.parametrize(("law", "theta", "_"), LAWS)
def test_a_known_law_is_a_member_with_no_surplus_constant(law, theta, _):
    X = np.linspace(0.2, 5, 25)[:, None]
    y = parse(law, inputs=("x",)).predict(X, theta)
    assert any(reproduces(form, X, y) for form in forms(["x"]) if len(form.constants) == len(theta))


@pytest.mark.parametrize("inputs", [("x", "y"), ("x", "y", "z")])
def test_members_combine_inputs(inputs):
    keys = {form.key for form in forms(inputs)}
    for law in (
        "a*exp(b*x) + c*log(y)",
        "a*exp(b*y) + c*log(x)",
        "a*x**b*exp(c*y)",
        "a*y/(b + y)",
        "a*x + b*y",
    ):
        assert parse(law, inputs).key in keys


@pytest.mark.parametrize(("law", "theta", "member"), LAWS)
def test_the_proposer_alone_recovers_a_law_from_noisy_groups(law, theta, member, tmp_path):
    rng, x = np.random.default_rng(0), np.linspace(0.2, 5, 25)
    groups = []
    for label in range(10):
        y = parse(law, ("x",)).predict(x[:, None], theta * rng.uniform(0.6, 1.5, len(theta)))
        groups.append(pd.DataFrame({"group": label, "x": x, "y": rng.normal(y, 0.01 * y.std())}))
    result = wheeler.search(
        pd.concat(groups), target="y", group_by="group", proposers="eml", max_forms=600, jobs=1, out=tmp_path
    )
    winner = result.to_dict()["winner"]
    assert parse(winner["expression"], ("x",)).key == parse(member, ("x",)).key
    assert winner["origin"].startswith("eml")
