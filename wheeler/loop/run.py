"""The way into the loop: one sitting of a search, from an open run to its summary."""

import contextlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from wheeler import tuning
from wheeler.errors import WheelerError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.rough import for_exploring
from wheeler.fitting.effort import FINALIST, THOROUGH
from wheeler.fitting.problem import prepare
from wheeler.forms import AnyForm
from wheeler.inference.curves import form_of
from wheeler.inference.policy import PENALIZE
from wheeler.inference.winner import choose, current
from wheeler.loop.buffer import Buffer, rule_of
from wheeler.loop.finish import finish
from wheeler.loop.panel import Panel
from wheeler.loop.plan import Plan, Progress
from wheeler.loop.pools import Alongside, InProcess, Pool, Processes
from wheeler.loop.recorder import Recorder
from wheeler.loop.search import Search
from wheeler.loop.winners import as_in_log, refit_winners
from wheeler.loop.worker import Worker
from wheeler.proposers.catalogue import given_forms, pilots
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.protocol import Proposer
from wheeler.runs.folder import Run
from wheeler.runs.submission import Entry


def run_search(
    run: Run,
    searched: Evaluator,
    held_out: Evaluator | None,
    plan: Plan,
    *,
    given: Sequence[AnyForm] = (),
    proposers: Sequence[Proposer] = (),
    progress: Callable[[Progress], None] | None = None,
    client: Any = None,
) -> list[Entry]:
    """Search, and return the log's entries. After Ctrl-C or an error too, the run is left whole.

    Args:
        given: Forms that are logged however they fit, whatever the budget.
        proposers: Those beside the built-in ones that the plan names.
        client: Dask's, to run the tasks on a cluster.
    """
    prepare()
    data, scorer = searched.dataset, searched.scorer
    entries = run.log.entries()
    earlier, logged = _earlier_work(entries, run)
    searched = as_in_log(entries, searched)
    panel = Panel.of(searched)
    if data.schema.timing:
        from wheeler.loop import rates  # It loads SciPy's splines.

        searched, own = rates.begin(run, entries, searched, panel, plan.proposers)
        plan, proposers, earlier = replace(plan, proposers=()), [*proposers, own], []
    worker = Worker(
        for_exploring(searched.on(panel.data), pilots), plan.max_constants or tuning.MAX_CONSTANTS
    )
    finalist, thorough = (
        replace(effort, seed=plan.seed, jobs=plan.jobs, forbid_poles=worker.space.forbids_poles)
        for effort in (FINALIST, THOROUGH)
    )
    recorder = Recorder(run.log, searched, panel, finalist, logged)
    buffer = Buffer(plan.buffer, data.symbols, plan.seed, rule_of(plan.cluster_by or scorer.cluster_by))
    afresh = replace(plan, seed=plan.seed + 1_000_003 * len(run.log))  # A resumed search takes another path.

    with threadpool_limits(1):  # So that sums come out the same here as in a worker.
        search = Search(afresh, worker, proposers, buffer, recorder)
        try:
            with contextlib.closing(_pool(worker, plan.jobs, client)) as pool:
                pool.wait_until_ready()
                search.run(pool, [*given_forms(given, worker.space), *earlier], progress)
            recorder.log_finalists(search.ranking, search.deadline)
        except KeyboardInterrupt:
            recorder.log_once(search.ranking[0])
            if held_out:
                refit_winners(run, searched, held_out, seed=plan.seed, jobs=plan.jobs, seconds=0)
            raise
        except WheelerError:  # As from a cluster or a model's server. The log may be at fault too.
            with contextlib.suppress(WheelerError):
                recorder.log_finalists(search.ranking, search.deadline)
            raise
        except BrokenExecutor:
            if scorer.is_batched:  # A user's scorer that killed a worker would kill this process too.
                recorder.log_finalists(search.ranking, search.deadline)
            raise WheelerError(
                f"A worker died, by a crash in a scorer or for lack of memory. --resume continues {run.path}."
            ) from None
        finally:
            _add_to_summary(run, search)
        seconds = tuning.POOLED_SECONDS + tuning.POOLED_TIME * plan.seconds
        finish(run, searched, thorough)
        return refit_winners(run, searched, held_out, seed=plan.seed, jobs=plan.jobs, seconds=seconds)


def _earlier_work(entries: list[Entry], run: Run) -> tuple[list[Proposal], set[str]]:
    """The best of a run's logged forms, to build on, and the keys of all that count."""
    forms = {
        id: form_of(entries[id], run.manifest.columns) for id in current(entries) if entries[id].expression
    }
    best = []
    if len(entries) > 1:
        verdict = choose(entries, run.manifest.likelihood, PENALIZE)
        best = [entries[id] for id in dict.fromkeys(verdict.front + verdict.ranking[: tuning.RESUMED_FORMS])]
    own = [entry for entry in best if entry.origin != "baseline" and entry.id in forms and not entry.shared]
    proposals = [Proposal(forms[entry.id], entry.origin, entry.law) for entry in own]
    return proposals, {form.key for form in forms.values()}


def _pool(worker: Worker, jobs: int, client: Any) -> Pool:
    if client is None and jobs == 1:
        return InProcess(worker)
    if client is None:  # A user's scorer may crash or hang, so it is kept out of this process.
        has_time = worker.evaluator.scorer.is_batched and jobs <= tuning.FEW_WORKERS
        return (Alongside if has_time else Processes)(worker, jobs)
    from wheeler.loop.dask import Cluster

    return Cluster(worker, client)


def _add_to_summary(run: Run, search: Search) -> None:
    with run.editing_summary() as summary:
        summary.tried += search.tried
        summary.screened_out += search.tried - search.evaluated
        summary.clusters = search.buffer.clusters
        summary.seconds += max(0.0, time.time() - search.budget.began)
        summary.stopped, summary.out_of_time = search.stopped, search.out_of_time
