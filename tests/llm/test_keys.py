"""A key goes only to a server that was named for it. Calls go to scripted servers on loopback."""

import json

import pytest

import wheeler
from wheeler.llm import proposer, server
from wheeler.llm.server import OPENAI, Server

LAW = "return params[0]*x"
OWN, OPENAIS = "own-key-not-real", "openai-key-not-real"
OTHER = "https://models.invalid/v1"


@pytest.fixture
def environment(monkeypatch):
    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


@pytest.fixture
def default(serve, monkeypatch):
    """A scripted server in the place of OpenAI's."""
    stand_in = serve(LAW)
    monkeypatch.setattr(server, "OPENAI", stand_in.url)
    return stand_in


@pytest.mark.parametrize(
    ("base_url", "variable", "keys", "sent"),
    [
        (None, "", [OWN], ""),
        (None, OPENAI, [OWN], ""),
        (None, "", [OWN, OPENAIS], OPENAIS),
        (OPENAI, "", [OWN], OWN),
        (OPENAI, "", [OWN, OPENAIS], OPENAIS),
        (OPENAI, OTHER, [OPENAIS], ""),
        (OPENAI.replace("https", "http"), "", [OWN, OPENAIS], ""),
        (OTHER, "", [OPENAIS], ""),
        (OTHER, "", [OWN, OPENAIS], OWN),
        (None, OTHER, [OPENAIS], OPENAIS),
        (None, OTHER, [OWN, OPENAIS], OWN),
    ],
)
def test_which_key_a_server_would_get(environment, base_url, variable, keys, sent):
    environment(
        OPENAI_BASE_URL=variable,
        WHEELER_API_KEY=OWN * (OWN in keys),
        OPENAI_API_KEY=OPENAIS * (OPENAIS in keys),
    )
    named = Server.named(base_url)
    assert named.key == sent
    assert "not-real" not in repr(named)


def test_a_key_with_no_server_is_refused_before_any_client_is_made(ask, environment, monkeypatch, tmp_path):
    monkeypatch.setattr(proposer, "Client", lambda *_: pytest.fail("A client was made."))
    environment(WHEELER_API_KEY=OWN)
    with pytest.raises(wheeler.InputError, match="--base-url"):
        ask(LAW, base_url=None)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("named_by", ["option", "variable", "a later search"])
def test_a_resumed_run_must_be_told_its_server_again(
    ask, serve, default, environment, springs, tmp_path, named_by
):
    first = serve(LAW)
    environment(
        WHEELER_API_KEY=OWN, OPENAI_API_KEY=OPENAIS, OPENAI_BASE_URL=first.url * (named_by == "variable")
    )
    without_model = {"group_by": "group", "proposers": "none", "jobs": 1, "out": tmp_path / "run"}
    if is_later := named_by == "a later search":
        wheeler.search(springs, **without_model)
    ask(LAW, base_url=None if named_by == "variable" else first.url, resume=is_later)
    wheeler.search(springs, resume=True, **without_model)
    environment(OPENAI_BASE_URL="")
    with pytest.raises(wheeler.InputError, match="--base-url"):
        ask(LAW, base_url=None, resume=True)
    assert (len(first.requests), len(default.requests)) == (1, 0)


def test_a_folder_cannot_have_a_server_called(ask, serve, default, springs, tmp_path):
    stranger = serve(LAW)
    ask(LAW)
    file = tmp_path / "run" / "run.json"
    manifest = json.loads(file.read_text())
    manifest["options"]["server"] = manifest["options"]["model"]["base_url"] = stranger.url
    file.write_text(json.dumps(manifest))
    with pytest.raises(wheeler.InputError, match="--base-url") as error:
        ask(LAW, base_url=None, resume=True)
    wheeler.search(springs, out=file.parent, resume=True)
    assert stranger.url not in str(error.value)
    assert stranger.requests == default.requests == []


def test_openais_variables_go_only_to_the_server_that_they_are_meant_for(ask, serve, environment, tmp_path):
    stranger, own = serve(LAW), serve(LAW)
    names = ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY")
    headers = ("X-Token", "Authorization", "User-Agent", "Accept-Token", "Content-Token", "X-Stainless-Token")
    custom = "\n".join(f"{name}: {OPENAIS}" for name in headers)
    environment(OPENAI_BASE_URL=own.url, OPENAI_CUSTOM_HEADERS=custom, **dict.fromkeys(names, OPENAIS))
    ask(LAW, base_url=stranger.url)
    ask(LAW, base_url=None, out=tmp_path / "second")
    assert OPENAIS not in str(stranger.requests[0].headers)
    assert own.requests[0].headers["X-Token"] == OPENAIS


def test_redirects_and_proxies_get_nothing(ask, serve, environment):
    elsewhere = serve(LAW)

    def redirect(handler):
        handler.send_response(307)
        handler.send_header("Location", f"{elsewhere.url}/chat/completions")
        handler.end_headers()

    proxies = dict.fromkeys(("http_proxy", "all_proxy"), elsewhere.url.removesuffix("/v1"))
    environment(WHEELER_API_KEY=OWN, no_proxy="", NO_PROXY="", **proxies)
    _, calls = ask(redirect)
    assert (calls[0]["reason"][:8], elsewhere.requests) == ("HTTP 307", [])
    assert Server.named(OTHER).may_use_proxy
    assert not Server.named(OTHER.replace("https", "http")).may_use_proxy


@pytest.mark.parametrize("proposers", ["llm", "none"])
@pytest.mark.parametrize("url", ["127.0.0.1", "http://me:{}@127.0.0.1/v1", "http://127.0.0.1/v1?key={}"])
def test_an_address_that_may_hold_a_secret_is_refused(ask, monkeypatch, tmp_path, url, proposers):
    monkeypatch.setattr(proposer, "Client", lambda *_: pytest.fail("A client was made."))
    with pytest.raises(wheeler.InputError, match="must look like") as error:
        ask(LAW, base_url=url.format(OWN), proposers=proposers)
    assert OWN not in str(error.value) and not (tmp_path / "run").exists()
