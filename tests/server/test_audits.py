"""Audits of archives and of devices, and the watch for drift, through their pages and jobs."""

from unittest.mock import patch

import numpy as np
import pytest

from listenpost_edge.recorders.identify import identify
from listenpost_models.audit.files import as_json, read_sample
from listenpost_proto.base import derive_id
from listenpost_proto.errors import ListenpostError
from listenpost_server.audits.drawing import draw_audit
from listenpost_server.audits.drift import open_flags, watch_for_drift
from listenpost_server.audits.tables import AuditUnit, DriftFlag
from listenpost_server.audits.units import answered_units, drawn_units
from listenpost_server.jobs.queue import GaveWay, Work
from listenpost_server.jobs.tables import Job
from listenpost_server.results.tables import DetectionRow, RecordingRow
from listenpost_server.review.tables import Task
from listenpost_server.training.detectors import add_detector
from tests.server.auditing import (
    answer_campaign,
    draw,
    figures,
    from_calls,
    holds_call,
    scan_archive,
    scores_of,
    without_speech_filter,
)
from tests.server.campaigning import campaign_row, next_tasks, post, sqlite_only
from tests.server.messages import clip, recording, report, rows, send
from tests.support import beeps, tone_detector, write_audio

NAMES = [
    f"{recorder}_2024050{day}_060000.wav" for recorder, day in (("RIDGE", 1), ("CREEK", 2), ("CREEK", 3))
]
# The beep at 32.1 s is not a call, and the call at 42.1 s is too faint to be flagged.
CALLS = {name: [(start, start + 0.3) for start in (2.1, 12.1, 42.1)] for name in NAMES}


@pytest.fixture
def admin(client_of, monkeypatch):
    without_speech_filter(monkeypatch)
    return client_of("admin")


@pytest.fixture
def card(tmp_path):
    for seed, name in enumerate(NAMES):
        samples = beeps(60, at=[2.1, 12.1, 32.1], seed=seed)
        samples[42 * 16000 : 43 * 16000] = beeps(1, at=[0.1], level=0.005, seed=seed + 5)
        write_audio(tmp_path / "card" / name, samples)
    return tmp_path / "card"


def test_one_click_audit_of_an_archive(study, admin, client_of, card, tmp_path):
    model = tone_detector(recordings=[identify(card / NAMES[2]).id])
    scan_archive(study, admin, card, add_detector(study, model, "tones"))
    with study.write() as session:
        for row in rows(study, RecordingRow):
            here = session.get(RecordingRow, row.id)
            here.site, here.recorder_type = (
                f"={row.recorder}",
                "AudioMoth" if row.recorder == "RIDGE" else None,
            )
    annotator, viewer = client_of("annotator"), client_of("viewer")
    assert "Draw a sample" in admin.get("/audits").text
    assert post(admin, "/audits", archive=1, labels=60, seed=0) == "/audits/1"
    assert "being drawn" in admin.get("/audits/1").text
    audit = draw(study, admin, archive=1, labels=60, seed=0)
    assert (audit.id, campaign_row(study, audit.campaign_id).task_count) == (1, 60), "two clicks, one audit"
    assert "Figures appear as people answer" in viewer.get("/audits/1").text
    shown = str(next_tasks(annotator, audit.campaign_id))
    assert not any(word in shown for word in ("score", "stratum", "RIDGE", "CREEK"))

    judge = from_calls(CALLS)
    answer_campaign(
        study,
        audit.campaign_id,
        lambda task, name: "uncertain" if 31 < task.start < 33 else judge(task, name),
    )
    scores = np.concatenate([scores_of(model, card / name)[:, 0] for name in NAMES[:2]])
    truth = np.array([holds_call(CALLS[name], k / 2, k / 2 + 1) for name in NAMES[:2] for k in range(119)])
    found = figures(study, audit)
    whole = found.uncertain_as_no.whole
    assert whole.flagged == (scores >= 0.8).sum()
    assert whole.precision.value == pytest.approx(truth[scores >= 0.8].mean())
    assert whole.precision.value < found.uncertain_as_yes.whole.precision.value == 1
    assert whole.calls_in_range.low <= truth[scores >= audit.range_from].sum() <= whole.calls_in_range.high
    assert list(found.uncertain_as_no.by_site) == ["=CREEK", "=RIDGE"]
    assert sum(one.flagged for one in found.uncertain_as_no.by_recorder_type.values()) == whole.flagged
    with study.read() as session:
        units = answered_units(audit, drawn_units(session, audit))
    assert sum(one.weight for one in units) == pytest.approx(len(scores))

    page = viewer.get("/audits/1?precision=0.6").text
    for words in (
        "In-range recall is not recall",
        "simulated annotators",
        "Left out 1 recording(s)",
        "AudioMoth",
    ):
        assert words in page
    (tmp_path / "a.csv").write_text(viewer.get("/audits/1/sample.csv").text)
    again = as_json(read_sample(tmp_path / "a.csv"), None, audit.seed)
    assert again["in_range_recall"] == pytest.approx(whole.in_range_recall.value)
    assert ",'=RIDGE," in (tmp_path / "a.csv").read_text()


