"""The run folder: what was asked, the table as it was read, the log, and a summary."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict, TypeVar

import msgspec

from wheeler.data.schema import Schema
from wheeler.errors import InputError, WheelerError
from wheeler.runs.log import Log
from wheeler.runs.migration import options_of_format_1
from wheeler.runs.options import Options
from wheeler.runs.submission import Likelihood

if TYPE_CHECKING:
    from wheeler.data import Dataset

FORMAT = 2
Document = TypeVar("Document")
_RESUME = "Add --resume to continue it, or choose another --out."
_DAMAGE = (OSError, ValueError, LookupError, OverflowError, RecursionError, msgspec.MsgspecError)


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """run.json: what is being searched, and how. Only the options ever change, when a run is resumed."""

    format: int = FORMAT  # The format in which the run began.
    columns: Schema
    likelihood: Likelihood
    held_out: tuple[str, ...] = ()  # Groups in the table that the search never saw.
    data_fingerprint: str
    scorer_fingerprint: str
    options: Options
    versions: dict[str, str]


class ModelUsage(TypedDict):
    calls: int
    prompt_tokens: int
    completion_tokens: int
    fates: dict[str, int]
    adjusted: NotRequired[list[str]]  # Options that the server would not take as they were given.


class Shortfall(msgspec.Struct, frozen=True):
    """A stretch of an input along which a form's curves lie to one side of the data."""

    column: str
    low: float
    high: float
    is_above: bool


# "improving" is for a budget that ran out soon after the leader came.
Stop = Literal["settled", "exhausted", "time", "forms", "improving"]


class Summary(msgspec.Struct, kw_only=True):
    """summary.json: what the log does not hold. A search that was killed has none."""

    tried: int = 0
    screened_out: int = 0
    clusters: int = 0
    seconds: float = 0.0
    stopped: Stop | None = None  # Why the last search ended, unless it was interrupted.
    out_of_time: bool = False  # Whether time ended before the first forms had all been tried.
    model: ModelUsage | None = None
    pooled: dict[int, float | None] = {}  # By id: the mean score of the groups under one theta.
    tests: dict[int, dict[str, float | None]] = {}  # By id: the normalised error on each test file.
    shortfalls: dict[int, Shortfall] = {}  # By id: where the best classic law misses.
    held_out: dict[int, dict[str, Any]] = {}  # By id: the submission, refitted on the held-out groups.


class Run:
    """An open run folder. It may come from anyone, so all that is read is checked, and nothing is run."""

    def __init__(self, path: str | os.PathLike[str]):
        self.path = Path(path)
        if self.path.name in ("run.json", "submissions.jsonl"):
            self.path = self.path.parent
        for name in ("run.json", "submissions.jsonl"):
            if not (self.path / name).is_file():
                raise InputError(
                    f"{self.path} is not a run: it has no {name}. Name a folder that search or fit wrote."
                )
        self._stored = stored = self._read("run.json", dict[str, Any])
        if isinstance(version := stored.get("format"), int) and not 1 <= version <= FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this Wheeler reads up to {FORMAT}. Upgrade Wheeler."
            )
        with self.reading("run.json"):
            if version == 1 and "options" not in stored:
                stored["options"] = options_of_format_1(stored)
            self.manifest = msgspec.convert(stored, Manifest)
        self.log = Log(self.path / "submissions.jsonl")

    @classmethod
    def of_search(cls, path: str | os.PathLike[str]) -> "Run":
        """Open a run that can take more forms, as that of a fit cannot."""
        if (run := cls(path)).manifest.options.fit:
            raise InputError(
                f"{run.path} holds one fitted form, and no search. Begin a search in another folder."
            )
        return run

    @classmethod
    def create(cls, path: str | os.PathLike[str] | None, dataset: "Dataset", manifest: Manifest) -> "Run":
        from wheeler.data import storage  # It loads Arrow, which `best` does without.

        try:
            folder = _new_folder() if path is None else Path(path)
            folder.mkdir(parents=True, exist_ok=True)
            check_unused(folder)
            (folder / "submissions.jsonl").touch(exist_ok=True)
            storage.save(dataset, folder / "table.parquet")
            _write(folder / "run.json", manifest)
        except OSError as error:
            raise InputError(
                f"Cannot write a run to {path or 'submissions'}: {error.strerror}. Try another --out."
            ) from None
        return cls(folder)

    def continued(self, manifest: Manifest) -> "Run":
        """The run under new options. Scores on other data, or by another scorer, cannot share a log."""
        if manifest.data_fingerprint != self.manifest.data_fingerprint:
            raise InputError(
                f"The data or its roles have changed since {self.path} began. Choose another --out."
            )
        self.check_scorer(manifest.scorer_fingerprint)
        self._save("run.json", self._stored | {"options": manifest.options})
        return Run(self.path)

    def check_scorer(self, fingerprint: str) -> None:
        if fingerprint != self.manifest.scorer_fingerprint:
            raise InputError(
                f"{self.path} was scored by {self.manifest.options.scorer.name!r}, and the scorer "
                "given now is another or has changed. Name the same one with --scorer, or start a new run."
            )

    @cached_property
    def dataset(self) -> "Dataset":
        """All groups, held-out ones too."""
        from wheeler.data import storage

        return storage.load(self.path / "table.parquet")

    @property
    def summary(self) -> Summary:
        """Empty if the search has not written one yet."""
        return self._read("summary.json", Summary) if (self.path / "summary.json").exists() else Summary()

    @contextmanager
    def editing_summary(self) -> Iterator[Summary]:
        """The summary, to be changed and then saved. Several processes may do so, and take turns."""
        with self._locked(".summary.lock"):
            yield (summary := self.summary)
            self._save("summary.json", summary)

    def submitting(self) -> AbstractContextManager[object]:
        """Submissions take turns: a new winner may change the noise by which the next one is judged."""
        return self._locked(".submit.lock")

    @contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        from filelock import FileLock  # It loads asyncio, which `best` does without.

        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.path / name))
            except OSError as error:
                raise self._unwritable(error) from None
            yield

    def _save(self, name: str, document: object) -> None:
        try:
            _write(self.path / name, document)
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> WheelerError:
        return WheelerError(f"Cannot write to {self.path}: {error.strerror}. The log is safe.")

    def _read(self, name: str, kind: type[Document]) -> Document:
        with self.reading(name):
            return msgspec.json.decode((self.path / name).read_bytes(), type=kind)

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Whatever goes wrong in making sense of one of the run's files shows that it is damaged."""
        try:
            yield
        except _DAMAGE as error:
            raise InputError(f"{self.path / name} is damaged ({error}). Restore it from a copy.") from None


def check_unused(path: str | os.PathLike[str], remedy: str = _RESUME) -> None:
    """Refuse a folder in which a new run would overwrite anything. One that never got going may be redone."""
    folder, log = Path(path), Path(path, "submissions.jsonl")
    if (folder / "run.json").exists() or (log.exists() and log.stat().st_size):
        raise InputError(f"{folder} already holds a run. {remedy}")
    for name in ("table.parquet", "summary.json"):
        if (folder / name).exists() and not log.exists():
            raise InputError(f"{folder} holds a {name} that a run would overwrite. Choose another --out.")


def _new_folder() -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for number in itertools.count(1):
        folder = Path("submissions", stamp if number == 1 else f"{stamp}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def _write(path: Path, document: object) -> None:
    """Atomically, so that a reader never sees half a file."""
    draft = path.with_suffix(f".{os.getpid()}.part")
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    draft.replace(path)
