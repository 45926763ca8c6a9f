import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import msgpack
import pytest
from sqlalchemy import event

from listenpost_proto import wire
from listenpost_proto.base import derive_id
from listenpost_proto.records import Detection, Gap
from listenpost_server.database.base import now
from listenpost_server.fleet import ingest, storing
from listenpost_server.fleet.brokers.tables import MessageCount
from listenpost_server.fleet.inbox import FLOOD_PACKETS, FLOOD_PULLS, Inbox, Packet
from listenpost_server.fleet.ingest import receive_parts
from listenpost_server.fleet.tables import PartRow, ProblemRow
from listenpost_server.results.tables import ClipRow, DetectionRow, Effort, Group, RecordingRow, Run
from listenpost_server.results.tallies.upkeep import catch_up
from listenpost_server.results.totals import EFFORT_SECONDS
from listenpost_server.review.tables import Task
from tests.server.campaigning import sqlite_only
from tests.server.messages import clip, enrol, parts_of, receive_part, recording, report, rows, send


def together(study, *messages):
    """As one group. For each message that gets a receipt, by its place, the cause of its rejection."""
    parts = [(enrol(study), one if isinstance(one, wire.Part) else parts_of(one)[0]) for one in messages]
    places = {part.message: place for place, (_, part) in enumerate(parts)}
    return {places[receipt.message]: receipt.rejected for _, receipt in receive_parts(study, parts)}


def test_duplicates_get_a_receipt_and_add_nothing(study):
    for device in ("ridge", "ridge", "marsh"):
        assert send(study, clip(), device=device).rejected is None
        assert send(study, report(), device=device).rejected is None
    assert [len(rows(study, table)) for table in (Run, Effort, DetectionRow, ClipRow, Task)] == [1] * 5


def test_workers_racing_on_one_message_store_it_once(study):
    enrol(study)
    with ThreadPoolExecutor(4) as threads:
        receipts = list(threads.map(lambda message: send(study, message), [report(), clip()] * 8))
    assert [receipt.rejected for receipt in receipts] == [None] * 16
    assert [len(rows(study, table)) for table in (Effort, DetectionRow, ClipRow, Task)] == [1] * 4


def test_a_large_message_arrives_in_parts_in_any_order(study):
    parts = parts_of(report(starts=[2.0 * index for index in range(9000)]))
    assert len(parts) > 2
    random.Random(0).shuffle(parts)
    receipts = [receive_part(study, enrol(study), part) for part in [parts[0], *parts]]
    assert [receipt is None for receipt in receipts] == [True] * len(parts) + [False]
    assert (len(rows(study, DetectionRow)), rows(study, PartRow)) == (9000, [])


def altered(message, **changes):
    return msgpack.packb(msgpack.unpackb(wire.encode(message)) | changes)


