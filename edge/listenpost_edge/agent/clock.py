"""The device's idea of the time, and its correction by the server's.

Time is counted on the steady clock, which no one can set. A stretch ties it to the calendar from one boot
or step of the host's clock to the next. Live records name their stretch, and are corrected as they are sent.
"""

import logging
import secrets
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from listenpost_proto.records import Clip, Gap, Recording, Report
from listenpost_proto.wire import Message

from .state import NoRoomError, State

log = logging.getLogger(__name__)

_STEP_S = 1.0
_TOLERANCE_S = 2.0
# A clock that is this close after a boot has a battery, and so was right after earlier boots too.
_KEEPS_TIME_S = 600.0
# Keeps the end of the day's last hour, and the start of its first, on the right side of midnight.
_INTO_RECORDING = timedelta(minutes=1)


@dataclass(frozen=True)
class Host:
    boot: str
    wall: Callable[[], float]
    steady: Callable[[], float]


def this_host() -> Host:
    """Outside Linux, each start of the agent counts as a boot."""
    # The steady clock must run on while the device sleeps, which `time.monotonic` does only on Windows.
    if sys.platform == "linux":
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return Host(boot, time.time, lambda: time.clock_gettime(time.CLOCK_BOOTTIME))
    if sys.platform == "darwin":
        return Host(secrets.token_hex(8), time.time, lambda: time.clock_gettime(time.CLOCK_MONOTONIC))
    return Host(secrets.token_hex(8), time.time, time.monotonic)


class Moment(NamedTuple):
    clock: int
    time: float


@dataclass
class Stretch:
    id: int
    boot: str
    # The Unix time at which the steady clock read zero: by the host, and as far as the agent knew.
    host_origin: float
    origin: float
    began: float
    # It began before a time that had already passed.
    is_impossible: bool = False
    is_checked: bool = False
    # Seconds to add. Once checked, None means that the true time can no longer be found.
    correction: float | None = None

    def at(self, steady: float) -> Moment:
        return Moment(self.id, self.origin + steady)


