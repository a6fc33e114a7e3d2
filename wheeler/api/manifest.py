"""What a run records of how it was made."""

import contextlib
import platform
from importlib.metadata import version
from typing import Any

import numpy as np
from msgspec.structs import replace

from wheeler.api import llmsr
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.faults import plug_ins_running
from wheeler.runs.folder import Manifest
from wheeler.runs.options import Options, ScorerOptions, Statement


def recorded(
    options: Options,
    evaluator: Evaluator,
    optimizer: Any,
    from_spec: bool,
    spec: "llmsr.Specification | None",
) -> Options:
    """The options with what was made of them: the columns' roles, the scorer's name, and the problem."""
    schema, description = evaluator.dataset.schema, options.model.describe or ""
    roles: dict[str, Any] = {"inputs": tuple(schema.inputs.values()), "group_by": schema.group_by or None}
    statement = spec.statement(description) if spec else Statement().described(description)
    named = optimizer if isinstance(optimizer, str) else None
    if timing := schema.timing:
        roles |= {"inputs": tuple(timing.drivers.values()), "target": ",".join(timing.measured.values())}
    return replace(
        options,
        data=replace(options.data, **{"target": schema.target, "sigma": schema.sigma, **roles}),
        scorer=ScorerOptions(name=evaluator.scorer.name, optimizer=named, from_spec=from_spec),
        statement=replace(statement, whole_traces=_takes_whole_traces(evaluator)),
    )


def manifest_of(evaluator: Evaluator, held_out: tuple[str, ...], options: Options) -> Manifest:
    libraries = {name: version(name) for name in ("numpy", "numba")}
    return Manifest(
        columns=evaluator.dataset.schema,
        likelihood=evaluator.scorer.likelihood,
        held_out=held_out,
        data_fingerprint=evaluator.dataset.fingerprint(),
        scorer_fingerprint=evaluator.scorer.fingerprint,
        options=options,
        versions={"wheeler": version("wheeler-sr"), "python": platform.python_version(), **libraries},
    )


def _takes_whole_traces(evaluator: Evaluator) -> bool:
    """Whether a form may read neighbouring rows, which only a scorer's `bind` can declare."""
    if bind := evaluator.scorer.bind:
        for group in evaluator.dataset:
            with plug_ins_running(), contextlib.suppress(Exception):  # It may fail on some groups.
                return bind(lambda X, _: np.zeros(len(X)), group).whole_trace
    return False
