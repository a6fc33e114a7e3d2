"""submissions.jsonl: append-only, safe for several writers, and readable after a crash at any moment."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from wheeler.errors import InputError, WheelerError
from wheeler.runs.lines import read_entry, read_submission
from wheeler.runs.submission import Entry, Submission

log = logging.getLogger("wheeler")
Parsed = TypeVar("Parsed", bound=Entry)


class Log:
    """A submission's id is the number of lines before it. A line counts once its newline is written."""

    def __init__(self, path: Path):
        self.path = path
        self._ends = [0]  # Where each complete line seen so far ends.

    def __len__(self) -> int:
        return len(self._ends) - 1

    def entries(self) -> list[Entry]:
        entries = [self._parse(read_entry, line, index) for index, line in enumerate(self._lines(0))]
        for entry in entries:
            if len(entry.rows) != len(entries[0].rows):
                raise self._damaged(entry.id, "its groups are not those of the first line")
        if self.path.stat().st_size > self._ends[-1]:
            log.info("The last line of %s is unfinished, and is left out.", self.path)
        return entries

    def __iter__(self) -> Iterator[Submission]:
        return (self._parse(read_submission, line, index) for index, line in enumerate(self._lines(0)))

    def __getitem__(self, index: int) -> Submission:
        return self._parse(read_submission, self.line(index), index)

    def line(self, index: int) -> bytes:
        return next(self._lines(index))

    def append(self, submission: Submission) -> Submission:
        """Write a line, first cutting off one that a crash left unfinished. Returns it with its id."""
        from filelock import FileLock

        try:
            with FileLock(self.path.with_name(".lock")), self.path.open("r+b") as file:
                if file.seek(0, os.SEEK_END) != self._ends[-1]:
                    for _ in self._lines(len(self)):  # Other processes may have written.
                        pass
                    file.truncate(file.seek(self._ends[-1]))
                submission = replace(submission, id=len(self))
                written = file.write(msgspec.json.encode(submission.to_dict()) + b"\n")
        except OSError as error:
            remedy = "What it holds is safe; fix that, then use --resume."
            raise WheelerError(f"Cannot write to {self.path}: {error.strerror}. {remedy}") from None
        self._ends.append(self._ends[-1] + written)
        return submission

    def _lines(self, first: int) -> Iterator[bytes]:
        index = min(first, len(self))
        with self.path.open("rb") as file:
            file.seek(self._ends[index])
            for line in file:
                if not line.endswith(b"\n"):
                    return
                if index == len(self):
                    self._ends.append(self._ends[-1] + len(line))
                if index >= first:
                    yield line
                index += 1

    def _parse(self, read: Callable[[bytes], Parsed], line: bytes, index: int) -> Parsed:
        try:
            parsed = read(line)
        except (ValueError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
            raise self._damaged(index, str(error)) from None
        if parsed.id != index:
            raise self._damaged(index, f"its id is {parsed.id}, not {index}, so lines were moved or removed")
        return parsed

    def _damaged(self, index: int, cause: str) -> InputError:
        remedy = "Restore the file, or keep only the lines before it."
        return InputError(f"Line {index + 1} of {self.path} is damaged ({cause}). {remedy}")
