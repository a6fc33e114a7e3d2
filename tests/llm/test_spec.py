import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wheeler
from wheeler.llmsr.plain_loss import is_plain_mse
from wheeler.llmsr.scorer import SpecScore
from wheeler.llmsr.spec_file import SpecFile

PENDULUM = Path(__file__).parents[2] / "docs" / "examples" / "pendulum"
LAW = "a*sin(angle) + b*speed*abs(speed)"

NUMPY = '''"""Springs."""
import numpy as np
MAX_NPARAMS = 3
params = [1.0]*MAX_NPARAMS

@evaluate.run
def evaluate(data: dict) -> float:
    inputs, outputs = data["inputs"], data["outputs"]
    x, v = inputs[:, 0], inputs[:, 1]
    from scipy.optimize import minimize
    def loss(params):
        miss = equation(x, v, params) - outputs
        return np.mean(miss**2)
    wrapped = lambda params: loss(params)
    result = minimize(wrapped, [1.0]*MAX_NPARAMS, method="BFGS")
    if np.isnan(result.fun) or np.isinf(result.fun):
        return None
    return -result.fun

@equation.evolve
def equation(position: np.ndarray, speed: np.ndarray, params: np.ndarray) -> np.ndarray:
    """Position is in metres."""
    return params[0]*position + params[1]*speed
'''
TORCH = """import torch
MAX_NPARAMS = 3
START = [torch.nn.Parameter(torch.tensor(1.0)) for _ in range(MAX_NPARAMS)]

@evaluate.run
def evaluate(data):
    inputs, outputs = data["inputs"], data["outputs"]
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.params = torch.nn.ParameterList(START)
        def forward(self, x, v):
            return equation(x, v, self.params)
    net = Net()
    optimizer = torch.optim.Adam(net.parameters(), lr=0.1)
    for step in range(100):
        optimizer.zero_grad()
        loss = torch.mean((net(inputs[:, 0], inputs[:, 1]) - outputs) ** 2)
        loss.backward()
        optimizer.step()
    return -loss.item()

@equation.evolve
def equation(x: torch.Tensor, v: torch.Tensor, params) -> torch.Tensor:
    return params[0]*torch.pow(x, 3) + params[1]*v
"""
RIDGE = NUMPY.replace("np.mean(miss**2)", "np.mean(miss**2) + 5*np.sum(params**2)")


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "spec.txt").write_text(text)
        return tmp_path / "spec.txt"

    return write


@pytest.fixture
def search(springs, written, tmp_path, caplog):
    caplog.set_level(logging.INFO, "wheeler")
    defaults = {"group_by": "group", "proposers": "none", "jobs": 1, "out": tmp_path / "run"}
    return lambda text, **options: wheeler.search(springs, spec=text and written(text), **defaults | options)


def by_group(springs):
    return [(rows[["x", "v"]].to_numpy(), rows.y.to_numpy()) for _, rows in springs.groupby("group")]


@pytest.mark.parametrize(
    ("old", "new", "is_plain"),
    [
        ("", "", True),
        ("np.mean(miss**2)", "np.sum(miss*miss)/len(miss)", True),
        ("np.mean(miss**2)", "np.square(miss).mean()", True),
        ("BFGS", "Nelder-Mead", True),
        ("np.isinf(result.fun)", "np.isinf(result.fun).any() or np.any(np.isnan(result.x))", True),
        ("np.isinf(result.fun)", "np.any(result.x - 1e9)", False),
        ("miss**2", "np.abs(miss)", False),
        ("miss**2", "np.minimum(miss**2, 1e6)", False),
        ("miss**2", "(miss/outputs)**2", False),
        ("miss**2", "miss[:500]**2", False),
        ("np.mean(miss**2)", "np.sum(miss**2)", False),
        ("np.mean(miss**2)", "np.mean(miss**2) + 1e-12*params[0]**2", False),
        ("np.isinf(result.fun)", "result.x[0] < -100", False),
        ('"BFGS"', '"L-BFGS-B", bounds=[(-99, 99)]*3', False),
        ("equation(x, v, params)", "equation(v, x, params)", False),
        ("-result.fun", "result.fun", False),
    ],
)
def test_only_plain_mean_squared_error_is_taken_for_it(written, old, new, is_plain):
    assert is_plain_mse(SpecScore(SpecFile.read(written(NUMPY.replace(old, new))))) == is_plain


def test_a_plain_specification_runs_on_the_engine_within_its_limit(search, springs, caplog):
    result = search(NUMPY.replace("= 3", "= 2"), proposers=None, max_forms=300)
    assert "the fast engine takes over" in caplog.text
    first = result.run.log[1]
    errors = [np.linalg.lstsq(X, y)[1][0] / len(y) for X, y in by_group(springs)]
    assert (first.expression, first.origin) == ("a*x + b*v", "user")
    np.testing.assert_allclose(-first.scores, errors)
    assert max(len(each.constants) for each in result.run.log) == 2
    prompt = wheeler.prompt(result.run.path)
    assert all(
        part in prompt
        for part in ("Springs.", "in metres", "equation(position, speed, params)", "to params[1]")
    )


