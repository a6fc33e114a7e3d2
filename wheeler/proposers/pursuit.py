"""Stepwise regression over forms: many steps in one task, on the screen's rows alone.

A greedy step often takes a wrong term that resembles the right one, so a pursuit goes back as well as on.
It keeps every form that it has fitted, and steps from the smallest of the best that it has not yet left.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from wheeler import tuning
from wheeler.forms import Form
from wheeler.forms.graph import has_absurd_number, operands
from wheeler.proposers.proposal import Proposal, derived
from wheeler.proposers.protocol import Context, Task
from wheeler.proposers.space import Space
from wheeler.proposers.spelling import cheapest
from wheeler.proposers.steps import Steps, without_idle_terms
from wheeler.proposers.workbench import Change, Draft, Workbench

Origin = Callable[[Space], Iterable[Change]]


def pursuit(
    origin: Origin, steps: Steps, patience: int, island: int | None = None, closely: bool = False
) -> Task:
    """Args:
    patience: It ends after so many turns in a row that find no better form. With 0 it takes one turn.
    closely: Work on far more rows than the screen does, which then has no say in what is found.
    """
    generate = partial(_pursued, origin, steps, patience, island, closely)
    return Task(generate, math.inf, retries=True, is_ranked=closely)


@np.errstate(all="ignore")
def _pursued(
    origin: Origin, steps: Steps, patience: int, island: int | None, closely: bool, context: Context
) -> list[Proposal]:
    space = context.space.closer if closely else context.space
    drafts, idle = _Drafts(context, space), 0
    drafts.fit(origin(space))
    for turn in range(max(tuning.TURNS_PER_PATIENCE * patience, 1)):
        if not (draft := drafts.next(f"{len(steps)} steps, {patience > 0}, {closely}")):
            break
        before = drafts.best
        for changes, most in steps:
            drafts.fit(changes(draft, space, f"of turn {turn}"), most)
        if drafts.best is not before:
            drafts.fit([without_idle_terms(drafts.best, drafts.bench)])
        idle = 0 if drafts.best.nats > before.nats + tuning.CLOSE_NATS else idle + 1
        if idle >= patience:
            break
    proposals = []
    for rank, draft in enumerate(drafts.front()):
        graph, values = draft.form.graph, {name: space.lent(own) for name, own in draft.values.items()}
        if patience and rank < tuning.LEADERS:
            graph, values = cheapest(graph, values)
        proposals.append(
            Proposal(Form(graph, space.inputs), "evolve", island=island, starts=values, derived=True)
        )
    return proposals


class _Drafts:
    """The forms that one pursuit has fitted."""

    def __init__(self, context: Context, space: Space):
        self.bench, self._context = space.tool(Workbench), context
        self._tried, self._fitted = set[str](), dict[str, Draft]()

    @property
    def best(self) -> Draft:
        return max(self._fitted.values(), key=lambda draft: draft.nats)

    def fit(self, changes: Iterable[Change], most: float = math.inf) -> None:
        """The first `most` that are new, and not too large."""
        for graph, values in changes:
            proposal = derived(graph, values, self.bench.inputs, "evolve", None)
            form, key = proposal.form, proposal.key
            assert isinstance(form, Form)
            if key in self._tried or has_absurd_number(form.graph) or not self._has_room_for(form):
                continue
            self._tried.add(key)
            self._context.count(key)
            draft = self.bench.fit(form.graph, proposal.starts, self._context.seed + len(self._tried))
            if draft.nats > -math.inf:
                self._fitted[key] = draft
            if (most := most - 1) <= 0:
                return

    def _has_room_for(self, form: Form) -> bool:
        if any(len(term.constants) > tuning.TERM_CONSTANTS for term in operands(form.graph, "add")):
            return False
        most = min(tuning.PURSUED_CONSTANTS, self.bench.sizes.max() // 5 + 1)
        return 0 < len(form.constants) <= most and form.complexity <= tuning.PURSUED_COMPLEXITY

    def _layers(self) -> list[tuple[int, int, str]]:
        """For each form, best first: how many better ones are no larger, its size, and its key."""
        keys = sorted(self._fitted, key=lambda key: -self._fitted[key].nats)
        sizes = np.array([self._fitted[key].form.complexity // tuning.SIZE_GRAIN for key in keys])
        better = np.tril(sizes <= sizes[:, None], -1).sum(axis=1)
        return list(zip(better.tolist(), sizes.tolist(), keys, strict=True))

    def next(self, kind: str) -> Draft | None:
        """A form from which no pursuit of this kind has stepped lately."""
        layers = self._layers()
        keys = (key for *_, key in layers[:1] + sorted(layers))
        return next((self._fitted[key] for key in keys if self._context.is_new(f"{kind} from {key}")), None)

    def front(self) -> list[Draft]:
        return [self._fitted[key] for better, _, key in self._layers() if better < tuning.DEPTH]
