"""One sitting of a search, from an open run to its summary."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.engine import Strategy
from wheeler.forms import parse
from wheeler.loop.archive import Member
from wheeler.loop.islands import Islands
from wheeler.loop.lab import Lab
from wheeler.loop.recorder import Recorder, panel_of
from wheeler.loop.search import Adviser, Plan, Progress, Search
from wheeler.loop.seeds import earlier_work, seeds
from wheeler.loop.workers import start_workers
from wheeler.proposers.proposal import Proposal
from wheeler.runs.folder import Run, Summary
from wheeler.runs.policy import PENALIZE, REJECT, TOLERATE_QUARTER
from wheeler.runs.selection import choose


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

    def run(self, run: Run, report: Callable[[Progress], None]) -> None:
        """After Ctrl-C too, the run is left whole, with a summary."""
        data = self.evaluator.dataset
        panel = panel_of(data, self.evaluator.can_thin)
        on_panel = self.evaluator if panel is data else self.evaluator.on(panel)
        lab = Lab(on_panel, set(data.table.symbols.values()), self.plan.max_constants)
        recorder = Recorder(
            run.log,
            self.evaluator,
            panel,
            Strategy(0.5, forbid_poles=True, seed=self.plan.seed, jobs=self.jobs),
        )
        earlier, recorder.logged = earlier_work(run, data.symbols)
        plan = replace(self.plan, seed=self.plan.seed + 1_000_003 * len(run.log))
        first_forms = [*self.given, *earlier, *seeds(self.proposers, data.symbols, lab.taken)]

        with threadpool_limits(1):  # So that sums come out the same here as in a worker.
            search = Search(plan, lab, self.islands, recorder)
            workers, interrupted = start_workers(lab, self.jobs), True
            try:
                search.run(workers, first_forms, self.adviser, report)
                interrupted = False
            except KeyboardInterrupt:
                search.finish(hurry=True)
                raise
            finally:
                workers.close()
                if interrupted:
                    run.save_summary(self._summary(run, search))
            search.finish()
            summary = self._summary(run, search)
            self._check_winners(run, summary, lab.evaluator)
            run.save_summary(summary)

    def _summary(self, run: Run, search: Search) -> Summary:
        summary = run.summary or Summary()
        summary.tried += len(search.tried)
        summary.screened_out += len(search.tried) - search.evaluated
        if self.adviser:
            summary.model = self.adviser.close()
        summary.clusters = self.islands.clusters
        summary.seconds += max(0.0, time.time() - search.began)
        return summary

    def _check_winners(self, run: Run, summary: Summary, panel: Evaluator) -> None:
        """Fit each form that some policy would name: under one theta, and on the held-out groups."""
        entries, strategy = run.log.entries(), Strategy(seed=self.plan.seed, jobs=self.jobs)
        winners = {
            choose(entries, run.manifest.likelihood, policy, select).winner
            for policy in (REJECT, TOLERATE_QUARTER, PENALIZE)
            for select in (("parsimony", "score") if self.held_out else ("parsimony",))
            if policy is PENALIZE or not all(entry.failed.any() for entry in entries)
        }
        for entry in (entries[winner] for winner in sorted(winners - {None}) if winner is not None):
            if entry.expression is None:
                continue
            form = parse(entry.expression, panel.dataset.symbols, entry.shared)
            if len(panel.dataset) > 1:
                pooled = self.evaluator.pooled_score(form, strategy)
                summary.pooled[entry.id] = pooled if math.isfinite(pooled) else None
            if self.held_out:
                refitted = self.held_out.evaluate(form, strategy)
                summary.held_out[entry.id] = replace(
                    refitted, id=entry.id, origin=entry.origin, law=entry.law
                ).to_dict()
