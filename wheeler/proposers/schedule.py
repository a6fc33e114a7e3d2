"""When a search turns from random changes to systematic ones, and from where."""

from collections import Counter, deque
from functools import partial

from wheeler import tuning
from wheeler.forms.graph import input_names
from wheeler.proposers import origins
from wheeler.proposers.differences import in_differences
from wheeler.proposers.enumeration import neighbours, small_forms, small_hosts, wrapped
from wheeler.proposers.proposal import Candidate, Parent
from wheeler.proposers.protocol import SearchView, Task
from wheeler.proposers.pursuit import Pursuit
from wheeler.proposers.ratios import ratios, ratios_with_a_wave
from wheeler.proposers.space import Space
from wheeler.proposers.spelling import terms_of
from wheeler.proposers.steps import ANY, SERIES, SUMS, TRIMMING, WITHIN


class _Paced:
    """A proposer that rests after each task, so as to take about this share of the time."""

    is_waiting = False
    share: float

    def __init__(self) -> None:
        self._due = 0.0

    def propose(self, search: SearchView) -> Task | tuple[()]:
        if not (search.space.proxy and search.space.inputs and search.turn >= self._due):
            return ()
        if task := self._next(search):
            self._due = search.turn + task.turns / self.share
        return task or ()

    def _next(self, search: SearchView) -> Task | None:
        raise NotImplementedError


class Openings(_Paced):
    """Pursuits from scratch. With several inputs the first goes before the classic laws."""

    _tasks: deque[Task] | None = None
    _taken = 0

    def _next(self, search: SearchView) -> Task | None:
        if search.is_closing or not _may_pursue(search):
            return None
        if self._tasks is None:
            self._tasks = deque(_openings(search.space))
        self._taken += 1
        is_urgent = len(search.space.inputs) > 1 and self._taken < tuning.URGENT_OPENINGS
        self.share = 2 * tuning.OPENINGS_SHARE if is_urgent else tuning.OPENINGS_SHARE
        return self._tasks.popleft() if self._tasks else None


def _may_pursue(search: SearchView) -> bool:
    """With one input the small forms go first. A pursuit would follow any curve with a pile of terms."""
    return len(search.space.inputs) > 1 or search.turn >= tuning.FIRST_PURSUIT


def _openings(space: Space) -> list[Task]:
    links = [Pursuit(partial(origins.power_of_a_sum, degree), WITHIN) for degree in (-1, 0.5, -0.5)]
    sums = [
        Pursuit(partial(origin, rank), method)
        for origin, method in ((origins.series, SERIES), (origins.powers, SUMS))
        for rank in range(min(len(space.inputs), 2))
    ]
    others = sums + links if len(space.inputs) <= tuning.FEW_INPUTS else links + sums[:1]
    products = [Pursuit(origin, ANY) for origin in (origins.power_laws, origins.functions_of_products)]
    close = [Pursuit(origins.products, ANY, closely=True)] * space.has_more_rows
    fractions = [Pursuit(origin, TRIMMING) for origin in (ratios, ratios_with_a_wave)] * (
        len(space.inputs) > 1
    )
    return [each.as_task() for each in (*products, *fractions, *others[:1], *close, *others[1:])]


class SmallForms(_Paced):
    """While the leader has one input, goes on through the small forms of that input."""

    share = tuning.SMALL_FORMS_SHARE

    def __init__(self) -> None:
        super().__init__()
        self._first: dict[str, int] = {}

    def _next(self, search: SearchView) -> Task | None:
        if not search.may_explore or search.is_closing:
            return None
        name, *others = input_names(_parents(search)[0][1].form.graph) or search.space.inputs[:1]
        first = self._first.get(name, 0)
        if others or first >= len(small_hosts(name)):
            return None
        self._first[name] = first + tuning.HOSTS
        return Task(partial(small_forms, name, first), forms=tuning.GRAFTED)


class Neighbours(_Paced):
    """Tries a form's neighbours: first with a new piece, and then with a new function.

    Every other turn is the leader's. The rest go to the best small forms, since a leader may be a pile
    of terms that leads nowhere.
    """

    share = tuning.NEIGHBOURS_SHARE

    def __init__(self) -> None:
        super().__init__()
        self._visits = Counter[str]()

    def _next(self, search: SearchView) -> Task | None:
        if not search.may_explore or search.is_closing:
            return None
        members = [
            pair for pair in _parents(search) if not pair[0].is_a_pile or search.turn > tuning.PILES_TURN
        ]
        small = [
            pair
            for pair in members[1:]
            if not pair[0].dominated_by and pair[0].fit.complexity <= tuning.MODEST
        ]
        chosen = members[:1] + small[: tuning.LEADERS]
        for member, parent in chosen[1:] + chosen[:1] if self._visits.total() % 2 else chosen:
            if self._visits[member.form.key] < 2:
                self._visits[member.form.key] += 1
                return self._task(parent, member.fit.island, self._visits[member.form.key], search.space)
        return None

    @staticmethod
    def _task(parent: Parent, island: int | None, visit: int, space: Space) -> Task:
        if visit == 2:
            return Task(partial(wrapped, parent, island), tuning.NEIGHBOUR_BROODS, 2, turns=2)
        turns = min(len(space.inputs), tuning.LIBRARY_INPUTS) // 3 + 1
        return Task(partial(neighbours, parent, island), forms=turns * tuning.GRAFTED, turns=turns)


class Pursuits(_Paced):
    """Pursues the best forms in turn: a new leader soon, and those behind it ever more rarely."""

    def __init__(self) -> None:
        super().__init__()
        self._done: set[tuple[str, str]] = set()
        self._leader = ""

    def _next(self, search: SearchView) -> Task | None:
        if not (search.may_explore and _may_pursue(search)):
            return None
        members = _parents(search)
        lasting, self._leader = self._leader, members[0][0].form.key
        for rank, (member, parent) in enumerate(members):
            for kind, task in _tasks_from(
                parent, member.fit.island, member.form.key == lasting, search.space
            ).items():
                if (member.form.key, kind) not in self._done:
                    self._done.add((member.form.key, kind))
                    self.share = tuning.PURSUITS_SHARE / (1 + rank) ** 0.5
                    return task
        return None


def _parents(search: SearchView) -> list[tuple[Candidate, Parent]]:
    return [(member, member.parent) for member in search.ranking if member.parent]


def _tasks_from(parent: Parent, island: int | None, has_lasted: bool, space: Space) -> dict[str, Task]:
    origin, tasks = partial(origins.fitted, parent), {}
    if len(input_names(parent.form.graph)) > 2 and len(parent.form.constants) > 4:
        tasks["differences"] = Pursuit(
            origins.from_scratch, ANY, island, view=partial(in_differences, parent)
        ).as_task()
    if len(terms_of(parent.form.graph)) > 2:
        flat = partial(origins.multiplied_out, parent)
        tasks["sums"] = Pursuit(flat, SUMS, island).as_task()
    tasks["any"] = Pursuit(origin, ANY, island).as_task()
    if len(input_names(parent.form.graph)) > 1 and len(parent.form.constants) <= tuning.PILE_CONSTANTS:
        tasks["factor"] = Pursuit(partial(origins.refactored, parent), TRIMMING, island).as_task()
    if has_lasted and space.has_more_rows:
        tasks["close"] = Pursuit(origin, ANY, island, closely=True).as_task()
    return tasks
