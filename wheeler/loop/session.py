"""One sitting of a search, from an open run to its summary."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from wheeler.errors import WheelerError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import FINALIST, THOROUGH
from wheeler.forms import parse
from wheeler.inference.policy import PENALIZE, REJECT, TOLERATE_QUARTER
from wheeler.inference.winner import choose
from wheeler.loop.archive import Member
from wheeler.loop.islands import Islands
from wheeler.loop.lab import Lab
from wheeler.loop.recorder import Recorder, panel_of
from wheeler.loop.search import Adviser, Plan, Progress, Search
from wheeler.loop.seeds import earlier_work, named, seeds
from wheeler.loop.workers import InProcess, Processes, Workers
from wheeler.proposers.proposal import Proposal
from wheeler.runs.folder import Run, Summary


@dataclass(frozen=True)
class Session:
    evaluator: Evaluator  # On the groups that are searched.
    held_out: Evaluator | None
    plan: Plan
    proposers: Sequence[str]
    given: Sequence[Proposal]
    islands: Islands[Member]
    adviser: Adviser | None
    jobs: int
    client: Any = None  # Dask's.

    def run(self, run: Run, report: Callable[[Progress], None]) -> None:
        """After Ctrl-C or an error too, the run is left whole, with a summary."""
        data = self.evaluator.dataset
        panel = panel_of(data, self.evaluator.scorer.is_row_by_row)
        on_panel = self.evaluator if panel is data else self.evaluator.on(panel)
        lab = Lab(on_panel, set(data.table.symbols.values()), self.plan.max_constants)
        effort = replace(FINALIST, seed=self.plan.seed, jobs=self.jobs)
        recorder = Recorder(run.log, self.evaluator, panel, effort)
        earlier, recorder.logged = earlier_work(run, data.symbols)
        plan = replace(self.plan, seed=self.plan.seed + 1_000_003 * len(run.log))
        first_forms = [*named(self.given, data.symbols, lab.taken), *earlier]
        first_forms += seeds(self.proposers, data.symbols, lab.taken)

        with threadpool_limits(1):  # So that sums come out the same here as in a worker.
            search = Search(plan, lab, self.islands, recorder)
            try:
                with contextlib.closing(self._workers(lab)) as workers:
                    workers.wait_until_ready()
                    search.run(workers, first_forms, self.adviser, report)
                search.finish()
            except KeyboardInterrupt:
                search.finish(hurry=True)
                raise
            except BrokenExecutor:
                raise WheelerError(
                    f"A worker died, by a crash in a scorer or for lack of memory. "
                    f"--resume continues {run.path}."
                ) from None
            finally:
                run.save_summary(summary := self._summary(run, search))
            self._check_winners(run, summary)
            run.save_summary(summary)

    def _workers(self, lab: Lab) -> Workers:
        if self.client is None:
            return InProcess(lab) if self.jobs == 1 else Processes(lab, self.jobs)
        from wheeler.loop.dask import Cluster

        return Cluster(lab, self.client)

    def _summary(self, run: Run, search: Search) -> Summary:
        summary = run.summary or Summary()
        summary.tried += len(search.tried)
        summary.screened_out += len(search.tried) - search.evaluated
        if self.adviser:
            summary.model = self.adviser.close()
        summary.clusters = self.islands.clusters
        summary.seconds += max(0.0, time.time() - search.began)
        return summary

    def _check_winners(self, run: Run, summary: Summary) -> None:
        """Fit each form that some policy would name: under one theta, and on the held-out groups."""
        data = self.evaluator.dataset
        entries, effort = run.log.entries(), replace(THOROUGH, seed=self.plan.seed, jobs=self.jobs)
        winners = set()
        for policy in (REJECT, TOLERATE_QUARTER, PENALIZE):
            for select in ("parsimony", "score") if self.held_out else ("parsimony",):
                with contextlib.suppress(WheelerError):  # The policy admits no form.
                    winners.add(choose(entries, run.manifest.likelihood, policy, select).winner)
        hurried = replace(effort, deadline=time.time() + 2 + self.plan.seconds / 10)
        for entry in entries:
            if entry.id not in winners or entry.expression is None:
                continue
            form = parse(entry.expression, data.symbols, entry.shared)
            if len(data) > 1:
                with contextlib.suppress(TimeoutError):  # Under a slow scorer, it is not worth a long wait.
                    pooled = self.evaluator.pooled_score(form, hurried)
                    summary.pooled[entry.id] = pooled if math.isfinite(pooled) else None
            if self.held_out:
                refitted = replace(
                    self.held_out.evaluate(form, effort), id=entry.id, origin=entry.origin, law=entry.law
                )
                summary.held_out[entry.id] = refitted.to_dict()
