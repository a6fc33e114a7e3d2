"""What `fit`, `search` and `best` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wheeler.runs.folder import Run
from wheeler.runs.selection import Verdict
from wheeler.runs.submission import Entry, Submission

if TYPE_CHECKING:
    from wheeler.data import Dataset


@dataclass(frozen=True, repr=False)
class FitResult:
    submission: Submission
    dataset: "Dataset"

    def to_dict(self) -> dict[str, Any]:
        return self.submission.to_dict()


@dataclass(frozen=True, repr=False)
class SearchResult:
    run: Run
    entries: Sequence[Entry]  # One for each line of the log.
    verdict: Verdict
    top: int | None = None

    @cached_property
    def winner(self) -> Submission | None:
        """None if the winner is contested."""
        return None if self.verdict.winner is None else self.run.log[self.verdict.winner]

    def to_dict(self) -> dict[str, Any]:
        verdict, summary = self.verdict, self.run.summary
        lines: dict[int, dict[str, Any]] = {}

        def line(index: int | None) -> dict[str, Any] | None:
            if index is not None and index not in lines:
                lines[index] = self.run.log[index].to_dict()
            return None if index is None else lines[index]

        document = {
            "winner": line(verdict.winner),
            "front": [line(index) for index in verdict.front],
            "contested": verdict.contested
            and {policy: line(index) for policy, index in verdict.contested.items()},
            "run": str(self.run.path),
            "rivals": [line(index) for index in verdict.rivals],
        }
        labels = list(
            lines[verdict.front[0]]["groups"] if verdict.front else next(iter(lines.values()))["groups"]
        )
        document["poorly_fitted"] = [labels[index] for index in verdict.poorly_fitted]
        document["unusable"] = [labels[index] for index in verdict.unusable]
        winner = -1 if verdict.winner is None else verdict.winner
        document["pooled_score"] = summary.pooled.get(winner) if summary else None
        document["holdout"] = summary.held_out.get(winner) if summary else None
        document["tests"] = summary.tests.get(winner) if summary else None
        if self.top:
            document["top"] = [line(index) for index in verdict.ranking[: self.top]]
        return document
