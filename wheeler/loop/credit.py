"""Where a fitted form came from, which decides what it pays for its complexity."""

from dataclasses import replace
from functools import cache

import msgspec

from wheeler.proposers.classics import classic_systems, classics
from wheeler.proposers.proposal import Proposal
from wheeler.runs.submission import Submission


def credited(fit: Submission, source: Proposal | Submission) -> Submission:
    """The fit with the origin, name and island of its proposal, or of an earlier fit of that."""
    charges = fit.charges
    if charges and source.origin != "user" and source.law in _parochial_laws():
        charges = msgspec.structs.replace(charges, parochial=True)
    return replace(fit, origin=source.origin, law=source.law, island=source.island, charges=charges)


@cache
def _parochial_laws() -> set[str]:
    return {law.name for law in (*classics(), *classic_systems()) if not law.widespread}
