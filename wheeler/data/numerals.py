"""How numbers and missing values are spelled in files. The patterns suit both `re` and Arrow's RE2."""

import re

MINUS = "[\u2212\u2013]"
SPACER = "[ '\u00a0\u2009\u2019\u202f]"  # Marks between thousands that are never a decimal mark.


def _numeral(decimal: str, thousands: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}]|{SPACER})[0-9]{{3}})+)"
    sign = f"(?:[+-]|{MINUS})?"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE]{sign}[0-9]+)?"
    return f"{sign}(?:{digits}|(?i:inf|infinity))"


WITH_POINT = _numeral(".", ",")
WITH_COMMA = _numeral(",", ".")
MISSING = (
    r"(?i:|na|n/a|n\.a\.|[+-]?nan|null|none|<na>|[.?\-–—]|--|#n/a|#div/0!|#value!|#num!|#ref!|#name\?|#null!)"
)

BELOW, ABOVE = "(?:<=?|≤) *", "(?:>=?|≥) *"  # What stands before the limit in a censored cell.
CENSORED = f"(?:{BELOW}|{ABOVE})(?:{WITH_POINT}|{WITH_COMMA})"

_READERS = {".": re.compile(WITH_POINT).fullmatch, ",": re.compile(WITH_COMMA).fullmatch}
_MISSING = re.compile(MISSING).fullmatch


def decimal_marks(cell: str) -> set[str]:
    """The decimal marks with which `cell` is a number: both for 12 and for 1,234, and neither for a word."""
    return {mark for mark, reads in _READERS.items() if reads(cell)}


def is_number(cell: str) -> bool:
    return any(reads(cell) for reads in _READERS.values())


def is_censored(cell: str) -> bool:
    sign = re.match(f"{BELOW}|{ABOVE}", cell)
    return sign is not None and is_number(cell[sign.end() :])


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a missing value."""
    return not is_number(cell) and not _MISSING(cell)
