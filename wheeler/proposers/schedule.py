"""When a search turns from random changes to a pursuit, and from where."""

from collections import deque
from functools import partial

from wheeler import tuning
from wheeler.forms.graph import operands
from wheeler.proposers import origins, steps
from wheeler.proposers.proposal import Candidate
from wheeler.proposers.protocol import SearchView, Task
from wheeler.proposers.pursuit import pursuit
from wheeler.proposers.space import Space


class FirstLook:
    """With several inputs, products of powers come before all else: the noise is learnt from the best so far."""

    is_waiting = is_spent = False

    def propose(self, search: SearchView) -> Task | tuple[()]:
        was_spent, self.is_spent = self.is_spent, True
        if was_spent or not search.space.proxy or len(search.space.inputs) < 2:
            return ()
        return pursuit(origins.products, steps.ANY, patience=1)


class Pursuits:
    """Takes turns between pursuits from scratch, while they last, and those from the best forms."""

    is_waiting = False

    def __init__(self) -> None:
        self._openings: deque[Task] | None = None
        self._pursued: set[tuple[Candidate, str]] = set()
        self._turns = self._due = 0
        self._leader: Candidate | None = None

    def propose(self, search: SearchView) -> Task | tuple[()]:
        if not (search.may_explore and search.space.proxy) or search.tried < self._due:
            return ()
        if self._openings is None:
            self._openings = deque(_openings(search.space))
        self._turns += 1
        self._due = search.tried + tuning.PURSUE_EVERY
        if self._openings and self._turns % 3:
            return self._openings.popleft()
        return self._from_archive(search)

    def _from_archive(self, search: SearchView) -> Task | tuple[()]:
        members = [member for member in search.ranking if member.parent]
        has_lasted, self._leader = members[0] is self._leader, members[0]
        for member in members:
            assert member.parent
            begin, island = partial(origins.fitted, member.parent), member.fit.island
            tasks = {"any": pursuit(begin, steps.ANY, tuning.PATIENCE, island)}
            if len(operands(member.parent.form.graph, "add")) > 2:
                tasks = {"sums": pursuit(begin, steps.SUMS, 2 * tuning.PATIENCE, island), **tasks}
            if member is self._leader and has_lasted and search.space.has_more_rows:
                tasks = {"close": pursuit(begin, steps.ANY, 1, island, closely=True), **tasks}
            for kind, task in tasks.items():
                if (member, kind) not in self._pursued:
                    self._pursued.add((member, kind))
                    return task
        return ()


def _openings(space: Space) -> list[Task]:
    tasks = [pursuit(origins.products, steps.ANY, tuning.PATIENCE)]
    for rank in range(min(len(space.inputs), 2)):
        tasks.append(pursuit(partial(origins.series, rank), steps.SERIES, tuning.PATIENCE))
        tasks.append(pursuit(partial(origins.powers, rank), steps.SUMS, 2 * tuning.PATIENCE))
    links = [partial(origins.power_of_a_sum, degree) for degree in (-1, 0.5, -0.5)]
    return tasks + [pursuit(begin, steps.ANY, tuning.PATIENCE) for begin in links]
