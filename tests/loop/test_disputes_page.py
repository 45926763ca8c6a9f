from playwright.sync_api import expect

from listenpost_server.agreement.consensus import consensus
from tests.loop.browsing import assert_accessible, log_in
from tests.server.panels import Panel, box


def test_a_lead_hears_and_settles_a_box_and_excludes_someone_on_a_phone(server, new_page):
    panel = Panel(server.study, 2, way="boxes", panel_size=2)
    for name, boxes in {"Annotator 1": [box(0.8, 1.1)], "Annotator 2": []}.items():
        panel.draw(name, 0, *boxes)
        panel.draw(name, 1, box(0.8, 1.1))
    page = log_in(new_page("phone"))
    page.goto(f"/campaigns/{panel.id}/agreement")
    assert_accessible(page)

    page.get_by_role("link", name="Settle disputes").click()
    expect(page.locator(".dispute .box")).to_be_visible()
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".cursor")).to_be_visible()
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("Settled as yes.")).to_be_visible()
    assert_accessible(page)
    with server.study.read() as session:
        assert [(x.verdict, x.decided_by) for x in consensus(session)] == [("yes", "lead"), ("yes", "panel")]

    page.get_by_role("link", name="Back to agreement").click()
    page.get_by_text("Exclude…").last.click()
    page.get_by_role("button", name="Exclude Annotator 2").click()
    page.get_by_role("button", name="Include Annotator 2 again").click()
    expect(page.get_by_text("Exclude…")).to_have_count(2)
