"""The classic laws of catalogue.toml and systems.toml, and finding one by its name or by a word."""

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
from wheeler.forms.system import Equations, has_rates

_KIND = re.compile(r"(equations?|system|law|model|isotherm|curve|function|kinetics)$")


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
    seen: tuple[str, ...] = ()  # Only of a system of differential equations: see systems.toml.
    dosed: str | None = None

    @property
    def is_system(self) -> bool:
        return has_rates(self.form)

    def seen_by(self, count: int) -> list[str] | None:
        """The names in a system that so many columns stand for. None if it cannot have that many."""
        choices = [each.split() for each in self.seen] or [list(Equations.read(self.form).rates)]
        return next((names for names in choices if len(names) == count), None)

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


def classics() -> tuple[Law, ...]:
    return _listed_in("catalogue.toml")


def classic_systems() -> tuple[Law, ...]:
    return _listed_in("systems.toml")


@cache
def _listed_in(file: str) -> tuple[Law, ...]:
    fields = tomllib.loads(resources.files(__package__).joinpath(file).read_text("utf-8"))
    return tuple(
        msgspec.convert({"name": name, "field": field, **entry}, Law)
        for field, entries in fields.items()
        for name, entry in entries.items()
    )


def law_named(name: str, is_system: bool = False) -> Law | None:
    """Case, accents, spaces and punctuation do not count, nor does a last word such as "equation"."""
    known = _by_name(is_system)
    return known.get(_folded(name)) or known.get(_KIND.sub("", _folded(name)))


def nearest_laws(name: str, likeness: float = 0.6, is_system: bool = False) -> list[Law]:
    """Those that a mistyped or shortened name may mean, likeliest first."""
    folded, known = _folded(name), _by_name(is_system)
    close = difflib.get_close_matches(folded, known, 3, likeness)
    return list(dict.fromkeys(known[each] for each in close))


def laws_about(words: str) -> list[Law]:
    """Those whose names, field, description or constants hold each of the words."""

    def is_about(law: Law) -> bool:
        text = _folded(" ".join([law.name, *law.also, law.field, law.about, law.form]))
        return all(word in text for word in _words(words))

    return list(filter(is_about, (*classics(), *classic_systems())))


@cache
def _by_name(is_system: bool) -> dict[str, Law]:
    """A name's part in brackets may be left out. The first law to have a name keeps it."""
    laws = classic_systems() if is_system else classics()
    short = {_folded(law.name.partition("(")[0]): law for law in reversed(laws)}
    return short | {_folded(name): law for law in reversed(laws) for name in (law.name, *law.also)}


@cache
def _graph(formula: str) -> Node:
    return parse(formula, ("x", "z")).graph


def _words(text: str) -> list[str]:
    letters = (each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return re.findall(r"[^\W_]+", "".join(letters).casefold())


def _folded(text: str) -> str:
    return "".join(_words(text))
