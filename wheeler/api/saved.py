"""Results that are read from a run folder: a search's, and that of `fit --out`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from wheeler.api.options import limits_in
from wheeler.api.results import Result, bounds_setting, reading_settings
from wheeler.data import Dataset
from wheeler.data.schema import Schema
from wheeler.errors import InputError
from wheeler.forms import Form
from wheeler.inference.curves import Curves
from wheeler.models.requirement import Requirement
from wheeler.reports import outline
from wheeler.reports.blocks import Section
from wheeler.reports.findings import Findings
from wheeler.reports.text import to_text
from wheeler.reports.verdict import search_sections
from wheeler.runs.folder import Run
from wheeler.runs.migration import with_noise
from wheeler.runs.options import DataOptions
from wheeler.runs.quantities import read_quantities
from wheeler.runs.submission import Submission

if TYPE_CHECKING:
    from wheeler.evaluation.evaluator import Evaluator


class Contested(InputError):
    """There is no winner to use until a policy for failed groups is chosen."""

    exit_status = 3


class SavedResult(Result):
    """A result that is read from a run folder."""

    run: Run

    @abstractmethod
    def with_quantities(self, answers: list[Submission]) -> "SavedResult":
        """This result with `answers` in place of the fits in `curves`: the same, with quantities added."""

    @abstractmethod
    def _own_settings(self) -> dict[str, Any]:
        """The settings that belong to this kind of run."""

    @property
    def dataset(self) -> Dataset:  # type: ignore[override]
        return self.run.dataset

    @property
    def columns(self) -> Schema:
        return self.run.manifest.columns

    @property
    def reading(self) -> DataOptions:
        return self.run.manifest.options.data

    @property
    def _folder(self) -> Path:
        return self.run.path

    def _evaluator(self, scorer: Any, points: dict[str, Any]) -> "Evaluator":
        from wheeler.api.objective import evaluator_for

        return evaluator_for(self.run, scorer, **points)

    def _settings(self) -> dict[str, Any]:
        manifest, options = self.run.manifest, self.run.manifest.options
        return {
            "data": list(options.files),
            **reading_settings(options.data),
            "scorer": options.scorer.name,
            "optimizer": options.scorer.optimizer,
            **self._own_settings(),
            "data checksum": manifest.data_fingerprint,
            "versions": [f"{name} {number}" for name, number in manifest.versions.items()],
        }


class SearchResult(Findings, SavedResult):
    """A run, with its winner under some policy."""

    @property
    def fitted(self) -> Submission:
        if self.winner is None:
            raise Contested(
                f"The winner is contested: it depends on whether a form may fail on some groups. "
                f"wheeler best shows why. To settle it, give {' or '.join(self.settlements)}."
            )
        return self.winner

    @property
    def _findings(self) -> Findings:
        return self

    def sections(self, most: int = outline.MOST_GROUPS) -> list[Section]:
        return search_sections(self, most)

    def to_text(self, plus_minus: str = "±") -> str:
        return to_text(search_sections(self, is_brief=self.is_brief), plus_minus)

    def to_dict(self) -> dict[str, Any]:
        return self._document(lambda index: msgspec.json.decode(self.run.log.line(index)))

    def to_json(self) -> bytes:
        """The log's lines are JSON already, and may be large, so they are passed on as they are."""
        return msgspec.json.encode(self._document(lambda at: msgspec.Raw(self.run.log.line(at).rstrip())))

    def _curves_of(self, fitted: Submission, basis: Curves | None) -> Curves:
        curves = super()._curves_of(fitted, basis)
        if self.run.manifest.format == 1 and isinstance(curves.form, Form):
            return replace(curves, fitted=with_noise(fitted, curves.form, curves.data))
        return curves

    def with_quantities(self, answers: list[Submission]) -> "SearchResult":
        return replace(self, answers=answers)

    def _own_settings(self) -> dict[str, Any]:
        options = self.run.manifest.options
        return {
            **msgspec.json.decode(msgspec.json.encode(options.search)),
            **(msgspec.structs.asdict(options.model) if options.model.model else {}),
            "specification": options.statement.spec,
            "describe": options.statement.description,
        }

    def _document(self, read: Callable[[int], Any]) -> dict[str, Any]:
        """The JSON document, with each form as `read` gives it from its position in the log."""
        verdict, read = self.verdict, cache(read)

        def line(index: int | None) -> Any:
            if self.answers and index == verdict.winner:
                return self.answers[0].to_dict()
            return None if index is None else read(index)

        document = {
            "winner": line(verdict.winner),
            "front": [line(index) for index in verdict.front],
            "contested": verdict.contested and {name: line(at) for name, at in verdict.contested.items()},
            "run": str(self.run.path),
            "rivals": [line(index) for index in verdict.rivals],
            "classic": line(verdict.classic),
            "classic_behind": self.classic_behind,
            "split": self.split
            and [
                {"form": line(camp.form), "groups": [self.labels[index] for index in camp.groups]}
                for camp in self.split.camps
            ],
            "poorly_fitted": [self.labels[index] for index in verdict.poorly_fitted],
            "unusable": [self.labels[index] for index in verdict.unusable],
            "pooled_score": self.pooled_score,
            "holdout": self.held_out and self.held_out.to_dict(),
            "tests": self.tests,
        }
        if self.top:
            document["top"] = [line(index) for index in verdict.ranking[: self.top]]
        return document


@dataclass(frozen=True, repr=False, eq=False)
class SavedFit(SavedResult):
    """A run with one form, which is its winner."""

    run: Run
    winner: Submission

    @classmethod
    def of(cls, run: Run) -> "SavedFit":
        if len(run.log.entries()) != 1:
            raise InputError(f"{run.path} is damaged: a fit's log has one line. Restore it from a copy.")
        with run.reading("submissions.jsonl"):
            return cls(run, replace(run.log[0], quantities=read_quantities(run.log.line(0))))

    @property
    def fitted(self) -> Submission:
        return self.winner

    def with_quantities(self, answers: list[Submission]) -> "SavedFit":
        """The fit's tests stay, unless their intervals were at another level."""
        [fitted], before = answers, self.winner.quantities
        if before and fitted.quantities and before.level == fitted.quantities.level:
            fitted = replace(fitted, quantities=replace(fitted.quantities, differences=before.differences))
        return replace(self, winner=fitted)

    def sections(self, most: int = outline.MOST_GROUPS) -> list[Section]:
        return outline.fit_sections(self.winner, self.columns, most)

    def to_dict(self) -> dict[str, Any]:
        """The document has the keys of a search's, so that a program can read either."""
        line = self.winner.to_dict()
        lacking = "contested", "classic", "classic_behind", "split", "pooled_score", "holdout", "tests"
        empty: dict[str, Any] = {"rivals": [], "poorly_fitted": [], "unusable": []} | dict.fromkeys(lacking)
        return {"winner": line, "front": [line], "run": str(self.run.path), **empty}

    def _curves_of(self, fitted: Submission, basis: Curves | None) -> Curves:
        curves, options = super()._curves_of(fitted, basis), self.run.manifest.options.fit
        assert options
        require = tuple(Requirement.read(text, curves.form) for text in options.inequalities)
        return replace(curves, bounds=limits_in(options.bounds), require=require)

    def _own_settings(self) -> dict[str, Any]:
        settings = msgspec.structs.asdict(self.run.manifest.options.fit)  # type: ignore[arg-type]
        return {
            name: settings[name] for name in ("require", "covariates", "uncorrelated", "seed")
        } | bounds_setting(self.curves[0].bounds)
