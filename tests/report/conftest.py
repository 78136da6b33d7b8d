"""One Chromium for each file of tests, and a profile of its own for each test."""

import shutil
from pathlib import Path

import pytest

SETTLED = "async () => { for (let n = 0; n < 4; n++) await new Promise(requestAnimationFrame); }"
"""A page draws its charts in its second frame, and scrolls to a linked record in the third."""


@pytest.fixture(scope="module")
def chromium():
    """Playwright holds this thread's event loop, so it is not kept beyond the file."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=["--disable-quic"]) as browser,
    ):
        yield browser


@pytest.fixture
def visit(chromium):
    """Opens a run's page, or a file, in a new tab. Afterwards it must have made no request and logged nothing."""
    noise = []

    def start(run, width=1280, link=""):
        page = profile.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        address = (run if isinstance(run, Path) else run.folder / "report.html").absolute().as_uri()
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or noise.append(r.url))
        page.goto(address + link)
        page.evaluate(SETTLED)
        return page

    with chromium.new_context(offline=True) as profile:
        profile.set_default_timeout(120_000)
        yield start
    assert noise == []
