"""What is done with a task: make its forms, screen them, and fit the most promising in full."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from wheeler import tuning
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.systems import at_rest
from wheeler.fitting.effort import GIVEN, PROPOSED, REFINE, Effort
from wheeler.forms import AnyForm, Array, Form, constant_names
from wheeler.forms.graph import constant, has_absurd_number, needless_spelling
from wheeler.forms.naming import lettered, with_signs
from wheeler.inference.merit import champions, is_listed
from wheeler.loop.alarm import time_limit
from wheeler.loop.audition import Audition, Entrant
from wheeler.loop.credit import credited
from wheeler.loop.messages import Batch, Recent, Snapshot, digest
from wheeler.loop.screen import Screened, SquaresScreen, TrialScreen, is_aliased
from wheeler.loop.weighing import Weighing
from wheeler.proposers.pinning import with_loose_numbers_freed, with_odd_exponents_freed
from wheeler.proposers.proposal import Candidate, Parent, Proposal, Values, simplified
from wheeler.proposers.protocol import Context, Task
from wheeler.proposers.space import Space
from wheeler.runs.submission import Submission

_JOINT = replace(REFINE, patience=0.1)  # From the groups' own constants, of which a few must move a little.


class _Passed(NamedTuple):
    """An entrant that has reached its threshold."""

    fit: float
    size: int
    promise: float
    entrant: Entrant


class Worker:
    """Runs tasks on the panel. A task's result depends on the task and its snapshot alone, so which worker
    runs it makes no difference."""

    def __init__(self, evaluator: Evaluator, max_constants: int):
        self.evaluator, self._max_constants = evaluator, max_constants
        self.adopt(Weighing(evaluator.noise))

    def adopt(self, weighing: Weighing) -> None:
        """Judge forms under this noise from now on."""
        self.evaluator = evaluator = self.evaluator.under(weighing.noise)
        self.weighing, proxy = weighing, evaluator.proxy
        if weighing.weights is not None:
            proxy = replace(evaluator.sample, precision=weighing.weights)
        data = evaluator.dataset
        if evaluator.population and proxy:  # Forms are bred and screened as one curve for all groups.
            data, proxy = data.regroup([data.whole()]), proxy.pooled()
        self.space = space = Space(data, proxy, weighing.glimpse)
        self.brood = tuning.BROOD if space.proxy else tuning.SLOW_BROOD
        is_quick = evaluator.scorer.is_batched or evaluator.rough_steps == 0
        self._quota = tuning.QUOTA if is_quick else tuning.SLOW_QUOTA
        self._is_sparing = is_quick and not (evaluator.population or evaluator.scorer.constrain)
        if evaluator.scorer.is_batched and len(evaluator.dataset.y) > tuning.COSTLY_ROWS:
            self._quota = tuning.DENOISED_QUOTA if space.is_denoised else tuning.COSTLY_QUOTA
        self._screen = SquaresScreen(space) if space.proxy else TrialScreen(space, evaluator)
        self.audition = (
            Audition(evaluator, space) if space.proxy and not evaluator.scorer.is_batched else None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Worker, (self.evaluator, self._max_constants)

    def baseline(self) -> Candidate:
        """The constant form, which every other is measured against."""
        form: AnyForm = Form(constant(next(constant_names(self.space.taken))), self.space.inputs)
        if self.evaluator.dataset.schema.timing:
            form = at_rest(self.evaluator.dataset)
        return self._evaluate(Proposal(form, "baseline", keep=True), GIVEN)

    def refitted(self, member: Candidate) -> Candidate:
        """A form that was fitted under other noise."""
        return self._evaluate(again(member), REFINE)

    def on_the_screen(self, parent: Parent) -> float:
        """The fit of a form that was screened on other rows."""
        return self._screen.fits(
            [self._screen.settle(self._screen.look(parent.form, parent.values, 0, math.inf))]
        )[0]

    def run(self, task: Task, snapshot: Snapshot) -> Batch:
        """When time runs out, the batch holds what was done by then."""
        if snapshot.weighing.number != self.weighing.number:
            self.adopt(snapshot.weighing)
        batch, quota = Batch(), task.quotas * self._quota
        is_new = partial(_is_new, batch.drafts, snapshot.recent)
        count = partial(_count, batch, snapshot.deadline)
        context = Context(self.space, snapshot.seed, is_new, count, snapshot.deadline)
        if task.retries:
            snapshot = replace(snapshot, recent=Recent())
        if task.is_ranked:
            snapshot = replace(snapshot, known=())
        with contextlib.suppress(TimeoutError), time_limit(self.evaluator.scorer, snapshot.deadline):
            began = time.perf_counter()
            entrants = self._screen_all(task.generate(context), snapshot, batch, task.broods, quota)
            if self.audition:
                self.audition.earn(time.perf_counter() - began)
            for position, proposal, screened in self._contenders(task, entrants, snapshot, quota):
                if len(batch.candidates) >= quota and not proposal.keep:
                    break
                if candidate := self._promote(proposal, screened, snapshot):
                    batch.candidates[position] = candidate
            for position, proposal, screened in self._specialists(entrants, snapshot, batch):
                if position not in batch.candidates and (
                    candidate := self._promote(proposal, screened, snapshot)
                ):
                    batch.candidates[position] = candidate
        return batch

    def _specialists(self, entrants: list[Entrant], snapshot: Snapshot, batch: Batch) -> list[Entrant]:
        """Those that set a record in some groups, however they fit the rest."""
        if not entrants or not self.space.proxy or len(self.space.sample) < 2 * tuning.SMALLEST_CAMP:
            return []
        if self.audition:  # Least squares cannot tell what is a record to the scorer.
            return []
        merits = self._screen.by_group([entrant.screened for entrant in entrants])
        merits = np.vstack([np.broadcast_to(snapshot.records, merits.shape[1]), merits])
        batch.records = merits.max(axis=0)
        return [entrants[row - 1] for row in champions(merits, len(self.space.screened) // 3) if row]

    def _screen_all(
        self, proposals: Iterable[Proposal], snapshot: Snapshot, batch: Batch, broods: float, quota: int
    ) -> list[Entrant]:
        """Programs, and forms with shared constants, cannot be screened, and are fitted in full at once."""
        entrants, tried = [], set[int]()
        for proposal in proposals:
            if len(batch.digests) >= broods * self.brood or time.time() > snapshot.deadline:
                break
            form = proposal.form
            if isinstance(form, Form) and form.inputs != self.space.inputs:
                proposal = replace(proposal, form=(form := self.space.in_working_names(form)))
            own = digest(proposal.key)
            if not isinstance(form, Form) or form.shared:
                if proposal.keep or len(batch.candidates) < quota:
                    effort = snapshot.applied_to(_JOINT if proposal.starts else GIVEN)
                    batch.candidates[len(batch.digests)] = self._evaluate(proposal, effort)
                    batch.digests.append(own)
                continue
            if proposal.derived and (own in tried or own in snapshot.recent or not _is_apt(form, snapshot)):
                continue
            if (adapted := self.evaluator.adapt(form)) is not form:
                form, proposal = adapted, replace(proposal, form=adapted)
            if len(form.constants) > self._max_constants and not proposal.keep:
                continue
            tried.add(own)
            screened = self._screen.look(form, proposal.starts, snapshot.seed + len(tried), snapshot.deadline)
            if proposal.law and len(form.inputs) == 1:  # These are few, and luck must not drop one.
                screened = self._screen.settle(screened)
            entrants.append(Entrant(len(batch.digests), proposal, screened))
            batch.digests.append(own)
        return entrants

    def _contenders(
        self, task: Task, entrants: list[Entrant], snapshot: Snapshot, quota: int
    ) -> Iterable[Entrant]:
        fits = self._screen.fits([entrant.screened for entrant in entrants])
        shortlist = entrants if task.is_ranked else self._shortlist(entrants, fits, snapshot, quota)
        return self.audition.heard(shortlist, entrants, fits, snapshot, quota) if self.audition else shortlist

    def _shortlist(
        self, entrants: list[Entrant], fits: list[float], snapshot: Snapshot, quota: int
    ) -> list[Entrant]:
        """Those that reach their thresholds: given forms, then by Pareto rank, then by margin for size."""
        slack, passed = self._screen.slack, list[_Passed]()
        for entrant, fit in zip(entrants, fits, strict=True):
            size = entrant.proposal.form.complexity
            margin = fit - snapshot.thresholds[min(size, len(snapshot.thresholds) - 1)]
            allowance = self._screen.allowance(entrant.screened.form) if entrant.proposal.law else 0.0
            if entrant.proposal.keep or margin > -slack - allowance:
                if self.space.is_denoised:  # Its rivals are close, so what it will pay decides.
                    size -= needless_spelling(entrant.screened.form.graph)
                # Where there is no threshold yet, the best fit goes first.
                promise = margin / size if margin < math.inf else fit - slack * size
                passed.append(_Passed(fit, size, promise, entrant))

        def priority(one: _Passed) -> tuple[bool, int, float]:
            fit, size, promise, entrant = one
            dominated_by = sum(other.fit > fit and other.size <= size for other in passed)
            return not entrant.proposal.keep, dominated_by, -promise

        passed.sort(key=priority)
        if self._is_sparing and passed:
            passed = _with_few_stragglers(passed, snapshot, 1 + quota // 6)
        return [entrant for *_, entrant in passed]

    def _promote(self, proposal: Proposal, screened: Screened, snapshot: Snapshot) -> Candidate | None:
        """Fit a form in full, unless a second look shows it to be aliased, or the twin of a member."""
        screened = self._screen.settle(screened)
        for freeing in _freeings(proposal):
            if free := freeing(screened.form, screened.theta, self.space):
                if len(free.form.constants) > self._max_constants:
                    return None
                proposal = replace(proposal, form=free.form, law=None, positive=(), starts={}, derived=True)
                looked = self._screen.look(free.form, free.values, snapshot.seed, snapshot.deadline)
                screened = self._screen.settle(looked)
        form = screened.form
        if proposal.derived and is_aliased(screened, self.space):
            return None
        [fit] = self._screen.fits([screened])
        is_unlisted = proposal.derived and not is_listed(proposal.origin)
        if is_unlisted and snapshot.has_twin(fit, form.complexity, self._screen.resolution):
            return None
        if self.audition and not (proposal.keep or self.audition.passes(screened, snapshot)):
            return None
        proposal = replace(proposal, starts=self._warm_starts(screened, proposal.starts))
        if any(np.nansum(np.sign(proposal.starts[name])) <= 0 for name in proposal.positive):
            proposal = replace(proposal, law=None)  # Growth at a negative rate is not growth.
            if not proposal.keep:
                graph, starts = simplified(form.graph, proposal.starts)
                proposal = replace(proposal, form=Form(graph, form.inputs), starts=starts, derived=True)
        effort = snapshot.applied_to(GIVEN if proposal.origin == "user" else PROPOSED)
        candidate = self._evaluate(self._tidied(proposal) if proposal.derived else proposal, effort)
        candidate.screened = fit
        return candidate

    def _warm_starts(self, screened: Screened, inherited: Values) -> Values:
        """For every group: what the screen found there, or the parent's value, or another group's."""
        groups = self.space.screened
        lender = np.arange(len(self.space.sample)) % len(groups)
        starts = {}
        for name, found in zip(screened.form.constants, screened.theta.T, strict=True):
            starts[name] = found[lender]
            if name in inherited:
                has_stayed = np.abs(found - inherited[name][groups]) < tuning.STALE_SHIFT * np.abs(found)
                if has_stayed.mean() > 0.5:
                    starts[name] = inherited[name].copy()
            starts[name][groups] = found
        return starts

    def _tidied(self, proposal: Proposal) -> Proposal:
        """With constants a, b, c, ..., and signs such that they are mostly positive."""
        form = proposal.form
        assert isinstance(form, Form)
        values = {name: proposal.starts[name] for name in form.constants}
        negative = {n for n, v in values.items() if (v < 0).sum() > tuning.MOSTLY_NEGATIVE * (v > 0).sum()}
        graph, names = lettered(with_signs(form.graph, negative), self.space.taken)
        starts = {names[name]: -value if name in negative else value for name, value in values.items()}
        return replace(proposal, form=Form(graph, form.inputs), starts=starts)

    def _evaluate(self, proposal: Proposal, effort: Effort) -> Candidate:
        working, names = proposal.form, proposal.form.constants
        form = self.space.in_user_names(working) if isinstance(working, Form) else working
        starts = np.array([proposal.starts[name] for name in names]).T if proposal.starts and names else None
        fit = self.evaluator.evaluate(form, replace(effort, forbid_poles=self.space.forbids_poles), starts)
        fit = credited(fit, proposal)
        parent = None
        if isinstance(working, Form) and not working.shared:
            theta = _typical(fit) if self.evaluator.population else fit.theta
            parent = Parent(working, dict(zip(names, theta.T, strict=True)))
        return Candidate(form, fit, proposal.keep, parent)


def again(member: Candidate) -> Proposal:
    """A fitted form as a proposal, which starts from its constants."""
    fit, form = member.fit, member.parent.form if member.parent else member.form
    starts = member.parent.values if member.parent else dict(zip(fit.constants, fit.theta.T, strict=True))
    return Proposal(form, fit.origin, fit.law, island=fit.island, starts=starts, keep=member.keep)


def _freeings(proposal: Proposal) -> list[Callable[[Form, Array, Space], Parent | None]]:
    """Ways to turn numbers that may have been hit on by chance into constants. A given form keeps its own."""
    odd = [with_odd_exponents_freed] if proposal.origin == "evolve" and proposal.derived else []
    return [] if proposal.keep else [*odd, with_loose_numbers_freed]


def _typical(fit: Submission) -> Array:
    """As the constants of one group."""
    found = fit.theta[~fit.failed]
    return np.median(found, axis=0, keepdims=True) if len(found) else fit.theta[:1]


def _with_few_stragglers(passed: list[_Passed], snapshot: Snapshot, stragglers: int) -> list[_Passed]:
    """Drops most forms that are far behind the best, and outdone by a smaller one.

    The first few stay, and so do the best classic laws.
    """
    fits = [*snapshot.known, *((fit, size) for fit, size, *_ in passed)]
    goal = max(fit - tuning.NATS_PER_COMPLEXITY * size for fit, size in fits) - tuning.FAR_BEHIND
    behind = [one for one in passed if one.fit - tuning.NATS_PER_COMPLEXITY * one.size < goal]
    is_outdone = [any(fit > one.fit and size <= one.size for fit, size in fits) for one in behind]
    laws = sorted((one for one in behind if one.entrant.proposal.law), key=lambda one: -one.fit)
    dropped = {one.entrant.position for one in compress(behind, is_outdone) if not one.entrant.proposal.keep}
    dropped -= {one.entrant.position for one in behind[:stragglers]}
    dropped -= {one.entrant.position for one in laws[: min(stragglers, tuning.CLASSICS_KEPT)]}
    return [one for one in passed if one.entrant.position not in dropped]


def _is_new(made: set[int], recent: Recent, work: str) -> bool:
    own = digest("done " + work)
    if own in made or own in recent:
        return False
    made.add(own)
    return True


def _count(batch: Batch, deadline: float, key: str) -> None:
    if time.time() > deadline:
        raise TimeoutError
    batch.glanced.append(digest(key))


def _is_apt(form: Form, snapshot: Snapshot) -> bool:
    """Whether a derived form could be a law, and is not much larger than its task allows."""
    is_small = form.complexity < len(snapshot.thresholds) + tuning.SIZE_LEEWAY
    return form.graph.varies and is_small and not has_absurd_number(form.graph)
