"""What the first agents send, written out. They stay in the field, so add here and never change."""

import msgpack

from listenpost_proto import wire
from listenpost_proto.heartbeat import Heartbeat, troubles
from listenpost_server.fleet.tables import Device
from tests.server.campaigning import sqlite_only
from tests.server.messages import enrol, receive_part, rows

RECORDING = {
    "id": "a" * 24,
    "marks": ["b" * 24],
    "name": "one.wav",
    "recorder": "moth",
    "recorder_type": "AudioMoth",
    "start": "2024-05-01T06:00:00-03:30",
    "day": "2024-05-01",
    "site": None,
    "duration_s": 60.0,
    "sample_rate": 16000,
    "channels": 1,
    "clock": None,
}
RUN = {"recording": RECORDING, "channel": 0, "detector": "c" * 24, "audit_pool": "d" * 24}
MESSAGES = {
    "report": {
        **RUN,
        "first_frame": 0,
        "effort": [[0.0, 60.0]],
        "histograms": {"owl": [1] * 100},
        "detections": [{"target": "owl", "start": 5.0, "end": 6.0, "score": 0.9, "withheld": True}],
        "restated": [],
        "continued": {},
        "silences": [],
    },
    "clip": {
        **RUN,
        "reason": "audit",
        "target": "owl",
        "score": 0.9,
        "frame": [5.0, 6.0],
        "span": [4.5, 6.5],
        "front_end": {
            "version": "mel-1",
            "frame_s": 1.0,
            "low_hz": 1000.0,
            "high_hz": 3500.0,
            "window_s": 0.024,
            "bands": 64,
            "columns": 96,
            "sample_rate": None,
        },
        "detection": None,
        "gain": 1.0,
        "audio": None,
    },
    "clip-gone": {"detection": "e" * 24},
    "problem": {"name": "two.wav", "cause": "it holds no audio"},
    "gap": {
        "id": "f" * 24,
        "start": "2024-05-01T06:00:00+00:00",
        "end": "2024-05-01T07:00:00+00:00",
        "cause": "stopped",
        "clocks": None,
    },
    "summary": {
        "tallies": [{"recorder": "moth", "day": "2024-05-01", "target": "owl", "detections": 3, "best": 0.9}]
    },
    "recording": RECORDING | {"site": "Ridge"},
}


@sqlite_only
def test_each_kind_of_message_is_stored_and_no_field_is_lost(study):
    device = enrol(study)
    for kind, fields in MESSAGES.items():
        body = msgpack.packb(fields)
        assert msgpack.unpackb(wire.encode(wire.decode_message(kind, body))).items() >= fields.items()
        part = msgpack.packb({"message": "0" * 24, "kind": kind, "index": 0, "count": 1, "data": body})
        assert receive_part(study, device, wire.decode(wire.Part, part)).rejected is None
    assert rows(study, Device)[0].held_back[0].detections == 3


def test_what_a_heartbeat_leaves_out_keeps_its_meaning():
    fields = {"agent_version": "0.1.0", "card_version": 1, "front_ends": ["mel-1"], "release": 0}
    heartbeat = wire.decode(Heartbeat, msgpack.packb(fields))
    assert (heartbeat.every_s, heartbeat.pause, list(troubles(heartbeat.health))) == (300, None, [])
    assert not any(value for _, value in (*heartbeat.health, *heartbeat.updates))
