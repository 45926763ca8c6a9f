"""Explorations through their calls and their job, on real files."""

import shutil

import numpy as np
import pytest
from sqlalchemy import update

from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_models.defaults import make_front_end
from listenpost_server.archives.tables import Archive
from listenpost_server.explore import indexing
from listenpost_server.explore.knowing import sounds_of
from listenpost_server.explore.sampler import make_sampler
from listenpost_server.explore.tables import Exploration, ShownSound
from listenpost_server.jobs import queue
from listenpost_server.results.tables import ClipRow, Group, RecordingRow
from listenpost_server.review.labels import STANDS
from listenpost_server.review.tables import LabelRow, Task
from listenpost_server.training.material import answered_clips
from tests.edge.test_speech import SENTENCES, speak
from tests.models.planted import BAND, RATE, holds, soundscape, write_soundscape
from tests.server.messages import rows, run_next_job
from tests.support import write_audio

CALLS = [6.2, 18.2]
BOX = {"target": "sweep", "start": 6.2, "end": 6.6, "low_hz": 1200, "high_hz": 2200}
sqlite_only = pytest.mark.parametrize("study", ["sqlite"], indirect=True)


@pytest.fixture
def admin(client_of):
    return client_of("admin")


@pytest.fixture
def card(study, admin, tmp_path):
    """An archive of four days, of which the last is held out."""
    # So deep that, once it is gone, no other test's copy is taken for it.
    folder = tmp_path / "disk" / "cards" / "card"
    for day in range(1, 5):
        write_soundscape(folder / f"MOTH_2024050{day}_060000.wav", 24, CALLS, day)
    admin.post("/archives", data={"folder": str(folder)})
    run_next_job(study)
    return folder


def post(client, path="", **body):
    response = client.post(f"/api/explore{path}", json=body)
    assert response.is_success, response.text
    return response.content and response.json()


def recordings(study, side="train"):
    return [row.id for row in rows(study, RecordingRow) if row.group.side == side]


def clip_of(study, tile):
    with study.read() as session:
        return session.get_one(ClipRow, tile["picture"].split("/")[3])


def is_call(study, tile):
    return holds(CALLS, (clip := clip_of(study, tile)).frame_start, clip.frame_end)


def answer(study, client, tiles):
    post(
        client,
        "/1/answers",
        **{str(x["id"]): {"verdict": "yes" if is_call(study, x) else "no"} for x in tiles},
    )


def count_sounds(study):
    with study.read() as session:
        return len(sounds_of(session, 1))


def test_a_boxed_example_leads_to_labels_that_training_can_use(study, admin, card):
    shown = post(admin, "/stretch", recording=recordings(study)[0])
    assert admin.get(shown["clip"]["picture"]).status_code == 200
    post(admin, target="sweep", archive=1, clip=shown["clip"]["id"], box=BOX)
    tiles = post(admin, "/1/grid")["tiles"]
    assert len(tiles) == 4
    answer(study, admin, tiles)
    tiles += post(admin, "/1/grid", count=4)["tiles"]
    assert [is_call(study, tile) for tile in tiles] == [True] * 5 + [False] * 3
    assert admin.get(tiles[0]["audio"]).status_code == 200
    answer(study, admin, tiles)
    answer(study, admin, tiles)
    assert post(admin, "/1/news").items() >= {"calls": 6, "noes": 3, "state": "done"}.items()
    assert [task.is_open for task in rows(study, Task)] == [False] * 9
    with study.read() as session:
        clips = answered_clips(session, "train")
    assert (len(clips), sum(len(clip.labels) for clip in clips)) == (9, 6)

    # A change of mind supersedes, and is what the ranking then learns from.
    post(admin, "/1/answers", **{str(tiles[0]["id"]): {"verdict": "uncertain"}})
    with study.read() as session:
        assert (session.query(LabelRow).count(), session.query(LabelRow).where(STANDS).count()) == (10, 9)
    assert post(admin, "/1/news")["calls"] == 5
    assert not {tile["id"] for tile in tiles} & {tile["id"] for tile in post(admin, "/1/grid")["tiles"]}

    for path in ("/explore", "/explore/1", "/explore/example?archive=1&target=x&find=0501"):
        assert admin.get(path).status_code == 200
    admin.post("/archives/1/remove")
    assert (rows(study, Archive), rows(study, Exploration), len(rows(study, LabelRow))) == ([], [], 10)


@sqlite_only
def test_clusters_can_be_browsed_and_held_out_audio_is_never_shown(study, admin, card):
    post(admin, target="sweep", archive=1, frame_s=1)
    (held_out,), (moved, *_) = recordings(study, "test"), recordings(study)
    with study.read() as session:
        assert set(sounds_of(session, 1)["recording"]) == {one.encode() for one in recordings(study)}
    clusters = post(admin, "/1/clusters")["tiles"]
    assert sum(tile["size"] for tile in clusters) == count_sounds(study)
    likely = next(tile for tile in clusters if is_call(study, tile))
    members = post(admin, "/1/grid", near=likely["id"])["tiles"]
    assert sum(is_call(study, tile) for tile in members) >= 3
    answer(study, admin, members)
    assert post(admin, "/1/clusters")["tiles"][0]["calls"] >= 3

    assert "held out" in admin.post("/api/explore/stretch", json={"recording": held_out}).text
    assert held_out not in admin.get("/explore/example?archive=1").text
    same_day = write_soundscape(card.parent / "MOTH_20240504_070000.wav", 2, seed=8)
    assert (
        "held out"
        in admin.put(f"/api/explore/example?name={same_day.name}", content=same_day.read_bytes()).text
    )
    with study.write() as session:
        session.execute(
            update(Group).filter_by(id=session.get(RecordingRow, moved).group_id).values(side="test")
        )
    tiles = post(admin, "/1/grid")["tiles"]
    assert tiles
    assert moved not in {clip_of(study, tile).recording_id for tile in tiles}


