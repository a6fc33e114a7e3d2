import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import wheeler
from wheeler.data import read_table, select
from wheeler.llm.question import Question
from wheeler.llm.reading import Reader, settle
from wheeler.runs.options import Statement


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "WHEELER_API"))]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared_data():
    """Finds published data that the repository does not hold, under WHEELER_DATA, or skips the test."""

    def find(name):
        path = Path(os.environ.get("WHEELER_DATA", Path(__file__).parents[3] / "shared" / "data"), name)
        if not path.exists():
            pytest.skip(f"WHEELER_DATA has no {name}")
        return path

    return find


@pytest.fixture(scope="session")
def springs(grouped):
    spans = {"x": (-2, 2), "v": (-2, 2)}
    return grouped("a*x + b*v + c*x**3", spans, dict.fromkeys("abc", (1, 2)), groups=3, rows=30)


@pytest.fixture(scope="session")
def reader_for(springs):
    readers = []

    def make(**statement):
        readers.append(
            Reader(Question(select(read_table(springs), group_by="group"), Statement(**statement)))
        )
        return readers[-1]

    yield make
    for each in readers:
        each.close()


@pytest.fixture(scope="session")
def reader(reader_for):
    return reader_for()


@pytest.fixture(scope="session")
def read(reader):
    return lambda reply, known=(): settle(reader.offers(reply), lambda key: key in known)


@pytest.fixture
def sandboxes():
    """Lists the live sandbox processes that have this test's process, or the given one, as an ancestor."""

    def is_sandbox(process):
        try:
            return any(part.endswith("sandbox_child.py") for part in process.cmdline())
        except psutil.Error:
            return False

    return lambda pid=None: set(filter(is_sandbox, psutil.Process(pid).children(recursive=True)))


class Handler(BaseHTTPRequestHandler):
    """A step of the script is a reply's text, (status, body), or a function of the handler."""

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            script, requests = self.server.script, self.server.requests
            step = script[min(len(requests), len(script) - 1)]
            requests.append(self)
        try:
            step = step(self) if callable(step) else step
            if isinstance(step, str):
                choice = {"message": {"role": "assistant", "content": step}, "finish_reason": "stop"}
                step = 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}
            if step:
                content = step[1] if isinstance(step[1], bytes) else json.dumps(step[1]).encode()
                self.begin(step[0], len(content))
                self.wfile.write(content)
        except ConnectionError:
            pass

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    def begin(self, status, length):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(length))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()

    def stall(self):
        self.server.stopped.wait()

    def drip(self):
        self.begin(200, 10**6)
        while not self.server.stopped.wait(0.02):
            self.wfile.write(b" ")

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a server on loopback that follows a script, and repeats its last step."""
    servers = []

    def start(*script):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        vars(server).update(script=script, requests=[], lock=threading.Lock(), stopped=threading.Event())
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.stopped.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def ask(serve, springs, tmp_path):
    """Searches with nothing but a scripted model, one call a step. Gives the result and the calls."""

    def search(*script, data=springs, **options):
        defaults = {"base_url": serve(*script).url, "max_calls": len(script), "concurrency": 1, "jobs": 1}
        defaults |= {"proposers": "llm", "out": tmp_path / "run", "model": "scripted"}
        if data is springs:
            defaults["group_by"] = "group"
        result = wheeler.search(data, **defaults | options)
        lines = (result.run.path / "model.jsonl").read_text().splitlines()
        return result, [json.loads(line) for line in lines]

    return search


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture(scope="session")
def trajectory():
    """A driven oscillator, sampled so densely that its neighbouring rows give the acceleration away."""
    t = np.linspace(0, 10, 1000)
    x, v = np.sin(t) + 0.3 * np.sin(2.7 * t), np.cos(t) + 0.81 * np.cos(2.7 * t)
    return pd.DataFrame({"t": t, "x": x, "v": v, "a": -np.sin(t) - 2.187 * np.sin(2.7 * t)})
