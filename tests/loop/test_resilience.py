"""Searches that are stopped, in every way."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest

import wheeler

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture
def command(tmp_path, grouped):
    table = grouped("a*sin(b*x)/(c + x)", {"x": (0, 9)}, {"a": (1, 3), "b": (1, 2), "c": (1, 3)}, rows=30)
    table.to_csv(tmp_path / "data.csv", index=False)
    return ["search", str(tmp_path / "data.csv"), "--group-by", "group", "--out", str(tmp_path / "run")]


def start(*args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "wheeler", *args], start_new_session=True, **pipes)


def complete_lines(run):
    log = run / "submissions.jsonl"
    return log.read_bytes().split(b"\n")[:-1] if log.exists() else []


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_searches_killed_at_random_moments_resume_and_lose_nothing(command, tmp_path, cli):
    run, kept, moments = tmp_path / "run", [], random.Random(0)
    for seed in range(4):
        process = start(*command, *["--resume"] * bool(seed), "--jobs", "1", "--seed", str(seed))
        wait_for(lambda kept=kept: len(complete_lines(run)) > len(kept))
        time.sleep(moments.uniform(0, 0.3))
        process.kill()
        process.communicate()
        lines = complete_lines(run)
        assert lines[: len(kept)] == kept and len(wheeler.best(run).entries) == len(lines)
        kept = lines
        with (run / "submissions.jsonl").open("ab") as log:
            log.write(lines[-1][: moments.randrange(len(lines[-1]))])
    assert cli(*command, "--resume", "--jobs", "1", "--max-forms", "600").returncode == 0
    assert complete_lines(run)[: len(kept)] == kept


def test_workers_do_not_outlive_a_killed_search(command, tmp_path):
    process = start(*command, "--jobs", "2")
    wait_for(lambda: len(complete_lines(tmp_path / "run")) > 3)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.communicate(timeout=30)  # The pipes close only when every worker has gone.
    assert len(workers) >= 2


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_ctrl_c_prints_the_best_so_far(command, tmp_path, jobs):
    process = start(*command, "--jobs", jobs, "--time", "600", "--json")
    wait_for(lambda: len(complete_lines(tmp_path / "run")) > 3)
    os.killpg(process.pid, signal.SIGINT)
    output, errors = process.communicate(timeout=30)
    assert process.returncode == 130 and "--resume" in errors and "Traceback" not in errors
    assert json.loads(output) == wheeler.best(tmp_path / "run").to_dict()


def test_a_full_disk_keeps_what_was_written(command, tmp_path, cli):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = cli(*command, "--jobs", "1", "--max-forms", "900", preexec_fn=limit)
    assert done.returncode == 1 and "--resume" in done.stderr and "Traceback" not in done.stderr
    kept = complete_lines(tmp_path / "run")
    assert len(wheeler.best(tmp_path / "run").entries) == len(kept) > 3
    assert cli(*command, "--resume", "--jobs", "1", "--max-forms", "900").returncode == 0
    assert complete_lines(tmp_path / "run")[: len(kept)] == kept != complete_lines(tmp_path / "run")


def test_a_run_is_never_overwritten_nor_continued_on_other_terms(tmp_path, grouped):
    table = grouped("a*x", {"x": (0, 9)}, {"a": (1, 3)})
    options = {"group_by": "group", "max_forms": 30, "jobs": 1, "out": tmp_path / "run"}
    wheeler.search(table, **options)
    before = complete_lines(tmp_path / "run")
    with pytest.raises(wheeler.InputError, match="already holds a run"):
        wheeler.search(table, **options)
    with pytest.raises(wheeler.InputError, match=r"data .* changed"):
        wheeler.search(table.assign(y=table["y"] + 1e-9), resume=True, **options)
    with pytest.raises(wheeler.InputError, match="scorer"):
        wheeler.search(table, resume=True, scorer="mse", **options)
    assert complete_lines(tmp_path / "run") == before


def test_a_crash_in_a_worker_is_reported(tmp_path, grouped):
    main = os.getpid()

    def constrain(pred, ctx):
        return os.getpid() == main or os._exit(1)

    with pytest.raises(wheeler.WheelerError, match="A worker died"):
        wheeler.search(
            grouped("x", {"x": (0, 9)}, {}), group_by="group", constrain=constrain, jobs=2, out=tmp_path
        )
