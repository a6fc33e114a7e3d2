"""A fit that `fit --out` kept as a run."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec

from wheeler.api.options import limits_in
from wheeler.api.results import OfRun, bounds_setting
from wheeler.errors import InputError
from wheeler.inference.curves import Curves
from wheeler.models.requirement import Requirement
from wheeler.reports import outline
from wheeler.reports.blocks import Section
from wheeler.runs.folder import Run
from wheeler.runs.quantities import read_quantities
from wheeler.runs.submission import Submission


@dataclass(frozen=True, repr=False, eq=False)
class SavedFit(OfRun):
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

    def having(self, answers: list[Submission]) -> "SavedFit":
        """The fit's tests stay, unless their intervals were at another level."""
        [fitted], before = answers, self.winner.quantities
        if before and fitted.quantities and before.level == fitted.quantities.level:
            fitted = replace(fitted, quantities=replace(fitted.quantities, differences=before.differences))
        return replace(self, winner=fitted)

    def sections(self, most: int = outline.MOST_GROUPS) -> list[Section]:
        return outline.fit_sections(self.winner, self.columns, most)

    def to_dict(self) -> dict[str, Any]:
        """With the keys of a search's, so that a program can read either."""
        line = self.winner.to_dict()
        empty: dict[str, Any] = {"rivals": [], "poorly_fitted": [], "unusable": []} | dict.fromkeys(
            ("pooled_score", "holdout", "tests")
        )
        return {"winner": line, "front": [line], "contested": None, "run": str(self.run.path), **empty}

    def _curves_of(self, fitted: Submission, basis: Curves | None) -> Curves:
        curves, options = super()._curves_of(fitted, basis), self.run.manifest.options.fit
        assert options
        require = tuple(Requirement.read(text, curves.form) for text in options.inequalities)
        return replace(curves, bounds=limits_in(options.bounds), require=require)

    def _how(self) -> dict[str, Any]:
        settings = msgspec.structs.asdict(self.run.manifest.options.fit)  # type: ignore[arg-type]
        return {
            name: settings[name] for name in ("require", "covariates", "uncorrelated", "seed")
        } | bounds_setting(self.curves[0].bounds)
