"""`fit --over`, from the table to what is reported and stored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import wheeler
from wheeler.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
PREDATION = "prey' = a*prey - b*prey*predator; predator' = c*prey*predator - d*predator"
ORAL = "gut' = -ka*gut; A' = ka*gut - CL/V*A; conc = A/V; gut(0) = Dose"
BOLUS = "A' = -CL/V*A; conc = A/V"
TRUTH = {"a": 1e-3, "b": 5e-4, "c": 3e-10, "d": 1.2e-3}  # Time is in seconds, and there are millions of prey.


def cycles(times, start, a, b, c, d):
    def rates(t, s):
        return [a * s[0] - b * s[0] * s[1], c * s[0] * s[1] - d * s[1]]

    return solve_ivp(rates, times[[0, -1]], start, "LSODA", times, rtol=1e-10, atol=1e-12).y


@pytest.fixture(scope="module")
def ponds():
    """Uneven times, empty cells, and each column with its own noise."""
    rng, frames = np.random.default_rng(0), []
    for pond in range(4):
        times = np.append(0, np.sort(rng.uniform(0, 2e4, 49)))
        prey, predator = cycles(times, [(2 + pond) * 1e6, 1], **TRUTH) + rng.normal(size=(2, 50)) * [
            [2e4],
            [0.1],
        ]
        frames.append(pd.DataFrame({"pond": pond, "time": times, "prey": prey, "predator": predator}))
    table = pd.concat(frames, ignore_index=True)
    return table.assign(predator=table.predator.mask(table.index % 3 == 1))


@pytest.fixture(scope="module")
def kept(ponds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ponds") / "run"
    return wheeler.fit(
        ponds, PREDATION, over="time", group_by="pond", derive="ratio = a/b", out=folder
    ), folder


@pytest.fixture(scope="module")
def theophylline():
    return pd.read_csv(EXAMPLES / "theophylline.csv")


@pytest.fixture(scope="module")
def infants():
    options = {"over": "time", "group_by": "Subject", "dose": "dose:A", "scorer": "mse"}
    return lambda **more: wheeler.fit(EXAMPLES / "phenobarbital.csv", BOLUS, **options, **more)


def test_constants_and_starts_are_found_in_any_units_with_honest_errors(kept):
    document = kept[0].to_dict()
    assert document["expression"] is None and document["constants"] == [*"abcd"]
    assert document["rates"]["prey"] == "a*prey - b*prey*predator"
    scores = []
    for pond, group in document["groups"].items():
        scores += [(group["constants"][name] - true) / group["errors"][name] for name, true in TRUTH.items()]
        scores += [(group["initial"]["prey"] - (2 + int(pond)) * 1e6) / group["errors"]["prey(0)"]]
        assert group["derived"]["ratio"] == pytest.approx(2, rel=0.05)
    assert 0.5 < np.std(scores) < 1.5 and np.abs(scores).max() < 3.5
    prey, predator = (each["size"] * each["spread"] for each in document["noise"]["series"])
    assert prey / predator == pytest.approx(2e4 / 0.1, rel=0.2)


def test_the_order_of_rows_has_no_say(ponds, kept):
    backwards = wheeler.fit(ponds[::-1], PREDATION, over="time", group_by="pond")
    assert backwards.fitted.theta[::-1] == pytest.approx(kept[0].fitted.theta, rel=1e-6)


def test_shared_constants_have_one_value_and_smaller_errors(ponds, kept):
    joint = wheeler.fit(ponds, PREDATION, over="time", group_by="pond", shared="a,b,c,d").fitted
    assert (joint.theta[:, :4] == joint.theta[0, :4]).all()
    assert (np.abs(joint.theta[0, :4] - list(TRUTH.values())) < 3 * joint.errors[0, :4]).all()
    assert (joint.errors[0, :4] < kept[0].fitted.errors[:, :4].min(axis=0)).all()


def test_a_state_that_is_never_measured_is_reconstructed(ponds):
    text = "prey' = a*prey - prey*hidden; hidden' = c*prey*hidden - d*hidden; hidden(0) = h"
    found = wheeler.fit(ponds.drop(columns="predator"), text, over="time", group_by="pond").constants
    assert (np.abs(found.d - TRUTH["d"]) < 4 * found.d_error).all() and (found.r2 > 0.99).all()


def test_chaos_is_followed():
    times, noise = np.linspace(0, 8, 120), np.random.default_rng(1).normal(0, 0.1, (3, 120))

    def lorenz(t, s):
        return [10 * (s[1] - s[0]), 28 * s[0] - s[1] - s[0] * s[2], s[0] * s[1] - 8 / 3 * s[2]]

    x, y, z = solve_ivp(lorenz, (0, 8), [2, 8, 12], "DOP853", times, rtol=1e-10, atol=1e-10).y + noise
    text = "x' = s*(y - x); y' = r*x - y - x*z; z' = x*y - b*z"
    fitted = wheeler.fit(
        pd.DataFrame({"t": times, "x": x, "y": y, "z": z}), text, over="t", scorer="mse"
    ).fitted
    assert (
        fitted.theta[0, :3] == pytest.approx([10, 28, 8 / 3], rel=0.01)
        and fitted.overall["residual_sd"] < 0.11
    )


@pytest.mark.parametrize("options", [{"intervals": True}, {"shared": "ka", "test": "CL"}, {"scorer": "cv"}])
def test_a_system_gives_what_its_closed_form_does(theophylline, options):
    table, options = (
        theophylline[theophylline.Subject <= 3],
        {"group_by": "Subject", "scorer": "mse"} | options,
    )
    formula = "Dose*ka/(V*ka - CL)*(exp(-CL/V*Time) - exp(-ka*Time))"
    expected = wheeler.fit(table, formula, require="ka > CL/V", **options).to_dict()
    found = wheeler.fit(table, ORAL, over="Time", **options).to_dict()
    for label, group in found["groups"].items():
        for key in ("constants", "errors", "score"):
            assert group[key] == pytest.approx(expected["groups"][label][key], rel=2e-3)
        for name, ends in group.get("intervals", {}).items():
            assert ends == pytest.approx(expected["groups"][label]["intervals"][name], rel=1e-2)
    if "test" in options:
        assert found["differences"]["CL"]["p"] == pytest.approx(expected["differences"]["CL"]["p"], rel=0.05)


def test_a_requirement_chooses_the_other_branch_or_holds_on_its_limit(theophylline):
    table = theophylline[theophylline.Subject <= 2]
    plain, flipped, pressed = (
        wheeler.fit(table, ORAL, over="Time", group_by="Subject", scorer="mse", require=require).constants
        for require in ((), "ka < CL/V", "CL > 0.03")
    )
    assert flipped.ka.tolist() == pytest.approx((plain.CL / plain.V).tolist(), rel=1e-3)
    assert pressed.CL.tolist() == pytest.approx([0.03, plain.CL.iloc[1]], rel=1e-3)


def test_rival_systems_are_compared(theophylline):
    rivals = [ORAL, ORAL.replace("-ka*gut", "-ka*gut - loss*gut^2"), ORAL.replace("ka", "CL/V")]
    table = theophylline[theophylline.Subject == 1]
    result = wheeler.compare(table, rivals, over="Time", scorer="mse")
    assert result.to_dict()["forms"][2]["weight"] < 0.01 and "gut' =" in result.to_text()


def test_phenobarbital_agrees_with_nlme(infants):
    """The values are nlme's, with pdDiag and with pdSymm."""
    for uncorrelated, logs, spreads in (
        (True, [-5.093, 0.343], [0.44, 0.45]),
        (False, [-4.993, 0.332], [0.49, 0.39]),
    ):
        population = infants(population=True, uncorrelated=uncorrelated).to_dict()["population"].values()
        assert np.log([each["typical"] for each in population]) == pytest.approx(logs, abs=0.01)
        assert [each["spread"] for each in population] == pytest.approx(spreads, abs=0.015)


