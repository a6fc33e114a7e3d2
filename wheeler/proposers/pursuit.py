"""Stepwise regression over forms: many steps in one task, on the screen's rows alone.

A greedy step often takes a wrong term that resembles the right one, so a pursuit goes back as well as on.
It keeps every form that it has fitted, and steps from the smallest of the best that it has not yet left.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from wheeler import tuning
from wheeler.forms import Form
from wheeler.forms.graph import has_absurd_number, operands, substitute
from wheeler.proposers.proposal import Proposal, Values, derived, simplified
from wheeler.proposers.protocol import Context, Task
from wheeler.proposers.space import Space
from wheeler.proposers.spelling import cheapest
from wheeler.proposers.steps import Method, without_idle_terms
from wheeler.proposers.workbench import Change, Draft, Workbench, no_larger_before


@dataclass(frozen=True)
class Pursuit:
    """A task's generator: it takes the method's steps from the origin, and proposes the best of each size."""

    origin: Callable[[Space], Iterable[Change]]
    method: Method
    island: int | None = None
    closely: bool = False  # On far more rows than the screen has, which then gets no say in what is found.
    view: Callable[[Space], Space | None] | None = None  # The data in other inputs, if it has such.

    def as_task(self) -> Task:
        turns = tuning.PURSUIT_TURNS * (1 + self.closely)
        return Task(self, math.inf, retries=True, is_ranked=self.closely, turns=turns)

    def __call__(self, context: Context) -> list[Proposal]:
        space, proposals = context.space.closer if self.closely else context.space, []
        with np.errstate(all="ignore"):
            if self.view:
                if not (
                    (seen := self.view(space)) and context.is_new(f"in {seen.meanings} {space.is_denoised}")
                ):
                    return []
                space = seen
            drafts = _Drafts(context, space)
            drafts.fit(self.origin(space))
            self._walk(drafts, space)
        for rank, draft in enumerate(drafts.front()):
            graph = substitute(draft.form.graph, space.meanings)
            values: Values = {name: space.lent(own) for name, own in draft.values.items()}
            if self.method.nests and rank < tuning.LEADERS:
                graph, values = cheapest(*simplified(graph, values))
            proposals.append(derived(graph, values, context.space.inputs, "evolve", self.island))
        return proposals

    def _walk(self, drafts: "_Drafts", space: Space) -> None:
        patience, idle = 1 if self.closely else self.method.patience, 0
        for turn in range(tuning.TURNS_PER_PATIENCE * patience):
            if idle == patience or not (
                draft := drafts.next(f"{self.method.name} on {space.rows_each} {space.meanings}")
            ):
                return
            before = drafts.best
            for changes, most in self.method.steps:
                drafts.fit(changes(draft, space, f"of turn {turn}"), most)
            if drafts.best is not before:
                drafts.fit([without_idle_terms(drafts.best, drafts.bench)])
            idle = 0 if drafts.best.nats > before.nats + tuning.CLOSE_NATS else idle + 1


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
        drafts = sorted(self._fitted.items(), key=lambda pair: -pair[1].nats)
        grains = [draft.form.complexity // tuning.SIZE_GRAIN for _, draft in drafts]
        better = no_larger_before(np.array(grains, int)).tolist()
        return list(zip(better, grains, (key for key, _ in drafts), strict=True))

    def next(self, kind: str) -> Draft | None:
        """A form from which no pursuit of this kind has stepped lately."""
        layers = self._layers()
        keys = (key for *_, key in layers[:1] + sorted(layers))
        return next((self._fitted[key] for key in keys if self._context.is_new(f"{kind} from {key}")), None)

    def front(self) -> list[Draft]:
        """Best first: the few best of all, and the two best of each size."""
        ranked = enumerate(self._layers())
        return [
            self._fitted[key] for rank, (better, _, key) in ranked if better < 2 or rank < 2 * tuning.DEPTH
        ]
