"""Full EML trees trained by gradient descent: all seeds at once, a level of the tree at a time."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from wheeler.eml import protocol
from wheeler.eml.results import DepthSummary, Sweep, TrainingRun
from wheeler.eml.target import GRID, read_target, values_at
from wheeler.errors import InputError
from wheeler.forms import Form

SYMBOLS = ("x", "1")

Progress = Callable[[int, int], object] | None  # Told the depth and the steps taken, now and then.
_PROGRESS_STEPS = 100
_ROUNDING = 1e-11  # The relative error that an exact tree's nested exponentials may gather.


def train(
    target: str, depth: int, seed: int, iterations: int = protocol.ITERATIONS, progress: Progress = None
) -> TrainingRun:
    """One run: the same that a sweep makes for this depth and seed."""
    _require_within("depth", depth, 1, protocol.MAX_DEPTH)
    _require_within("seed", seed, 0, protocol.MAX_SEED)
    return _train_together(read_target(target), depth, [seed], iterations, progress)[0]


def sweep(target: str, iterations: int = protocol.ITERATIONS, progress: Progress = None) -> Sweep:
    """Every depth and seed of the protocol."""
    form = read_target(target)
    runs = [_train_together(form, depth, protocol.SEEDS, iterations, progress) for depth in protocol.DEPTHS]
    return Sweep(form.expression, iterations, tuple(map(DepthSummary.of, runs)))


def initial_logits(depth: int, seed: int) -> Tensor:
    """Standard normal, of shape (leaves, symbols)."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(2**depth, len(SYMBOLS), generator=generator, dtype=torch.float64)


def losses(weights: Tensor, y: Tensor) -> Tensor:
    """Each run's mean squared error, from its leaves' weights of shape (runs, leaves, symbols)."""
    x = torch.from_numpy(GRID)
    level = weights @ torch.stack([x, torch.ones_like(x)])
    while level.shape[1] > 1:
        left, right = level.unflatten(1, (-1, 2)).unbind(2)
        level = left.exp() - right.clamp(min=protocol.LOG_FLOOR).log()
    return (level.squeeze(1) - y).square().mean(1)


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Run torch on one thread. The tensors are so small that more only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def _train_together(
    target: Form, depth: int, seeds: Sequence[int], iterations: int, progress: Progress
) -> list[TrainingRun]:
    """Train several seeds at once. Adam treats each logit alone, so they do not affect each other."""
    _require_within("number of iterations", iterations, 1, protocol.MAX_ITERATIONS)
    y = torch.tensor(values_at(target, GRID))
    logits = torch.stack([initial_logits(depth, seed) for seed in seeds]).requires_grad_()
    optimizer = torch.optim.Adam([logits], lr=protocol.LEARNING_RATE)
    last_finite = logits.detach().clone()
    curves: list[list[float]] = [[] for _ in seeds]
    for step in range(iterations + 1):
        if progress and step % _PROGRESS_STEPS == 0:
            progress(depth, step)
        loss = losses(logits.softmax(-1), y)
        alive = logits.detach().isfinite().flatten(1).all(1)
        last_finite = torch.where(alive[:, None, None], logits.detach(), last_finite)
        for curve, value, is_alive in zip(curves, loss.tolist(), alive.tolist(), strict=True):
            if is_alive or math.isfinite(curve[-1]):
                curve.append(value)
        if step == iterations or not alive.any():  # A logit that is NaN stays NaN.
            break
        optimizer.zero_grad()
        loss.sum().backward()
        optimizer.step()
    choices = last_finite.argmax(-1)
    snapped = losses(torch.eye(len(SYMBOLS), dtype=torch.float64)[choices], y)
    rounding = ((_ROUNDING * y) ** 2).mean().item()
    return [
        TrainingRun(
            target.expression, depth, seed, tuple(curve), _text(leaves), loss, loss <= rounding < math.inf
        )
        for seed, curve, leaves, loss in zip(seeds, curves, choices.tolist(), snapped.tolist(), strict=True)
    ]


def _text(leaves: list[int]) -> str:
    half = len(leaves) // 2
    return f"eml({_text(leaves[:half])}, {_text(leaves[half:])})" if half else SYMBOLS[leaves[0]]


def _require_within(name: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"The {name} must be from {low} to {high:,}, not {value:,}.")
