"""`wheeler.best`: the winner of a run, from its folder alone."""

import os

from wheeler.api.results import SearchResult
from wheeler.errors import InputError
from wheeler.runs.folder import Run
from wheeler.runs.policy import Policy
from wheeler.runs.selection import choose


def best(
    run: str | os.PathLike[str],
    *,
    failed_groups: str | None = None,
    select: str = "parsimony",
    top: int | None = None,
) -> SearchResult:
    """Choose among the forms that a run has logged.

    Args:
        failed_groups: "reject", "tolerate:N", "tolerate:N%", "penalize" or "penalize:SCORE". By default,
            the policy that the search was given, if any.
        select: "parsimony" weighs fit against complexity; "score" takes the highest mean score.
        top: Also list so many of the best forms.
    """
    if top is not None and top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    opened = Run(run)
    text = failed_groups or opened.manifest.settings.get("failed_groups")
    entries = opened.log.entries()
    verdict = choose(entries, opened.manifest.likelihood, Policy.parse(str(text)) if text else None, select)
    return SearchResult(opened, entries, verdict, top)
