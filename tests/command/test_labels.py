import csv

import pytest

from listenpost.cli import main
from tests.support import beeps, write_audio

OURS = "file,start,end,low_hz,high_hz,label,verdict\n20240501_070000.wav,1,2,,,wren\n"


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        (tmp_path / "in.csv").write_text(text)
        with pytest.raises(SystemExit) as stop:
            main(["labels", "convert", "in.csv", *options])
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_bad_row_is_named_and_the_rest_is_converted(convert):
    status, out, err = convert(f"{OURS}20240501_070000.wav,x,2,,,wren\n", "-o", "-", "--to", "Audacity")
    assert (status, out) == (1, "1.000000\t2.000000\twren\n")
    assert 'in.csv, line 3: start is "x"' in err


def test_it_says_what_a_format_cannot_hold(convert, tmp_path):
    status, _, err = convert(
        f"{OURS}b.wav,1,2,300,900,wren\nb.wav,3,4,,,wren,no\n", "-o", "out", "--to", "raven"
    )
    assert (status, 'no place for 1 "no" label(s)' in err) == (0, True)
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_aplose_needs_the_audio_s_start(convert, tmp_path):
    status, _, err = convert(OURS, "-o", "out.csv", "--to", "aplose")
    assert (status, "--audio" in err, (tmp_path / "out.csv").exists()) == (2, True, False)
    write_audio(tmp_path / "card" / "20240501_070000.wav", beeps(3))
    status, out, _ = convert(OURS, "-o", "-", "--to", "aplose", "--audio", "card", "--timezone", "UTC+2")
    [row] = csv.DictReader(out.splitlines())
    assert (status, row["start_datetime"], row["end_frequency"]) == (
        0,
        "2024-05-01T05:00:01.000+00:00",
        "8000",
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (OURS, ["-o", "in.csv"], "is what is being read"),
        (OURS, ["-o", "x", "--to", "excel"], "Choose from csv, raven"),
        (f"{OURS}b.wav,1,2,,,wren\n", ["-o", "-", "--to", "audacity"], "Give -o a folder"),
        ("site,depth\na,1\n", ["-o", "x"], "is not a label file"),
    ],
)
def test_misuse_is_explained(convert, text, options, message):
    status, _, err = convert(text, *options)
    assert (status, message in err) == (2, True)
