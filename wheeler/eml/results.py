"""What the experiment measures."""

import math
import statistics
from dataclasses import dataclass
from typing import Any

from wheeler.eml.protocol import SUCCESS_LOSS


@dataclass(frozen=True)
class TrainingRun:
    """One tree of one depth, trained from one seed."""

    target: str
    depth: int
    seed: int
    losses: tuple[float, ...]  # After 0, 1, 2, ... steps, until the end or until a logit was not finite.
    tree: str  # With each leaf set to its likeliest symbol, by the last logits that were finite.
    snapped_loss: float  # That tree's own loss.
    is_exact: bool = False  # That tree equals the target at every point, but for rounding.

    @property
    def final_loss(self) -> float:
        return self.losses[-1]

    @property
    def success(self) -> bool:
        return self.final_loss < SUCCESS_LOSS

    @property
    def first_nonfinite(self) -> int | None:
        """How many steps had been taken when the loss was first NaN or Inf."""
        return next((step for step, loss in enumerate(self.losses) if not math.isfinite(loss)), None)

    @property
    def outcome(self) -> str:
        exact = " The argmax tree is exact." * self.is_exact
        if self.first_nonfinite is not None:
            when = f"at step {self.first_nonfinite}" if self.first_nonfinite else "before the first step"
            return f"The loss stopped being finite {when}.{exact}"
        if self.is_exact and not self.success:
            return f"The argmax tree is exact, though the mixture's loss is above {SUCCESS_LOSS:g}."
        return f"{'Success' if self.success else 'No success'}: the threshold is {SUCCESS_LOSS:g}.{exact}"

    def summary(self) -> dict[str, Any]:
        names = ("seed", "success", "final_loss", "snapped_loss", "is_exact", "first_nonfinite")
        return {name: getattr(self, name) for name in names}

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | self.summary()


@dataclass(frozen=True)
class DepthSummary:
    """All seeds at one depth. The mean and deviation are of the runs that ended finite, if any did."""

    depth: int
    success_rate: float
    mean_loss: float | None
    std_loss: float | None
    nonfinite_rate: float
    runs: tuple[TrainingRun, ...]

    @classmethod
    def of(cls, runs: list[TrainingRun]) -> "DepthSummary":
        finite = [run.final_loss for run in runs if math.isfinite(run.final_loss)]
        return cls(
            depth=runs[0].depth,
            success_rate=sum(run.success for run in runs) / len(runs),
            # `statistics` works in fractions, so squaring a loss of 1e200 does not overflow.
            mean_loss=statistics.mean(finite) if finite else None,
            std_loss=statistics.pstdev(finite) if finite else None,
            nonfinite_rate=(len(runs) - len(finite)) / len(runs),
            runs=tuple(runs),
        )

    def row(self) -> dict[str, str]:
        """The depth's line of the table, by heading."""
        steps = sorted({run.first_nonfinite for run in self.runs if run.first_nonfinite is not None})
        return {
            "Depth": str(self.depth),
            "Success": f"{self.success_rate:.0%}",
            "Mean loss": "no finite run" if self.mean_loss is None else f"{self.mean_loss:.4g}",
            "Std": "n/a" if self.std_loss is None else f"{self.std_loss:.2g}",
            "NaN/Inf": f"{self.nonfinite_rate:.0%}",
            "From step": ", ".join(map(str, steps)) or "never",
        }


@dataclass(frozen=True)
class Sweep:
    """The whole experiment for one target: every seed at every depth."""

    target: str
    iterations: int
    depths: tuple[DepthSummary, ...]

    def to_dict(self) -> dict[str, Any]:
        depths = [vars(depth) | {"runs": [run.summary() for run in depth.runs]} for depth in self.depths]
        return vars(self) | {"depths": depths}
