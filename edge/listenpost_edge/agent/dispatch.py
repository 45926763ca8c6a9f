"""What leaves the outbox next: in what order, within the cap, and in true time."""

import math
from collections.abc import Mapping
from contextlib import suppress

from listenpost_proto import wire
from listenpost_proto.wire import Part

from .clock import Clock
from .meter import Account, Meter, exchange_bytes
from .outbox import Entry, Lane, Outbox
from .state import NoRoomError, State
from .summaries import Summaries

# On a slow link, a new detection waits behind whatever is already on its way.
_CLIPS_IN_FLIGHT = 2
# The rest of the data account is kept for reports.
_CLIPS_SHARE = 0.75
_HEARTBEATS_PER_SUMMARY = 12


class Dispatcher:
    def __init__(self, state: State, outbox: Outbox, clock: Clock, meter: Meter) -> None:
        # Whether the cap is holding reports back.
        self.is_capped = False
        self._state = state
        self._outbox = outbox
        self._clock = clock
        self._meter = meter
        self._summaries = Summaries(state, outbox, clock)
        self._backlog_ends = 0
        self._is_backlogs_turn = False

    def begin(self) -> None:
        """On connecting. What waits now is the backlog, and takes turns with whatever is added later."""
        self._backlog_ends = self._outbox.last_position()

    def next_parts(self, in_flight: Mapping[str, str], heartbeat_s: float) -> list[Part]:
        """The next message, already paid for. `in_flight` gives the kinds of those on their way."""
        with self._state.lock:
            # Until the server has told the time, live records cannot be corrected.
            while self._clock.current().is_checked and (entry := self._choose(in_flight, heartbeat_s)):
                if (taken := self._outbox.take(entry.id)) and (message := self._clock.corrected(taken)):
                    account: Account = "upkeep" if entry.lane == Lane.SUMMARY else "data"
                    self._meter.charge(account, _cost(entry))
                    return wire.split(entry.id, wire.kind_of(message), wire.encode(message))
                self._outbox.discard(entry.id)
        return []

    def _choose(self, in_flight: Mapping[str, str], heartbeat_s: float) -> Entry | None:
        outbox, meter = self._outbox, self._meter
        # One that no month could pay for must not hold up all the others.
        largest = meter.whole("data") / 2
        fresh = (
            None if self._is_backlogs_turn else outbox.first_record(in_flight, self._backlog_ends, largest)
        )
        record = fresh or outbox.first_record(in_flight, 0, largest)
        if record and _cost(record) <= meter.room("data"):
            self._is_backlogs_turn = not self._is_backlogs_turn
            return record
        self.is_capped = outbox.first_record(in_flight) is not None
        if "report" not in in_flight.values():
            with suppress(NoRoomError):
                self._summaries.update(self.is_capped, heartbeat_s * _HEARTBEATS_PER_SUMMARY)
        if (summary := outbox.first_summary(in_flight)) and _cost(summary) <= meter.left("upkeep"):
            return summary
        if record or list(in_flight.values()).count("clip") >= _CLIPS_IN_FLIGHT:
            return None
        clip = outbox.first_clip(in_flight, largest)
        return clip if clip and _cost(clip) <= meter.room("data", _CLIPS_SHARE) else None


def _cost(entry: Entry) -> int:
    parts = math.ceil(entry.size / wire.PART_BYTES)
    return parts * exchange_bytes(math.ceil(entry.size / parts))
