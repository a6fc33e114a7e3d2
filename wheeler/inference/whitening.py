"""The likelihood of a fit under drifting noise, for weighing one form against another."""

import numpy as np

from wheeler.fitting.sweep import eliminate
from wheeler.fitting.whitening import log_determinant, whitened_gram
from wheeler.forms import Array
from wheeler.forms.jacobian import jacobian_at
from wheeler.forms.system import Smooth
from wheeler.models.model import Model, Role
from wheeler.models.sample import Sample
from wheeler.models.scatter import Scatter


@np.errstate(all="ignore")
def share_not_drift(model: Model, sample: Sample, theta: Array) -> Array:
    """By group: the factor that turns a fit's loss into that of independent noise which is as likely.

    The residuals are whitened, and then take one linear step to the generalised least-squares fit. The
    constants themselves stay as they are, so that the curve stays on its points.
    """
    assert isinstance(model.form, Smooth) and model.noise.drift
    own, each_row = model.having(Role.OWN), sample.each(theta)
    scatter = Scatter(model.noise, sample, model.form.predict(sample.X, each_row), int(own.sum()))
    columns = np.column_stack(
        [jacobian_at(model.form, sample.X, each_row)[:, own], scatter.targets - scatter.predicted]
    )
    columns = np.nan_to_num(columns * np.sqrt(scatter.weights)[:, None], posinf=0.0, neginf=0.0)
    columns /= sample.each(np.maximum.reduceat(np.abs(columns), sample.offsets[:-1]).clip(1e-300))
    gram = whitened_gram(sample, model.noise.drift, columns)
    left = eliminate(gram, range(own.sum()))[0][:, -1, -1]
    determinant = np.exp(log_determinant(sample, model.noise.drift) / sample.sizes)
    share = left / sample.sums(columns[:, -1] ** 2) * determinant
    return np.where((share > 0) & (scatter.spare > 0), share, 1.0)
