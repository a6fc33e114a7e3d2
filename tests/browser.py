"""A page in a real browser, for the tests of everything that Wheeler shows in one."""

import shutil

import pytest


@pytest.fixture
def browser_page():
    """A blank Playwright page in headless Chromium."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("there is no chromium on the PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_page(viewport={"width": 1400, "height": 900})
