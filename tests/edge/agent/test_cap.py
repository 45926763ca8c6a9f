from datetime import UTC, datetime

import numpy as np

from listenpost_edge.agent.meter import exchange_bytes
from listenpost_server.fleet.tables import Device
from listenpost_server.results.tables import ClipRow, DetectionRow
from tests.edge.agent.field import START, SimulatedMicrophone
from tests.server.messages import clip, recording, report
from tests.support import beeps, write_audio

DAY = 86400
APRIL = datetime(2025, 4, 1, tzinfo=UTC).timestamp()


def traffic(messages):
    return sum(exchange_bytes(len(part.data)) for message in messages for part in message)


def held_back(field):
    return sum(tally.detections for tally in field.rows(Device)[0].held_back)


def test_a_flood_travels_as_summaries_and_its_details_follow_within_the_cap(field):
    field.release(monthly_cap_mb=0.05, kept_clips_mb=0)
    field.watch()
    for number in range(40):
        samples = beeps(30, at=np.arange(1.1, 29, 2), rate=8000, seed=number)
        write_audio(field.card / f"SM01_202405{1 + number % 2:02}_06{number:02}00.wav", samples, 8000)
    field.run(5)
    sent = field.contact()
    assert field.health().capped
    assert 0 < len(field.rows(DetectionRow)) < 50
    assert len(field.rows(DetectionRow)) + held_back(field) == 40 * 14
    assert {str(tally.day) for tally in field.rows(Device)[0].held_back} == {"2024-05-01", "2024-05-02"}

    while field.now + 3 * DAY < APRIL:
        field.now += 3 * DAY
        sent += field.contact()
        assert len(field.rows(DetectionRow)) + held_back(field) == 40 * 14
    assert 30_000 < traffic(sent) <= 50_000
    assert held_back(field)
    assert not field.rows(ClipRow)

    # Neither a restart nor a clock that has been reset opens a new month.
    field.boot(clock_error=-field.now)
    assert field.parts.meter.used >= traffic(sent)
    assert not [message for message in field.contact() if message[0].kind == "report"]
    for month in range(2):
        field.now = APRIL + (29 + 31 * month) * DAY
        assert traffic(field.contact()) <= 50_000
    assert (len(field.rows(DetectionRow)), held_back(field), field.health().capped) == (40 * 14, 0, False)


def test_clips_leave_room_for_reports_that_are_yet_to_come(field):
    field.release(monthly_cap_mb=3)
    field.listen(SimulatedMicrophone(field, [START + 400]), None)
    field.run(300)
    field.contact()
    assert field.rows(ClipRow)
    assert field.parts.outbox.first_clip(())
    field.run(103)
    field.contact()
    assert field.rows(DetectionRow)
    assert not field.health().capped


def test_neither_a_rotten_message_nor_a_clip_beyond_the_cap_holds_up_the_rest(field):
    field.release(monthly_cap_mb=1)
    parts, (huge, small) = field.parts, (clip(start=5.0), clip(start=9.0, detection="d" * 24))
    parts.outbox.add(huge.model_copy(update={"reason": "requested", "audio": bytes(10**6)}))
    parts.outbox.add(small)
    for day in (1, 2):
        parts.outbox.add(report(recording(f"{day}.wav", day)))
    parts.kept.keep([small], 1)
    parts.state.execute("UPDATE outbox SET body = x'c1' WHERE position = (SELECT max(position) FROM outbox)")
    parts.state.execute("UPDATE kept_clips SET body = x'c1'")
    parts.kept.send([small.detection])
    parts.meter.charge("data", parts.meter.room("data"))
    assert [message[0].kind for message in field.contact()] == ["summary"]
    assert held_back(field) == 1
    field.now += 10 * DAY
    assert [message[0].kind for message in field.contact()] == ["report", "clip-gone", "summary", "clip"]
