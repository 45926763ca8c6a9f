from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from listenpost_edge.pipeline import frontend, spectra
from listenpost_proto.card import FrontEnd
from tests.support import beeps


def on_machine(is_wide):
    return patch.object(spectra, "has_wide_products", lambda: is_wide)


@given(size=st.integers(2, 1500), low=st.floats(-0.01, 0.45), width=st.floats(0.02, 0.5))
@example(size=600, low=0.09, width=0.22)
def test_the_products_give_every_bin_of_the_fft(size, low, width):
    found = []
    for is_wide in (False, True):
        with on_machine(is_wide):
            plan = spectra.plan_spectra(size, low, min(low + width, 0.5))
        windowed = np.zeros((3, plan.length), np.float32)
        windowed[:, :size] = np.random.default_rng(size).normal(size=(3, size)) * plan.length
        found.append(dict(zip(plan.bins.tolist(), plan.power(windowed).T, strict=True)))
    by_fft, by_products = found
    np.testing.assert_allclose([by_products[x] for x in by_fft], list(by_fft.values()), atol=1e-4 * size)


@pytest.mark.parametrize(("rate", "band"), [(32000, (1500, 5000)), (8000, (0, 4000)), (2000, (40, 450))])
def test_levels_are_the_same_on_either_kind_of_machine(rate, band):
    front_end, levels = FrontEnd(frame_s=1.8, low_hz=band[0], high_hz=band[1], window_s=0.04), []
    for is_wide in (False, True):
        with on_machine(is_wide), patch.object(frontend, "_plan", frontend._plan.__wrapped__):
            power = frontend.spectrogram(beeps(2, [1], rate, band[1] / 2), front_end, rate)
        levels.append(frontend.to_levels(power))
    assert not np.array_equal(*levels)
    np.testing.assert_allclose(*levels, atol=1e-3)
