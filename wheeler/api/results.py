"""What `fit`, `search` and `best` return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wheeler.reports.findings import Findings
from wheeler.reports.outline import fit_sections
from wheeler.reports.text import to_text
from wheeler.reports.verdict import search_sections
from wheeler.runs.folder import Columns
from wheeler.runs.submission import Submission

if TYPE_CHECKING:
    from wheeler.data import Dataset


@dataclass(frozen=True, repr=False)
class FitResult:
    submission: Submission
    dataset: "Dataset"

    def to_dict(self) -> dict[str, Any]:
        return self.submission.to_dict()

    def to_text(self, plus_minus: str = "±") -> str:
        return to_text(fit_sections(self.submission, Columns.of(self.dataset)), plus_minus)


@dataclass(frozen=True, repr=False)
class SearchResult(Findings):
    def to_text(self, plus_minus: str = "±") -> str:
        return to_text(search_sections(self), plus_minus)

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