def test_weight_scales_clearance_and_volume_and_a_new_infant_is_forecast(infants):
    result = infants(covariates="Wt")
    assert [each["value"] for each in result.to_dict()["effects"]] == pytest.approx([1.11, 0.92], abs=0.02)
    table = pd.read_csv(EXAMPLES / "phenobarbital.csv").query("Subject == 9")
    again = result.predict(table.assign(Subject="new"), refit=True, band="confidence")
    assert again.predicted.tolist() == pytest.approx(result.predict(table).tolist(), rel=1e-2)


def test_predictions_follow_new_times_and_new_doses(infants):
    result = infants(shared="CL,V")
    clearance, volume = result.fitted.theta[0]
    left = np.exp(-clearance / volume * np.array([12.0, 24.0]))
    new = pd.DataFrame({"Subject": 1, "time": [0, 12, 24], "dose": [10, 5, None]})
    assert result.predict(new).tolist() == pytest.approx(
        np.array([10, 10 * left[0] + 5, left @ [5, 10]]) / volume
    )
    assert result.predict(new[1:2].drop(columns="dose")).tolist() == pytest.approx([25 * left[0] / volume])
    with pytest.raises(InputError, match="begins at time = 0"):
        result.predict(new.assign(time=[-1, 0, 1]))


def test_a_stored_system_predicts_from_its_own_starts_or_from_new_ones(ponds, kept):
    result, stored = kept[0], wheeler.best(kept[1])
    assert stored.to_dict()["winner"] == json.loads(result.to_json()) == result.to_dict()
    assert stored.to_text() == result.to_text()
    group, times = result.to_dict()["groups"]["2"], np.array([0, 5e3, 3e4])
    new = pd.DataFrame({"pond": 2, "time": times})
    expected = cycles(times, list(group["initial"].values()), **group["constants"])
    assert pytest.approx(expected, rel=1e-6) == stored.predict(new).to_numpy().T
    restarted = stored.predict(new.assign(time=times - 7, prey=[1e6, None, None], predator=[3, None, None]))
    assert pytest.approx(cycles(times, [1e6, 3], **group["constants"]), rel=1e-6) == restarted.to_numpy().T
    bands = stored.predict(ponds, band="prediction")
    assert bands.filter(like="predicted").equals(result.predict())
    assert 0.9 < ponds.prey.between(bands.lower_prey, bands.upper_prey).mean() < 0.995


