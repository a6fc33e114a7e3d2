"""`wheeler.prompt` and `wheeler.submit`: a person or an agent takes the model's place."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np

from wheeler.api.options import checked_seed, job_count, on_inputs, read_formula
from wheeler.errors import InputError
from wheeler.forms import AnyForm
from wheeler.inference.policy import PENALIZE
from wheeler.inference.winner import choose
from wheeler.llm.prompts import prompt_for
from wheeler.llm.reading import Reader, logged_programs, settle
from wheeler.llm.replies import MAX_CHARACTERS
from wheeler.llm.sandbox import SHARED
from wheeler.llm.spec import Spec
from wheeler.llm.task import Statement, Task
from wheeler.runs.folder import Run
from wheeler.runs.submission import Entry

if TYPE_CHECKING:
    from wheeler.api.results import FitResult

_RUNNERS_UP = 8
_CODE = re.compile(r"\bdef |\breturn\b|\bparams\[")


def prompt(run: str | os.PathLike[str], *, describe: str | None = None, seed: int = 0) -> str:
    """What a model would be asked next: the best form so far, after one other that `seed` chooses."""
    opened = Run(run)
    entries = opened.log.entries()
    verdict = choose(entries, opened.manifest.likelihood, PENALIZE)
    leader = verdict.ranking[0]
    others = sorted({*verdict.front, *verdict.ranking[:_RUNNERS_UP]} - {leader})
    parents = [*Random(checked_seed(seed) + len(entries)).sample(others, min(1, len(others))), leader]
    statement, data = Statement.kept_in(opened), opened.dataset
    if describe is not None:
        statement = statement.described(describe)
    searched = data.take(np.flatnonzero(~np.isin(data.labels, opened.manifest.held_out)))
    return prompt_for(Task(searched, statement), [opened.log[index] for index in parents])


def submit(
    run: str | os.PathLike[str],
    form: str | os.PathLike[str],
    *,
    scorer: Any = None,
    optimizer: Any = None,
    spec: str | os.PathLike[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **points: Callable[..., Any],
) -> "FitResult":
    """Score a form as the run's search would, and add it to the log. Several processes may do so at once.

    Args:
        form: A formula, a reply that holds `def equation`, or a `Path` to a file with either.
        scorer, spec: The run's own module or specification, if it was scored by one.
    """
    # A prompt needs no engine, so these wait.
    from wheeler.api.holdout import split
    from wheeler.api.objective import evaluator_for
    from wheeler.api.results import FitResult
    from wheeler.api.specification import require_spec, scorer_of
    from wheeler.fitting.effort import PROPOSED

    opened = Run(run)
    entries, statement = opened.log.entries(), Statement.kept_in(opened)
    if not entries:
        raise InputError(f"{opened.path} holds no submission yet. Begin it with search --resume.")
    if spec is not None:
        scorer = scorer_of(Spec.read(spec), scorer, optimizer, points)
    elif opened.manifest.settings.get("scorer") == statement.spec:
        require_spec(opened, None)
    evaluator, _ = split(evaluator_for(opened, scorer, optimizer, **points), opened.manifest.held_out)
    task = Task(evaluator.dataset, statement)
    known = _logged_keys(opened, entries)
    chosen = evaluator.adapt(_read(form if isinstance(form, str) else _text_of(Path(form)), task, known))
    try:
        fitted = evaluator.evaluate(chosen, replace(PROPOSED, seed=checked_seed(seed), jobs=job_count(jobs)))
    finally:
        SHARED.stop()
    logged = opened.log.append(replace(fitted, origin="user"))
    _report_standing(opened, logged.id, chosen.key in known)
    return FitResult(logged, evaluator.dataset, evaluator)


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _logged_keys(run: Run, entries: Sequence[Entry]) -> set[str]:
    inputs = tuple(run.manifest.columns.inputs)
    return {entry.form(inputs).key for entry in entries if entry.expression} | logged_programs(run.log)


def _read(text: str, task: Task, known: set[str]) -> AnyForm:
    data, limit = task.dataset, task.statement.max_constants
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The submission is longer than the limit of {MAX_CHARACTERS:,} characters.")
    if not _CODE.search(text):
        formula = on_inputs(*read_formula(text, data.table.symbols), data.inputs, data.symbols, data.target)
        if limit and len(formula.constants) > limit:
            raise InputError(
                f"{formula} has {len(formula.constants)} constants, and the run's limit is {limit}."
            )
        return formula
    with contextlib.closing(Reader(task)) as reader:
        reading = settle(reader.offers(text), known.__contains__)
    if reading.form is None:
        raise InputError(f"The submission is {reading.fate}: {reading.reason}.")
    return reading.form


def _report_standing(run: Run, own: int, is_repeat: bool) -> None:
    ranking = choose(run.log.entries(), run.manifest.likelihood, PENALIZE).ranking
    standing = (
        f"ranks {ranking.index(own) + 1} of {len(ranking)}" if own in ranking else "fails on every group"
    )
    repeat = " The log held the same form already." * is_repeat
    logging.getLogger("wheeler").info("Logged as submission %d, which %s.%s", own, standing, repeat)
