import csv
import io
import os

import numpy as np
import pytest

from tests.support import beeps, listenpost, tone_detector, write_audio


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "model.onnx").write_bytes(tone_detector())
    write_audio(tmp_path / "card/a_20240503_060000.wav", beeps(10, at=[2.1]))
    write_audio(tmp_path / "card/b.flac", np.stack([beeps(10, seed=1), beeps(10, at=[6.1], seed=2)], axis=1))
    return lambda *more, **options: listenpost(
        "scan", "card", "--model", "model.onnx", *more, cwd=tmp_path, **options
    )


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_scan_writes_its_tables_and_ends_with_a_summary(scan, tmp_path):
    result = scan("-o", "out", "--format", "raven", "--format", "audacity", "--clips", "--timezone", "UTC+10")
    assert (result.returncode, result.stdout) == (0, "")
    assert "Files: 2 ok. Effort: 20.0 s.\nbeep: 2 detections" in result.stderr
    text = (tmp_path / "out/detections.csv").read_text()
    assert text.startswith("file,start,end,low_hz,high_hz,label,score,")
    first, second = rows(text)
    assert first["file"] == f"card{os.sep}a_20240503_060000.wav"
    assert (first["start_time"], second["start_time"]) == ("2024-05-03T06:00:01.500+10:00", "")
    for name in (
        "effort.csv",
        "files.csv",
        "raven/b.Table.1.selections.txt",
        "audacity/b.txt",
        second["clip"],
    ):
        assert (tmp_path / "out" / name).is_file()


def test_standard_output_holds_only_the_table_and_a_bad_file_exits_1(scan, tmp_path):
    (tmp_path / "card/0.wav").write_text("not audio")
    result = scan("-o", "-", "--jobs", "1")
    assert (result.returncode, [row["start"] for row in rows(result.stdout)]) == (1, ["1.5", "5.5"])
    assert "0.wav: it cannot be read as audio" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["card", "model.onnx"]


def test_scores_can_go_to_standard_output(scan):
    result = scan("-o", "out", "--scores", "-", "--channel", "left", "--jobs", "1")
    assert [row["channel"] for row in rows(result.stdout)] == ["1"] * 38


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--channel", "top"], "left, right or all"), (["--deployments", "none.csv"], "Cannot read none.csv")],
)
def test_misuse_exits_2(scan, options, message):
    result = scan("-o", "out", *options)
    assert (result.returncode, message in result.stderr) == (2, True)


def test_a_scan_loads_no_heavy_library(scan):
    result = scan("-o", "out", "--jobs", "1", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "onnxruntime" in loaded
    assert not loaded & {"scipy", "torch", "pandas", "distributed", "loky"}
