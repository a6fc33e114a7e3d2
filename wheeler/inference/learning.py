"""A fit that learns its noise from its residuals. docs/noise.md gives the reasoning."""

from dataclasses import replace
from enum import Flag, auto
from typing import NamedTuple

import numpy as np

from wheeler.fitting.effort import TRIAL, Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.fits import Fits
from wheeler.forms import Array
from wheeler.forms.system import Smooth, System
from wheeler.inference.levels import is_poisson, learn_levels
from wheeler.inference.linearised import Linearised
from wheeler.inference.patterns import Pattern, learn_pattern
from wheeler.inference.spread import learn_spread
from wheeler.models.model import Model, Role
from wheeler.models.noise import EVEN, Noise
from wheeler.models.sample import Sample
from wheeler.models.scatter import Scatter

_ROWS, _FEWEST_GROUPS = 4_000, 6  # The noise is learnt from groups that hold about so many rows.
_ROUNDS = 3
_GROSS = 0.5  # A share of the residuals that is misfit.
_VISIBLE = 0.03  # Of R².
_INTEGRATION = 1e-13  # Of a sum of squares: what may be the error of an integrator, ours or the data's.
_WINSOR = 2.5  # Scales, to which outliers are cut back before a pattern is looked for.


class Unknown(Flag):
    """What a scorer leaves for the residuals to say of its noise."""

    NOTHING = 0
    LEVELS = auto()  # Whether groups differ in their level. Only a joint fit needs to know.
    DISPERSION = auto()  # Whether counts are Poisson's.
    FLOOR = auto()  # Below which errors are no longer relative.
    KIND = auto()  # Whether it grows with the signal, has outliers, or drifts.


class Learnt(NamedTuple):
    model: Model
    fits: Fits
    misses: bool = False  # The residuals have a pattern that is not noise.


@np.errstate(all="ignore")
def fit_and_learn(
    model: Model, sample: Sample, effort: Effort, starts: Array | None, unknown: Unknown
) -> Learnt:
    """The model's own noise stays, unless the evidence against it is decisive."""
    plain = model.noise
    if Unknown.FLOOR in unknown and effort.is_full:
        model = _with_rough_floor(model, sample, effort, starts)
    learnt = Learnt(model, fit(model, sample, effort, starts))
    if Unknown.DISPERSION in unknown and not is_poisson(sample, _predicted(learnt, sample), _own(model)):
        learnt = learnt._replace(model=replace(model, noise=model.noise.but(levels=None)))
    learnt = _with_levels(learnt, sample, effort, unknown)
    if not unknown & (Unknown.FLOOR | Unknown.KIND):
        return learnt

    first = learnt
    for done in range(_ROUNDS + 1):
        if (latest := _Evidence.of(learnt, sample)) is None:
            return learnt
        evidence = latest
        noise = evidence.spread(plain, tails=Unknown.KIND in unknown)
        if done == _ROUNDS or _is_near(noise, learnt.model.noise):
            break
        if noise == model.noise:
            learnt = first
            break
        # The first fit may be far off where the signal is faint, so the evidence is weighed anew.
        learnt = _with_levels(
            _refitted(learnt, noise, sample, effort, afresh=done == 0), sample, effort, unknown
        )
    if Unknown.KIND not in unknown:
        return learnt

    pattern = evidence.pattern(learnt.model.noise)
    if learnt is not first and (
        pattern.misfit > _GROSS or (pattern.drift and _strays(learnt, first, sample))
    ):
        # Misfit passes for uneven noise, and weights that followed it would draw the curve beside its data.
        learnt, evidence = first, _Evidence.of(first, sample) or evidence
        pattern = evidence.pattern(plain)._replace(misfit=pattern.misfit)
    noise = learnt.model.noise.but(drift=pattern.drift)
    learnt = learnt._replace(model=replace(model, noise=noise))
    if noise.drift and noise.levels:  # Drift makes levels seem to differ more than they do.
        learnt = _with_levels(
            _refitted(learnt, noise.but(levels=None), sample, effort), sample, effort, unknown
        )
    return learnt._replace(misses=pattern.misses)


def pattern_of(model: Model, sample: Sample, fits: Fits) -> Pattern:
    """The drift and the misfit in the residuals of a fit that was made elsewhere."""
    evidence = _Evidence.of(Learnt(model, fits), sample)
    return evidence.pattern(model.noise) if evidence else Pattern()


