import shutil
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

from tests.report.firefox import launch_firefox
from tests.report.pages import open_report

_LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on the PATH")


# Not for the session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    program = _program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_LOOPBACK_ONLY)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with launch_firefox(_program("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")) as launched:
        yield launched


@contextmanager
def _chromium_page(browser):
    context = browser.new_context()
    page, problems = context.new_page(), []
    local = ("file:", "blob:", "http://127.0.0.1:")
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(local) or problems.append(request))
    yield page
    context.close()
    assert problems == []


@pytest.fixture
def visit(browser):
    """Opens a report in Chromium. An error in the page, or a request to another host, fails the test."""
    with _chromium_page(browser) as page:
        yield partial(open_report, page)


@pytest.fixture(params=["chromium", "firefox"])
def visit_in_each(request):
    """Opens a report in each browser. The test may use only what `FirefoxPage` has."""
    if request.param == "chromium":
        yield request.getfixturevalue("visit")
        return
    firefox = request.getfixturevalue("firefox")
    firefox.errors.clear()
    with firefox.new_page() as page:
        yield partial(open_report, page)
    assert firefox.errors == []


@pytest.fixture
def serve():
    """Serves a folder as `python -m http.server` does, which is without range requests, and gives its URL."""
    servers = []

    def start(folder):
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        Thread(target=servers[-1].serve_forever, args=[0.05], daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
