"""Where a form misses its data."""

import numpy as np

from wheeler.data import Dataset
from wheeler.models.noise import EVEN
from wheeler.models.sample import Sample
from wheeler.models.scatter import Scatter
from wheeler.runs.folder import Shortfall
from wheeler.runs.submission import Submission

_PARTS = 16  # Of an input's range, each with as many rows.
_CLEAR = 3.0  # Standard deviations. The fit itself shrinks the residuals' sums, so chance rarely gives this.


@np.errstate(all="ignore")
def shortfall(fitted: Submission, data: Dataset, sample: Sample) -> Shortfall | None:
    """The stretch of an input along which the curves lie most clearly to one side of the data."""
    noise, own = fitted.noise or EVEN, len(fitted.constants) - len(fitted.shared)
    predicted = fitted.form(data.symbols).predict(sample.X, sample.each(fitted.theta))
    scatter = Scatter(noise, sample, predicted, own)
    residuals = scatter.residuals * np.sqrt(scatter.trust)
    residuals = np.nan_to_num(
        residuals / sample.each(np.sqrt(sample.means(residuals**2))), posinf=0, neginf=0
    )
    best, found = _CLEAR, None
    for name, x in zip(data.inputs, sample.X.T, strict=True):
        edges = np.unique(np.quantile(x, np.arange(_PARTS) / _PARTS, method="lower"))
        parts = np.searchsorted(edges, x, side="right") - 1
        sums, counts = (np.append(0, np.bincount(parts, each).cumsum()) for each in (residuals, None))
        deviates = np.triu(np.nan_to_num((sums - sums[:, None]) / np.sqrt(counts - counts[:, None])))
        first, last = np.unravel_index(np.abs(deviates).argmax(), deviates.shape)
        if abs(deviate := deviates[first, last]) > best:
            inside = x[(parts >= first) & (parts < last)]
            best, found = (
                abs(deviate),
                Shortfall(name, float(inside.min()), float(inside.max()), bool(deviate < 0)),
            )
    return found
