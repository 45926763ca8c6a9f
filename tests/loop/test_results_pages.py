"""From a folder of recordings to a detection history, in a real browser against a real server."""

from playwright.sync_api import expect

from listenpost_server.review.tables import Task
from listenpost_server.training.detectors import add_detector
from tests.support import beeps, tone_detector, wait_until, write_audio


def test_a_folder_becomes_results_and_a_confirmed_presence(server, page, tmp_path):
    write_audio(tmp_path / "card" / "MOTH_20240501_060000.wav", beeps(10, at=[2.1, 7.1]))
    (tmp_path / "card" / "flat battery.wav").touch()
    (tmp_path / "sites.csv").write_text(
        "recorder,site,latitude,longitude,zone\nMOTH,Ridge,-27.4,152.9,UTC+10\n"
    )
    add_detector(server.study, tone_detector(), "tones")

    page.goto("/archives")
    page.get_by_label("Folder, on").fill(str(tmp_path / "card"))
    page.locator("[type=file]").set_input_files(tmp_path / "sites.csv")
    page.get_by_text("How many clips").click()
    for quota in page.locator("[type=number]").all():
        quota.fill("0")
    page.get_by_role("button", name="Add and scan").click()
    expect(page.get_by_text("it has no bytes")).to_be_visible()

    page.get_by_role("link", name="See the detections").click()
    page.get_by_role("button", name="Ask the archive").last.click()
    expect(page.get_by_role("img", name="Play the clip")).to_have_count(1)
    page.get_by_role("link", name="Activity").click()
    expect(page.get_by_text("Sunrise 06:1")).to_be_visible()

    page.get_by_role("link", name="Presence").click()
    page.get_by_role("button", name="Start").click()
    wait_until(lambda: server.rows(Task, Task.campaign_id != "devices"))
    (task,) = server.rows(Task, Task.campaign_id != "devices")
    server.admin.post(f"/api/tasks/{task.id}/answer", json={"verdict": "yes"}).raise_for_status()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as detection histories").click()
    assert download.value.path().read_text() == "site,y.2024-05-01,hours.2024-05-01\nRidge,1,0.002778\n"

    page.set_viewport_size({"width": 360, "height": 700})
    for path in (
        "/archives",
        "/archives/1",
        "/detections",
        "/activity",
        "/sites",
        "/sites/1",
        "/presence",
        "/exports",
    ):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
