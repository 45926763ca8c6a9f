"""Times of day, by the clock or by the sun: `05:00..09:00`, `sunset-30m..sunrise+2h`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from astral import Observer, sun

from listenpost_proto import spans
from listenpost_proto.errors import ListenpostError
from listenpost_proto.settings import DeviceSettings
from listenpost_proto.spans import Span

from ..recorders.zones import parse_zone

_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)|24:00")
_SUN = re.compile(r"(sunrise|sunset)(?:([+-])(?=\d)(?:(\d{1,2})h)?(?:(\d{1,3})m)?)?")
_DAY_S = 86400


@dataclass(frozen=True)
class _Time:
    # "midnight", "sunrise" or "sunset"
    event: str
    later: timedelta


class Schedule:
    """With no windows it is always on."""

    def __init__(
        self, windows: Sequence[str] = (), zone: tzinfo | None = None, position: str | None = None
    ) -> None:
        self._windows = [_parse_window(text) for given in windows for text in given.split(",")]
        events = {one.event for window in self._windows for one in window}
        if "midnight" in events and zone is None:
            raise ListenpostError(
                "Times by the clock need a time zone (--timezone), such as UTC+10 or Europe/Lisbon."
            )
        if events - {"midnight"} and position is None:
            raise ListenpostError("Sunrise and sunset need a position (--position), such as -27.47,153.03.")
        self._observer = _parse_position(position) if position else Observer()
        # On the sun's own time, a date's sunrise always comes before its sunset.
        self._solar_zone = timezone(timedelta(minutes=round(self._observer.longitude * 4)))
        self._zone = zone or self._solar_zone
        self._known: tuple[int, list[Span]] | None = None
        self._own = zone, position
        self._other: tuple[tuple[str, ...], Schedule] | None = None

    def or_else(self, windows: str, settings: DeviceSettings) -> Schedule:
        """With no windows of its own, a release's; but by its own zone and position, if it has them."""
        if self._windows:
            return self
        key, other = (windows, settings.timezone, settings.position), self._other
        if other is None or other[0] != key:
            zone = self._own[0] or (parse_zone(settings.timezone) if settings.timezone else None)
            position = self._own[1] or settings.position or None
            self._other = other = key, Schedule([windows] if windows else (), zone, position)
        return other[1]

    def is_on(self, now: float) -> bool:
        return not self._windows or any(start <= now < end for start, end in self._spans_around(now))

    def next_pause(self, now: float) -> Span | None:
        """The time off that has begun or comes next. None if no window follows it within two days."""
        begins = now
        for start, end in self._spans_around(now):
            if start > now:
                return begins, start
            begins = max(begins, end)
        return None

    def _spans_around(self, now: float) -> list[Span]:
        day = int(now // _DAY_S)
        if self._known is None or self._known[0] != day:
            today = datetime.fromtimestamp(now, UTC).date()
            days = [today + timedelta(days=ahead) for ahead in range(-3, 3)]
            self._known = day, spans.union(self._span(*one, day) for one in self._windows for day in days)
        return self._known[1]

    def _span(self, first: _Time, last: _Time, day: date) -> Span:
        return self._at(first, day), self._at(last, day + timedelta(days=_is_overnight(first, last)))

    def _at(self, when: _Time, day: date) -> float:
        if when.event == "midnight":
            return (datetime.combine(day, time(), self._zone) + when.later).timestamp()
        # Near the date line, the clock's date is not the sun's.
        day = datetime.combine(day, time(12), self._zone).astimezone(self._solar_zone).date()
        noon = sun.noon(self._observer, day, self._solar_zone)
        try:
            event = (sun.sunrise if when.event == "sunrise" else sun.sunset)(
                self._observer, day, noon.tzinfo or UTC
            )
        except ValueError:
            # The sun stays up or down, so take the hour at which it comes closest to the horizon.
            hours = 12 if sun.elevation(self._observer, noon) > 0 else 0
            event = noon + timedelta(hours=-hours if when.event == "sunrise" else hours)
        return event.timestamp() + when.later.total_seconds()


def check_windows(settings: DeviceSettings) -> None:
    """Raises if they, their zone or their position cannot be used on this machine."""
    for windows in (settings.listen, settings.connect):
        Schedule().or_else(windows, settings)


def _is_overnight(first: _Time, last: _Time) -> bool:
    """Not judged by the day's sun: 05:00..sunrise is empty once it rises before five, and not a whole day."""
    match first.event, last.event:
        case "midnight", "sunrise":
            return first.later >= timedelta(hours=12)
        case "sunrise", "midnight":
            return last.later < timedelta(hours=3)
        case "sunset", "midnight":
            return last.later < timedelta(hours=14)
        case "sunset", "sunrise":
            return True
    return first.event == last.event and last.later <= first.later


def _parse_window(text: str) -> tuple[_Time, _Time]:
    ends = [_parse_time(part) for part in text.lower().replace(" ", "").split("..")]
    if len(ends) != 2 or not ends[0] or not ends[1]:
        raise ListenpostError(
            f'"{text[:60]}" is not a window of time. Write it like 05:00..09:00 or sunset-30m..sunrise+2h.'
        )
    return ends[0], ends[1]


def _parse_time(text: str) -> _Time | None:
    if match := _CLOCK.fullmatch(text):
        return _Time("midnight", timedelta(hours=int(match[1] or 24), minutes=int(match[2] or 0)))
    if match := _SUN.fullmatch(text):
        later = timedelta(hours=int(match[3] or 0), minutes=int(match[4] or 0))
        return _Time(match[1], -later if match[2] == "-" else later) if later.days < 1 else None
    return None


def _parse_position(text: str) -> Observer:
    try:
        latitude, longitude = map(float, text.split(","))
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            return Observer(latitude, longitude)
    except ValueError:
        pass
    raise ListenpostError(
        f'"{text[:60]}" is not a position. Give latitude and longitude in degrees, such as -27.47,153.03.'
    )
