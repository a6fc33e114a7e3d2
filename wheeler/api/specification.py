"""From the --spec and --describe options to the parts of a search."""

import ast
import contextlib
import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from wheeler.data import Table
from wheeler.errors import InputError
from wheeler.evaluation.evaluator import Evaluator
from wheeler.evaluation.faults import describe, plug_ins_running
from wheeler.evaluation.scorer import Scorer
from wheeler.forms import AnyForm
from wheeler.llm.plain_loss import is_plain_mse
from wheeler.llm.reading import Reader
from wheeler.llm.refusal import Refusal
from wheeler.llm.spec import Spec
from wheeler.llm.spec_scorer import SpecScore
from wheeler.llm.task import Statement, Task
from wheeler.llm.tidying import tidied
from wheeler.runs.folder import Run

log = logging.getLogger("wheeler")


def require_spec(run: Run, spec: str | os.PathLike[str] | None) -> None:
    """A run folder must not be able to have code loaded."""
    if spec is None and (name := Statement.kept_in(run).spec):
        raise InputError(f"{run.path} follows the specification {name!r}. Name it again with --spec.")


def inputs_for(spec: Spec, table: Table, target: str | None, sigma: str | None) -> list[str] | None:
    """All columns but the target, if the equation takes so many: one of them may be grouped by as well."""
    columns = [
        name for name in table.columns if name not in (*table.default_group_by, sigma and table.find(sigma))
    ]
    inputs = columns[:-1] if target is None else [name for name in columns if name != table.find(target)]
    if len(inputs) != len(spec.arguments) or not all(table.cells[name].numeric for name in inputs):
        return None
    log.info("Inputs: %s (by position).", ", ".join(map("{} as {}".format, inputs, spec.arguments)))
    return inputs


def scorer_of(spec: Spec, scorer: Any, optimizer: Any, points: Mapping[str, Any]) -> Any:
    """The scorer option that a specification stands for."""
    name = f"{spec.evaluate.name}() in {spec.name}"
    if scorer is not None or points.get("score") or points.get("metric"):
        log.warning("%s is not used, since a scorer is given.", name)
        return scorer
    score = SpecScore(spec)
    try:
        is_plain = is_plain_mse(score)
    except ImportError as error:
        raise InputError(f"{describe(error)}. Install what the specification imports.") from None
    except (Exception, SystemExit):
        is_plain = False  # If it fails on the real data too, the error is shown then.
    if is_plain:
        fitter = "the fast engine" if optimizer in (None, "auto", "lm") else "the given optimizer"
        log.info("%s is plain mean squared error, so %s takes over.", name, fitter)
        return "mse"
    if optimizer is not None:
        raise InputError(f"{name} fits the constants itself. Leave out --optimizer, or add --scorer mse.")
    log.info(
        "%s may be more than plain mean squared error, so it scores each group itself, which is slower.", name
    )
    return Scorer(spec.name, spec.fingerprint, "unknown", score=score)


def first_equation(spec: Spec, task: Task) -> list[AnyForm]:
    """The specification's own form, held to the same rules as a model's."""
    with contextlib.closing(Reader(task)) as reader:
        try:
            if not any(isinstance(node, ast.Return) for node in ast.walk(spec.equation)):
                raise Refusal("it returns nothing")
            return [reader.form(tidied(spec.equation, spec.arguments, spec.helpers, spec.numbers))]
        except Refusal as refusal:
            log.warning("The first equation of %s is left out: %s.", spec.name, refusal)
            return []


def statement_of(
    evaluator: Evaluator, description: str | None, spec: Spec | None, earlier: Run | None
) -> Statement:
    whole_traces = _takes_whole_traces(evaluator)
    if spec:
        statement = Statement("", spec.name, spec.arguments, spec.max_constants, whole_traces)
        return statement.described("\n\n".join(filter(None, [spec.description, description])))
    if earlier and description is None:
        description = Statement.kept_in(earlier).description
    return Statement(whole_traces=whole_traces).described(description or "")


def _takes_whole_traces(evaluator: Evaluator) -> bool:
    """Only a `bind` can declare it."""
    bind = evaluator.scorer.bind
    for group in evaluator.dataset if bind else ():
        with plug_ins_running(), contextlib.suppress(Exception):  # It may fail on some groups.
            return bool(bind and bind(lambda X, _: np.zeros(len(X)), group).whole_trace)
    return False
