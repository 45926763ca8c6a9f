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


RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n"
BIRDNET = "Start (s),End (s),Scientific name,Common name,Confidence\n0,3,T t,wren,0.9\n"


def from_files(tmp_path, files, audio="audio"):
    for name, text in files.items():
        (tmp_path / "labels").mkdir(exist_ok=True)
        (tmp_path / "labels" / name).write_text(text)
    return label_recordings([tmp_path / audio], [tmp_path / "labels"])


def calls(folder):
    return {
        x.path.name: [(label.start, label.end, label.verdict) for label in x.labels] for x in folder.material
    }


def test_a_folder_may_mix_formats_and_an_empty_table_means_no_calls(load, tmp_path):
    files = {
        "a.Table.1.selections.txt": f"{RAVEN}1\tSpectrogram 1\t1\t1\t2\t300\t900\twren\n",
        "b.txt": "3\t4\twren\n",
        "c.Table.1.selections.txt": RAVEN,
        "c.BirdNET.results.csv": BIRDNET,
        "notes.txt": "Rain all day",
    }
    folder = from_files(tmp_path, files)
    assert calls(folder) == {"a.wav": [(1, 2, "yes")], "b.wav": [(3, 4, "yes")], "c.flac": []}
    assert reviewed(folder)["c.flac"] == [("wren", 0, 5)]
    assert [warning.split(": ")[1] for warning in folder.warnings] == ["notes.txt.", "c.BirdNET.results.csv."]


def test_another_program_s_detections_are_refused_until_someone_checks_them(load, tmp_path):
    with pytest.raises(ListenpostError, match=r"detections, not labels.*fill in the column verdict"):
        from_files(tmp_path, {"a.BirdNET.results.csv": BIRDNET})
    checked = "file,start,end,label,row_kind,verdict\na,0,1,wren,detection,yes\na,2,3,wren,detection,\n"
    folder = from_files(tmp_path, {"checked.csv": checked + "b,2,3,wren,detection,\n"})
    assert calls(folder) == {"a.wav": [(0, 1, "yes"), (2, 3, "uncertain")]}


def test_an_export_counts_only_its_reviewed_spans(load, tmp_path):
    rows = "a.wav,1,2,wren,label\na.wav,0,3,wren,reviewed\nb.wav,1,2,wren,label\n"
    folder = from_files(tmp_path, {"export.csv": f"file,start,end,label,row_kind\n{rows}"})
    assert reviewed(folder) == {"a.wav": [("wren", 0, 3)], "b.wav": []}


def test_aplose_s_rows_find_their_recording_by_time(tmp_path):
    write_audio(tmp_path / "audio" / "20240501T050000Z.wav", beeps(30))
    text = "filename,start_time,end_time,annotation,annotator,start_datetime,end_datetime,is_box\n"
    for start, end, is_box in [(0, 10, 0), (2, 3, 1)]:
        times = ",".join(f"2024-05-01T07:00:{10 + time}+02:00" for time in (start, end))
        text += f"segment.wav,{start},{end},wren,A,{times},{is_box}\n"
    folder = from_files(tmp_path, {"results.csv": text})
    assert list(calls(folder).values()) == [[(12, 13, "yes")]]
    assert list(reviewed(folder).values()) == [[("wren", 10, 20)]]


def test_a_lone_track_goes_with_a_lone_recording_whatever_its_name(load, tmp_path):
    folder = from_files(tmp_path, {"Labels 1.txt": "1\t2\twren\n"}, audio="audio/b.wav")
    assert calls(folder) == {"b.wav": [(1, 2, "yes")]}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        # Answers on two clips.
        (
            "0,2,,,yes,A 0,2,,,yes,B 0,2,,,no,C 2,4,,,yes,A 2,4,,,no,B 2,4,,,no,C",
            [(0, 2, "yes"), (2, 4, "no")],
        ),
        # Boxes: two of three drew the first, and one the second.
        ("1,2,300,900,,A 1.2,2.2,300,900,,B 3,4,300,900,,C", [(1.1, 2.1, "yes")]),
        ("1,2,300,900,,A 1,2,300,900,,B 3,4,300,900,,B", [(1, 2, "yes"), (3, 4, "uncertain")]),
    ],
)
def test_several_annotators_count_by_majority(load, tmp_path, rows, expected):
    text = "".join(f"a.wav,wren,{row}\n" for row in rows.split())
    folder = from_files(tmp_path, {"x.csv": f"file,label,start,end,low_hz,high_hz,verdict,annotator\n{text}"})
    assert calls(folder) == {"a.wav": expected}
    assert ("wren", 0, 5) in reviewed(folder)["a.wav"]
