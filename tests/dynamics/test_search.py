"""`search --over`, on systems that no benchmark has, in units that are not 1."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import wheeler
from wheeler.data.schema import Timing
from wheeler.errors import InputError
from wheeler.proposers.classics import classic_systems, law_named
from wheeler.proposers.rates.catalogue import placings
from wheeler.proposers.rates.constraints import Quadratic, Roles

OPTIONS = {"over": "hours", "group_by": "flask", "jobs": 1}


def course(rates, start, times):
    return solve_ivp(rates, times[[0, -1]], start, "LSODA", times, rtol=1e-9, atol=1e-9).y


@pytest.fixture(scope="module")
def flasks():
    """A turns into B where they meet, and B decays by pairs. They are measured at different, uneven times."""
    rng, frames = np.random.default_rng(0), []
    for flask, (k, d) in enumerate([(4e-5, 2e-5), (6e-5, 1e-5), (5e-5, 3e-5), (3e-5, 1.5e-5)]):
        times = np.append(0, np.sort(rng.uniform(0, 300, 59)))
        A, B = course(
            lambda t, s, k=k, d=d: [-k * s[0] * s[1], s[1] * (k * s[0] - d * s[1])], [900, 40], times
        )
        A, B = [A, B] + rng.normal(size=(2, 60)) * 4
        A[1::2], B[2::2] = np.nan, np.nan
        frames.append(pd.DataFrame({"flask": flask, "hours": times, "A": A, "B": B}))
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="module")
def found(flasks, tmp_path_factory):
    return wheeler.search(flasks, **OPTIONS, max_forms=4, out=tmp_path_factory.mktemp("flasks") / "run")


def test_a_constant_that_two_rates_have_in_common_is_found(found):
    winner = wheeler.best(found.run.path).to_dict()["winner"]
    assert winner["rates"] == {"A": "-a*A*B", "B": "a*A*B - b*B**2"} and winner["expression"] is None
    assert winner["groups"]["1"]["constants"] == pytest.approx({"a": 6e-5, "b": 1e-5}, rel=0.05)
    assert winner["groups"]["1"]["initial"] == pytest.approx({"A": 900, "B": 40}, rel=0.1)


def test_the_winner_predicts_and_is_exported(found):
    times = np.array([0, 400.0])
    [_, truth] = course(
        lambda t, s: [-6e-5 * s[0] * s[1], s[1] * (6e-5 * s[0] - 1e-5 * s[1])], [900, 40], times
    )
    predicted = wheeler.predict(found.run.path, pd.DataFrame({"flask": 1, "hours": times}))
    assert predicted["predicted_B"].to_numpy() == pytest.approx(truth, rel=0.1)
    assert "\n  B' = a*A*B - b*B**2\n" in found.to_text()
    assert found.plot("phase").axes and found.plot("front").axes
    assert "solve_ivp" in found.to_python() and "B' &= a" in found.to_latex()


def test_the_log_is_the_same_for_any_jobs(flasks, found, tmp_path):
    again = wheeler.search(flasks, **OPTIONS | {"jobs": 2}, max_forms=4, out=tmp_path / "run")
    assert again.run.log.path.read_bytes() == found.run.log.path.read_bytes()


def test_an_interrupted_search_is_whole_and_resumes(flasks, found, tmp_path):
    def interrupt(progress):
        if progress.tried > 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        wheeler.search(flasks, **OPTIONS, max_forms=4, out=tmp_path / "run", progress=interrupt)
    assert wheeler.best(tmp_path / "run").fitted.origin != "baseline"
    resumed = wheeler.search(flasks, resume=True, max_forms=3, out=tmp_path / "run")
    assert resumed.expression == found.expression


@pytest.mark.parametrize(
    "reply",
    [
        "Try this:\n```\ndA/dt = -k*A*B  # They meet.\ndB/dt = k*A*B - m*np.sqrt(B**2)\n```",
        "```python\ndef equation(A, B, hours, params):\n"
        "    met = params[0] * A * B\n    return np.array([-met, met - params[1] * np.sqrt(B**2)])\n```",
    ],
)
def test_a_reply_gives_rates_as_equations_or_as_code(flasks, reply, tmp_path):
    run = wheeler.search(flasks, **OPTIONS, proposers="none", out=tmp_path / "run").run.path
    assert "B' = 0" in (prompt := wheeler.prompt(run)) and '- A ("A"), from' in prompt
    fitted = wheeler.submit(run, reply, jobs=1).fitted
    assert len(fitted.constants) == 4 and wheeler.best(run).expression == fitted.expression
    with pytest.raises(InputError, match="must return the rates of A, B"):
        wheeler.submit(run, "def equation(A, B, hours, params):\n    return params[0] * A")


def test_doses_and_a_pump_drive_a_state(tmp_path):
    rng, times, frames = np.random.default_rng(1), np.arange(49.0), []
    for flask, k in enumerate([0.1, 0.15, 0.22]):
        pump, dose = 3.0 * ((times > 11) & (times < 24)), 50.0 * np.isin(times, [0, 36])
        level = [20 + dose[0]]
        for flow, amount in zip(pump, dose[1:], strict=False):
            level.append(2.5 * flow / k + (level[-1] - 2.5 * flow / k) * np.exp(-k) + amount)
        level += rng.normal(0, 0.3, len(times))
        frames.append(pd.DataFrame({"flask": flask, "hours": times, "pump": pump, "dose": dose, "C": level}))
    options = {"inputs": "pump", "dose": "dose:C", "max_forms": 3, "out": tmp_path / "run"}
    winner = wheeler.search(pd.concat(frames), **OPTIONS, **options).to_dict()["winner"]
    assert winner["rates"] == {"C": "a*pump - b*C"} and winner["shared"] == ["a"]
    assert winner["groups"]["2"]["constants"] == pytest.approx({"a": 2.5, "b": 0.22}, rel=0.02)


def test_a_classic_system_is_fitted_by_name_and_named_by_a_search(tmp_path):
    rng, times = np.random.default_rng(2), np.linspace(0, 40, 25)
    cells = [K / (1 + 49 * np.exp(-r * times)) + rng.normal(0, 3e5, 25) for r, K in [(0.2, 5e7), (0.3, 8e7)]]
    table = pd.DataFrame({"flask": np.repeat([0, 1], 25), "hours": np.tile(times, 2), "K": np.ravel(cells)})
    fitted = wheeler.fit(table, "logistic", **OPTIONS).to_dict()
    assert fitted["groups"]["1"]["constants"] == pytest.approx({"r": 0.3, "K_2": 8e7}, rel=0.03)
    assert wheeler.search(table, **OPTIONS, max_forms=8, out=tmp_path / "run").fitted.law == "logistic growth"


def test_every_classic_system_answers_to_its_names_and_can_be_placed():
    placed = set()
    for count, doses in [(1, ()), (1, (("mg", "depot"),)), (2, ()), (3, ()), (4, ())]:
        measured = {name: name for name in "xArK"[:count]}
        for draft in placings(Timing(measured, doses=doses), "t", {*measured, "t", "mg"}):
            assert {*draft.positive} <= {*draft.system.constants} and list(draft.system.measured) == [
                *measured
            ]
            placed.add(draft.law)
    for law in classic_systems():
        assert law.name in placed
        assert all(law_named(name, is_system=True) is law for name in (law.name, law.option, *law.also))


def test_foretold_constraints_are_those_of_least_squares():
    rng = np.random.default_rng(3)
    J, y = rng.normal(size=(3, 20, 4)), rng.normal(size=(3, 20))
    theta = rng.normal(size=(3, 4)) * 100  # Any point will do for a linear model.
    columns = np.concatenate([J, y[..., None] - J @ theta[..., None]], axis=2)
    roles = Roles.free(4).sharing(0).setting(2, -1.0, source=1).setting(3, 0.5)
    outcome = Quadratic(theta, columns.transpose(0, 2, 1) @ columns).under(roles)
    own = (np.eye(3)[:, None, :] * (J[..., 1] - J[..., 2])[..., None]).reshape(60, 3)
    best, [squares], *_ = np.linalg.lstsq(
        np.column_stack([J[..., 0].ravel(), own]), (y - J[..., 3] / 2).ravel()
    )
    assert outcome.nats == pytest.approx(squares / 2, rel=1e-2)
    expected = np.column_stack([best[[0, 0, 0]], best[1:], -best[1:], [0.5] * 3])
    assert outcome.theta == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "A,hours"}, "cannot both be measured"),
        ({"target": "A,B", "dose": "flask:C"}, "C, which is not measured"),
        ({"form": "A' = -k*A"}, "B is measured, and has no equation"),
        ({"form": "lotka-voltera"}, "Did you mean 'lotka-volterra'"),
        ({"form": "lorenz"}, "name the columns for x,y,z"),
        ({"over": None, "form": "lotka-volterra"}, "Name the time with --over"),
    ],
)
def test_bad_input_gets_its_remedy_and_leaves_no_folder(flasks, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        wheeler.search(flasks, **OPTIONS | options, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
