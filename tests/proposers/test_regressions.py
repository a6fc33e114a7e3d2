"""The proposers that regress on the screen's rows, and the denoised rows themselves."""

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.data import read_table
from wheeler.data.selection import select
from wheeler.forms import Form, evaluate, parse
from wheeler.forms.graph import needless_spelling
from wheeler.models.sample import Sample
from wheeler.proposers.denoising import can_be_denoised, denoised, is_mostly_misfit
from wheeler.proposers.differences import in_differences
from wheeler.proposers.proposal import Parent
from wheeler.proposers.ratios import ratios, ratios_with_a_wave
from wheeler.proposers.space import Space
from wheeler.proposers.steps import bent
from wheeler.proposers.workbench import Workbench


def measured(formula, inputs, rows, noise, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(1, 4, (rows, len(inputs))), columns=list(inputs))
    clean = parse(formula, inputs).predict(table.to_numpy(), [])
    return table.assign(y=clean + noise * np.sqrt(np.mean(clean**2)) * rng.normal(size=rows))


def space_of(table):
    data = select(read_table(table), target="y", inputs=list(table.columns[:-1]), group_by=())
    return Space(data, Sample.of(data))


def parent_in(space, formula, inputs, **values):
    form = space.in_working_names(parse(formula, inputs))
    return Parent(form, {name: np.array([value]) for name, value in values.items()})


def clean_values(space, formula, inputs, X):
    return space.in_working_names(parse(formula, inputs)).predict(X, [])


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_denoised_rows_are_far_nearer_the_truth_even_under_a_wrong_guide(unit):
    law = f"{unit}*x*tanh(z/w)"
    table = measured(law, "xzw", 8000, 0.1)
    space = space_of(table)
    glimpse = denoised(space, [parent_in(space, "a*x*sqrt(z/w)", "xzw", a=0.7 * unit)])
    misses = glimpse.y - clean_values(space, law, "xzw", glimpse.X)
    assert len(glimpse.y) == 256 and glimpse.weights.sum() == pytest.approx(8000, rel=0.1)
    assert np.sqrt(np.average(misses**2, weights=glimpse.weights)) < 0.025 * np.sqrt(np.mean(table.y**2))


@pytest.mark.parametrize(("law", "noise"), [("x + sin(25*x*z)", 0.02), ("x*abs(z - 2)", 0)])
def test_rows_are_left_as_they_are_where_the_smooth_misses_more_than_noise(law, noise):
    space = space_of(measured(law, "xz", 8000, noise))
    assert denoised(space, [parent_in(space, "a*x", "xz", a=1)]) is None


@pytest.mark.parametrize(("formula", "is_misfit"), [("a*x*z", False), ("a*x*sqrt(z*w)", True)])
def test_misfit_is_told_from_noise_by_neighbouring_rows(formula, is_misfit):
    space = space_of(measured("x*z", "xzw", 3000, 0.1))
    assert is_mostly_misfit(space, parent_in(space, formula, "xzw", a=1)) == is_misfit


def test_only_large_groups_are_denoised():
    assert [can_be_denoised(space_of(measured("x", "x", rows, 0.1))) for rows in (600, 2000)] == [False, True]


@pytest.mark.parametrize(
    ("origin", "law", "inputs"),
    [
        (ratios, "5*x*z/(2 + x*w + 3*z**2)", "xzw"),
        (ratios, "(x*z + 2*w**2)/(x + 3*z)", "xzw"),
        (ratios, "x/sqrt(z**2 + 2*w*x)", "xzw"),
        (ratios_with_a_wave, "x*z/(3*z + x*cos(w)/2)", "xzw"),
    ],
)
def test_a_ratio_of_sums_is_among_the_first_few(origin, law, inputs):
    space = space_of(measured(law, inputs, 200, 0))
    bench = space.tool(Workbench)
    with np.errstate(all="ignore"):
        curves = [evaluate(graph, bench.columns | values) for graph, values in origin(space)]
    assert any(np.allclose(curve, bench.y, rtol=1e-7) for curve in curves)


def test_inputs_are_paired_by_their_difference_and_not_by_their_ratio():
    space = space_of(measured("u*exp(x - z)/w", "xzuw", 200, 0.01))
    paired = in_differences(parent_in(space, "a*u*exp(b*x - c*z)/w", "xzuw", a=1, b=1.05, c=0.97), space)
    meanings = {space.in_user_names(Form(each, space.inputs)).expression for each in paired.meanings.values()}
    assert meanings in ({"u", "w", "x - z"}, {"u", "w", "z - x"})
    assert in_differences(parent_in(space, "a*u*x/(w*z)", "xzuw", a=1), space) is None


def test_a_power_that_runs_off_becomes_an_exponential():
    space = space_of(measured("exp(-x/z)", "xz", 200, 0.01))
    bench, start = space.tool(Workbench), parent_in(space, "a*(1 + b*x/z)**c", "xz", a=1, b=0.01, c=-100)
    with np.errstate(all="ignore"):
        changes = list(bent(bench.fit(start.form.graph, start.values)))
    wanted = space.in_working_names(parse("a*exp(b*x/z)", "xz")).key
    assert wanted in [Form(graph, space.inputs).key for graph, _ in changes]


@pytest.mark.parametrize(("formula", "saved"), [("a*x**3 + 2", 0), ("x**2/z**2", 3), ("1 - exp(a*x)", 1)])
def test_squares_and_ones_are_cheap(formula, saved):
    assert needless_spelling(wheeler.forms.canonical(parse(formula, "xz").graph)) == saved


def test_a_law_that_a_few_noisy_rows_cannot_show_is_found_in_many(tmp_path):
    law = "(x*z + 2*w*u)/(z + 2*u)"
    result = wheeler.search(
        measured(law, "xzwu", 8000, 0.1), target="y", max_forms=4000, jobs=1, out=tmp_path
    )
    fresh = measured(law, "xzwu", 200, 0, seed=1)
    assert len(result.winner.constants) <= 3
    np.testing.assert_allclose(result.predict(fresh), fresh.y, rtol=0.01)
