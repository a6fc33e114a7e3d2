"""`wheeler.search`: find the law."""

import contextlib
import logging
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from wheeler.api.best import best
from wheeler.api.holdout import choose_held_out, split
from wheeler.api.manifest import file_names, manifest_of
from wheeler.api.objective import build_evaluator, recalled
from wheeler.api.options import Names, checked_seed, job_count, on_inputs, read_form
from wheeler.api.results import SearchResult
from wheeler.api.specification import first_equation, inputs_for, require_spec, scorer_of, statement_of
from wheeler.data import Source, read_table, select
from wheeler.errors import InputError
from wheeler.fitting.problem import prepare
from wheeler.inference.policy import Policy
from wheeler.llm import model as limits
from wheeler.llm.sandbox import SHARED
from wheeler.llm.spec import Spec
from wheeler.llm.task import Task
from wheeler.llm.unseen import read_test_sets, record_test_errors
from wheeler.loop.clustering import Rule, parse_rule
from wheeler.loop.islands import Islands
from wheeler.loop.search import Plan, Progress
from wheeler.loop.seeds import chosen_proposers
from wheeler.loop.session import Session
from wheeler.proposers.proposal import Proposal
from wheeler.runs.folder import Run, check_unused

DEFAULT_SECONDS = 30.0
MAX_INPUTS = 100


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a search. What it had found is in the run at `path`."""

    def __init__(self, path: Path):
        super().__init__(f"The search was interrupted. wheeler.best({str(path)!r}) gives the best so far.")
        self.path = path


def search(
    data: Source,
    *,
    target: str | None = None,
    inputs: Names | None = None,
    group_by: Names | None = None,
    sigma: str | None = None,
    sheet: str | None = None,
    scorer: Any = None,
    optimizer: Any = None,
    cluster_by: str | Rule | None = None,
    failed_groups: str | None = None,
    form: str | Sequence[str] = (),
    proposers: Names | None = None,
    holdout_groups: float | str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    describe: str | None = None,
    spec: str | os.PathLike[str] | None = None,
    max_calls: int = limits.MAX_CALLS,
    call_timeout: float = limits.CALL_TIMEOUT,
    concurrency: int = limits.CONCURRENCY,
    max_tokens: int = limits.MAX_TOKENS,
    temperature: float | None = None,
    buffer: str = "wheeler_funsearch",
    time: float | None = None,
    max_forms: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    progress: Callable[[Progress], None] | None = None,
    **points: Callable[..., Any],
) -> SearchResult:
    """Search for the form that fits every group, each with constants of its own.

    The keywords mirror the options of `wheeler search`. `scheduler` may be a Dask client, `progress` is
    called as the search goes, and `points` takes plug-ins as plain functions, such as `score=`.
    """
    earlier = _run_to_continue(out, resume)
    if earlier:
        columns = earlier.manifest.columns
        target, sigma = target or columns.target, sigma or columns.sigma
        inputs, group_by = inputs or list(columns.inputs.values()), group_by or columns.group_by or None
        require_spec(earlier, spec)
    if failed_groups:
        Policy.parse(failed_groups)
    names, jobs = chosen_proposers(proposers, has_model=model is not None), job_count(jobs)
    if base_url and model is None:
        raise InputError("--base-url says where a model is. Name the model too, with --model.")
    asked = None
    if model is not None and "llm" in names:
        asked = limits.Model(model, base_url, max_calls, call_timeout, concurrency, max_tokens, temperature)
    elif model is not None:
        logging.getLogger("wheeler").warning("The model is not asked, since --proposers leaves out llm.")
    specification = None if spec is None else Spec.read(spec)

    table = read_table(data, sheet=sheet)
    if specification and inputs is None:
        inputs = inputs_for(specification, table, target, sigma)
    dataset = select(table, target=target, inputs=inputs, group_by=group_by, sigma=sigma)
    if not 0 < len(dataset.inputs) <= MAX_INPUTS:
        raise InputError(
            f"A search takes 1 to {MAX_INPUTS} inputs, not {len(dataset.inputs)}. Name them with --inputs."
        )
    forms = [form] if isinstance(form, str) else list(form)
    given = [
        on_inputs(*read_form(text, table), dataset.inputs, dataset.symbols, dataset.target) for text in forms
    ]
    if specification:
        specification.check_inputs(dataset.inputs)
        scorer = scorer_of(specification, scorer, optimizer, points)
    if earlier:
        scorer, optimizer = recalled(earlier, scorer, optimizer)
    evaluator = build_evaluator(dataset, scorer, optimizer, **points)
    held_out = (
        earlier.manifest.held_out if earlier else choose_held_out(evaluator.dataset, holdout_groups, seed)
    )
    searched, unsearched = split(evaluator, held_out)
    statement = statement_of(searched, describe, specification, earlier)
    task = Task(searched.dataset, statement)
    test_sets = read_test_sets(data, searched)
    rule = (
        parse_rule(cluster_by) if isinstance(cluster_by, str) else cluster_by or evaluator.scorer.cluster_by
    )
    plan = Plan(
        *_budget(time, max_forms, asked is not None), checked_seed(seed), "evolve" in names, bool(names), rule
    )
    plan = replace(plan, max_constants=statement.max_constants or plan.max_constants)
    settings = {
        "data": file_names(data),
        "scorer": evaluator.scorer.name,
        "optimizer": optimizer if isinstance(optimizer, str | None) else "function",
        "cluster_by": cluster_by if isinstance(cluster_by, str | None) else "function",
        "failed_groups": failed_groups,
        "forms": forms,
        "proposers": names,
        "model": asked and asdict(asked),
        "statement": statement,
        "buffer": buffer,
        "time": plan.seconds,
        "max_forms": plan.max_forms,
        "seed": seed,
        "jobs": jobs,
    }
    manifest = manifest_of(evaluator, held_out, settings)
    if earlier:
        earlier.check_continues(manifest)
    first_forms = [*given, *(first_equation(specification, task) if specification else ())]
    proposals = [Proposal(each, "user", keep=True) for each in first_forms]
    islands = Islands[Any](buffer, dataset.symbols, seed)

    with contextlib.ExitStack() as stack:
        stack.callback(SHARED.stop)
        client = None
        if scheduler is not None:
            from wheeler.loop.cluster import connect

            client = stack.enter_context(connect(scheduler))
        prepare()
        run = earlier or Run.create(out, evaluator.dataset, manifest)
        adviser = None
        try:
            if asked:
                from wheeler.llm.adviser import ModelAdviser

                adviser = stack.enter_context(contextlib.closing(ModelAdviser(asked, task, run)))
            session = Session(searched, unsearched, plan, names, proposals, islands, adviser, jobs, client)
            session.run(run, progress or (lambda _: None))
            if test_sets:
                record_test_errors(
                    run, test_sets, [*first_forms, *(adviser.proposed.values() if adviser else ())]
                )
        except KeyboardInterrupt:
            raise Interrupted(run.path) from None
    return best(run.path, failed_groups=failed_groups)


def _run_to_continue(out: str | os.PathLike[str] | None, resume: bool) -> Run | None:
    if out is None:
        if resume:
            raise InputError("--resume needs the run to continue. Name its folder with --out.")
    elif resume and Path(out, "run.json").exists():
        return Run(out)
    else:
        check_unused(Path(out))
    return None


def _budget(time: float | None, max_forms: int | None, has_model: bool) -> tuple[float, float]:
    """Seconds and forms. With a model and neither, its calls are the budget."""
    if time is not None and not 0 < time < math.inf:
        raise InputError(f"--time must be a positive number of seconds, not {time}.")
    if max_forms is not None and max_forms < 1:
        raise InputError(f"--max-forms must be at least 1, not {max_forms}.")
    return time or (math.inf if max_forms or has_model else DEFAULT_SECONDS), max_forms or math.inf
