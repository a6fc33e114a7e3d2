"""What a failed group means for a form's chance to win."""

import math
from dataclasses import dataclass
from typing import Literal

from wheeler.errors import InputError


@dataclass(frozen=True)
class Policy:
    """The value of --failed-groups."""

    kind: Literal["reject", "tolerate", "penalize"]
    amount: float | None = None  # Groups to tolerate, or the score that a failed group gets.
    is_percentage: bool = False

    @classmethod
    def parse(cls, text: str) -> "Policy":
        kind, _, argument = text.strip().lower().partition(":")
        try:
            amount = float(argument.removesuffix("%")) if argument else None
        except ValueError:
            amount = math.nan
        percent = argument.endswith("%")
        if kind == "reject" and amount is None:
            return cls("reject")
        is_amount = amount is not None and amount >= 0 and (amount <= 100 if percent else amount.is_integer())
        if kind == "tolerate" and is_amount:
            return cls("tolerate", amount, percent)
        if kind in ("penalize", "penalise") and not percent and math.isfinite(amount or 0):
            return cls("penalize", amount)
        raise InputError(
            f"--failed-groups cannot be {text!r}. "
            "Use reject, tolerate:N, tolerate:N%, penalize or penalize:SCORE."
        )

    def allowance(self, groups: int) -> int:
        """How many of so many groups may fail."""
        if self.kind != "tolerate":
            return groups if self.kind == "penalize" else 0
        assert self.amount is not None
        return int(self.amount * groups / 100 if self.is_percentage else self.amount)

    def __str__(self) -> str:
        return self.kind if self.amount is None else f"{self.kind}:{self.amount:g}{'%' * self.is_percentage}"


REJECT, PENALIZE = Policy("reject"), Policy("penalize")
TOLERATE_QUARTER = Policy("tolerate", 25, is_percentage=True)
