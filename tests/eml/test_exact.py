import itertools

import numpy as np
import pytest

from wheeler.eml.enumeration import PROBES, Trees
from wheeler.eml.exact import agree, find
from wheeler.errors import InputError, WheelerError
from wheeler.forms import OPERATORS, parse
from wheeler.forms.operators import FUNCTIONS

X = np.linspace(0.5, 2, 301)[:, None]


def form(text):
    return parse(text, inputs=("x",))


@pytest.mark.parametrize(
    ("target", "leaves"),
    [
        ("x", 1),
        ("1", 1),
        ("exp(x)", 2),
        ("0", 4),
        ("ln(x)", 4),
        ("x - 1", 6),
        ("1/x", 9),
        ("-x", 9),
        ("x^2", 9),
        ("2*x", 10),
        ("2*x + 1", 15),
        ("x^2 + 1", 16),
    ],
)
def test_known_targets_get_trees_of_the_known_size(target, leaves):
    result = find(target)
    assert result.leaves == leaves == result.tree.count("eml") + 1
    assert set(result.tree) <= set("eml(x, 1)")
    np.testing.assert_allclose(form(result.tree).predict(X, ()), form(target).predict(X, ()), atol=1e-9)


def moderate_trees(leaves):
    """The values of all trees, by brute force, that pass through nothing large enough to swamp a term."""
    if leaves == 1:
        return [PROBES, np.ones_like(PROBES)]
    return [
        np.exp(left) - np.log(right)
        for size in range(1, leaves)
        for left, right in itertools.product(moderate_trees(size), moderate_trees(leaves - size))
        if np.abs(left).max() < 3 and right.min() > 0.01
    ]


def test_searching_from_the_root_misses_no_tree():
    trees, goals = Trees(table_leaves=2), moderate_trees(6)
    assert len(goals) > 200
    for goal in goals:
        goal[np.abs(goal) < 1e-12] = 0
        tree = next(tree for leaves in range(1, 7) for tree in trees.matching(goal, leaves))
        np.testing.assert_allclose(form(tree).predict(PROBES[:, None], ()), goal, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(("target", "limit"), [("sin(x)", 12), ("x^2", 8), ("x + 1e-13", 3)])
def test_there_is_no_tree_within_the_limit(target, limit):
    assert find(target, limit).tree is None


def test_a_target_too_close_to_a_tree_stops_the_search():
    with pytest.raises(WheelerError, match="shares nine digits with x "):
        find("x + 1e-13")


def test_the_check_sees_what_float64_cannot():
    assert agree(form("eml(x, 1)"), form("exp(x)"))
    assert not agree(form("eml(x, 1)"), form("exp(x) + 1e-300"))
    assert agree(form("x/10 + cos(pi)"), form("0.1*x - 1"))


def test_the_check_refuses_a_tree_that_leaves_the_reals():
    assert not agree(form("exp(log(-x))"), form("-x"))
    assert not agree(form("exp(log(exp(log(x)) - x))"), form("0"))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_has_a_precise_counterpart(name):
    target = form(f"{name}({', '.join(['1/(2 + x*x)', '1 + (x < 1)', '2'][: OPERATORS[name].arity])})")
    assert agree(target, target)
    assert not agree(target, form(f"{target} + 1e-200"))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("a*x", "has 'a'"),
        ("e*x", r"exp\(1\)"),
        ("log(x - 1)", "not finite at x = 0.5"),
        ("x +", "Cannot read"),
    ],
)
def test_bad_targets_are_refused(target, message):
    with pytest.raises(InputError, match=message):
        find(target)
