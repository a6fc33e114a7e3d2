"""What a fit or a search found, gathered for showing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import msgspec

from wheeler.inference.split import Split, find_split
from wheeler.inference.winner import Verdict
from wheeler.runs.folder import Run, Summary
from wheeler.runs.lines import read_submission
from wheeler.runs.submission import Entry, Submission

Fact = TypeVar("Fact")


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """A run with its verdict. Forms are given by their position in the log."""

    run: Run
    entries: Sequence[Entry]
    verdict: Verdict
    top: int | None = None  # How many of the best forms to list.
    is_brief: bool = False  # Whether its text leaves out the front, as a search's first screen does.
    # With --derive or --intervals: the winner with those added, and then its fit to any held-out groups.
    answers: Sequence[Submission] = ()
    _read: dict[int, Submission] = field(default_factory=dict, init=False, compare=False)

    def submission(self, index: int) -> Submission:
        if self.answers and index == self.verdict.winner:
            return self.answers[0]
        if index not in self._read:
            self._read[index] = self.run.log[index]
        return self._read[index]

    @property
    def winner(self) -> Submission | None:
        """None if the winner is contested."""
        return None if self.verdict.winner is None else self.submission(self.verdict.winner)

    @property
    def contenders(self) -> dict[str, Submission | None]:
        """In a contest, each policy's winner, if it has one."""
        contested = self.verdict.contested or {}
        return {policy: None if at is None else self.submission(at) for policy, at in contested.items()}

    @property
    def settlements(self) -> list[str]:
        """In a contest, the option that makes each contender win."""
        contenders = [at for at in (self.verdict.contested or {}).values() if at is not None]
        lost = [int(self.entries[at].failed.sum()) - len(self.verdict.unusable) for at in contenders]
        return [f"--failed-groups {f'tolerate:{count}' if count else 'reject'}" for count in lost]

    @property
    def labels(self) -> tuple[str, ...]:
        """The groups that were searched."""
        return (self.winner or self.submission(0)).labels

    @property
    def classic_behind(self) -> float | None:
        """The nats by which the best classic law trails the winner."""
        winner, classic, merit = self.verdict.winner, self.verdict.classic, self.verdict.merit
        return None if winner is None or classic is None else float(merit[winner] - merit[classic])

    @cached_property
    def split(self) -> Split | None:
        """Two laws, each with the groups that follow it, if they are decisively better than the winner."""
        return find_split(self.entries, self.verdict, self.run.manifest.likelihood)

    @cached_property
    def summary(self) -> Summary:
        return self.run.summary

    def _of_winner(self, by_id: Mapping[int, Fact]) -> Fact | None:
        return None if self.verdict.winner is None else by_id.get(self.verdict.winner)

    @cached_property
    def held_out(self) -> Submission | None:
        """The winner, refitted on the groups that the search never saw."""
        if self.answers[1:]:
            return self.answers[1]
        if (line := self._of_winner(self.summary.held_out)) is None:
            return None
        with self.run.reading("summary.json"):
            refitted = read_submission(msgspec.json.encode(line))
            if refitted.constants != self.entries[refitted.id].constants:
                raise ValueError("the held-out groups have other constants than the winner")
        return refitted

    @property
    def pooled_score(self) -> float | None:
        """The winner's mean score when all groups must share one theta."""
        return self._of_winner(self.summary.pooled)

    @property
    def tests(self) -> dict[str, float | None] | None:
        """The winner's normalised error on each test file."""
        return self._of_winner(self.summary.tests)
