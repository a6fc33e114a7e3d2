"""The classic laws of catalogue.toml, and finding one by its name or by a word."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache
from importlib import resources

import msgspec

from wheeler.data.names import first_free
from wheeler.forms import Node, parse
from wheeler.forms.graph import constant, input_names, substitute, variable

_KIND = re.compile(r"(equation|law|model|isotherm|curve|function|kinetics)$")


class Law(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A published law. The head of catalogue.toml explains the fields."""

    name: str
    field: str
    form: str
    about: str
    positive: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    widespread: bool = False
    like: str | None = None
    also: tuple[str, ...] = ()

    @property
    def option(self) -> str:
        """Its name as it is typed after --form."""
        return "-".join(_words(self.name))

    @property
    def slots(self) -> list[str]:
        """x, or x and z."""
        return sorted(input_names(_graph(self.form)))

    def names(self, taken: Collection[str]) -> dict[str, str]:
        """What each constant is called beside these columns: k becomes k_2 if there is a column k."""
        usual = _graph(self.form).constants
        return {
            name: first_free(name, "{}_{}", {*taken, *usual}) if name in taken else name for name in usual
        }

    def placed(self, inputs: Sequence[str], taken: Collection[str], formula: str | None = None) -> Node:
        """The law on these inputs, or else another formula in its constants."""
        leaves = {old: constant(new) for old, new in self.names(taken).items()}
        return substitute(
            _graph(formula or self.form), leaves | dict(zip(self.slots, map(variable, inputs), strict=True))
        )


@cache
def classics() -> tuple[Law, ...]:
    fields = tomllib.loads(resources.files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
    return tuple(
        msgspec.convert({"name": name, "field": field, **entry}, Law)
        for field, entries in fields.items()
        for name, entry in entries.items()
    )


def law_named(name: str) -> Law | None:
    """Case, accents, spaces and punctuation do not count, nor does a last word such as "equation"."""
    return _by_name().get(_folded(name)) or _by_name().get(_KIND.sub("", _folded(name)))


def nearest_laws(name: str, likeness: float = 0.6) -> list[Law]:
    """Those that a mistyped or shortened name may mean, likeliest first."""
    folded, known = _folded(name), _by_name()
    close = difflib.get_close_matches(folded, known, 3, likeness)
    return list(dict.fromkeys(known[each] for each in close))


def laws_about(words: str) -> list[Law]:
    """Those whose names, field, description or constants hold each of the words."""

    def is_about(law: Law) -> bool:
        text = _folded(" ".join([law.name, *law.also, law.field, law.about, law.form]))
        return all(word in text for word in _words(words))

    return list(filter(is_about, classics()))


@cache
def _by_name() -> dict[str, Law]:
    """A name's part in brackets may be left out. The first law to have a name keeps it."""
    short = {_folded(law.name.partition("(")[0]): law for law in reversed(classics())}
    return short | {_folded(name): law for law in reversed(classics()) for name in (law.name, *law.also)}


@cache
def _graph(formula: str) -> Node:
    return parse(formula, ("x", "z")).graph


def _words(text: str) -> list[str]:
    letters = (each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return re.findall(r"[^\W_]+", "".join(letters).casefold())


def _folded(text: str) -> str:
    return "".join(_words(text))
