"""--missing, --wide and --where: what is done to a table, in that order, before its columns get roles."""

import logging
from dataclasses import replace

from wheeler.data.condition import rows_meeting
from wheeler.data.names import matches
from wheeler.data.roles import Names, is_index, split_names
from wheeler.data.table import FILE_COLUMN, Table
from wheeler.data.wide import stacked
from wheeler.errors import InputError

log = logging.getLogger("wheeler")


def with_missing(table: Table, words: Names) -> Table:
    """The table with more words for a missing value. A string may hold several, between commas."""
    words = words.split(",") if isinstance(words, str) else words
    return (
        replace(table, missing=(*table.missing, *(str(word).strip() for word in words))) if words else table
    )


def lengthened(table: Table, inputs: Names, target: str | None, group_by: Names, others: Names) -> Table:
    """A wide table with a row for each measurement. The columns that options name stay as they are.

    `target`, and a name in `group_by` that is no column, become the names of the two new columns.
    """
    if target is not None and matches(target, table.symbols):
        raise InputError(
            f"With --wide, all the other columns are fitted, and {target!r} is one of them. "
            "--target can only give their values a new name, such as OD."
        )
    groups = split_names(table, group_by)
    new = [name for name in groups if name != FILE_COLUMN and not matches(name, table.symbols)][:1]
    named = [*split_names(table, others), *groups, *table.default_group_by]
    kept = {*map(table.find, split_names(table, inputs))}
    kept |= {column for name in named for column in matches(name, table.symbols)}
    kept |= {name for name, cells in table.cells.items() if cells.numeric and is_index(table, name)}
    return stacked(table, kept, new[0] if new else "group", target or "value")


def filtered(table: Table, condition: str | None) -> Table:
    """The rows that meet --where."""
    if condition is None:
        return table
    kept = rows_meeting(table, condition)
    if not kept.any():
        raise InputError(f"No row meets --where {condition!r:.80}. Check its values, and their spelling.")
    log.info("--where keeps %s of %s rows.", f"{kept.sum():,}", f"{len(table):,}")
    return table.take(kept)
