"""The catalogue, and laws by name."""

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.forms import parse
from wheeler.forms.jacobian import jacobian_at
from wheeler.models.requirement import Requirement
from wheeler.proposers.classics import classics, law_named

S, INHIBITOR = (each.ravel() for each in np.meshgrid(np.geomspace(0.2, 20, 8), [0, 1, 3]))


def constants(data, form, **options):
    return wheeler.fit(pd.DataFrame(data), form, jobs=1, **options).to_dict()["groups"]["data"]["constants"]


def test_every_law_answers_to_its_names_and_has_no_surplus_constant():
    rng = np.random.default_rng(0)
    for law in classics():
        form = parse(law.form, ("x", "z"))
        assert all(law_named(name) is law for name in (law.name, law.option, *law.also))
        assert set(law.positive) <= set(form.constants) and all(
            Requirement.read(t, form) for t in law.require
        )
        assert law.like is None or law_named(law.like).like is None
        draws = [np.tile(rng.uniform(0.3, 2, len(form.constants)), (40, 1)) for _ in range(12)]
        ranks = [np.linalg.matrix_rank(jacobian_at(form, rng.uniform(0.1, 3, (40, 2)), t)) for t in draws]
        assert max(ranks) == len(form.constants), law.name


@pytest.mark.parametrize("name", ["michaelis-menten", "Michaelis–Menten equation", "mm(S)"])
def test_a_law_is_fitted_by_name(name):
    assert constants({"S": S, "v": 7 * S / (2 + S)}, name) == pytest.approx({"Vmax": 7, "Km": 2})


def test_names_mean_what_they_say_on_a_falling_curve():
    found = constants({"dose": S, "y": 1 + 8 / (1 + (S / 3) ** 2)}, "4pl")
    assert found == pytest.approx({"Bottom": 1, "Top": 9, "EC50": 3, "n": -2})


def test_two_inputs_take_the_order_that_fits():
    data = {"I": INHIBITOR, "S": S, "v": 7 * S / (2 * (1 + INHIBITOR / 0.5) + S)}
    assert constants(data, "competitive-inhibition") == pytest.approx({"Vmax": 7, "Km": 2, "Ki": 0.5})
    with pytest.raises(wheeler.InputError, match="Choose with --inputs"):
        constants(data, "michaelis-menten")


def test_a_constant_gives_way_to_a_column_of_its_name():
    assert constants({"k": S, "A": 5 * np.exp(-0.3 * S)}, "exponential-decay") == pytest.approx(
        {"A_2": 5, "k_2": 0.3}
    )


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("michaelis-menton", "michaelis-menten"),
        ("gomperz", "gompertz"),
        ("power lw", "power-law"),
        ("dose-respons", "four-parameter-logistic"),
    ],
)
def test_an_unknown_name_is_never_a_constant(name, meant):
    with pytest.raises(wheeler.InputError, match=f"no law named .* Did you mean '{meant}'"):
        constants({"dose": S, "y": S}, name)


def test_short_formulas_are_still_formulas():
    data = {"x": S, "y": S - 2}
    assert constants(data, "x-offset") == pytest.approx({"offset": 2})
    assert constants(data, "mu") == pytest.approx({"mu": S.mean() - 2})


def test_laws_are_found_by_a_word():
    assert {"Langmuir", "BET"} <= {law.name for law in wheeler.laws("isotherm")}
    assert {law.field for law in wheeler.laws("Rheology")} == {"rheology"}
    with pytest.raises(wheeler.InputError, match="Did you mean 'langmuir'"):
        wheeler.laws("langmiur")


def test_a_search_takes_a_law_in_names_that_need_no_inequality(tmp_path):
    data = pd.DataFrame({"dose": S, "y": 1 + 8 / (1 + (S / 3) ** 2)})
    found = wheeler.search(data, form="4pl", proposers="none", jobs=1, out=tmp_path).constants
    assert found.iloc[0][["E0", "Emax", "EC50", "n"]].tolist() == pytest.approx([9, -8, 3, 2])
