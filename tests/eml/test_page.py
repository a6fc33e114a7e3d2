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
    expect(page.get_by_text("Success: the threshold is 0.001. The argmax tree is exact.")).to_be_visible()
    expect(page.get_by_test_id("stCode")).to_have_text("eml(x, 1)")
    page.screenshot(path=tmp_path / "run.png")

    page.get_by_label("Seed", exact=True).fill("3")
    said = page.get_by_test_id("stText")
    expect(said).to_have_text("Result for exp(x): depth 1, seed 2, 800 iterations.")

    run(Depth="10", Iterations="5")
    expect(said).to_contain_text("depth 10, seed 3", timeout=PATIENCE)
    expect(page.get_by_test_id("stCode")).to_contain_text("eml(" * 10, timeout=PATIENCE)
    expect(page.get_by_test_id("stImage").locator("img")).to_be_in_viewport(ratio=0.99, timeout=PATIENCE)
    page.screenshot(path=tmp_path / "deep.png")

    run(Target="**[x](y)")
    expect(said).to_contain_text("'**[x](y)'", timeout=PATIENCE)
    run(Target="x", Depth="20")
    expect(said).to_have_text("The depth must be from 1 to 12, not 20.", timeout=PATIENCE)
    expect_plots(0)

    page.get_by_text("Sweep", exact=True).click()
    expect(page.get_by_label("Depth", exact=True)).to_be_disabled(timeout=PATIENCE)
    run(Target="x^2", Iterations="400")
    page.get_by_role("progressbar").wait_for()
    expect_plots(3)
    expect(page.get_by_role("cell", name="no finite run")).to_have_count(5, timeout=PATIENCE)
    page.screenshot(path=tmp_path / "sweep.png")

    run(Target="x", Iterations="100000")
    page.get_by_role("progressbar").wait_for()
    expect_plots(0)
    page.get_by_text("Single run", exact=True).click()
    expect(page.get_by_label("Depth", exact=True)).to_be_enabled(timeout=PATIENCE)
    page.get_by_text("Sweep", exact=True).click()
    expect(page.get_by_text("Press Run to train 10 seeds")).to_be_visible(timeout=PATIENCE)

    assert hosts - {None} == {"127.0.0.1"}
