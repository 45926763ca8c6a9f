"""The three ways of working, in a real browser."""

import pytest
from playwright.sync_api import expect

from listenpost_server.agreement.consensus import consensus
from listenpost_server.results.tables import ClipRow
from listenpost_server.review.campaigns import create_campaign
from listenpost_server.review.tables import LabelRow, Task
from listenpost_server.review.tasks import add_tasks
from tests.loop.browsing import assert_accessible, drag, log_in
from tests.server.messages import clip, send
from tests.support import wait_until


def test_clips_are_seen_heard_answered_and_corrected_and_no_answer_is_lost_offline(server, page):
    send(server.study, *[clip(start=start) for start in range(1, 8)])
    page.goto("/review")
    expect(page.get_by_role("heading", name="Is there beep between the lines?")).to_be_visible()
    expect(page.locator("#clip-view img")).to_have_js_property("naturalHeight", 160)
    page.keyboard.press("Space")
    # The cursor moves only if the browser has decoded the audio and is playing it.
    expect(page.locator("#clip-view .cursor")).to_be_visible()
    with page.expect_response(lambda response: response.url.endswith("speed=0.5")):
        page.keyboard.press("[")

    page.keyboard.press("y")
    page.keyboard.press("Backspace")
    expect(page.get_by_role("button", name="Yes", pressed=True)).to_be_visible()
    page.get_by_role("button", name="Uncertain").click()
    page.keyboard.type("mfunny, noisy\no<b>Wren</b>\n")
    wait_until(lambda: server.count(LabelRow) == 3)
    first, changed, other = server.rows(LabelRow)
    assert (first.verdict, changed.verdict, changed.supersedes_id) == ("yes", "uncertain", first.id)
    assert (other.verdict, other.note, other.other_species) == ("no", "funny, noisy", "<b>Wren</b>")

    expect(page.locator("#left")).to_have_text("5")
    page.context.set_offline(True)
    page.keyboard.type("yn")
    expect(page.get_by_role("alert")).to_contain_text("Answers not yet saved: 2")
    browser = page.context
    page.close()
    browser.set_offline(False)
    assert server.count(LabelRow) == 3
    page = browser.new_page()
    page.goto("/review")
    expect(page.locator("#left")).to_have_text("3")

    page.keyboard.press("g")
    expect(page.locator(".tile")).to_have_count(3)
    for key in ("ArrowRight", "u", "Shift+Y"):
        page.keyboard.press(key)
    expect(page.get_by_text("No tasks are waiting")).to_be_visible()
    assert [label.verdict for label in server.rows(LabelRow)[3:]] == ["yes", "no", "yes", "uncertain", "yes"]


def test_boxes_are_drawn_moved_resized_and_labelled_by_mouse_touch_and_keys(server, new_page):
    send(server.study, clip(start=5))
    for size in ("desktop", "phone"):
        with server.study.write() as session:
            campaign = create_campaign(session, size, ["beep", "boop"], way="boxes").id
            add_tasks(session, campaign, server.rows(ClipRow))
        page = log_in(new_page(size))
        page.goto(f"/review/{campaign}")
        expect(page.get_by_role("heading", name="Box every beep and boop")).to_be_visible()

        def at(seconds, hz, page=page):
            """Where the axes put it."""
            picture = page.locator("#boxes-view .picture").bounding_box()
            tick = (
                page.locator("#boxes-view .frequencies")
                .get_by_text(f"{hz / 1000:g} kHz", exact=True)
                .bounding_box()
            )
            return picture["x"] + seconds / 2 * picture["width"], tick["y"] + tick["height"] / 2

        # Begun in the context, it starts at the line.
        drag(page, at(0.3, 1500), at(0.7, 2000))
        middle = (at(0, 1500)[1] + at(0, 2000)[1]) / 2
        drag(page, (at(0.6, 1500)[0], middle), (at(0.7, 1500)[0], middle))
        drag(page, at(0.8, 2000), at(0.9, 2500))
        page.get_by_role("button", name="boop").click()
        page.get_by_role("button", name="Uncertain").click()
        assert_accessible(page)
        page.reload()
        expect(page.locator(".box")).to_have_count(1)
        page.keyboard.type("bxz.")
        expect(page.locator(".box")).to_have_count(2)
        page.keyboard.type(".x")
        if size == "phone":
            page.get_by_role("button", name="Next part").tap()
        page.get_by_role("button", name="Finished, with 1 box").click()
        expect(page.get_by_text("No tasks are waiting")).to_be_visible()

        with server.study.read() as session:
            [box] = [
                label for one in consensus(session, Task.campaign_id == campaign) for label in one.labels
            ]
        assert (box.target, box.verdict) == ("boop", "uncertain")
        assert (box.start, box.end) == pytest.approx((5.1, 5.4), abs=0.01)
        assert (box.low_hz, box.high_hz) == pytest.approx((1500, 2500), rel=0.02)
