"""Where a model is, and which key may go there. A key goes only to a server that was named for it."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from wheeler.errors import InputError

OPENAI = "https://api.openai.com/v1"
_OPENAI_HOST = urlsplit(OPENAI).hostname


@dataclass(frozen=True)
class Server:
    """An OpenAI-compatible server, as the user's own options and environment name it."""

    url: str
    key: str = field(repr=False)  # Empty if there is none, as a local server needs none.
    is_openais: bool  # Whether it is the server that the user's OPENAI_ variables are meant for.

    @classmethod
    def named(cls, base_url: str | None) -> "Server":
        default = _variable("OPENAI_BASE_URL") or OPENAI
        url = (base_url or default).strip()
        scheme, host, _ = _origin(url)
        if scheme not in ("http", "https") or not host or any(mark in url for mark in "@?#\\"):
            raise InputError(  # The address is not shown, since it may hold a password.
                "--base-url must look like http://localhost:11434/v1, with no password or query. "
                "A key goes in WHEELER_API_KEY."
            )
        is_openais = _origin(url) == _origin(default)
        openais, own = _variable("OPENAI_API_KEY") if is_openais else "", _variable("WHEELER_API_KEY")
        if host == _OPENAI_HOST:  # A forgotten --base-url leads here, so WHEELER_API_KEY must not follow.
            return cls(url, openais or (own if base_url and scheme == "https" else ""), is_openais)
        return cls(url, own or openais, is_openais)

    def check_ready(self, earlier_url: str | None) -> None:
        """`earlier_url` is where a resumed run asked before, if the user has not now said where to ask."""
        if earlier_url and _origin(earlier_url) != _origin(self.url):
            raise InputError(
                f"This run's model was not at {self.url}. Say where to ask with --base-url, "
                "since a run's folder is not trusted to name a server."
            )
        if _origin(self.url)[1] == _OPENAI_HOST and not self.key:
            raise InputError(
                "OpenAI needs a key: set OPENAI_API_KEY, and use https. "
                "For another server, or for WHEELER_API_KEY to be sent, give --base-url."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError("The API key holds a character that no key has. Set it again.")

    @property
    def may_use_proxy(self) -> bool:
        """A proxy would take a local call off the machine, and could read a key that is not encrypted."""
        scheme, host, _ = _origin(self.url)
        return host not in ("localhost", "127.0.0.1", "::1") and (scheme == "https" or not self.key)


def without_keys(text: str) -> str:
    """Servers quote a key that they reject. One of a few letters is a placeholder, and may be a word."""
    for key in map(_variable, ("WHEELER_API_KEY", "OPENAI_API_KEY")):
        text = text.replace(key, "[key]") if len(key) >= 8 else text
    return text


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _origin(url: str) -> tuple[str, str | None, int | None]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port
    except ValueError:
        return "", None, None
