"""The work that workers do. Each task depends on its arguments alone, so who runs it makes no difference."""

import contextlib
import itertools
import math
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wheeler.evaluation.evaluator import Evaluator
from wheeler.fitting.effort import GIVEN, PROPOSED, REFINE, Effort
from wheeler.fitting.rows import Rows
from wheeler.forms import Array, Form, Node, constant_names, shape_key
from wheeler.forms.graph import constant
from wheeler.forms.naming import lettered, with_signs
from wheeler.inference.merit import is_listed
from wheeler.loop.messages import Batch, Brief, Candidate, Recent, digest
from wheeler.loop.plausible import is_aliased, is_sensible
from wheeler.loop.screen import Glimpse, Screen, screen_for
from wheeler.proposers.evolve import Breeder
from wheeler.proposers.proposal import Parent, Proposal, Values, simplified
from wheeler.proposers.reduce import reductions, sharings
from wheeler.proposers.residuals import Scanner
from wheeler.runs.submission import Submission


class _Hopeful(NamedTuple):
    position: int  # In the batch.
    proposal: Proposal
    glimpse: Glimpse
    margin: float  # By which it cleared the bar.


class Lab:
    def __init__(self, evaluator: Evaluator, taken: Collection[str], max_constants: int):
        self.evaluator = evaluator
        self.taken = taken  # Names that constants must avoid.
        self.max_constants = max_constants
        self.can_screen = evaluator.proxy is not None
        self.brood = 100 if self.can_screen else 6
        self.quota = 3 if evaluator.scorer.is_batched else 1  # Evaluations for each brood.

    @cached_property
    def screen(self) -> Screen:
        return screen_for(self.evaluator)

    @cached_property
    def breeder(self) -> Breeder:
        return Breeder(self.evaluator.dataset.symbols, self.evaluator.dataset.X)

    @cached_property
    def scanner(self) -> Scanner:
        sample = self.evaluator.proxy
        assert sample is not None
        return Scanner(self.evaluator.dataset.symbols, Rows.of(sample), self.screen.groups)

    def baseline(self) -> Candidate:
        """The constant form, which every other is measured against."""
        form = Form(constant(next(constant_names(self.taken))), self.evaluator.dataset.symbols)
        return self._evaluate(Proposal(form, "baseline", keep=True), GIVEN)

    def examine(self, brief: Brief, proposals: Sequence[Proposal]) -> Batch:
        return self._sift(brief, proposals, quota=8 * self.quota)

    def breed(self, brief: Brief, parent: Parent, mate: Parent, island: int) -> Batch:
        drafts = set[int]()

        def is_new(draft: Node) -> bool:
            own = digest("draft " + draft.shape)
            if own in drafts or own in brief.recent:
                return False
            drafts.add(own)
            return True

        # A node adds about 1.3 to the complexity.
        room = max(3 * (len(brief.bar) - parent.form.complexity) // 4, 0)
        children = self.breeder.children(parent, mate, island, brief.seed, room, is_new)
        batch = self._sift(brief, children, self.quota, most=self.brood)
        batch.drafts = list(drafts)
        return batch

    def reduce(self, brief: Brief, parent: Parent, fitted: Submission) -> Batch:
        # One of these may have been tried before, but not from so good a start.
        afresh = replace(brief, recent=Recent())
        return self._sift(afresh, reductions(parent, fitted), self.quota, most=2 * self.brood)

    def extend(self, brief: Brief, parent: Parent, island: int | None) -> Batch:
        return self._sift(brief, self.scanner.extensions(parent, island), self.quota, most=40)

    def share(self, brief: Brief, form: Form, fitted: Submission) -> Batch:
        batch = Batch()
        with contextlib.suppress(TimeoutError):
            for proposal in itertools.islice(sharings(form, fitted), 2 * self.quota):
                batch.add(self._evaluate(proposal, replace(REFINE, deadline=brief.deadline), fitted.theta))
        return batch

    def _sift(self, brief: Brief, proposals: Iterable[Proposal], quota: int, most: float = math.inf) -> Batch:
        """Screen the proposals, and evaluate those that clear the bar by most."""
        batch = Batch()
        with contextlib.suppress(TimeoutError):
            hopefuls = self._screen_all(brief, proposals, batch, most)
            for position, proposal, glimpse, _ in self._most_promising_first(hopefuls):
                if len(batch.candidates) >= quota and not proposal.keep:
                    break
                if candidate := self._promote(brief, proposal, glimpse):
                    batch.candidates[position] = candidate
        return batch

    def _screen_all(
        self, brief: Brief, proposals: Iterable[Proposal], batch: Batch, most: float
    ) -> list[_Hopeful]:
        hopefuls, tried = [], set[int]()
        for proposal in proposals:
            if len(batch.digests) >= most or time.time() > brief.deadline:
                break
            form = proposal.form
            if not isinstance(form, Form) or form.shared:
                batch.add(self._evaluate(proposal, replace(GIVEN, seed=brief.seed, deadline=brief.deadline)))
                continue
            own = digest(shape_key(form.graph) if proposal.derived else form.key)
            if proposal.derived and (
                own in tried
                or own in brief.recent
                or not is_sensible(form)
                or form.complexity > len(brief.bar) + 2
            ):
                continue
            if (adapted := self.evaluator.adapt(form)) is not form:
                form, proposal = adapted, replace(proposal, form=adapted)
            if len(set(form.graph.constants)) > self.max_constants and not proposal.keep:
                continue
            tried.add(own)
            glimpse = self.screen.look(form, proposal.starts, brief.seed + len(tried), brief.deadline)
            margin = glimpse.merit - brief.bar[min(form.complexity, len(brief.bar) - 1)]
            if proposal.keep or margin > -self.screen.slack:
                hopefuls.append(_Hopeful(len(batch.digests), proposal, glimpse, margin))
            batch.digests.append(own)
        return hopefuls

    def _most_promising_first(self, hopefuls: list[_Hopeful]) -> list[_Hopeful]:
        def priority(one: _Hopeful) -> tuple[bool, int, float]:
            size, merit = one.proposal.form.complexity, one.glimpse.merit
            betters = sum(o.glimpse.merit > merit and o.proposal.form.complexity <= size for o in hopefuls)
            # Where there is no bar yet, the best fit goes first.
            promise = one.margin / size if one.margin < math.inf else merit - self.screen.slack * size
            return not one.proposal.keep, betters, -promise

        return sorted(hopefuls, key=priority)

    def _promote(self, brief: Brief, proposal: Proposal, glimpse: Glimpse) -> Candidate | None:
        merit, screened = self.screen.second_look(glimpse)
        form = proposal.form
        assert isinstance(form, Form)
        values = self._starts(screened, proposal.starts)
        first = self.screen.groups[0]
        constants = {name: value[first] for name, value in values.items()}
        if proposal.derived and is_aliased(form, self.evaluator.dataset.group(first), constants):
            return None
        if any(np.nansum(np.sign(values[name])) <= 0 for name in proposal.positive):
            proposal = replace(proposal, law=None)  # Growth at a negative rate is not growth.
            if not proposal.keep:
                graph, values = simplified(form.graph, values)
                proposal = replace(proposal, form=Form(graph, form.inputs), derived=True)
        if proposal.derived:
            if not is_listed(proposal.origin) and brief.has_twin(
                merit, form.complexity, self.screen.resolution
            ):
                return None
            proposal, values = self._tidied(proposal, values)
        effort = replace(
            GIVEN if proposal.origin == "user" else PROPOSED, seed=brief.seed, deadline=brief.deadline
        )
        starts = np.array([values[name] for name in proposal.form.constants]).T if values else None
        return replace(self._evaluate(proposal, effort, starts), glimpse=merit)

    def _tidied(self, proposal: Proposal, values: Values) -> tuple[Proposal, Values]:
        form = proposal.form
        assert isinstance(form, Form)
        values = {name: values[name] for name in form.constants}
        negative = {name for name, value in values.items() if (value < 0).sum() > 2 * (value > 0).sum()}
        graph, names = lettered(with_signs(form.graph, negative), self.taken)
        values = {names[name]: -value if name in negative else value for name, value in values.items()}
        return replace(proposal, form=Form(graph, form.inputs)), values

    def _starts(self, screened: Values, inherited: Values) -> Values:
        """For every group: what the screen found there, or the parent's value, or another group's."""
        groups = self.screen.groups
        lender = np.arange(len(self.evaluator.dataset)) % len(groups)
        starts = {}
        for name, found in screened.items():
            starts[name] = found[lender]
            # Where the screen moved far from the parent, the parent's other values are stale too.
            if (
                name in inherited
                and (np.abs(found - inherited[name][groups]) < 0.3 * np.abs(found)).mean() > 0.5
            ):
                starts[name] = inherited[name].copy()
            starts[name][groups] = found
        return starts

    def _evaluate(self, proposal: Proposal, effort: Effort, starts: Array | None = None) -> Candidate:
        form = proposal.form
        submission = self.evaluator.evaluate(form, replace(effort, forbid_poles=True), starts)
        submission = replace(submission, origin=proposal.origin, law=proposal.law, island=proposal.island)
        values = dict(zip(form.constants, submission.theta.T, strict=False))
        return Candidate(form, submission, proposal.keep, values=values)
