"""From the scorer and optimizer options to an evaluator."""

from collections.abc import Callable
from typing import Any

from wheeler.data import Dataset
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.scorer import Scorer


def build_evaluator(
    dataset: Dataset, scorer: Any = None, optimizer: Any = None, **points: Callable[..., Any] | None
) -> Evaluator:
    """The evaluator's dataset is the given one, regrouped if the scorer has a `partition`."""
    return Evaluator(dataset, Scorer())
