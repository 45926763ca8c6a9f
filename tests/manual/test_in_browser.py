"""The tutorial's steps in a real browser, with short trainings. It leaves its pictures in `tmp_path`."""

import csv
import io
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from listenpost.demo.practice import write_practice
from listenpost_server.results.tables import ClipRow, RecordingRow
from listenpost_server.review.tables import LabelRow, Task
from tests.loop.browsing import assert_accessible, drag, join, open_page
from tests.manual.pages import DOCS, table
from tests.stack import Server
from tests.support import missing, wait_until

PATIENCE_MS = 400_000
# The one departure from the tutorial, which leaves the recipe its own number.
STEPS = "150"
# Where the call lies in the picture of example.wav, as shares of its width and height.
BOX = (0.15, 0.24), (0.335, 0.58)


class Reader:
    """Follows the tutorial, and answers from the known truth."""

    def __init__(self, server, page, folder):
        self.server, self.page, self.folder = server, page, folder
        with (folder / "truth.csv").open() as file:
            self.calls = [
                (row["file"], float(row["start"]), float(row["end"])) for row in csv.DictReader(file)
            ]

    def press(self, name):
        main = self.page.get_by_role("main")
        main.get_by_role("button", name=name).or_(main.get_by_role("link", name=name, exact=True)).click()

    def picture(self, name):
        assert_accessible(self.page)
        self.page.get_by_role("main").screenshot(path=self.folder.parent / f"tutorial-{name}.png")

    def holds_call(self, recording, start, end):
        name = self.server.rows(RecordingRow, RecordingRow.id == recording)[0].name
        return any(min(end, b) - max(start, a) > 0.3 for file, a, b in self.calls if name.endswith(file))

    def mark_grid(self):
        expect(self.page.locator("#task[aria-busy=false]")).to_be_visible(timeout=PATIENCE_MS)
        for tile in self.page.locator(".tile").all():
            address = tile.locator("img").get_attribute("src")
            (clip,) = self.server.rows(ClipRow, ClipRow.id == address.split("/")[-2])
            if self.holds_call(clip.recording_id, clip.frame_start, clip.frame_end):
                tile.locator(".picture").click()

    def answer_all(self):
        answered = ""
        while True:
            shown = self.page.locator(f"#task:not([data-id='{answered}']):visible, #finished:visible")
            if not (answered := shown.get_attribute("data-id")):
                return
            (task,) = self.server.rows(Task, Task.id == answered)
            self.page.keyboard.press("y" if self.holds_call(task.recording_id, task.start, task.end) else "n")


@pytest.fixture
def reader(tmp_path):
    write_practice(tmp_path / "practice")
    chromium, faults = shutil.which("chromium") or missing("Chromium"), []
    with Server(tmp_path) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = open_page(browser, server, faults, viewport={"width": 1100, "height": 700})
        page.set_default_timeout(PATIENCE_MS)
        yield Reader(server, join(page, server.admin_link, "Reader"), tmp_path / "practice")
    assert faults == []


@pytest.mark.thorough
@pytest.mark.timeout(1800)
def test_the_tutorial_leads_from_the_practice_cards_to_the_true_table(reader):
    page, press, server = reader.page, reader.press, reader.server
    press("Add recordings")
    page.get_by_label("Folder, on the machine").fill(str(reader.folder / "cards"))
    page.get_by_label("Deployment table").set_input_files(reader.folder / "deployments.csv")
    press("Add and scan")

    press("Explore its sounds")
    page.get_by_label("Name of the sound").fill("whistler")
    page.get_by_label("File with the call").set_input_files(reader.folder / "example.wav")
    press("Upload the example")
    expect(page.locator("#stage img")).to_have_js_property("naturalHeight", 160, timeout=PATIENCE_MS)
    left, top, width, height = page.locator("#stage .picture").bounding_box().values()
    drag(page, *[(left + across * width, top + down * height) for across, down in BOX])
    reader.picture("box")
    press("Search for its like")
    reader.mark_grid()
    while not page.get_by_role("link", name="Go on to training").is_visible():
        reader.picture("grid")
        answers = server.count(LabelRow) + page.locator(".tile").count()
        assert answers < 100
        press("The rest are no" if page.locator(".tile[data-verdict='']").count() else "Next")
        wait_until(lambda answers=answers: server.count(LabelRow) == answers)
        reader.mark_grid()
    press("Go on to training")

    page.get_by_text("Settings", exact=True).click()
    page.get_by_label("Training steps").fill(STEPS)
    press("Save settings")
    press("Train the first detector")
    press("Start round 1")
    press("Label")
    reader.answer_all()
    press("Go on improving")
    press("Retrain")
    press("Scan with detector 2")

    press("confirm presence")
    if page.locator("td.unreviewed").count():
        press("Start")
    while page.locator("td:is(.unreviewed, .in-review, .clip-asked-for)").count():
        if page.locator("td.in-review").count():
            reader.picture("waiting")
            press("Review them")
            reader.answer_all()
            press("See presence")
        page.wait_for_timeout(1000)
        page.reload()
    reader.picture("presence")
    with page.expect_download() as download:
        press("Download as detection histories")
    _, *rows = csv.reader(io.StringIO(download.value.path().read_text()))
    assert [row[:5] for row in rows] == list(table(DOCS / "tutorial.md", "site"))
