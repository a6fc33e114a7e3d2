"""From the text of a reply to a form, or to the reason why there is none."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from wheeler.errors import InputError
from wheeler.forms import AnyForm, Form, Node, canonical, parse, to_text
from wheeler.forms.graph import is_finite
from wheeler.forms.naming import lettered
from wheeler.llm import replies, vocabulary
from wheeler.llm.program import tried
from wheeler.llm.question import Question
from wheeler.llm.rates import system_of, systems_in
from wheeler.llm.sandbox import Sandbox
from wheeler.llm.symbolic import Untraceable
from wheeler.llm.tidying import tidied
from wheeler.llm.tracing import trace, trace_several
from wheeler.llm.vocabulary import Refusal
from wheeler.runs.log import Log

Fate = Literal["new", "duplicate", "unreadable", "refused", "failed"]
_MOST_CANDIDATES = 6
_MAX_SOURCE = 10_000


@dataclass(frozen=True)
class Reading:
    """What one reply came to."""

    fate: Fate
    form: AnyForm | None = None
    reason: str | None = None


def settle(offers: Sequence[AnyForm | Refusal], is_known: Callable[[str], bool]) -> Reading:
    """A reply's fate. Models echo the prompt and improve on their own drafts, so the last new form counts."""
    forms = [offer for offer in offers if not isinstance(offer, Refusal)]
    if new := [form for form in forms if not is_known(form.key)]:
        return Reading("new", new[-1])
    if refusals := [offer for offer in offers if isinstance(offer, Refusal)]:
        return Reading("refused", reason=str(refusals[-1]))
    if forms:
        return Reading("duplicate", forms[-1])
    return Reading("unreadable", reason="it holds no complete function that returns a value")


def logged_programs(log: Log) -> set[str]:
    """The keys of the log's programs, which are their sources. Nothing is run."""
    return {log[entry.id].source or "" for entry in log.entries() if entry.expression is None}


class Reader:
    """Turns replies into forms: by tracing them if it can, and else by a trial in its own sandbox."""

    def __init__(self, question: Question):
        self.question = question
        self._sandbox = Sandbox()

    def offers(self, reply: str, shown: str = "") -> list[AnyForm | Refusal]:
        """What each equation in a reply comes to. They may call the functions that the model was `shown`."""
        text = replies.answer_in(reply)
        functions = replies.functions_in(text, self.question.arguments)
        helpers = {f.name: f for f in (*replies.functions_in(shown, self.question.arguments), *functions)}
        numbers = replies.numbers_in(text)
        offers: list[AnyForm | Refusal] = []
        for function in _equations(functions)[-_MOST_CANDIDATES:]:
            try:
                offers.append(self.form(tidied(function, self.question.arguments, helpers, numbers)))
            except Refusal as refusal:
                offers.append(refusal)
            except (RecursionError, ValueError):  # Python's own limits.
                offers.append(Refusal("it is nested too deeply, or holds too long a number"))
        if self.question.dataset.schema.timing:
            offers += systems_in(text, self.question.dataset)
        return offers

    def form(self, module: ast.Module) -> AnyForm:
        question = self.question
        if len(ast.unparse(module)) > _MAX_SOURCE:
            raise Refusal(f"it is longer than the limit of {_MAX_SOURCE:,} characters")
        vocabulary.check(module, question.statement.whole_traces)
        if question.dataset.schema.timing:
            return self._system(module)
        form: AnyForm
        try:
            form = self._expression(trace(module, question.dataset.symbols, question.params))
        except Untraceable:
            form = tried(module, question, self._sandbox)
        if (limit := question.statement.max_constants) and len(form.constants) > limit:
            raise Refusal(f"it uses {len(form.constants)} constants, and the limit is {limit}")
        return form

    def close(self) -> None:
        """From any thread. A function that is on trial is killed."""
        self._sandbox.close()

    def _system(self, module: ast.Module) -> AnyForm:
        """The integrator runs formulas alone, so there is no sandbox to fall back on."""
        try:
            rates = trace_several(module, self.question.arguments, self.question.params)
        except Untraceable:
            raise Refusal("its rates are not plain formulas") from None
        if isinstance(system := system_of(rates, self.question.dataset), Refusal):
            raise system
        return system

    def _expression(self, graph: Node) -> Form:
        dataset = self.question.dataset
        try:
            # Through its text, since that is all that the log keeps.
            form = parse(to_text(lettered(graph, dataset.table.symbols.values())[0]), dataset.symbols)
        except InputError as error:
            raise Refusal(str(error).rpartition(": ")[2].rstrip(".")) from None
        simple = canonical(form.graph)
        # Constants that only repeat others, as in `params[2] + params[3]`, cost nothing.
        is_simpler = is_finite(simple) and len(set(simple.constants)) < len(form.constants)
        return self._expression(simple) if is_simpler else form


def _equations(functions: list[ast.FunctionDef]) -> list[ast.FunctionDef]:
    """Those that are named so or take `params`, unless they only serve another. Failing that, any."""
    called = {n.id for f in functions for n in ast.walk(f) if isinstance(n, ast.Name) and n.id != f.name}
    outermost = [f for f in functions if f.name not in called or f.name == "equation"]
    return [function for function in outermost if replies.is_equation(function)] or outermost
