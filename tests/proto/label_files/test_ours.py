import pytest

from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import (
    WHOLE,
    Entry,
    read_entries,
    read_label_files,
    read_reviewed,
    reviewed_audio,
)

HEADER = "file,start,end,low_hz,high_hz,label,verdict,channel\n"


def table(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def test_each_kind_of_row(tmp_path):
    rows = "a.wav,1,2.5,300,900,NA\na.wav,4,4,,,1,Uncertain,2\nb.wav\nc.wav,1,2\n"
    assert read_entries(table(tmp_path / "x.csv", HEADER + rows)) == [
        Entry("a.wav", 1, 2.5, 300, 900, "NA"),
        Entry("a.wav", 4, 4, target="1", verdict="uncertain", channel=1),
        Entry("b.wav", kind="reviewed"),
        Entry("c.wav", 1, 2),
    ]


def test_a_spreadsheet_with_its_own_headings_and_no_band(tmp_path):
    path = table(tmp_path / "x.csv", "Label;End (s);Start (s);File name;Notes\nwren;2,5;1;a.wav;faint\n")
    assert read_entries(path) == [Entry("a.wav", 1, 2.5, target="wren", note="faint")]


def test_a_header_alone_is_valid(tmp_path):
    assert read_entries(table(tmp_path / "x.csv", HEADER)) == []


def test_a_folder_gives_all_its_tables(tmp_path):
    with pytest.raises(ListenpostError, match="no label file in"):
        read_entries(tmp_path)
    table(tmp_path / "may" / "one.CSV", HEADER + "a.wav,1,2,,,wren\n")
    table(tmp_path / "two.csv", HEADER + "b.wav,1,2,,,wren\n")
    table(tmp_path / "._two.csv", "what macOS leaves on a card")
    table(tmp_path / "readme.txt", "notes")
    assert [row.file for row in read_entries(tmp_path)] == ["a.wav", "b.wav"]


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
        read_entries(table(tmp_path / "x.csv", HEADER + row))


def test_a_bad_row_does_not_stop_the_rest(tmp_path):
    rows = "a.wav,x,2,,,wren\na.wav,1,5,2,5,,,wren,yes,1\na.wav,3,4,,,wren\n"
    rows += 'a.wav,5,6,,,"wren\na.wav,7,8,,,wren,,\n'
    [file] = read_label_files(table(tmp_path / "x.csv", HEADER + rows))
    assert [entry.start for entry in file.entries] == [3]
    assert [problem.split(": ")[1] for problem in file.problems] == [
        'start is "x", which is not a number',
        "it has 10 cells, and the header only 8",
        "a quotation mark on line 5 is not closed",
    ]


def test_a_scan_s_table_keeps_its_offsets_apart_from_its_times_of_day(tmp_path):
    text = "file,start,end,label,score,start_time\na.wav,1,2,wren,0.9,2024-05-01T05:00:01.000+02:00\n"
    [entry] = read_entries(table(tmp_path / "x.csv", text))
    assert (entry.start, entry.score, entry.start_time.minute) == (1, 0.9, 0)
    [entry] = read_entries(table(tmp_path / "x.csv", "file,start_time,end_time,label\na.wav,1,2,wren\n"))
    assert (entry.start, entry.start_time) == (1, None)


def test_a_file_that_lists_reviewed_spans_implies_no_others(tmp_path):
    def reviewed(rows):
        entries = read_entries(table(tmp_path / "x.csv", f"file,start,end,label,annotator,row_kind\n{rows}"))
        return [(x.file, x.start, x.end, x.target, x.annotator) for x in reviewed_audio(entries)]

    assert reviewed("a.wav,1,2,wren,A\nb.wav,,,,B\n") == [
        ("a.wav", 0, WHOLE, "", "A"),
        ("b.wav", 0, WHOLE, "", "B"),
    ]
    assert reviewed("a.wav,1,2,wren,A\na.wav,0,9,wren,B,reviewed\n") == [("a.wav", 0, 9, "wren", "B")]


def test_reviewed_audio_is_whole_files_or_spans(tmp_path):
    [whole] = read_reviewed(table(tmp_path / "x.csv", "file\na.wav\n"))
    [span] = read_reviewed(table(tmp_path / "x.csv", "file;start;end;label\na.wav;0;60;wren\n"))
    assert [(x.start, x.end, x.target) for x in (whole, span)] == [(0, WHOLE, ""), (0, 60, "wren")]


def test_tables_behind_a_link_are_read_once(tmp_path):
    table(tmp_path / "elsewhere" / "one.csv", HEADER + "a.wav,1,2,,,wren\n")
    table(tmp_path / "labels" / "two.csv", HEADER + "b.wav,1,2,,,wren\n")
    (tmp_path / "labels" / "may").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "labels")
    assert [row.file for row in read_entries(tmp_path / "labels")] == ["a.wav", "b.wav"]
