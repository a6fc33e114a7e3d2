"""Adam (Kingma and Ba), which LLM-SR's torch specifications fit with. It needs no torch."""

import numpy as np

from wheeler.fitting.context import Context
from wheeler.fitting.geometry import central_differences
from wheeler.fitting.losses import Loss
from wheeler.forms import Array

STEPS = 2_000
RATE = 0.1  # At first. It halves whenever so many steps bring no new best:
PATIENCE = 30
_MOMENTUM, _MEMORY = 0.9, 0.99


def adam(loss_fn: Loss, ctx: Context) -> Array:
    """The best constants met on the way from `ctx.start`."""
    theta = best = ctx.start
    least, rate, waited = loss_fn(best), RATE, 0
    mean, square = np.zeros((2, len(theta)))
    for step in range(1, STEPS + 1):
        gradient = np.nan_to_num(central_differences(loss_fn, theta), posinf=0, neginf=0).clip(-1e150, 1e150)
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _MEMORY) * (gradient**2 - square)
        # The usual 1e-8 would depend on the loss's units.
        spread = np.sqrt(square / (1 - _MEMORY**step)) + 1e-300
        size = rate * np.maximum(np.abs(theta), 1)
        theta = (theta - size * mean / (1 - _MOMENTUM**step) / spread).clip(ctx.low, ctx.high)
        loss, waited = loss_fn(theta), waited + 1
        if loss < least:
            best, least, waited = theta, loss, 0
        elif waited == PATIENCE or loss == np.inf:
            theta, rate, waited = best, rate / 2, 0
            mean[:] = 0
            if rate < 1e-6:
                break
    return best
