import io
import mimetypes

import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

from listenpost_proto.base import derive_id
from listenpost_proto.card import FrontEnd
from listenpost_server.agreement.consensus import consensus
from listenpost_server.review.answers import Answer, is_right
from listenpost_server.review.media import speeds_for, view_of
from listenpost_server.review.tables import LabelRow, ReviewedSpanRow, Task
from listenpost_server.review.views import front_end_of
from listenpost_server.web.app import create_app
from tests.server.campaigning import answer, make_campaign, next_tasks, send_clips, sqlite_only
from tests.server.messages import clip, rows, send

BOX = {"target": "beep", "start": 0.8, "end": 1.1, "low_hz": 1900, "high_hz": 2100}


def test_a_frame_is_asked_about_once_whatever_led_to_it(study):
    send(study, clip(), clip(detector=derive_id("other")), clip(reason="audit", audit_pool=derive_id("pool")))
    assert len(rows(study, Task)) == 1


def test_a_change_of_mind_supersedes_and_a_resent_answer_adds_nothing(study, client_of):
    send(study, clip())
    client = client_of("annotator")
    task = next_tasks(client)[0]
    for fields in (
        {"verdict": "yes"},
        {"verdict": "yes"},
        {"verdict": "no", "other_species": "Wren", "note": "Far"},
    ):
        answer(client, task, **fields)
    first, second = rows(study, LabelRow)
    assert (first.verdict, second.verdict, second.supersedes_id) == ("yes", "no", first.id)
    assert (second.author_id, second.origin, second.start, second.end) == (client.person.id, "person", 5, 6)
    assert (second.other_species, second.note, second.campaign_id) == ("Wren", "Far", "devices")
    assert len(rows(study, ReviewedSpanRow)) == 1


def test_boxes_that_are_moved_or_taken_away_are_superseded_and_the_stretch_counts_as_reviewed(
    study, client_of
):
    lead = client_of("lead")
    send(study, clip(start=5))
    [task] = next_tasks(lead, make_campaign(study, lead, way="boxes", targets="beep\nboop"))
    kept, moved = BOX | {"target": "boop", "verdict": "uncertain"}, BOX | {"start": 0.9, "end": 1.5}
    for boxes in ([BOX, kept, BOX], [kept], [kept, moved], [moved, kept]):
        answer(lead, task, boxes=boxes)
    assert len(rows(study, LabelRow)) == 4
    assert [(span.target, span.start, span.end) for span in rows(study, ReviewedSpanRow)] == [
        ("beep", 5, 6),
        ("boop", 5, 6),
    ]
    with study.read() as session:
        standing = [(x.target, x.start, x.end, x.verdict) for one in consensus(session) for x in one.labels]
    assert standing == [("beep", 5.4, 6, "yes"), ("boop", 5.3, 5.6, "uncertain")]


@sqlite_only
def test_an_answer_that_does_not_fit_its_task_is_refused(study, client_of):
    lead = client_of("lead")
    send_clips(study, 1)
    [stretch], [one] = next_tasks(lead, make_campaign(study, lead, way="boxes")), next_tasks(lead, "devices")
    for task, said, message in [
        (one, {}, "takes a verdict"),
        (one, {"verdict": "maybe"}, "verdict"),
        (one, {"verdict": "yes", "boxes": []}, "takes a verdict"),
        (one, {"verdict": "yes", "other_species": "Wren"}, "goes with the verdict no"),
        (one, {"verdict": "no", "note": "a\0"}, "note"),
        (stretch, {"verdict": "yes"}, "takes a list of boxes"),
        (stretch, {"boxes": [BOX | {"target": "wren"}]}, "not one of this campaign's targets"),
        (stretch, {"boxes": [BOX | {"start": 0.2}]}, "between the lines"),
        (stretch, {"boxes": [BOX | {"end": 0.7}]}, "a length and a height"),
        (stretch, {"boxes": [BOX] * 301}, "at most 300"),
    ]:
        assert message in lead.post(f"/api/tasks/{task['id']}/answer", json=said).json()["detail"]
    assert rows(study, LabelRow) == []


