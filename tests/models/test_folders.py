import shutil

import numpy as np
import pytest

from listenpost_models.folders import label_recordings
from listenpost_proto.errors import ListenpostError
from tests.support import beeps, write_audio


@pytest.fixture
def load(tmp_path):
    for seed, name in enumerate(["a.wav", "b.wav", "c.flac"]):
        write_audio(tmp_path / "audio" / name, beeps(5, seed=seed))

    def load(rows, reviewed=None, **options):
        (tmp_path / "labels.csv").write_text(f"file,start,end,label,verdict,channel\n{rows}")
        if reviewed:
            options["reviewed_file"] = tmp_path / "reviewed.csv"
            options["reviewed_file"].write_text(f"file,start,end,label\n{reviewed}")
        return label_recordings([tmp_path / "audio"], [tmp_path / "labels.csv"], **options)

    return load


def reviewed(folder):
    return {x.path.name: [(s.target, s.start, s.end) for s in x.reviewed] for x in folder.material}


def test_a_recording_that_the_labels_name_is_reviewed_and_any_other_is_not(load):
    folder = load("a.wav,1,2,wren\nb.wav,1,2,robin\n", targets=["wren"])
    assert reviewed(folder) == {"a.wav": [("wren", 0, 5)], "b.wav": [("wren", 0, 5)]}
    assert [len(audio.labels) for audio in folder.material] == [1, 0]
    assert [path.name for path in folder.unlabelled] == ["c.flac"]
    assert [x.id for x in folder.recordings.values()] == [audio.recording for audio in folder.material]
    assert folder.warnings == []


def test_every_label_is_a_target_unless_some_are_named(load):
    assert load("a.wav,1,2,wren\nb.wav,1,2,robin\n").targets == ["robin", "wren"]


def test_all_reviewed_needs_no_positives(load):
    folder = load("", targets=["wren"], all_reviewed=True)
    assert reviewed(folder) == {name: [("wren", 0, 5)] for name in ("a.wav", "b.wav", "c.flac")}


def test_a_reviewed_file_says_all_that_was_finished(load):
    folder = load("a.wav,1,2,wren\na.wav,3,4,wren,no\n", "b.wav,2,60,wren\nb.wav,0,1,robin\nc.flac\n")
    assert reviewed(folder) == {
        "a.wav": [("wren", 3, 4)],
        "b.wav": [("wren", 2, 5)],
        "c.flac": [("wren", 0, 5)],
    }
    with pytest.raises(ListenpostError, match="not both"):
        load("", "a.wav", all_reviewed=True)


def test_a_copy_does_not_turn_calls_into_negatives(load, tmp_path):
    shutil.copy(tmp_path / "audio" / "a.wav", tmp_path / "audio" / "0-backup.wav")
    assert [len(audio.labels) for audio in load("a.wav,1,2,wren\n", all_reviewed=True).material] == [1, 0, 0]


def test_only_the_labelled_channel_of_a_stereo_file_is_reviewed(load, tmp_path):
    write_audio(tmp_path / "audio" / "d.wav", np.stack([beeps(5), beeps(5, seed=1)], axis=1))
    assert [span.channel for span in load("d.wav,1,2,wren,yes,2\n").material[0].reviewed] == [1]
    assert "Only channel 1" in load("d.wav,1,2,wren\n").warnings[0]


def test_an_unreadable_recording_is_named_and_the_rest_goes_on(load, tmp_path):
    for name in ("b.wav", "c.flac"):
        (tmp_path / "audio" / name).write_text("not audio")
    folder = load("a.wav,1,2,wren\nb.wav,1,2,wren\n")
    assert [path.name for path in folder.unreadable] == ["b.wav", "c.flac"]
    assert list(reviewed(folder)) == ["a.wav"]


@pytest.mark.parametrize(
    ("row", "warning", "verdicts"),
    [
        ("lost.wav,1,2,wren", "No recording was found for the labels of lost.wav", ["yes"]),
        ("a.wav,1200,1300,wren", "left out 1 of its labels, which lie outside its 5 s", ["yes"]),
        ("a.wav,3,4,wren,yes,2", "channels count from 1", ["yes"]),
        ("a.wav,3,4,Wren", '"Wren" counts as another sound than "wren"', ["yes"]),
        ("a.wav,3,4,", "times but no label", ["yes", "uncertain"]),
    ],
)
def test_doubtful_rows_get_a_warning(load, row, warning, verdicts):
    folder = load(f"a.wav,1,2,wren\n{row}\n", targets=["wren"])
    assert warning in "".join(folder.warnings)
    assert [label.verdict for label in folder.material[0].labels] == verdicts


def test_labels_that_match_no_audio_or_several_files_are_refused(load, tmp_path):
    with pytest.raises(ListenpostError, match=r"match no audio. They name x.wav; the recordings are a.wav"):
        load("x.wav,1,2,wren\n")
    write_audio(tmp_path / "audio" / "south" / "a.wav", beeps(5, seed=9))
    with pytest.raises(ListenpostError, match="could be any of"):
        load("a.wav,1,2,wren\n")
    assert load("south\\a.wav,1,2,wren\n").material[0].path.parent.name == "south"
