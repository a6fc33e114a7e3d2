"""Opt in by naming a server of your own in WHEELER_TEST_BASE_URL, and its model in WHEELER_TEST_MODEL."""

import json
import os
from pathlib import Path

import pytest

PENDULUM = Path(__file__).parents[2] / "docs" / "examples" / "pendulum"
URL = os.environ.get("WHEELER_TEST_BASE_URL")


@pytest.mark.skipif(not URL, reason="WHEELER_TEST_BASE_URL is not set.")
def test_a_whole_search_against_a_real_server(cli, tmp_path):
    model = ["--model", os.environ.get("WHEELER_TEST_MODEL", "local"), "--base-url", URL]
    options = (
        "--group-by bob --proposers llm --max-calls 6 --max-tokens 200 --concurrency 1 --jobs 1 --out run"
    )
    done = cli("search", PENDULUM, "--spec", PENDULUM / "spec.txt", *model, *options.split())
    print(done.stderr, done.stdout)
    assert done.returncode == 0
    account = json.loads((tmp_path / "run" / "summary.json").read_text())["model"]
    assert (account["calls"], account["fates"]["failed"]) == (6, 0)
    assert account["prompt_tokens"] > 0 < account["completion_tokens"]
    assert account["fates"]["new"] + account["fates"]["duplicate"] > 0
