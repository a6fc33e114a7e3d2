"""From the keywords of `wheeler.search` to typed options, with a resumed run's own for those left out."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import asdict, fields, replace

from wheeler.api.options import job_count, names_in
from wheeler.data import Source
from wheeler.errors import InputError, suggestion
from wheeler.evaluation.scorer import POINTS
from wheeler.inference.policy import Policy
from wheeler.proposers.table import PROPOSERS
from wheeler.runs.folder import Run
from wheeler.runs.options import DataOptions, ModelOptions, Options, SearchOptions

Function = TypeVar("Function", bound=Callable[..., Any])
_FIELDS = {field.name: field for kind in (DataOptions, SearchOptions, ModelOptions) for field in fields(kind)}


def listing_options(function: Function) -> Function:
    """Show each option in the function's signature, for `help` and for completion in a notebook."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    listed = [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for name, field in _FIELDS.items()
        if name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *listed, rest])  # type: ignore[attr-defined]
    return function


def read_keywords(
    data: Source, keywords: Mapping[str, Any], earlier: Run | None
) -> tuple[Options, dict[str, Any]]:
    """The options, and the plug-in points. None counts as not given."""
    for name in keywords.keys() - _FIELDS.keys() - POINTS.keys():
        hint = suggestion(name, [*_FIELDS, *POINTS, "scorer", "optimizer", "spec", "scheduler", "resume"])
        raise InputError(f"There is no option or plug-in point {name!r}. {hint}")
    given = {name: _checked(name, keywords[name]) for name in _FIELDS if keywords.get(name) is not None}
    sources = data if isinstance(data, list | tuple) else [data]
    files = tuple(_storable(Path(each).name) for each in sources if isinstance(each, str | os.PathLike))
    base = _carried_over(earlier.manifest.options, given, files) if earlier else Options()

    def updated(options: Any) -> Any:
        return type(options)(**{name: given.get(name, old) for name, old in asdict(options).items()})

    search, model = updated(base.search), updated(base.model)
    if search.failed_groups:
        Policy.parse(search.failed_groups)
    search = replace(search, proposers=_proposers(search.proposers, model.model is not None))
    options = replace(base, files=files, data=updated(base.data), search=search, model=model)
    return options, {name: keywords[name] for name in keywords.keys() - _FIELDS.keys()}


def _checked(name: str, value: Any) -> Any:
    """The value as its field's type. NumPy's numbers, and any collection of names, will do."""
    if name in ("target", "sigma") or (name in ("inputs", "group_by") and not isinstance(value, Iterable)):
        value = str(value)  # A DataFrame's columns may have labels of any type.
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        value = _storable(value)
    elif isinstance(value, Iterable):
        value = tuple(map(str, value))
    try:
        return msgspec.convert(value, _FIELDS[name].type, strict=isinstance(value, str))
    except msgspec.ValidationError as error:
        raise InputError(f"The option {name} cannot be {value!r:.60}. {error}.") from None


def _storable(text: str) -> str:
    """A command line may hold bytes that are no Unicode, and JSON may not."""
    return text.encode(errors="replace").decode()


def _carried_over(earlier: Options, given: Mapping[str, Any], files: tuple[str, ...]) -> Options:
    """A folder may come from anyone, so it chooses no package to import, and no model or server to call."""
    search = replace(earlier.search, buffer=SearchOptions().buffer)
    if "time" in given or "max_forms" in given:
        search = replace(search, time=None, max_forms=None)
    if search.jobs and search.jobs > job_count(None):  # The run may have begun on a larger machine.
        search = replace(search, jobs=None)
    if search.proposers is not None:
        built_in = [name for name in names_in(search.proposers) if name != "llm"]
        search = replace(search, proposers=(*built_in, *["llm"] * ("model" in given)))
    data = earlier.data if files == earlier.files else replace(earlier.data, sheet=None)
    return replace(earlier, data=data, search=search, model=replace(earlier.model, model=None, base_url=None))


def _proposers(names: str | tuple[str, ...] | None, has_model: bool) -> tuple[str, ...]:
    if names is None:
        return (*PROPOSERS, *["llm"] * has_model)
    spelt = ({"catalog": "catalogue"}.get(name, name) for name in map(str.lower, names_in(names)))
    listed = tuple(name for name in spelt if name != "none")
    for name in listed:
        if name not in (known := [*PROPOSERS, "llm"]):
            raise InputError(f"There is no proposer {name!r}. {suggestion(name, known)}")
    if "llm" in listed and not has_model:
        raise InputError("The llm proposer needs a model. Name one with --model.")
    return listed