@pytest.mark.parametrize("later", ["", "\n    loss(np.zeros(3))"])
def test_a_changed_loss_scores_each_group_and_its_constants_are_logged(search, springs, later):
    first = search(RIDGE.replace('"BFGS")', f'"BFGS"){later}')).run.log[1]
    for (X, y), theta, score in zip(by_group(springs), first.theta, first.scores, strict=True):
        ridge = np.linalg.solve(X.T @ X / len(y) + 5 * np.eye(2), X.T @ y / len(y))
        np.testing.assert_allclose(theta, ridge, atol=1e-5)
        assert score == pytest.approx(-np.mean((X @ ridge - y) ** 2) - 5 * ridge @ ridge)


def test_a_changed_loss_is_not_credited_with_constants_that_it_cannot_hold(search, caplog):
    result = search(RIDGE, proposers="evolve", max_forms=12)
    assert result.to_dict()["pooled_score"] is None
    assert not any(each.shared for each in result.run.log)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_specification_must_be_named_again(search, written):
    run = search(RIDGE).run.path
    for attempt in (lambda: search(None, resume=True), lambda: wheeler.submit(run, "a*x**3")):
        with pytest.raises(wheeler.InputError, match="--spec"):
            attempt()
    with pytest.raises(wheeler.InputError, match="has changed"):
        wheeler.submit(run, "a*x**3", spec=written(RIDGE.replace("5*", "6*")))
    assert not wheeler.submit(run, "return params[0]*np.floor(position)", spec=written(RIDGE)).fitted.failures


def test_resuming_keeps_a_scorer_that_overruled_the_specification(search):
    search(RIDGE, scorer="mse", describe="Steel.")
    run = search(RIDGE, resume=True).run
    assert run.manifest.options.scorer.name == "mse"
    assert "Steel." in wheeler.prompt(run.path)


def test_a_plain_torch_specification_with_adam(search, springs, caplog):
    pytest.importorskip("torch")
    first = search(TORCH, optimizer="adam").run.log[1]
    assert "is plain mean squared error" in caplog.text
    exact = [np.linalg.lstsq(X ** [3, 1], y)[0] for X, y in by_group(springs)]
    np.testing.assert_allclose(first.theta, exact, rtol=1e-4)


def test_a_changed_torch_loss_trains_afresh_on_each_group(search, springs):
    torch = pytest.importorskip("torch")
    text = TORCH.replace("outputs) ** 2)", "outputs).abs())").replace("range(100)", "range(20)")
    first = search(text).run.log[1]
    for (X, y), score in zip(by_group(springs), first.scores, strict=True):
        scope = {}
        exec(text.replace("@evaluate.run", "").replace("@equation.evolve", ""), scope)
        assert score == pytest.approx(
            scope["evaluate"]({"inputs": torch.tensor(X), "outputs": torch.tensor(y)})
        )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("def f(:", {}, "is not Python"),
        (NUMPY.replace("@evaluate.run", ""), {}, "@evaluate.run"),
        (NUMPY.replace("= 3", "= 5000"), {}, "MAX_NPARAMS"),
        (NUMPY.replace("speed: np.ndarray, ", ""), {}, "--inputs"),
        (NUMPY.replace('"outputs"', '"output"'), {}, r"spec\.txt, line 8, in evaluate: KeyError"),
        (RIDGE, {"optimizer": "adam"}, "fits the constants itself"),
    ],
    ids=range(6),
)
def test_a_bad_specification_is_refused(search, text, options, message):
    with pytest.raises(wheeler.InputError, match=message):
        search(text, **options)


def test_an_input_may_be_grouped_by_as_well(springs, written, tmp_path):
    data = springs.assign(v=springs.group.str[1].astype(float)).drop(columns="group")
    result = wheeler.search(
        data, spec=written(NUMPY), group_by="v", proposers="none", jobs=1, out=tmp_path / "run"
    )
    assert (len(result.dataset), result.dataset.inputs) == (3, ("x", "v"))


def test_test_files_are_reported_and_steer_nothing(tmp_path, caplog):
    def search(folder, out):
        options = {"group_by": "bob", "form": LAW, "max_forms": 100, "jobs": 1, "out": tmp_path / out}
        return wheeler.search(folder, spec=PENDULUM / "spec.txt", **options)

    result = search(PENDULUM, "first")
    for name in ("test_id", "test_ood"):
        rows = pd.read_csv(PENDULUM / f"{name}.csv")
        error = np.mean((result.predict(rows) - rows.acceleration) ** 2) / np.var(rows.acceleration)
        assert result.to_dict()["tests"][name] == pytest.approx(error)

    other = shutil.copytree(PENDULUM, tmp_path / "other")
    rows.assign(acceleration=rows.speed, bob=rows.bob.replace("cork", "lead")).to_csv(other / "test_ood.csv")
    changed = search(other, "second")
    assert changed.run.log.path.read_bytes() == result.run.log.path.read_bytes()
    assert changed.to_dict()["tests"]["test_ood"] > 1
    assert "no constants for 1 of the 4 groups of test_ood.csv" in caplog.text
