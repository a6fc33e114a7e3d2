"""Tables with a column for each group, as plate readers write them."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from wheeler.data.limits import check_limit
from wheeler.data.names import first_free
from wheeler.data.numerals import is_number
from wheeler.data.table import Table
from wheeler.errors import InputError

log = logging.getLogger("wheeler")

_WELL = re.compile(r"[A-P][0-2]?[0-9]")
_FEWEST = 3  # Columns of measurements, below which a table does not look wide.
_ALIKE, _SCALES = 0.9, 10.0  # Such columns correlate so well, and differ in spread by less than this factor.


def stacked(table: Table, kept: Collection[str], label: str, target: str) -> Table:
    """The other columns of numbers, end to end as the column `target`, with their headings in `label`."""
    import pyarrow as pa

    from wheeler.data.arrow import from_numpy, from_strings

    groups = [name for name, cells in table.cells.items() if name not in kept and cells.numeric]
    if not groups:
        raise InputError("--wide found no other column of numbers to be a group. Leave it out.")
    check_limit("rows", len(groups) * len(table), "The table, with its columns end to end,")
    others = sorted(set(table.columns) - set(groups), key=table.columns.index)
    label = first_free(label, "{} ({})", others)
    target = first_free(target, "{} ({})", [*others, label])
    unused = ", ".join(repr(name) for name in others if name not in kept)
    shown = ", ".join(groups if len(groups) < 5 else [*groups[:2], "...", groups[-1]])
    note = f" Not groups, since they are not numbers: {unused}." * bool(unused)
    log.info("Groups: %d columns (%s). Their values are called %s.%s", len(groups), shown, target, note)

    arrays, marks = [table.arrow[name] for name in groups], table.marks
    if len({array.type for array in arrays}) > 1:
        arrays, marks = [pa.chunked_array([table.cells[name].spelled]) for name in groups], marks | {"."}
    owners, rows = np.divmod(np.arange(len(groups) * len(table)), len(table))
    columns = [table.arrow[name].take(from_numpy(rows)) for name in others]
    columns += [from_strings(groups).take(from_numpy(owners))]
    columns += [pa.chunked_array([chunk for array in arrays for chunk in array.chunks])]
    return replace(
        table,
        arrow=pa.Table.from_arrays(columns, [*others, label, target]),
        origins=tuple(replace(origin, moved={target: name}) for name in groups for origin in table.origins),
        marks=marks,
        default_group_by=(*table.default_group_by, label),
        index=None,
    )


def refuse_if_wide(table: Table, target: str, others: Sequence[str], *, is_default: bool) -> None:
    """Refuse a table that seems to have a column for each group.

    A law that gave one well from its neighbour would fit closely, and mean nothing.
    """
    usable = [name for name in others if table.cells[name].numeric or table.cells[name].temporal]
    if len(usable) < _FEWEST or not table.cells[target].numeric:
        return
    axis, *rest = usable
    if table.cells[axis].numeric and not _is_ordered(table.cells[axis].limits.values):
        return
    for is_heading in (_WELL.fullmatch, is_number):
        if (
            is_heading(target)
            and not is_heading(axis)
            and sum(map(bool, map(is_heading, rest))) >= _FEWEST - 1
        ):
            break
    else:
        stem = target.rstrip("0123456789")
        siblings = [name for name in rest if name != stem == name.rstrip("0123456789")]
        rest = rest if is_default and len(siblings) < _FEWEST - 1 else siblings
        if len(rest) < _FEWEST - 1 or not all(_are_alike(table, name, target) for name in rest):
            return
    shown = axis if axis == table.symbols[axis] else f'"{axis}"'
    raise InputError(
        f"The table seems to have a column for each group, such as {rest[-1]!r} and {target!r}. "
        f"Give --wide {shown}. If they are different quantities, name --target and --inputs."
    )


def _is_ordered(values: np.ndarray) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


@np.errstate(all="ignore")
def _are_alike(table: Table, first: str, second: str) -> bool:
    pair = np.array([table.cells[name].limits.values for name in (first, second)])
    pair = pair[:, np.isfinite(pair).all(axis=0)]
    if pair.shape[1] < 5:
        return False
    return np.corrcoef(pair)[0, 1] > _ALIKE and 1 / _SCALES < pair[0].std() / pair[1].std() < _SCALES
