import math

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from tests.eml import reference  # noqa: E402
from wheeler.eml import experiment  # noqa: E402
from wheeler.errors import InputError  # noqa: E402
from wheeler.forms import parse  # noqa: E402

Y = 2 * reference.X + 1


@pytest.fixture(scope="module")
def sweep():
    return experiment.sweep("2*x + 1", iterations=30)


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 6])
def test_batched_loss_and_gradient_agree_with_the_recursive_reference(depth):
    logits = torch.stack([experiment.initial_logits(depth, seed) for seed in range(10)]).requires_grad_()
    batched = experiment.losses(logits.softmax(-1), Y)
    plain = torch.stack([reference.loss(run, Y) for run in logits])
    torch.testing.assert_close(batched, plain, rtol=1e-9, atol=0, equal_nan=True)
    gradients = [torch.autograd.grad(losses.sum(), logits)[0] for losses in (batched, plain)]
    torch.testing.assert_close(*gradients, rtol=1e-8, atol=0, equal_nan=True)
    assert batched.isfinite().any() == (depth <= 3)


def test_the_logarithm_is_guarded_at_1e_minus_8():
    negative_right_leaf = torch.tensor([[[0.0, 0.0], [0.0, -1.0]]], dtype=torch.float64)
    loss = experiment.losses(negative_right_leaf, torch.zeros(50))
    assert loss.item() == pytest.approx((1 - math.log(1e-8)) ** 2)


def test_every_run_of_a_batch_follows_the_reference_though_its_neighbours_overflow(sweep):
    assert 0 < sweep.depths[1].nonfinite_rate < 1
    for run in sweep.depths[0].runs + sweep.depths[1].runs:
        curve, _ = reference.train(experiment.initial_logits(run.depth, run.seed), Y, 30)
        np.testing.assert_allclose(run.losses, curve[: len(run.losses)], rtol=1e-7)
        assert not np.isfinite(curve[len(run.losses) :]).any()
        assert run.first_nonfinite == next(
            (i for i, loss in enumerate(curve) if not math.isfinite(loss)), None
        )


def test_one_run_is_the_sweeps_run(sweep):
    alone, together = experiment.train("2*x + 1", 2, 7, iterations=30), sweep.depths[0].runs[7]
    assert alone.losses == pytest.approx(together.losses)
    assert alone.tree == together.tree


def test_the_snapped_loss_is_that_of_the_printed_tree(sweep):
    for run in sweep.depths[0].runs:
        values = parse(run.tree, inputs=("x",)).predict(reference.X.numpy()[:, None], ())
        assert run.snapped_loss == pytest.approx(np.mean((values - Y.numpy()) ** 2))


def test_a_target_that_is_a_full_tree_is_recovered():
    run = experiment.train("exp(x)", depth=1, seed=0, iterations=400)
    assert run.success
    assert run.tree == "eml(x, 1)"
    assert run.snapped_loss < 1e-28


def test_overflow_is_recorded_and_not_clamped(sweep):
    depths = sweep.to_dict()["depths"]
    assert [(row["depth"], len(row["runs"])) for row in depths] == [(depth, 10) for depth in range(2, 9)]
    for row in depths[2:]:
        assert (row["nonfinite_rate"], row["mean_loss"], row["std_loss"]) == (1, None, None)
        assert {run["first_nonfinite"] for run in row["runs"]} == {0}


def test_a_run_that_overflows_keeps_its_last_finite_tree():
    run = experiment.train("x**2", depth=4, seed=3)
    leaves = [leaf for leaf in run.tree if leaf in "x1"]
    assert leaves == ["x1"[choice] for choice in experiment.initial_logits(4, 3).argmax(-1)]


@pytest.mark.parametrize("bad", [{"depth": 0}, {"depth": 40}, {"seed": -1}, {"iterations": 0}])
def test_settings_past_the_limits_are_refused(bad):
    with pytest.raises(InputError, match="must be from"):
        experiment.train("x", **{"depth": 2, "seed": 0} | bad)
