import io

import pytest
import soundfile
from sqlalchemy import select

from listenpost_proto.base import derive_id
from listenpost_proto.errors import ListenpostError
from listenpost_server.fleet.tables import Release
from listenpost_server.results.tables import ClipRow, RecordingRow
from listenpost_server.review.answers import Answer
from listenpost_server.review.tables import LabelRow, ReviewedSpanRow, Task
from listenpost_server.training.batches import freeze_batch, load_batch
from listenpost_server.training.gate import figures_of
from listenpost_server.training.tables import ComparisonRow, DetectorRow, Overrule
from tests.server.auditing import evidence
from tests.server.messages import clip, recording, report, rows, run_next_job, send, upload
from tests.server.panels import Panel, box
from tests.support import beeps, tone_detector

GOOD, DEAF = tone_detector(), tone_detector({"beep": 3300})


def labelled(name, calls, seed=0, labelled_calls=None):
    starts = [2.1 + 8 * index for index in range(calls)]
    wav = io.BytesIO()
    soundfile.write(wav, beeps(120, at=starts, seed=seed), 16000, format="WAV")
    lines = [f"{name},{start},{start + 0.3},beep" for start in starts[:labelled_calls]]
    return {f"audio/{name}": wav.getvalue(), "labels/calls.csv": "\n".join(["file,start,end,label", *lines])}


@pytest.fixture
def lead(client_of):
    return client_of("lead")


def add(study, lead, model):
    upload(study, lead, {"detector/d.onnx": model})
    return rows(study, DetectorRow)[-1]


def release(lead, detector, **form):
    return lead.post(f"/detectors/{detector.id}/release", data=form)


def verdict(study):
    return figures_of(rows(study, ComparisonRow)[-1])["beep"]


def answer_all(study, lead, judge):
    for task in rows(study, Task):
        lead.post(f"/api/tasks/{task.id}/answer", json={"verdict": judge(task)})


def test_uploading_again_adds_nothing_and_corrections_supersede(study, lead):
    files = labelled("a.wav", 3) | {"detector/d.onnx": GOOD, "audio/broken.wav": b"RIFF junk" * 99}
    files["labels/calls.csv"] = files["labels/calls.csv"].replace("label", "label,share") + ",0.75"
    message = upload(study, lead, files)
    assert "1 recording(s) with 3 label(s)" in message
    assert "Skipped broken.wav" in message
    upload(study, lead, files)
    assert [len(rows(study, table)) for table in (DetectorRow, ClipRow, LabelRow)] == [1, 1, 3]

    upload(study, lead, labelled("a.wav", 3, labelled_calls=2))
    release(lead, rows(study, DetectorRow)[0])
    assert [label.start for label in load_batch(study, freeze_batch(study)).clips[0].labels] == [2.1, 10.1]
    assert len(rows(study, LabelRow)) == 4
    assert list((study.settings.data / "uploads").iterdir()) == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"detector/notes.onnx": b"not a network"}, "notes.onnx is not an ONNX file"),
        ({"labels/calls.csv": b"file,start,end,label"}, "must come together"),
        (
            labelled("a.wav", 1) | {"labels/calls.csv": b"file,start,end,label\nb.wav,1,2,beep"},
            "match no audio",
        ),
        (
            labelled("a.wav", 1)
            | {"labels/calls.csv": b"file,start,end,label\na.wav,1,2,bleep", "detector/d.onnx": GOOD},
            'no positives. No label is "beep"',
        ),
    ],
    ids=["detector", "no audio", "other audio", "misspelt"],
)
def test_a_bad_upload_names_its_cause(study, lead, files, cause):
    with pytest.raises(ListenpostError, match=cause):
        upload(study, lead, files)
    assert rows(study, RecordingRow) == []


def test_only_the_reviewed_spans_of_an_upload_count_as_reviewed(study, lead):
    reviewed = {"reviewed/done.csv": b"file,start,end\na.wav,0,30", "detector/d.onnx": GOOD}
    upload(study, lead, labelled("a.wav", 2) | reviewed)
    assert [(span.start, span.end) for span in rows(study, ReviewedSpanRow)] == [(0, 30)]


def test_a_batch_is_frozen_and_holds_no_held_out_audio(study, lead):
    release(lead, add(study, lead, GOOD))
    with pytest.raises(ListenpostError, match="No label says yes to beep"):
        freeze_batch(study)
    days = [recording(f"{day}.wav", day) for day in range(1, 6)]
    send(study, *[clip(one, 100, reason="audit", audit_pool=derive_id("pool")) for one in days])
    upload(study, lead, labelled("held-out.wav", 3), side="test")
    answer_all(study, lead, lambda task: "yes")

    frozen = freeze_batch(study)
    batch = load_batch(study, frozen)
    held_out = {row.id for row in rows(study, RecordingRow) if row.group.side == "test"}
    assert len(held_out) == len(batch.test_groups) == 2
    assert {one.recording for one in batch.clips} == {one.id for one in days} - held_out
    assert {(label.start, label.end) for one in batch.clips for label in one.labels} == {(0.5, 1.5)}
    assert freeze_batch(study) == frozen

    answer_all(study, lead, lambda task: "no" if task.recording_id == days[0].id else "yes")
    assert freeze_batch(study) != frozen
    assert load_batch(study, frozen) == batch


