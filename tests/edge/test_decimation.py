import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from listenpost_edge.pipeline.decimation import Decimator, decimation_factor, gains
from listenpost_edge.pipeline.frontend import spectrogram
from tests.support import FRONT_END


def decimate(factor, chunks):
    decimator, outputs = Decimator(factor), np.empty(0, np.float32)
    for chunk in chunks:
        outputs = decimator.feed(chunk, after=outputs)
    return decimator.finish(after=outputs)


def tone(hz, rate):
    return np.sin(2 * np.pi * hz * (np.arange(round(rate)) + 0.5) / rate).astype(np.float32)


@given(
    st.integers(2, 7),
    st.integers(1, 900) | st.integers(89_900, 180_100),
    st.lists(st.integers(0, 900), max_size=6),
)
def test_chunks_change_neither_the_samples_nor_their_number(factor, length, cuts):
    samples = np.random.default_rng(0).integers(-9000, 9000, length, np.int16)
    whole = decimate(factor, [samples])
    assert len(whole) == -(-length // factor)
    np.testing.assert_allclose(decimate(factor, np.split(samples, sorted(cuts))), whole, atol=1e-6)


@pytest.mark.parametrize("rate", [32000, 44100, 48000, 384000])
def test_the_band_keeps_its_level_and_time_and_loud_insects_above_it_stay_out(rate):
    factor = decimation_factor(FRONT_END, rate)
    assert factor > 1
    for hz in (FRONT_END.low_hz, FRONT_END.high_hz):
        restored = decimate(factor, [tone(hz, rate)]) / np.sqrt(gains(factor, hz * factor / rate))
        np.testing.assert_allclose(restored[20:-20], tone(hz, rate / factor)[20:-20], atol=1e-3)
    for hz in (1200, 2000, 3300):
        ours, unfiltered = (spectrogram(tone(hz, x), FRONT_END, x)[5:-5].mean(axis=0) for x in (rate, 8000))
        np.testing.assert_allclose(ours.sum(), unfiltered.sum(), rtol=0.03)
    reference = spectrogram(tone(2000, rate), FRONT_END, rate).max()
    for hz in np.linspace(rate / factor - FRONT_END.high_hz, rate / 2, 25):
        assert spectrogram(tone(hz, rate), FRONT_END, rate)[5:-5].max() < reference * 10**-7.5
