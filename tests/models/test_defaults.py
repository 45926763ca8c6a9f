from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from listenpost_models.defaults import choose_frame_and_band, make_front_end
from listenpost_models.folders import label_recordings
from listenpost_models.material import LabelledAudio
from listenpost_proto.errors import ListenpostError
from listenpost_proto.labels import Label
from listenpost_proto.records import Recording


def choose(call_s, band=(None, None), rates=(48000,), file_s=60, **given):
    label = Label(target="x", start=0, end=call_s, low_hz=band[0], high_hz=band[1])
    recordings = {Path(str(r)): Recording(id="0" * 24, duration_s=file_s, sample_rate=r) for r in rates}
    frame_s, band = choose_frame_and_band(
        [LabelledAudio(path, "", "", (label,)) for path in recordings], recordings, **given
    )
    return frame_s, *band


def test_the_frame_is_twice_a_call_and_the_band_lies_around_the_boxes():
    assert choose(0.9, (2000, 4000)) == (1.8, 1500, 4500)
    assert choose(0.005, (40_000, 80_000), [384_000]) == (0.1, 30_000, 90_000)


def test_what_is_given_is_kept():
    assert choose(0.9, (2000, 4000), frame_s=3) == (3, 1500, 4500)


def test_clips_labelled_whole_set_the_frame_and_their_rate_the_band():
    assert choose(2, rates=[2000], file_s=2) == (2, 18, 900)


def test_the_band_fits_every_recording_that_can_hold_the_calls():
    assert choose(1, (1000, 7500), [48000, 16000, 8000])[2] == 7500


def test_points_need_a_frame():
    with pytest.raises(ListenpostError, match="Give --frame"):
        choose(0)


@given(st.floats(0.01, 600), st.floats(0, 1e5), st.floats(1, 1e5))
def test_any_frame_and_band_get_a_window_that_skips_no_audio(frame_s, low_hz, width_hz):
    front_end = make_front_end(frame_s, (low_hz, low_hz + width_hz))
    assert front_end.column_s < front_end.window_s < frame_s / 3


@pytest.mark.parametrize(
    ("frame_s", "band"), [(0, (1, 2)), (float("nan"), (1, 2)), (1, (9, 2)), (1, (0, 1e9))]
)
def test_impossible_frames_and_bands_are_refused(frame_s, band):
    with pytest.raises(ListenpostError):
        make_front_end(frame_s, band)


@pytest.mark.parametrize("name", ["warbler", "whale-continuous"])
def test_real_calls_fit_the_frame_and_band_chosen_for_them(shared_data, name):
    folder = label_recordings([shared_data / name / "audio"], [shared_data / name / "annotations.csv"])
    chosen = make_front_end(*choose_frame_and_band(folder.material, folder.recordings))
    calls = [label for audio in folder.material for label in audio.labels]
    assert chosen.frame_s / 3 < max(call.end - call.start for call in calls) < chosen.frame_s
    inside = [chosen.low_hz <= call.low_hz and call.high_hz <= chosen.high_hz for call in calls]
    assert sum(inside) >= 0.9 * len(calls)
