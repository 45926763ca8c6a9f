"""Which messages a device sends again after restores of the server."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import delete, update

from listenpost_edge.agent import outbox as outbox_module
from listenpost_edge.agent.outbox import Outbox
from listenpost_edge.agent.state import State
from listenpost_proto.records import Problem, Summary
from listenpost_proto.wire import Receipt
from listenpost_server.database.base import now
from listenpost_server.fleet.brokers.tables import Restore
from listenpost_server.fleet.recovery import after_restore, history
from listenpost_server.fleet.tables import Device
from tests.server.messages import enrol


@pytest.fixture
def state(tmp_path):
    with closing(State(tmp_path)) as state:
        yield state


def settle_all(state, outbox, stamp):
    for (message,) in state.execute("SELECT id FROM outbox WHERE status = 'waiting'"):
        outbox.settle(Receipt(message=message, stamp=stamp))


def test_only_what_the_restored_study_may_lack_is_sent_again(study, state):
    outbox, began = Outbox(state, lambda: 0), now()

    def receipted(name, hour, era=None):
        outbox.add(Problem(name=name, cause=""))
        era = history(study).era if era is None else era
        settle_all(state, outbox, (era, (began + timedelta(hours=hour)).timestamp()))

    def restore(backup_hour):
        with study.write() as session:
            session.execute(update(Device).values(last_seen=began + timedelta(hours=backup_hour)))
        after_restore(study)

    def sent_again():
        outbox.resend(history(study).held)
        waiting = state.execute("SELECT id FROM outbox WHERE status = 'waiting' ORDER BY position")
        settle_all(state, outbox, (history(study).era, began.timestamp()))
        return [outbox.take(message).name for (message,) in waiting]

    enrol(study)
    receipted("in the backup", 1)
    receipted("after it", 3)
    assert sent_again() == []
    restore(2)
    receipted("by the old server, still running", 9, era=0)
    receipted("in the second backup", 5)
    receipted("after that", 7)
    restore(6)
    assert sent_again() == ["after it", "by the old server, still running", "after that"]
    assert sent_again() == []

    # The first backup again, which knows of neither restore.
    with study.write() as session:
        session.execute(delete(Restore))
    restore(2)
    assert len(sent_again()) == 4


def test_only_the_newest_summary_is_sent_again(state):
    outbox = Outbox(state, lambda: 0)
    for _ in range(3):
        outbox.add(Summary(tallies=()))
        settle_all(state, outbox, (0, 5))
    outbox.resend([(0, 1)])
    assert state.execute("SELECT position, status FROM outbox") == [(3, "waiting")]


def test_clips_with_receipts_keep_only_the_room_that_nothing_else_needs(state, monkeypatch):
    outbox = Outbox(state, lambda: 0)
    outbox.add(Problem(name="oldest", cause=""))
    for _ in range(10):
        outbox.add_clip("best", bytes(1000))
    settle_all(state, outbox, (0, 0))
    outbox.add_clip("uncertain", bytes(4000))

    def kept():
        return [row[0] for row in state.execute("SELECT position FROM outbox ORDER BY position")]

    outbox.trim(10_000)
    assert kept() == [1, 6, 7, 8, 9, 10, 11, 12]
    monkeypatch.setattr(outbox_module, "_STORED_CLIP_BYTES", 3000)
    outbox.trim(10_000)
    outbox.shed_stored(1000)
    assert (kept(), outbox.dropped_clips()) == ([1, 10, 11, 12], 0)
