"""What the lines of a format 1 log do not say: the noise under which their form was fitted."""

from dataclasses import replace

import numpy as np

from wheeler.data import Dataset
from wheeler.forms import Form
from wheeler.forms.jacobian import values_at
from wheeler.models.noise import EVEN, Counts, Noise
from wheeler.models.sample import EXACT, Sample
from wheeler.runs.submission import Submission


@np.errstate(all="ignore")
def with_noise(fitted: Submission, form: Form, data: Dataset) -> Submission:
    """A line's losses are weighted sums of squares, so its noise is the one that gives them back."""
    sample, kept = Sample.of(data), np.isfinite(fitted.losses)
    if fitted.noise or not kept.any() or not np.array_equal(fitted.rows, sample.sizes):
        return fitted
    predicted = values_at(form, data.X, sample.each(fitted.theta))
    for noise in (EVEN, Counts(), Noise(power=2)):
        squares = sample.sums(noise.weights(sample, predicted) * (data.y - predicted) ** 2)
        if np.isclose(squares, fitted.losses, rtol=1e-3, atol=EXACT * sample.scale)[kept].mean() >= 0.9:
            return replace(fitted, noise=noise)
    return fitted
