"""How well a fit fits, in the usual terms: residual standard deviation, R², chi-squared and lack of fit."""

import numpy as np

from wheeler.forms import Array
from wheeler.inference.uncertainty import Uncertainty
from wheeler.models.model import Model, Role
from wheeler.models.sample import Sample
from wheeler.models.scatter import Scatter


@np.errstate(all="ignore")
def goodness(
    model: Model, sample: Sample, squares: Array, uncertainty: Uncertainty, scatter: Scatter | None
) -> tuple[dict[str, Array], dict[str, float]]:
    """The statistics by group, and over all. Without `scatter`, the fit was by plain least squares."""
    found = np.isfinite(squares)
    if not found.any():
        return {}, {}
    spare = np.where(found, uncertainty.spare, np.nan)
    weights = sample.weights
    weighted = squares
    level = np.ones(1)
    if scatter:
        weights, level, deviations = scatter.weights, scatter.level, (sample.y - scatter.predicted) ** 2
        deviations = deviations * sample.is_measured
        squares, weighted = sample.sums(sample.weights * deviations), sample.sums(weights * deviations)
    variation = sample.disregarding_limits.total
    total = np.where(sample.is_flat, np.nan, variation)
    groups = {
        "df": spare,
        "residual_sd": np.sqrt(squares / np.where(spare > 0, spare, np.nan)),
        "r2": 1 - squares / total,
    }
    freedom, left = np.nansum(spare).round(6), squares[found].sum()
    overall = {
        "df": freedom,
        "residual_sd": np.sqrt(left / freedom),
        "r2": 1 - left / variation[found].sum(),
    }
    if model.noise.power:
        variances = (uncertainty.variance * level)[spare > 0]
        overall["noise_level"] = np.sqrt(np.median(variances)) if len(variances) else np.nan
    if model.noise.is_known:
        from scipy.special import chdtrc

        groups |= {"chi2": weighted, "chi2_p": chdtrc(spare, weighted)}
        overall |= {"chi2": weighted[found].sum(), "chi2_p": chdtrc(freedom, weighted[found].sum())}
    if sample.replicates is not None and sample.censored is None and not model.noise.drift:
        is_joint = bool(model.having(Role.SHARED).any())
        groups["lack_of_fit_p"], overall["lack_of_fit_p"] = lack_of_fit(
            sample, weights, weighted, spare, is_joint
        )
    return groups, {name: float(value) for name, value in overall.items()}


@np.errstate(all="ignore")
def lack_of_fit(
    sample: Sample, weights: Array, squares: Array, spare: Array, one_level: bool
) -> tuple[Array, float]:
    """P of the F test against the scatter among replicates: in each group, and over all.

    Groups with one noise level are pooled, and others combined by Fisher's method.
    """
    from scipy.special import chdtrc, fdtrc

    replicates = sample.replicates
    assert replicates is not None
    means = np.bincount(replicates, weights * sample.y) / np.bincount(replicates, weights)
    pure = sample.sums(weights * (sample.y - means[replicates]) ** 2)
    repeats = (sample.sizes - sample.sums(1 / np.bincount(replicates)[replicates])).round()

    def test(squares: Array, spare: Array, pure: Array, repeats: Array) -> Array:
        ratio = (squares - pure).clip(0) / (spare - repeats) / (pure / repeats)
        # Replicates that agree to the last digit are copies, and say nothing of the noise.
        return np.where(
            (spare > repeats) & (pure > 1e-20 * squares), fdtrc(spare - repeats, repeats, ratio), np.nan
        )

    each = test(squares, spare, pure, repeats)
    if one_level:
        totals = (part[np.isfinite(squares)].sum() for part in (squares, spare, pure, repeats))
        return each, float(test(*totals))
    tested = each[np.isfinite(each)].clip(1e-300)
    return each, chdtrc(2 * len(tested), -2 * np.log(tested).sum()) if len(tested) else np.nan
