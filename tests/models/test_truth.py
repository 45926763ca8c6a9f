from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from listenpost_models.truth import frame_truth
from tests.models.material import boxed, known

NAN = np.nan
PATH = Path("never-opened.wav")


def truth(audio, starts, frame_s=2.0, **options):
    return frame_truth(audio, "beep", np.array(starts, float), frame_s, **options)


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 150)), max_size=6))
def test_a_frame_holds_a_fifth_of_a_call_or_a_call_a_fifth_of_the_frame(boxes):
    starts = np.arange(0, 480, 10)
    expected = [
        any(5 * (min(a + n, start + 20) - max(a, start)) >= min(n, 20) for a, n in boxes) for start in starts
    ]
    audio = known(PATH, [(a / 10, (a + n) / 10) for a, n in boxes], [(0, 50)])
    np.testing.assert_array_equal(truth(audio, starts / 10), expected)


def test_only_frames_wholly_in_reviewed_audio_are_known():
    audio = known(PATH, calls=[(8, 9)], reviewed=[(0, 3), (3, 5)])
    np.testing.assert_array_equal(truth(audio, [0, 2, 3, 4, 8]), [0, 0, 0, NAN, NAN])
    assert np.isnan(truth(audio, [0], channel=1)).all()
    assert np.isnan(frame_truth(audio, "another", np.zeros(1), 2.0)).all()


def test_uncertain_hides_a_no_but_not_a_yes():
    audio = known(PATH, calls=[(4.5, 5)], doubts=[(3, 4)], reviewed=[(0, 10)])
    np.testing.assert_array_equal(truth(audio, [1, 2, 3, 4, 5]), [0, NAN, 1, 1, 0])


def test_a_judged_frame_survives_the_rounding_of_its_times():
    frame_s = 1 / 3
    span = (round(frame_s / 2, 6), round(1.5 * frame_s, 6))
    starts = np.arange(3) * frame_s / 2
    np.testing.assert_array_equal(truth(known(PATH, [span], [span]), starts, frame_s), [NAN, 1, NAN])


@pytest.mark.parametrize(("seconds", "expected"), [(0.8, 1), (1.5, NAN), (9, NAN)])
def test_a_file_shorter_than_a_frame_counts_if_wholly_reviewed(tmp_path, seconds, expected):
    path = boxed(tmp_path / "a.wav", seconds).path
    np.testing.assert_array_equal(truth(known(path, [(0.1, 0.4)], [(0, 0.8)]), [0, 1]), [expected, NAN])
