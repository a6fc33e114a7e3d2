"""Column names: making them unique, giving each a symbol for formulas, and finding the one a user means."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence

from wheeler.errors import InputError, suggestion
from wheeler.forms.operators import RESERVED_FUNCTIONS

# Names that mean something else in a formula, or in the Python that a model writes for one.
RESERVED = frozenset([*RESERVED_FUNCTIONS, "pi", "eml", "np", "params", *keyword.kwlist, "__debug__"])
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）")


def unique_names(headings: Sequence[str]) -> list[str]:
    """Name a blank heading by its position, as pandas does, and number the repeats of any other."""
    written, names = set(headings), dict[str, None]()
    for position, heading in enumerate(headings):
        if heading and heading not in names:
            names[heading] = None
        else:
            names[first_free(heading or f"Unnamed: {position}", "{} ({})", written | names.keys())] = None
    return list(names)


def first_free(name: str, numbered: str, taken: Container[str]) -> str:
    """`name`, or else the format `numbered` filled with it and the lowest number that is not taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = numbered.format(name, number)
    return candidate


def symbols_for(columns: Iterable[str]) -> dict[str, str]:
    """A distinct Python identifier for each column. A name that can serve as it is keeps itself."""
    symbols = {column: column for column in columns}
    short = {name: _identifier(_BRACKETED.sub(" ", name)) for name in symbols if not _is_symbol(name)}
    taken = symbols.keys() - short.keys()
    wanted = Counter([*taken, *short.values()])
    for column, symbol in short.items():
        # Units are dropped, unless they are what tells two columns apart.
        chosen = symbol if symbol and wanted[symbol] == 1 else _identifier(column) or "column"
        symbols[column] = first_free(chosen, "{}_{}", taken)
        taken.add(symbols[column])
    return symbols


def matches(name: str, symbols: Mapping[str, str]) -> list[str]:
    """The columns that `name` may mean: by their name, else their symbol, else ignoring case and spaces."""
    if name in symbols:
        return [name]
    exact = [column for column, symbol in symbols.items() if symbol == name]
    folded = _folded(name)
    return exact or [column for column, symbol in symbols.items() if folded in map(_folded, (column, symbol))]


def find(name: str, symbols: Mapping[str, str]) -> str:
    """The one column that `name` means."""
    found = matches(name, symbols)
    if not found:
        raise InputError(f"There is no column {name!r}. {suggestion(name, symbols)}")
    if len(found) > 1:
        choices = " or ".join(map(repr, found))
        raise InputError(f"{name!r} could be the column {choices}. Give its exact name.")
    return found[0]


def with_symbols(text: str, symbols: Mapping[str, str]) -> str:
    """In a formula, a column is written by its symbol, or by its own name between backticks."""
    return re.sub(r"`([^`]+)`", lambda match: symbols[find(match[1], symbols)], text)


def _is_symbol(name: str) -> bool:
    # Python normalises identifiers as it parses, so any other spelling would not find itself again.
    return name.isidentifier() and name not in RESERVED and unicodedata.is_normalized("NFKC", name)


def _identifier(text: str) -> str:
    """The words of `text` joined by underscores, or nothing if it has none."""
    kept = (letter if f"_{letter}".isidentifier() else " " for letter in unicodedata.normalize("NFKC", text))
    name = "_".join("".join(kept).split())
    if name and not name.isidentifier():
        name = unicodedata.normalize("NFKC", f"x_{name}")
    return f"{name}_" if name in RESERVED else name


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
