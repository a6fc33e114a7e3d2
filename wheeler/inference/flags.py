"""Cautions about fits that did not fail, but whose numbers would mislead."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from wheeler.fitting.effort import REFINE
from wheeler.fitting.engine import fit
from wheeler.fitting.fits import Fits
from wheeler.fitting.tape import linear_constants
from wheeler.forms import Array, Form
from wheeler.forms.graph import input_names
from wheeler.models.model import Model, Role
from wheeler.models.noise import EVEN
from wheeler.models.sample import Mask, Sample

# Where a constant may stand for a place along an input, or along its logarithm: V50, EC50, and log EC50.
_PLACES: tuple[tuple[Callable[[Any], Any], bool], ...] = (
    (np.positive, False),
    (np.log, True),
    (np.positive, True),
    (lambda exponent: exponent * np.log(10), True),
)
_VAGUE = 0.3  # An error of more than this share of a constant, or of the signal, is worth a look.
_MOST_PROFILED = 2_000_000  # Rows.


def flags_of(model: Model, fits: Fits, errors: Array, more: dict[str, Mask]) -> dict[int, list[str]]:
    """Each group's flags, by its position. `more` has other flags, with the groups that earn them."""
    names, too_few = model.form.constants, fits.observations <= model.having(Role.OWN).sum()
    undetermined = np.where(np.isfinite(fits.squares)[:, None], np.isnan(errors), too_few[:, None])
    conditions = {
        f"{name} undetermined": undetermined[:, j] for j, name in enumerate(names) if name not in model.fixed
    }
    for name, bounds in model.bounds.items():
        conditions[f"{name} on its bound"] = np.isin(fits.theta[:, names.index(name)], bounds)
    for index, requirement in enumerate(model.require):
        conditions[f"at the limit of {requirement.text}"] = fits.pressed == index
    conditions |= {
        "not converged": ~fits.converged,
        "pole among the rows": fits.pole,
        "badly fitted": fits.unfinished,
    }
    flags, found = defaultdict(list), fits.found
    for flag, groups in (conditions | more).items():
        for index in np.flatnonzero(groups & found).tolist():
            flags[index].append(flag)
    return dict(flags)


@np.errstate(all="ignore")
def beyond_the_data(form: Form, sample: Sample, theta: Array, errors: Array) -> dict[str, Mask]:
    """Flags for midpoints and their like that lie well outside an input's range, and are vague."""
    flags: dict[str, Mask] = {}
    linear, starts = linear_constants(form.graph), sample.offsets[:-1]
    for name in input_names(form.graph):
        column = form.inputs.index(name)
        x = sample.X[:, column]
        least, greatest = np.minimum.reduceat(x, starts)[:, None], np.maximum.reduceat(x, starts)[:, None]
        # On a logarithmic scale the range begins at the lowest dose, and not at the control.
        least_positive = np.minimum.reduceat(np.where(x > 0, x, np.inf), starts)[:, None]
        for place, is_logarithmic in _PLACES:
            low, high = np.log([least_positive, greatest]) if is_logarithmic else (least, greatest)
            margin = np.log(2) if is_logarithmic else (high - low) / 5
            places = place(theta)
            is_vague = np.abs(place(theta + errors) - places) > margin / 4
            outside = (np.maximum(places - high, low - places) > margin) & is_vague
            for j in np.flatnonzero(outside.any(axis=0)).tolist():
                if form.constants[j] not in linear and _is_a_place(
                    form, sample, theta, column, j, place, is_logarithmic
                ):
                    flag = f"{form.constants[j]} outside the data"
                    flags[flag] = flags.get(flag, False) | outside[:, j]
    return flags


def _is_a_place(
    form: Form,
    sample: Sample,
    theta: Array,
    column: int,
    j: int,
    place: Callable[[Any], Any],
    is_logarithmic: bool,
) -> bool:
    """Whether moving the constant and the input by the same distance leaves the curve as it is."""
    group = int(np.isfinite(place(theta[:, j])).argmax())
    X, moved = sample.X[sample.offsets[group] : sample.offsets[group + 1]][:32].copy(), theta[group].copy()
    before = form.predict(X, moved)
    moved[j] *= 1.1
    distance = place(moved[j]) - place(theta[group, j])
    X[:, column] = X[:, column] * np.exp(distance) if is_logarithmic else X[:, column] + distance
    return bool(np.abs(form.predict(X, moved) - before).max() < 1e-7 * np.ptp(before))


@np.errstate(all="ignore")
def understated(model: Model, sample: Sample, fits: Fits, errors: Array, variance: Array) -> dict[str, Mask]:
    """Flags for constants that can move by two errors at little cost, so that their errors mislead.

    `sample` has the fit's own weights. Two errors should raise the sum of squares by four variances.
    """
    assert isinstance(model.form, Form)
    flags = {}
    shared = {name: value for name, value in model.named(fits.theta).items() if name in model.form.shared}
    reach = errors / fits.units * np.sqrt(np.einsum("gii->gi", fits.gram)[:, :-1])
    suspect = (errors > _VAGUE * np.abs(fits.theta)) | (reach > _VAGUE * np.sqrt(sample.total)[:, None])
    suspect &= model.having(Role.OWN) & (len(linear_constants(model.form.graph)) < errors.shape[1])
    for j in np.flatnonzero(suspect.any(axis=0)):
        groups = np.flatnonzero(suspect[:, j])
        groups = groups[sample.sizes[groups].cumsum() <= _MOST_PROFILED]
        if not len(groups):
            continue
        name, some, theta = model.form.constants[j], sample.take(groups), fits.theta[groups]
        fixed = {**model.fixed, **{each: values[groups] for each, values in shared.items()}}
        losses = []
        for errors_away in (0, -2, 2):
            moved = {name: theta[:, j] + errors_away * errors[groups, j]}
            held = Model(model.form, EVEN, fixed | moved, model.bounds)
            losses.append(fit(held, some, replace(REFINE, keep_branch=True), theta).loss)
        flags[f"{name} poorly determined"] = loose = np.zeros(len(sample), bool)
        loose[groups] = np.minimum(losses[1], losses[2]) - losses[0] < variance[groups]
    return flags
