"""What a fitted form has to pay for, beyond the constants that it shows."""

import math

import numpy as np

from wheeler import tuning
from wheeler.fitting.engine import fits_at
from wheeler.fitting.sweep import eliminate
from wheeler.forms import Array, Form, Node, simplify
from wheeler.forms.graph import ONE, complexity, input_names, needless_spelling, operands
from wheeler.forms.parser import MAX_CONSTANTS
from wheeler.forms.system import Smooth, System
from wheeler.forms.units import freed, freed_system
from wheeler.models.sample import Sample
from wheeler.models.scatter import Scatter
from wheeler.runs.submission import Charges, Submission

_PLAIN = {top / bottom * math.pi**k for top in range(5) for bottom in range(1, 5) for k in (-1, 0, 1)}


@np.errstate(all="ignore")
def charges_of(form: Smooth, fitted: Submission, sample: Sample | None, learnt_noise: bool) -> Charges:
    """With no `sample` the fit was a scorer's own, whose errors are unknown."""
    graphs = [form.graph] if isinstance(form, Form) else [graph for _, graph in form.equations]
    size, drawn = _least_size(form), len(form.constants) * bool(fitted.population)
    looseness = _looseness(form, fitted, sample) if sample else np.zeros(0)
    added = _least_size(_freed(form)[0]) - size if looseness.any() else 0
    odd = sum(map(_count_odd_numbers, graphs))
    clocks = sum(form.inputs[0] in input_names(graph) for graph in graphs) if isinstance(form, System) else 0
    return Charges(
        size=size + tuning.CLOCK_UNITS * clocks - _is_a_power_law(form),
        inputs=len(set[str]().union(*map(input_names, graphs))),
        loose=round(float(looseness.sum()) + odd, 2),
        loose_size=round(float(max(added, 0) and added * looseness.mean()) + odd, 2),
        learnt_noise=learnt_noise,
        spreads=drawn * (drawn + 1) // 2,
        unsound=_count_unsound(fitted, sample) if sample and not drawn else 0,
    )


def _is_a_power_law(form: Smooth) -> bool:
    """A product of powers of several inputs has no scale, and so wins a tie with the forms that mimic it."""
    factors = operands(form.graph, "multiply") if isinstance(form, Form) else ()
    pairs = [factor.args if factor.op == "power" else (factor, ONE) for factor in factors if factor.varies]
    return len(pairs) > 1 and all(base.op == "input" and not exponent.varies for base, exponent in pairs)


def _least_size(form: Smooth) -> int:
    if not isinstance(form, Form):
        return form.complexity
    graph = simplify(form.graph)[0]
    return min(complexity(graph), form.complexity) - needless_spelling(graph)


def _freed(form: Smooth) -> tuple[Smooth, dict[str, float]]:
    """With a constant for each hidden number, after its own; and the values that give the same curves."""
    if isinstance(form, System):
        return freed_system(form)
    graph, hidden = freed(form.graph)
    return Form(graph, form.inputs, order=(*form.constants, *hidden)), hidden


def _count_odd_numbers(node: Node) -> int:
    """Those that theories seldom give, and that were more likely found by trial: x**0.77, or exp(0.13*x)."""
    if node.op == "power" and node.args[1].op == "number":
        is_odd = all(abs(math.remainder(node.args[1].value * parts, 1)) > 1e-6 for parts in (2, 3))
        return is_odd + _count_odd_numbers(node.args[0])
    if node.op == "number":
        return not any(math.isclose(abs(node.value), plain) for plain in _PLAIN)
    return sum(map(_count_odd_numbers, node.args))


def _looseness(form: Smooth, fitted: Submission, sample: Sample) -> Array:
    """For each number with hidden units, the share of a constant's price that it pays.

    That is all of it, unless the data pins the number. The closer it is pinned, the less can that be chance.
    """
    if not _freed(form)[1] or fitted.failed.all():
        return np.zeros(0)
    if fitted.noise:
        predicted = form.predict(sample.X, sample.each(fitted.theta))
        sample = Scatter(fitted.noise, sample, predicted, len(form.constants)).working
    if fitted.population:  # No group has rows to spare, so one curve for all has to show it.
        errors = hidden_errors(form, sample.pooled(), np.nanmedian(fitted.theta, axis=0, keepdims=True))
    else:
        errors = hidden_errors(form, sample, fitted.theta)
    doubt = np.interp(np.log(errors), np.log([tuning.NAILED, tuning.PINNED]), [0, tuning.PINNED_SHARE])
    return np.where(errors < tuning.PINNED, doubt, 1.0)


@np.errstate(all="ignore")
def hidden_errors(form: Smooth, sample: Sample, theta: Array) -> Array:
    """The standard error that each hidden number would have, as a constant that all groups share."""
    (free, hidden), own = _freed(form), len(form.constants)
    if len(free.constants) > MAX_CONSTANTS:  # Too many to fit.
        return np.full(len(hidden), np.inf)
    fits = fits_at(free, sample, np.column_stack([theta, np.tile([*hidden.values()], (len(theta), 1))]))
    found = fits.found & np.isfinite(fits.gram).all(axis=(1, 2))
    gram = fits.gram[found]
    squares, spare = np.maximum(gram[:, -1, -1], 1e-14 * sample.scale[found]), sample.sizes[found] - own
    typical = squares.sum() / max(spare.clip(0).sum(), 1)
    variance = np.where(spare > 2, squares / spare, typical)
    information = np.einsum("gii->gi", eliminate(gram, range(own))[0])[:, own:-1]
    return (information.clip(0) / variance[:, None]).sum(axis=0) ** -0.5


def _count_unsound(fitted: Submission, sample: Sample) -> int:
    """Groups with rows enough in which a constant is undetermined, or has run off towards 0 or infinity."""
    starts = fitted.sides.fitted_starts if fitted.sides else ()  # These may well be 0.
    count = len(fitted.constants) - len(starts)
    theta, errors = np.abs(fitted.theta[:, :count]), fitted.errors[:, :count]
    is_ample = (sample.sizes > len(fitted.constants) - len(fitted.shared)) & ~sample.is_flat & ~fitted.failed
    if not (is_ample.any() and count and fitted.noise):
        return 0
    is_far = np.abs(np.log(theta / np.median(theta[is_ample], axis=0))) > np.log(tuning.RUN_OFF)
    is_vague = errors > tuning.VAGUE * theta
    is_unsound = (np.isnan(errors) | (is_vague & (is_far | (is_vague[is_ample].mean(axis=0) > 0.5)))).any(
        axis=1
    )
    is_unsound[[group for group, flags in fitted.flags.items() if "not converged" in flags]] = True
    return int((is_unsound & is_ample).sum())
