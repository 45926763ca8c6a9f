"""People in real browsers, on a desktop or a phone."""

import sys
from functools import cache
from pathlib import Path

from playwright.sync_api import expect

from tests.stack import PASSWORD
from tests.support import missing

SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True},
}


def open_page(browser, server, faults, size="desktop", **options):
    """Script errors and blocked resources are added to `faults`."""
    page = browser.new_context(base_url=server.url, **SIZES[size] | options).new_page()
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
    return page


def log_in(page, name="Lead"):
    page.goto("/")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    return page


def join(page, link, name):
    page.goto(link)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Continue").click()
    return page


@cache
def _axe():
    path = Path(sys.prefix, "node_modules", "axe-core", "axe.min.js")
    if not path.exists():
        missing(f"axe-core: npm install --no-save --prefix {sys.prefix} axe-core")
    return path.read_text(encoding="utf-8")


def assert_accessible(page):
    """No serious or critical finding of axe-core, and nothing wider than the screen."""
    page.wait_for_load_state()
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then((result) => result.violations)")
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    assert [(one["id"], [node["html"] for node in one["nodes"]]) for one in serious] == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url


def drag(page, start, end):
    """With a finger on a phone, and else with the mouse."""
    if not page.evaluate("navigator.maxTouchPoints"):
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=2)
        page.mouse.up()
        return
    screen = page.context.new_cdp_session(page)
    middle = [(a + b) / 2 for a, b in zip(start, end, strict=True)]
    for kind, points in [("Start", [start]), ("Move", [middle]), ("Move", [end]), ("End", [])]:
        touches = [{"x": x, "y": y} for x, y in points]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    screen.detach()
