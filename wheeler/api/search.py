"""`wheeler.search`: find the law."""

import math
import os
import platform
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from wheeler.api.best import best
from wheeler.api.objective import build_evaluator
from wheeler.api.options import Names, checked_seed, job_count, on_inputs, read_form
from wheeler.api.results import SearchResult
from wheeler.data import Dataset, Source, read_table, select
from wheeler.errors import InputError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.problem import prepare
from wheeler.loop.clustering import Rule, parse_rule
from wheeler.loop.islands import Islands
from wheeler.loop.search import Plan, Progress
from wheeler.loop.seeds import chosen_proposers
from wheeler.loop.session import Session
from wheeler.proposers.proposal import Proposal
from wheeler.runs.folder import Columns, Manifest, Run, check_unused
from wheeler.runs.policy import Policy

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
    buffer: str = "wheeler_funsearch",
    time: float | None = None,
    max_forms: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    progress: Callable[[Progress], None] | None = None,
    **points: Callable[..., Any],
) -> SearchResult:
    """Search for the form that fits every group, each with constants of its own.

    The keywords mirror the options of `wheeler search`. `progress` is called as the search goes, and
    `points` takes plug-ins as plain functions: partition, bind, score, metric, constrain, optimize.
    """
    if resume and out is None:
        raise InputError("--resume needs the run to continue. Name its folder with --out.")
    earlier = Run(out) if resume and out is not None and Path(out, "run.json").exists() else None
    if earlier:
        columns = earlier.manifest.columns
        target, sigma = target or columns.target, sigma or columns.sigma
        inputs, group_by = inputs or list(columns.inputs.values()), group_by or columns.group_by or None
    elif out is not None:
        check_unused(Path(out))
    if failed_groups:
        Policy.parse(failed_groups)
    names, jobs = chosen_proposers(proposers, has_model=False), job_count(jobs)

    table = read_table(data, sheet=sheet)
    dataset = select(table, target=target, inputs=inputs, group_by=group_by, sigma=sigma)
    if not 0 < len(dataset.inputs) <= MAX_INPUTS:
        raise InputError(
            f"A search takes 1 to {MAX_INPUTS} inputs, and has {len(dataset.inputs)}. Name them with --inputs."
        )
    forms = [form] if isinstance(form, str) else list(form)
    given = [
        on_inputs(*read_form(text, table), dataset.inputs, dataset.symbols, dataset.target) for text in forms
    ]
    evaluator = build_evaluator(dataset, scorer, optimizer, **points)
    rule = (
        parse_rule(cluster_by) if isinstance(cluster_by, str) else cluster_by or evaluator.scorer.cluster_by
    )
    plan = Plan(*_budget(time, max_forms), checked_seed(seed), "evolve" in names, bool(names), rule)
    settings = {
        "data": [Path(path).name for path in _paths(data)],
        "scorer": evaluator.scorer.name,
        "optimizer": optimizer if isinstance(optimizer, str | None) else "function",
        "cluster_by": cluster_by if isinstance(cluster_by, str | None) else "function",
        "failed_groups": failed_groups,
        "forms": forms,
        "proposers": names,
        "buffer": buffer,
        "time": plan.seconds,
        "max_forms": plan.max_forms,
        "seed": seed,
        "jobs": jobs,
    }
    held_out = earlier.manifest.held_out if earlier else _held_out(evaluator.dataset, holdout_groups, seed)
    manifest = _manifest(evaluator, held_out, settings)
    if earlier:
        earlier.check_continues(manifest)
    session = Session(
        *_split(evaluator, held_out),
        plan,
        names,
        given=[Proposal(each, "user", keep=True) for each in given],
        islands=Islands(buffer, dataset.symbols, seed),
        adviser=None,
        jobs=jobs,
    )

    prepare()
    run = earlier or Run.create(out, evaluator.dataset, manifest)
    try:
        session.run(run, progress or (lambda _: None))
    except KeyboardInterrupt:
        raise Interrupted(run.path) from None
    return best(run.path, failed_groups=failed_groups)


def _budget(time: float | None, max_forms: int | None) -> tuple[float, float]:
    if time is not None and not 0 < time < math.inf:
        raise InputError(f"--time must be a positive number of seconds, not {time}.")
    if max_forms is not None and max_forms < 1:
        raise InputError(f"--max-forms must be at least 1, not {max_forms}.")
    return time or (math.inf if max_forms else DEFAULT_SECONDS), max_forms or math.inf


def _paths(data: Source) -> list[Any]:
    return (
        [data]
        if isinstance(data, str | os.PathLike)
        else list(data)
        if isinstance(data, list | tuple)
        else []
    )


def _held_out(dataset: Dataset, amount: float | str | None, seed: int) -> tuple[str, ...]:
    if not amount:
        return ()
    try:
        number = (
            float(amount[:-1]) / 100 if isinstance(amount, str) and amount.endswith("%") else float(amount)
        )
    except ValueError:
        number = math.nan
    count = max(1, round(number * len(dataset))) if 0 < number < 1 else number
    if not (0 <= count < len(dataset) and float(count).is_integer()):
        raise InputError(
            f"--holdout-groups cannot be {amount}: give a count or a share that leaves some of the {len(dataset)} groups."
        )
    chosen = np.random.default_rng(seed).choice(len(dataset), int(count), replace=False)
    return tuple(dataset.labels[index] for index in sorted(chosen))


def _split(evaluator: Evaluator, held_out: Sequence[str]) -> tuple[Evaluator, Evaluator | None]:
    if not held_out:
        return evaluator, None
    data = evaluator.dataset
    is_held = np.isin(data.labels, held_out)
    return evaluator.on(data.take(np.flatnonzero(~is_held))), evaluator.on(data.take(np.flatnonzero(is_held)))


def _manifest(evaluator: Evaluator, held_out: tuple[str, ...], settings: dict[str, Any]) -> Manifest:
    libraries = {name: version(name) for name in ("numpy", "numba")}
    return Manifest(
        columns=Columns.of(evaluator.dataset),
        likelihood=evaluator.scorer.likelihood,
        held_out=held_out,
        data_fingerprint=evaluator.dataset.fingerprint(),
        scorer_fingerprint=evaluator.scorer.fingerprint,
        settings=settings,
        versions={"wheeler": version("wheeler-sr"), "python": platform.python_version(), **libraries},
    )
