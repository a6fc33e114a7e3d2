"""The way into the loop."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.problem import prepare
from wheeler.forms import AnyForm
from wheeler.loop import search
from wheeler.loop.clustering import parse_rule
from wheeler.loop.islands import Islands
from wheeler.loop.plan import Plan
from wheeler.loop.session import Session
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.protocol import Proposer
from wheeler.runs.folder import Run
from wheeler.runs.submission import Entry


class _Adviser:
    def __init__(self, proposer: Proposer):
        self.proposer = proposer

    @property
    def done(self) -> bool:
        return not self.proposer.is_waiting

    def poll(self, loop: search.Search) -> Any:
        def draw() -> Any:
            members, island = loop.islands.draw()
            return [SimpleNamespace(fit=member.candidate.submission) for member in members], island

        view: Any = SimpleNamespace(
            draw_parents=draw, is_logged=loop.recorder.logged.__contains__, has_held=loop.archive.has_held
        )
        return self.proposer.propose(view)

    def close(self) -> Any:
        return None


def run_search(
    run: Run,
    searched: Evaluator,
    held_out: Evaluator | None,
    plan: Plan,
    *,
    given: Sequence[AnyForm] = (),
    proposers: Sequence[Proposer] = (),
    progress: Callable[[search.Progress], None] | None = None,
    client: Any = None,
) -> list[Entry]:
    prepare()
    rule = plan.cluster_by or searched.scorer.cluster_by
    rule = parse_rule(rule) if isinstance(rule, str) else rule
    names = plan.proposers
    limits = search.Plan(
        plan.seconds, plan.max_forms, plan.seed, "evolve" in names, bool(names or proposers), rule,
        plan.max_constants or 16,
    )  # fmt: skip
    first = [Proposal(form, "user", keep=True) for form in given]
    islands = Islands[Any](plan.buffer, searched.dataset.symbols, plan.seed)
    adviser = _Adviser(proposers[0]) if proposers else None
    session = Session(searched, held_out, limits, names, first, islands, adviser, plan.jobs, client)
    session.run(run, progress or (lambda _: None))
    return run.log.entries()
