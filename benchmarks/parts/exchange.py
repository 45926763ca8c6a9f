"""Labels imported into a study, and exported from it."""

import secrets

from benchmarks.parts.hosting import hosted
from benchmarks.parts.labels import A_RECORDING, TARGETS, write
from listenpost_proto.base import derive_id
from listenpost_proto.records import Recording
from listenpost_server.jobs.tables import Job
from listenpost_server.results.recordings import store_recording
from tests.server.messages import rows, run_next_job


def run(bench):
    with hosted(bench.folder) as (study, client):
        exchange(bench, study, client, bench.size(1500))


def exchange(bench, study, client, count):
    """The recordings have no audio. The part `archive` imports labels whose clips must be cut."""
    with study.write() as session:
        for n in range(count // A_RECORDING):
            store_recording(
                session, Recording(id=derive_id(n), name=f"{n:06}.wav", duration_s=600, sample_rate=48000)
            )
    source = write(bench.folder / "raven.txt", "raven", count)
    with bench.step("Import labels: upload and preview", "pages", count, "rows"):
        page = preview(study, client, source)
    with bench.step("Import labels: store", "pages", count, "rows"):
        client.post(page, data={"take": list(range(TARGETS)), "is_reviewed": "on"})
        run_next_job(study)
    for whose in ("each", "consensus"):
        with bench.step(f"Export labels: {whose}", "HTTP", count, "rows"):
            assert client.get("/labels/export", params={"labels": whose}).content.count(b"\n") > count


def preview(study, client, path):
    """Returns the import's page. A large file is read by a job."""
    key = secrets.token_hex(16)
    client.put(f"/api/uploads/{key}/labels/{path.name}", content=path.read_bytes())
    page = client.post(f"/api/imports/{key}").json()["page"]
    if rows(study, Job, Job.state == "queued"):
        run_next_job(study)
    client.get(page)
    return page
