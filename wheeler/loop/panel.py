"""The groups and rows that a search works on."""

from dataclasses import dataclass, replace

import numpy as np

from wheeler import tuning
from wheeler.data import Dataset
from wheeler.data.dataset import offsets_of
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.rough import is_explored_roughly
from wheeler.models.sample import Indices, Sample, evenly_spread
from wheeler.runs.submission import Submission


@dataclass(frozen=True)
class Panel:
    """All of a small table, or a fair sample of a large one.

    Groups and rows are chosen and ordered by their values, so their order in the file has no say.
    """

    data: Dataset
    groups: Indices  # Each one's place in the whole table.
    is_whole: bool  # Whether a fit to the panel is the fit to log.

    @classmethod
    def of(cls, whole: Evaluator) -> "Panel":
        scorer, sample = whole.scorer, whole.sample
        is_small = len(sample) <= (tuning.POPULATION_PANEL if whole.population else tuning.WHOLE_GROUPS)
        is_small &= len(sample.y) <= tuning.PANEL_ROWS or not scorer.is_row_by_row
        groups = sample.ranking if is_small else _chosen_groups(sample, whole.population)
        data = whole.dataset.take(groups)
        if scorer.is_row_by_row:
            most_rows = len(data.y) if is_small else tuning.PANEL_ROWS // len(groups)
            by_target = np.split(Sample.of(data).sorted_rows(data.y), data.offsets[1:-1])
            kept = [rows[evenly_spread(len(rows), most_rows)] for rows in by_target]
            # A user's code may rely on the order of the rows, so only the engine gets them sorted.
            places = np.concatenate(kept) if scorer.is_batched else np.sort(np.concatenate(kept))
            data = replace(data, rows=data.rows[places], offsets=offsets_of(list(map(len, kept))))
        return cls(data, groups, is_small and not is_explored_roughly(whole))

    def in_table_order(self, fit: Submission) -> Submission:
        """A fit of the whole panel, with its groups back in their places."""
        back, places = self.groups.argsort(), self.groups.tolist()
        return replace(
            fit,
            **{name: getattr(fit, name)[back] for name in ("rows", "scores", "losses", "theta", "errors")},
            statistics={name: values[back] for name, values in fit.statistics.items()},
            initial={state: values[back] for state, values in fit.initial.items()},
            labels=tuple(fit.labels[index] for index in back),
            failures={places[index]: reason for index, reason in fit.failures.items()},
            flags={places[index]: flags for index, flags in fit.flags.items()},
        )


def _chosen_groups(sample: Sample, population: bool) -> Indices:
    ranking, sizes = sample.ranking, sample.sizes
    # Forms fail where inputs are extreme, so groups that hold the extremes are in.
    lows, highs = (f.reduceat(sample.X, sample.offsets[:-1])[ranking] for f in (np.minimum, np.maximum))
    extreme = ranking[np.union1d(lows.argmin(axis=0), highs.argmax(axis=0))]
    extreme = extreme[evenly_spread(len(extreme), tuning.EXTREME_GROUPS)]
    is_ample = sizes >= min(np.sort(sizes)[-tuning.PANEL_GROUPS :][0], tuning.AMPLE_ROWS)
    spread = sample.representatives(tuning.PANEL_GROUPS, among=is_ample)
    if population:
        spread = sample.representatives(tuning.POPULATION_PANEL)
    return ranking[np.isin(ranking, np.union1d(extreme, spread))]
