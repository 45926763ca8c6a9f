import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from listenpost_edge.pipeline.framing import is_heard, open_framer
from listenpost_edge.pipeline.published import _high_pass
from listenpost_models.defaults import make_dubus_front_end, make_van_osta_front_end
from listenpost_proto.errors import UnreadableError

FINCH = make_van_osta_front_end(1.8, (1500, 5000))
WHALE = make_dubus_front_end(50, (5, 120))


def frames(front_end, samples, rate, cuts=()):
    framer = open_framer(front_end, rate)
    return np.concatenate([*map(framer.feed, np.split(samples, sorted(cuts))), framer.finish()])


def noise(seconds, rate, level=0.05):
    return np.random.default_rng(0).normal(0, level, round(seconds * rate)).astype(np.float32)


def tone(seconds, rate, hz):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate).astype(np.float32) / 4


def test_the_presets_have_the_published_shapes():
    assert (FINCH.sample_rate, FINCH.window_s * 32000) == (32000, 2048)
    assert frames(FINCH, noise(9, 44100), 44100).shape == (9, 55, 128)
    assert (WHALE.sample_rate, WHALE.window_s * 250) == (250, 512)
    assert frames(WHALE, noise(100, 240), 240).shape == (3, 292, 256)


@pytest.mark.parametrize("level", [0.1, 0.001])
def test_white_noise_reads_3_db_at_any_gain(level):
    decibels = (frames(WHALE, noise(200, 250, level), 250)[:, :, 20:] - 0.5) * 40
    assert 10 * np.log10(np.mean(10 ** (decibels / 10))) == pytest.approx(3.15, abs=0.15)


def test_the_level_is_that_of_the_last_hour():
    samples = np.concatenate([noise(1000, 250, 0.1), noise(4000, 250, 0.01)])
    means = frames(WHALE, samples, 250)[:, :, 20:].mean(axis=(1, 2))
    assert means[45] < means[5] - 0.3
    assert means[-1] == pytest.approx(means[5], abs=0.01)


def test_the_high_pass_is_scipys_butterworth():
    samples = noise(20, 250).astype(float)
    expected = signal.sosfilt(signal.butter(10, 5, "highpass", fs=250, output="sos"), samples)
    np.testing.assert_allclose(np.convolve(samples, _high_pass(5 / 250))[: len(samples)], expected, atol=1e-7)


def test_a_finch_frame_runs_from_80_db_under_its_maximum_to_that_maximum():
    (frame,) = frames(FINCH, tone(1.8, 32000, 3000), 32000)
    edges = 700 * (10 ** (np.linspace(*2595 * np.log10(1 + np.array([1500, 5000]) / 700), 130) / 2595) - 1)
    assert (frame.min(), frame.max()) == pytest.approx((0, 1), abs=1e-6)
    assert frame.mean(axis=0).argmax() == np.abs(edges[1:-1] - 3000).argmin()


@pytest.mark.parametrize(("front_end", "rate", "seconds"), [(FINCH, 44100, 5), (WHALE, 1000, 130)])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(cuts=st.lists(st.integers(0, 130_000), max_size=6))
def test_streamed_equals_whole(front_end, rate, seconds, cuts):
    samples = noise(seconds, rate)
    np.testing.assert_allclose(
        frames(front_end, samples, rate, cuts), frames(front_end, samples, rate), atol=1e-4
    )


def test_digital_silence_is_not_listened_to_and_short_audio_is_padded():
    framer = open_framer(FINCH, 44100)
    samples = np.concatenate([noise(1.8, 44100), np.zeros(round(2.7 * 44100), np.float32), noise(0.9, 44100)])
    heard = is_heard(np.concatenate([framer.feed(samples), framer.finish()]))
    assert (heard.tolist(), framer.silences) == ([True, True, False, False, True], [(1.8, 4.5)])
    assert [len(frames(FINCH, noise(seconds, 16000), 16000)) for seconds in (0, 0.3)] == [0, 1]


def test_audio_too_slow_for_the_band_is_refused():
    with pytest.raises(UnreadableError, match="sample rate of 200 Hz"):
        open_framer(WHALE, 200)
