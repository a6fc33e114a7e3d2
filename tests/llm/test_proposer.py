"""Whole searches, through the real openai client, against a scripted server."""

import json
import re
import signal
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

import wheeler
from wheeler.forms import parse
from wheeler.llm import program
from wheeler.runs.folder import Run

LAW = "return params[0]*x + params[1]*v + params[2]*x**3"
KEY = "sk-not-a-real-key"


def fates(calls):
    return [call["fate"] for call in calls]


def is_law(result):
    return parse(result.expression, ("x", "v")).key == parse("a*x + b*v + c*x**3", ("x", "v")).key


def test_a_models_form_wins_and_every_call_is_accounted_for(ask):
    fenced = f"Try this.\n```python\ndef equation(x, v, params):\n    {LAW}\n```\nGood luck."
    result, calls = ask(
        LAW, fenced, f"  {LAW}", "No idea.", "return np.diff(x)", (400, {"error": "Too long"})
    )
    assert is_law(result)
    assert result.winner.origin == "llm"
    assert fates(calls) == ["new", "duplicate", "duplicate", "unreadable", "refused", "failed"]
    assert (calls[1]["reply"], calls[5]["reason"]) == (fenced, "HTTP 400: Too long")
    assert result.run.summary.model == {
        "calls": 6,
        "prompt_tokens": 500,
        "completion_tokens": 35,
        "fates": {"new": 1, "duplicate": 2, "unreadable": 1, "refused": 1, "failed": 1},
    }
    resumed, calls = ask(LAW, resume=True)
    assert (resumed.run.summary.model["calls"], calls[-1]["fate"]) == (7, "duplicate")


def test_what_a_model_suggests_is_refined(ask):
    result, _ = ask(f"{LAW} + params[3]*v**2")
    assert is_law(result)


def test_a_prompt_holds_the_problem_and_no_rows(ask, springs):
    _, calls = ask(*["No idea."] * 3, describe="Springs.\n```", form="a*x", holdout_groups=0)
    prompt = calls[-1]["prompt"]
    assert "> Springs.\n> ```" in prompt
    assert f"- x, from {springs.x.min():.3g} to {springs.x.max():.3g}" in prompt
    assert re.search(r'worst: "g\d".*\ndef equation_v\d\(x, v, params\):\n    return params\[0\]\*x', prompt)
    assert len(re.findall(r"\d\.\d", prompt)) < 12


def test_calls_run_at_the_same_time(ask):
    together = threading.Barrier(3, timeout=20)
    _, calls = ask(*[lambda _: together.wait() * "" + LAW] * 3, concurrency=3)
    assert sorted(fates(calls)) == ["duplicate", "duplicate", "new"]


@pytest.mark.parametrize(
    ("step", "fate"), [("Use physics.", "unreadable"), (lambda h: h.prompt, "duplicate")]
)
def test_a_model_that_adds_nothing_is_said_to(ask, caplog, step, fate):
    result, _ = ask(step, step, form="a*x + b*tanh(v)")
    assert f"The model added nothing (2 {fate})" in caplog.text
    assert f"2 {fate}" in result.to_text()


def test_a_rejected_key_stops_the_search_and_is_written_nowhere(ask, monkeypatch, tmp_path):
    monkeypatch.setenv("WHEELER_API_KEY", KEY)
    with pytest.raises(wheeler.WheelerError, match=r"HTTP 401: Bad key Bearer \[key\].*WHEELER_API_KEY"):
        ask(lambda h: (401, {"error": {"message": f"Bad key {h.headers['Authorization']}"}}), max_calls=200)
    assert Run(tmp_path / "run").summary.model["calls"] == 1
    assert not any(KEY.encode() in file.read_bytes() for file in (tmp_path / "run").iterdir())


def test_a_closed_port_stops_the_search(ask):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(wheeler.WheelerError, match=r"cannot connect.*server is running"):
            ask(LAW, base_url=f"http://127.0.0.1:{reserved.getsockname()[1]}/v1", max_calls=200)