def test_exports_hold_the_same_system(kept, infants):
    result, module = kept[0], {}
    exec(result.to_python(), module)
    expected = result.predict(pd.DataFrame({"pond": 1, "time": [0, 1e4]}))
    assert module["predict"]([0, 1e4], 1)["prey"] == pytest.approx(
        expected.predicted_prey.to_numpy(), rel=1e-6
    )
    assert r"\mathrm{prey}' &= a \, \mathrm{prey} - b" in result.to_latex()
    assert str(result.to_sympy()[0].lhs) == "Derivative(prey(time), time)"

    dosed = infants(shared="CL,V")
    exec(dosed.to_python(), module)
    expected = dosed.predict(pd.DataFrame({"Subject": 1, "time": [2, 12.5, 100]}))
    assert module["predict"]([2, 12.5, 100], 1) == pytest.approx(expected.to_numpy(), rel=1e-6)


def test_the_phase_plane_has_each_groups_path(kept):
    [panel] = kept[0].plot("phase").axes
    paths = [line.get_xydata() for line in panel.lines if line.get_linestyle() == "-"]
    assert np.array([path[0] for path in paths]) == pytest.approx(kept[0].fitted.theta[:, 4:])


DECAY = pd.DataFrame(
    {"g": [*"aaaaab"], "t": [0, 1, 1, 2, 3, 5], "x": [8, 4, 4, 2, 1, 7], "u": [1, 2, 2, 4, 7, 1]}
)


def test_repeated_times_are_replicates_and_a_group_of_one_row_is_flagged():
    result = wheeler.fit(DECAY, "dx/dt = -k*x", over="t", group_by="g")
    groups = result.to_dict()["groups"]
    assert groups["a"]["constants"]["k"] == pytest.approx(np.log(2)) and not result.fitted.misses
    assert groups["b"]["initial"] == {"x": 7} and "k undetermined" in groups["b"]["flags"]


def test_a_group_with_no_finite_solution_fails_alone():
    table = DECAY.assign(x=[8, 4, 4, 2, 1, -7])
    groups = wheeler.fit(table, "x' = -k*x; x(0) = sqrt(3 - t)*c", over="t", group_by="g").to_dict()["groups"]
    assert groups["a"]["failure"] is None and "not finite" in groups["b"]["failure"]


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ("x' = -k*x*u", {}, "'u' changes over time, and has no rate"),
        ("x' = -k*x; y(0) = 1", {}, "y has a start and no rate"),
        ("gut' = -k*gut; x = A/V", {}, "uses no state"),
        ("x' = -k*x", {"target": "x,u"}, "u is measured, and has no equation"),
        ("X1' = -k*X1", {}, "Nothing is measured"),
        ("x' = -k*x", {"dose": "u:gut"}, "gut, which is no state"),
        ("x' = -k*x", {"dose": "u"}, "Write COLUMN:STATE"),
        ("x' = -k*x; x' = 1", {}, "two equations for x"),
        ("x'' = -k*x", {}, "as two rates"),
        ("a*exp(-k*t)", {}, "names no classic system"),
        ("x' = -k*x; t' = 1", {}, "t is the time"),
        ("x' = -k*x", {"over": None}, "Name the time with --over"),
        ("x' = -k*x", {"scorer": "shape"}, "shape scorer"),
    ],
)
def test_bad_input_gets_its_remedy(form, options, message):
    with pytest.raises(InputError, match=message):
        wheeler.fit(DECAY, form, **{"over": "t", "group_by": "g"} | options)
