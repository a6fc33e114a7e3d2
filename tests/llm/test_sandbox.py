"""The allow-list is the first wall. The sandbox is tested without it, as the second."""

import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from wheeler.llm import program, sandbox_child
from wheeler.llm.sandbox import SHARED, ProgramError, ProgramKilled, Sandbox

linux = pytest.mark.skipif(sys.platform != "linux", reason="Other systems offer no such limits.")


@pytest.fixture(scope="module")
def run():
    sandbox = Sandbox()
    yield lambda body, seconds=5: sandbox.call(
        f"def equation(x, params):\n    {body}", np.ones((1, 1)), np.ones(1), seconds
    )
    sandbox.stop()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("open({file!r}, 'w').write('x')", "write"),
        ("open({file!r}, 'w')", "the name open"),
        ("np.save({file!r}, x)", "np.save"),
        ("x.tofile({file!r})", "tofile"),
        ("n = np; n.save({file!r}, x)", "n.save"),
        ("import os", "imports"),
        ("from pathlib import Path", "imports"),
        ("__import__('os')", "__import__"),
        ("x.__class__", "__class__"),
        ("getattr(x, 'shape')", "getattr"),
        ("(i for i in x).gi_frame", "gi_frame"),
        ("np.exp = np.log", "assigns to"),
        ("f'{{x}}'", "JoinedStr"),
        ("[open for open in ()]; open({file!r}, 'w')", "NameError"),
    ],
)
def test_the_allow_list_refuses(read, tmp_path, line, reason):
    reading = read(f"def equation(x, v, params):\n    {line.format(file=str(tmp_path / 'f'))}\n    return x")
    assert (reading.fate, list(tmp_path.iterdir())) == ("refused", [])
    assert reason in reading.reason


@linux
def test_there_are_no_files(run, tmp_path):
    old = tmp_path / "old"
    old.write_text("kept")
    mode = old.stat().st_mode
    for action in (
        f"open({str(tmp_path / 'new')!r}, 65)",
        f"open({str(old)!r}, 0)",
        f"chmod({str(old)!r}, 0)",
    ):
        with pytest.raises(ProgramError, match="PermissionError"):
            run(f"return __import__('os').{action}")
    assert (list(tmp_path.iterdir()), old.stat().st_mode) == ([old], mode)


@linux
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_there_are_no_sockets(run, kind):
    assert run(f"return __import__('ctypes').CDLL(None).socket({socket.AF_INET:d}, {kind:d}, 0)") == -1


@linux
def test_memory_is_limited(run):
    with pytest.raises(ProgramError, match="MemoryError"):
        run("return np.zeros(2**28)[0]")


def test_the_environment_holds_no_secrets(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    source = "def equation(x, params):\n    return 'OPENAI_API_KEY' in __import__('os').environ"
    assert Sandbox().call(source, np.ones((1, 1)), np.ones(1), 5) == 0


def test_an_endless_loop_is_killed_and_the_next_call_is_served(run):
    with pytest.raises(ProgramKilled, match=r"within 0\.1 s"):
        run("while True: pass", seconds=0.1)
    assert run("return x + 1") == 2


def test_closing_ends_a_trial_at_once(reader_for, sandboxes, wait_for, monkeypatch):
    monkeypatch.setattr(program, "CALL_SECONDS", 600)
    reader, before = reader_for(), sandboxes()
    with ThreadPoolExecutor(1) as pool:
        offers = pool.submit(reader.offers, "def equation(x, v, params):\n while 1: pass\n return x\n" * 2)
        wait_for(lambda: sandboxes() - before)
        reader.close()
        assert "as the search ended" in str(offers.result(20)[1])
    assert sandboxes() <= before


def test_a_program_that_hangs_in_its_fit_is_not_run_again(monkeypatch, sandboxes):
    monkeypatch.setattr(program, "CALL_SECONDS", 0.1)
    before = sandboxes()
    hanging = pickle.loads(pickle.dumps(program.Program("def equation(x, params):\n while 1: pass", 1, (0,))))
    for reason in ("did not return", "too slow"):
        with pytest.raises(ProgramKilled, match=reason):
            hanging.predict(np.ones((1, 1)), [1])
    assert sandboxes() <= before
    SHARED.stop()


@linux
def test_a_busy_sandbox_dies_with_a_parent_that_is_killed(sandboxes, wait_for):
    script = (
        "import numpy as np; from wheeler.llm.sandbox import SHARED; SHARED.start(); print(flush=True); "
        "SHARED.call('while True: pass', np.ones((1, 1)), np.ones(1), 600)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        [child] = sandboxes(parent.pid)
        wait_for(lambda: child.status() == psutil.STATUS_RUNNING)
        parent.kill()

    def is_gone():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(is_gone, 10)


@linux
def test_nothing_runs_if_the_kernel_refuses_the_filter(monkeypatch, tmp_path):
    source = Path(sandbox_child.__file__).read_text()
    (tmp_path / "child.py").write_text(
        source.replace("return [*rules, deny]", "return rules[:1]")
    )  # No verdict.
    monkeypatch.setattr(sandbox_child, "__file__", str(tmp_path / "child.py"))
    with pytest.raises(ProgramKilled, match="no seccomp sandbox"):
        Sandbox().call("def equation(x, params):\n    return x", np.ones((1, 1)), np.ones(1), 5)
