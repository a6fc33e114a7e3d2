"""How a constant might depend on a column: as a power of it, along a slope, or by its levels."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from wheeler.forms import Array
from wheeler.models.population import Term, as_words

_MOST_CODES, _MOST_LEVELS = 6, 30
_NUMBER = re.compile(r"(^-?\d+\.?\d*|\d+\.?\d*)")


def terms_for(
    column: str, values: np.ndarray, is_log: Mapping[str, bool]
) -> tuple[dict[str, tuple[Term, ...]], list[str]]:
    """A column's terms by constant, and notes for the user. `values` has one for each group."""
    notes, words = [], as_words(values)
    counts = Counter(words[words != ""])
    if len(counts) < 2:
        return {}, [f"{column} was not tested: it does not differ between the groups."]
    if missing := len(words) - counts.total():
        notes.append(
            f"{column} is missing for {missing:,} of {len(words):,} groups, which have no say in its effects."
        )

    def term(constant: str, **fields: Any) -> Term:
        plain = Term(constant=constant, column=column, **fields)
        known = plain.values({column: values})
        return msgspec.structs.replace(plain, mean=float(np.nanmean(known)), variance=float(np.nanvar(known)))

    if values.dtype == float and not _is_coded(numbers := values[np.isfinite(values)]):
        shapes = {name: "power" if is_log[name] and numbers.min() > 0 else "slope" for name in is_log}
        return {name: (term(name, shape=shapes[name], reference=_middle(numbers)),) for name in is_log}, notes

    levels = sorted((level for level in counts if counts[level] > 1), key=_natural_order)
    if lone := sorted(counts.keys() - set(levels), key=_natural_order):
        named = ", ".join(map(repr, lone[:3])) + " and others" * (len(lone) > 3)
        notes.append(
            f"The test of {column} leaves out {named}: a level with one group cannot be told from that group."
        )
    if not 2 <= len(levels) <= _MOST_LEVELS:
        cause = f"it needs 2 to {_MOST_LEVELS} levels that each have several groups"
        return {}, [*notes, f"{column} was not tested: {cause}."]
    others = {level: tuple(each for each in levels if each != level) for level in levels[1:]}
    return {
        name: tuple(
            term(name, shape="level", reference=levels[0], level=each, others=others[each]) for each in others
        )
        for name in is_log
    }, notes


def _is_coded(numbers: Array) -> bool:
    """Whether numbers stand for levels: there are only two, or they count 0, 1, 2 or 1, 2, 3 a little way."""
    distinct = np.unique(numbers)
    counts_up = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    return len(distinct) == 2 or bool(counts_up and len(distinct) <= min(_MOST_CODES, len(numbers) / 2))


def _middle(numbers: Array) -> float:
    """The median, with as few digits as leave it near."""
    median, (low, high) = np.median(numbers), np.quantile(numbers, [0.25, 0.75])
    rounded = (float(f"{median:.{digits}g}") for digits in range(2, 18))
    return next(each for each in rounded if abs(each - median) <= (high - low) / 10)


def _natural_order(level: str) -> tuple[list[Any], str]:
    """A key that sorts 5 mg before 10 mg."""
    parts = _NUMBER.split(level.casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)], level
