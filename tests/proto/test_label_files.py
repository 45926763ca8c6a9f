from pathlib import Path

import pytest

from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import AudioIndex, LabelRow, ReviewedRow, read_labels, read_reviewed
from listenpost_proto.labels import Label

HEADER = "file,start,end,low_hz,high_hz,label,verdict,channel\n"


def table(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def test_each_kind_of_row(tmp_path):
    rows = "a.wav,1,2.5,300,900,NA\na.wav,4,4,,,1,Uncertain,2\nb.wav\nc.wav,1,2\n"
    assert read_labels(table(tmp_path / "x.csv", HEADER + rows)) == [
        LabelRow("a.wav", Label(target="NA", start=1, end=2.5, low_hz=300, high_hz=900)),
        LabelRow("a.wav", Label(target="1", start=4, end=4, verdict="uncertain", channel=1)),
        LabelRow("b.wav"),
        LabelRow("c.wav", unnamed=(1, 2)),
    ]


def test_a_spreadsheet_with_its_own_headings_and_no_band(tmp_path):
    path = table(tmp_path / "x.csv", "Label;End (s);Start (s);File name;Notes\nwren;2,5;1;a.wav;faint\n")
    assert read_labels(path) == [LabelRow("a.wav", Label(target="wren", start=1, end=2.5))]


def test_a_header_alone_is_valid(tmp_path):
    assert read_labels(table(tmp_path / "x.csv", HEADER)) == []


def test_a_folder_gives_all_its_tables(tmp_path):
    with pytest.raises(ListenpostError, match="no CSV file under"):
        read_labels(tmp_path)
    table(tmp_path / "may" / "one.CSV", HEADER + "a.wav,1,2,,,wren\n")
    table(tmp_path / "two.csv", HEADER + "b.wav,1,2,,,wren\n")
    table(tmp_path / "._two.csv", "what macOS leaves on a card")
    table(tmp_path / "readme.txt", "notes")
    assert [row.file for row in read_labels(tmp_path)] == ["a.wav", "b.wav"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",1,2,,,wren", "names no file"),
        ("a.wav,3,2,,,wren", "runs from 3 to 2"),
        ("a.wav,-1,2,,,wren", "runs from -1 to 2"),
        ("a.wav,1:03,1:04,,,wren", 'start is "1:03"'),
        ("a.wav,1,2,900,300,wren", "band runs from 900 to 300"),
        ("a.wav,1,2,,,wren,maybe", "verdict"),
        ("a.wav,1,2,,,wren,yes,0", "channels count from 1"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(ListenpostError, match=f"x.csv, line 2: .*{message}"):
        read_labels(table(tmp_path / "x.csv", HEADER + row))


def test_reviewed_audio_is_whole_files_or_spans(tmp_path):
    assert read_reviewed(table(tmp_path / "x.csv", "file\na.wav\n")) == [ReviewedRow("a.wav", None, None, 0)]
    assert read_reviewed(table(tmp_path / "x.csv", "file;start;end;label\na.wav;0;60;wren\n")) == [
        ReviewedRow("a.wav", (0, 60), "wren", 0)
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dawn.WAV", ["card/dawn.wav"]),
        ("dawn", ["card/dawn.wav"]),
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
