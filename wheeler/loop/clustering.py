"""What the buffer sees of a submission's scores. The log keeps the raw ones whatever this does."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from wheeler.errors import InputError
from wheeler.forms import Array

Rule = Callable[[Mapping[str, float]], Mapping[str, float]]

STEP = 0.02  # Nats a row.


def parse_rule(text: str) -> Rule:
    kind, _, argument = text.strip().lower().partition(":")
    try:
        amount = float(argument)
    except ValueError:
        amount = math.nan
    if kind == "raw" and not argument:
        return dict
    if kind == "round" and 0 < amount < math.inf:
        return lambda scores: {label: round(score / amount, 0) * amount for label, score in scores.items()}
    if kind == "pass" and math.isfinite(amount):
        return lambda scores: {label: float(score >= amount) for label, score in scores.items()}
    raise InputError(f"--cluster-by cannot be {text!r}. Use raw, round:STEP or pass:THRESHOLD.")


def apply_rule(rule: Rule, labels: tuple[str, ...], scores: Array) -> dict[str, float]:
    """Every label present and every value finite, as the buffer needs."""
    seen = rule(dict(zip(labels, scores.tolist(), strict=True)))
    try:
        values = {label: float(value) for label, value in seen.items()}
    except (AttributeError, TypeError, ValueError):
        values = {}
    if not values or not all(map(math.isfinite, values.values())):
        raise InputError("cluster_by() must return a mapping of labels to finite numbers.")
    return values


def charged(labels: tuple[str, ...], nats: Array, rows: np.ndarray) -> dict[str, float]:
    """The default: net of the price of complexity, of which the buffer knows nothing, and rounded."""
    return dict(zip(labels, (np.round(np.nan_to_num(nats) / rows / STEP) * STEP).tolist(), strict=True))
