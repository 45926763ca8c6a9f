import csv
import json
import os
from datetime import datetime
from pathlib import Path

import pytest

from tests.support import beeps, listenpost, write_audio


@pytest.mark.parametrize("host_zone", ["UTC", "America/St_Johns", "Australia/Lord_Howe"])
def test_every_sample_file_is_what_the_table_expects(shared_data, host_zone):
    folder = shared_data / "recorders"
    result = listenpost("info", folder, "--json", env=os.environ | {"TZ": host_zone})
    assert result.returncode == 0, result.stderr
    lines = map(json.loads, result.stdout.splitlines())
    found = {Path(line["path"]).relative_to(folder).as_posix(): line for line in lines}
    with (folder / "expected.csv").open(newline="") as file:
        expected = {row["file"]: row for row in csv.DictReader(file)}
    assert found.keys() == expected.keys()
    for name, row in expected.items():
        line = found[name]
        for ours, theirs in [("status", "outcome"), ("clock", "start_local")]:
            assert line[ours] == row[theirs], name
        for key in ("recorder", "device_id", "sample_rate", "channels"):
            assert str(line[key] or "") == row[key], name
        start = line["start"] and datetime.fromisoformat(line["start"])
        assert start == (datetime.fromisoformat(row["start_utc"]) if row["start_utc"] else None), name
        assert line["duration_s"] == pytest.approx(float(row["duration_s"]), abs=1e-6)
        assert round(line["duration_s"] * (line["sample_rate"] or 0)) == int(row["frames"])


def test_people_are_told_where_the_start_came_from_or_how_to_get_one(tmp_path):
    path = write_audio(tmp_path / "pond_20240503_060000.wav", beeps(1))
    assert "the clock said 2024-05-03T06:00:00, so give --timezone" in listenpost("info", path).stdout
    shown = listenpost("info", path, "--timezone", "-03:30").stdout
    assert "2024-05-03T06:00:00-03:30 (from name, offset from --timezone)" in shown


def test_an_unreadable_file_exits_1_after_the_rest(tmp_path):
    (tmp_path / "a.wav").write_text("not audio")
    write_audio(tmp_path / "b.wav", beeps(1))
    result = listenpost("info", tmp_path, tmp_path / "missing.wav", "--json")
    assert [json.loads(line)["status"] for line in result.stdout.splitlines()] == [
        "unreadable",
        "ok",
        "unreadable",
    ]
    assert result.returncode == 1
    assert "a.wav: unreadable: it cannot be read as audio" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"), [([], "No recordings in"), (["--timezone", "Mars"], "not a time zone")]
)
def test_misuse_exits_2(tmp_path, options, message):
    result = listenpost("info", tmp_path, *options)
    assert (result.returncode, message in result.stderr) == (2, True)
