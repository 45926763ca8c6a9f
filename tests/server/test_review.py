import io

import numpy as np
import pytest
import soundfile
from PIL import Image

from listenpost_proto.base import derive_id
from listenpost_proto.card import FrontEnd
from listenpost_server.review.labels import majority
from listenpost_server.review.media import audible_speed
from listenpost_server.review.tables import LabelRow, ReviewedSpanRow, Task
from listenpost_server.review.tasks import answered_tasks
from tests.server.messages import clip, recording, rows, send


def next_tasks(client):
    return client.post("/api/tasks/next").json()["tasks"]


def answer(client, task, verdict):
    assert client.post(f"/api/tasks/{task['id']}/answer", json={"verdict": verdict}).status_code == 204


def test_a_frame_is_asked_about_once_whatever_led_to_it(study):
    send(study, clip(), clip(detector=derive_id("other")), clip(reason="audit", audit_pool=derive_id("pool")))
    assert len(rows(study, Task)) == 1


def test_two_people_are_not_given_the_same_task(study, client_of):
    send(study, *[clip(start=start) for start in range(1, 6)])
    one, other = client_of("annotator"), client_of("annotator")
    first, second = next_tasks(one), next_tasks(other)
    assert len({task["id"] for task in first + second}) == len(first + second) == 5
    answer(one, first[0], "yes")
    assert next_tasks(one) == first[1:]


def test_a_change_of_mind_supersedes_and_a_resent_answer_adds_nothing(study, client_of):
    send(study, clip())
    client = client_of("annotator")
    task = next_tasks(client)[0]
    for verdict in ("yes", "yes", "no"):
        answer(client, task, verdict)
    first, second = rows(study, LabelRow)
    assert (first.verdict, second.verdict, second.supersedes_id) == ("yes", "no", first.id)
    assert (second.author_id, second.origin, second.start, second.end) == (client.person.id, "person", 5, 6)
    assert len(rows(study, ReviewedSpanRow)) == 1
    with study.read() as session:
        assert list(answered_tasks(session).values()) == [("no", False)]


@pytest.mark.parametrize(
    ("votes", "verdict"),
    [("no", "no"), ("yes no", "uncertain"), ("yes yes no", "yes"), ("yes no uncertain", "uncertain")],
)
def test_majority_needs_more_than_half(votes, verdict):
    assert majority(votes.split()) == verdict


def test_an_annotator_learns_nothing_of_score_file_or_reason(study, client_of):
    sent = clip(recording("nest-site.wav"), start=123.5)
    send(study, sent)
    response = client_of("annotator").post("/api/tasks/next")
    for secret in ("nest-site", "0.4321", "123.5", sent.id, sent.recording.id, '"uncertain"'):
        assert secret not in response.text


def test_the_call_is_drawn_at_its_time_and_frequency_and_played_at_its_pitch(study, client_of):
    send(study, clip(hz=2500))
    client = client_of("annotator")
    task = next_tasks(client)[0]
    pixels = np.array(Image.open(io.BytesIO(client.get(f"/api/tasks/{task['id']}/spectrogram.png").content)))
    row, column = (np.median(places) for places in np.nonzero(pixels > 240))
    assert column / pixels.shape[1] * task["seconds"] == pytest.approx(0.95, abs=0.1)
    assert 1 - row / pixels.shape[0] == pytest.approx(dict(task["frequencies"])[2500], abs=0.01)

    audio, rate = soundfile.read(
        io.BytesIO(client.get(f"/api/tasks/{task['id']}/audio.wav?speed=0.5").content)
    )
    assert len(audio) / rate == pytest.approx(4)
    assert np.abs(np.fft.rfft(audio)).argmax() * rate / len(audio) == pytest.approx(1250, abs=2)


@pytest.mark.parametrize(("high_hz", "speed"), [(100, 8), (450, 2), (10_000, 1), (120_000, 0.1)])
def test_whales_and_bats_are_shifted_into_hearing(high_hz, speed):
    assert audible_speed(FrontEnd(frame_s=1, low_hz=high_hz / 5, high_hz=high_hz, window_s=0.1)) == speed
