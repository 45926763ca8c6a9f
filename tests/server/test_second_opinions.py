import pytest

from listenpost_edge.pipeline.detector import Detector
from listenpost_proto.errors import ListenpostError
from listenpost_server.jobs.queue import enqueue
from listenpost_server.results.tables import ClipRow, SecondOpinion
from listenpost_server.training.batches import freeze_batch, load_batch
from listenpost_server.training.detectors import add_detector, add_verifier
from listenpost_server.training.outline import Wishes
from listenpost_server.training.second_opinions import Verifying
from listenpost_server.training.tables import DetectorRow, VerifierRow
from tests.server.campaigning import sqlite_only
from tests.server.messages import clip, enrol, recording, rows, run_next_job, send, upload
from tests.server.test_training import labelled
from tests.support import tone_detector

VERIFIER = tone_detector(is_verifier=True)
DETECTOR = tone_detector(verifier=Detector(VERIFIER).id)


@pytest.fixture
def lead(study, client_of):
    """With a released detector whose verifier has not been uploaded."""
    client = client_of("lead")
    upload(study, client, labelled("a.wav", 3) | {"detector/d.onnx": DETECTOR})
    client.post(f"/detectors/{rows(study, DetectorRow)[0].id}/release")
    enrol(study)
    return client


def opinions(study):
    starts = {row.id: row.frame_start for row in rows(study, ClipRow)}
    return {starts[row.clip_id]: row.verdict for row in rows(study, SecondOpinion)}


def test_each_clip_gets_one_opinion_and_a_damaged_one_stops_none(study, lead):
    verifying = Verifying(study)
    send(study, clip(start=5.0), clip(start=8.0, call=False), clip(start=11.0, hz=3300))
    assert verifying.step() == 0
    assert "Upload its verifier" in lead.get("/detectors").text

    upload(study, lead, {"verifier/d.verifier.onnx": VERIFIER})
    study.storage.path(rows(study, ClipRow, ClipRow.frame_start == 11)[0].sha256).write_bytes(b"damaged")
    assert [verifying.step(), verifying.step()] == [3, 0]
    assert opinions(study) == {5: "yes", 8: "no"}
    send(study, clip(start=20.0))
    assert [verifying.step(), verifying.step()] == [1, 0]
    assert opinions(study)[20] == "yes"
    assert lead.get(f"/verifiers/{Detector(DETECTOR).id}.onnx").content == VERIFIER


def test_a_verifier_and_a_detector_cannot_be_taken_for_each_other(study):
    with pytest.raises(ListenpostError, match="is a verifier"):
        add_detector(study, VERIFIER, "a.onnx")
    with pytest.raises(ListenpostError, match="is a detector"):
        add_verifier(study, DETECTOR, "a.onnx")


def test_a_batch_for_the_recipe_best_holds_the_clips_that_nobody_judged(study, lead):
    send(study, clip(start=5.0), clip(start=8.0, call=False))
    quick, best = (load_batch(study, freeze_batch(study, recipe)) for recipe in (None, "best"))
    assert [(batch.recipe, len(batch.unlabelled)) for batch in (quick, best)] == [("quick", 0), ("best", 2)]
    with pytest.raises(ListenpostError, match="can be retrained with: quick, best"):
        freeze_batch(study, "dubus")


@sqlite_only
def test_retraining_with_the_recipe_best_gives_a_candidate_with_its_verifier(study, client_of, monkeypatch):
    monkeypatch.setenv("LISTENPOST_WEIGHTS", "none")
    lead = client_of("lead")
    upload(study, lead, labelled("a.wav", 3))
    send(study, clip(start=5.0), clip(start=8.0, call=False))
    batch = freeze_batch(study, "best", Wishes(frame_s=1, band=(1000, 4000), settings={"steps": 4}))
    with study.write() as session:
        enqueue(session, "train", lead.person, batch=batch)
    assert run_next_job(study) == "Trained detector 1 on 1 labelled clips."

    (candidate,), (verifier,) = rows(study, DetectorRow), rows(study, VerifierRow)
    training = candidate.card.training
    assert (training.recipe, candidate.batch_id, candidate.card.verifier) == ("best", batch, verifier.id)
    assert recording().id in training.recordings, "it learned from the clips that nobody judged"
    lead.post(f"/detectors/{candidate.id}/release")
    assert (Verifying(study).step(), sorted(opinions(study))) == (2, [5, 8])
