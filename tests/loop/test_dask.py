"""Searches on a real Dask cluster, whose workers are processes on this machine."""

import os
import signal
import socket

import pytest

import wheeler

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def log_of(tmp_path_factory, grouped):
    table = grouped("a*x*exp(-b*sqrt(x))", {"x": (0, 30)}, {"a": (2, 6), "b": (0.7, 1.3)})

    def run(**options):
        out = tmp_path_factory.mktemp("run")
        wheeler.search(table, group_by="group", max_forms=1200, jobs=1, out=out, **options)
        return (out / "submissions.jsonl").read_bytes()

    return run


def test_a_scorer_file_is_shipped_and_the_log_is_that_of_a_local_run(client, log_of, tmp_path):
    scorer = tmp_path / "mine.py"
    source = "def score(form, group, fit):\n    return -fit(form, group).loss\n"
    scorer.write_text(source)
    local = log_of(scorer=scorer)
    remote = log_of(
        scorer=scorer, scheduler=client.scheduler.address, progress=lambda _: scorer.unlink(missing_ok=True)
    )
    assert remote == local


def test_killing_a_worker_loses_nothing(client, log_of):
    doomed = [next(iter(client.run(os.getpid).values()))]

    def kill_midway(progress):
        if doomed and progress.tried > 400:
            os.kill(doomed.pop(), signal.SIGKILL)

    assert log_of(scheduler=client, progress=kill_midway) == log_of()
    assert not doomed


def test_no_scheduler_is_a_clear_error(log_of, monkeypatch):
    monkeypatch.setattr("wheeler.loop.dask._CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved, pytest.raises(wheeler.InputError, match="No Dask scheduler answers"):
        reserved.bind(("127.0.0.1", 0))
        log_of(scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


def test_a_lost_scheduler_is_said_and_the_run_is_whole(grouped, tmp_path, monkeypatch):
    monkeypatch.setattr("wheeler.loop.dask._CONNECT_SECONDS", 2)  # The client tries so long to reconnect.
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(protocol="tcp://", **options) as cluster:

        def lose(progress):
            if progress.tried > 100:
                cluster.close()

        table, address = grouped("a*x", {"x": (0, 3)}, {"a": (2, 6)}), cluster.scheduler_address
        with pytest.raises(wheeler.WheelerError, match="--resume"):
            wheeler.search(table, group_by="group", time=60, scheduler=address, progress=lose, out=tmp_path)
    assert wheeler.best(tmp_path).expression == "a*x"
