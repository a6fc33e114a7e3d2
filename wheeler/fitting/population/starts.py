"""Where the fit of a population begins, when nobody has given it starting values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wheeler.fitting.effort import Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.population.cohort import Cohort, PopulationFit
from wheeler.fitting.population.scales import ONE_SIGN, natural_sizes
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Form
from wheeler.forms.system import Smooth
from wheeler.models.model import Model, Role
from wheeler.models.noise import EVEN
from wheeler.models.population import Population
from wheeler.models.sample import Sample

_FEWEST_ALONE = 5  # Groups that must be able to stand alone, for their own fits to be a start.
_WIDEST_OWN, _WIDEST_POOLED = 2.0, 0.5  # A logarithm's first spread, from the groups' own fits and from one.


def standing_alone(model: Model) -> Model:
    """The same form and limits, for plain least squares in each group."""
    return replace(model, noise=EVEN, population=False, covariates=())


def guesses(model: Model, sample: Sample, effort: Effort, starts: Array | None) -> Iterator[Array]:
    """Starting thetas for every group. The later ones cost more, so only an exacting effort gets them."""
    if starts is not None and not effort.draws:
        yield starts
        return
    alone, form = standing_alone(model), model.form
    light = replace(effort, exacting=False, patience=min(effort.patience, 0.1))
    assert isinstance(form, Smooth)

    def sharing(*names: str) -> Model:
        return replace(alone, form=replace(form, shared=names))

    # One curve through all rows.
    pooled = fit(sharing(), sample.pooled(), light, None if starts is None else starts[:1])
    yield np.tile(pooled.theta, (len(sample), 1))
    if not effort.exacting:
        return
    # Each group by itself, if it has the rows.
    own, rows = int(alone.having(Role.OWN).sum()), np.median(sample.sizes)
    if len(enough := np.flatnonzero(sample.sizes >= own)) >= min(len(sample), _FEWEST_ALONE):
        theta = np.full((len(sample), len(form.constants)), np.nan)
        theta[enough] = fit(
            alone, sample.take(enough), light, None if starts is None else starts[enough]
        ).theta
        yield theta
    # One shape, with each group's own amplitudes. Those may differ by decades, or in sign.
    linear = linear_constants(form.graph) if isinstance(form, Form) else ()
    amplitudes = set(linear) - {*form.shared, *model.fixed}
    if rows < 2 * own and 0 < len(amplitudes) < min(own, rows):
        shape = [name for name in form.constants if name not in amplitudes]
        yield fit(sharing(*shape), sample, replace(light, draws=light.draws / 4), starts).theta


def begun(cohort: Cohort, theta: Array) -> PopulationFit:
    """A population as wide as these constants are. Where they are all equal, as wide as their misfit asks."""
    model, is_known = cohort.model, np.isfinite(theta).all(axis=1)
    known = theta[is_known] if is_known.any() else np.ones((1, theta.shape[1]))
    centre = np.sort(known, axis=0)[(len(known) - 1) // 2]
    scatter = 1.5 * np.median(np.abs(known - centre), axis=0)
    is_drawn = ~(model.having(Role.FIXED) | model.having(Role.SHARED))
    is_own, size = is_drawn & (scatter > 0), np.abs(centre)

    # Any population serves to linearise the rows, and they then give the noise and each constant's size.
    units = np.where(size + scatter > 0, size + scatter, 1.0)
    rough = Population(
        constants=model.form.constants,
        is_log=np.zeros(len(centre), bool),
        units=units,
        coefficients=centre / units,
        covariance=np.diag(1.0 * is_drawn),
        is_correlated=model.is_correlated,
        noise_variance=float(np.mean(cohort.sample.weights * cohort.sample.y**2)) or 1.0,
    )
    if not (first := cohort.at(rough, theta)).found.any():
        return first
    variance = _residual_variance(first, int(is_own.sum()))
    sizes = natural_sizes(first, variance)
    spreads = np.where(is_own, scatter, np.where(sizes > 0, sizes, 0.3 * units))

    # A constant that is lost in the misfit, as a baseline may be, has no sure sign.
    has_one_sign = (np.sign(known) * np.sign(centre) > 0).mean(axis=0) >= ONE_SIGN
    is_log = has_one_sign & (is_own | (spreads < 3 * size)) & ~model.having(Role.FIXED)
    units = np.where(is_log, np.sign(centre), size + spreads)
    relative = (spreads / size).clip(1e-6, np.where(is_own, _WIDEST_OWN, _WIDEST_POOLED))
    population = replace(
        rough,
        is_log=is_log,
        units=units,
        coefficients=np.where(is_log, np.log(size), centre / units),
        covariance=np.diag(np.where(is_log, relative, (spreads / units).clip(1e-6)) ** 2 * is_drawn),
        noise_variance=1.0 if model.noise.is_known else variance / (1 if is_own.any() else 10),
    )
    central = cohort.at(population)
    if not is_own.any():
        return central
    own = cohort.at(population, theta)
    return own.taking(central, central.cost < own.cost)


def _residual_variance(fit: PopulationFit, own: int) -> float:
    """The groups' median residual variance. With no row to spare, the noise is put at 3% of the signal."""
    squares, spare = fit.mixed.gram[fit.found, -1, -1], fit.mixed.rows[fit.found] - own
    signal = float(np.mean(fit.weighting.weights * fit.cohort.sample.y**2)) or 1.0
    variance = np.median((squares / spare)[spare > 0]) if (spare > 0).any() else 1e-3 * signal
    return max(float(variance), 1e-11 * signal)