class Clock:
    def __init__(self, state: State, host: Host) -> None:
        self.steady = host.steady
        # The host's clock less the server's, at the last contact.
        self.offset_s: float | None = None
        self._state = state
        self._host = host
        self._stretches = {row[0]: Stretch(*row) for row in state.execute("SELECT * FROM clocks ORDER BY id")}
        self._latest = next(reversed(self._stretches.values()), None)
        self._unsaved: set[int] = set()
        self.current()

    def current(self) -> Stretch:
        with self._state.lock:
            # Read on both sides, or being put to sleep between two readings would look like a step.
            before, wall, after = self.steady(), self._host.wall(), self.steady()
            latest = self._latest
            if latest is None or latest.boot != self._host.boot:
                return self._begin(wall - after, wall - after)
            if not wall - after - _STEP_S <= latest.host_origin <= wall - before + _STEP_S:
                log.warning("The clock was stepped by %+.0f s", wall - after - latest.host_origin)
                return self._begin(wall - after, wall - after)
            return latest

    def moment(self) -> Moment:
        return self.current().at(self.steady())

    def now(self) -> float:
        return self.moment().time

    def check(self, sent: float, server_time: float) -> None:
        """The server read its clock at some time between `sent`, on the steady clock, and now."""
        with self._state.lock:
            current, doubt = self.current(), (self.steady() - sent) / 2
            origin = server_time - sent - doubt

            def error(believed: float) -> float:
                return origin - believed if abs(origin - believed) > _TOLERANCE_S + doubt else 0.0

            self.offset_s = round(current.host_origin - origin, 1) or 0.0
            of_boot = [one for one in self._stretches.values() if one.boot == current.boot]
            keeps_time = abs(origin - of_boot[0].origin) < _KEEPS_TIME_S
            for stretch in [one for one in self._stretches.values() if not one.is_checked]:
                if stretch.boot == current.boot:
                    stretch.correction, stretch.is_impossible = error(stretch.origin), False
                elif (earlier := self._origin_of(stretch.boot, keeps_time, server_time)) is not None:
                    stretch.correction = earlier - stretch.origin
                stretch.is_checked = True
                self._unsaved.add(stretch.id)
            if error(current.origin):
                log.warning("The clock is off by %+.0f s. Going by the server's.", -error(current.origin))
                put_right = self._begin(current.host_origin, origin)
                put_right.is_impossible, put_right.is_checked, put_right.correction = False, True, 0.0
            with suppress(NoRoomError):
                with self._state.transaction():
                    self.store()
                self._unsaved.clear()

    def store(self) -> None:
        """Call in the transaction that stores a record which names a stretch."""
        for key in self._unsaved:
            sql = "INSERT OR REPLACE INTO clocks VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            self._state.execute(sql, *astuple(self._stretches[key]))

    def corrected(self, message: Message) -> Message | None:
        """In true time, once the current stretch is checked. None for a gap that has no place in it."""
        if isinstance(message, Report | Clip) and message.recording.clock is not None:
            recording = self._corrected_recording(message.recording, message.recording.clock)
            return message.model_copy(update={"recording": recording})
        if isinstance(message, Gap) and message.clocks:
            return self._corrected_gap(message, *message.clocks)
        return message

    def _begin(self, host_origin: float, origin: float) -> Stretch:
        began = origin + self.steady()
        known = (one.began + one.correction for one in self._stretches.values() if one.correction is not None)
        stretch = Stretch(len(self._stretches), self._host.boot, host_origin, origin, began)
        stretch.is_impossible = began < max(known, default=began) - _KEEPS_TIME_S
        self._stretches[stretch.id] = self._latest = stretch
        self._unsaved.add(stretch.id)
        return stretch

    def _origin_of(self, boot: str, keeps_time: bool, now: float) -> float | None:
        """Of an earlier boot: as the server gave it, or by a clock that was set, or that keeps time."""
        stretches = [one for one in self._stretches.values() if one.boot == boot]
        for stretch in reversed(stretches):
            if stretch.correction is not None:
                return stretch.origin + stretch.correction
        last, was_set = stretches[-1], len(stretches) > 1
        return (
            last.origin if (keeps_time or was_set) and not last.is_impossible and last.began < now else None
        )

    def _corrected_recording(self, recording: Recording, clock: int) -> Recording:
        """A time is never guessed. The name still says what the device's clock did."""
        correction = self._stretches[clock].correction
        if correction is None or recording.start is None:
            return recording.model_copy(update={"clock": None, "start": None, "day": None})
        start = recording.start + timedelta(seconds=correction)
        fields = {"clock": None, "start": start, "day": live_hour(start).date(), "name": live_name(start)}
        return recording.model_copy(update=fields)

    def _corrected_gap(self, gap: Gap, *clocks: int) -> Gap | None:
        """Time on stretches that cannot be dated becomes one gap, between those on either side."""
        start, end = map(self._true_time, clocks, (gap.start, gap.end), strict=True)
        first, last = (self._stretches[clock].correction is not None for clock in clocks)
        if not last and end <= start:
            return None
        cause = gap.cause if last else "clock unknown"
        return Gap(id=gap.id, start=start, end=max(start, end), cause=cause) if first or end > start else None

    def _true_time(self, clock: int, time: datetime) -> datetime:
        if (correction := self._stretches[clock].correction) is not None:
            return time + timedelta(seconds=correction)
        later = (self._stretches[key] for key in range(clock, len(self._stretches)))
        began = next(one.began + one.correction for one in later if one.correction is not None)
        return datetime.fromtimestamp(began, time.tzinfo)


def live_hour(start: datetime) -> datetime:
    """The hour on the clock that a live recording belongs to."""
    return (start + _INTO_RECORDING).replace(minute=0, second=0, microsecond=0)


def live_name(start: datetime) -> str:
    return f"live {start:%Y-%m-%d %H:%M:%S}"
