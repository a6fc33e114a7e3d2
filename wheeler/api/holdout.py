"""Groups that are kept out of a search."""

import math
from collections.abc import Sequence

import numpy as np

from wheeler.data import Dataset
from wheeler.errors import InputError
from wheeler.evaluation.evaluator import Evaluator


def choose_held_out(dataset: Dataset, amount: float | str | None, seed: int) -> tuple[str, ...]:
    if not amount:
        return ()
    try:
        number = (
            float(amount[:-1]) / 100 if isinstance(amount, str) and amount.endswith("%") else float(amount)
        )
    except ValueError:
        number = math.nan
    count = max(1, round(number * len(dataset))) if 0 < number < 1 else number
    if not (0 <= count < len(dataset) and float(count).is_integer()):
        raise InputError(
            f"--holdout-groups cannot be {amount}: give a count or a share "
            f"that leaves some of the {len(dataset)} groups."
        )
    chosen = np.random.default_rng(seed).choice(len(dataset), int(count), replace=False)
    return tuple(dataset.labels[index] for index in sorted(chosen))


def split(evaluator: Evaluator, held_out: Sequence[str]) -> tuple[Evaluator, Evaluator | None]:
    if not held_out:
        return evaluator, None
    data = evaluator.dataset
    is_held = np.isin(data.labels, held_out)
    return evaluator.on(data.take(np.flatnonzero(~is_held))), evaluator.on(data.take(np.flatnonzero(is_held)))
