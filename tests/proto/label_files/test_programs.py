"""The habits of each program, in small made-up files."""

import pytest

from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import Hints, interpret, reviewed_audio
from listenpost_proto.label_files.reading import UnknownFormatError, read_label_source
from listenpost_proto.tables import Source

RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)|Low Freq (Hz)|High Freq (Hz)"
APLOSE = "dataset,filename,result_id,is_update_of_id,start_time,end_time,annotation,annotator,"
APLOSE += "start_datetime,end_datetime,type"


def read(*lines, name="a.Table.1.selections.txt", **hints):
    return read_label_source(Source(name, "\n".join(lines).replace("|", "\t")), Hints(**hints))


def aplose_row(number, start, end, label, kind, who="A", corrects=""):
    times = ",".join(f"2024-05-01T07:00:{second:02}+02:00" for second in (start, end))
    return f"d,2024_05_01_07_00_00.wav,{number},{corrects},{start},{end},{label},{who},{times},{kind}"


def test_raven_keeps_one_row_of_each_selection_and_prefers_the_spectrogram():
    file = read(
        f"{RAVEN}|Annotation|Species",
        '1|Waveform 1|1|1|2|0|8000||5" call',
        "2|Waveform 1|2|3|4|0|8000||robin",
        "1|Spectrogram 1|1|1|2|300|900",
        "1|Spectrogram 1|1|7|8|300|900||wren",
    )
    assert [(*x[:6], x.channel) for x in file.entries] == [
        ("a", 1, 2, 300, 900, '5" call', 0),
        ("a", 3, 4, 0, 8000, "robin", 1),
        ("a", 7, 8, 300, 900, "wren", 0),
    ]
    assert (file.label_column, file.other_columns) == ("Species", ["Annotation"])


def test_the_user_can_say_what_a_table_does_not():
    lines = f"{RAVEN}|Species|Who", "1|S|1|1|2|3|4|wren|robin", "2|S|1|5|6|3|4|wren"
    file = read(*lines, label_column="who", label="owl", recording="b.wav")
    assert [(x.file, x.target) for x in file.entries] == [("b.wav", "robin"), ("b.wav", "owl")]
    with pytest.raises(ListenpostError, match=r'no column "Bird". It has: Selection, View'):
        read(*lines, label_column="Bird")


def test_several_recordings_with_no_offsets_are_refused():
    with pytest.raises(ListenpostError, match="add the measurement File Offset"):
        read(f"{RAVEN}|Begin File", "1|S|1|1|2|3|4|a.wav", "2|S|1|61|62|3|4|b.wav")


def test_a_combined_birdnet_table_is_read_by_offset_and_without_its_placeholder():
    file = read(
        f"{RAVEN}|Common Name|Species Code|Confidence|Begin Path|File Offset (s)",
        "1|Spectrogram 1|1|0|3|0|15000|nocall|nocall|1.0|C:\\a.wav|0",
        "2|Spectrogram 1|1|63|66|0|15000|Wren|winwre4|0.8|C:\\b.wav|3",
    )
    assert [(*x[:3], x.target, x.kind, x.score) for x in file.entries] == [
        ("C:\\b.wav", 3, 6, "Wren", "detection", 0.8)
    ]


def test_birdnet_in_kaleidoscope_s_style():
    file = read(
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence",
        "d,f,a.wav,3,3,T t,Wren,0.8",
    )
    assert [(*x[:3], x.target, x.kind, x.score) for x in file.entries] == [
        ("d/f/a.wav", 3, 6, "Wren", "detection", 0.8)
    ]


def test_audacity_points_bands_and_decimal_commas():
    file = read(
        "1,5|2|a call", "\\|-1.0|900", "\\|1|2", "3|point", "4|4|", "x|5|bad", "\\|1|2", "0|1|7", name="a.txt"
    )
    assert [entry[1:6] for entry in file.entries] == [
        (1.5, 2, None, 900, "a call"),
        (3, 3, None, None, "point"),
        (4, 4, None, None, ""),
        (0, 1, None, None, "7"),
    ]
    assert file.problems == ['a.txt, line 6: start is "x", which is not a number']


@pytest.mark.parametrize(
    "text", ["item,annotator,label\n1,2,x", "depth|salinity\n1|2", "Field notes\nRain all day"]
)
def test_other_tables_are_not_taken_for_label_tracks(text):
    with pytest.raises(UnknownFormatError, match="is not a label file"):
        read(text)


def test_kaleidoscope_s_noise_and_no_id_are_no_species():
    rows = [
        f"a.wav,0,{n},1,{names}"
        for n, names in enumerate(["Noise,", "BAT,Noise", "BAT,NoID", "NoID,BAT", "BAT,"])
    ]
    found = interpret(read("IN FILE,CHANNEL,OFFSET,DURATION,AUTO ID*,MANUAL ID", *rows).entries)
    assert [(x.start, x.kind, x.target) for x in found] == [
        (1, "reviewed", ""),
        (2, "label", ""),
        (3, "label", "BAT"),
        (4, "detection", "BAT"),
    ]


def test_aplose_counts_each_call_once_and_only_its_segment_as_reviewed():
    file = read(
        APLOSE,
        aplose_row(1, 0, 10, "click", "WEAK"),
        aplose_row(2, 1, 2, "click", "BOX"),
        aplose_row(3, 1, 3, "click", "BOX", who="B", corrects=2),
        aplose_row(4, 0, 10, "click", "WEAK", who="C"),
        aplose_row(5, 0, 10, "boat", "WEAK"),
    )
    found = interpret(file.entries)
    assert [(x.annotator, x.target, x.end, x.verdict) for x in found if x.kind == "label"] == [
        ("B", "click", 3, "yes"),
        ("C", "click", 10, "uncertain"),
        ("A", "boat", 10, "yes"),
    ]
    assert [(x.annotator, x.start, x.end) for x in reviewed_audio(found)] == [(who, 0, 10) for who in "ABC"]


def test_only_finished_segments_are_reviewed_and_their_names_are_read_on_the_results_clock():
    results = read(APLOSE, aplose_row(1, 0, 10, "click", "WEAK"))
    status = read(
        "dataset,filename,A", "d,2024_05_01_07_00_00.wav,CREATED", "d,2024_05_01_07_00_10.wav,FINISHED"
    )
    [span] = reviewed_audio(interpret(results.entries + status.entries))
    assert (span.start_time.isoformat(), span.end) == ("2024-05-01T05:00:10+00:00", 10)


def test_a_time_with_no_zone_is_not_guessed():
    file = read(APLOSE, aplose_row(1, 1, 2, "click", "BOX").replace("+02:00", ""))
    assert (file.entries, "not a time with its zone" in file.problems[0]) == ([], True)


def test_choosing_the_scientific_name_leaves_birdnet_s_rows_detections():
    lines = "Start (s),End (s),Scientific name,Common name,Confidence,File", "0,3,T t,Wren,0.8,a.wav"
    assert [(x.target, x.kind) for x in read(*lines, label_column="scientific name").entries] == [
        ("T t", "detection")
    ]


def test_a_table_of_only_bad_rows_does_not_say_that_there_are_no_calls():
    assert (read(RAVEN).says_no_calls, read(RAVEN, "1|S|1|x|2|3|4").says_no_calls) == (True, False)
