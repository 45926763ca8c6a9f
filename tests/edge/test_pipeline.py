import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from listenpost_edge.pipeline.detections import merge_frames, score_histograms
from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.frontend import spectrogram
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_proto.errors import ListenpostError, UnreadableError
from tests.support import FRONT_END, beeps, tone_detector

DETECTOR = Detector(tone_detector())


def score(samples, rate=16000):
    return score_blocks(DETECTOR, rate, [samples])


@given(
    cuts=st.lists(st.integers(0, 60_000), max_size=12),
    rate=st.sampled_from([8000, 22050, 44100]),
    seconds=st.floats(0.001, 3),
)
def test_chunk_size_does_not_change_scores(cuts, rate, seconds):
    samples = beeps(seconds, at=[0.4], rate=rate, level=0.01)
    whole, effort = score(samples, rate)
    pieces, effort_of_pieces = score_blocks(DETECTOR, rate, np.split(samples, sorted(cuts)))
    np.testing.assert_allclose(pieces, whole, atol=1e-5)
    assert effort == effort_of_pieces


@pytest.mark.parametrize(
    ("seconds", "frames", "effort"), [(1, 1, 1), (1.49, 1, 1), (1.5, 2, 1.5), (10.2, 19, 10)]
)
@pytest.mark.parametrize("rate", [8000, 44100])
def test_frames_are_those_that_fit_and_effort_is_what_they_cover(seconds, frames, effort, rate):
    scores, spans = score(beeps(seconds, rate=rate), rate)
    assert (len(scores), spans) == (frames, [(0, effort)])


def test_short_audio_is_padded_without_looking_like_a_call():
    scores, effort = score(beeps(0.5))
    assert scores.shape == (1, 1)
    assert scores[0, 0] < 0.2
    assert effort == [(0, 0.5)]


def test_white_noise_has_its_true_power_per_hertz():
    for rate in (8000, 44100, 384000):
        power = spectrogram(beeps(2, rate=rate), FRONT_END, rate)
        assert power.mean() == pytest.approx(0.01**2 / (rate / 2), rel=0.05)


@pytest.mark.parametrize("columns", [4 / 3, 1.5, 2])
def test_a_click_between_two_columns_keeps_half_its_power(columns):
    front_end = FRONT_END.model_copy(update={"window_s": columns * FRONT_END.column_s})
    powers = []
    for place in range(4000, 4400, 7):
        samples = np.full(8000, 1e-6, np.float32)
        samples[place] = 1
        powers.append(spectrogram(samples, front_end, 8000).sum())
    assert min(powers) / max(powers) == pytest.approx(0.5, abs=0.05)


def test_sample_rate_gain_and_sample_type_do_not_change_scores():
    samples = beeps(6, at=[1, 4.2], rate=32000, level=0.008)
    expected, _ = score(samples, 32000)
    floats = (samples / 32768).astype(np.float32)
    np.testing.assert_allclose(score(floats / 10, 32000)[0], expected, atol=1e-4)
    for rate in (44100, 48000):
        np.testing.assert_allclose(score(soxr.resample(floats, 32000, rate), rate)[0], expected, atol=0.03)


def test_digital_silence_is_neither_effort_nor_a_call():
    samples = beeps(10)
    samples[3 * 16000 : 7 * 16000] = 0
    scores, effort = score(samples)
    np.testing.assert_allclose(effort, [(0, 3), (7, 10)], atol=0.02)
    assert np.nanmax(scores) < 0.3
    assert sum(score_histograms(scores, DETECTOR.card)["beep"]) == np.isfinite(scores).sum() < len(scores)


@given(start=st.integers(8000, 9000), length=st.integers(1000, 9000), cut=st.integers(0, 32000))
def test_the_edges_of_a_silence_leave_no_dip_or_click(start, length, cut):
    samples = beeps(2) + 1500
    clean = spectrogram(samples, FRONT_END, 16000)
    samples[start : start + length] = 0
    power = spectrogram(samples, FRONT_END, 16000)
    heard = power.any(axis=1)
    np.testing.assert_allclose(power[heard].mean(axis=1), clean[heard].mean(axis=1), rtol=0.5)
    assert score_blocks(DETECTOR, 16000, np.split(samples, [cut]))[1] == score(samples)[1]


def test_only_overlapping_frames_merge():
    scores = np.array([[0.9], [0.95], [0.5], [0.8], [np.nan], [0.1], [0.99]])
    found = merge_frames(scores, DETECTOR.card, duration_s=3.9)
    assert [(d.start, d.end, d.score) for d in found] == [(0, 1.5, 0.95), (1.5, 2.5, 0.8), (3, 3.9, 0.99)]


def test_each_target_finds_its_own_tone():
    detector = Detector(tone_detector({"low": 1500, "high": 3000}))
    samples = beeps(10, at=[2.1], hz=1500) + beeps(10, at=[7.1], hz=3000, seed=1)
    found = merge_frames(score_blocks(detector, 16000, [samples])[0], detector.card, 10)
    assert [(d.target, d.start, d.end) for d in found] == [("low", 1.5, 3), ("high", 6.5, 8)]


def test_a_rate_too_low_for_the_band_is_refused():
    with pytest.raises(UnreadableError, match=r"4000 Hz .* 2000 Hz only, and the band reaches 3500 Hz"):
        score(beeps(2, rate=4000), 4000)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"listenpost.card", b"someone.else.s.", "has no card"),
        (b'"version":1', b'"version":2', "newer Listenpost"),
        (b"mel-1", b"mel-9", "newer Listenpost"),
        (b'"bands":64', b'"bands":32', "does not take what its card describes"),
        (b'"no_below":0.2', b'"no_below":0.9', "lies above"),
        (b"MatMul", b"MadMul", "not an ONNX file that can run here"),
    ],
)
def test_a_detector_that_cannot_run_says_why(old, new, message):
    with pytest.raises(ListenpostError, match=message):
        Detector(tone_detector().replace(old, new))
