import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.loop.browsing import log_in, open_page
from tests.stack import running_stack
from tests.support import missing

expect.set_options(timeout=30_000)
STACKS = ["embedded", "production"]


def _parts(request, stack):
    if stack == "embedded":
        return {}
    seaweed = request.getfixturevalue("seaweed")
    return {"postgres": request.getfixturevalue("postgres_cluster"), "storage_url": seaweed.url()}


@pytest.fixture
def server(request, tmp_path):
    """With LISTENPOST_TEST_STACK=production, every test of a running server is on that stack."""
    parts = _parts(request, os.environ.get("LISTENPOST_TEST_STACK", "embedded"))
    with running_stack(tmp_path, **parts) as running:
        yield running


@pytest.fixture(params=STACKS)
def each_server(request, tmp_path):
    with running_stack(tmp_path, **_parts(request, request.param)) as running:
        yield running


@pytest.fixture(scope="module", params=STACKS)
def each_lasting_server(request, tmp_path_factory):
    """One for all of a module's tests, with two ingest workers."""
    parts = _parts(request, request.param)
    with running_stack(tmp_path_factory.mktemp(request.param), **parts, ingest_workers=2) as running:
        yield running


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
