"""The BAR's three logs, each read as what was true of the recorder from one time to the next."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from .clues import BAR, Clues, group, parse_offset, parse_position, parse_time

_LINE = re.compile(r"(\d\d/\d\d/\d{4}|\d{4}-\d\d-\d\d) ?,? ?(\d\d:\d\d:\d\d) (.*)", re.ASCII)
_FIX = re.compile(r"([-+\d.,]{5,30}),(\d\d:\d\d)(:\d\d)?,(\d\d/\d\d/\d{4})", re.ASCII)
# A name gives the scheduled start and a log the real one.
_SAME_START = timedelta(seconds=60)
# A log says nothing about recordings long after its last line: the card may have been moved.
_VALID_AFTER_END = timedelta(days=1)


@dataclass(frozen=True)
class Log:
    """`states` in order of their times on the recorder's clock; `starts` are those of its recordings."""

    states: list[tuple[datetime, Clues]]
    starts: list[datetime]

    def at(self, clock: datetime) -> Clues | None:
        index = bisect_right(self.states, clock + _SAME_START, key=lambda state: state[0])
        if not index or clock > self.states[-1][0] + _VALID_AFTER_END:
            return None
        return self.states[index - 1][1]

    def started_at(self, clock: datetime) -> bool:
        index = bisect_right(self.starts, clock + _SAME_START)
        return bool(index) and self.starts[index - 1] >= clock - _SAME_START


def parse_log(text: str) -> Log:
    """`logfile.txt` or `Reclog.csv`. One card's log may pass through several recorders."""
    state = Clues("BAR log", BAR)
    states: list[tuple[datetime, Clues]] = []
    starts = []
    clock = None
    for line in text.splitlines():
        # The SD card's serial number has no colon.
        if (serial := group(r"^ *Serial Number: *(\d[\d-]{3,40})", line)) and serial != state.device_id:
            state = Clues(state.source, BAR, serial)
        match = _LINE.match(line)
        if not match or not (time := _clock(match[1], match[2])):
            continue
        clock, event = time, match[3]
        in_reclog = group(r"^,([+-]\d\d:\d\d),", event)
        if zone := parse_offset(in_reclog or group(r"to local time .{8} \((UTC.{0,6})\)", event)):
            state = replace(state, zone=zone)
        if position := parse_position(group(r"lock acquired \[(.{5,30})\]", event)):
            state = replace(state, position=position)
        started = in_reclog or re.search(r'ecording (".{0,60}" )?started', event)
        if started:
            starts.append(clock)
        if started or not states or state is not states[-1][1]:
            states.append((clock, state))
    if clock:
        states.append((clock, state))
    return Log(sorted(states, key=lambda state: state[0]), sorted(starts))


def parse_gps_log(text: str) -> Log:
    states = [
        (clock, Clues("GPS_log.csv", BAR, position=position))
        for place, minute, second, day in _FIX.findall(text)
        if (clock := _clock(day, minute + (second or ":00"))) and (position := parse_position(place))
    ]
    return Log(sorted(states, key=lambda state: state[0]), [])


def _clock(day: str, time: str) -> datetime | None:
    return parse_time(f"{'-'.join(reversed(day.split('/')))}T{time}")
