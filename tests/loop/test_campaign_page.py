"""A whole campaign in real browsers: a lead, and three simulated annotators who know the truth."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from listenpost_proto.spans import overlap
from listenpost_server.agreement.consensus import consensus
from listenpost_server.people.tables import Person
from listenpost_server.review.tables import LabelRow, Task
from tests.loop.browsing import SIZES, assert_accessible, join, log_in
from tests.server.campaigning import write_card
from tests.support import THOROUGH, wait_until

NAME = "Dawn <i>chorus</i>"


def truth(task):
    return (
        "yes"
        if overlap((task.start, task.end), (task.start // 5 * 5 + 2, task.start // 5 * 5 + 2.3))
        else "no"
    )


def press(page, name):
    """A tap on a phone."""
    button = page.get_by_role("button", name=name)
    (button.tap if page.viewport_size["width"] < 700 else button.click)()


def shown_task(page, tasks, answered):
    """None once the page says that no task is waiting."""
    shown = (
        "ids => !finished.hidden || (task.dataset.id && !ids.includes(task.dataset.id) && task.dataset.id)"
    )
    return tasks.get(page.wait_for_function(shown, arg=answered).json_value())


def answer_clips(page, tasks, judge, answered, most=99):
    while len(answered) < most and (task := shown_task(page, tasks, answered)):
        answered.append(task.id)
        page.locator(f"#say-{judge(task)}").click()
    return answered


@pytest.mark.parametrize("size", SIZES if THOROUGH else ["phone"])
def test_a_campaign_from_its_form_to_the_report(server, new_page, tmp_path, size):
    server.admin.post("/archives", data={"folder": write_card(tmp_path / "card", seconds=10)})
    server.admin.post("/people", data={"role": "annotator"})
    assert server.finished_job(1).state == "done"
    lead = log_in(new_page(size))
    lead.goto("/campaigns")
    lead.get_by_role("link", name="New campaign").click()
    lead.get_by_label("Name").fill(NAME)
    lead.get_by_label("Targets").fill("beep")
    lead.get_by_label("Seconds in each").fill("2.5")
    lead.get_by_label("Check items").fill("100")
    assert_accessible(lead)
    press(lead, "Make the campaign")
    expect(lead.get_by_text("Added 8 task(s).")).to_be_visible()
    home, tasks = lead.url, {task.id: task for task in server.rows(Task)}

    lead.get_by_role("link", name="Answer some tasks").click()
    known = answer_clips(lead, tasks, truth, [], most=3)
    wait_until(lambda: server.count(LabelRow) == 3)
    lead.get_by_role("link", name="Choose examples").click()
    for task, use in zip(known, ("Catalogue", "Practice", "Check"), strict=True):
        card = lead.locator(f"[data-task='{task}']")
        card.get_by_label("What to notice").fill(f"<u>{use}</u> words")
        card.get_by_role("button", name=use).click()
        expect(card).to_have_count(0)
    assert_accessible(lead)
    lead.goto(home)
    press(lead, "Open to annotators")
    press(lead, "Make a link")
    link = lead.locator("#invitation").inner_text()

    people = [join(new_page(size), link, f"Annotator {number}") for number in (1, 2, 3)]
    with server.study.write() as session:
        session.execute(update(Person).filter_by(role="annotator").values(simulated=True))
    first, second, careless = people
    expect(first.get_by_role("heading", name=NAME)).to_be_visible()
    expect(first.get_by_text("<u>Catalogue</u> words")).to_be_visible()
    assert_accessible(first)
    for page in people:
        press(page, "Start")
        expect(page.get_by_text("Practice", exact=True)).to_be_visible()
        page.locator(f"#say-{'uncertain' if page is careless else truth(tasks[known[1]])}").click()
        verdict = "Not quite." if page is careless else "Right!"
        expect(page.locator("#feedback")).to_contain_text(
            f"{verdict} The answer is {truth(tasks[known[1]])}. <u>Practice</u>"
        )
        if page is careless:
            assert_accessible(page)
        press(page, "Continue")

    first.get_by_text("Ask about this clip").click()
    first.get_by_label("Your question").fill("Is <b>this</b> one?")
    press(first, "Send to the lead")
    expect(first.get_by_text("Sent.")).to_be_visible()
    assert_accessible(first)
    assert set(answer_clips(first, tasks, truth, [known[1]])) == tasks.keys() - {known[0]}
    answer_clips(careless, tasks, lambda task: "uncertain", [known[1]])
    press(second, "Grid")
    expect(second.locator(".tile")).to_have_count(6)
    for tile in second.locator(".tile").all():
        if truth(tasks[tile.locator("img").get_attribute("src").split("/")[3]]) == "yes":
            tile.locator(".picture").click()
    assert_accessible(second)
    press(second, "The rest are no")
    expect(second.get_by_text("No tasks are waiting")).to_be_visible()

    lead.goto(f"{home}/messages")
    expect(lead.get_by_text("Is <b>this</b> one?")).to_be_visible()
    lead.get_by_label("Reply to Annotator 1").fill("Trust your ears.")
    assert_accessible(lead)
    press(lead, "Reply")
    for tab in ("Agreement", "Settings", "Progress"):
        lead.get_by_role("link", name=tab, exact=True).click()
        expect(lead.get_by_role("link", name=tab, exact=True)).to_have_attribute("aria-current", "page")
        assert_accessible(lead)
    expect(lead.get_by_text("8 of 8 tasks done")).to_be_visible()
    expect(lead.get_by_role("row", name="Annotator 3")).to_contain_text(
        "7 0 of 1 0 of 1", use_inner_text=True
    )
    lead.get_by_text("Finish and report back").click()
    press(lead, "Finish the campaign")
    expect(lead.get_by_text("Finished.")).to_be_visible()

    first.goto("/review")
    first.get_by_role("link", name="Read the report").click()
    for text in (
        "beep: 4 clips with a call",
        "you got 1 of 1 right.",
        "Trust your ears.",
    ):
        expect(first.get_by_text(text)).to_be_visible()
    assert_accessible(first)
    with server.study.read() as session:
        merged = {one.task_id: (one.verdict, one.votes, one.is_simulated) for one in consensus(session)}
    assert merged == {
        key: (truth(task), 1 if key in known else 3, key not in known) for key, task in tasks.items()
    }
