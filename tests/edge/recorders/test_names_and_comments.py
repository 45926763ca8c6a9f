"""The published tables of names and comments, each under three host time zones."""

import csv
import time
from datetime import UTC, datetime, timedelta

import pytest

from listenpost_edge.recorders.describe import describe
from listenpost_edge.recorders.headers import parse_comment
from listenpost_edge.recorders.names import parse_name
from tests.edge.recorders.files import info, noise, put, wav


@pytest.fixture(params=["UTC", "America/St_Johns", "Australia/Lord_Howe"])
def table(request, shared_data):
    def read(name):
        with (shared_data / "recorders" / name).open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        assert len(rows) > 15
        return rows

    # Windows cannot change a running process's zone.
    tzset = getattr(time, "tzset", lambda: None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        tzset()
        yield read
    tzset()


def moment(text):
    if "T24:" in text:
        return moment(text.replace("T24:", "T00:")) + timedelta(days=1)
    return datetime.fromisoformat(text) if text else None


def number(text):
    return float(text) if text else None


def check_name(path, clock, offset, latitude, longitude):
    found = describe(path)
    assert found.clock == moment(clock), path.name
    assert (found.start and found.start.isoformat()) == (
        moment(clock + offset).isoformat() if offset else None
    )
    assert found.position == ((float(latitude), float(longitude)) if latitude else None), path.name
    return found


def test_recorders_names(table, tmp_path):
    for row in table("file-names.csv"):
        expected = (row[key] for key in ("start_local", "utc_offset", "latitude", "longitude"))
        found = check_name(tmp_path / row["name"], *expected)
        assert found.start == moment(row["start_utc"])
        assert found.device_id == (row["device_id"] or None)
        assert parse_name(row["name"]).triggered == (row["triggered"] == "yes")


def test_emus_names(table, tmp_path):
    for row in table("file-names-emu.csv"):
        expected = (row[f"Expected{key}"] for key in ("DateTime", "TzOffset", "Latitude", "Longitude"))
        check_name(tmp_path / row["Filename"], *expected)


def test_audiomoth_comments(table, tmp_path):
    for row in table("header-comments.csv"):
        header = info(row["comment"] + "\0" * (len(row["comment"]) % 2), artist="")
        found = describe(put(tmp_path / "renamed.wav", wav(noise(100), before=header)))
        assert (found.start, found.clock) == (moment(row["start_utc"]), moment(row["start_local"]))
        assert found.start.utcoffset() == timedelta(minutes=int(row["utc_offset_min"]))
        assert (found.recorder, found.device_id or "", found.gain) == (
            "AudioMoth",
            row["device_id"],
            row["gain"],
        )
        assert (found.battery_v, found.temperature_c) == (
            number(row["battery_v"]),
            number(row["temperature_c"]),
        )
        clues = parse_comment(row["comment"])
        for field in ("deployment_id", "stop_reason"):
            assert getattr(clues, field) == (row[field] or None)
        assert clues.triggered == (row["triggered"] == "yes")


@pytest.mark.parametrize(
    "name",
    [
        "20180525.WAV",
        "00000001.wav",
        "60123456.wav",
        "5f3a9c21.wav",
        "20240230_120000.wav",
        "20240101_250000.wav",
    ],
)
def test_what_only_resembles_a_time_gives_none(name):
    assert parse_name(name).time is None


@pytest.mark.parametrize(
    ("name", "recorder_id"),
    [
        ("GSC_2000-05-19_00-15-00.flac", "GSC"),
        ("SM301297_0+1_20170912$220000.wav", "SM301297"),
        ("pond__0__20170912_220000.wav", "pond"),
        ("8537_20210622T160000-0300_Rec.wav", "00008537"),
        ("00008537_Dartmouth_20210622T160000-0300_Rec.wav", "00008537"),
        ("-0000001_20220420T220000+1000_Rec.flac", None),
        ("S20240815T091156.982648+1000_E20240815T091251.967555+1000.wav", None),
    ],
)
def test_a_recorder_is_told_apart_by_its_serial_or_else_its_prefix(tmp_path, name, recorder_id):
    found = describe(tmp_path / name)
    assert (found.recorder_id, found.day is not None) == (recorder_id, True)


def test_an_unknown_clause_does_not_lose_the_time():
    clues = parse_comment(
        "Recorded at 01:02:03 04/05/2031 (UTC) on the moon by AudioMoth 24A1B2C3D4E5F607 in 3D"
    )
    assert clues.time == datetime(2031, 5, 4, 1, 2, 3, tzinfo=UTC)
