import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from backslide.core.files import write_text
from backslide.reports.html.report import html_pieces
from backslide.reports.view import view_of

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium. In CI a missing one is a failure, never a skip."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """An offline page. The test fails if it logs an error or asks for anything but a page."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def cli(project):
    """Runs a command in a thread, since Playwright holds this one's event loop."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda *arguments: pool.submit(project.cli, *arguments).result()


@pytest.fixture
def show(page, tmp_path):
    def show(result):
        write_text(tmp_path / "report.html", html_pieces(view_of(result)))
        page.goto((tmp_path / "report.html").as_uri())

    return show


@pytest.fixture
def report(page, project, cli):
    def report(*arguments):
        cli(*arguments, "--html", "report.html")
        page.goto((project.root / "report.html").as_uri())

    return report
