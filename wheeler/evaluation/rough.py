"""What a search explores with, when the scorer's own fits are too dear. Only finalists get those."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from wheeler.data import Dataset
from wheeler.data.columns import Columns
from wheeler.data.names import first_free
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.faults import plug_ins_running
from wheeler.evaluation.probing import equivalent_weights
from wheeler.evaluation.proxy import Proxy, first_loss
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.scorers import SCORERS
from wheeler.evaluation.shape import with_gain_and_offset
from wheeler.fitting.effort import GLANCE, PROPOSED, REFINE
from wheeler.fitting.rough import rough_fit
from wheeler.forms import Array, Form
from wheeler.models.sample import Indices

STEPS = 2  # Of BFGS, from the engine's fit. They gain most of what the loss has to gain.
_PILOTS, _PILOT_GROUPS, _PILOT_STEPS = 2, 4, 8
# In needless constants' worth. Below the first the loss is least squares, and below the second nearly so.
_NO_GAIN, _SLIGHT_GAIN = 1e-3, 2.0


class Rough(Evaluator):
    """The user's score, at the engine's fit or a few steps from it.

    The engine has weights that imitate the user's loss, and any gain or offset which that ignores.
    """

    def __init__(self, dataset: Dataset, scorer: Scorer, weights: Sequence[Array] | None, steps: int):
        super().__init__(dataset, scorer)
        self.weights, self.rough_steps = weights, steps

    def adapt(self, form: Any) -> Any:
        form, ignored = super().adapt(form), self.nearest.ignored
        if not (ignored and isinstance(form, Form)):
            return form
        return with_gain_and_offset(form, self.dataset.table.symbols.values(), ignored)

    def take(self, groups: Indices) -> "Rough":
        assert self.rough_steps is not None
        weights = self.weights and [self.weights[index] for index in groups]
        return Rough(self.dataset.take(groups), self.scorer, weights, self.rough_steps)

    @cached_property
    def nearest(self) -> Proxy:
        plain = Evaluator(self.dataset, self.scorer).nearest
        return plain.weighted(self.weights) if self.weights else plain

    def __reduce__(self) -> tuple[Any, ...]:
        return Rough, (self.dataset, self.scorer, self.weights, self.rough_steps)


def is_explored_roughly(evaluator: Evaluator) -> bool:
    scorer = evaluator.scorer
    if scorer.is_batched:
        return False
    has_own_optimizer = scorer.is_row_by_row and not scorer.optimizes_on_the_engine
    return has_own_optimizer or evaluator.nearest.has_loss or bool(evaluator.nearest.traces)


def for_exploring(evaluator: Evaluator, pilots: Callable[[Dataset], Sequence[Form]]) -> Evaluator:
    """`pilots` gives forms, of which some may fit well enough to show how the loss weighs each row."""
    if not is_explored_roughly(evaluator):
        return evaluator
    data, scorer = evaluator.dataset, replace(evaluator.scorer, optimize="auto")
    if evaluator.nearest.traces:
        return Evaluator(_mean_rates(evaluator), SCORERS["even"])
    if not evaluator.nearest.has_loss:
        return Evaluator(data, scorer)
    # A constraint says nothing of how rows are weighed, and may refuse every pilot.
    rough = Rough(data, replace(scorer, constrain=None), None, 0)
    forms = pilots(data)
    predicted, gain = _closest_curves(rough, forms)
    if gain > _NO_GAIN:
        rough = Rough(data, rough.scorer, _weights_near(rough, predicted), 0)
        predicted, gain = _closest_curves(rough, forms)
    if gain > _SLIGHT_GAIN:
        return Rough(data, scorer, _weights_near(rough, predicted), STEPS)
    return Rough(data, scorer, rough.weights, 0)


def _mean_rates(evaluator: Evaluator) -> Dataset:
    """A row for each bin of each trace."""
    data, rates = evaluator.dataset, evaluator.nearest.sample
    symbols = dict(data.table.symbols)
    sigma = first_free("sigma", "{}{}", {*symbols, *symbols.values()})
    values = dict(zip(data.inputs, rates.X.T, strict=True)) | {
        data.target: rates.y,
        sigma: rates.weights**-0.5,
    }
    table = Columns(values, {name: symbols.get(name, name) for name in values})
    schema = type(data.schema).of(table.symbols, data.target, data.inputs, (), sigma)
    return Dataset(table, schema, data.labels, rates.offsets, np.arange(len(rates.y)), {})


@np.errstate(all="ignore")
def _closest_curves(rough: Rough, pilots: Sequence[Form]) -> tuple[Array, float]:
    """In each group, the best of a few pilots under the loss, and what they gain over the engine's fits."""
    sample, ignored = rough.nearest.sample, rough.nearest.ignored
    few = sample.take(sample.representatives(_PILOT_GROUPS))

    def misfit(form: Form) -> float:
        return float(np.log(rough_fit(form, few, GLANCE, None)[1] + 1e-300).sum())

    forms = [form for form in map(rough.adapt, pilots) if len(form.constants) <= np.median(sample.sizes) / 2]
    polishing = Rough(rough.dataset, rough.scorer, rough.weights, _PILOT_STEPS)
    predicted, best, gains = sample.y.copy(), np.full(len(sample), -math.inf), []
    for form in sorted(forms, key=misfit)[:_PILOTS]:
        first = rough.evaluate(form, PROPOSED)
        polished = polishing.evaluate(form, REFINE, first.theta)
        luck = (polished.scoring and polished.scoring.luck) or 1 / np.mean(sample.sizes)
        gains.append(np.nansum(first.losses - polished.losses) / (luck * np.nansum(np.abs(polished.losses))))
        curves = form.predict(sample.X, sample.each(polished.theta))
        gain, offset = map(sample.each, ignored.matching(curves, sample))
        predicted = np.where(sample.each(polished.scores > best), gain * curves + offset, predicted)
        best = np.fmax(best, polished.scores)
    return predicted, float(np.nan_to_num(gains, nan=math.inf).max()) if gains else math.inf


def _weights_near(rough: Rough, predicted: Array) -> list[Array]:
    sample, weights = rough.nearest.sample, []
    with plug_ins_running():
        for group, first, end in zip(rough.dataset, sample.offsets, sample.offsets[1:], strict=False):
            loss = first_loss(rough.scorer, rough.polynomial(2), group)
            found = loss and equivalent_weights(loss, sample.y[first:end], predicted[first:end])
            weights.append(sample.weights[first:end] if found is None else found)
    return weights
