"""Real files of every program, against what was found in them by other means."""

import csv
from datetime import datetime

import pytest

from listenpost_proto.label_files import interpret, read_entries, read_label_files, write_entries
from listenpost_proto.label_files.cells import base_name


@pytest.fixture
def samples(shared_data):
    return shared_data / "label-formats"


def test_every_sample_is_read_as_expected(samples, subtests):
    with (samples / "expected.csv").open(encoding="utf-8") as file:
        expected = list(csv.DictReader(file))
    assert len(expected) == 25
    for row in expected:
        with subtests.test(row["file"]):
            check(samples, row)


def check(samples, expected):
    [file] = read_label_files(samples / expected["file"])
    rows = [entry for entry in file.entries if entry.kind != "reviewed"]
    assert (file.format, file.problems) == (expected["format"], [])
    assert file.label_column == expected["label_column"]
    assert len(rows) == int(expected["annotations"])
    labels = {entry.target for entry in rows} - {""}
    assert len(labels) == int(expected["distinct_labels"])
    assert labels == set(expected["labels"].split("|")) - {""}
    named = set() if file.recording else {base_name(entry.file) for entry in file.entries}
    if file.format == "aplose-status":
        # Only the segments that someone finished say anything.
        with (samples / expected["file"]).open() as table:
            segments = {row["filename"]: "FINISHED" in row.values() for row in csv.DictReader(table)}
        assert named == {name for name, is_finished in segments.items() if is_finished}
        named = segments
    assert len(named) == int(expected["audio_files_named"])
    if not rows:
        return
    first, wanted = rows[0], [expected[key] for key in ("first_start", "first_end", "last_start")]
    if file.format == "aplose":
        assert [first.start_time, first.end_time, rows[-1].start_time] == list(
            map(datetime.fromisoformat, wanted)
        )
    else:
        assert [first.start, first.end, rows[-1].start] == pytest.approx(list(map(float, wanted)), abs=1e-6)
    assert first.target == expected["first_label"]
    band = [float(expected[key]) if expected[key] else None for key in ("first_low_hz", "first_high_hz")]
    assert [first.low_hz, first.high_hz] == band


def test_our_csv_loses_nothing_that_any_sample_says(samples, tmp_path):
    def plain(entries):
        return [
            x._replace(start=round(x.start, 9), end=round(x.end, 9), extras=dict(x.extras)) for x in entries
        ]

    for path in samples.glob("*/*"):
        entries = read_entries(path)
        write_entries(entries, tmp_path / "ours.csv")
        assert plain(read_entries(tmp_path / "ours.csv")) == plain(entries), path.name


def test_a_selection_in_a_later_file_starts_at_its_offset(samples):
    fifth = read_entries(samples / "raven/Phaethornis-guy-2022.Table.1.selections.txt")[4]
    assert (fifth.file, fifth.start) == ("Phaethornis-guy-238804.wav", 1.6069)
    assert 0.1 < fifth.end - fifth.start < 0.5


def test_only_what_a_person_said_is_a_label(samples):
    assert {entry.kind for entry in read_entries(samples / "birdnet")} == {"detection"}
    bats = interpret(read_entries(samples / "kaleidoscope/id.csv"))
    assert sorted(x.target for x in bats if x.kind == "label") == ["40kHz-LABO", "40kHz-LABO", "40kHz-Myotis"]
    assert len(bats) == 47 - 14


@pytest.mark.parametrize(
    ("name", "weak"),
    [
        ("APOCADO_results_first300", 122),
        ("OHAGEODAMS_results", 680),
        ("ELAN_results", 1705),
        ("aplose_results", 20),
        ("aplose_result", 4),
    ],
)
def test_weak_labels_are_told_from_boxes(samples, name, weak):
    assert sum(entry.kind == "weak" for entry in read_entries(samples / f"aplose/{name}.csv")) == weak


def test_the_task_status_says_who_reviewed_which_hours(samples):
    both = [
        entry for name in ("status", "results") for entry in read_entries(samples / f"aplose/ELAN_{name}.csv")
    ]
    reviewed = [entry for entry in interpret(both) if entry.kind == "reviewed"]
    assert sorted(sum(x.annotator == name for x in reviewed) for name in {x.annotator for x in reviewed}) == [
        1,
        11,
        869,
    ]
    assert all(entry.file.startswith(f"{entry.start_time:%Y_%m_%d_%H_%M_%S}") for entry in reviewed)
    assert {(entry.end_time - entry.start_time).total_seconds() for entry in reviewed} == {3600}
