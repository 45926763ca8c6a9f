import subprocess
import sys
import time
from collections import Counter

import pytest

from listenpost_edge.agent import outbox as outbox_module
from listenpost_edge.agent.outbox import Lane, Outbox
from listenpost_edge.agent.state import State
from listenpost_proto.records import Detection, Problem, Recording, Report
from listenpost_proto.wire import Receipt

RECORDING = Recording(id="0" * 24, duration_s=3600, sample_rate=8000)


def report(second, **fields):
    fields = {"detections": (), "effort": [(second, second + 1)], **fields}
    return Report(
        recording=RECORDING, detector="0" * 24, first_frame=second, histograms={"a": [1] * 100}, **fields
    )


def lanes(state):
    return Counter(Lane(lane).name for (lane,) in state.execute("SELECT lane FROM outbox"))


def test_only_a_receipt_ends_the_waiting_and_a_rejected_message_blocks_nothing(outbox):
    outbox.add(Problem(name="first", cause=""))
    outbox.add(report(0))
    first = outbox.first_record(())
    assert outbox.take(first.id).name == "first"
    assert (outbox.first_record(()), outbox.waiting()) == (first, 2)
    outbox.settle(Receipt(message=first.id, rejected="too new"))
    second = outbox.first_record(())
    outbox.settle(Receipt(message=second.id))
    assert outbox.first_record(()) is None
    outbox.reopen()
    assert (outbox.first_record(()), outbox.waiting()) == (first, 1)
    outbox.reopen(resend=True)
    assert outbox.first_record([first.id]) == second


def test_clips_are_given_up_first_and_counted_and_reports_never(state, outbox, caplog):
    for reason in ("requested", "audit", "best", "uncertain"):
        for _ in range(5):
            outbox.add_clip(reason, bytes(10_000))
    outbox.add(report(0))
    assert outbox.trim(125_000)
    assert lanes(state) == {"RECORD": 1, "REQUESTED": 5, "AUDIT": 5, "BEST": 2}
    assert (outbox.dropped_clips(), outbox.is_dropping()) == (8, True)
    assert "Gave up 8 clips" in caplog.text
    assert not outbox.trim(10)
    assert lanes(state) == {"RECORD": 1}


def test_audit_clips_are_thinned_and_sent_without_regard_to_their_age_or_size(state, outbox):
    for number in range(1000):
        outbox.add_clip("audit", bytes(100 + number // 10))
    outbox.trim(outbox.waiting_bytes() // 2)
    assert 440 < state.value("SELECT avg(position) FROM outbox") < 560
    first = []
    while len(first) < 100:
        first.append(outbox.first_clip(first).id)
    assert (
        350 < sum(state.value("SELECT position FROM outbox WHERE id = ?", one) for one in first) / 100 < 650
    )


def test_kept_reports_are_bounded(state, outbox, monkeypatch):
    monkeypatch.setattr(outbox_module, "_STORED_BYTES", 5000)
    for second in range(50):
        outbox.add(report(second))
        outbox.settle(Receipt(message=outbox.first_record(()).id))
    outbox.trim(10**6)
    assert 4000 < state.total_size("outbox") <= 5000
    assert outbox.dropped_clips() == 0


def test_pieces_grow_into_one_report_until_the_link_takes_it(outbox):
    found = Detection(target="a", start=1, end=2, score=0.8)
    longer = found.model_copy(update={"end": 3.0, "score": 0.9})
    outbox.add_piece(report(0), is_due=False)
    assert outbox.first_record(()) is None
    outbox.add_piece(report(1, detections=[found]), is_due=True)
    outbox.add_piece(report(2, restated=[longer]), is_due=False)
    entry = outbox.first_record(())
    taken = outbox.take(entry.id)
    assert (taken.effort, taken.detections, taken.restated) == (((0, 3),), (longer,), ())
    assert (taken.first_frame, set(taken.histograms["a"])) == (0, {3})
    outbox.add_piece(report(3), is_due=True)
    assert (outbox.take(entry.id), outbox.waiting()) == (taken, 2)


_WRITER = """
import os, sys
from pathlib import Path
from listenpost_edge.agent.outbox import Outbox
from listenpost_edge.agent.state import State
state = State(Path(sys.argv[1]))
outbox = Outbox(state, lambda: 0)
for whole in (True, False):
    with state.transaction():
        # More than SQLite's cache holds, so that the file itself is half rewritten.
        state.execute("UPDATE outbox SET body = randomblob(size)")
        for _ in range(5):
            outbox.add_clip("best", bytes(10**6))
        if not whole:
            print(flush=True)
            sys.stdin.read()
"""


def test_a_write_that_is_cut_off_leaves_the_last_commit(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _WRITER, tmp_path], **pipes) as writer:
        writer.stdout.readline()
        writer.kill()
    assert (tmp_path / "state.db").stat().st_size > 7 * 10**6
    state = State(tmp_path)
    assert state.value("PRAGMA integrity_check") == "ok"
    assert [body for (body,) in state.execute("SELECT body FROM outbox")] == [bytes(10**6)] * 5
    assert Outbox(state, time.time).waiting() == 5


@pytest.mark.parametrize("sent_before", [0, 1])
def test_new_reports_and_the_backlog_take_turns(field, sent_before):
    for second in range(20):
        field.parts.outbox.add(report(second))
    field.parts.dispatcher.begin()
    field.contact(most=sent_before)
    for second in range(100, 120):
        field.parts.outbox.add(report(second))
    field.contact(most=6)
    sql = "SELECT position FROM outbox WHERE status = 'stored' ORDER BY position"
    sent = [position for (position,) in field.parts.state.execute(sql)]
    assert sent == [*range(1, 4 + sent_before), 21, 22, 23]
