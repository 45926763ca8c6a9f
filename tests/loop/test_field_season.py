"""Thirty days of a live device, at speed.

The clock and the microphone are simulated, the audio is at 100 Hz with frames of 20 s, and messages reach the
server's ingest without a broker. The agent's scoring, state and order of sending, and the server, are real.
"""

import gc
import sys
from contextlib import closing
from datetime import UTC
from types import FunctionType, ModuleType

import numpy as np
import psutil
import pytest

from listenpost_edge.agent.schedule import Schedule
from listenpost_proto import spans
from listenpost_proto.card import FrontEnd
from listenpost_server.results.tables import ClipRow, DetectionRow, RecordingRow
from tests.edge.agent.field import START, Account, Field, SimulatedMicrophone
from tests.support import tone_detector

HOUR, DAY = 3600, 86400
BLOCK_S, CALL_S = 1200, 6
FRONT_END = FrontEnd(frame_s=20, low_hz=10, high_hz=45, window_s=2.5, bands=8, columns=8)
BUDGET = {"uncertain_clips": 3, "best_clips": 2, "audit_clips": 1}


def held_bytes(field, microphone):
    """All that the agent's objects hold, arrays included."""
    seen, pending, total = {id(field), id(microphone)}, [field.parts, field.listener], 0
    while pending:
        one = pending.pop()
        if id(one) not in seen and not isinstance(one, type | ModuleType | FunctionType):
            seen.add(id(one))
            total += sys.getsizeof(one)
            pending += [one.base] if isinstance(one, np.ndarray) else gc.get_referents(one)
    return total


@pytest.fixture
def field(tmp_path):
    with closing(Field(tmp_path)) as field:
        yield field


def test_a_season_of_outages_kills_a_full_disk_and_a_replug_adds_up(field):
    random, losses = np.random.default_rng(0), np.random.default_rng(1)
    first_hour = START + 120
    # Every other call lies across the full hour, where one recording ends and the next begins.
    hours = first_hour + HOUR * np.arange(1, 30 * 24)
    calls = np.where(np.arange(len(hours)) % 2, hours - random.uniform(0, CALL_S, len(hours)), hours + 1000.5)
    microphone = SimulatedMicrophone(field, calls, rate=100, block_s=BLOCK_S, hz=25, call_s=CALL_S)
    field.release(tone_detector({"boom": 25}, FRONT_END), **BUDGET)
    field.listen(microphone, Schedule(["14:00..12:00"], UTC))
    field.contact()

    def kill(reboot_with=None):
        field.now += random.uniform(10, 2 * HOUR)
        field.restart() if reboot_with is None else field.boot(reboot_with)

    def overrun():
        field.now += 40
        microphone.overran = True

    events = {
        (1, 3): kill,
        (2, 7): lambda: setattr(microphone, "is_plugged_in", False),
        (2, 16): lambda: setattr(microphone, "is_plugged_in", True),
        (3, 9): lambda: kill(reboot_with=-field.now),
        (5, 20): kill,
        (7, 5): overrun,
        (8, 8): lambda: setattr(field, "clock_error", 0),
        (9, 6): field.fill_disk,
        (10, 18): field.free_disk,
        (11, 9): kill,
        (12, 12): lambda: kill(reboot_with=0),
        (13, 10): lambda: field.release(tone_detector({"boom": 25}, FRONT_END, bias=-6.5), **BUDGET),
        (14, 8): kill,
        (20, 15): overrun,
        (22, 10): lambda: setattr(microphone, "gain", 0),
        (22, 13): lambda: setattr(microphone, "gain", 1),
    }
    outages = [(3, 6), (9, 11), (16, 27)]
    memory, resident_mb = {}, {}
    for day in range(30):
        for hour in range(24):
            events.get((day, hour), lambda: None)()
            field.run(START + day * DAY + (hour + 1) * HOUR - field.now, rest_s=300)
            if not any(first <= day < last for first, last in outages) and hour % 4 == 0:
                field.contact(lose=lambda: losses.random() < 0.1)
            # Off schedule, so that all but the audio of the moment counts.
            if day in (15, 29) and hour == 1:
                memory[day] = held_bytes(field, microphone)
                resident_mb[day] = psutil.Process().memory_info().rss / 1e6
    field.listener.close()
    field.contact()

    account = Account(field.study)
    print(f"Elapsed {field.now - START:.3f} s, effort and gaps {account.total_s:.3f} s", dict(account.causes))
    account.assert_adds_up(START, field.now, within_s=0.1)
    hours_by_cause = {cause: seconds / HOUR for cause, seconds in account.causes.items()}
    assert hours_by_cause["no microphone"] == pytest.approx(9, abs=0.4)
    assert hours_by_cause["silence"] == pytest.approx(3, abs=0.4)
    # For a while, small writes still fit into pages that are partly filled.
    assert 24 < hours_by_cause["disk full"] < 36.5
    # Two hours a day, less those under another gap or under a clock known to be wrong.
    assert 2 * 25 < hours_by_cause["off schedule"] < 2 * 30
    assert 0 < hours_by_cause["stopped"] < 6 * 2.5
    assert 80 <= account.causes["overrun"] < 100
    assert account.causes["clock step"] == pytest.approx(0, abs=0.1)
    assert len(account.causes) == 7

    found, effort = field.detections(), spans.union(account.effort)
    heard = [call for call in calls if any(start < call and call + CALL_S < end for start, end in effort)]
    touching = [[one for one in found if spans.overlap(one, (call, call + CALL_S))] for call in calls]
    print(f"{len(heard)} calls heard, {len(found)} detections; bytes held, by day: {memory}")
    assert len(heard) > 580
    assert all(len(of_call) == 1 for call, of_call in zip(calls, touching, strict=True) if call in heard)
    assert all(len(of_call) <= 1 for of_call in touching)
    assert sum(map(len, touching)) == len(found) == len(field.rows(DetectionRow))
    assert max(row.duration_s for row in field.rows(RecordingRow)) <= HOUR
    assert len(field.rows(ClipRow)) > 100

    # No restart after day 14, and no link from day 16 to day 27.
    assert memory[29] < memory[15] + 20_000
    print(f"Resident MB of the whole process, the server's half included, by day: {resident_mb}")
    assert resident_mb[29] < resident_mb[15] + 15
