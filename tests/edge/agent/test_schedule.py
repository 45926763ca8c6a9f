from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from listenpost_edge.agent.schedule import Schedule
from listenpost_proto.errors import ListenpostError

LONDON, BRISBANE, TROMSO, SAMOA = "51.5,-0.13", "-27.47,153.03", "69.65,18.96", "-13.83,-171.76"


def switches(schedule, day, zone=UTC):
    """The minutes of that day at which it goes on or off, after its state at midnight."""
    midnight = datetime.fromisoformat(day).replace(tzinfo=zone)
    states = [schedule.is_on((midnight + timedelta(minutes=minute)).timestamp()) for minute in range(1440)]
    return [states[0], *(minute / 60 for minute in range(1, 1440) if states[minute] != states[minute - 1])]


def test_windows_by_the_clock_run_past_midnight_and_follow_daylight_saving():
    schedule = Schedule(["22:00..02:30", "5:00..6:00,12:00..12:15"], ZoneInfo("Europe/London"))
    assert switches(schedule, "2025-01-10") == [True, 2.5, 5, 6, 12, 12.25, 22]
    assert switches(schedule, "2025-07-10") == [True, 1.5, 4, 5, 11, 11.25, 21]
    assert (
        switches(Schedule(["00:00..24:00"], UTC), "2025-01-10")
        == switches(Schedule(), "1970-01-01")
        == [True]
    )


@pytest.mark.parametrize(
    ("position", "offset", "sunrise", "sunset"),
    [(LONDON, 1, 4.72, 21.36), (BRISBANE, 10, 6.62, 17.03), (SAMOA, 13, 6.82, 18.13)],
)
def test_windows_around_the_sun_at_the_june_solstice(position, offset, sunrise, sunset):
    zone = timezone(timedelta(hours=offset))
    night = switches(Schedule(["sunset-30m..sunrise+1h30m"], None, position), "2025-06-21", zone)
    assert night == pytest.approx([True, sunrise + 1.5, sunset - 0.5], abs=0.06)
    dawn = switches(Schedule(["04:00..sunrise"], zone, position), "2025-06-21", zone)
    assert dawn == pytest.approx([False, 4, sunrise], abs=0.06)


def test_a_window_that_the_sun_has_overtaken_is_empty():
    assert switches(Schedule(["05:00..sunrise", "sunset..19:00"], UTC, LONDON), "2025-06-21") == [False]


def test_where_the_sun_neither_rises_nor_sets():
    night, dawn = (
        Schedule([window], None, TROMSO) for window in ("sunset..sunrise", "sunrise-1h..sunrise+1h")
    )
    assert switches(night, "2025-12-21") == [True]
    assert dawn.is_on(datetime(2025, 6, 21, 22, 45, tzinfo=UTC).timestamp())
    assert not night.is_on(datetime(2025, 6, 21, 12, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((["05:00-09:00"], UTC), "not a window"),
        ((["25:00..26:00"], UTC), "not a window"),
        ((["sunrise+..sunset"], UTC, LONDON), "not a window"),
        ((["sunrise+30..sunset"], UTC, LONDON), "not a window"),
        ((["05:00..09:00"],), "--timezone"),
        ((["sunrise..sunset"],), "--position"),
        ((["sunrise..sunset"], None, "153,-27"), "not a position"),
        ((["sunrise..sunset"], None, "nan,0"), "not a position"),
    ],
)
def test_what_would_have_to_be_guessed_is_refused(arguments, cause):
    with pytest.raises(ListenpostError, match=cause):
        Schedule(*arguments)
