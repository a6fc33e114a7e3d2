"""What a new run records of how it was made."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wheeler.data import Source
from wheeler.evaluation.evaluator import Evaluator
from wheeler.runs.folder import Manifest


def file_names(data: Source) -> list[str]:
    """Without their folders, since a run may be mailed."""
    sources = data if isinstance(data, list | tuple) else [data]
    return [Path(source).name for source in sources if isinstance(source, str | os.PathLike)]


def manifest_of(evaluator: Evaluator, held_out: tuple[str, ...], settings: dict[str, Any]) -> Manifest:
    libraries = {name: version(name) for name in ("numpy", "numba")}
    return Manifest(
        columns=evaluator.dataset.schema,
        likelihood=evaluator.scorer.likelihood,
        held_out=held_out,
        data_fingerprint=evaluator.dataset.fingerprint(),
        scorer_fingerprint=evaluator.scorer.fingerprint,
        settings=settings,
        versions={"wheeler": version("wheeler-sr"), "python": platform.python_version(), **libraries},
    )
