"""`listenpost search` and its Python form."""

import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import listenpost as api
from listenpost.cli import main
from listenpost.commands.search import parse_span
from listenpost_models.search import files
from tests.models.planted import RATE, holds, soundscape, write_soundscape
from tests.support import write_audio

CALLS = {"a.wav": [6.2, 30.1], "b.flac": [18.4], "c.wav": []}


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search") / "card"
    for seed, (name, calls) in enumerate(CALLS.items()):
        write_soundscape(folder / name, 40, calls, seed, rate=16000 if name == "b.flac" else RATE)
    return folder


@pytest.fixture(scope="module")
def example(card):
    return write_soundscape(card.parent / "example.wav", 8, [2.2], seed=9)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["search", *map(str, arguments)])
    return ended.value.code, *capsys.readouterr()


def are_calls(matches):
    return [holds(CALLS[match.file.name], match.start, match.end) for match in matches]


def test_the_plain_install_prints_the_calls_first(card, example):
    absent = "scipy", "torch", "pandas", "sklearn", "sqlalchemy", "onnx", "matplotlib"
    program = f"import sys; sys.modules |= dict.fromkeys({absent}); from listenpost.cli import main; main()"
    arguments = "search", card, "--like", example, "--at", "0:02.2-2.6", "--top", "8", "-o", "-"
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    header, *rows = csv.reader(done.stdout.splitlines())
    assert header == ["file", "start", "end", "score"]
    found = [
        holds(CALLS[file.removeprefix(str(card))[1:]], float(start), float(end))
        for file, start, end, _ in rows
    ]
    assert found == [True] * 3 + [False] * 5
    assert [float(row[3]) for row in rows] == sorted((float(row[3]) for row in rows), reverse=True)


def test_bad_files_are_named_and_the_rest_searched(card, example, tmp_path, capsys):
    (tmp_path / "text.wav").write_text("not audio at all")
    (tmp_path / "empty.wav").touch()
    write_audio(tmp_path / "slow.wav", soundscape(3, [], 0), 2000)
    write_audio(tmp_path / "short.wav", soundscape(0.2, [], 0), RATE)
    out = tmp_path / "out" / "like.csv"
    code, printed, said = run(capsys, card, tmp_path, "--like", example, "--at", "2.2-2.6", "-o", out)
    assert (code, printed) == (1, "")
    assert [name for name in ("text", "empty", "slow", "short") if f"{name}.wav" in said] == ["text", "slow"]
    assert "short.wav,0.0,0.2," in out.read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--at", "9-10"], "ends at 8 s"),
        (["--at", "3-2"], "end after it starts"),
        (["--at", "2,2-2,6"], "two times"),
        (["--top", "0"], "count from 1"),
        (["--frame", "0"], "frame must be"),
        (["--band", "100-9000"], "up to 4000 Hz only"),
        (["--like", "nowhere.wav"], "nowhere.wav cannot be used"),
        (["-o", "found.WAV"], "overwrite audio"),
        (["-o", "."], "Cannot write"),
    ],
)
def test_misuse_is_explained(card, example, capsys, options, cause):
    code, _, said = run(capsys, card / "c.wav", "--like", example, "-o", "-", *options)
    assert code == 2
    assert cause in said


def test_the_example_may_be_a_bare_call_or_the_most_striking_sound_of_one_channel(card, tmp_path):
    bare = write_audio(tmp_path / "bare.wav", soundscape(4, [2.2], 5)[2 * RATE : round(2.8 * RATE)], RATE)
    assert are_calls(api.search(card, bare, top=3).matches) == [True] * 3
    quiet = np.random.default_rng(0).normal(0, 650, (10 * RATE, 2)).astype(np.int16)
    quiet[6 * RATE :][: round(0.8 * RATE), 1] = soundfile.read(bare, dtype="int16")[0]
    stereo = write_audio(tmp_path / "stereo.wav", quiet, RATE)
    for at in (None, (6.2, 6.6)):
        assert are_calls(api.search(card, stereo, at=at, top=3).matches) == [True] * 3
    with pytest.raises(api.ListenpostError, match="digital silence"):
        api.search(card, write_audio(tmp_path / "zeros.wav", np.zeros(RATE, np.int16), RATE))


def test_large_files_are_searched_in_pieces_and_results_come_meanwhile(card, example, tmp_path, monkeypatch):
    whole, out, written = api.search(card, example, at=(2.2, 2.6), top=3), tmp_path / "out.csv", []
    for name, value in {"_WHOLE_BYTES": 0, "_PIECE_FRAMES": 7, "INTERIM_S": 0}.items():
        monkeypatch.setattr(files, name, value)
    parts = api.search(
        card, example, out, at=(2.2, 2.6), top=3, interim=lambda _: written.append(out.read_text())
    )
    assert [match[:3] for match in parts.matches] == [match[:3] for match in whole.matches]
    assert written[0].count("\n") > 1
    assert written[0] != written[-1] == out.read_text()


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59_999))
def test_times_may_be_written_as_on_a_clock(hours, minutes, milliseconds):
    seconds = hours * 3600 + minutes * 60 + milliseconds / 1000
    start, end = parse_span(f"{hours}:{minutes:02}:{milliseconds / 1000:06.3f} - {seconds:.3f}")
    assert start == pytest.approx(end) == seconds
