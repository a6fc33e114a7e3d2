"""The two kinds of error that Wheeler reports to its user. Each message names a cause and a remedy."""

import difflib
from collections.abc import Iterable, Sequence


class WheelerError(Exception):
    """The job could not be done."""

    exit_status = 1


class InputError(WheelerError, ValueError):
    """A file, option or formula cannot be used as it was given."""

    exit_status = 2


def either(choices: Sequence[str]) -> str:
    """Two or more choices, as in "x, y or none"."""
    return f"{', '.join(choices[:-1])} or {choices[-1]}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: its nearest match, or else the choices."""
    names = list(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {', '.join(map(repr, names[:12]))}{', ...' if len(names) > 12 else ''}."
