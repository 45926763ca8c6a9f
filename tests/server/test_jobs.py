"""Jobs through their page, and with real workers and processes."""

import threading
from contextlib import contextmanager

from listenpost_server.jobs.queue import claim, enqueue, is_held, let_go, requeue, update_running
from listenpost_server.jobs.tables import Job
from listenpost_server.jobs.worker import run_worker
from listenpost_server.results.tables import RecordingRow
from tests.server.messages import rows
from tests.server.test_archives import sqlite_only
from tests.support import beeps, wait_until, write_audio


def add(study, lead, kind, **arguments):
    with study.write() as session:
        return enqueue(session, kind, lead.person, **arguments).id


def test_a_job_shows_its_progress_and_a_cancelled_one_holds_up_its_twin_until_its_process_ends(
    study, client_of
):
    lead = client_of("lead", "Lead")
    add(study, lead, "train", batch="a")
    job = claim(study)
    update_running(study, job, progress=0.25)
    assert lead.get("/api/jobs").json() == {"1": 0.25}
    assert 'value="0.25"' in lead.get("/jobs").text
    assert lead.post("/jobs/1/cancel", data={"back": "//elsewhere"}).status_code == 422
    assert lead.post("/jobs/1/cancel", data={"back": "/rounds"}).headers["location"] == "/rounds"
    assert not is_held(study, job)
    assert not update_running(study, job, state="done")
    assert "Cancelled by Lead." in lead.get("/jobs").text

    twin, other = add(study, lead, "train", batch="a"), add(study, lead, "train", batch="b")
    assert (claim(study).id, claim(study)) == (other, None)
    let_go(study, job, is_to_blame=True)
    assert claim(study).id == twin


def test_scans_take_turns_and_a_worker_cannot_touch_a_job_that_another_has_taken_up(study, client_of):
    lead = client_of("lead")
    add(study, lead, "archive", archive_id=1)
    first = claim(study)
    requeue(study, first)
    second = claim(study)
    assert (second.id, second.attempts) == (first.id, first.attempts)
    let_go(study, first, is_to_blame=True)
    assert is_held(study, second)
    add(study, lead, "archive", archive_id=2)
    assert claim(study) is None


@contextmanager
def workers(study, count):
    stop = threading.Event()
    threads = [threading.Thread(target=run_worker, args=(study, stop)) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


@sqlite_only
def test_a_job_survives_a_restart_and_one_of_two_workers_finishes_it(study, client_of, tmp_path):
    write_audio(tmp_path / "card" / "a.wav", beeps(2))
    client_of("admin").post("/archives", data={"folder": str(tmp_path / "card")})
    with workers(study, 1):
        wait_until(lambda: rows(study, Job)[0].claims)
    assert [(job.state, job.attempts) for job in rows(study, Job)] == [("queued", 0)]
    with workers(study, 2):
        wait_until(lambda: not rows(study, Job)[0].is_active, 180)
    assert [(job.state, job.claims) for job in rows(study, Job)] == [("done", 2)]
    assert len(rows(study, RecordingRow)) == 1
