"""The work that workers do. Each task depends on its arguments alone, so who runs it makes no difference."""

import itertools
import math
import time
import zlib
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.engine import Strategy
from wheeler.forms import AnyForm, Array, Form, constant_names, shape_key
from wheeler.forms.graph import constant
from wheeler.forms.naming import lettered, with_signs
from wheeler.loop.screen import Glimpse, Screen
from wheeler.proposers.evolve import Breeder
from wheeler.proposers.proposal import Parent, Proposal, Values
from wheeler.proposers.reduce import reductions, sharings
from wheeler.runs.submission import Submission

MAX_COMPLEXITY = 120
MAX_CONSTANTS = 16
TWIN_NATS = 0.01  # Forms that the screen finds this close are the same curves, written differently.


@dataclass(frozen=True)
class Candidate:
    """A form that has been evaluated."""

    form: AnyForm
    submission: Submission
    keep: bool = False
    improves: bool = False  # A better fit of a form that the search has held before.
    glimpse: float = -math.inf  # Its merit on the screen.
    values: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Brief:
    """What the search knew when it handed out a task."""

    seed: int
    deadline: float
    bar: Sequence[float]  # By complexity: the merit on the screen that earns an evaluation.
    known: Sequence[tuple[float, int]]  # The merit and complexity of forms already kept, sorted.
    recent: np.ndarray  # Marks of forms tried lately. A new mark displaces the old one in its slot.

    def has_twin(self, merit: float, complexity: int) -> bool:
        start = bisect_left(self.known, (merit - TWIN_NATS, 0))
        near = itertools.takewhile(lambda other: other[0] < merit + TWIN_NATS, self.known[start : start + 20])
        return any(size <= complexity for _, size in near)


@dataclass
class Batch:
    digests: list[int] = field(default_factory=list)  # One for each form tried, in order.
    candidates: dict[int, Candidate] = field(default_factory=dict)  # By position among those.


def digest(key: str) -> int:
    """A 64-bit hash that, unlike Python's, is the same in every process."""
    text = key.encode()
    return zlib.crc32(text) << 32 | zlib.crc32(text[::-1])


def slot_and_mark(digest: int) -> tuple[int, int]:
    return digest & 0xFFFF, digest >> 48 | 1


class Lab:
    def __init__(self, evaluator: Evaluator, taken: Collection[str]):
        self.evaluator = evaluator
        self.taken = taken  # Names that constants must avoid.

    @cached_property
    def screen(self) -> Screen:
        return Screen(self.evaluator.rows)

    @cached_property
    def breeder(self) -> Breeder:
        return Breeder(self.evaluator.dataset.symbols, self.evaluator.dataset.X)

    def baseline(self) -> Candidate:
        """The constant form, which every other is measured against."""
        form = Form(constant(next(constant_names(self.taken))), self.evaluator.dataset.symbols)
        return self._evaluate(Proposal(form, "baseline", keep=True), Strategy())

    def examine(self, brief: Brief, proposals: Sequence[Proposal]) -> Batch:
        return self._sift(brief, proposals, quota=len(proposals))

    def breed(self, brief: Brief, parent: Parent, mate: Parent, island: int, count: int) -> Batch:
        children = self.breeder.children(parent, mate, island, brief.seed)
        return self._sift(brief, itertools.islice(children, 2 * count), quota=4, most=count)

    def refine(self, brief: Brief, parent: Parent, fitted: Submission) -> Batch:
        return self._sift(brief, reductions(parent, fitted), quota=4)

    def share(self, brief: Brief, form: Form, fitted: Submission) -> Batch:
        batch = Batch()
        for proposal in sharings(form, fitted):
            if time.time() < brief.deadline:
                batch.candidates[len(batch.digests)] = self._evaluate(proposal, Strategy(0), fitted.theta)
                batch.digests.append(digest(proposal.form.key))
        return batch

    def _sift(self, brief: Brief, proposals: Iterable[Proposal], quota: int, most: float = math.inf) -> Batch:
        """Screen the proposals, and evaluate those that clear the bar by most."""
        batch, tried = Batch(), set[int]()
        hopefuls: list[tuple[float, int, Proposal, Glimpse]] = []
        for proposal in proposals:
            if len(batch.digests) >= most or time.time() > brief.deadline:
                break
            form = proposal.form
            if not isinstance(form, Form) or form.shared:
                batch.candidates[len(batch.digests)] = self._evaluate(proposal, Strategy(seed=brief.seed))
                batch.digests.append(digest(form.key))
                continue
            own = digest(shape_key(form.graph) if proposal.derived else form.key)
            slot, mark = slot_and_mark(own)
            if proposal.derived and (
                own in tried or brief.recent[slot] == mark or not _is_sensible(form, len(brief.bar))
            ):
                continue
            tried.add(own)
            glimpse = self.screen.look(form, proposal.starts, brief.seed + len(tried))
            margin = (
                math.inf
                if proposal.keep
                else glimpse.merit - brief.bar[min(form.complexity, len(brief.bar) - 1)]
            )
            if margin > 0:
                hopefuls.append((margin, len(batch.digests), proposal, glimpse))
            batch.digests.append(own)

        hopefuls.sort(key=lambda hopeful: -hopeful[0] / hopeful[2].form.complexity)
        for _, position, proposal, glimpse in hopefuls:
            if len(batch.candidates) >= quota or time.time() > brief.deadline:
                break
            merit, values = self.screen.second_look(glimpse)
            if proposal.derived:
                if brief.has_twin(merit, proposal.form.complexity):
                    continue
                proposal, values = self._tidied(proposal, values)
            strategy = Strategy(1.0 if proposal.keep else 0.1, seed=brief.seed)
            candidate = self._evaluate(proposal, strategy, self._lent(proposal.form, values))
            batch.candidates[position] = replace(candidate, glimpse=merit)
        return batch

    def _tidied(self, proposal: Proposal, values: Values) -> tuple[Proposal, Values]:
        form = proposal.form
        assert isinstance(form, Form)
        negative = {name for name, value in values.items() if (value < 0).sum() > 2 * (value > 0).sum()}
        graph, names = lettered(with_signs(form.graph, negative), self.taken)
        values = {names[name]: -value if name in negative else value for name, value in values.items()}
        return replace(proposal, form=Form(graph, form.inputs)), values

    def _lent(self, form: AnyForm, values: Values) -> Array:
        """Starts for every group: its own if it was screened, and else a screened group's."""
        lender = np.arange(len(self.evaluator.dataset)) % len(self.screen.groups)
        lender[self.screen.groups] = range(len(self.screen.groups))
        return np.array([values[name][lender] for name in form.constants]).reshape(-1, len(lender)).T

    def _evaluate(self, proposal: Proposal, strategy: Strategy, starts: Array | None = None) -> Candidate:
        form = proposal.form
        submission = self.evaluator.evaluate(form, replace(strategy, forbid_poles=True), starts)
        submission = replace(submission, origin=proposal.origin, law=proposal.law, island=proposal.island)
        values = dict(zip(form.constants, submission.theta[self.screen.groups].T, strict=True))
        return Candidate(form, submission, proposal.keep, values=values)


def _is_sensible(form: Form, complexities: int) -> bool:
    shape = form.graph.shape
    is_finite = "nan," not in shape and "inf," not in shape
    return (
        form.graph.varies
        and is_finite
        and len(form.graph.constants) <= MAX_CONSTANTS
        and form.complexity < complexities
    )
