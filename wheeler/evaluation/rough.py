"""What a search explores with, when the scorer's own fits are too dear. Only finalists get those."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from wheeler.data import Dataset
from wheeler.evaluation.counts import as_mean_rates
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
from wheeler.runs.submission import Submission

STEPS = 10  # The most trials of BFGS, from the engine's fit. They gain nearly all that there is to gain.
_PILOT_SIZES, _PILOT_GROUPS, _ROUNDS = range(2, 7), 3, 3
# What the loss's fit gains over the engine's, in needless constants' worth. Below the first, the loss is
# least squares. Below the second, the weights imitate it well. Beyond the third, its curves lie elsewhere.
_NO_GAIN, _SLIGHT_GAIN, _GREAT_GAIN = 1e-3, 2.0, 10.0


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

    def polished(self, form: Form, starts: Array | None) -> Submission:
        """With steps enough to come near the loss's own minimum."""
        further = Rough(self.dataset, self.scorer, self.weights, STEPS)
        further.nearest = self.nearest
        return further.evaluate(form, PROPOSED if starts is None else REFINE, starts)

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
        return Evaluator(as_mean_rates(data, evaluator.nearest.sample), SCORERS["even"])
    if not evaluator.nearest.has_loss:
        return Evaluator(data, scorer)
    # A constraint says nothing of how rows are weighed, and may refuse every pilot.
    rough = Rough(data, replace(scorer, constrain=None), None, 0)
    sizes = [size for size in _PILOT_SIZES if 2 * size <= np.median(data.sizes)]
    forms = [form for form in map(rough.adapt, pilots(data)) if len(form.constants) in sizes]
    first_gain = 0.0
    for done in range(_ROUNDS + 1):
        closest, gain = _try_pilots(rough, forms)
        first_gain = first_gain if done else gain
        if done == _ROUNDS or gain <= (_SLIGHT_GAIN if done else _NO_GAIN):
            break
        rough = Rough(data, rough.scorer, _weights_near(rough, _curves(rough, closest)), 0)
    # Weights that had far to go are true only near the pilots, so other forms need steps of their own.
    return Rough(data, scorer, rough.weights, STEPS if first_gain > _GREAT_GAIN or gain > _SLIGHT_GAIN else 0)


@np.errstate(all="ignore")
def _try_pilots(rough: Rough, pilots: Sequence[Form]) -> tuple[list[Form], float]:
    """The engine's favourite of each size, best under the loss first, and what they gain over its fits."""
    few = rough.take(rough.sample.representatives(_PILOT_GROUPS))
    favourites: dict[int, Form] = {}
    for form in sorted(
        pilots, key=lambda form: np.log(rough_fit(form, few.nearest.sample, GLANCE, None)[1]).sum()
    ):
        favourites.setdefault(len(form.constants), form)
    trials = []
    for form in favourites.values():
        first = few.evaluate(form, PROPOSED)
        polished = few.polished(form, first.theta)
        if not (first.failed | polished.failed).all():
            luck = (polished.scoring and polished.scoring.luck) or 1 / np.mean(few.dataset.sizes)
            luck *= np.nansum(np.abs(polished.losses))
            priced = np.nansum(polished.losses) + 2 * len(form.constants) * luck  # As in AIC.
            gain = np.nan_to_num(np.nansum(first.losses - polished.losses) / luck)
            trials.append((polished.failed.sum(), priced, gain, form))
    trials.sort(key=lambda trial: trial[:2])
    gains = [trial[2] for trial in trials[:2]]
    return [trial[-1] for trial in trials], float(max(gains, default=0.0))


@np.errstate(all="ignore")
def _curves(rough: Rough, forms: Sequence[Form]) -> Array:
    """In each group, those of the first form that does not fail there."""
    sample = rough.nearest.sample
    predicted = np.full(len(sample.y), np.nan)
    for form in forms:
        curves = form.predict(sample.X, sample.each(rough.polished(form, None).theta))
        gain, offset = map(sample.each, rough.nearest.ignored.matching(curves, sample))
        predicted = np.where(np.isnan(predicted), gain * curves + offset, predicted)
        if not np.isnan(predicted).any():
            break
    return predicted


def _weights_near(rough: Rough, predicted: Array) -> list[Array]:
    sample, weights = rough.nearest.sample, []
    with plug_ins_running():
        for group, first, end in zip(rough.dataset, sample.offsets, sample.offsets[1:], strict=False):
            loss = first_loss(rough.scorer, rough.polynomial(2), group)
            found = loss and equivalent_weights(loss, sample.y[first:end], predicted[first:end])
            weights.append(sample.weights[first:end] if found is None else found)
    return weights