def _with_rough_floor(model: Model, sample: Sample, effort: Effort, starts: Array | None) -> Model:
    """From a quick fit. With no floor, noise about zero looks like misfit, and sets off long scans."""
    quick = replace(effort, draws=TRIAL.draws, exacting=False, hurried=True)
    evidence = _Evidence.of(Learnt(model, fit(model, sample, quick, starts)), sample)
    return replace(model, noise=evidence.spread(model.noise, tails=False)) if evidence else model


def _refitted(learnt: Learnt, noise: Noise, sample: Sample, effort: Effort, afresh: bool = False) -> Learnt:
    """Under other noise. Unless it is `afresh`, the fit is only refined, and a bad one stays bad."""
    model, before = replace(learnt.model, noise=noise), learnt.fits
    fits = fit(model, sample, effort if afresh else replace(effort, draws=0, keep_branch=True), before.theta)
    return Learnt(model, fits if afresh else replace(fits, unfinished=before.unfinished))


def _with_levels(learnt: Learnt, sample: Sample, effort: Effort, unknown: Unknown) -> Learnt:
    model = learnt.model
    if Unknown.LEVELS not in unknown or model.noise.is_known or not model.having(Role.SHARED).any():
        return learnt
    for _ in range(2):  # At first the largest groups have had all the say, at the others' cost.
        scatter = Scatter(model.noise, sample, _predicted(learnt, sample), _own(model))
        if (levels := learn_levels(scatter.squares, scatter.spare, sample)) is None:
            break
        learnt = _refitted(learnt, model.noise.but(levels=levels), sample, effort)
    return learnt


def _own(model: Model) -> int:
    return int(model.having(Role.OWN).sum())


def _predicted(learnt: Learnt, sample: Sample) -> Array:
    assert isinstance(learnt.model.form, Smooth)
    return learnt.model.form.predict(sample.X, sample.each(learnt.fits.theta))


def _strays(learnt: Learnt, first: Learnt, sample: Sample) -> bool:
    """Whether weights that follow the signal have taken the curves visibly away from their points."""
    lost = Scatter(EVEN, sample, _predicted(learnt, sample), 0).loss - first.fits.loss
    return bool(learnt.model.noise.power and np.nanmedian(lost / sample.total) > _VISIBLE)


def _is_near(new: Noise, old: Noise) -> bool:
    return (
        new.but(floor=0.0) == old.but(floor=0.0, levels=None)
        and old.floor / 1.5 <= new.floor <= 1.5 * old.floor
    )


class _Evidence(NamedTuple):
    """Some groups of a fit, whose residuals are more than rounding."""

    model: Model
    sample: Sample
    theta: Array

    @classmethod
    def of(cls, learnt: Learnt, sample: Sample) -> "_Evidence | None":
        fits = learnt.fits
        telling = fits.found & (sample.measured > _own(learnt.model) + 1) & ~sample.is_flat
        telling &= fits.loss > (1e-40 if learnt.model.noise.power else 1e-24) * sample.scale
        if isinstance(learnt.model.form, System):
            telling &= fits.loss > _INTEGRATION * sample.scale
        if not telling.any():
            return None
        some = sample.representatives(
            max(int(_ROWS / np.median(sample.sizes[telling])), _FEWEST_GROUPS), telling
        )
        return cls(learnt.model, sample.take(some).measurements(), fits.theta[some])

    def spread(self, noise: Noise, tails: bool) -> Noise:
        key = self.sample.X[:, 0] if self.sample.X.shape[1] else self.sample.y
        linear = Linearised.of(self.model, self.sample, self.theta, key, consecutive=False)
        return learn_spread(linear, self.sample, noise, tails=tails).noise

    def pattern(self, noise: Noise) -> Pattern:
        """The drift that has most evidence, and the most misfit, along any column."""
        sample = self.sample
        predicted = self.model.form.predict(sample.X, sample.each(self.theta))
        scatter = Scatter(noise, sample, predicted, _own(self.model))
        residuals, precision = (
            scatter.residuals * ((predicted != 0) | (not noise.power)),
            sample.weights / scatter.variance,
        )
        if noise.tails:
            limit = sample.each(_WINSOR * np.sqrt(scatter.student_scale))
            residuals = residuals.clip(-limit, limit)
        weighted = replace(sample, y=predicted + residuals / np.sqrt(precision), precision=precision)
        patterns = [Pattern()]
        for name, key in self.sample.clocks.items():
            patterns.append(
                learn_pattern(Linearised.of(self.model, weighted, self.theta, key, consecutive=True), name)
            )
        return max(patterns, key=lambda each: each.evidence)._replace(
            misfit=max(each.misfit for each in patterns)
        )
