"""A language model as one of a search's proposers."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from wheeler.data import Dataset
from wheeler.errors import WheelerError
from wheeler.forms import AnyForm
from wheeler.llm.account import Account
from wheeler.llm.client import Answer, Client
from wheeler.llm.prompts import code_of, prompt_for
from wheeler.llm.question import Question
from wheeler.llm.reading import Reader, Reading, logged_programs, settle
from wheeler.llm.server import Server
from wheeler.llm.vocabulary import Refusal
from wheeler.proposers.proposal import Proposal
from wheeler.proposers.protocol import SearchView
from wheeler.runs.folder import Run

FAILURES_IN_A_ROW = 10
_ABANDONED = "the search ended before the reply was in"


@dataclass
class _Call:
    prompt: str
    shown: str  # The parents' code, which a reply may call.
    island: int
    answer: Future[Answer]
    offers: Future[list[AnyForm | Refusal]] | None = None


class ModelProposer:
    """Asks a model to improve on parents from the buffer. Calls and reading run on threads of their own."""

    def __init__(self, server: Server, run: Run, dataset: Dataset):
        self.forms: list[AnyForm] = []  # All that it has proposed.
        self._server, self._limits = server, run.manifest.options.model
        self._question = Question(dataset, run.manifest.options.statement)
        self._keys = logged_programs(run.log)  # Of forms that are in the log, or on their way there.
        self._account = Account(run)
        self._client, self._reader = Client(server, self._limits), Reader(self._question)
        self._reading = ThreadPoolExecutor(1)
        self._calls: list[_Call] = []
        self._asked = self._failures = 0

    @property
    def is_waiting(self) -> bool:
        return self._asked < self._limits.max_calls or bool(self._calls)

    def propose(self, search: SearchView) -> list[Proposal]:
        proposals = []
        for call in list(self._calls):
            if call.offers is None and call.answer.done():
                call.offers = self._reading.submit(self._reader.offers, call.answer.result().text, call.shown)
            if call.offers and call.offers.done():
                self._calls.remove(call)
                if form := self._settle(call.prompt, call.answer.result(), call.offers.result(), search):
                    proposals.append(Proposal(form, "llm", island=call.island, keep=True))
        if not proposals:  # A search that is about to hear of new forms will have better parents to offer.
            self._ask(search)
        return proposals

    def close(self) -> None:
        """Abandon the open calls at once, and write the account."""
        self._client.close()
        self._reading.shutdown(wait=False, cancel_futures=True)
        self._reader.close()
        for call in self._calls:
            has_come = call.answer.done() and not call.answer.cancelled()
            answer = call.answer.result() if has_come else Answer(failure=_ABANDONED)
            self._account.record(call.prompt, answer, Reading("failed", reason=answer.failure or _ABANDONED))
        self._account.close(list(self._client.adjusted.values()))

    def _ask(self, search: SearchView) -> None:
        while len(self._calls) < self._limits.concurrency and self._asked < self._limits.max_calls:
            members, island = search.draw_parents()
            parents = [member.fit for member in members]
            prompt, shown = prompt_for(self._question, parents), code_of(self._question, parents)
            self._calls.append(_Call(prompt, shown, island, self._client.ask(prompt)))
            self._asked += 1

    def _settle(
        self, prompt: str, answer: Answer, offers: list[AnyForm | Refusal], search: SearchView
    ) -> AnyForm | None:
        """Record the call's fate. Returns its form, unless that is in the log or on its way there."""

        def is_logged(key: str) -> bool:
            return key in self._keys or search.is_logged(key)

        reading = settle(offers, lambda key: is_logged(key) or search.has_held(key))
        if answer.failure:
            reading = Reading("failed", reason=answer.failure)
        elif answer.declined:
            reading = Reading("refused", reason="the model declined to answer")
        elif answer.cut_off and reading.fate == "unreadable":
            reading = replace(reading, reason="it was cut off before a function was complete (--max-tokens)")
        self._account.record(prompt, answer, reading)
        self._check_server(answer)
        if reading.form is None or is_logged(reading.form.key):
            return None
        self._keys.add(reading.form.key)
        self.forms.append(reading.form)
        return reading.form

    def _check_server(self, answer: Answer) -> None:
        self._failures = self._failures + 1 if answer.failure else 0
        if answer.remedy or self._failures >= FAILURES_IN_A_ROW:
            remedy = answer.remedy or f"That makes {self._failures} failed calls in a row."
            raise WheelerError(
                f"The model at {self._server.url} failed: {str(answer.failure).rstrip('.')}. {remedy} "
                f"What was found so far is in {self._account.run.path}; --resume goes on from there."
            )