def test_retries_are_bounded_and_a_broken_server_is_given_up(ask, serve):
    server = serve((500, {"error": "Out of memory"}))
    with pytest.raises(wheeler.WheelerError, match=r"Out of memory.*10 failed calls in a row"):
        ask(LAW, base_url=server.url, max_calls=200)
    assert len(server.requests) == 30


def test_an_empty_quota_stops_the_search(ask):
    with pytest.raises(wheeler.WheelerError, match="credit"):
        ask((429, {"error": {"message": "No quota", "code": "insufficient_quota"}}), max_calls=200)


def test_odd_answers_with_status_200(ask):
    def content(value):
        return 200, {"choices": [{"message": {"content": value}, "finish_reason": "length"}], "usage": None}

    odd = [
        (200, b"hello"),
        (200, "hello"),
        (200, {"error": "Busy"}),
        (200, {"choices": []}),
        (200, b" " * 5_000_000),
    ]
    _, calls = ask(*odd, lambda h: h.begin(200, 100), content(None), content([{"type": "text", "text": LAW}]))
    assert fates(calls) == ["failed"] * 6 + ["unreadable", "new"]
    assert "--max-tokens" in calls[6]["reason"]


def test_options_that_a_server_refuses_are_dropped(ask, serve):
    def picky(handler):
        refused = sorted(handler.body.keys() & {"max_tokens", "temperature"})
        return (400, {"error": {"message": f"Unsupported: {refused[0]}"}}) if refused else LAW

    server = serve(picky)
    assert fates(ask(LAW, base_url=server.url, temperature=1, max_tokens=99)[1]) == ["new"]
    sent = server.requests[-1].body
    assert (sent.keys(), sent["max_completion_tokens"]) == (
        {"model", "messages", "max_completion_tokens"},
        99,
    )


def test_no_server_is_called_unless_a_model_is_named(ask, serve, springs, monkeypatch, tmp_path):
    server = serve(LAW)
    ask(LAW, base_url=server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    wheeler.search(springs, max_forms=20, jobs=1, out=tmp_path / "run", resume=True)
    assert len(server.requests) == 1


def test_a_call_has_a_deadline_even_while_bytes_arrive(ask):
    _, calls = ask(lambda h: h.stall(), lambda h: h.drip(), call_timeout=0.2)
    assert all("no complete reply within 0.2 s" in call["reason"] for call in calls)


def test_stalled_calls_end_with_the_budget_while_the_other_proposers_work(ask):
    result, calls = ask(lambda h: h.stall(), lambda h: h.drip(), concurrency=2, proposers=None, max_forms=200)
    assert fates(calls) == ["failed", "failed"]
    assert result.run.summary.tried >= 200


@pytest.mark.skipif(sys.platform == "win32", reason="It sends SIGINT.")
def test_ctrl_c_ends_stalled_calls_and_saves_the_results(serve, springs, tmp_path, wait_for):
    server = serve(LAW, lambda h: h.stall(), lambda h: h.drip())
    springs.to_csv(tmp_path / "data.csv", index=False)
    command = (
        "search data.csv --group-by group --model m --proposers llm --concurrency 2 --jobs 1 --out run --json"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "wheeler", *command.split(), "--base-url", server.url],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: len(server.requests) == 3 and len(Run(tmp_path / "run").log.entries()) > 1)
            process.send_signal(signal.SIGINT)
            output, _ = process.communicate(timeout=20)
        finally:
            process.kill()
    assert (process.returncode, json.loads(output)["winner"]["origin"]) == (130, "llm")
    assert Run(tmp_path / "run").summary.model["fates"]["failed"] == 2


def test_harmful_bodies_do_no_harm_and_the_search_goes_on(ask, monkeypatch, tmp_path, sandboxes):
    monkeypatch.setattr(program, "CALL_SECONDS", 0.3)
    before = sandboxes()
    lines = [
        f"open({str(tmp_path / 'written')!r}, 'w')",
        "import os",
        "x.__class__",
        "while True: pass",
        "x = x * 9**9**9",
        "kept = []\nwhile True: kept.append(np.zeros(10**8))",
    ]
    result, calls = ask(*[f"{line}\nreturn x" for line in lines], "return params[0]*np.floor(x)", LAW)
    assert fates(calls) == ["refused"] * 6 + ["new"] * 2
    assert is_law(result)
    assert not (tmp_path / "written").exists()
    assert sandboxes() <= before


