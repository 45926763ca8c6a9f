import numpy as np

from listenpost_models.splits import has_calls_to_measure, split_sources
from listenpost_proto.spans import overlap
from tests.models.material import boxed, judged, rng, sources
from tests.support import beeps


def split(material):
    return split_sources(sources(material), ["beep"], 1.0, rng())


def used(some, name):
    return {getattr(x.audio, name) for x in some if x.calls("beep") or x.reviewed("beep")}


def recordings(folder, groups):
    return [boxed(folder / f"{i}.wav", 12, range(1, 11, 2), group=group) for i, group in enumerate(groups)]


def test_a_recorder_day_stays_in_one_fold_and_picked_frames_are_never_measured_on(tmp_path):
    clips = [judged(tmp_path / f"{day}.wav", beeps(2, rate=8000), True, group=day) for day in "abcd"]
    folds = split(recordings(tmp_path, "aabbccdd") + clips)
    assert {fold.units for fold in folds} == {"recorder-days"}
    assert sorted(len(used(fold.held_out, "group")) for fold in folds) == [1, 1, 2]
    assert len(set.union(*(used(fold.held_out, "group") for fold in folds))) == 4
    for fold in folds:
        assert not used(fold.training, "group") & used(fold.held_out + fold.picked, "group")
        assert not used(fold.held_out, "path") & {clip.path for clip in clips}
    assert set.union(*(used(fold.picked, "path") for fold in folds)) == {clip.path for clip in clips}


def test_one_day_is_split_by_recording(tmp_path):
    folds = split(recordings(tmp_path, "aaaaaa"))
    assert [fold.units for fold in folds] == ["recordings"] * 3
    for fold in folds:
        assert (len(used(fold.training, "path")), len(used(fold.held_out, "path"))) == (4, 2)
        assert not used(fold.training, "path") & used(fold.held_out, "path")


def test_one_file_is_split_into_blocks_with_a_gap(tmp_path):
    folds = split([boxed(tmp_path / "a.wav", 128, np.arange(0.9, 127, 3.5))])
    assert [fold.units for fold in folds] == ["time blocks"] * 3
    for fold in folds:
        (training,), (held_out,) = fold.training, fold.held_out
        assert len(training.calls("beep")) >= 16
        for start, end in held_out.reviewed("beep"):
            for span in training.reviewed("beep") + training.calls("beep"):
                assert overlap((start - 1, end + 1), span) < 1e-9


def test_few_calls_and_picked_frames_cannot_be_measured_on(tmp_path):
    clips = [judged(tmp_path / f"c{i}.wav", beeps(2, rate=8000), i % 2) for i in range(60)]
    assert not has_calls_to_measure(sources(recordings(tmp_path, "a") + clips), ["beep"], 1.0)
    assert has_calls_to_measure(sources(recordings(tmp_path, "ab")), ["beep"], 1.0)
