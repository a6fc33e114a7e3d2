"""Each systematic proposer by itself, on a law that random changes seldom reach."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.fitting.effort import GLANCE
from wheeler.fitting.problem import Pass
from wheeler.fitting.rows import Rows
from wheeler.fitting.splicing import Spliced, stacked
from wheeler.fitting.tape import SLOT
from wheeler.forms import Form, canonical, parse
from wheeler.forms.graph import evaluate, substitute, variable
from wheeler.forms.units import count_hidden_numbers
from wheeler.models.sample import Sample
from wheeler.proposers import origins, steps
from wheeler.proposers.enumeration import neighbours, small_hosts
from wheeler.proposers.pieces import SHAPES, template
from wheeler.proposers.pinning import with_loose_numbers_freed
from wheeler.proposers.proposal import Parent, derived
from wheeler.proposers.protocol import Context
from wheeler.proposers.pursuit import Pursuit
from wheeler.proposers.reduce import reductions
from wheeler.proposers.relations import relations
from wheeler.proposers.space import Space
from wheeler.proposers.spelling import cheapest


@pytest.fixture
def search(tmp_path_factory):
    def run(table, **options):
        return wheeler.search(table, target="y", jobs=1, out=tmp_path_factory.mktemp("run"), **options)

    return run


@pytest.fixture
def context_of(search):
    def make(table):
        data, done = search(table, group_by="group", proposers="none").run.dataset, set()
        return Context(
            Space(data, Sample.of(data)), 0, lambda work: not (work in done or done.add(work)), len
        )

    return make


def key(formula):
    return parse(formula, "uvwxz").key


def first_of(pursuit, context):
    return context.space.in_user_names(pursuit(context)[0].form).key


@pytest.mark.parametrize(
    "law",
    ["a*u**3*v/(w**2*sqrt(x))", "a*u*v**2*tanh(b*w*u/(x*z))", "a*u**2/(1 + b*v*w/x**2)**2"],
)
def test_products_of_many_inputs_are_found_from_logarithms(grouped, context_of, law):
    inputs = dict.fromkeys("uvwxz", (1, 4)) | {"v": (-3e-9, 3e-9) if "tanh" in law else (1, 4)}
    table = grouped(law, inputs, {"a": (2, 3), "b": (0.5, 1)}, groups=1, rows=300, noise=0.002)
    assert first_of(Pursuit(origins.products, steps.ANY), context_of(table)) == key(law)


def test_a_sum_of_unusual_terms_is_found_where_inputs_move_together(context_of):
    x = np.linspace(0, 20, 400)
    z = 1 + 9 * x / (4 + x)
    table = pd.DataFrame({"group": 1, "x": x, "z": z, "y": 0.3 * z**2 - 2 * z * np.cos(1.7 * x) + 5 * z**0.7})
    context = context_of(table)
    found = {first_of(Pursuit(partial(origins.series, rank), steps.SERIES), context) for rank in (0, 1)}
    assert key("a*z**2 + b*z*cos(c*x) + d*z**f") in found


@pytest.mark.parametrize("law", ["4*a/b", "-a*b**2", "a/(3*b)", "a - b"])
def test_a_relation_among_the_groups_constants_is_found(law):
    rng = np.random.default_rng(0)
    values = dict(zip("abd", rng.uniform([[3], [1], [1]], [[6], [2], [2]], (3, 15)), strict=True))
    values["c"] = evaluate(parse(law).graph, values)
    theta = np.column_stack(list(values.values())) * rng.normal(1, 0.003, (15, 4))
    found = [change["c"] for change in relations(tuple(values), theta, 0.003 * abs(theta)) if "c" in change]
    assert any(np.allclose(evaluate(each, values), values["c"]) for each in found)


def test_constants_that_vary_independently_have_no_relation():
    theta = np.random.default_rng(0).uniform(1, 2, (15, 4))
    assert not list(relations(tuple("abcd"), theta, 0.01 * theta))


@pytest.mark.parametrize(
    ("formula", "plainest"),
    [
        ("a*x*z*(1 + b*u/(x*z))/v", "a*(x*z + b*u)/v"),
        ("a*sqrt(x)*sqrt(z)*sqrt(1 + b*u/(x*z))", "a*sqrt(x*z + b*u)"),
        ("a*x*exp(b*z) + c*x*u", "x*(a*exp(b*z) + c*u)"),
    ],
)
def test_the_cheapest_spelling_draws_the_same_curve(formula, plainest):
    graph, columns = (
        canonical(parse(formula, "uvxz").graph),
        dict(zip("uvxz", (1.1, 1.7, 2.3, 2.9), strict=True)),
    )
    values = {name: np.array([0.5 + index]) for index, name in enumerate(graph.constants)}
    cheap, starts = cheapest(graph, values)
    assert Form(cheap, ()).complexity <= parse(plainest, "uvxz").complexity < Form(graph, ()).complexity
    assert evaluate(cheap, columns | starts) == pytest.approx(evaluate(graph, columns | values))


def test_small_forms_hide_no_units():
    for graph, _, pieces in small_hosts("x")[::3]:
        for piece in pieces[::4]:
            form = derived(substitute(graph, {SLOT: piece}), {}, ("x",), "evolve", None).form
            assert not count_hidden_numbers(form.graph)


@pytest.mark.parametrize("law", ["a*x**c*exp(-b*x)", "a*x*exp(-b*x) + c/(d + x)", "a*x*tanh(b*x)"])
def test_a_forms_neighbours_need_no_luck(grouped, context_of, law):
    constants = {"a": (2, 3), "b": (0.5, 0.8), "c": (1.4, 1.9), "d": (0.5, 1)}
    context = context_of(grouped(law, {"x": (0.1, 8)}, constants, groups=8, rows=40, noise=0.002))
    form = context.space.in_working_names(parse("a*x*exp(b*x)", "x"))
    proposals = neighbours(Parent(form, {"a": np.full(8, 2.5), "b": np.full(8, -0.6)}), None, context)
    assert key(law) in {context.space.in_user_names(proposal.form).key for proposal in proposals}


@pytest.mark.parametrize("host", ["a*s + b", "a*x/(1 + b*s**2)", "a*sin(b*z + c)*s**2 + d*s"])
def test_a_spliced_tape_fits_as_the_form_itself_does(host):
    X = np.random.default_rng(0).uniform(0.5, 2, (40, 2))
    graph = substitute(parse(host, "sxz").graph, {"s": variable(SLOT)})
    pieces = tuple(template(text, "piece") for text in (*SHAPES, "x*z", "z"))
    for stack in stacked(pieces, ("x", "z")):
        spliced = Spliced(graph, stack, ("x", "z"))
        for index, piece in enumerate(stack.nodes):
            form = Form(
                substitute(graph, {SLOT: piece}), ("x", "z"), order=(*spliced.names, *piece.constants)
            )
            truth = 0.6 + np.arange(spliced.size) / 10
            y = form.predict(X, truth)
            if np.isfinite(y).all() and y.any():
                rows = Rows.of(Sample.single(X, y))
                _, [[loss]] = spliced.fit(
                    [index], rows, Pass(tolerance=1e-12), 1.01 * truth[None, None], GLANCE
                )
                assert loss < 1e-9 * (y**2).sum(), form


@pytest.mark.parametrize(("noise", "is_pinned"), [(0.01, True), (0.5, False)])
def test_a_hidden_number_stays_only_if_the_data_pins_it(grouped, context_of, noise, is_pinned):
    table = grouped("a*exp(-x)", {"x": (0, 4)}, {"a": (2, 2)}, groups=1, rows=30, noise=noise)
    space = context_of(table).space
    free = with_loose_numbers_freed(space.in_working_names(parse("a*exp(-x)", "x")), np.array([[2.0]]), space)
    assert free is None if is_pinned else space.in_user_names(free.form).key == key("a*exp(b*x)")


def test_a_law_whose_constants_are_tied_by_a_relation_is_no_longer_a_listed_one(search, grouped, context_of):
    table = grouped("a*exp(-3*x/a)", {"x": (0, 4)}, {"a": (2, 6)}, noise=0.002)
    fitted = search(table, group_by="group", proposers="none", form="a*exp(-b*x)").winner
    context = context_of(table)
    form = context.space.in_working_names(fitted.form(("x",)))
    proposals = reductions(Parent(form, dict(zip("ab", fitted.theta.T, strict=True))), fitted, context)
    by_key = {context.space.in_user_names(proposal.form).key: proposal.origin for proposal in proposals}
    assert by_key[key("a*exp(-3*x/a)")] == "evolve+reduce" and by_key[key("a")] == "user+reduce"
