"""Which model to ask, where, with which key, and within what limits."""

import math
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from wheeler.errors import InputError

OPENAI = "https://api.openai.com/v1"
MAX_CALLS, CALL_TIMEOUT, CONCURRENCY, MAX_TOKENS = 200, 300.0, 4, 8192


@dataclass(frozen=True)
class Model:
    name: str
    base_url: str | None = None
    max_calls: int = MAX_CALLS
    call_timeout: float = CALL_TIMEOUT  # For the whole of a call, retries included.
    concurrency: int = CONCURRENCY
    max_tokens: int = MAX_TOKENS
    temperature: float | None = None

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise InputError("--model is empty. Give the name that the server knows the model by.")
        for option in ("max_calls", "call_timeout", "concurrency", "max_tokens"):
            if not 0 < (value := getattr(self, option)) < math.inf:
                raise InputError(f"--{option.replace('_', '-')} must be a positive number, not {value}.")
        if self.concurrency > 256:
            raise InputError(f"--concurrency must be at most 256, not {self.concurrency}.")
        if self.temperature is not None and not 0 <= self.temperature <= 2:
            raise InputError(f"--temperature must be from 0 to 2, not {self.temperature}.")
        scheme, host, _ = _origin(self.url)
        if scheme not in ("http", "https") or not host or any(mark in self.url for mark in "@?#"):
            raise InputError(  # The address is not shown, since it may hold a password.
                "--base-url must look like http://localhost:11434/v1, with no password or query. "
                "A key goes in WHEELER_API_KEY."
            )
        if host == "api.openai.com" and not self.key:
            raise InputError(
                "OpenAI needs a key: set OPENAI_API_KEY, and use https. For another server, give --base-url."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError("The API key holds a character that no key has. Set it again.")

    @property
    def url(self) -> str:
        return (self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI).strip()

    @property
    def is_openais(self) -> bool:
        """Whether this is the server that the user's OPENAI_ variables are meant for."""
        return _origin(self.url) == _origin(os.environ.get("OPENAI_BASE_URL") or OPENAI)

    @property
    def key(self) -> str:
        """Empty if there is none, as a local server needs none."""
        ambient = os.environ.get("OPENAI_API_KEY", "") if self.is_openais else ""
        return (os.environ.get("WHEELER_API_KEY") or ambient).strip()

    def without_keys(self, text: str) -> str:
        """Servers quote a key that they reject. One of a few letters is a placeholder, and may be a word."""
        for name in ("WHEELER_API_KEY", "OPENAI_API_KEY"):
            if len(key := os.environ.get(name, "").strip()) >= 8:
                text = text.replace(key, "[key]")
        return text


def _origin(url: str) -> tuple[str, str | None, int | None]:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname, parts.port
    except ValueError:
        return "", None, None
