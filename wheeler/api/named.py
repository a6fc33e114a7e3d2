"""Classic laws by name: `wheeler.laws`, and what --form makes of a name."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wheeler.data.names import matches
from wheeler.errors import InputError
from wheeler.forms import Form, parse, to_text
from wheeler.proposers.classics import Law, law_named, laws_about, nearest_laws

log = logging.getLogger("wheeler")

_NAME = re.compile(r"[\w\s.'’–-]+(\([\w\s-]+\))?")
_CALL = re.compile(r"([^()]+)\((.+)\)")
_LONGEST_LONE_CONSTANT = 2  # Such as a, mu or y0: a form that is one number for each group.


def laws(word: str | None = None) -> list[Law]:
    """The classic laws that `form=` takes by name: all, or those whose name or description has the word."""
    found = laws_about(word or "")
    if not found:
        fields = ", ".join(dict.fromkeys(law.field for law in laws_about("")))
        raise InputError(f"No law matches {word!r:.60}. {_nearest(word or '')}The fields are {fields}.")
    return found


class Named(NamedTuple):
    """A law that was asked for, with its inputs' columns if they were given, as in hill(dose)."""

    law: Law
    columns: tuple[str, ...] = ()
    is_told: bool = False  # Whether the user gave their order.

    def among(self, inputs: Sequence[str], *, in_order: bool) -> "Named":
        """The law with its columns chosen from `inputs`. Unless the user ordered those, none may be spare."""
        count = len(self.law.slots)
        if self.columns:
            return self
        if len(inputs) == count or (in_order and len(inputs) > count):
            return self._replace(columns=tuple(inputs[:count]), is_told=in_order)
        law, known = self.law, ", ".join(inputs[:8]) or "none"
        raise InputError(
            f"{law.name} is {law.form}, so it needs a column for {' and '.join(law.slots)}. The inputs "
            f"are {known}. Choose with --inputs, or as in {law.option}({', '.join(['COL'] * count)})."
        )

    def for_search(self) -> "Named":
        """The law as a search takes it. A search imposes no inequalities, so it needs a form without any."""
        if self.law.require and self.law.like and (twin := law_named(self.law.like)):
            log.info("A search writes the %s as %s.", self.law.name, twin.form)
            return self._replace(law=twin)
        return self

    def form(self, symbols: Mapping[str, str]) -> Form:
        inputs = [symbols[column] for column in self.columns]
        return Form(self.law.placed(inputs, symbols.values()), tuple(symbols.values()))

    def positive(self, symbols: Mapping[str, str]) -> list[str]:
        """The constants that must be positive, under the names that they have beside these columns."""
        return [self.law.names(symbols.values())[name] for name in self.law.positive]

    def require(self, symbols: Mapping[str, str]) -> list[str]:
        graphs = [self.law.placed(self.law.slots, symbols.values(), each) for each in self.law.require]
        return [" > ".join(map(to_text, graph.args[::-1])) for graph in graphs]

    def announce(self, symbols: Mapping[str, str]) -> None:
        """Say which of the law's constants were renamed because a column has their name."""
        for usual, name in self.law.names(symbols.values()).items():
            if name != usual:
                log.warning("%s is a column, so the law's %s is called %s.", usual, usual, name)


def named(text: str, symbols: Mapping[str, str]) -> Named | None:
    """The law that the text names, or None if it is a formula. An unknown name is refused."""
    text = text.strip()
    if _NAME.fullmatch(text) and (law := law_named(text)):
        return Named(law)
    if (call := _CALL.fullmatch(text)) and _NAME.fullmatch(call[1]) and (law := law_named(call[1])):
        columns = [matches(part.strip(" `"), symbols) for part in call[2].split(",")]
        if len(columns) == len(law.slots) and all(len(found) == 1 for found in columns):
            return Named(law, tuple(found[0] for found in columns), True)
        if not _parsed(text, symbols):
            raise InputError(
                f"{law.name} is {law.form}. In the brackets, name a column for {' and '.join(law.slots)}."
            )
    if _NAME.fullmatch(text) and _is_no_formula(text, symbols):
        if system := law_named(text, is_system=True):
            raise InputError(
                f"{system.name} is a system of differential equations. Name the time with --over."
            )
        raise InputError(
            f"There is no law named {text!r:.60}. {_nearest(text)}wheeler laws lists them all, "
            "and a formula is written as in a*x/(b + x)."
        )
    return None


def _is_no_formula(text: str, symbols: Mapping[str, str]) -> bool:
    """Whether these words are a misspelt name of a law. A hyphen in one also reads as a minus sign."""
    if (form := _parsed(text, symbols)) is None:
        return not text.endswith(")") or bool(nearest_laws(text.partition("(")[0], 0.8))
    if not any(len(name) > _LONGEST_LONE_CONSTANT for name in form.constants):
        return False
    is_call = text.endswith(")")
    return not is_call and (not form.graph.varies or (" " not in text and bool(nearest_laws(text, 0.8))))


def _parsed(text: str, symbols: Mapping[str, str]) -> Form | None:
    try:
        return parse(text, list(symbols.values()))
    except InputError:
        return None


def _nearest(name: str) -> str:
    found = (
        [
            *nearest_laws(name, 0.75),
            *(law for law in laws_about(name) if not law.is_system),
            *nearest_laws(name),
        ]
        if name.strip()
        else []
    )
    options = list(dict.fromkeys(law.option for law in found))[:3]
    return f"Did you mean {' or '.join(map(repr, options))}? " * bool(options)
