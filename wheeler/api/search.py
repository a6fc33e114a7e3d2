"""`wheeler.search`: find the law."""

import logging
import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from wheeler.api import llmsr
from wheeler.api.best import judged
from wheeler.api.courses import check_scorer, courses_to_search, given_system
from wheeler.api.holdout import choose_held_out, split
from wheeler.api.keywords import OF_SEARCH, listing_options, read_keywords
from wheeler.api.manifest import manifest_of, recorded
from wheeler.api.objective import build_evaluator
from wheeler.api.options import checked_seed, formula_on, job_count, names_in
from wheeler.api.reading import dataset_of, read
from wheeler.api.saved import SearchResult
from wheeler.api.spike_times import for_spikes, on_stimuli, recording
from wheeler.data import Dataset, Source
from wheeler.errors import InputError
from wheeler.forms import AnyForm
from wheeler.loop.plan import Plan, Progress
from wheeler.loop.run import run_search
from wheeler.proposers.table import PROPOSERS
from wheeler.runs.folder import Run, check_unused
from wheeler.runs.options import Options

if TYPE_CHECKING:
    from wheeler.llm.proposer import ModelProposer
    from wheeler.llm.server import Server

DEFAULT_SECONDS = 30.0
MAX_INPUTS = 100


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a search. What it had found is in the run at `path`."""

    def __init__(self, path: Path):
        super().__init__(f"The search was interrupted. wheeler.best({str(path)!r}) gives the best so far.")
        self.path = path


@listing_options(*OF_SEARCH)
def search(
    data: Source,
    *,
    scorer: Any = None,
    optimizer: Any = None,
    cluster_by: str | Callable[..., Any] | None = None,
    spec: str | os.PathLike[str] | None = None,
    spike_times: "Source | None" = None,
    scheduler: Any = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    progress: Callable[[Progress], None] | None = None,
    **keywords: Any,
) -> SearchResult:
    """Search for the form that fits every group, each with constants of its own.

    Each option of `wheeler search` is a keyword, such as `group_by=` or `max_forms=`, and so is each plug-in
    point, such as `score=`. `scheduler` may be a Dask client, and `progress` is called as the search goes.
    """
    earlier = _run_to_continue(out, resume)
    keywords["cluster_by"] = None if callable(cluster_by) else cluster_by
    options, points = read_keywords(data, keywords, earlier)
    if spike_times is not None:
        data, roles = recording(data, spike_times, options.data)
        options = replace(options, data=on_stimuli(data, roles))
        scorer = scorer if earlier else for_spikes(scorer, points)
    options, server = _with_server(options)
    specification = llmsr.specification(spec, earlier)
    dataset = _dataset(data, options, specification)
    scorer, optimizer, from_spec = llmsr.choose_scorer(specification, earlier, scorer, optimizer, points)
    evaluator = build_evaluator(dataset, scorer, optimizer, **points)
    if dataset.schema.timing:
        check_scorer(evaluator.scorer)
    held_out = choose_held_out(evaluator.dataset, options.search, earlier)
    searched, held = split(evaluator, held_out)
    options = recorded(options, searched, optimizer, from_spec, specification)
    plan, given = _plan(options, cluster_by), _given_forms(options, searched.dataset, specification)
    test_sets = llmsr.test_sets(data, searched)

    with ExitStack() as stack:  # All is checked by now, so bad input leaves no folder behind.
        client = _dask_client(stack, scheduler)
        manifest = manifest_of(evaluator, held_out, options)
        run = earlier.continued(manifest) if earlier else Run.create(out, evaluator.dataset, manifest)
        run.dataset = evaluator.dataset  # Unlike the stored table, it has a DataFrame's index.
        try:
            models = _model_proposers(stack, run, searched.dataset, server)
            entries = run_search(
                run, searched, held, plan, given=given, proposers=models, progress=progress, client=client
            )
            if test_sets:
                test_sets.record(run, entries, [*given, *(form for each in models for form in each.forms)])
        except KeyboardInterrupt:
            raise Interrupted(run.path) from None
    return judged(run, entries, is_brief=True)


def _run_to_continue(out: str | os.PathLike[str] | None, resume: bool) -> Run | None:
    if not resume:
        if out is not None:
            check_unused(out)
        return None
    if out is None:
        raise InputError("--resume needs the run to continue. Name its folder with --out.")
    if not Path(out, "run.json").exists():
        raise InputError(f"{out} holds no run to resume. Check --out, or leave out --resume to begin one.")
    return Run.of_search(out)


def _with_server(options: Options) -> "tuple[Options, Server | None]":
    """The server to ask, if any, and the options with a note of it."""
    if options.model.model is None:
        return options, None
    from wheeler.llm.server import Server

    server = Server.named(options.model.base_url)  # Even if it is not asked: run.json must hold no password.
    if "llm" not in names_in(options.search.proposers):
        logging.getLogger("wheeler").warning("The model is not asked, since --proposers leaves out llm.")
        return options, None
    server.check_ready(earlier_url=None if options.model.base_url else options.server)
    return replace(options, server=server.url), server


def _dataset(data: Source, options: Options, specification: "llmsr.Specification | None") -> Dataset:
    table, roles = read(data, options.data, options.search.formulas)
    if roles.over is not None:
        if specification:
            raise InputError("A specification describes a formula, and --over asks for rates. Leave out one.")
        return courses_to_search(table, roles, options.search.formulas)
    if specification and roles.inputs is None:
        by_position = specification.inputs_in(table, roles.target, roles.sigma)
        roles = replace(roles, inputs=by_position and tuple(by_position))
    dataset = dataset_of(table, roles)
    if not 0 < len(dataset.inputs) <= MAX_INPUTS:
        raise InputError(
            f"A search takes 1 to {MAX_INPUTS} inputs, not {len(dataset.inputs)}. Name them with --inputs."
        )
    if specification:
        specification.check_inputs(dataset.inputs)
    return dataset


def _plan(options: Options, cluster_by: Any) -> Plan:
    """With a model and no limit on time or forms, its calls are the budget."""
    search, proposers = options.search, names_in(options.search.proposers)
    has_budget = bool(search.time or search.max_forms or "llm" in proposers)
    return Plan(
        seconds=search.time or (math.inf if has_budget else DEFAULT_SECONDS),
        settles=not has_budget,
        max_forms=search.max_forms or math.inf,
        seed=checked_seed(search.seed),
        jobs=job_count(search.jobs),
        proposers=tuple(name for name in proposers if name in PROPOSERS),
        buffer=search.buffer,
        cluster_by=cluster_by or search.cluster_by,
        max_constants=options.statement.max_constants,
    )


def _given_forms(options: Options, dataset: Dataset, spec: "llmsr.Specification | None") -> list[AnyForm]:
    if dataset.schema.timing:
        return [given_system(dataset, text) for text in options.search.formulas]
    first = spec.first_forms(dataset, options.statement) if spec else []
    return [*(formula_on(dataset, text) for text in options.search.formulas), *first]


def _dask_client(stack: ExitStack, scheduler: Any) -> Any:
    if scheduler is None:
        return None
    from wheeler.loop.dask import connect

    return stack.enter_context(connect(scheduler))


def _model_proposers(
    stack: ExitStack, run: Run, dataset: Dataset, server: "Server | None"
) -> "Sequence[ModelProposer]":
    if server or run.manifest.options.statement.spec:  # Either may bring a program.
        from wheeler.llm.sandbox import SHARED

        stack.callback(SHARED.stop)
    if server is None:
        return []
    from wheeler.llm.proposer import ModelProposer

    return [stack.enter_context(closing(ModelProposer(server, run, dataset)))]