@sqlite_only
def test_an_annotator_reaches_only_their_own_tasks_and_answers_only_as_themselves(study, client_of):
    send_clips(study, 1)
    owner, other = client_of("annotator"), client_of("annotator")
    [task] = next_tasks(owner)
    path, said = f"/api/tasks/{task['id']}/answer", {"verdict": "yes"}
    tries = other.get(task["picture"]), other.get(task["audio"]), other.post(path, json=said)
    assert [one.status_code for one in tries] == [404] * 3
    assert owner.post(f"{path}?by={other.person.id}", json=said).status_code == 401
    assert rows(study, LabelRow) == []


@pytest.mark.parametrize(
    ("said", "right"),
    [
        ([BOX | {"start": 0.9, "end": 1.3}], True),
        ([BOX | {"verdict": "uncertain"}, BOX | {"start": 3, "end": 4}], True),
        ([BOX, BOX | {"start": 6, "end": 7, "verdict": "uncertain"}], True),
        ([], False),
        ([BOX, BOX], False),
        ([BOX | {"target": "boop"}], False),
    ],
)
def test_boxes_are_right_if_they_find_each_sure_call_and_nothing_else(said, right):
    known = Answer(boxes=[BOX, BOX | {"start": 3, "end": 4, "verdict": "uncertain"}])
    assert is_right(Answer(boxes=said), known) == right


@sqlite_only
@pytest.mark.parametrize("band", [{}, {"low_hz": 500, "high_hz": 7000}])
def test_the_call_is_drawn_at_the_time_and_frequency_that_axes_and_boxes_give(study, client_of, band):
    send(study, clip(hz=3000))
    lead = client_of("lead")
    [task] = next_tasks(lead, make_campaign(study, lead, way="boxes", **band))
    pixels = np.array(Image.open(io.BytesIO(lead.get(task["picture"]).content)))
    row, column = (np.median(places) + 0.5 for places in np.nonzero(pixels > 240))
    height = 1 - row / pixels.shape[0]
    assert column / pixels.shape[1] * task["seconds"] == pytest.approx(0.95, abs=0.02)
    assert height == pytest.approx(dict(task["frequencies"])[3000], abs=0.005)
    assert np.interp(height, np.linspace(0, 1, len(task["scale"])), task["scale"]) == pytest.approx(
        3000, rel=0.01
    )


@pytest.mark.parametrize(("high_hz", "speed"), [(30, 32), (100, 8), (450, 2), (10_000, 1), (120_000, 0.1)])
def test_whales_and_bats_are_shifted_into_hearing(high_hz, speed):
    first, offered = speeds_for(FrontEnd(frame_s=1, low_hz=high_hz / 5, high_hz=high_hz, window_s=0.1), 2)
    assert first == speed
    assert {speed, speed / 2, 0.25, 1, 4} <= set(offered)


@pytest.mark.parametrize(("made_for_s", "seconds"), [(0.05, 630), (3, 60), (600, 0.2), (3, 3)])
def test_a_task_of_any_length_gets_a_picture_of_a_usable_width_in_the_campaigns_band(made_for_s, seconds):
    view = view_of(made_for_s, (500, 4000), None, is_long=False)
    shown = front_end_of(view.model_dump(), None, seconds)
    assert (shown.low_hz, shown.high_hz) == (500, 4000)
    assert 200 < seconds / shown.column_s < 2000
    assert (shown == view) == (made_for_s == seconds)


@sqlite_only
def test_scripts_are_served_as_such_whatever_the_system_calls_them(study, monkeypatch):
    # As in the registry of many a Windows machine.
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    page = TestClient(create_app(study)).get("/static/review.js")
    assert page.headers["content-type"].startswith("text/javascript")
