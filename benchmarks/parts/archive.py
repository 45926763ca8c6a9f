"""The loop on an archive, from the forms that start its jobs to their end."""

from benchmarks.parts.audio import card, write_labels
from benchmarks.parts.exchange import preview
from benchmarks.parts.hosting import hosted
from listenpost_server.audits.tables import Audit
from listenpost_server.jobs.tables import Job
from listenpost_server.review.tables import Task
from listenpost_server.training.detectors import add_detector
from listenpost_server.training.tables import BatchRow
from tests.server.messages import rows, run_next_job

# A round and a batch need recorder-days on the training side.
WARM_UP = 0.6


def run(bench):
    files, audio = bench.size(10), bench.folder / "audio"
    calls = card(audio, files, seconds=20)
    with hosted(bench.folder) as (study, client):
        detector = add_detector(study, bench.options.detector("default").read_bytes(), "detector.onnx").id

        def step(work):
            return bench.step(work, "pages", files, "files of 20 s")

        def job(path, **form):
            client.post(path, data=form)
            run_jobs(study)

        with step("Archive: scan, 3 clips for every 2 files"):
            quotas = {"uncertain_clips": 2, "best_clips": 1, "audit_clips": 0}
            job("/archives", folder=str(audio), detector=detector, timezone="UTC", **quotas)
        with step("Archive: scan again"):
            job("/archives/1/scan")
        explore(study, client, step)
        with step("Campaign: cut a stretch of 5 s from each"):
            job(
                "/campaigns",
                name="Stretches",
                targets="whistle",
                way="boxes",
                source="random",
                archive=1,
                seconds=5,
                count=files,
            )
        with step("Round: pick 20 frames"):
            client.post("/rounds/settings", data={"round_size": 20})
            job("/rounds/start")
        with step("Audit: draw 50 frames"):
            job("/audits", archive=1, labels=50, scope="all", seed=0)
        with step("Import labels: cut all their audio"):
            page = preview(study, client, write_labels(bench.folder / "labels.csv", calls))
            job(page, take=0, is_reviewed="on")
        with step("Batch: freeze and download"):
            job("/batches", recipe="quick")
            client.get(f"/batches/{rows(study, BatchRow)[0].id}.zip")
        answer_audit(study, client)
        with step("Audit: its figures"):
            client.get("/audits/1")
        with step("Report"):
            job("/reports", detector=detector)


def run_jobs(study):
    while rows(study, Job, Job.state == "queued"):
        run_next_job(study)


def explore(study, client, step):
    with step("Explore: cluster, and the first grid"):
        client.post("/api/explore", json={"target": "whistle", "archive": 1})
        run_jobs(study)
        tiles = client.post("/api/explore/1/grid", json={"count": 12}).json()["tiles"]
    with step("Explore: answers, and the next grid"):
        answers = {tile["id"]: {"verdict": "no" if place else "yes"} for place, tile in enumerate(tiles)}
        client.post("/api/explore/1/answers", json=answers)
        assert client.post("/api/explore/1/grid", json={"count": 12}).json()["tiles"]


def answer_audit(study, client):
    """A simulated annotator, who says yes to every third frame."""
    for audit in rows(study, Audit):
        for place, task in enumerate(rows(study, Task, Task.campaign_id == audit.campaign_id)):
            client.post(f"/api/tasks/{task.id}/answer", json={"verdict": "no" if place % 3 else "yes"})
