"""Format 1, read as format 2. It kept its options as loose settings, and did not log a fit's noise."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from wheeler.data import Dataset
from wheeler.data.schema import Schema
from wheeler.forms import Form
from wheeler.models.noise import EVEN, POISSON, RELATIVE
from wheeler.models.sample import EXACT, Sample
from wheeler.models.scatter import Scatter
from wheeler.runs.options import Statement
from wheeler.runs.submission import Submission


class _Settings(msgspec.Struct):
    """The settings that have moved. The rest are fields of `SearchOptions` under the same names."""

    scorer: str
    data: tuple[str, ...] = ()
    optimizer: str | None = None
    cluster_by: str | None = None
    forms: tuple[str, ...] = ()
    model: dict[str, Any] | None = None
    statement: Statement = Statement()
    time: float | None = None
    max_forms: float | None = None


def options_of_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """A format 1 run.json's `Options`, as JSON that is still to be checked."""
    old = msgspec.convert(manifest.get("settings"), _Settings)
    columns = msgspec.convert(manifest.get("columns"), Schema)
    model, spec = old.model or {}, old.statement.spec
    optimizer, cluster_by = (None if name == "function" else name for name in (old.optimizer, old.cluster_by))
    time = None if (old.time, old.max_forms) == (30, None) else old.time  # The default was stored as given.
    budget = {"time": time, "max_forms": old.max_forms and math.ceil(old.max_forms)}
    roles = {"inputs": list(columns.inputs.values()), "group_by": columns.group_by or None}
    from_spec = spec is not None and old.scorer.partition(" with ")[0] in (spec, "mse")
    describe = None if spec else old.statement.description
    return {
        "files": old.data,
        "data": {"target": columns.target, "sigma": columns.sigma, **roles},
        "scorer": {"name": old.scorer, "optimizer": optimizer, "from_spec": from_spec},
        "search": manifest["settings"] | {"form": old.forms, "cluster_by": cluster_by, **budget},
        "model": model | {"model": model.get("name"), "describe": describe},
        "statement": msgspec.to_builtins(old.statement),
        "server": model.get("base_url"),
    }


@np.errstate(all="ignore")
def with_noise(fitted: Submission, form: Form, data: Dataset) -> Submission:
    """The fit with its noise, which is the one under which its residuals give the losses that it logged."""
    sample, kept = Sample.of(data), np.isfinite(fitted.losses)
    if fitted.noise or not kept.any() or not np.array_equal(fitted.rows, sample.sizes):
        return fitted
    predicted = form.predict(data.X, sample.each(fitted.theta))
    for noise in (EVEN, POISSON.but(levels=None), RELATIVE):
        squares = Scatter(noise.but(counts=False), sample, predicted, 0).loss
        if np.isclose(squares, fitted.losses, rtol=1e-3, atol=EXACT * sample.scale)[kept].mean() >= 0.9:
            return replace(fitted, noise=noise)
    return fitted