@sqlite_only
def test_an_uploaded_example_is_searched_for_but_never_played_whole(study, admin, card, tmp_path):
    example = write_soundscape(tmp_path / "example.flac", 9, [6.2], seed=7, rate=44100)
    recording = admin.put("/api/explore/example?name=../ex ample.flac", content=example.read_bytes()).json()
    shown = post(admin, "/stretch", **recording)
    assert admin.get(f"/explore/example?archive=1&recording={recording['recording']}").status_code == 200
    too_high = {"target": "sweep", "archive": 1, "clip": shown["clip"]["id"], "box": BOX}
    refused = admin.post("/api/explore", json=too_high | {"box": BOX | {"low_hz": 5000, "high_hz": 6000}})
    assert "where the searched audio ends" in refused.text
    post(admin, **too_high)
    assert [is_call(study, tile) for tile in post(admin, "/1/grid")["tiles"]] == [True] * 4
    (whole,) = (clip for clip in rows(study, ClipRow) if clip.reason == "example")
    assert admin.get(f"/api/clips/{whole.id}/audio.wav").status_code == 404


@sqlite_only
def test_bad_wishes_are_explained_and_leave_nothing(study, admin, card):
    for wish, cause in [
        ({"target": " "}, "Name the sound"),
        ({"high_hz": 5000}, "up to 4000 Hz only"),
        ({"low_hz": 3900}, "low to a higher"),
        ({"frame_s": 500}, "frame must be"),
        ({"archive": None}, "no clips"),
        ({"archive": 2}, "no such thing"),
        ({"box": BOX}, "must be boxed"),
    ]:
        assert cause in admin.post("/api/explore", json={"target": "sweep", "archive": 1} | wish).text
    assert (
        "notes.wav cannot be used" in admin.put("/api/explore/example?name=notes.wav", content=b"words").text
    )
    assert rows(study, Exploration) == []
    post(admin, target="sweep", archive=1)
    assert "not shown" in admin.post("/api/explore/1/answers", json={"5": {"verdict": "yes"}}).text


@sqlite_only
def test_speech_is_neither_shown_nor_stored(study, admin, tmp_path):
    words = speak(SENTENCES[0], "en", RATE)
    samples = soundscape(30, [], 0) / 32768 / 10
    samples[10 * RATE :][: len(words)] += words
    write_audio(tmp_path / "card" / "talk.wav", samples, RATE)
    admin.post("/archives", data={"folder": str(tmp_path / "card")})
    run_next_job(study)
    post(admin, target="sweep", archive=1)
    while tiles := post(admin, "/1/grid")["tiles"]:
        answer(study, admin, tiles)
    stored = [clip for clip in rows(study, ClipRow) if clip.sha256]
    assert stored
    assert not any(clip.start < 10.5 and clip.end > 11.5 for clip in stored)
    assert any(shown.clip_id is None for shown in rows(study, ShownSound))
    assert "speech" in post(admin, "/stretch", recording=recordings(study)[0], start=5)["fault"]


def test_results_come_at_once_and_indexing_resumes_and_follows_new_audio(study, admin, card, monkeypatch):
    for name, value in {
        "FIRST_S": 0,
        "PIECE_FRAMES": 10,
        "_SAVE_EVERY_S": (0, 0),
        "_BYTES_A_FRAME": 2**25,
    }.items():
        monkeypatch.setattr(indexing, name, value)
    post(admin, target="sweep", archive=1, frame_s=1)
    assert post(admin, "/1/grid", count=1)["tiles"]
    assert (count_sounds(study), post(admin, "/1/news")["state"]) == (10, "queued")

    def interrupt(work):
        raise queue.GaveWay

    with monkeypatch.context() as patch, pytest.raises(queue.GaveWay):  # noqa: PT012
        patch.setattr(queue.Work, "give_way", interrupt)
        run_next_job(study)
    assert count_sounds(study) == 20
    admin.post("/explore/1/index")
    run_next_job(study)
    assert (count_sounds(study), rows(study, Exploration)[0].frames) == (3 * 47, 3 * 47)
    assert post(admin, "/1/news").items() >= {"heard_s": 72, "known_s": 72, "state": "done"}.items()

    write_soundscape(card / "MOTH_20240505_060000.wav", 24, CALLS, 5)
    admin.post("/archives/1/scan")
    run_next_job(study)
    assert post(admin, "/1/news")["state"] == "queued"
    run_next_job(study)
    admin.post("/explore/1/index", data={"afresh": "on"})
    run_next_job(study)
    assert (count_sounds(study), rows(study, Exploration)[0].frames) == (4 * 47, 4 * 47)

    shutil.rmtree(card)
    assert "plugged in" in post(admin, "/1/grid")["fault"]
    admin.post("/explore/1/index", data={"afresh": "on"})
    assert "plugged in" in run_next_job(study)


def test_a_sampler_scores_sounds_over_noise_and_never_says_yes():
    sampler = Detector(make_sampler(make_front_end(1.0, BAND)))
    samples = soundscape(4, [2.2], 0)
    samples[round(3.6 * RATE) :] = np.tile([32767, 0, -32767, 0], round(0.1 * RATE))
    scores = score_blocks(sampler, RATE, [samples])[0][:, 0]
    assert scores[2] < 0.05 < scores[4] < scores[6] < 0.5
