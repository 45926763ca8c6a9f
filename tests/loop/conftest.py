import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.loop.browsing import log_in, open_page
from tests.stack import Server
from tests.support import missing

expect.set_options(timeout=30_000)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running.log_in()


@pytest.fixture
def new_page(server):
    """Opens a real browser of some size. A script error or a blocked resource fails the test."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    with sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=chromium), []
        yield lambda size="desktop": open_page(browser, server, faults, size)
        assert faults == []


@pytest.fixture
def page(new_page):
    """Logged in as the admin."""
    return log_in(new_page())
