"""Forms with some constants shared by all groups, where the groups' own values hardly differ."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from wheeler import tuning
from wheeler.loop.archive import Archive
from wheeler.proposers.proposal import Candidate, Parent, Proposal
from wheeler.proposers.protocol import Context, SearchView, Task
from wheeler.runs.submission import Submission


class Sharing:
    """Offers sharing to every form that it could put in the lead, so that luck has no say in which get it."""

    is_waiting = False

    def __init__(self, archive: Archive):
        self._archive = archive
        self._offered: set[Candidate] = set()
        self._since = 0

    def propose(self, search: SearchView) -> Task | tuple[()]:
        self._since += 1
        if not (search.is_closing or self._since > tuning.SHARING_EVERY):
            return ()
        prospects = self._archive.prospects
        goal = max(prospect.merit for prospect in prospects.values()) - tuning.SHARING_SLACK
        for member in sorted(prospects, key=lambda member: (not member.fit.law, -prospects[member].hope)):
            merit, savings = prospect = prospects[member]
            if member.parent and savings and prospect.hope > goal and member not in self._offered:
                self._offered.add(member)
                self._since = 0
                sharings = partial(_sharings, member.parent, member.fit, savings, goal - merit)
                return Task(sharings, quotas=tuning.SHARING_QUOTAS)
        return ()


def _sharings(
    parent: Parent, fitted: Submission, savings: Mapping[str, float], needed: float, _: Context
) -> Iterator[Proposal]:
    """Each set of constants whose sharing may save the nats that are needed, the likeliest first."""
    own = dict(zip(fitted.constants, parent.form.constants, strict=True))
    names = sorted(savings, key=lambda name: -savings[name])[: tuning.MOST_SHARED]
    choices = [choice for count in range(len(names)) for choice in itertools.combinations(names, count + 1)]
    hopes = {choice: sum(savings[name] for name in choice) for choice in choices}
    for choice in sorted(choices, key=lambda choice: -hopes[choice]):
        if hopes[choice] > needed:
            form = replace(parent.form, shared=tuple(own[name] for name in own if name in choice))
            yield Proposal(form, fitted.origin, fitted.law, island=fitted.island, starts=parent.values)
