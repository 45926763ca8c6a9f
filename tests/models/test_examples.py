"""Training without a label file."""

import numpy as np
import pytest

import listenpost
from listenpost_models.call_finding import find_calls
from listenpost_models.examples import label_examples
from tests.support import beeps, write_audio


def labels(tmp_path, files, targets=(), frame_s=None):
    for seed, (name, (seconds, at)) in enumerate(files.items()):
        write_audio(tmp_path / name, beeps(seconds, at, seed=seed))
    folder = label_examples([tmp_path], targets, frame_s)
    return folder, {
        x.path.stem: [(y.target, round(y.start, 1), round(y.end, 1)) for y in x.labels]
        for x in folder.material
    }


@pytest.mark.parametrize(("rate", "hz"), [(2000, 200), (44100, 3000), (250_000, 45_000)])
def test_the_loud_sounds_of_a_reference_are_its_calls(rate, hz):
    faint = beeps(9, [7], rate, hz * 1.5, level=0.03, seed=1)
    calls = find_calls(beeps(9, [1, 4], rate, hz, level=0.6) + faint, rate, "beep")
    np.testing.assert_allclose([(x.start, x.end) for x in calls], [(1, 1.3), (4, 4.3)], atol=0.13)
    assert all(0.6 * hz < x.low_hz < hz < x.high_hz < 1.4 * hz for x in calls)
    assert (
        find_calls(beeps(9, rate=rate), rate, "beep") == find_calls(np.zeros(rate, np.int16), rate, "x") == []
    )


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("Positive", "NEGATIVE"), ("wren", "noise/wind")])
def test_clips_of_one_length_are_labelled_whole(tmp_path, yes, no):
    folder, found = labels(tmp_path, {f"{yes}/a.wav": (2, [1]), f"{no}/b.wav": (2, [])}, ["wren"])
    assert found == {"a": [("wren", 0, 2)], "b": []}
    assert all(audio.reviewed for audio in folder.material)


def test_folders_name_targets_and_a_reference_is_negative_only_for_the_others(tmp_path):
    folder, found = labels(
        tmp_path,
        {"wren/a.wav": (5, [1]), "robin/b.wav": (5, [2]), "robin/c.wav": (20, [])},
        ["robin", "wren"],
    )
    assert found == {"a": [("wren", 1, 1.3)], "b": [("robin", 2, 2.3)]}
    assert [[x.target for x in audio.reviewed] for audio in folder.material] == [["wren"], ["robin"]]
    assert "no sound stands out" in folder.unreadable[tmp_path / "robin" / "c.wav"]


def test_the_same_audio_as_yes_and_as_no_is_refused(tmp_path):
    for name in ("yes", "no"):
        write_audio(tmp_path / name / "a.wav", beeps(2, [1]))
    with pytest.raises(listenpost.ListenpostError, match="are the same audio"):
        label_examples([tmp_path], [], None)


def test_recordings_with_neither_labels_nor_a_target_are_not_guessed_at(tmp_path):
    with pytest.raises(listenpost.ListenpostError, match="Give --labels"):
        labels(tmp_path, {"20240501/a.wav": (5, [1])})


@pytest.mark.thorough
def test_clean_references_and_unlabelled_audio_find_the_faint_calls_in_that_audio(tmp_path):
    write_audio(tmp_path / "references" / "a.wav", beeps(6, [1, 3, 5], level=0.9))
    calls, others = np.arange(3.0, 90, 15), np.arange(9.0, 90, 15)
    field = beeps(90, calls, level=0.05, seed=1) + beeps(90, others, hz=2400, level=0.05, seed=2)
    path = write_audio(tmp_path / "field" / "a.wav", field)
    options = {"targets": "beep", "band": (1000, 3500), "recipe": "quick", "steps": 150}
    with pytest.raises(listenpost.ListenpostError, match="or unlabelled ones from the same place"):
        listenpost.train(tmp_path / "references", None, tmp_path / "m.onnx", **options)
    trained = listenpost.train(tmp_path / "references", None, tmp_path / "m.onnx", unlabelled=path, **options)
    found = [(x.start + x.end) / 2 for x in listenpost.scan(path, trained.path).detections]
    assert np.abs(calls[:, None] - found).min(axis=1).max() < 0.6
