import numpy as np

from listenpost_models.splits import split_sources
from listenpost_proto.spans import overlap
from tests.models.material import boxed, judged, rng, sources
from tests.support import beeps


def split(material):
    return split_sources(sources(material), ["beep"], 1.0, rng())


def used(some, name):
    return {getattr(x.audio, name) for x in some if x.calls("beep") or x.reviewed("beep")}


def recordings(folder, groups):
    return [boxed(folder / f"{i}.wav", 12, range(1, 11, 2), group=group) for i, group in enumerate(groups)]


def test_a_recorder_day_stays_on_one_side_and_its_picked_frames_on_neither(tmp_path):
    clips = [judged(tmp_path / f"{day}.wav", beeps(2, rate=8000), True, group=day) for day in "abcd"]
    result = split(recordings(tmp_path, "aabbccdd") + clips)
    assert result.units == "recorder-days"
    assert (len(used(result.training, "group")), len(used(result.held_out, "group"))) == (3, 1)
    assert not used(result.training, "group") & used(result.held_out, "group")
    assert not {clip.path for clip in clips} & {x.audio.path for x in result.held_out if x.reviewed("beep")}


def test_one_day_is_split_by_recording(tmp_path):
    result = split(recordings(tmp_path, "aaaaaa"))
    assert result.units == "recordings"
    assert (len(used(result.training, "path")), len(used(result.held_out, "path"))) == (4, 2)
    assert not used(result.training, "path") & used(result.held_out, "path")


def test_one_file_is_split_into_blocks_with_a_gap(tmp_path):
    result = split([boxed(tmp_path / "a.wav", 128, np.arange(0.9, 127, 3.5))])
    (training,), (held_out,) = result.training, result.held_out
    assert result.units == "time blocks"
    assert len(training.calls("beep")) >= 18
    for start, end in held_out.reviewed("beep"):
        for span in training.reviewed("beep") + training.calls("beep"):
            assert overlap((start - 1, end + 1), span) < 1e-9


def test_nothing_is_held_out_of_few_calls_or_of_picked_frames(tmp_path):
    clips = [judged(tmp_path / f"c{i}.wav", beeps(2, rate=8000), i % 2) for i in range(60)]
    assert split(recordings(tmp_path, "abc") + clips) is None
