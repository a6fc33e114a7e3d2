"""`wheeler.prompt` and `wheeler.submit`: a person or an agent takes the model's place."""

import contextlib
import logging
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from wheeler.api.options import checked_seed, formula_on, job_count
from wheeler.api.results import FitResult
from wheeler.errors import InputError
from wheeler.forms import AnyForm
from wheeler.inference.policy import PENALIZE
from wheeler.inference.winner import choose
from wheeler.llm.prompts import prompt_for
from wheeler.llm.question import Question
from wheeler.llm.reading import Reader, logged_programs, settle
from wheeler.llm.replies import MAX_CHARACTERS
from wheeler.llm.sandbox import SHARED
from wheeler.runs.folder import Run

_RUNNERS_UP = 8
_CODE = re.compile(r"\bdef |\breturn\b|\bparams\[")


def prompt(run: str | os.PathLike[str], *, describe: str | None = None, seed: int = 0) -> str:
    """What a model would be asked next: the best form so far, after one other that `seed` chooses."""
    opened = Run.of_search(run)
    entries = opened.log.entries()
    verdict = choose(entries, opened.manifest.likelihood, PENALIZE)
    leader = verdict.ranking[0]
    others = sorted({*verdict.front, *verdict.ranking[:_RUNNERS_UP]} - {leader})
    parents = [*Random(checked_seed(seed) + len(entries)).sample(others, min(1, len(others))), leader]
    statement, data = opened.manifest.options.statement, opened.dataset
    if describe is not None:
        statement = statement.described(describe)
    searched = data.take(np.flatnonzero(~np.isin(data.labels, opened.manifest.held_out)))
    return prompt_for(Question(searched, statement), [opened.log[index] for index in parents])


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
    # A prompt needs no engine, so these wait.
    from filelock import FileLock

    from wheeler.api import llmsr
    from wheeler.api.holdout import split
    from wheeler.api.objective import evaluator_for
    from wheeler.evaluation.rough import is_explored_roughly
    from wheeler.fitting.effort import FINALIST, PROPOSED
    from wheeler.loop.finish import finish
    from wheeler.loop.winners import as_in_log, refit_winners

    opened = Run.of_search(run)
    # Submissions take turns: one that wins may change the noise, and a form judged under the old one is out.
    with FileLock(opened.path / ".submit.lock"):
        entries, options, inputs = (
            opened.log.entries(),
            opened.manifest.options,
            opened.manifest.columns.inputs,
        )
        if not entries:
            raise InputError(f"{opened.path} holds no submission yet. Begin it with search --resume.")
        needs_spec = options.scorer.name == options.statement.spec  # A plain `evaluate` became a built-in.
        specification = llmsr.specification(spec, opened if needs_spec else None)
        scorer, optimizer, _ = llmsr.choose_scorer(specification, opened, scorer, optimizer, points)
        searched, held_out = split(
            evaluator_for(opened, scorer, optimizer, **points), opened.manifest.held_out
        )
        searched = as_in_log(entries, searched)
        known = {e.form(tuple(inputs)).key for e in entries if e.expression} | logged_programs(opened.log)
        text = form if isinstance(form, str) else _text_of(Path(form))
        chosen = searched.adapt(_read(text, Question(searched.dataset, options.statement), known))
        chosen, starts = searched.visible(chosen)
        effort = replace(
            FINALIST if is_explored_roughly(searched) else PROPOSED,
            seed=checked_seed(seed),
            jobs=job_count(jobs),
        )
        try:
            logged = opened.log.append(replace(searched.evaluate(chosen, effort, starts), origin="submitted"))
        finally:
            SHARED.stop()
        if choose([*entries, logged], opened.manifest.likelihood, PENALIZE).winner == len(entries):
            finish(opened, searched, seed=effort.seed, jobs=effort.jobs)
        entries = refit_winners(opened, searched, held_out, seed=effort.seed, jobs=effort.jobs)
        ranking = choose(entries, opened.manifest.likelihood, PENALIZE).ranking
        if (last := [e.id for e in entries[logged.id + 1 :] if e.is_repeat_of(logged)]) and last[
            -1
        ] in ranking:
            logged = opened.log[last[-1]]  # It leads, and so has been fitted once more.
    _report_standing(logged.id, ranking, chosen.key in known)
    return FitResult(logged, searched.dataset, searched)


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _read(text: str, question: Question, known: set[str]) -> AnyForm:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The submission is longer than the limit of {MAX_CHARACTERS:,} characters.")
    if not _CODE.search(text):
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
