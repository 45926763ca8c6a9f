import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.stack import PASSWORD, Server
from tests.support import missing

expect.set_options(timeout=30_000)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running.log_in()


@pytest.fixture
def page(server):
    """A real browser, logged in as the admin. A script error or a blocked resource fails the test."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(base_url=server.url)
        faults = []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
        page.goto("/")
        page.get_by_label("Name").fill("Lead")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        yield page
        assert faults == []
