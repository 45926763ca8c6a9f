from playwright.sync_api import expect

from listenpost_server.review.tables import LabelRow, Task
from tests.server.messages import clip, send
from tests.support import wait_until


def test_a_clip_is_seen_heard_answered_and_corrected(server, page):
    send(server.study, *[clip(start=start) for start in (1, 3, 5)])
    page.goto("/review")
    expect(page.get_by_role("heading", name="Is there beep between the lines?")).to_be_visible()
    expect(page.locator("#spectrogram")).to_have_js_property("naturalHeight", 160)
    page.keyboard.press("Space")
    # The cursor moves only if the browser has decoded the audio and is playing it.
    expect(page.locator("#cursor")).to_be_visible()

    page.keyboard.press("y")
    page.keyboard.press("Backspace")
    page.get_by_role("button", name="Uncertain").click()
    page.keyboard.press("n")
    page.keyboard.press("y")
    expect(page.get_by_text("No tasks are waiting")).to_be_visible()
    labels = server.rows(LabelRow)
    assert [label.verdict for label in labels] == ["yes", "uncertain", "no", "yes"]
    assert [label.supersedes_id for label in labels] == [None, labels[0].id, None, None]


def test_answers_given_while_the_server_is_down_are_not_lost(server, page):
    send(server.study, *[clip(start=start) for start in (1, 3)])
    page.goto("/review")
    expect(page.locator("#left")).to_have_text("2")
    server.kill()
    page.keyboard.press("y")
    page.keyboard.press("n")
    expect(page.get_by_role("alert")).to_contain_text("Answers not yet saved: 2")
    server.start()
    wait_until(lambda: server.count(Task, Task.is_open) == 0)
    assert [label.verdict for label in server.rows(LabelRow)] == ["yes", "no"]
