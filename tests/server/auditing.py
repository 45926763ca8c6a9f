"""Audits drawn through the real pages, and answered by a simulated annotator from known calls."""

import numpy as np
import onnx
import pytest
from scipy.special import logit
from sqlalchemy import select, update

from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.frontend import band_centres
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.recorders.audio import open_audio
from listenpost_server.archives import cutting
from listenpost_server.audits.figures import audit_figures
from listenpost_server.audits.tables import Audit
from listenpost_server.audits.units import drawn_units
from listenpost_server.people import logins
from listenpost_server.results.tables import Group
from listenpost_server.review import tasks
from listenpost_server.review.tables import Task
from listenpost_server.training.evidence import fair_evidence
from listenpost_server.training.tables import DetectorRow
from tests.server.campaigning import post
from tests.server.messages import rows, run_next_job
from tests.support import FRONT_END, tone_detector

NO_CLIPS = {"uncertain_clips": 0, "best_clips": 0, "audit_clips": 0}


def holds_call(calls, start, end):
    return any(min(end, b) - max(start, a) >= 0.2 * min(b - a, end - start) - 1e-6 for a, b in calls)


def scores_of(model, path):
    with open_audio(path) as audio:
        return score_blocks(Detector(model), audio.sample_rate, (block[:, 0] for block in audio.blocks()))[0]


def with_weights(model, weights, bias):
    """A `tone_detector` with another weight for each band."""
    network = onnx.load_from_string(model)
    for tensor, value in zip(network.graph.initializer, (np.reshape(weights, (-1, 1)), bias), strict=False):
        tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(value, np.float32), tensor.name))
    return network.SerializeToString()


def fitted_detector(calls, target="beep", front_end=FRONT_END, recordings=()):
    """Learns a weight for each band from `calls`, which are spans by path. It takes no time, and no torch."""
    from sklearn.linear_model import LogisticRegression

    bands = tone_detector({str(hz): hz for hz in band_centres(front_end)}, front_end, bias=0)
    swings, truth = [], []
    for path, spans in calls.items():
        swings.append(logit(scores_of(bands, path)) / 8)
        starts = np.arange(len(swings[-1])) * front_end.hop_s
        truth += [holds_call(spans, start, start + front_end.frame_s) for start in starts]
    fit = LogisticRegression(alpha=1 / 30, class_weight="balanced", max_iter=500)
    fit.fit(np.concatenate(swings), truth)
    return with_weights(
        tone_detector({target: 0}, front_end, recordings=recordings), fit.coef_, fit.intercept_[0]
    )


def without_speech_filter(monkeypatch):
    """It has its own tests, and would take most of the time of these."""
    for module in ("stretches", "clipping"):
        monkeypatch.setattr(f"listenpost_server.archives.{module}.speech_filter_file", lambda session: None)


def scan_archive(study, admin, folder, detector, **fields):
    post(admin, "/archives", **{"folder": str(folder), "detector": detector.id, **NO_CLIPS, **fields})
    run_next_job(study)


def hold_out_all(study):
    with study.write() as session:
        session.execute(update(Group).values(side="test"))


def draw(study, lead, **fields):
    number = int(post(lead, "/audits", **fields).rsplit("/", 1)[1])
    with pytest.MonkeyPatch.context() as patch:
        # Starting workers would take longer than the rest.
        patch.setattr(cutting, "_CLIPS_A_PROCESS", 10**6)
        run_next_job(study)
    return rows(study, Audit, Audit.id == number)[0]


def answer_campaign(study, campaign, judge, name="Annotator 1"):
    """`judge` is given each task and its recording's name."""
    with study.write() as session:
        person = logins.find_person(session, name) or logins.add_person(
            session, name, "annotator", simulated=True
        )
        for task in session.scalars(select(Task).filter_by(campaign_id=campaign)).all():
            if said := judge(task, task.clip.recording.name):
                tasks.answer(session, task, person, said)


def from_calls(calls):
    """A judge who knows the calls, which are spans by the recording's name."""
    return lambda task, name: "yes" if holds_call(calls[name], task.start, task.end) else "no"


def figures(study, audit):
    with study.read() as session:
        return audit_figures(audit, drawn_units(session, audit))


def evidence(study, **options):
    with study.read() as session:
        return fair_evidence(study, session, rows(study, DetectorRow), **options)
