from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from listenpost_proto.label_files import AudioIndex, Entry, Facts, LabelFile, place

DAWN = datetime(2024, 5, 1, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dawn.WAV", ["card/dawn.wav"]),
        ("dawn", ["card/dawn.wav"]),
        ("dawn_labels", ["card/dawn.wav"]),
        ("/elsewhere/dusk.wav", ["card/dusk.flac"]),
        ("D:\\study/north\\0500.wav", ["card/north/0500.wav"]),
        ("0500.wav", ["card/north/0500.wav", "card/south/0500.wav"]),
        ("west/0500.wav", ["card/north/0500.wav", "card/south/0500.wav"]),
        ("étang.wav", ["card/e\u0301tang.wav"]),
        ("noon.wav", []),
    ],
)
def test_audio_is_found_by_name_and_ties_are_broken_by_folder(name, expected):
    names = ["dawn.wav", "dusk.flac", "north/0500.wav", "south/0500.wav", "e\u0301tang.wav"]
    assert AudioIndex(Path("card", name) for name in names).find(name) == [Path(path) for path in expected]


def label(file, start=1, end=2):
    return Entry(file, start, end, target="wren")


def spans(placement):
    return {path.as_posix(): [(x.start, x.end) for x in found] for path, found in placement.found.items()}


def test_a_table_belongs_to_the_recording_beside_it():
    files = [
        LabelFile("a.txt", "audacity", [label("a", start)], recording="a", folder=site)
        for start, site in enumerate(["north", "south"])
    ]
    index = AudioIndex([Path("north/a.wav"), Path("south/a.wav")])
    assert spans(place(files, index)) == {"north/a.wav": [(0, 2)], "south/a.wav": [(1, 2)]}


def test_the_labels_of_an_absent_recording_do_not_go_to_its_namesake():
    file = LabelFile("x.csv", "csv", [label("north/a.wav", 0), label("south/a.wav", 1)])
    placement = place([file], AudioIndex([Path("south/a.wav")]))
    assert (spans(placement), placement.missing) == ({"south/a.wav": [(1, 2)]}, {"north/a.wav": 1})


def by_time(file, start, end, **minutes):
    """Recordings of a minute each, which start these minutes after dawn."""
    times = {"start_time": DAWN + timedelta(seconds=start), "end_time": DAWN + timedelta(seconds=end)}
    entry = label(file, 0, end - start)._replace(by_time=True, exhaustive=False, **times)
    index = AudioIndex(
        map(Path, minutes),
        lambda path: Facts(
            None if (n := minutes[path.name]) is None else DAWN + timedelta(minutes=n), 60, 8000
        ),
    )
    return place([LabelFile("x.csv", "aplose", [entry])], index)


def test_a_segment_s_rows_are_placed_by_their_time():
    assert spans(by_time("segment", 70, 72, a=0, b=1)) == {"b": [(10, 12)]}
    assert spans(by_time("segment", 58, 63, a=0, b=1)) == {"a": [(58, 60)], "b": [(0, 3)]}
    assert spans(by_time("segment", 60, 60, a=0, b=1)) == {"b": [(0, 0)]}
    assert by_time("segment", 130, 131, a=0, b=1).missing == {"segment": 1}


def test_recorders_that_ran_together_are_told_apart_only_by_name():
    assert list(by_time("segment", 5, 6, a=0, b=0).ambiguous) == ["segment"]
    assert spans(by_time("b", 5, 6, a=0, b=0)) == {"b": [(5, 6)]}
    assert spans(by_time("b", 5, 6, a=0, b=None)) == {"b": [(0, 1)]}


@pytest.mark.parametrize(("form", "is_suspect"), [("raven", True), ("csv", False)])
def test_other_programs_times_in_a_triggered_recording_are_not_trusted(form, is_suspect):
    name = "20240501_050000T.WAV"
    assert (
        bool(place([LabelFile("x", form, [label(name)])], AudioIndex([Path(name)])).unexpanded) == is_suspect
    )
