import csv

from playwright.sync_api import expect

from tests.support import beeps, wait_until, write_audio


def test_a_lead_imports_a_label_track_and_downloads_it_again(server, page, tmp_path):
    write_audio(tmp_path / "card" / "dawn.wav", beeps(5, at=[1]))
    server.admin.post("/archives", data={"folder": str(tmp_path / "card")}).raise_for_status()
    wait_until(lambda: not server.admin.get("/api/jobs").json())
    (tmp_path / "dawn.txt").write_text("1\t1.3\tWREN\n\\\t1800\t2200\n3\t4\train\n")

    page.goto("/labels")
    page.get_by_label("Label files").set_input_files(tmp_path / "dawn.txt")
    page.get_by_role("button", name="Read the files").click()
    expect(page.get_by_text("Audacity labels")).to_be_visible()
    page.get_by_role("checkbox", name="rain").uncheck()
    page.get_by_label("Name here of WREN").fill("wren")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Stored 1 new label(s) on 1 recording(s).")).to_be_visible()

    page.get_by_role("link", name="Back to labels").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    rows = list(csv.reader(download.value.path().read_text().splitlines()))
    assert [row[:6] for row in rows[1:]] == [
        ["dawn.wav", "1", "1.3", "1800", "2200", "wren"],
        ["dawn.wav", "0", "5", "", "", "wren"],
    ]
