"""A language model as one of a search's proposers. Asking and reading go on beside the search."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from wheeler.errors import WheelerError
from wheeler.forms import AnyForm
from wheeler.llm.account import Account
from wheeler.llm.client import Answer, Client
from wheeler.llm.model import Model
from wheeler.llm.prompts import code_of, prompt_for
from wheeler.llm.reading import Reader, Reading, logged_programs, settle
from wheeler.llm.refusal import Refusal
from wheeler.llm.task import Task
from wheeler.proposers.proposal import Proposal
from wheeler.runs.folder import Run

if TYPE_CHECKING:
    from wheeler.loop.search import Search

FAILURES_IN_A_ROW = 10
_ABANDONED = "the search ended before the reply was in"


@dataclass
class _Call:
    prompt: str
    shown: str  # The parents' code.
    island: int
    answer: Future[Answer]
    offers: Future[list[AnyForm | Refusal]] | None = None


class ModelAdviser:
    def __init__(self, model: Model, task: Task, run: Run):
        self.model, self.task = model, task
        self.proposed: dict[str, AnyForm] = {}  # By key.
        self._earlier = run.summary.model if run.summary else None
        self._programs = logged_programs(run.log)
        self._account = Account(run.path, model.name)
        self._client, self._reader = Client(model), Reader(task)
        self._reading = ThreadPoolExecutor(1)
        self._calls: list[_Call] = []
        self._asked = self._failures = 0
        self._closed = False

    @property
    def done(self) -> bool:
        return self._asked == self.model.max_calls and not self._calls

    def poll(self, search: "Search") -> list[Proposal]:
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

    def close(self) -> dict[str, Any]:
        if not self._closed:
            self._closed = True
            self._client.close()
            self._reading.shutdown(wait=False, cancel_futures=True)
            self._reader.close()
            for call in self._calls:
                has_come = call.answer.done() and not call.answer.cancelled()
                answer = call.answer.result() if has_come else Answer(failure=_ABANDONED)
                self._account.record(
                    call.prompt, answer, Reading("failed", reason=answer.failure or _ABANDONED)
                )
            if complaint := self._account.complaint():
                logging.getLogger("wheeler").warning(complaint)
        return self._account.added_to(self._earlier)

    def _ask(self, search: "Search") -> None:
        while len(self._calls) < self.model.concurrency and self._asked < self.model.max_calls:
            members, island = search.islands.draw()
            parents = [member.candidate.submission for member in members]
            prompt = prompt_for(self.task, parents)
            self._calls.append(_Call(prompt, code_of(self.task, parents), island, self._client.ask(prompt)))
            self._asked += 1

    def _settle(
        self, prompt: str, answer: Answer, offers: list[AnyForm | Refusal], search: "Search"
    ) -> AnyForm | None:
        """Record the call's fate. Returns its form, unless that is in the log or on its way there."""

        def is_logged(key: str) -> bool:
            return key in self.proposed or key in self._programs or key in search.recorder.logged

        reading = settle(offers, lambda key: is_logged(key) or search.archive.has_held(key))
        if answer.failure:
            reading = Reading("failed", reason=answer.failure)
        elif answer.cut_off and reading.fate == "unreadable":
            reading = replace(reading, reason="it was cut off before a function was complete (--max-tokens)")
        self._account.record(prompt, answer, reading)
        self._check_server(answer)
        if reading.form is None or is_logged(reading.form.key):
            return None
        self.proposed[reading.form.key] = reading.form
        return reading.form

    def _check_server(self, answer: Answer) -> None:
        self._failures = self._failures + 1 if answer.failure else 0
        if answer.remedy or self._failures >= FAILURES_IN_A_ROW:
            remedy = answer.remedy or f"That makes {self._failures} failed calls in a row."
            raise WheelerError(
                f"The model at {self.model.url} failed: {str(answer.failure).rstrip('.')}. {remedy} "
                f"What was found so far is in {self._account.path.parent}; --resume goes on from there."
            )
