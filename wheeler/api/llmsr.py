"""The one way into `llmsr/`, which is loaded only for a specification or a problem's folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wheeler.api.objective import recalled
from wheeler.data import Source
from wheeler.errors import InputError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.runs.folder import Run

if TYPE_CHECKING:
    from wheeler.llmsr import Specification, TestSets


def specification(path: str | os.PathLike[str] | None, run: Run | None) -> "Specification | None":
    """Read --spec. A run that follows one needs it named again, since no folder may have code loaded."""
    if path is None:
        if run and (name := run.manifest.options.statement.spec):
            raise InputError(f"{run.path} follows the specification {name!r}. Name it again with --spec.")
        return None
    from wheeler.llmsr import Specification

    return Specification.read(path)


def choose_scorer(
    spec: "Specification | None", run: Run | None, scorer: Any, optimizer: Any, points: Mapping[str, Any]
) -> tuple[Any, Any, bool]:
    """The scorer, the optimizer, and whether the specification chose the scorer.

    Those that are given come first, then the run's, and then the specification's.
    """
    if run:
        own, optimizer = recalled(run, scorer, optimizer)
        scorer = scorer if spec and run.manifest.options.scorer.from_spec else own
    if spec is None:
        return scorer, optimizer, False
    is_given = any(each is not None for each in (scorer, points.get("score"), points.get("metric")))
    chosen = spec.scorer(optimizer, is_overruled=is_given)
    return chosen or scorer, optimizer, chosen is not None


def test_sets(data: Source, evaluator: Evaluator) -> "TestSets | None":
    """The test files of an LLM-SR problem, if the data is its folder or the train.csv in it."""
    if not isinstance(data, str | os.PathLike):
        return None
    path = Path(data).expanduser()
    if not (path.is_dir() or path.name == "train.csv"):
        return None
    from wheeler.llmsr import TestSets

    return TestSets(path if path.is_dir() else path.parent, evaluator)