def test_a_batch_holds_the_consensus_of_clips_and_boxes_and_none_on_held_out_audio(study, lead):
    release(lead, add(study, lead, tone_detector({"beep": 2000, "bop": 3000})))
    send(study, *[report(recording(f"{day}.wav", day)) for day in (1, 2, 3, 4)])
    send(study, *[clip(recording("1.wav", 1), start) for start in (5, 10, 15)])
    clips = Panel(study, panel_size=3, consensus_method="soft")
    clips.say({"A": "yy.", "B": "yn.", "C": "nny"})
    for name, species in (("A", "Bop "), ("B", "bop")):
        clips.answer(name, {2: Answer(verdict="no", other_species=species)})
    send(study, clip(recording("1.wav", 1), 20), clip(recording("4.wav", 4), 20, reason="requested"))
    boxes = Panel(study, way="boxes", panel_size=2)
    for place, task in enumerate(boxes.tasks):
        if rows(study, Task, Task.id == task)[0].start == 20:
            boxes.draw("A", place, box(0.6, 0.8), box(1.2, 1.4))
            boxes.draw("B", place, box(0.7, 0.9))

    batch = load_batch(study, freeze_batch(study))
    assert {one.recording for one in batch.clips} == {recording("1.wav").id}
    found = [[(x.target, x.verdict, x.share, x.start, x.end) for x in one.labels] for one in batch.clips]
    assert sorted(found, key=str) == [
        [("beep", "no", 0.333333, 0.5, 1.5), ("bop", "yes", None, 0.5, 1.5)],
        [("beep", "no", 0.333333, 0.5, 1.5)],
        [("beep", "yes", 0.666667, 0.5, 1.5)],
        [("beep", "yes", None, 0.65, 0.85)],
    ]
    assert {(x.start, x.end) for one in batch.clips for x in one.reviewed} == {(0.5, 1.5)}

    # Where campaigns asked the same, the larger panel counts.
    Panel(study).say({"D": "nnnnn"})
    assert load_batch(study, freeze_batch(study)) == batch


def test_a_batch_holds_imported_labels_but_none_on_held_out_audio(study, lead):
    release(lead, add(study, lead, GOOD))
    send(study, *[clip(recording(f"{day}.wav", day), reason="requested") for day in (1, 2, 3, 4)])
    with study.write() as session:
        for row in session.scalars(select(ClipRow)).all():
            row.reason = "import"
            said = {"target": "beep", "start": 5.3, "end": 5.6, "verdict": "yes", "origin": "import"}
            session.add(LabelRow(recording_id=row.recording_id, channel=0, author_id=lead.person.id, **said))
    clips = load_batch(study, freeze_batch(study)).clips
    assert {one.recording for one in clips} == {recording(f"{day}.wav").id for day in (1, 2, 3)}
    assert {(label.start, label.end) for one in clips for label in one.labels} == {(0.8, 1.1)}


def test_a_better_candidate_is_released_and_a_worse_one_only_on_the_leads_word(study, lead, client_of):
    deaf = add(study, lead, DEAF)
    release(lead, deaf)
    upload(study, lead, labelled("test.wav", 12), side="test")
    good = add(study, lead, GOOD)
    assert (verdict(study).verdict, verdict(study).calls) == ("better", 12)
    assert release(lead, good).status_code == 303

    lead.post(f"/detectors/{deaf.id}/compare")
    assert "beep: worse" in run_next_job(study)
    assert "has not been shown to be better" in release(lead, deaf).text
    assert rows(study, Overrule) == []
    release(lead, deaf, overrule="on", reason="The <b>season</b> starts")
    record = client_of("viewer").get("/audits/gate").text
    assert f"{lead.person.name} released detector 1 in place of 2 (beep: worse)" in record
    assert "Reason: The &lt;b&gt;season" in record
    assert [one.detector_id for one in rows(study, Release)] == [deaf.id, good.id, deaf.id]
    assert rows(study, Release)[-1].comparison_id == rows(study, ComparisonRow)[-1].id


def test_the_gate_cannot_tell_from_few_calls_training_audio_or_uncertain_frames(study, lead):
    release(lead, add(study, lead, DEAF))
    upload(study, lead, labelled("few.wav", 9), side="test")
    upload(study, lead, labelled("training.wav", 12, seed=1))
    upload(study, lead, labelled("seen.wav", 12, seed=2), side="test")
    send(study, *[clip(start=start) for start in range(1, 13)])
    answer_all(study, lead, lambda task: "yes")
    seen = rows(study, RecordingRow, RecordingRow.name == "seen.wav")[0]
    candidate = add(study, lead, tone_detector(recordings=[seen.id]))
    assert (verdict(study).verdict, verdict(study).calls) == ("cannot tell", 9)
    assert release(lead, candidate).status_code == 400


def test_audit_clips_are_weighted_by_the_histograms_and_can_decide(study, lead):
    release(lead, add(study, lead, DEAF))
    send(study, *[report(recording(f"{day}.wav", day)) for day in (1, 2, 3)])
    held_out, pool = recording("4.wav", 4), {"audit_pool": derive_id("pool")}
    send(study, report(held_out, bins={1: 1000, 3: 140, 90: 36}, **pool))
    send(study, *[clip(held_out, 25 * n, reason="audit", score=0.9, **pool) for n in range(1, 13)])
    answer_all(study, lead, lambda task: "yes")
    assert evidence(study) == [], "a sample that lacks a stratum is biased"

    send(study, *[clip(held_out, 400 + 25 * n, False, reason="audit", score=0.01, **pool) for n in range(6)])
    send(study, clip(held_out, 590, reason="audit", score=0.01, audio=None, **pool))
    answer_all(study, lead, lambda task: "yes" if task.start < 400 else "no")
    assert sorted(one.weight for one in evidence(study)) == [3] * 12 + [190] * 6
    add(study, lead, GOOD)
    assert (verdict(study).verdict, verdict(study).candidate) == ("better", 1)
