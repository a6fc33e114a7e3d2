"""Groups that are kept out of a search."""

import math
from collections.abc import Sequence

import numpy as np

from wheeler.api.options import checked_seed
from wheeler.data import Dataset
from wheeler.errors import InputError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.runs.folder import Run
from wheeler.runs.options import SearchOptions


def choose_held_out(dataset: Dataset, options: SearchOptions, earlier: Run | None) -> tuple[str, ...]:
    """The labels that the seed chooses. A resumed run keeps its own, since its log leaves them out."""
    count = _count(options.holdout_groups or 0, len(dataset))
    if earlier is None:
        chosen = np.random.default_rng(checked_seed(options.seed)).choice(len(dataset), count, replace=False)
        return tuple(dataset.labels[index] for index in sorted(chosen))
    labels = earlier.manifest.held_out
    if options.holdout_groups is not None and count != len(labels):
        raise InputError(
            f"{earlier.path} holds out {len(labels)} of its groups, and that cannot change. "
            "Leave out --holdout-groups, or begin a new run."
        )
    return labels


def _count(amount: float | str, groups: int) -> int:
    """A number of groups, from a count, a share below 1, or a percentage."""
    is_percentage = str(amount).endswith("%")
    try:
        number = float(str(amount).removesuffix("%")) / (100 if is_percentage else 1)
    except ValueError:
        number = math.nan
    count = max(1, round(number * groups)) if 0 < number < 1 else number * (groups if is_percentage else 1)
    if not (0 <= count < groups and float(count).is_integer()):
        remedy = f"give a count or a share that leaves some of the {groups} groups"
        raise InputError(f"--holdout-groups cannot be {amount}: {remedy}.")
    return int(count)


def split(evaluator: Evaluator, held_out: Sequence[str]) -> tuple[Evaluator, Evaluator | None]:
    """The evaluator on the groups that are searched, and on the others if there are any."""
    if not held_out:
        return evaluator, None
    data = evaluator.dataset
    is_held = np.isin(data.labels, held_out)
    return evaluator.on(data.take(np.flatnonzero(~is_held))), evaluator.on(data.take(np.flatnonzero(is_held)))
