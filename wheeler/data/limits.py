"""How much data Wheeler accepts."""

from wheeler.errors import InputError

# As many columns as a spreadsheet has, since a wide table has one for each well or cell.
LIMITS = {"rows": 10_000_000, "columns": 16_384, "groups": 1_000_000, "bytes": 1_000_000_000}
_REMEDIES = {
    "rows": "Use a sample of the rows.",
    "columns": "Wheeler needs one row per measurement and one column per variable.",
    "groups": "Check that the groups are the ones you meant, or use a sample of them.",
    "bytes": "Keep only the rows and columns that you need.",
}


def check_limit(what: str, count: int, owner: str) -> None:
    """Refuse `count` rows, columns, groups or bytes if that is too many."""
    if count > (limit := LIMITS[what]):
        raise InputError(f"{owner} has more than {limit:,} {what}, which is the limit. {_REMEDIES[what]}")
