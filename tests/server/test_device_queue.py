"""The order and the length of the queue of detectors' clips."""

import numpy as np

from listenpost_edge.pipeline.detector import Detector
from listenpost_proto.base import derive_id
from listenpost_server.results.tables import ClipRow
from listenpost_server.review import bounding
from listenpost_server.review.tables import Campaign, Task
from listenpost_server.review.tasks import CHOSEN_BY_DETECTOR, priority_of
from listenpost_server.training.detectors import add_detector, add_verifier
from listenpost_server.training.second_opinions import Verifying
from tests.server.messages import clip, rows, send
from tests.support import tone_detector


def queue_of(study, *conditions):
    return [task.start for task in sorted(rows(study, Task, *conditions), key=lambda task: task.priority)]


def test_the_queue_puts_first_what_teaches_most_and_drops_the_rest(study, client_of, monkeypatch):
    lead, verifier = client_of("lead"), tone_detector(is_verifier=True)
    detector = add_detector(study, tone_detector(verifier=Detector(verifier).id), "d")
    lead.post(f"/detectors/{detector.id}/release")
    send(
        study,
        clip(start=1.0, score=0.98, reason="best"),
        clip(start=3.0, score=0.95, reason="best", call=False),
        clip(start=5.0, score=0.25),
        clip(start=7.0, score=0.55),
        clip(start=9.0, score=0.99, reason="requested"),
    )
    assert queue_of(study) == [9, 7, 5, 3, 1]

    monkeypatch.setitem(bounding.MOST_WAITING, CHOSEN_BY_DETECTOR, 2)
    assert (bounding.trim_device_tasks(study), queue_of(study)) == (2, [9, 7, 5])
    # The verifier is sure that the detector is wrong at 3 s and at 5 s, and right at 1 s.
    add_verifier(study, verifier, "v")
    assert Verifying(study).step() == 5
    assert queue_of(study) == [9, 3, 5, 7]
    given = lead.post("/api/tasks/next", json={"count": 2}).json()["tasks"]
    assert [rows(study, Task, Task.id == one["id"])[0].start for one in given] == [9, 3]

    monkeypatch.setitem(bounding.MOST_WAITING, CHOSEN_BY_DETECTOR, 0)
    bounding.trim_device_tasks(study)
    assert queue_of(study) == [9, 3]
    assert [(one.task_count, one.open_count) for one in rows(study, Campaign)] == [(2, 2)]


def test_audit_tasks_have_room_of_their_own_and_no_verifier_moves_them(study, monkeypatch):
    audits = [clip(start=start, reason="audit", audit_pool=derive_id("pool")) for start in range(1, 9)]
    send(study, *audits, clip(start=20.0))
    before = {task.id: task.priority for task in rows(study, Task, Task.start < 20)}
    clips = rows(study, ClipRow, ClipRow.reason == "audit")
    with study.write() as session:
        bounding.reorder_tasks(session, clips, {one.id: 1.0 for one in clips})
    assert {task.id: task.priority for task in rows(study, Task, Task.start < 20)} == before
    monkeypatch.setattr(bounding, "MOST_WAITING", {CHOSEN_BY_DETECTOR: 0, ("audit",): 6})
    assert bounding.trim_device_tasks(study) == 3
    assert len(queue_of(study, Task.start < 20)) == 6


def test_an_audit_tasks_place_tells_nothing_of_its_score():
    scores = np.linspace(0, 1, 5000)
    places = [priority_of(ClipRow(reason="audit", score=score), 1 - score) for score in scores]
    assert len(set(places)) > 40
    assert max(abs(np.corrcoef(x, places)[0, 1]) for x in (scores, abs(scores - 0.5))) < 0.08
