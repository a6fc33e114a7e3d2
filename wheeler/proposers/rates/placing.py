"""A classic system of systems.toml, written in the names of a table."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from wheeler.data.names import first_free
from wheeler.forms.system import Equations, start_of
from wheeler.proposers.classics import Law

_NAME = re.compile(r"[^\W\d]\w*(?!\w|\()")  # A function's is followed by its bracket.


@dataclass(frozen=True, eq=False)
class Placed:
    """A classic system in which columns stand for some of its names."""

    law: Law
    columns: dict[str, str]  # Their symbols, by the law's names.
    taken: Collection[str]  # Its other names must avoid these.
    dosed: str | None = None  # The user's name for the hidden state that doses fill.

    @cached_property
    def names(self) -> dict[str, str]:
        """What each of the law's names is called here."""
        usual = list(dict.fromkeys(_NAME.findall(self.law.form)))
        given = self.columns | ({self.law.dosed: self.dosed} if self.law.dosed and self.dosed else {})
        taken = {*self.taken, *given.values()}
        return {n: first_free(n, "{}_{}", {*taken, *usual}) if n in taken else n for n in usual} | given

    @property
    def text(self) -> str:
        equations, needed = Equations.read(self.law.form), set(self.columns)
        rights = equations.rates | equations.definitions
        for _ in rights:
            needed |= {name for left in needed & rights.keys() for name in _NAME.findall(rights[left])}
        lines = [f"{state}' = {rate}" for state, rate in equations.rates.items() if state in needed]
        lines += [f"{name} = {right}" for name, right in equations.definitions.items()]
        hidden = (
            [] if self.law.dosed else [s for s in equations.rates if s in needed and s not in self.columns]
        )
        starts = (f"{start_of(self.names[s])} = {first_free(f'{s}0', '{}_{}', self.taken)}" for s in hidden)
        return "; ".join([*map(self.renamed, lines), *starts])

    def renamed(self, text: str) -> str:
        return _NAME.sub(lambda name: self.names[name[0]], text)

    @property
    def positive(self) -> tuple[str, ...]:
        written = _NAME.findall(self.text)
        return tuple(self.names[name] for name in self.law.positive if self.names[name] in written)

    @property
    def require(self) -> tuple[str, ...]:
        return tuple(map(self.renamed, self.law.require))
