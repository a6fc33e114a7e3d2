"""A table with its columns' roles chosen and its rows sorted into groups."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wheeler.data.columns import Columns, Floats, Indices, Mask, Sides, Text, read_only
from wheeler.data.group import Group
from wheeler.data.limits import check_limit
from wheeler.data.schema import Schema
from wheeler.errors import InputError

UNGROUPED = "data"
_RENAME = "Rename one with .named()."


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The data that forms are fitted to: the usable rows of a table, one group after another.

    Group `i` is rows `offsets[i]` up to `offsets[i + 1]` of `X`, `y`, `sigma` and `rows`.

    Attributes:
        table: Every column and row that was read.
        rows: Each row's position in the table.
        dropped: How many rows each group lost to missing values, for the groups that lost any.
        regrouped: Whether the groups came from `regroup`, so that `group_by` alone does not give them.
    """

    table: Columns
    schema: Schema
    labels: tuple[str, ...]
    offsets: Indices
    rows: Indices
    dropped: Mapping[str, int]
    regrouped: bool = False
    X: Floats = field(init=False)
    y: Floats = field(init=False)
    sigma: Floats | None = field(init=False)

    def __post_init__(self) -> None:
        table, rows = self.table, read_only(self.rows)
        read_only(self.offsets)
        X = np.empty((len(rows), len(self.inputs)))
        for position, name in enumerate(self.inputs):
            X[:, position] = table.at(name, rows)
        y = table.at(self.target, rows) if self.target in table.values else np.full(len(rows), np.nan)
        sigma = None if self.schema.sigma is None else read_only(table.at(self.schema.sigma, rows))
        vars(self).update(X=read_only(X), y=read_only(y), sigma=sigma)

    @property
    def target(self) -> str:
        return self.schema.target

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.schema.inputs.values())

    @property
    def symbols(self) -> tuple[str, ...]:
        """What each input is called in formulas."""
        return tuple(self.schema.inputs)

    @property
    def group_by(self) -> tuple[str, ...]:
        return self.schema.group_by

    @cached_property
    def censored(self) -> Sides | None:
        """Which rows hold a limit in `y`, and not a measurement. None if none does."""
        sides = self.table.censored.get(self.target)
        return read_only(sides[self.rows]) if sides is not None and sides[self.rows].any() else None

    @property
    def sizes(self) -> Indices:
        """The number of rows in each group."""
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Group]:
        return map(self.group, range(len(self)))

    def group(self, index: int) -> Group:
        label = self.labels[index]
        index %= len(self.labels)
        part = slice(self.offsets[index], self.offsets[index + 1])
        sigma = None if self.sigma is None else self.sigma[part]
        return Group(label, self.X[part], self.y[part], sigma, self.rows[part], self.table)

    def whole(self) -> Group:
        """All rows as one group."""
        return Group(UNGROUPED, self.X, self.y, self.sigma, self.rows, self.table)

    def take(self, group_indices: Iterable[int]) -> "Dataset":
        """The groups at these positions, in that order."""
        chosen = np.fromiter(group_indices, np.int64)
        sizes = self.sizes[chosen]
        offsets = offsets_of(sizes)
        rows = self.rows[np.arange(offsets[-1]) + np.repeat(self.offsets[chosen] - offsets[:-1], sizes)]
        labels = tuple(self.labels[index] for index in chosen.tolist())
        dropped = {label: self.dropped[label] for label in labels if label in self.dropped}
        return replace(self, labels=labels, offsets=offsets, rows=rows, dropped=dropped)

    def count(self, rows: Mask) -> Indices:
        """How many of each group's rows are true in this mask."""
        return np.add.reduceat(rows, self.offsets[:-1], dtype=np.int64)

    def where(self, kept: Mask) -> "Dataset":
        """The rows that are true in this mask, without the groups that have none left."""
        sizes = self.count(kept)
        return replace(self, offsets=offsets_of(sizes), rows=self.rows[kept]).take(np.flatnonzero(sizes))

    def regroup(self, groups: Iterable[Group]) -> "Dataset":
        """The same table in the groups that a user's `partition` made. They may overlap, or omit rows."""
        if isinstance(groups, Group) or not isinstance(groups, Iterable):
            kind = type(groups).__name__
            raise InputError(f"partition() must yield groups or return a list, not a {kind}.")
        parts: dict[str, Indices] = {}
        total = 0
        for group in groups:
            if not isinstance(group, Group) or group.table is not self.table:
                raise InputError(
                    f"partition() gave a {type(group).__name__} that is not a group of its data. "
                    "Make each one with data[mask].named(label)."
                )
            if group.label in parts:
                raise InputError(f"partition() gave two groups labelled {group.label!r}. {_RENAME}")
            if not len(group):
                raise InputError(f"partition() gave a group with no rows, {group.label!r}. Leave it out.")
            parts[group.label] = group.rows
            total += len(group)
            check_limit("groups", len(parts), "The result of partition()")
            check_limit("rows", total, "The result of partition()")
        if not parts:
            raise InputError("partition() gave no groups. It must give at least one.")
        offsets = offsets_of([len(rows) for rows in parts.values()])
        rows = np.concatenate(list(parts.values()))
        return replace(self, labels=tuple(parts), offsets=offsets, rows=rows, regrouped=True)

    def fingerprint(self) -> str:
        """A SHA-256 of the values, roles and groups. It does not depend on the file's name or format.

        Runs store it and are resumed only if it matches, so the way it is computed must never change.
        """
        roles = [self.target, self.inputs, self.group_by, self.schema.sigma, list(self.table.values)]
        groups = [self.labels, dict(self.dropped), self.regrouped]
        digest = hashlib.sha256(json.dumps([roles, groups]).encode())
        for positions in (self.offsets, self.rows):
            digest.update(np.ascontiguousarray(positions, "<i8").data)
        for column in self.table.values.values():
            numbers = column.numbers if isinstance(column, Text) else column
            if isinstance(column, Text):
                digest.update(json.dumps(column.levels).encode())
                digest.update(np.ascontiguousarray(column.codes, "<i4").data)
            if numbers is not None:  # NaN has many bit patterns.
                digest.update(np.where(np.isnan(numbers), np.nan, numbers).astype("<f8", copy=False).data)
        for sides in self.table.censored.values():
            digest.update(sides.tobytes())
        for name, axis in self.schema.times.items():
            digest.update(json.dumps([name, axis.caption]).encode())
        return digest.hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        # Rebuilding X, y and sigma halves the pickle, and makes them read-only again.
        return Dataset, tuple(getattr(self, each.name) for each in fields(self) if each.init)

    def __repr__(self) -> str:
        return f"<Dataset: {self.target!r} from {list(self.inputs)}, groups={len(self)}, rows={len(self.y)}>"


def offsets_of(sizes: ArrayLike) -> Indices:
    """Where each group starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
