"""Columns that say something of a group as a whole, such as a subject's weight or diet."""

from collections.abc import Iterable

import numpy as np

from wheeler.data.dataset import Dataset
from wheeler.data.names import find
from wheeler.data.numerals import is_number
from wheeler.errors import InputError

# Among words, fewer spellings count as missing than among numbers: "none" may well be a treatment.
_MISSING = ("", "NA", "NaN", "nan", "#N/A", "N/A", ".")


def attributes_of(data: Dataset, columns: Iterable[str], role: str = "covariate") -> dict[str, np.ndarray]:
    """Each group's value in these columns, or NaN or "" if it has none. One row may give it for all."""
    names = dict.fromkeys(find(column, data.table.symbols) for column in columns)
    return {name: _by_group(data, name, role) for name in names}


def _by_group(data: Dataset, name: str, role: str) -> np.ndarray:
    values, owners = data.table.at(name, data.rows), np.arange(len(data)).repeat(data.sizes)
    is_known = np.isfinite(values) if values.dtype == float else ~np.isin(values, _MISSING)
    found = np.full(len(data), np.nan) if values.dtype == float else np.full(len(data), "", dtype=object)
    found[owners[is_known]] = values[is_known]
    if (differs := is_known & (values != found[owners])).any():
        row = int(differs.argmax())
        first, last = (
            f"{each:.15g}" if values.dtype == float else f"{each!r:.40}"
            for each in (values[row], found[owners[row]])
        )
        raise InputError(
            f"The {role} {name!r} changes within the group {data.labels[owners[row]]!r}, "
            f"from {first} to {last}. Give each group one value, such as its first or its mean, "
            "or put the column in the formula."
        )
    if values.dtype != float:
        _check_words(name, role, sorted(set(found) - {""}))
    return found


def _check_words(name: str, role: str, levels: list[str]) -> None:
    """Refuse a column of numbers with a stray word, which would otherwise be taken for many levels."""
    words = [level for level in levels if not is_number(level)]
    if words and len(levels) > 4 * len(words):
        raise InputError(
            f"The {role} {name!r} holds numbers, and also {words[0]!r:.40}. Correct or empty that cell."
        )
