from contextlib import suppress
from datetime import datetime

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from listenpost_proto import spans, topics, wire
from listenpost_proto.errors import ListenpostError
from listenpost_proto.joining import Invitation, from_join_string, parse_address, to_join_string
from listenpost_proto.records import Detection, Recording, Report

RECORDING = Recording(
    id="a" * 24, duration_s=60, sample_rate=48000, start=datetime.fromisoformat("2024-05-01T06:00:00-03:30")
)
REPORT = Report(
    recording=RECORDING,
    detector="b" * 24,
    effort=[(0, 60)],
    histograms={"owl": [1] * 100},
    detections=[Detection(target="owl", start=0.9, end=2.7, score=0.93)],
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=8)


def test_a_record_survives_the_wire_with_its_offset_and_ignores_newer_fields():
    newer = msgpack.packb(msgpack.unpackb(wire.encode(REPORT)) | {"moon_phase": 0.5})
    assert wire.decode(Report, newer) == REPORT
    assert wire.decode(Report, newer).recording.start.isoformat() == "2024-05-01T06:00:00-03:30"


def test_ids_never_change():
    """Stored studies depend on these."""
    assert (REPORT.run_id, REPORT.id) == ("0fc2248acdde1ba2c01b6b7f", "05e987e83dc7390771941dab")
    assert (
        REPORT.detection_id("owl", 0.9) == REPORT.detection_id("owl", 0.3 * 3) == "8da6076d04bd3d73203aae97"
    )


@given(st.sampled_from(list(Report.model_fields)), ANYTHING)
def test_any_field_value_is_taken_or_named_as_the_fault(field, value):
    body = msgpack.packb(msgpack.unpackb(wire.encode(REPORT)) | {field: value})
    try:
        outcome = wire.decode(Report, body)
    except wire.MalformedError as error:
        outcome = str(error)
    assert (
        field in outcome if isinstance(outcome, str) else wire.decode(Report, wire.encode(outcome)) == outcome
    )


@given(st.integers(0, len(wire.encode(REPORT)) - 1), st.integers(0, 255))
def test_a_damaged_or_cut_message_raises_nothing_else(place, byte):
    body = wire.encode(REPORT)
    with suppress(wire.MalformedError):
        wire.decode(Report, body[:place] + bytes([byte]) + body[place + 1 :])
    with pytest.raises(wire.MalformedError):
        wire.decode(Report, body[:place])


@given(st.integers(0, 3), st.integers(-1, 1))
def test_parts_fit_a_packet_and_add_up(whole_parts, extra):
    body = (bytes(range(251)) * 2400)[: max(0, whole_parts * wire.PART_BYTES + extra)]
    packets = [wire.encode(part) for part in wire.split("a" * 24, "clip", body)]
    assert max(map(len, packets)) < wire.MAX_PACKET_BYTES - 100
    assert b"".join(wire.decode(wire.Part, packet).data for packet in packets) == body


def test_topics_name_exactly_one_device():
    assert topics.parse(topics.up("ridge-1", "part")) == ("up", "ridge-1", "part")
    for topic in ("v1/up/+/part", "v1/down/#", "v2/up/a/part", "v1/up/a/b/part", "v1/up/A/part"):
        assert topics.parse(topic) is None


def test_a_join_string_survives_an_email_and_a_cut_one_says_so():
    invitation = Invitation(host="example.org", port=8400, code="code", fingerprint="f" * 64)
    text = to_join_string(invitation)
    assert from_join_string(f" {text[:40]}\r\n{text[40:]}\n") == invitation
    for broken in (text[:-9], "", "ünïcode"):
        with pytest.raises(ListenpostError, match="not a whole join string"):
            from_join_string(broken)


@given(SPANS, SPANS)
def test_spans_behave_like_sets(first, second):
    def points(some):
        return {point for start, end in some for point in range(start, end)}

    assert points(spans.union(first)) == points(first)
    assert spans.duration(first) == len(points(first))
    assert points(spans.subtract(first, second)) == points(first) - points(second)


@pytest.mark.parametrize("host", ["birds..example.org", "a" * 64 + ".org", "a." * 100 + "org", ".org"])
def test_a_host_that_could_not_be_looked_up_is_refused(host):
    assert parse_address("Birds.example.org:8401", False).host == "birds.example.org"
    with pytest.raises(ListenpostError, match="is not an address"):
        parse_address(f"{host}:8401", False)
