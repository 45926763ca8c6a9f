from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest

from listenpost_edge.agent.schedule import Schedule
from listenpost_edge.recorders.deployments import Deployment, FieldNotes
from listenpost_proto.heartbeat import troubles
from listenpost_server.results.tables import ClipRow, DetectionRow, RecordingRow, ReportRow, Run
from tests.edge.agent.field import START, Account, SimulatedMicrophone
from tests.support import FRONT_END, tone_detector

HOUR = START + 120


def listening(field, calls=(), model=None, settings=None, listen=None, **options):
    field.release(model, **{"uncertain_clips": 2, "audit_clips": 1} | (settings or {}))
    microphone = SimulatedMicrophone(field, calls, **options)
    field.listen(microphone, **listen or {})
    field.contact()
    return microphone


def closed_account(field):
    field.listener.close()
    field.contact()
    return Account(field.study)


def assert_one_detection_each(field, calls):
    found = field.detections()
    assert len(found) == len(calls), [(start - START, end - START) for start, end in found]
    assert all(start <= call + 0.15 <= end for call, (start, end) in zip(calls, found, strict=True))


@pytest.mark.parametrize("frame_s", [1.0, 1.3])
@pytest.mark.parametrize("on_the_hour", [-0.7, -0.4, -0.15, 0.1, 0.4])
def test_calls_on_the_joins_of_pieces_and_hours_are_one_detection_each(field, frame_s, on_the_hour):
    # The first piece is cut after about 32 s, and the others 30 s after each call.
    calls = [START + 31.6, START + 64.1, START + 97.3, HOUR + on_the_hour]
    model = tone_detector(front_end=FRONT_END.model_copy(update={"frame_s": frame_s}))
    listening(field, calls, model)
    while field.now < HOUR + 10:
        field.run(0.25)
        field.contact()
    closed_account(field).assert_adds_up(START, field.now)
    assert_one_detection_each(field, calls)
    assert sorted(row.duration_s for row in field.rows(RecordingRow)) == [10, 120]
    frames = sum(sum(report.histograms["beep"]) for report in field.rows(ReportRow))
    assert frames == np.ceil(240 / frame_s) + int(20 / frame_s) - 1


@pytest.mark.parametrize("frame_s", [1.0, 1.8, 5.0])
def test_a_detection_is_in_the_outbox_within_two_seconds_of_its_last_frame(field, frame_s):
    model = tone_detector(
        front_end=FRONT_END.model_copy(update={"frame_s": frame_s, "window_s": 0.024 * frame_s})
    )
    listening(field, [START + 11.1], model, call_s=0.3 * frame_s)
    while not field.detections():
        field.run(0.25)
        field.contact()
        assert field.now < START + 30
    arrived = field.now
    field.run(10)
    field.contact()
    ((_, end),) = field.detections()
    assert arrived <= end + 1.5


def test_a_chorus_is_one_detection_across_pieces_an_hour_and_any_order_of_arrival(field):
    listening(field, START + 5.1 + np.arange(0, 200, 0.75), settings={"best_clips": 50})
    field.run(100)
    field.parts.dispatcher.begin()
    field.run(120)
    closed_account(field).assert_adds_up(START, field.now)
    ((start, end),) = field.detections()
    assert (start - START, end - START) == pytest.approx((4.5, 205.5), abs=0.51)
    assert {clip.detection_id for clip in field.rows(ClipRow, ClipRow.reason == "best")} == {
        field.rows(DetectionRow)[0].id
    }


def test_quiet_pieces_travel_as_one_report_and_a_kill_costs_only_the_last(field):
    listening(field)
    field.run(110)
    assert not [message for message in field.contact() if message[0].kind == "report"]
    field.now += 600
    field.restart()
    field.run(5)
    account = closed_account(field)
    account.assert_adds_up(START, field.now)
    assert len(field.rows(ReportRow)) == 2
    assert 600 < account.causes["stopped"] < 633


def test_each_kind_of_gap_is_stored_with_its_cause(field):
    microphone = listening(field)
    field.run(10)
    field.now += 1.5
    microphone.overran = True
    field.run(10)
    field.now += 7  # lost without a word from the driver
    field.run(10)
    microphone.is_plugged_in = False
    field.run(20)
    assert "not plugged in" in field.health().fault
    microphone.is_plugged_in = True
    field.run(10)
    assert field.health().fault is None
    microphone.gain = 0
    field.run(12)
    assert [trouble.what for trouble in troubles(field.health())] == ["The microphone is silent"]
    microphone.gain = 1
    field.run(10)
    account = closed_account(field)
    account.assert_adds_up(START, field.now)
    expected = {"overrun": 8.5, "no microphone": 20, "silence": 12, "stopped": 0}
    assert account.causes == pytest.approx(expected, abs=0.1)


