import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from listenpost_edge.pipeline.spectra import plan_spectra


@given(size=st.integers(2, 1500), low=st.floats(-0.01, 0.45), width=st.floats(0.02, 0.5))
@example(size=1400, low=0.01, width=0.4)
@example(size=592, low=0.09, width=0.22)
def test_the_power_is_that_of_a_fourier_transform_and_no_bin_of_the_band_is_missing(size, low, width):
    high = min(low + width, 0.5)
    spectra = plan_spectra(size, low, high)
    windowed = np.zeros((3, spectra.length), np.float32)
    windowed[:, :size] = np.random.default_rng(size).normal(size=(3, size))
    waves = np.exp(-2j * np.pi * np.outer(np.arange(spectra.length), spectra.frequencies))
    np.testing.assert_allclose(spectra.power(windowed), np.abs(windowed @ waves) ** 2, atol=1e-4 * size)

    inside = np.sort([x for x in spectra.frequencies if low <= x <= high])
    assert np.diff([max(low, 0), *inside, high]).max() <= 1.001 / spectra.length
    assert len(set(inside)) == len(inside)
