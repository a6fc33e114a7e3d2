"""Forms with some constants shared by all groups, where the groups' own values hardly differ."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from wheeler import tuning
from wheeler.forms import Form
from wheeler.forms.jacobian import jacobian_at
from wheeler.loop.archive import Archive, merits_to_beat
from wheeler.models.sample import Sample, evenly_spread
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
        self.is_due = False  # Until then the leaders may yet change, and joint fits are dear.

    def propose(self, search: SearchView) -> Task | tuple[()]:
        self._since += 1
        if not (self.is_due or search.is_closing or self._since > tuning.SHARING_EVERY):
            return ()
        if task := self.for_leader():
            return task
        if len(self._offered) >= tuning.FIRST_SHARINGS + search.turn / tuning.TURNS_PER_SHARING:
            return ()
        prospects = self._archive.prospects
        # A hope is an upper bound, and the looser the more it adds, so it counts for half.
        order = sorted(prospects, key=lambda m: (not m.fit.law, -prospects[m].hope - prospects[m].merit))
        return self._for_first_of([member for member in order if not member.is_a_pile])

    def for_leader(self) -> Task | tuple[()]:
        """For the best form that shares nothing yet, unless that has had its turn."""
        ranking = self._archive.ranking
        done = {member.fit.expression for member in ranking if member.fit.shared}
        best = [member for member in ranking if member.parent][:1]
        return self._for_first_of([member for member in best if member.fit.expression not in done])

    def _for_first_of(self, members: list[Candidate]) -> Task | tuple[()]:
        prospects = self._archive.prospects
        goals = merits_to_beat(prospects)
        for member in members:
            prospect = prospects[member]
            merit, savings = prospect.merit, prospect.savings
            goal = goals[member] - tuning.SHARING_SLACK
            if member.parent and savings and prospect.hope > goal and member not in self._offered:
                self._offered.add(member)
                self._since = 0
                sharings = partial(_sharings, member.parent, member.fit, savings, goal - merit)
                return Task(sharings, quotas=1 if member.is_a_pile else tuning.SHARING_QUOTAS, forms=5)
        return ()


def _sharings(
    parent: Parent,
    fitted: Submission,
    savings: Mapping[tuple[str, ...], float],
    needed: float,
    context: Context,
) -> Iterator[Proposal]:
    """Each set of constants whose sharing may save the nats that are needed, the likeliest first."""
    own = dict(zip(fitted.constants, parent.form.constants, strict=True))
    choices = [choice for choice in sorted(savings, key=lambda c: -savings[c]) if savings[choice] > needed]
    if fitted.law:  # Wald's test misleads at a corner, or beside outliers, so each constant is tried anyway.
        choices[tuning.LEADERS : tuning.LEADERS] = [(name,) for name in own]
    for choice in dict.fromkeys(choices):
        form = replace(parent.form, shared=tuple(own[name] for name in own if name in choice))
        if _is_free_of_units(form, parent, context.space.sample):
            yield Proposal(form, fitted.origin, fitted.law, island=fitted.island, starts=parent.values)


@np.errstate(all="ignore")
def _is_free_of_units(form: Form, parent: Parent, sample: Sample) -> bool:
    """Whether the shared constants would still be equal in other units. In a*x**b, `a` alone would not.

    Two sets of constants that differ only in those that are not shared make up for a change of an input's
    unit. The shared ones must then change alike in both.
    """
    typical = np.array([np.nanmedian(parent.values[name]) for name in form.constants])
    is_shared = np.isin(form.constants, form.shared)
    X = sample.X[evenly_spread(len(sample.y), 64)]
    for stretch in np.eye(X.shape[1]) * 1e-5:
        changes = []
        for theta in (typical, np.where(is_shared, typical, 1.1 * typical)):
            wanted = (form.predict(X * (1 + stretch), theta) - form.predict(X * (1 - stretch), theta)) / 2e-5
            jacobian = jacobian_at(form, X, np.tile(theta, (len(X), 1))) * typical
            if not (np.isfinite(wanted).all() and np.isfinite(jacobian).all()):
                return True
            changes.append(np.linalg.lstsq(jacobian, wanted)[0])
            if np.abs(jacobian @ changes[-1] - wanted).max() > 1e-4 * np.abs(wanted).max():
                return True  # The form has a hidden number, and pays for that.
        if np.abs(changes[0] - changes[1])[is_shared].max() > 1e-3:
            return False
    return True
