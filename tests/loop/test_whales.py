"""The whole loop on real hydrophone audio, with real processes, broker and browser."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from sklearn.metrics import average_precision_score

from listenpost_proto.base import sha256
from listenpost_proto.spans import overlap
from listenpost_server.results.tables import ClipRow, RecordingRow, Run
from listenpost_server.review.tables import Task
from listenpost_server.training.gate import figures_of
from listenpost_server.training.tables import ComparisonRow, DetectorRow
from tests.support import listenpost, wait_until

FRAME_S = 3
UNCERTAIN_CLIPS = 100


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_labels(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def share_of_call(published, name, start):
    """The largest share of any published call that lies in the frame."""
    calls = [(float(row["start"]), float(row["end"])) for row in published if row["file"] == name]
    return max((overlap(call, (start, start + FRAME_S)) / (call[1] - call[0]) for call in calls), default=0)


def upload(page, side, **files):
    page.goto("/detectors")
    page.locator("details:has(#upload)").evaluate("details => details.open = true")
    for kind, paths in files.items():
        page.locator(f"[name={kind}]").set_input_files(paths)
    page.locator("[name=side]").select_option(side)
    page.get_by_role("button", name="Upload").click()


# Jobs yield to other work, so retraining is slow beside other tests.
@pytest.mark.timeout(800)
@pytest.mark.thorough
def test_answers_in_the_browser_put_a_better_detector_on_the_device(shared_data, server, page, tmp_path):
    whales = shared_data / "whale-continuous"
    published = read(whales / "annotations.csv")
    first_day, unseen_day = (sorted(whales.glob(f"audio/NOPP6_EST_{day}_*")) for day in (20090328, 20090401))

    # All that the first detector gets: the first ten calls, and the audio up to the eleventh.
    calls = sorted(
        (row for row in published if row["file"] == first_day[0].name), key=lambda r: float(r["start"])
    )
    samples, rate = soundfile.read(first_day[0], dtype="int16")
    excerpt = tmp_path / first_day[0].name
    soundfile.write(excerpt, samples[: int(float(calls[10]["start"]) * rate)], rate)
    labels, first = write_labels(tmp_path / "ten.csv", calls[:10]), tmp_path / "first.onnx"
    options = ("--recipe", "quick", "--frame", FRAME_S, "--band", "40-450")
    trained = listenpost("train", "--audio", excerpt, "--labels", labels, "-o", first, *options)
    assert trained.returncode == 0, trained.stderr

    upload(page, "train", detector=first, labels=labels, audio=excerpt)
    expect(page.get_by_text("Stored 1 recording(s) with 10 label(s)")).to_be_visible()
    page.get_by_role("button", name="Release").click()
    of_unseen_day = [row for row in published if "20090401" in row["file"]]
    upload(page, "test", labels=write_labels(tmp_path / "test.csv", of_unseen_day), audio=unseen_day)
    expect(page.get_by_text("Stored 2 recording(s) with 20 label(s)")).to_be_visible()

    page.goto("/devices/settings")
    page.get_by_label("Wait for more recordings").fill("0")
    page.get_by_label("Uncertain clips a day").fill(str(UNCERTAIN_CLIPS))
    page.get_by_label("Best detections a day").fill("100")
    # Audit clips are random, and this run should be the same each time.
    page.get_by_label("Audit clips a day").fill("0")
    page.get_by_role("button", name="Save and release").click()

    agent = server.add_agent("buoy")
    for path in first_day:
        shutil.copy(path, agent.watched)
    pid = agent.start().process.pid
    wait_until(lambda: server.count(ClipRow, ClipRow.reason == "uncertain") == UNCERTAIN_CLIPS, 180)
    wait_until(lambda: agent.metric("outbox_messages") == 0)
    assert server.count(Run) == 3

    page.goto("/review")
    names = {row.id: row.name for row in server.rows(RecordingRow)}
    waiting = {task.id: task for task in server.rows(Task)}
    assert len(waiting) > 60
    while waiting:
        shown = page.wait_for_function("ids => ids.find(id => id == task.dataset.id)", arg=list(waiting))
        task = waiting.pop(shown.json_value())
        share = share_of_call(published, names[task.recording_id], task.start)
        page.keyboard.press("y" if share >= 0.5 else "u" if share else "n")
    expect(page.get_by_role("heading", name="No tasks are waiting")).to_be_visible()
    page.get_by_role("link", name="Detectors").click()
    assert server.count(Task, Task.is_open) == 0

    page.get_by_role("button", name="Retrain on all labels").click()
    expect(page.get_by_text("Trained detector 2")).to_be_visible(timeout=650_000)
    figures = figures_of(server.rows(ComparisonRow)[-1])["upcall"]
    print(figures)
    if figures.verdict != "better":
        # Twenty calls give a wide interval, and then the lead decides.
        assert figures.verdict == "no clear difference"
        page.locator("#detector-2").get_by_role("checkbox").check()
    page.locator("#detector-2").get_by_role("button", name="Release").click()

    candidate = server.rows(DetectorRow)[1]
    wait_until(lambda: f"detector {candidate.id}" in agent.log)
    for path in unseen_day:
        shutil.copy(path, agent.watched)
    wait_until(lambda: server.count(Run, Run.detector_id == candidate.id) == 2)
    assert (agent.process.pid, agent.process.poll()) == (pid, None)
    unseen = {row.id for row in server.rows(RecordingRow, RecordingRow.name.contains("20090401"))}
    assert not unseen & set(candidate.card.training.recordings)

    # Judge the very file that the device runs, by other code than the server's.
    on_device = next(
        path
        for path in agent.data.rglob("*")
        if path.is_file() and sha256(path.read_bytes()) == candidate.sha256
    )
    precisions = []
    for model in (first, on_device):
        scores = tmp_path / f"{model.stem}.csv"
        listenpost(
            "scan", *unseen_day, "--model", model, "-o", tmp_path / f"{model.stem}-scan", "--scores", scores
        )
        rows = read(scores)
        truth = [share_of_call(published, Path(row["file"]).name, float(row["start"])) >= 0.2 for row in rows]
        precisions.append(average_precision_score(truth, [float(row["score"]) for row in rows]))
    np.testing.assert_allclose([figures.current, figures.candidate], precisions, atol=1e-3)
    assert precisions[1] > precisions[0]
