"""What the counts of spikes add to a fit by a spike distance: its errors, and evidence for its form.

A distance between trains depends on where each spike falls. If intervals vary, the model cell soon loses step
with the real one, and much of a small distance is luck. The number of spikes under each stimulus has no such
luck in it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wheeler.data import Dataset
from wheeler.data.columns import Columns
from wheeler.data.names import first_free
from wheeler.evaluation.record import Scored
from wheeler.fitting.fits import Fits
from wheeler.forms import AnyForm, Array
from wheeler.models.model import Model, Role
from wheeler.models.sample import Sample
from wheeler.models.trace import Trace

_PRIOR_BINS = 6  # The weight of the variance that the intervals suggest, against that which the bins show.


def as_mean_rates(traces: Dataset, rates: Sample) -> Dataset:
    """A table with a row for each bin of each trace: its inputs, its mean rate, and that rate's error."""
    symbols = traces.table.symbols
    rate, sigma = (first_free(name, "{}{}", {*symbols, *symbols.values()}) for name in ("rate", "sigma"))
    values = dict(zip(traces.inputs, rates.X.T, strict=True)) | {rate: rates.y, sigma: rates.weights**-0.5}
    table = Columns(values, {name: symbols.get(name, name) for name in values})
    schema = type(traces.schema).of(table.symbols, rate, traces.inputs, (), sigma)
    return Dataset(table, schema, traces.labels, rates.offsets, np.arange(len(rates.y)), {})


@np.errstate(all="ignore")
def with_counts(scored: Scored, model: Model, traces: Sequence[Trace], counted: Fits | None) -> Scored:
    """`counted` is the least-squares fit to the traces' mean rates. A program has none."""
    fits, form = scored.fits, model.form
    bins = np.array([len(trace.bins.rates) for trace in traces])
    misfit, independent = np.full((2, len(traces)), np.nan)
    for index in np.flatnonzero(fits.found).tolist():
        misfit[index], independent[index] = _against_counts(form, fits.theta[index], traces[index])
    if counted and (both := fits.found & counted.found).any():
        misfit = np.fmin(misfit, np.where(fits.found, counted.loss, np.nan))
        own = max(int(model.having(Role.OWN).sum()), 1)
        spare = np.maximum(bins - own, 0)
        dispersion = (counted.loss[both].sum() + _PRIOR_BINS) / (spare[both].sum() + _PRIOR_BINS)
        # The distance's constants err as those of the counts do, and by the gap between the two besides.
        gap, curvature = (fits.theta - counted.theta) / counted.units, counted.gram[:, :-1, :-1]
        gaps = np.einsum("gi,gij,gj->g", gap, curvature, gap) / own
        variance = dispersion + (gaps + np.mean(np.minimum(gaps[both], 10 * np.median(gaps[both])))) / 2
        gram = np.zeros(fits.gram.shape)
        gram[:, :-1, :-1], gram[:, -1, -1] = curvature / variance[:, None, None], fits.observations - own
        fits = replace(fits, gram=np.where(both[:, None, None], gram, np.nan), units=counted.units)
    support = -(bins + _PRIOR_BINS) / 2 * np.log((misfit + _PRIOR_BINS) / (bins + _PRIOR_BINS))
    return replace(scored, fits=fits, luck=np.abs(fits.loss) / independent, support=support, output="rate")


def _against_counts(form: AnyForm, theta: Array, trace: Trace) -> tuple[float, float]:
    """Chi-squared of the mean rates, and the number of spikes that err independently."""
    rates, bins = np.maximum(form.predict(trace.X, theta), 0), trace.bins
    means = bins.means(rates * trace.durations)
    return float(np.square((means - bins.rates) / bins.errors).sum()), trace.independent_spikes(rates)
