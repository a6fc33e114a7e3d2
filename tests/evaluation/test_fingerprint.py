"""A plug-in's fingerprint follows its settings, and not its state."""

import dataclasses
from collections import Counter
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from wheeler.evaluation.fingerprint import fingerprint

CALLS, CACHE, COUNT = [], {}, 0
SETTINGS = SimpleNamespace(ridge=1)


@dataclasses.dataclass(slots=True)
class Slotted:
    ridge: float


class Counting:
    def __init__(self, ridge):
        self.ridge, self.calls, self.seen = ridge, 0, []

    def __call__(self):
        self.calls += 1
        self.seen.append(self.calls)
        return self.ridge


def closing_over(setting):
    return lambda: setting


@pytest.mark.parametrize(
    "make",
    [
        *(Slotted, Counting, Decimal, lambda n: SimpleNamespace(ridge=n), lambda n: Path(f"{n}.csv")),
        *(lambda n: pd.DataFrame({"w": [n], "s": "a"}), lambda n: pd.Series([n]), lambda n: {"a": [n]}),
    ],
)
def test_any_setting_counts(make):
    one, again, other = (fingerprint(closing_over(make(n))) for n in (1, 1, 1000))
    assert one == again != other


def test_a_global_setting_counts(monkeypatch):
    def score():
        return SETTINGS.ridge

    before = fingerprint(score)
    monkeypatch.setattr(SETTINGS, "ridge", 1000)
    assert fingerprint(score) != before


def test_what_a_plug_in_writes_to_does_not_count():
    total, tally, rng, log = 0, Counter(), np.random.default_rng(0), SimpleNamespace(calls=0)

    def score():
        global COUNT
        nonlocal total
        CALLS.append(rng.random())
        CACHE[len(CALLS)] = COUNT = total = total + 1
        tally["calls"] += 1
        log.calls += 1

    for plug_in in (score, Counting(1)):
        before = fingerprint(plug_in)
        plug_in()
        assert fingerprint(plug_in) == before