def test_a_schedule_is_kept_and_the_rest_is_a_gap(field):
    calls = [START + 30, START + 90, START + 200]
    zone = timezone(timedelta(hours=13))
    notes = FieldNotes(deployments=(Deployment(2, recorder="ridge", site="Ridge top"),))
    listening(
        field, calls, listen={"schedule": Schedule(["23:59..00:01"], zone), "zone": zone, "notes": notes}
    )
    field.run(240)
    account = closed_account(field)
    account.assert_adds_up(START, field.now)
    assert account.causes["off schedule"] == pytest.approx(120, abs=1)
    assert_one_detection_each(field, calls[1:2])
    days = sorted((row.day, row.site, row.utc_offset_s) for row in field.rows(RecordingRow))
    assert days[-1] == (date(2025, 3, 2), "Ridge top", 13 * 3600)


def test_a_release_swaps_in_without_a_lost_frame_or_a_doubled_call(field):
    calls = [START + 19.85, START + 30]
    listening(field, calls)
    field.run(20)
    field.release(tone_detector(bias=-6.5))
    field.run(20)
    account = closed_account(field)
    account.assert_adds_up(START, field.now)
    assert sum(account.causes.values()) == 0
    assert len({run.detector_id for run in field.rows(Run)}) == 2
    assert_one_detection_each(field, calls)


@pytest.mark.parametrize("step_s", [3600, -3600, -START])
def test_a_clock_step_is_recorded_and_moves_no_detection(field, step_s):
    calls = [START + 5, START + 9.9, START + 15]
    listening(field, calls)
    field.run(10)
    field.clock_error += step_s
    field.run(10)
    account = closed_account(field)
    account.assert_adds_up(START, field.now)
    assert account.causes["clock step"] == pytest.approx(0, abs=0.01)
    assert "clock step" in account.causes
    assert_one_detection_each(field, calls)


def test_times_from_a_wrong_boot_clock_are_corrected(field):
    calls = [START + 70, START + 100]
    listening(field, calls)
    field.run(10)
    field.now += 50
    field.boot(clock_error=-field.now)
    field.run(20)
    assert field.parts.dispatcher.next_parts({}, 300) == []
    field.contact()
    assert "behind" in next(troubles(field.health())).what
    field.run(30)
    closed_account(field).assert_adds_up(START, field.now)
    assert_one_detection_each(field, calls)
    assert {row.day for row in field.rows(RecordingRow)} == {date(2025, 3, 1)}


@pytest.mark.parametrize("has_battery", [True, False])
def test_a_boot_that_never_reached_the_server_is_dated_only_if_its_clock_keeps_time(field, has_battery):
    listening(field, [START + 70])
    field.run(10)
    field.listener.close()
    for _ in range(2):
        field.now += 50
        field.boot(clock_error=0 if has_battery else -field.now)
        field.run(40)
    account = closed_account(field)
    account.assert_adds_up(START, field.now)
    assert len(field.rows(DetectionRow)) == 1
    if has_battery:
        assert_one_detection_each(field, [START + 70])
    else:
        assert [row.name[:9] for row in field.rows(RecordingRow) if row.start is None] == ["live 1970"]
        assert account.causes["clock unknown"] == pytest.approx(140)


def test_a_slow_sound_card_does_not_drag_the_times(field):
    microphone = listening(field, [HOUR + 20])
    microphone.speed = 0.995
    field.run(150)
    account = closed_account(field)
    assert account.causes["clock drift"] == pytest.approx(0.6, abs=0.1)
    last = max(row.start for row in field.rows(RecordingRow))
    assert abs(last - datetime.fromtimestamp(HOUR + 0.6, UTC)) < timedelta(seconds=0.1)


def test_a_full_disk_is_a_gap_and_what_was_found_before_it_is_kept(field):
    calls = START + 5.1 + np.arange(0, 110, 2)
    listening(field, calls)
    field.run(4)
    field.fill_disk()
    field.run(96)
    assert "disk is full" in field.health().fault
    field.free_disk()
    field.run(18)
    account = closed_account(field)
    account.assert_adds_up(START, field.now)
    assert account.causes["disk full"] > 10
    heard = [call for call in calls if any(start <= call <= end for start, end in account.effort)]
    assert_one_detection_each(field, heard)