def test_a_program_is_fitted_in_workers_and_can_win(ask, grouped, sandboxes):
    before = sandboxes()
    stairs = grouped("a*floor(x) + b", {"x": (0, 5)}, {"a": (1, 2), "b": (1, 2)}, groups=2, noise=1e-3)
    result, _ = ask("return params[0]*np.floor(x) + params[3]", data=stairs, group_by="group", jobs=2)
    assert (result.expression, "np.floor(x)" in result.winner.source) == (None, True)
    truth = [list(theta.values()) for theta in stairs.attrs["constants"].values()]
    np.testing.assert_allclose(result.winner.theta, truth, rtol=0.01)
    assert sandboxes() <= before


def test_bodies_that_are_not_finite_fail_groups_and_do_not_win(ask, springs):
    data = springs.assign(v=springs.v + 10 * (springs.group == "g1"))
    bodies = ["return np.sqrt(-1 - x**2)", "return x*np.nan", "return params[0]*np.log(5 - v)"]
    bodies.append("return np.where(v > 5, np.nan, params[0]*x)")
    result, _ = ask(*bodies, "return params[0]*x**3", data=data, group_by="group", failed_groups="reject")
    failures = [sorted(each.failures) for each in result.run.log if each.origin == "llm"]
    assert failures[:4] == [[0, 1, 2], [0, 1, 2], [1], [1]]
    assert not result.winner.failures


@pytest.mark.parametrize("published", [False, True])
def test_the_gradient_of_v_cannot_win_an_oscillator(ask, trajectory, shared_data, published):
    cheats = ["np.gradient(v, t)", "np.concatenate([(v[1:] - v[:-1])/(t[1:] - t[:-1]), [0]])"]
    data = shared_data("llmsr/oscillator2") if published else trajectory
    result, calls = ask(*[f"return params[0]*{cheat}" for cheat in cheats], "return params[0]*x", data=data)
    assert fates(calls) == ["refused", "refused", "new"]
    assert result.expression == "b*x"  # The target is a.


def test_a_bind_may_ask_for_whole_traces(ask, trajectory):
    def bind(equation, group):
        return wheeler.CallPlan(lambda theta: equation(group.X, theta), group.y, whole_trace=True)

    result, _ = ask("return params[0]*np.gradient(v, t)", data=trajectory, bind=bind)
    assert "np.gradient" in result.winner.source


def test_a_rate_limit_is_waited_out(ask, serve):
    server = serve(*[(429, {"error": {"message": "Slow down"}})] * 3, LAW)
    assert fates(ask(LAW, base_url=server.url)[1]) == ["new"]
    assert len(server.requests) == 4


def test_the_reply_is_shortened_to_fit_a_small_context(ask):
    def small(handler):
        complaint = "This model's maximum context length is 4096 tokens. However, you requested more."
        return LAW if handler.body["max_tokens"] < 3500 else (400, {"error": {"message": complaint}})

    result, calls = ask(small)
    assert fates(calls) == ["new"]
    assert result.summary.model["adjusted"] == ["--max-tokens was cut to 2048, to fit the model's limit"]


def test_a_prompt_that_cannot_fit_names_the_option(ask):
    with pytest.raises(wheeler.WheelerError, match="--max-tokens"):
        ask((400, {"error": {"message": "The prompt's tokens exceed the context size."}}))


def test_a_dropped_temperature_and_a_refusal_are_recorded_as_such(ask):
    def declining(handler):
        if "temperature" in handler.body:
            return 400, {"error": {"message": "Unsupported value: temperature"}}
        return 200, {"choices": [{"message": {"content": None, "refusal": "I cannot help with that."}}]}

    result, [call] = ask(declining, temperature=0.5)
    assert (call["fate"], call["reply"]) == ("refused", "I cannot help with that.")
    assert result.summary.model["adjusted"] == ["--temperature was not used, since the server refuses it"]
