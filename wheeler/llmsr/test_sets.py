"""Errors on the test files of an LLM-SR problem. They come after the search, so cannot steer it."""

import logging
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wheeler.data import Dataset, read_table, select
from wheeler.errors import InputError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.forms import AnyForm
from wheeler.llm.sandbox import ProgramError
from wheeler.loop.winners import verdicts
from wheeler.runs.folder import Run
from wheeler.runs.submission import Entry, Submission

log = logging.getLogger("wheeler")


class TestSets:
    """A problem's test_id.csv and test_ood.csv, without the groups that will have no constants."""

    def __init__(self, folder: Path, evaluator: Evaluator):
        self.datasets: dict[str, Dataset] = {}
        for file in filter(Path.is_file, [folder / "test_id.csv", folder / "test_ood.csv"]):
            try:
                self.datasets[file.stem] = _read(file, evaluator)
            except InputError as error:
                log.warning("%s is not used. %s", file.name, error)

    def __bool__(self) -> bool:
        return bool(self.datasets)

    def record(self, run: Run, entries: list[Entry], proposed: Iterable[AnyForm]) -> None:
        """Store the errors of each form that `best` may name. A program runs only if just `proposed`."""
        named = {at for verdict in verdicts(run, entries) for at in (*verdict.front, *verdict.ranking[:1])}
        programs, inputs = {form.key: form for form in proposed}, tuple(run.manifest.columns.inputs)
        with run.editing_summary() as summary:
            for fitted in map(run.log.__getitem__, sorted(named)):
                if form := fitted.form(inputs) if fitted.expression else programs.get(fitted.source or ""):
                    errors = {name: _error(form, fitted, data) for name, data in self.datasets.items()}
                    summary.tests[fitted.id] = errors


def _read(file: Path, evaluator: Evaluator) -> Dataset:
    train = evaluator.dataset
    if not evaluator.scorer.is_row_by_row or train.regrouped:
        raise InputError("The scorer has its own bind() or partition().")
    data = select(read_table(file), target=train.target, inputs=train.inputs, group_by=train.group_by)
    known = np.flatnonzero(np.isin(data.labels, train.labels))
    if not len(known):
        raise InputError("The search will have constants for none of its groups.")
    if len(known) < len(data):
        left_out = f"{len(data) - len(known)} of the {len(data)} groups of {file.name}"
        log.warning("The search has no constants for %s, so its error leaves them out.", left_out)
    return data.take(known)


def _error(form: AnyForm, fitted: Submission, data: Dataset) -> float | None:
    """The mean squared error over the target's variance, with each group's constants as they were fitted."""
    theta = dict(zip(fitted.labels, fitted.theta, strict=True))
    try:
        predicted = np.concatenate([form.predict(group.X, theta[group.label]) for group in data])
    except ProgramError:
        return None
    with np.errstate(all="ignore"):
        error = float(np.mean((predicted - data.y) ** 2) / np.var(data.y))
    return error if math.isfinite(error) else None
