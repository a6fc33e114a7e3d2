"""Judge the shape alone: each group's detector has a gain and an offset of its own."""

import numpy as np


def metric(y_pred, y_true):
    """The share of the variance that the best line through the predictions leaves."""
    x, y = y_pred - y_pred.mean(), y_true - y_true.mean()
    return 1 - (x @ y) ** 2 / (x @ x) / (y @ y) if np.ptp(y_pred) else 1.0