@pytest.mark.parametrize(
    ("kind", "body", "count", "cause"),
    [
        ("report", b"\xc1", 1, "not valid msgpack"),
        ("report", b"\x91" * 100_000, 1, "not valid msgpack"),
        ("report", altered(report(), effort=[[5, 1]]), 1, "effort.0: a span must end after it starts"),
        ("report", altered(report(), effort=[[0, float("nan")]]), 1, "effort.0.1"),
        ("report", wire.encode(report(starts=[1, 1])), 1, "same detection twice"),
        ("clip", altered(clip(), audio=b"fLaC but not really"), 1, "cannot be decoded"),
        ("clip", altered(clip(), span=[0, 9]), 1, "not as long as its span"),
        ("clip", altered(clip(), target="nul\0"), 1, "target"),
        ("postcard", b"", 1, 'kind "postcard"'),
        ("clip", b"", 10_000, "this is larger"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_rejected_with_its_cause_and_the_next_is_stored(study, kind, body, count, cause):
    part = wire.Part(message="a" * 24, kind=kind, index=0, count=count, data=body)
    assert cause in receive_part(study, enrol(study), part).rejected
    assert cause in rows(study, ProblemRow)[0].cause
    assert rows(study, RecordingRow) == []
    assert send(study, report()).rejected is None


def test_bad_messages_do_not_sink_their_group(study, monkeypatch):
    def store_gap(*_):
        raise ZeroDivisionError

    monkeypatch.setattr(storing, "store_gap", store_gap)
    unreadable = parts_of(report())[0].model_copy(
        update={"data": altered(report(), histograms={"\0" * 999: 1})}
    )
    never = datetime.fromisoformat("0001-01-01T00:00:00+10:00")
    bad = [report(recording("twice.wav"), [1, 1]), unreadable, clip(recording("early.wav", start=never))]
    good = [clip(start=2 + number) for number in range(9)]
    gap = Gap(id="0" * 24, start=now(), end=now(), cause="asleep")
    causes = together(study, gap, *good[:4], *bad, *good[4:], report())
    assert sorted(causes) == list(range(1, 14))
    assert sorted(place for place, cause in causes.items() if cause) == [5, 6, 7]
    assert [len(rows(study, table)) for table in (RecordingRow, ClipRow, Task, ProblemRow)] == [1, 9, 9, 3]
    counts = {(row.kind, row.outcome): row.messages for row in rows(study, MessageCount)}
    assert counts == {("clip", "stored"): 9, ("report", "stored"): 1, ("unknown", "rejected"): 3}


@pytest.mark.parametrize("seed", range(3))
def test_a_group_stores_what_its_messages_would_one_by_one(study, seed):
    def messages(name):
        marks, newer = [derive_id(name, index) for index in range(5)], derive_id("newer")
        cut = recording(f"{name}-cut", None, marks=marks[:3], duration_s=100)
        whole, after = recording(f"{name}-whole", None, marks=marks), recording(f"{name}-after", None)
        rest = report(after, [0])
        joined = report(whole, [599], first_frame=9, continued={"beep": rest.detection_id("beep", 0)})
        grown = report(
            whole, [], first_frame=5, restated=[Detection(target="beep", start=4.5, end=9, score=1)]
        )
        its_clip = clip(after, 1, reason="requested", detection=rest.detection_id("beep", 0))
        placed = after.model_copy(update={"site": "Ridge"})
        mixed = 2 * [
            report(cut),
            report(whole),
            rest,
            joined,
            grown,
            its_clip,
            report(placed, [7], detector=newer),
        ]
        return random.Random(seed).sample(mixed, len(mixed))

    def stored(name):
        known = {
            row.id: row.name.partition("-")[2] for row in rows(study, RecordingRow) if row.name[0] == name
        }
        runs = {
            run.id: (known[run.recording_id], run.detector_id)
            for run in rows(study, Run)
            if run.recording_id in known
        }
        found = {
            row.id: (runs[row.run_id], row.start, row.end)
            for row in rows(study, DetectionRow)
            if row.run_id in runs
        }
        return (
            sorted(found.values()),
            sorted(runs[run.id] for run in rows(study, Run, Run.is_current) if run.id in runs),
            sorted(runs[row.run_id] for row in rows(study, Effort) if row.run_id in runs),
            [found[row.detection_id] for row in rows(study, ClipRow) if row.recording_id in known],
            {
                known[row.id]: (row.site, known.get(row.replaced_by))
                for row in rows(study, RecordingRow)
                if row.id in known
            },
        )

    send(study, *messages("a"))
    assert set(together(study, *messages("b")).values()) == {None}
    assert stored("a") == stored("b")
    assert len(stored("b")[0]) == 4


def test_a_larger_group_takes_no_more_statements(study):
    def statements(days):
        parts = [
            (enrol(study), parts_of(message(recording(f"{day}.wav", day)))[0])
            for day in days
            for message in (report, clip)
        ]
        ran = []
        event.listen(study.engine, "before_execute", count := lambda *_: ran.append(1))
        assert len(list(receive_parts(study, parts))) == len(parts)
        event.remove(study.engine, "before_execute", count)
        return len(ran)

    statements([1])
    assert 0 < statements(range(4, 30)) <= statements([2, 3])


def test_a_device_cannot_fill_the_database_with_unfinished_or_bad_messages(study, monkeypatch):
    monkeypatch.setattr(ingest, "_MOST_PARTS", 5)
    fields = {"index": 0, "data": b""}
    together(study, *[wire.Part(message=derive_id(n), kind="clip", count=2, **fields) for n in range(30)])
    causes = together(
        study, *[wire.Part(message=derive_id(n), kind=f"k{n}", count=1, **fields) for n in range(30)]
    )
    assert (len(rows(study, PartRow)), len(rows(study, ProblemRow)), len(causes)) == (5, 20, 30)


def test_devices_take_turns_and_a_flood_is_dropped():
    inbox = Inbox()
    for _ in range(FLOOD_PACKETS):
        inbox.add(Packet("loud", "part", b"."))
    for number in range(300):
        inbox.add(Packet(f"quiet-{number}", "part", b"."))
    groups = [packet for _ in range(3) for packet in inbox.take_group()]
    assert len({packet.device for packet in groups}) == 301
    assert (len(groups) <= 300 + 9, inbox.flooding) == (True, set())
    for _ in range(20):
        inbox.add(Packet("loud", "part", b"."))
    assert (bool(inbox), inbox.flooding) == (False, {"loud"})


def test_pulling_without_end_is_a_flood_however_slowly():
    inbox = Inbox()
    for _ in range(FLOOD_PULLS + 1):
        assert not inbox.flooding
        inbox.take_group()
        inbox.add(Packet("greedy", "pull", b"."))
    assert inbox.flooding == {"greedy"}


@sqlite_only
def test_a_failing_disk_gives_no_receipt_so_the_device_sends_again(study):
    (study.settings.data / "files").write_text("in the way")
    assert together(study, clip(), report()) == {1: None}
    assert rows(study, ClipRow) == []
    (study.settings.data / "files").unlink()
    assert send(study, clip()).rejected is None


def test_a_newer_run_replaces_an_older_one_and_a_late_duplicate_does_not_undo_that(study):
    newer = derive_id("newer")
    send(study, report(), report(detector=newer, starts=[9]), report())
    assert [run.detector_id for run in rows(study, Run, Run.is_current)] == [newer]


@pytest.mark.parametrize("order", [1, -1])
def test_a_whole_copy_replaces_a_cut_off_one_and_shares_its_side(study, order):
    marks = [derive_id(index) for index in range(5)]
    cut = recording("cut.wav", day=None, marks=marks[:3], duration_s=100)
    whole = recording("whole.wav", day=None, marks=marks)
    other = recording("other.wav", day=None, marks=[marks[0], marks[4]], duration_s=50)
    send(study, *[report(one) for one in [other, cut, whole][::order]])
    assert {run.recording_id for run in rows(study, Run, Run.is_current)} == {whole.id, other.id}
    assert len(rows(study, Group)) == 2


def test_the_channels_of_a_recording_count_once_as_effort(study):
    send(study, report(), report(channel=1, effort=[(0, 200), (300, 600)]), report(recording("two.wav")))
    catch_up(study)
    with study.read() as session:
        assert session.scalar(EFFORT_SECONDS) == 1200


def test_times_keep_the_recorders_offset(study):
    send(study, report(recording(start=datetime.fromisoformat("2024-05-01T06:00:00+10:30"))))
    assert rows(study, RecordingRow)[0].time_at(90).isoformat() == "2024-05-01T06:01:30+10:30"


def test_held_out_days_are_put_to_people_only_at_random(study):
    days = [recording(f"{day}.wav", day) for day in range(1, 11)]
    send(study, *[clip(one) for one in days])
    send(study, *[clip(one, 9, reason="audit", audit_pool=derive_id(one.name)) for one in days])
    held_out = {row.id for row in rows(study, RecordingRow) if row.group.side == "test"}
    assert len(held_out) == 2
    assert [task.start for task in rows(study, Task, Task.recording_id.in_(held_out))] == [9, 9]
    assert len(rows(study, Task)) == 18


def test_a_withheld_clip_is_stored_but_is_no_task(study):
    send(study, clip(audio=None))
    assert ([row.sha256 for row in rows(study, ClipRow)], rows(study, Task)) == ([None], [])
