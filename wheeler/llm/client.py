"""Calls to an OpenAI-compatible server. They run on a thread of their own, and each has a true deadline."""

import asyncio
import json
import logging
import re
import threading
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import openai

from wheeler.llm.server import Server, without_keys
from wheeler.runs.options import ModelOptions

RETRIES = 2
_CONNECT_SECONDS = 5.0
_MAX_BYTES = 4 << 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0  # Seconds, after a 429.
_FEWEST_TOKENS = 256  # A reply that must be shorter is of no use.
_TOO_MANY_TOKENS = re.compile(
    r"context|too (large|long|many)|at most|less than|must be <=|exceed", re.IGNORECASE
)
_PLAIN_HEADERS = {
    **dict.fromkeys(("Accept", "Content-Type"), "application/json"),
    "User-Agent": "wheeler",
    "X-Stainless-Raw-Response": "stream",  # The library reads this back, to know how to return the reply.
}
_REMEDIES = {
    401: "Set OPENAI_API_KEY for OpenAI, or WHEELER_API_KEY for another server.",
    402: "Check the account's credit.",
    403: "Check that the key may use this model.",
    404: "Check --model, and that --base-url ends in /v1.",
}


@dataclass(frozen=True)
class Answer:
    """What came of one call: a reply, or why there is none."""

    text: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut_off: bool = False
    declined: bool = False  # The model, or a filter on it, would not answer.
    failure: str | None = None
    remedy: str | None = None  # Given if asking again is of no use.


