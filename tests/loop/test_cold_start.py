"""From no detector to a released one: in a real browser, and with a real agent that samples."""

import csv
import shutil

import soundfile
from playwright.sync_api import expect

from listenpost_models.defaults import make_detector_front_end
from listenpost_server.explore.tables import Exploration
from listenpost_server.fleet.tables import Release
from listenpost_server.results.tables import ClipRow, DetectionRow, RecordingRow
from listenpost_server.results.tallies.tables import EffortTally
from listenpost_server.results.tallies.upkeep import catch_up
from listenpost_server.review.tables import LabelRow, Task
from listenpost_server.training.tables import DetectorRow
from tests.loop.browsing import assert_accessible, drag
from tests.models.planted import BAND, holds, write_soundscape
from tests.support import wait_until

SEARCHED = "NOPP6_EST_20090328_000000.flac", "NOPP6_EST_20090328_001500.flac"
OTHER_DAY = "NOPP6_EST_20090401_001500.flac"


def clip_of(server, picture):
    return server.rows(ClipRow, ClipRow.id == picture.split("/")[-2])[0]


def test_a_folder_and_one_example_lead_to_a_released_detector_with_no_command(
    server, page, shared_data, tmp_path
):
    """The test stands in for the ecologist, and answers from the published boxes."""
    source, folder = shared_data / "whale-continuous", tmp_path / "cards"
    with (source / "annotations.csv").open() as file:
        boxes = [(row["file"], float(row["start"]), float(row["end"])) for row in csv.DictReader(file)]
    folder.mkdir()
    for name in SEARCHED:
        shutil.copy(source / "audio" / name, folder)
    start, end = next(span for name, *span in boxes if name == OTHER_DAY)
    samples, rate = soundfile.read(
        source / "audio" / OTHER_DAY, start=round(start * 2000) - 8000, frames=20_000
    )
    soundfile.write(tmp_path / "example.wav", samples, rate)

    page.get_by_role("link", name="Improve", exact=True).click()
    page.get_by_role("link", name="Add an archive").click()
    page.get_by_label("Folder, on the machine").fill(str(folder))
    page.get_by_role("button", name="Add and scan").click()
    page.get_by_role("link", name="Explore its sounds").click(timeout=120_000)
    page.get_by_label("Name of the sound").fill("upcall")
    page.get_by_label("File with the call").set_input_files(tmp_path / "example.wav")
    page.get_by_role("button", name="Upload the example").click()

    expect(page.locator("#stage img")).to_have_js_property("naturalHeight", 160)
    left, top, width, height = page.locator("#stage .picture").bounding_box().values()
    drag(
        page,
        (left + 0.4 * width, top + 0.9 * height),
        (left + (4 + end - start) / 10 * width, top + 0.68 * height),
    )
    assert_accessible(page)
    page.get_by_role("button", name="Search for its like").click()

    def is_call(picture):
        clip = clip_of(server, picture.get_attribute("src"))
        name = server.rows(RecordingRow, RecordingRow.id == clip.recording_id)[0].name
        overlaps = (min(b, clip.frame_end) - max(a, clip.frame_start) for x, a, b in boxes if x == name)
        return any(overlap > 0.3 for overlap in overlaps)

    onward, ready = page.get_by_role("link", name="Go on to training"), page.locator("#task[aria-busy=false]")
    expect(ready).to_be_visible(timeout=120_000)
    assert_accessible(page)
    while not onward.is_visible():
        answers = server.count(LabelRow) + page.locator(".tile").count()
        assert answers < 40
        for tile in page.locator(".tile").all():
            if is_call(tile.locator("img")):
                tile.locator(".picture").click()
        page.keyboard.press("Shift+N")
        wait_until(lambda answers=answers: server.count(LabelRow) == answers)
        expect(ready).to_be_visible(timeout=120_000)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".tile[data-verdict='']")).to_have_count(0)
    onward.click()

    page.get_by_text("Settings", exact=True).click()
    page.get_by_label("Training steps").fill("30")
    page.get_by_label("Random audio, in frames").fill("60")
    page.get_by_role("button", name="Save settings").click()
    page.get_by_role("button", name="Train the first detector").click()
    page.get_by_role("button", name="Release detector 1").click(timeout=400_000)
    expect(page.get_by_text("Detector 1 is released")).to_be_visible()

    (detector,), (exploration,) = server.rows(DetectorRow), server.rows(Exploration)
    assert server.rows(Release)[-1].detector_id == detector.id
    view = exploration.view
    assert detector.card.target_names == ["upcall"]
    assert detector.card.front_end == make_detector_front_end(view.frame_s, (view.low_hz, view.high_hz))
    assert detector.card.targets[0].calls >= 10


def test_a_device_with_no_detector_samples_clips_that_can_be_explored(server):
    agent, calls, admin = server.add_agent(), [6.2, 18.2, 30.2, 42.2], server.admin
    write_soundscape(agent.watched / "MOTH_20240501_060000.wav", 50, calls)
    assert "Sample sounds" in admin.get("/explore").text
    for _ in range(2):
        admin.post("/explore/sampler", data={"low_hz": BAND[0], "high_hz": BAND[1]}).raise_for_status()
    assert server.count(Release) == 1
    admin.post(
        "/devices/settings", data={"day_closes_after_s": 0, "withhold_speech": True}
    ).raise_for_status()
    agent.start()
    wait_until(lambda: server.count(ClipRow) >= 6 and agent.metric("outbox_messages") == 0, 180)
    # Nothing was listened for, so there is no effort that could pass for absence.
    catch_up(server.study)
    assert server.count(Task) == server.count(DetectionRow) == server.count(EffortTally) == 0

    def post(path, **body):
        return admin.post(f"/api/explore{path}", json=body).raise_for_status().json()

    # Its clip is among the most striking. The second call is sent only if the random audit draws it.
    boxed = calls[-1]
    shown = post("/stretch", recording=server.rows(ClipRow)[0].recording_id, start=boxed - 1)
    at = boxed - shown["start"]
    assert 0 <= at < shown["clip"]["seconds"]
    box = {"target": "sweep", "start": at, "end": at + 0.4, "low_hz": 1200, "high_hz": 2200}
    post("", target="sweep", clip=shown["clip"]["id"], box=box)
    found = [clip_of(server, tile["picture"]) for tile in post("/1/grid", count=2)["tiles"]]
    assert [holds(calls, clip.frame_start, clip.frame_end) for clip in found] == [True, True]
    (label,) = server.rows(LabelRow)
    assert holds([boxed], label.start, label.end)
