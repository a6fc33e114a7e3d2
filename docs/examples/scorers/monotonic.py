"""Accept only curves that never rise, between the measured points as well as at them."""

import numpy as np


def constrain(pred, ctx):
    grid = np.linspace(ctx.group.X.min(axis=0), ctx.group.X.max(axis=0), 200)
    return np.all(np.diff(ctx.form.equation(grid, ctx.theta)) <= 0)
