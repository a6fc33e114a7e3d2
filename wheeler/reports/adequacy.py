"""What is said of a fit's noise, and of how well it fits."""

import math
from collections import defaultdict
from collections.abc import Iterator

from wheeler.data.schema import Schema
from wheeler.models.noise import EVEN
from wheeler.reports.blocks import counted, p_value
from wheeler.runs.submission import Submission

REJECTED = 0.01  # A P below which a test is said to reject the form.
_NEXT_TO_NOTHING, _MOST = 0.1, 0.8  # Of R².
_CONSTANT = 2  # The complexity of a lone constant.
_SEVERAL = 5  # With so many groups, a miss shows as a pattern that they share.


def adequacy(fitted: Submission, schema: Schema) -> Iterator[str]:
    """The sentences on a fit's noise, residual SD, R² and tests of its goodness of fit."""
    if not (fitted.noise and fitted.overall):
        return
    overall = defaultdict(lambda: math.nan, fitted.overall)
    yield f"Noise: {noise_text(fitted, schema.sigma)}."
    if fitted.censored is not None:
        share = f"{fitted.censored.sum():,} of {counted(int(fitted.rows.sum()), 'row')}"
        yield f"Censored: {share}, each counted by its chance of lying beyond its limit."
    freedom = f"{counted(round(fitted.overall.get('df', 0)), 'degree')} of freedom"
    if fitted.noise.series and schema.timing:
        yield _by_series(fitted, list(schema.timing.measured.values()))
    if overall["df"] > 0:
        units = f", in units of {schema.sigma}," * bool(schema.sigma)
        units += ", as a share of each column's size," * bool(fitted.noise.series)
        r2 = f", and R² is {r2_text(overall['r2'])}" * math.isfinite(overall["r2"])
        yield f"The residual SD{units} is {overall['residual_sd']:.3g} on {freedom}{r2}."
    if math.isfinite(p := overall["chi2_p"]):
        verdict = " The form misses, or the noise is larger than was stated." * (p < REJECTED)
        verdict += " The noise is smaller than was stated." * (p > 1 - REJECTED / 10)
        yield f"χ² = {overall['chi2']:.4g} on {freedom}, {p_value(p)}.{verdict}"
    if (p := overall["lack_of_fit_p"]) < REJECTED:
        yield f"The replicates show that the form misses the data (F test, {p_value(p)})."
        return
    if math.isfinite(p):
        yield f"No lack of fit against the replicates (F test, {p_value(p)})."
    if fitted.misses:
        yield "The form misses the data: its residuals follow a pattern that is not noise."
    elif overall["r2"] < _NEXT_TO_NOTHING and fitted.complexity > _CONSTANT:
        yield "The form misses the data, or there is no signal: it explains almost none of the variation."
    elif fitted.noise.drift and (len(fitted.labels) < _SEVERAL or overall["r2"] < _MOST):
        yield "The residuals run in stretches, so either the noise drifts or the form misses the data."


def _by_series(fitted: Submission, names: list[str]) -> str:
    """Each measured column's noise level. Their spreads are multiples of one overall level."""
    assert fitted.noise
    power, pairs = fitted.noise.power, zip(names, fitted.noise.series, strict=False)
    level = fitted.overall.get("noise_level" if power else "residual_sd", math.nan)
    each = [
        f"{100 * level * series.spread:.2g}% in {name}"
        if power
        else f"{level * series.spread * series.size:.2g} in {name}"
        for name, series in pairs
    ]
    return f"Each measured column has its own level: about {', '.join(each)}."


def r2_text(value: float) -> str:
    """R², with digits enough to show how far it is from 1."""
    if not math.isfinite(value):
        return "-"
    return f"{value:z.{min(max(3, 1 - math.floor(math.log10(max(1 - value, 1e-9)))), 6)}f}"


def noise_text(fitted: Submission, sigma: str | None, is_pooled: bool | None = None) -> str:
    """The noise in words. `is_pooled` says whether the groups have one level, if the fit cannot."""
    noise = fitted.noise or EVEN
    level, several = fitted.overall.get("noise_level", math.nan), len(fitted.labels) > 1
    if noise.counts:
        parts = ["Poisson" if noise.is_known else "like that of counts, but with a dispersion of its own"]
    elif noise.is_known:
        parts = [f"as {sigma} gives it"]
    elif noise.power:
        is_relative = noise.power == 2
        growth = (
            f"about {100 * level:.2g}% of the signal" if is_relative else "growing as the root of the signal"
        )
        unit = "% of a group's typical size" if noise.floor_is_relative else ""
        unit = unit or "% of its column's size" * bool(noise.series)
        floor = noise.floor * (100 if unit else 1)
        parts = [growth + f", but constant where the signal is below {floor:.2g}{unit}" * bool(floor)]
    else:
        parts = [f"in proportion to {sigma}" if sigma else "even"]
    if noise.tails:
        parts.append("with outliers, which get little weight")
    if drift := noise.drift:
        neighbours = drift.correlation * drift.share
        parts.append(
            f"correlated along {drift.along} ({neighbours:.2f} from row to row), which widens the errors"
        )
    if several and not noise.is_known:
        if is_pooled is None:
            is_pooled = bool((fitted.shared or fitted.population) and not noise.levels)
        parts.append("at one level in all groups" if is_pooled else "at each group's own level")
    return "; ".join(parts) if len(parts) > 2 or "," in parts[0] else ", ".join(parts)
