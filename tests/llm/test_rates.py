"""A scripted model in a search for differential equations."""

import json

import numpy as np
import pandas as pd
import pytest

import wheeler


def test_a_model_may_bring_a_hidden_state_and_every_reply_has_its_fate(serve, tmp_path):
    times = np.linspace(0, 12, 25)
    noise = np.random.default_rng(0).normal(0, 0.02, 25)
    table = pd.DataFrame({"t": times, "c": 9 * (np.exp(-0.2 * times) - np.exp(-1.7 * times)) + noise})
    law = "```\nz' = -a*z\nc' = a*z - b*c\nz(0) = z0\n```"
    server = serve(law, law.replace("a*", "k*"), "```\nz' = -a*z\n```", "I cannot say.")
    model = {"model": "scripted", "base_url": server.url, "max_calls": 4, "concurrency": 1}
    result = wheeler.search(table, over="t", proposers="llm", jobs=1, out=tmp_path / "run", **model)

    calls = [json.loads(line) for line in (tmp_path / "run/model.jsonl").read_text().splitlines()]
    assert [call["fate"] for call in calls] == ["new", "duplicate", "refused", "unreadable"]
    assert "c is measured, and has no equation" in calls[2]["reason"] and "c' = 0" in calls[0]["prompt"]
    constants = result.to_dict()["winner"]["groups"]["data"]["constants"]
    assert sorted([constants["a"], constants["b"]]) == pytest.approx([0.2, 1.7], rel=0.03)
