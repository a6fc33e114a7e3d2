"""When a search turns from random changes to systematic ones, and from where."""

from collections import deque
from functools import partial

from wheeler import tuning
from wheeler.forms.graph import input_names
from wheeler.proposers import origins
from wheeler.proposers.enumeration import count_small_forms, neighbours, small_forms
from wheeler.proposers.proposal import Candidate
from wheeler.proposers.protocol import SearchView, Task
from wheeler.proposers.pursuit import Pursuit
from wheeler.proposers.space import Space
from wheeler.proposers.spelling import terms_of
from wheeler.proposers.steps import ANY, SERIES, SUMS, WITHIN


class Openings:
    """Pursuits from scratch. With several inputs they go between the classic laws, which have one or two."""

    is_waiting = False

    def __init__(self) -> None:
        self._tasks: deque[Task] | None = None
        self._due = 0

    def propose(self, search: SearchView) -> Task | tuple[()]:
        space = search.space
        is_welcome = not search.is_closing if search.may_explore else len(space.inputs) > 1
        if not (is_welcome and _may_pursue(search, self._due)):
            return ()
        if self._tasks is None:
            self._tasks = deque(_openings(space))
        self._due = search.tried + tuning.OPEN_EVERY
        return self._tasks.popleft() if self._tasks else ()


def _may_pursue(search: SearchView, due: int) -> bool:
    """With one input the small forms go first. A pursuit would follow any curve with a pile of terms."""
    first = count_small_forms() * (len(search.space.inputs) < 2)
    return bool(search.space.proxy and search.space.inputs) and search.tried >= max(due, first)


def _openings(space: Space) -> list[Task]:
    links = [Pursuit(partial(origins.power_of_a_sum, degree), WITHIN) for degree in (-1, 0.5, -0.5)]
    sums = [
        Pursuit(partial(origin, rank), method)
        for origin, method in ((origins.series, SERIES), (origins.powers, SUMS))
        for rank in range(min(len(space.inputs), 2))
    ]
    others = sums + links if len(space.inputs) <= tuning.FEW_INPUTS else links + sums[:1]
    close = [Pursuit(origins.products, ANY, closely=True)] * space.has_more_rows
    return [each.as_task() for each in (Pursuit(origins.products, ANY), *close, *others)]


class Leaders:
    """Pursues the best forms in turn, and tries all the neighbours of a leader that lasts."""

    is_waiting = False

    def __init__(self) -> None:
        self._done: set[tuple[str, str]] = set()
        self._due = 0
        self._leader = ""

    def propose(self, search: SearchView) -> Task | tuple[()]:
        if not (search.may_explore and _may_pursue(search, self._due)):
            return ()
        self._due = search.tried + tuning.PURSUE_EVERY
        members = [member for member in search.ranking if member.parent]
        lasting, self._leader = self._leader, members[0].form.key
        for member in members:
            for kind, task in _tasks_from(member, member.form.key == lasting, search.space).items():
                if (member.form.key, kind) not in self._done:
                    self._done.add((member.form.key, kind))
                    return task
        return ()


def _tasks_from(member: Candidate, has_lasted: bool, space: Space) -> dict[str, Task]:
    assert member.parent
    origin, island, tasks = partial(origins.fitted, member.parent), member.fit.island, {}
    if len(terms_of(member.parent.form.graph)) > 2:
        flat = partial(origins.multiplied_out, member.parent)
        tasks["sums"] = Pursuit(flat, SUMS, island).as_task()
    tasks["any"] = Pursuit(origin, ANY, island).as_task()
    if has_lasted and space.has_more_rows:
        tasks["close"] = Pursuit(origin, ANY, island, closely=True).as_task()
    if has_lasted:
        tasks["neighbours"] = Task(partial(neighbours, member.parent, island), tuning.NEIGHBOUR_BROODS, 2)
    return tasks


class SmallForms:
    """While the leader has one input, three tasks in four go on through the small forms of that input."""

    is_waiting = False

    def __init__(self) -> None:
        self._next: dict[str, int] = {}
        self._turns = 0

    def propose(self, search: SearchView) -> Task | tuple[()]:
        self._turns += 1
        if not (self._turns % 4 and search.may_explore and search.space.proxy):
            return ()
        leader = next(member.parent for member in search.ranking if member.parent)
        name, *others = input_names(leader.form.graph) or search.space.inputs[:1] or [""]
        first = self._next.get(name, 0)
        if others or not name or first >= count_small_forms():
            return ()
        self._next[name] = first + tuning.BROOD
        return Task(partial(small_forms, name, slice(first, self._next[name])))
