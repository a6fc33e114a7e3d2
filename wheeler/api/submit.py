"""`wheeler.submit`: a person or an agent adds a form to a search's run."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wheeler.api import llmsr
from wheeler.api.courses import given_system
from wheeler.api.holdout import split
from wheeler.api.objective import evaluator_for
from wheeler.api.options import checked_seed, formula_on, job_count
from wheeler.api.results import FitResult
from wheeler.errors import InputError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.rough import is_explored_roughly
from wheeler.fitting.effort import FINALIST, GIVEN, PROPOSED
from wheeler.forms import AnyForm
from wheeler.inference.curves import form_of
from wheeler.inference.policy import PENALIZE
from wheeler.inference.winner import Verdict, choose
from wheeler.llm.question import Question
from wheeler.llm.reading import Reader, logged_programs, settle
from wheeler.llm.replies import MAX_CHARACTERS
from wheeler.llm.sandbox import SHARED
from wheeler.loop.finish import finish
from wheeler.loop.winners import as_in_log, refit_winners
from wheeler.runs.folder import Run
from wheeler.runs.submission import Entry, Submission

_CODE = re.compile(r"\bdef |\breturn\b|\bparams\[")
_REPLY = re.compile(rf"{_CODE.pattern}|```")  # For rates, which may come as equations among prose.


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
) -> FitResult:
    """Score a form as the run's search would, and add it to the log. Several processes may do so at once.

    Args:
        form: A formula, a reply that holds `def equation`, or a `Path` to a file with either.
        scorer, spec: The run's own module or specification, if it was scored by one.
    """
    opened, seed, jobs = Run.of_search(run), checked_seed(seed), job_count(jobs)
    text = form if isinstance(form, str) else _text_of(Path(form))
    with opened.submitting():
        entries = opened.log.entries()
        if not entries:
            raise InputError(f"{opened.path} holds no submission yet. Begin it with search --resume.")
        searched, held_out = _evaluators(opened, scorer, optimizer, spec, points)
        searched = as_in_log(entries, searched)
        known = _logged_keys(opened, entries)
        chosen = _read(text, Question(searched.dataset, opened.manifest.options.statement), known)
        logged, key = _append(opened, searched, chosen, seed, jobs)
        if _verdict(opened, [*entries, logged]).winner == len(entries):
            finish(opened, searched, replace(GIVEN, seed=seed, jobs=jobs))
        entries = refit_winners(opened, searched, held_out, seed=seed, jobs=jobs)
        ranking = _verdict(opened, entries).ranking
        logged = _latest_fit(opened, logged, entries, ranking)
    _report_standing(logged.id, ranking, key in known)
    return FitResult(logged, searched.dataset, searched)


def _evaluators(
    run: Run, scorer: Any, optimizer: Any, spec: str | os.PathLike[str] | None, points: Mapping[str, Any]
) -> tuple[Evaluator, Evaluator | None]:
    """The run's objective on the groups that it searched, and on those that it held out."""
    options = run.manifest.options
    needs_spec = options.scorer.name == options.statement.spec  # A plain `evaluate` became a built-in.
    specification = llmsr.specification(spec, run if needs_spec else None)
    scorer, optimizer, _ = llmsr.choose_scorer(specification, run, scorer, optimizer, points)
    return split(evaluator_for(run, scorer, optimizer, **points), run.manifest.held_out)


def _logged_keys(run: Run, entries: Sequence[Entry]) -> set[str]:
    return {
        form_of(entry, run.manifest.columns).key for entry in entries if entry.expression
    } | logged_programs(run.log)


def _append(run: Run, evaluator: Evaluator, form: AnyForm, seed: int, jobs: int) -> tuple[Submission, str]:
    """Fit the form and log it. Returns its line, and the key of the form as the scorer has adapted it."""
    form, starts = evaluator.visible(evaluator.adapt(form))
    effort = replace(
        FINALIST if is_explored_roughly(evaluator) or evaluator.dataset.schema.timing else PROPOSED,
        seed=seed,
        jobs=jobs,
    )
    try:
        fitted = evaluator.evaluate(form, effort, starts)
    finally:
        SHARED.stop()
    return run.log.append(replace(fitted, origin="submitted")), form.key


def _verdict(run: Run, entries: Sequence[Entry]) -> Verdict:
    return choose(entries, run.manifest.likelihood, PENALIZE)


def _latest_fit(run: Run, logged: Submission, entries: Sequence[Entry], ranking: list[int]) -> Submission:
    """A form that takes the lead is fitted once more, and that line replaces its first."""
    refits = [entry.id for entry in entries[logged.id + 1 :] if entry.is_repeat_of(logged)]
    return run.log[refits[-1]] if refits and refits[-1] in ranking else logged


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _read(text: str, question: Question, known: set[str]) -> AnyForm:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The submission is longer than the limit of {MAX_CHARACTERS:,} characters.")
    if question.dataset.schema.timing and not _REPLY.search(text):
        return given_system(question.dataset, text)
    if not (question.dataset.schema.timing or _CODE.search(text)):
        formula, limit = formula_on(question.dataset, text), question.statement.max_constants
        if limit and (count := len(formula.constants)) > limit:
            raise InputError(f"{formula} has {count} constants, and the run's limit is {limit}.")
        return formula
    with contextlib.closing(Reader(question)) as reader:
        reading = settle(reader.offers(text), known.__contains__)
    if reading.form is None:
        raise InputError(f"The submission is {reading.fate}: {reading.reason}.")
    return reading.form


def _report_standing(own: int, ranking: list[int], is_repeat: bool) -> None:
    rank = f"ranks {ranking.index(own) + 1} of {len(ranking)}" if own in ranking else "fails on every group"
    repeat = " The log held the same form already." * is_repeat
    logging.getLogger("wheeler").info("Logged as submission %d, which %s.%s", own, rank, repeat)
