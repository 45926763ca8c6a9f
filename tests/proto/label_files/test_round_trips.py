import csv
import io
import re
import zipfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import FORMATS, Entry, Facts, interpret, read_entries, write_entries
from listenpost_proto.label_files.reading import read_label_source
from listenpost_proto.label_files.writing import file_names, layout_for
from listenpost_proto.tables import Source

DAWN = datetime(2024, 5, 1, 5, tzinfo=UTC)
FORMULAS = ["=1+1", "+x", "-2", "@SUM(A1)", "'=1+1", '"=1+1"', '=HYPERLINK("a";"b")', "<b>,x</b>"]
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)

names = st.sampled_from([*FORMULAS, "NA", "1", "?"]) | st.text(
    "abé鳥'\"=,;|\\-1. ", min_size=1, max_size=8
).map(lambda text: " ".join(text.split()) or "x")


@st.composite
def labels(draw):
    start, length = draw(st.floats(0, 1e5)), draw(st.floats(0, 600))
    low = draw(st.none() | st.floats(0, 1e5))
    band = (None, None) if low is None else (low, low + draw(st.floats(1, 1e5)))
    entry = Entry("a.wav", start, start + length, *band, draw(names), channel=draw(st.integers(0, 3)))
    return timed(entry._replace(verdict=draw(st.sampled_from(["yes", "uncertain"]))))


def timed(entry):
    start, end = (DAWN + timedelta(seconds=time) for time in (entry.start, entry.end))
    return entry._replace(start_time=start, end_time=end)


def written(entries, name):
    return "".join(FORMATS[name].write(entries, layout_for(entries)))


def back(entries, name):
    file = read_label_source(Source("a.txt", written(entries, name)))
    assert file.problems == []
    assert name in file.format
    return file.entries


@pytest.mark.parametrize("name", FORMATS)
@quick
@given(st.lists(labels(), min_size=1, max_size=4))
def test_a_round_trip_keeps_times_bands_and_names(name, entries):
    for before, after in zip(entries, back(entries, name), strict=True):
        assert after[1:3] == pytest.approx(before[1:3], abs=1e-6, rel=0)
        assert after.target == before.target
        if name != "birdnet":
            assert after[3:5] == pytest.approx(before[3:5], abs=1e-6)
            assert (after.kind, after.verdict) == ("label", before.verdict)
        if "channel" not in FORMATS[name].loses:
            assert after.channel == before.channel
        if name == "aplose":
            assert abs(after.start_time - before.start_time) <= timedelta(microseconds=500)


@pytest.mark.parametrize("name", FORMATS)
def test_formulas_stay_text_and_come_back_unchanged(name):
    entries = [timed(Entry(f"{x[:2]}.wav", 1, 2, target=x, annotator=x, note=f"{x}  {x}")) for x in FORMULAS]
    groups = [[entry] for entry in entries]
    for group in groups:
        lines = csv.reader(io.StringIO(written(group, name)), delimiter="\t" if FORMATS[name].ending else ",")
        assert not [cell for line in lines for cell in line if cell.startswith(tuple("=+-@"))]
        [after], [before] = back(group, name), group
        assert after.target == before.target
        assert name == "audacity" or after.file == before.file
        if name in ("csv", "raven", "aplose"):
            assert (after.annotator, after.note) == (before.annotator, before.note)


@pytest.mark.parametrize("name", FORMATS)
def test_a_detection_is_still_one_in_every_format(name):
    entry = timed(Entry("a.wav", 0, 3, target="wren", kind="detection", score=0.7, origin="birdnet"))
    assert [found.kind for found in back([entry], name)] == ["detection"]


def test_our_csv_keeps_every_detail():
    label = timed(
        Entry("north/a.wav", 1, 2, 30, 40, "wren", "label", "uncertain", 0.5, 0.25, 1, "A", "May", "person")
    )
    label = label._replace(labelled_at=DAWN, note='two\nlines, "quoted"', extras=(("=distance", "-3"),))
    entries = [label, Entry("b.wav", 0, 60, target="wren", kind="reviewed", annotator="B", exhaustive=False)]
    assert back(entries, "csv") == entries


@pytest.mark.parametrize("output", ["folder", "labels.zip"])
@pytest.mark.parametrize("name", ["raven", "audacity"])
def test_recordings_of_one_name_get_a_file_each(tmp_path, name, output):
    entries = [
        Entry(f"C:\\card\\{site}\\a.wav", n, 9, target="wren") for n, site in enumerate(["north", "south"])
    ]
    silent = Entry("b.wav", kind="reviewed")
    left_out = [Entry("c.wav", 1, 2, target="wren", verdict="no"), Entry("c.wav", 0, 5, kind="reviewed")]
    paths = write_entries([*entries, silent, *left_out], tmp_path / output, name)
    found = [path.relative_to(tmp_path / output).as_posix() for path in paths]
    if output.endswith(".zip"):
        with zipfile.ZipFile(paths[0]) as archive:
            found = archive.namelist()
    assert sorted(found) == [stem + FORMATS[name].ending for stem in ("b", "north/a", "south/a")]
    assert [(re.split(r"[\\/]", x.file)[-2], x.start) for x in read_entries(tmp_path / output)] == [
        ("north", 0),
        ("south", 1),
    ]


def test_names_from_a_label_file_stay_inside_the_output_folder():
    names = file_names(["../../a.wav", "/etc/a.wav", "C:\\a.wav", "a.wav", "A.flac", "x?.wav"], ".txt")
    assert len({name.lower() for name in names.values()}) == 6
    assert not [
        name
        for name in names.values()
        if name.startswith("/") or {".."} & set(name.split("/")) or ":" in name
    ]


def test_a_combined_raven_table_counts_on_through_earlier_files(tmp_path):
    entries = [
        Entry("a.wav", 1, 2, target="x"),
        Entry("b.wav", 3, 5, target="x"),
        Entry("a.wav", 7, 8, target="x"),
    ]
    recordings = {"a.wav": Facts(None, 60, 8000), "b.wav": Facts(None, 30, 8000)}
    [path] = write_entries(entries, tmp_path / "all.txt", "raven", recordings)
    assert path.read_text().splitlines()[3].split("\t")[3:7] == [
        "63.000000",
        "65.000000",
        "0.000000",
        "4000.000000",
    ]
    assert [entry[:3] for entry in read_entries(path)] == [("a.wav", 1, 2), ("a.wav", 7, 8), ("b.wav", 3, 5)]


@pytest.mark.parametrize("name", FORMATS)
@quick
@given(
    st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 12), st.text('\t\n,;"\\-.9e\0', max_size=4)), max_size=4
    )
)
def test_a_damaged_file_gives_sound_rows_or_a_message(name, edits):
    text = written([timed(Entry("a.wav", n, n + 1.5, 100, 900, "wren")) for n in range(3)], name)
    for place, length, new in edits:
        place %= len(text) + 1
        text = text[:place] + new + text[place + length :]
    with suppress(ListenpostError):
        for entry in interpret(read_label_source(Source("a.txt", text)).entries):
            assert 0 <= entry.start <= entry.end
            if entry.kind == "label" and entry.target:
                entry.label()
