import struct

import pytest

from listenpost_edge.recorders.deployments import read_field_notes
from listenpost_edge.recorders.describe import describe
from listenpost_edge.recorders.headers import parse_bar_tags
from tests.edge.recorders.files import SERIAL, chunk, comment, guano, info, noise, put, wav

CONFIG = f"Device ID : {SERIAL}\r\nTime zone : UTC+10:30\r\nRecording period 1 : 00:00 - 24:00 (UTC)\r\n"
OLD_GAIN = "at gain setting 2 while battery state was 4.2V."


def recording(folder, name, header=b""):
    return put(folder / name, wav(noise(100), after=header))


def start(path, timezone=None):
    found = describe(path, read_field_notes(timezone, None))
    return found.start and found.start.isoformat(), found.start_source


@pytest.mark.parametrize(
    ("name", "header", "expected"),
    [
        ("20240903_202615.WAV", info(comment()), ("20:26:15+01:00", "AudioMoth comment")),
        ("a.wav", guano("Timestamp: 2024-09-03 20:26:15-0330"), ("20:26:15-03:30", "GUANO")),
        ("20240903_202615Z.wav", guano("Timestamp:2024-09-03T20:26:16"), ("20:26:15+00:00", "name")),
        ("20240903_202615.WAV", b"", ("20:26:15+10:30", "name, offset from CONFIG.TXT")),
        ("20240903/202615T.WAV", b"", ("20:26:15+10:30", "name, offset from CONFIG.TXT")),
        ("pond_20240903_202615.wav", b"", ("20:26:15-05:00", "name, offset from --timezone")),
        ("2400000000000000_20240903_202615.WAV", b"", ("20:26:15-05:00", "name, offset from --timezone")),
        (
            "a.wav",
            guano("Timestamp:2024-09-03T20:26:15"),
            ("20:26:15-05:00", "GUANO, offset from --timezone"),
        ),
        (
            "20240903_202615.WAV",
            info(comment("19:56:15 03/09/2024 (UTC+5:30)", OLD_GAIN)),
            ("20:26:15+05:30", "name, offset from AudioMoth comment"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_best_source_gives_the_start(tmp_path, name, header, expected):
    put(tmp_path / "CONFIG.TXT", CONFIG)
    assert start(recording(tmp_path, name, header), "UTC-5") == (f"2024-09-03T{expected[0]}", expected[1])


def test_without_a_zone_there_is_a_clock_but_no_start(tmp_path):
    found = describe(recording(tmp_path, "20240903_202615.WAV"))
    assert (found.start, found.clock.isoformat(), str(found.day)) == (
        None,
        "2024-09-03T20:26:15",
        "2024-09-03",
    )


def test_a_split_file_has_its_start_in_its_new_name(tmp_path):
    put(tmp_path / "CONFIG.TXT", CONFIG)
    path = recording(tmp_path, "20240903_203015.WAV", info("Split from 20240903_202615.WAV as file 2 of 9."))
    assert start(path)[0] == "2024-09-03T20:30:15+10:30"


def test_a_new_card_in_the_same_place_brings_its_own_config(tmp_path):
    path = recording(tmp_path, "20240903_202615.WAV")
    put(tmp_path / "CONFIG.TXT", CONFIG)
    assert start(path)[0].endswith("+10:30")
    put(tmp_path / "CONFIG.TXT", f"Device ID : {SERIAL}\nDevice time : 2024-09-04 18:00:00 (UTC-3)\n")
    assert start(path)[0].endswith("-03:00")
    assert "older than its CONFIG.TXT" in describe(path).warnings[0]


def test_a_deployment_id_in_the_name_is_not_the_serial(tmp_path):
    text = "Recorded at 20:26:15 03/09/2024 (UTC) during deployment 0123456789ABCDEF at low gain"
    name = "0123456789ABCDEF_20240903_202615.WAV"
    assert describe(recording(tmp_path, name, info(text))).device_id == SERIAL
    put(tmp_path / "CONFIG.TXT", CONFIG + "Deployment ID : 0123456789ABCDEF\r\n")
    assert describe(put(tmp_path / name)).device_id == SERIAL


@pytest.mark.parametrize(
    ("name", "header", "warning"),
    [
        ("20240903_212615.WAV", info(comment()), "name says 2024-09-03T21:26:15"),
        ("19700101_000312.WAV", b"", "reset"),
        ("20100101T000500+1000_REC.wav", b"", "reset"),
        ("a.wav", info(comment(rest="Recording stopped due to low voltage.")), "stopped early: low voltage"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_doubts_are_voiced(tmp_path, name, header, warning):
    (only,) = describe(recording(tmp_path, name, header)).warnings
    assert warning in only


def test_song_meter_metadata(tmp_path):
    fields = {
        1: b"SM4",
        2: b"S4A04894",
        5: b"2019-05-22 04:00:00-05:00",
        6: b"WGS84,27.5,S,80.25,W",
        16: b"\xff",
    }
    entries = b"".join(struct.pack("<HI", key, len(value)) + value for key, value in fields.items())
    found = describe(recording(tmp_path, "POND_20190522_040000.wav", chunk(b"wamd", entries)))
    assert (found.recorder, found.device_id, found.position) == (
        "Song Meter SM4",
        "S4A04894",
        (-27.5, -80.25),
    )
    assert (found.start.isoformat(), found.warnings) == ("2019-05-22T04:00:00-05:00", ())


def test_old_bar_tags():
    tags = {"sensoruid": "unknown ", "recordingstart": "2019-06-07 09:59:35", "sensorlocation": "19.2 152.8"}
    clues = parse_bar_tags(tags | {"batterylevel": "80p 6.35V"})
    assert (clues.device_id, clues.position, clues.battery_v) == (None, (19.2, 152.8), 6.35)
    assert clues.time.isoformat() == "2019-06-07T09:59:35"


@pytest.mark.parametrize(
    ("folder", "name", "device_id", "offset", "position"),
    [
        ("2.2", "20160809_063108_Dawn.wav", "44203120-37415737-32303420-35323030", None, None),
        ("3.30-dartmouth", "20220331_094900.flac", "00008570", "-0300", None),
        ("3.30-dartmouth", "20230331_094900_REC.flac", None, None, None),
        ("3.30-dartmouth", "9999_20220331T094900+0100_Rec.flac", "9999", "+0100", None),
        ("3.30-dartmouth", "S4A03895_20220331_094900.wav", "S4A03895", None, None),
        ("3.30-qut", "20220420_140000_Rec.flac", None, "+1000", (-27.618218, 152.78111)),
        ("3.14", "20190919_120000_REC.flac", None, None, (-27.3886, 152.8717)),
    ],
)
def test_real_bar_logs_speak_only_for_their_own_recordings(
    shared_data, folder, name, device_id, offset, position
):
    found = describe(shared_data / "recorders/bar" / folder / "day" / name)
    assert (found.device_id, found.start and f"{found.start:%z}", found.position) == (
        device_id,
        offset,
        position,
    )


def test_a_log_follows_its_card_from_recorder_to_recorder(tmp_path):
    log = "".join(
        f" Serial Number: {serial}\n"
        f"{day} 09:48:40 Updating clock from the GPS to local time 09:48:40 (UTC{zone})\n"
        f"{day} 09:48:41   Serial Number    8041328\n{day} 10:00:01 | New recording started: 0:/a.wav\n"
        for serial, day, zone in [("00001111", "2022-03-01", "-03:00"), ("00002222", "2022-04-01", "+10:00")]
    )
    put(tmp_path / "logfile.txt", b"\xff\0\xfe\n" + log.encode())
    first, second = (describe(tmp_path / f"2022{month}01_100000_REC.wav") for month in ("03", "04"))
    assert (first.device_id, f"{first.start:%z}") == ("00001111", "-0300")
    assert (second.device_id, f"{second.start:%z}") == ("00002222", "+1000")


@pytest.mark.parametrize(("stamp", "expected"), [("053655", "05:36:55+02:00"), ("034500", "03:36:54+00:00")])
def test_a_soundtrap_name_may_be_in_any_zone(tmp_path, stamp, expected):
    put(
        tmp_path / f"6741.210610{stamp}.log.xml",
        '<WavFileHandler SamplingStartTimeUTC="2021-06-10T03:36:54"/>',
    )
    assert start(recording(tmp_path, f"6741.210610{stamp}.wav"))[0] == f"2021-06-10T{expected}"
