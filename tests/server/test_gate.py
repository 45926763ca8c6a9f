"""What the gate stops, on synthesised audio, and what it rests on."""

import numpy as np
import pytest

from listenpost_edge.pipeline.frontend import band_centres
from listenpost_models.comparison import compare_scores
from listenpost_proto.errors import ListenpostError
from listenpost_server.review.answers import Answer
from listenpost_server.training import gate
from listenpost_server.training.detectors import add_detector
from listenpost_server.training.tables import ComparisonRow
from tests.server.auditing import (
    answer_campaign,
    draw,
    evidence,
    fitted_detector,
    from_calls,
    hold_out_all,
    holds_call,
    scan_archive,
    scores_of,
    with_weights,
    without_speech_filter,
)
from tests.server.campaigning import make_campaign, sqlite_only
from tests.server.messages import rows
from tests.support import FRONT_END, beeps, tone_detector, write_audio

RATE, SECONDS, NAME = 8000, 480, "MOTH_20240501_060000.wav"
# Each sound is some tones, by frequency and level. A call has two, and shares one with each of the others.
SOUNDS = {
    "call": {2000: 0.2, 2600: 0.05},
    "faint call": {2000: 0.006, 2600: 0.05},
    "look-alike": {2000: 0.006},
    "cicada": {2600: 0.2, 3200: 0.2},
}
PLACES = [*["call", "faint call", "look-alike", "cicada"] * 8, *["cicada"] * 24]
STARTS = 2.1 + 8 * np.arange(len(PLACES))
CALLS = [
    (start, start + 0.3) for start, sound in zip(STARTS.tolist(), PLACES, strict=True) if "call" in sound
]


def write_soundscape(path, seed):
    samples, time = beeps(SECONDS, rate=RATE, seed=seed), np.arange(round(0.3 * RATE)) / RATE
    for start, sound in zip(STARTS, PLACES, strict=True):
        tones = sum(level * np.sin(2 * np.pi * hz * time) for hz, level in SOUNDS[sound].items())
        samples[round(start * RATE) :][: len(time)] += (32767 * tones).astype(np.int16)
    return write_audio(path, samples, RATE)


def listening_to(weights):
    by_band = np.zeros(FRONT_END.bands)
    for hz, weight in weights.items():
        by_band[np.abs(band_centres(FRONT_END) - hz).argmin()] = weight
    return with_weights(tone_detector(), by_band, -6)


CURRENT = listening_to({2000: 9, 3200: -1})


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    return write_soundscape(tmp_path_factory.mktemp("card") / NAME, 0).parent


@pytest.fixture
def admin(study, client_of, card, monkeypatch):
    """Has released CURRENT, and scanned the card, which is held out."""
    without_speech_filter(monkeypatch)
    admin, current = client_of("admin"), add_detector(study, CURRENT, "current")
    gate.release_detector(study, current.id, admin.person)
    scan_archive(study, admin, card, current)
    hold_out_all(study)
    return admin


def audit(study, admin, **fields):
    answer_campaign(study, draw(study, admin, archive=1, **fields).campaign_id, from_calls({NAME: CALLS}))


def judged(study, admin, model):
    """The comparison, after checking that only one that is better would go out unasked."""
    candidate = add_detector(study, model, "candidate")
    gate.compare_with_current(study, candidate)
    found = gate.figures_of(rows(study, ComparisonRow)[-1])["beep"]
    if found.verdict != "better":
        with pytest.raises(ListenpostError, match="not been shown to be better"):
            gate.release_detector(study, candidate.id, admin.person)
    return found


@sqlite_only
def test_a_candidate_trained_on_corrupted_labels_is_stopped(study, admin, tmp_path):
    audit(study, admin, labels=100, seed=0)
    other_day = write_soundscape(tmp_path / "other.wav", 1)
    # Every label is one sound late.
    assert (
        judged(study, admin, fitted_detector({other_day: [(a + 16, b + 16) for a, b in CALLS]})).verdict
        == "worse"
    )
    assert judged(study, admin, fitted_detector({other_day: CALLS})).verdict == "better"


@sqlite_only
def test_a_candidate_that_is_better_only_on_uncertain_frames_is_stopped(study, admin, card):
    fooled_by_cicadas = listening_to({2600: 9})
    old, new = (scores_of(model, card / NAME)[:, 0] for model in (CURRENT, fooled_by_cicadas))
    frames = np.flatnonzero((old >= 0.2) & (old < 0.8))
    truth = np.array([holds_call(CALLS, k / 2, k / 2 + 1) for k in frames], float)
    on_those = compare_scores(
        truth, np.ones(len(frames)), frames, old[frames], new[frames], calls=int(truth.sum())
    )
    assert on_those.verdict == "better"

    # As by bad luck, none of the few low-scoring frames that are answered holds a cicada.
    is_unseen, judge = (old < 0.2) & (new >= 0.2), from_calls({NAME: CALLS})
    campaign = draw(study, admin, archive=1, labels=90, seed=1).campaign_id

    def unlucky(task, name):
        said = judge(task, name)
        return None if said == "no" and is_unseen[round(2 * task.start)] else said

    answer_campaign(study, campaign, unlucky)
    found = judged(study, admin, fooled_by_cicadas)
    assert (found.low > 0, found.verdict, "Audit the candidate" in found.reason) == (
        True,
        "cannot tell",
        True,
    )

    audit(study, admin, labels=90, seed=0, detector=add_detector(study, fooled_by_cicadas, "").id)
    assert sum(one.weight for one in evidence(study)) == pytest.approx(len(old)), "two audits share the audio"
    assert judged(study, admin, fooled_by_cicadas).verdict == "worse"


def test_a_gain_in_one_target_does_not_excuse_a_possible_loss_in_another():
    def passes(low):
        other = {"verdict": "no clear difference", "calls": 20, "low": low, "high": 0.01}
        return gate.passes(ComparisonRow(by_target={"a": {"verdict": "better", "calls": 20}, "b": other}))

    assert (passes(-0.02), passes(-0.6)) == (True, False)


def test_random_stretches_are_evidence_and_chosen_ones_are_not(study, admin):
    def boxes(task, name):
        inside = [(a - task.clip.start, b - task.clip.start) for a, b in CALLS if task.start <= a < task.end]
        return Answer(
            boxes=[
                {"target": "beep", "start": a, "end": b, "low_hz": 1900, "high_hz": 2700} for a, b in inside
            ]
        )

    stretches = {"way": "boxes", "archive": 1, "seconds": 40}
    answer_campaign(study, make_campaign(study, admin, source="chosen", count=2, **stretches), boxes)
    assert evidence(study) == []
    campaign = make_campaign(study, admin, source="random", count=11, **stretches)
    answer_campaign(study, campaign, lambda task, name: task.end <= 120 and boxes(task, name))
    assert 0 < sum(40 * one.weight for one in evidence(study)) <= 120, "the rest is yet to be asked"
    answer_campaign(study, campaign, lambda task, name: task.end > 120 and boxes(task, name))
    assert [(one.source, one.weight) for one in evidence(study)] == [
        ("stretches", pytest.approx(12 / 11))
    ] * 11
    found = judged(study, admin, listening_to({3200: 9}))
    assert (found.verdict, 12 <= found.calls <= 16) == ("worse", True)
    assert "11 random stretch(es)" in admin.get("/audits/gate").text

    add_detector(study, tone_detector(recordings=[evidence(study)[0].audio.recording]), "trained on it")
    assert evidence(study) == []
