import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

pytest.importorskip("streamlit")
pytest.importorskip("torch")
expect = pytest.importorskip("playwright.sync_api").expect

PATIENCE = 60_000  # Milliseconds: the first visit waits for torch to load.


@pytest.fixture
def address(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-u", "-c", "from wheeler.cli.eml import app; app()", "app", f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as server:
        try:
            yield next(line for line in server.stdout if "URL" in line).split()[-1]
        finally:
            server.kill()


def test_both_modes_in_a_browser(browser_page, address, tmp_path):
    page, hosts = browser_page, set()
    page.set_default_timeout(PATIENCE)
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    page.goto(address)

    def run(**fields):
        for label, value in fields.items():
            page.get_by_label(label, exact=True).fill(value)
        page.get_by_role("button", name="Run", exact=True).click()

    def expect_plots(count):
        expect(page.get_by_test_id("stImage").locator("img")).to_have_count(count, timeout=PATIENCE)

    run(Target="exp(x)", Depth="1", Seed="2", Iterations="800")
    expect_plots(1)
    expect(page.get_by_text("Success: the threshold is 0.001.", exact=True)).to_be_visible()
    expect(page.get_by_test_id("stCode")).to_have_text("eml(x, 1)")
    page.screenshot(path=tmp_path / "run.png")

    run(Target="**[x](y)")
    expect(page.get_by_test_id("stText")).to_contain_text("'**[x](y)'", timeout=PATIENCE)

    page.get_by_text("Sweep", exact=True).click()
    expect(page.get_by_label("Depth", exact=True)).to_be_disabled(timeout=PATIENCE)
    run(Target="x^2", Iterations="1000")
    page.get_by_role("progressbar").wait_for()
    expect_plots(3)
    expect(page.get_by_role("cell", name="no finite run")).to_have_count(5, timeout=PATIENCE)
    page.screenshot(path=tmp_path / "sweep.png")

    assert hosts - {None} == {"127.0.0.1"}
