"""What a model is told. A prompt holds names, ranges, formulas and scores, and no row of the data."""

import json
from collections.abc import Sequence

import numpy as np

from wheeler.data import Dataset
from wheeler.forms.graph import constant, substitute, variable
from wheeler.forms.printing import Text
from wheeler.llm.question import Question
from wheeler.llm.rates import about_courses, request_for_rates
from wheeler.runs.submission import Submission

_GROUPS_NAMED = 3


def prompt_for(question: Question, parents: Sequence[Submission]) -> str:
    """`parents` go from worst to best."""
    paragraphs = ["Find the mathematical law behind a scientist's data."]
    if description := question.statement.description.strip():
        quoted = "\n".join(f"> {line}".rstrip() for line in description.splitlines())
        paragraphs.append(f"The scientist describes the problem so:\n{quoted}")
    code, data = code_of(question, parents), question.dataset
    language = "" if data.schema.timing else "python"
    paragraphs += [
        _courses(data) if data.schema.timing else _columns(question),
        f"Tried so far, the best last (a higher score is better):\n```{language}\n{code}\n```",
        request_for_rates(data) if data.schema.timing else _request(question),
    ]
    return "\n\n".join(paragraphs) + "\n"


def code_of(question: Question, parents: Sequence[Submission]) -> str:
    return "\n\n".join(
        f"# {_report(parent)}\n{_function(question, parent, f'equation_v{version}')}"
        for version, parent in enumerate(parents)
    )


def _quoted(name: str) -> str:
    """Text from the data stays on its line, and cannot end a code block."""
    return json.dumps(name[:60].replace("`", "'"), ensure_ascii=False)


def _courses(data: Dataset) -> str:
    timing = data.schema.timing
    assert timing
    columns = (data.inputs[0], *timing.measured.values(), *timing.drivers.values())
    return "\n".join(about_courses(data, list(map(_quoted, columns))))


def _columns(question: Question) -> str:
    data = question.dataset

    def span(values: np.ndarray) -> str:
        return f"from {values.min():.3g} to {values.max():.3g}"

    lines = [f"The target is {_quoted(data.target)}, {span(data.y)}. The inputs are:"]
    for argument, column, values in zip(question.arguments, data.inputs, data.X.T, strict=True):
        lines.append(f"- {argument}{f' ({_quoted(column)})' * (column != argument)}, {span(values)}")
    if len(data) > 1:
        lines.append(
            f"There are {len(data)} groups. All follow the same law, each with its own values of params."
        )
    return "\n".join(lines)


def _function(question: Question, parent: Submission, name: str) -> str:
    if parent.sides:
        return parent.sides.text.replace("; ", "\n").replace("```", "")
    if parent.expression is None:
        return (parent.source or "").replace("def equation(", f"def {name}(").replace("```", "")
    form = parent.form(question.dataset.symbols)
    leaves = {old: constant(f"params[{index}]") for index, old in enumerate(form.constants)}
    leaves |= {symbol: variable(new) for symbol, new in zip(form.inputs, question.arguments, strict=True)}
    body = Text(prefix="np.").write(substitute(form.graph, leaves))
    return f"def {name}({', '.join(question.arguments)}, params):\n    return {body}"


def _report(parent: Submission) -> str:
    """The mean score, and the groups that call for a better form."""
    failed, fitted = np.flatnonzero(parent.failed), np.flatnonzero(~parent.failed)
    if not len(fitted):
        return "Could not be fitted."
    sentences = [f"Score {parent.scores[fitted].mean():.4g}."]
    ascending = fitted[np.argsort(parent.scores[fitted], kind="stable")]
    typical = np.median(parent.scores[fitted]) - 1e-12
    if worst := [i for i in ascending[:_GROUPS_NAMED] if parent.scores[i] < typical]:
        named = ", ".join(f"{_quoted(parent.labels[i])} ({parent.scores[i]:.3g})" for i in worst)
        sentences.append(f"Fits these groups worst: {named}.")
    if len(failed):
        named = ", ".join(_quoted(parent.labels[i]) for i in failed[:_GROUPS_NAMED])
        sentences.append(f"Fails on {len(failed)} of {len(parent.labels)} groups, such as {named}.")
    return " ".join(sentences)


def _request(question: Question) -> str:
    reach = (
        "The inputs are one whole trace, in order."
        if question.statement.whole_traces
        else "Compute each row from that row alone: no differences, sums or means over rows."
    )
    return (
        "Write a different equation that fits better, or as well with fewer terms. "
        f"Use NumPy as np, and params[0] to params[{question.params - 1}] for constants, "
        f"which will be fitted. {reach}\n"
        f"Reply with one complete function in one code block: "
        f"def equation({', '.join(question.arguments)}, params):"
    )