class Client:
    """Sends prompts to one server. `ask` returns at once, and its answer holds any failure."""

    def __init__(self, server: Server, options: ModelOptions):
        self.server, self.options = server, options
        self._has_connected = self._is_limited = False
        self.adjusted: dict[str, str] = {}  # What was changed at the server's wish, in words, by field.
        # What servers refuse differs, so a field is dropped once a server has complained of it.
        self._fields: dict[str, Any] = {"max_tokens": options.max_tokens}
        if options.temperature is not None:
            self._fields["temperature"] = options.temperature
        self._api = openai.AsyncOpenAI(
            base_url=server.url,
            api_key=server.key or "none",  # Given none, the library would look for one itself.
            max_retries=RETRIES,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False,
                trust_env=server.may_use_proxy,
                event_hooks={"request": [] if server.is_openais else [self._replace_headers]},
            ),
        )
        self._create = self._api.chat.completions.with_streaming_response.create
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._closing = asyncio.Event()
        threading.Thread(target=self._serve, daemon=True).start()

    def ask(self, prompt: str) -> "Future[Answer]":
        return asyncio.run_coroutine_threadsafe(self._answer(prompt), self._loop)

    def close(self) -> None:
        """Abandon the calls in progress, without waiting for them."""
        self._loop.call_soon_threadsafe(self._closing.set)

    def _serve(self) -> None:
        with self._runner:  # Leaving cancels the calls that are still open.
            self._runner.run(self._closing.wait())
            self._runner.run(self._api.close())

    async def _replace_headers(self, request: Any) -> None:
        """The library adds the user's organisation, project and custom headers, whoever the server is."""
        request.headers.clear()
        request.headers.update(_PLAIN_HEADERS)
        request.headers["Host"] = request.url.netloc.decode()
        request.headers["Content-Length"] = str(len(request.content))
        if self.server.key:
            request.headers["Authorization"] = f"Bearer {self.server.key}"

    async def _answer(self, prompt: str) -> Answer:
        seconds = self.options.call_timeout
        try:
            async with asyncio.timeout(seconds):
                answer = _parsed(await self._post(prompt))
            self._has_connected = True
        except TimeoutError:
            cause = ", since the server limits the rate of calls (--concurrency)" * self._is_limited
            answer = Answer(failure=f"no complete reply within {seconds:g} s (--call-timeout){cause}")
        except openai.APIStatusError as error:
            remedy = _REMEDIES.get(402 if error.code == "insufficient_quota" else error.status_code)
            if _overflows(error):
                remedy = "The prompt and --max-tokens must fit in the model's context. Give it a larger one."
            answer = Answer(failure=f"HTTP {error.status_code}: {_message(error.body)}", remedy=remedy)
        except openai.APIConnectionError as error:
            remedy = None if self._has_connected else "Check --base-url, and that the server is running."
            answer = Answer(failure=f"cannot connect ({str(error.__cause__ or '') or error})", remedy=remedy)
        except Exception as error:  # A body that breaks off raises whatever the HTTP library of the day does.
            answer = Answer(failure=f"{type(error).__name__}: {error}")
        failure = answer.failure and " ".join(without_keys(answer.failure).split())[:300]
        failure = failure and "".join(filter(str.isprintable, failure))
        return replace(answer, text=without_keys(answer.text), failure=failure)

    async def _post(self, prompt: str) -> bytes:
        request: Any = {"model": self.options.model, "messages": [{"role": "user", "content": prompt}]}
        pause = _FIRST_PAUSE
        while True:
            fields, body = dict(self._fields), bytearray()
            try:
                async with self._create(**request, **fields) as response:
                    async for chunk in response.iter_bytes():
                        body += chunk
                        if len(body) > _MAX_BYTES:
                            raise ValueError(f"the reply is larger than {_MAX_BYTES >> 20} MB")
                self._is_limited = False
                return bytes(body)
            except openai.RateLimitError as error:
                if error.code == "insufficient_quota":
                    raise
                self._is_limited = True  # That passes, so wait for as long as the call may take.
                await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if fields == self._fields and not self._adjust(error):  # Another call may have done so.
                    raise

    def _adjust(self, error: openai.APIStatusError) -> bool:
        """Change what the server complains of, for this call and all later ones."""
        fields = self._fields
        limit = next((name for name in fields if name.endswith("tokens")), None)
        if _overflows(error):
            if limit is None or fields[limit] < 2 * _FEWEST_TOKENS:
                return False
            fields[limit] //= 2
            self._note("max_tokens", f"--max-tokens was cut to {fields[limit]}, to fit the model's limit")
        elif (refused := next((name for name in fields if name in str(error.body)), None)) is None:
            return False
        elif refused == "max_tokens":
            fields["max_completion_tokens"] = fields.pop(refused)
        else:
            del fields[refused]
            option = "--max-tokens" if refused == limit else f"--{refused}"
            self._note(refused, f"{option} was not used, since the server refuses it")
        return True

    def _note(self, field: str, words: str) -> None:
        self.adjusted[field] = words
        logging.getLogger("wheeler").warning("%s.", words)


def _overflows(error: openai.APIStatusError) -> bool:
    text = str(error.body)
    return error.status_code in (400, 422) and "token" in text and bool(_TOO_MANY_TOKENS.search(text))


def _parsed(body: bytes) -> Answer:
    """A status of 200 promises nothing about the body."""
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return Answer(failure=f"the reply is not JSON: {body.decode(errors='replace')}")
    match document:
        case {"choices": [{"message": dict() as message} as choice, *_]}:
            return Answer(
                text=_text(message.get("content") or message.get("refusal"))
                .encode(errors="replace")
                .decode(),
                prompt_tokens=_count(document.get("usage"), "prompt_tokens"),
                completion_tokens=_count(document.get("usage"), "completion_tokens"),
                cut_off=choice.get("finish_reason") == "length",
                declined=bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter",
            )
    return Answer(failure=f"the reply holds no message: {_message(document)}")


def _text(content: Any) -> str:
    match content:
        case str():
            return content
        case list():
            return "".join(map(_text, content))
        case {"type": "text", "text": str() as text}:
            return text
    return ""


def _count(usage: Any, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and 0 <= count < 10**9 else 0


def _message(body: Any) -> str:
    match body:
        case {"error": inner} | {"message": inner}:
            return _message(inner)
    return str(body)
