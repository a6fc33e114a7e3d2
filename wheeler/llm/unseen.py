"""Errors on the test files of an LLM-SR problem. They come after the search, so cannot steer it."""

import contextlib
import logging
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from wheeler.data import Dataset, Source, read_table, select
from wheeler.errors import InputError, WheelerError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.forms import AnyForm
from wheeler.inference.policy import PENALIZE, REJECT, TOLERATE_QUARTER
from wheeler.inference.winner import SELECTIONS, choose
from wheeler.llm.sandbox import ProgramError
from wheeler.runs.folder import Run, Summary
from wheeler.runs.submission import Submission

TEST_SETS = ("test_id", "test_ood")
log = logging.getLogger("wheeler")


def read_test_sets(source: Source, evaluator: Evaluator) -> dict[str, Dataset]:
    """Those beside the train.csv that is searched, without groups that will have no constants."""
    if not isinstance(source, str | os.PathLike):
        return {}
    path, train = Path(source).expanduser(), evaluator.dataset
    folder = path.parent if path.name == "train.csv" else path
    found = {}
    for file in filter(Path.is_file, [folder / f"{name}.csv" for name in TEST_SETS]):
        if not evaluator.scorer.is_row_by_row or train.regrouped:
            log.warning("%s is not used, since the scorer has its own bind() or partition().", file.name)
            continue
        try:
            data = select(read_table(file), target=train.target, inputs=train.inputs, group_by=train.group_by)
        except InputError as error:
            log.warning("%s is not used. %s", file.name, error)
            continue
        known = np.flatnonzero(np.isin(data.labels, train.labels))
        if not len(known):
            log.warning(
                "%s is not used, since the search will have constants for none of its groups.", file.name
            )
            continue
        if len(known) < len(data):
            left_out = f"{len(data) - len(known)} of the {len(data)} groups of {file.name}"
            log.warning("The search has no constants for %s, so its error leaves them out.", left_out)
        found[file.stem] = data.take(known)
    return found


def record_test_errors(run: Run, test_sets: Mapping[str, Dataset], proposed: Iterable[AnyForm]) -> None:
    """For every form that `best` may name. A program is run only if it was `proposed` in this sitting."""
    entries, named = run.log.entries(), set()
    for policy in (REJECT, TOLERATE_QUARTER, PENALIZE):
        for rule in SELECTIONS:
            with contextlib.suppress(WheelerError):  # The policy admits no form.
                verdict = choose(entries, run.manifest.likelihood, policy, rule)
                named |= {*verdict.front, *verdict.ranking[:1]}
    programs = {form.key: form for form in proposed if form.expression is None}
    summary = run.summary or Summary()
    for fitted in map(run.log.__getitem__, sorted(named)):
        inputs = tuple(run.manifest.columns.inputs)
        if form := fitted.form(inputs) if fitted.expression else programs.get(fitted.source or ""):
            summary.tests[fitted.id] = {name: _error(form, fitted, data) for name, data in test_sets.items()}
    run.save_summary(summary)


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
