"""From a function's keywords to typed options, with a resumed run's own for those left out."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import FieldInfo, asdict, fields, replace

from wheeler.api.options import job_count, names_in
from wheeler.data import Source
from wheeler.errors import InputError, suggestion
from wheeler.inference.policy import Policy
from wheeler.runs.folder import Run
from wheeler.runs.options import DataOptions, FitOptions, ModelOptions, Options, SearchOptions

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = TypeVar("Kind", bound=msgspec.Struct)
OF_SEARCH = (DataOptions, SearchOptions, ModelOptions)
OF_FIT = (DataOptions, FitOptions)


def listing_options(*kinds: type[msgspec.Struct]) -> Callable[[Function], Function]:
    """Show each option in the function's signature, for `help` and for completion in a notebook."""

    def listing(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        listed = [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=getattr(kind(), name), annotation=field.type)
            for kind in kinds
            for name, field in _fields([kind]).items()
            if name not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=[*own, *listed, rest])  # type: ignore[attr-defined]
        return function

    return listing


def sort_keywords(
    keywords: Mapping[str, Any], kinds: Iterable[type[msgspec.Struct]], *others: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that were given, each as its type, and the plug-in points. None counts as not given.

    `others` are the function's remaining keywords, which a mistyped one may have meant.
    """
    known = _fields(kinds)
    for name in keywords.keys() - known.keys():
        from wheeler.evaluation.scorer import POINTS  # It loads Numba, which best and predict do without.

        if name not in POINTS:
            hint = suggestion(name, [*known, *POINTS, "scorer", "optimizer", *others])
            raise InputError(f"There is no option or plug-in point {name!r}. {hint}")
    given = {name: _checked(known[name], keywords[name]) for name in known if keywords.get(name) is not None}
    return given, {name: keywords[name] for name in keywords.keys() - known.keys()}


def updated(options: Kind, given: Mapping[str, Any]) -> Kind:
    """The options, with any of their fields that are in `given` replaced."""
    return type(options)(**{name: given.get(name, old) for name, old in asdict(options).items()})


def file_names(data: Source) -> tuple[str, ...]:
    sources = data if isinstance(data, list | tuple) else [data]
    return tuple(_storable(Path(each).name) for each in sources if isinstance(each, str | os.PathLike))


def read_keywords(
    data: Source, keywords: Mapping[str, Any], earlier: Run | None
) -> tuple[Options, dict[str, Any]]:
    """A search's options, and the plug-in points."""
    given, points = sort_keywords(keywords, OF_SEARCH, "spec", "scheduler", "resume")
    files = file_names(data)
    base = _carried_over(earlier.manifest.options, given, files) if earlier else Options()
    search, model = updated(base.search, given), updated(base.model, given)
    if search.failed_groups:
        Policy.parse(search.failed_groups)
    search = replace(search, proposers=_proposers(search.proposers, model.model is not None))
    return replace(base, files=files, data=updated(base.data, given), search=search, model=model), points


def _fields(kinds: Iterable[type[msgspec.Struct]]) -> dict[str, FieldInfo]:
    return {field.name: field for kind in kinds for field in fields(kind)}


def _checked(field: FieldInfo, value: Any) -> Any:
    """The value as its field's type. NumPy's numbers, and any collection of names, will do."""
    name = field.name
    if name == "target" and isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    if name in ("target", "sigma", "over") or (
        name in ("inputs", "group_by", "wide", "missing") and not isinstance(value, Iterable)
    ):
        value = str(value)  # A DataFrame's columns may have labels of any type.
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        value = _storable(value)
    elif hasattr(value, "items"):  # A dictionary or a Series, by constant.
        value = {str(key): np.asarray(each).tolist() for key, each in value.items()}
    elif isinstance(value, Iterable):
        value = tuple(map(str, value))
    try:
        return msgspec.convert(value, field.type, strict=isinstance(value, str))
    except msgspec.ValidationError as error:
        raise InputError(f"The option {name} cannot be {value!r:.60}. {error}.") from None


def _storable(text: str) -> str:
    """The text without bytes that are not Unicode, which a command line may hold and JSON may not."""
    return text.encode(errors="replace").decode()


def _carried_over(earlier: Options, given: Mapping[str, Any], files: tuple[str, ...]) -> Options:
    """What a resumed run keeps of its options.

    A folder may come from anyone, so it chooses no package to import, and no model or server to call.
    """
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
    from wheeler.proposers.table import PROPOSERS  # These load Numba too.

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