@sqlite_only
def test_a_draw_resumes_repeats_and_says_what_it_could_not_do(study, admin, card):
    scan_archive(study, admin, card, detector := add_detector(study, tone_detector(), "tones"))
    assert "has no target" in admin.post("/audits", data={"archive": 1, "target": "hoot"}).text
    assert admin.post("/audits", data={"archive": 1, "labels": 3}).status_code == 422
    assert admin.post("/audits", data={"archive": 2}).status_code == 404
    for fields, cause in [
        ({"archive": 1, "scope": "test"}, "No recording there is held out"),
        ({"archive": 1, "threshold": 1}, "flags no frame"),
        ({"detector": detector.id}, "No device has sent"),
    ]:
        with pytest.raises(ListenpostError, match=cause):
            draw(study, admin, **fields)

    plan = {"archive": 1, "labels": 50, "seed": 7}
    assert "at least 200 labels" in admin.post("/audits", data=plan | {"design": "van-osta"}).text
    first = draw(study, admin, **plan)
    with patch.object(Work, "give_way", side_effect=GaveWay), pytest.raises(GaveWay):
        draw(study, admin, **plan)
    assert list((study.settings.data / "drawing").glob("*/*.npy"))
    job = rows(study, Job)[-1]
    assert "Drew 50 of 357 frames" in draw_audit(Work(study, job), **job.arguments)
    assert draw_audit(Work(study, job), **job.arguments) == "The sample has been drawn."
    drawn = [
        [one.clip_id for one in rows(study, AuditUnit, AuditUnit.audit_id == key)]
        for key in (first.id, first.id + 1)
    ]
    assert drawn[0] == drawn[1]
    assert list((study.settings.data / "drawing").iterdir()) == []

    (card / NAMES[0]).unlink()
    assert "Left out 1 recording(s): its file has been moved" in draw(study, admin, **plan).notes[0]


def test_an_audit_of_devices_pools_their_days_and_keeps_each_clips_weight(study, admin):
    detector = add_detector(study, tone_detector(), "tones").id
    # A quiet day of calls, a day of false alarms, and a day whose clips were all dropped.
    for day, flagged, clips in ((1, 10, 5), (2, 90, 3), (3, 500, 0)):
        of, pool = recording(f"{day}.wav", day), {"detector": detector, "audit_pool": derive_id(day)}
        send(study, report(of, bins={1: 1000, 30: 20, 90: flagged}, **pool))
        scores = [0.9] * clips + [0.3, 0.01] * bool(clips)
        send(
            study,
            *[clip(of, 10 * n + 10, reason="audit", score=x, **pool) for n, x in enumerate(scores)],
            report(of),
        )
    send(
        study,
        clip(
            recording("2.wav", 2),
            300,
            reason="audit",
            score=0.9,
            audio=None,
            detector=detector,
            audit_pool=derive_id(2),
        ),
    )

    def judge(task, name):
        return "yes" if name == "1.wav" and task.clip.score > 0.1 else "no"

    answer_campaign(study, "devices", lambda task, name: task.start == 10 and judge(task, name))
    audit = draw(study, admin, detector=detector)
    assert (campaign_row(study, audit.campaign_id).task_count, campaign_row(study, "devices").open_count) == (
        10,
        0,
    )
    answer_campaign(study, audit.campaign_id, judge)
    found = figures(study, audit)
    whole = found.uncertain_as_no.whole
    assert (whole.precision.value, whole.unweighted_precision) == pytest.approx((0.1, 5 / 8))
    assert (whole.calls_in_range.value, whole.labels) == (pytest.approx(30), 12)
    assert "Left out 1 recorder-day(s): none of their audit clips has arrived." in found.caveats
    assert admin.get(f"/audits/{audit.id}").status_code == 200


def test_a_shift_in_a_devices_scores_raises_one_flag_and_sends_clips_to_review(study, admin):
    def day(number, flagged):
        of = recording(f"{number}.wav", number)
        send(study, report(of, starts=(4.5, 50), bins={1: 90_000, 30: 300, 90: flagged}))
        watch_for_drift(study)
        with study.read() as session:
            return of, open_flags(session)

    assert [day(number, 30 + 9 * (number % 4))[1] for number in range(1, 10)] == [[]] * 9
    flooded, flags = day(10, 9000)
    assert flags == [], "the day is not over"
    send(study, *[clip(flooded, start) for start in range(1, 9)], clip(recording("8.wav", 8)))
    [flag] = day(11, 9000)[1]
    assert (flag.device_id, flag.direction, flag.day.day) == ("ridge", "up", 10)
    assert "9.1% of frames scored 0." in flag.message
    assert len(rows(study, DetectionRow, DetectionRow.clip_request == "wanted")) == 2
    send(study, clip(flooded, 50, reason="requested"))
    assert len(day(12, 9000)[1]) == 1
    sent = rows(study, Task, Task.campaign_id == flag.campaign_id)
    assert (len(sent), {task.recording_id for task in sent}) == (6, {flooded.id})

    answer_campaign(study, flag.campaign_id, lambda task, name: "no")
    assert "0 yes, 0 uncertain, 6 no" in admin.get("/audits/drift").text
    post(admin, f"/audits/drift/{flag.id}/close", note="Cicadas")
    assert (day(13, 9000)[1], len(rows(study, DriftFlag))) == ([], 1)
    assert "Cicadas" in admin.get("/audits/drift").text
