"""The least-squares problem nearest to a scorer's objective.

Most scorers begin with the same call of `fit` whatever the form: plain, with weights, or on some rows. Once
that call is known for each group, one batched solve answers them all, and a search can screen forms on it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wheeler.data import Group
from wheeler.evaluation.binding import BoundForm
from wheeler.evaluation.faults import plug_ins_running
from wheeler.evaluation.job import Squares
from wheeler.evaluation.probing import RowLoss, ignored_by
from wheeler.evaluation.scorer import Scorer
from wheeler.evaluation.scores import LossScore
from wheeler.evaluation.shape import with_gain_and_offset
from wheeler.evaluation.spikes import spike_train
from wheeler.fitting.effort import Effort
from wheeler.fitting.engine import fit
from wheeler.fitting.fits import Fits
from wheeler.fitting.losses import PredictionLoss
from wheeler.fitting.reweighting import first_weights
from wheeler.fitting.sweep import eliminate
from wheeler.forms import AnyForm, Array, Form
from wheeler.models.ignored import NOTHING, Ignored
from wheeler.models.model import Model
from wheeler.models.noise import EVEN, Noise
from wheeler.models.sample import Indices, Sample
from wheeler.models.trace import Trace, mean_rates

_PROBED_GROUPS = 3


@dataclass(frozen=True)
class Proxy:
    """What the engine is asked in a scorer's stead."""

    first_calls: Sequence[Squares]  # Per group.
    sample: Sample
    noise: Noise
    is_near: bool  # Whether a form that fits this sample well can be expected to score well.
    observations: Indices  # Per group: how many values its predictions are compared with.
    ignored: Ignored = NOTHING
    has_loss: bool = (
        False  # Whether the first call is with a loss of the scorer's own, on predictions by row.
    )
    traces: Sequence[Trace] = ()  # If the groups are spike trains. The sample then has their mean rates.

    @classmethod
    def of(cls, scorer: Scorer, groups: Sequence[Group], form: AnyForm) -> "Proxy":
        """`form` is any one to show the scorer. Errors are left for when it is called in earnest."""
        bound = BoundForm(Model(form), scorer.bind)
        with plug_ins_running():
            if scorer.is_row_by_row:
                calls = _first_calls(scorer, bound, groups)
                sample = joined(calls, [call.group.y for call in calls])
                some = sample.representatives(_PROBED_GROUPS)
                losses = {index: loss for index in some if (loss := first_loss(scorer, form, groups[index]))}
                ignored = ignored_by(list(losses.values()), [calls[index].group.y for index in losses])
                sizes = np.array(list(map(len, groups)))
                return cls(calls, sample, scorer.noise, True, sizes, ignored, bool(losses))
            calls = [Squares(group, None) for group in groups]
            if scorer.bind is spike_train:
                traces = list(map(Trace.of, groups))
                spikes = np.array([max(len(trace.fired), 1) for trace in traces])
                return cls(calls, mean_rates(traces), EVEN, True, spikes, traces=traces)
            guides, counts = zip(*(_guide(bound, group) for group in groups), strict=True)
        targets = [group.y if guide is None else guide for group, guide in zip(groups, guides, strict=True)]
        is_near = any(guide is not None for guide in guides)
        return cls(calls, joined(calls, targets), EVEN, is_near, np.array(counts))

    def answer(self, model: Model, effort: Effort, starts: Array | None) -> Fits:
        """The engine's fit. It is lent any gain or offset that the loss ignores and the form lacks."""
        if not (self.ignored and isinstance(model.form, Form)):
            return fit(replace(model, noise=self.noise), self.sample, effort, starts)
        size, ordered = len(model.form.constants), replace(model.form, order=model.form.constants)
        whole = with_gain_and_offset(ordered, ordered.inputs, self.ignored, [*model.fixed, *model.bounds])
        if starts is not None:
            starts = np.pad(starts, ((0, 0), (0, len(whole.constants) - size)), constant_values=np.nan)
        fits = fit(replace(model, form=whole, noise=self.noise), self.sample, effort, starts)
        kept = np.array([*range(size), -1])
        gram = eliminate(fits.gram, range(size, len(whole.constants)))[0][:, kept[:, None], kept]
        return replace(fits, theta=fits.theta[:, :size], gram=gram, units=fits.units[:, :size])

    def weighted(self, weights: Sequence[Array]) -> "Proxy":
        """With other weights for each group's rows."""
        calls = [Squares(call.group, each) for call, each in zip(self.first_calls, weights, strict=True)]
        return replace(
            self, first_calls=calls, sample=replace(self.sample, precision=np.concatenate(weights))
        )

    @cached_property
    def screened(self) -> Sample:
        """The sample with the weights that the noise suggests before any fit, for plain least squares."""
        return replace(self.sample, precision=first_weights(self.noise, self.sample))


class _Asked(BaseException):
    """Stops a scorer at its first call of `fit`, even inside `except Exception`."""


class Call(NamedTuple):
    """The arguments of a call of `fit`."""

    rows: Group
    weights: Any = None
    loss: PredictionLoss | None = None
    optimizer: Any = None


def _stop(form: BoundForm, group: Group, **keywords: Any) -> None:
    raise _Asked(Call(group, **keywords))


def first_call(scorer: Scorer, form: BoundForm, group: Group) -> Call | None:
    """None if the scorer raises an error first, or fits by itself."""
    with suppress(Exception, SystemExit):
        try:
            scorer.score(form, group, _stop)
        except _Asked as asked:
            return asked.args[0]
    return None


def _first_calls(scorer: Scorer, form: BoundForm, groups: Sequence[Group]) -> list[Squares]:
    calls = [Squares.of(group) for group in groups]
    for index, group in enumerate(groups):
        rows, weights, *_ = first_call(scorer, form, group) or Call(group)
        if index == 0 and rows is group and weights is None:
            break  # It fits plainly, or else by itself, which may be slow.
        with suppress(Exception):
            calls[index] = Squares.of(rows, weights).counted() if len(rows) else calls[index]
    return calls


def first_loss(scorer: Scorer, form: AnyForm, group: Group) -> RowLoss | None:
    """What the scorer's first fit of this group minimises, unless that is a sum of squares."""
    call = (
        None
        if isinstance(scorer.score, LossScore)
        else first_call(scorer, BoundForm(Model(form), None), group)
    )
    if not call or call.weights is not None or not (call.loss or scorer.metric):
        return None
    theta = np.ones(len(form.constants))

    def loss(predicted: Array) -> float:
        with suppress(Exception, SystemExit):
            if call.loss:
                return float(call.loss(predicted, theta))
            assert scorer.metric
            return float(scorer.metric(predicted, call.rows.y))
        return np.nan

    return loss


def _guide(form: BoundForm, group: Group) -> tuple[Array | None, int]:
    try:
        plan = form.plan(group)
        guide = None if plan.guide is None else np.asarray(plan.guide, dtype=float).reshape(len(group))
        return guide, max(int(np.size(plan.observed)), 1)
    except (Exception, SystemExit):
        return None, len(group)


def joined(calls: Sequence[Squares], targets: Sequence[Array]) -> Sample:
    weights = [np.ones(len(each.group)) if each.weights is None else each.weights for each in calls]
    X, offsets = np.concatenate([each.group.X for each in calls]), np.cumsum([0, *map(len, targets)])
    return Sample(X, np.concatenate(targets), offsets, np.concatenate(weights))
