"""Chi-squared with a ridge penalty on the constants, which the fit itself takes into account."""

import numpy as np


def score(form, group, fit):
    sigma = group["sigma"]

    def loss(pred, theta):
        return np.sum(((pred - group.y) / sigma) ** 2) + 0.01 * np.sum(theta**2)

    return -fit(form, group, loss=loss).loss
