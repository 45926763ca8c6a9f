"""The device's end of MQTT: when to connect, and where to."""

import logging
import sqlite3
import time
from collections.abc import Callable

from listenpost_proto.heartbeat import Heartbeat, Pause
from listenpost_proto.joining import Address
from listenpost_proto.spans import Span

from . import metrics
from .addresses import Addresses
from .connection import LONGEST_WAIT_S, LOOK_AROUND_S, UPKEEP_MARGIN, Connection, jitter
from .health.watchdog import Pulse
from .meter import CONNECTION_BYTES
from .parts import Parts
from .schedule import Schedule

log = logging.getLogger(__name__)

_FIRST_WAIT_S = 1.0
_TO_CONNECT = CONNECTION_BYTES + 2 * UPKEEP_MARGIN


class Link:
    """Reconnects for ever. Each connection starts afresh, as only the outbox is trusted to remember."""

    def __init__(
        self, parts: Parts, heartbeat: Callable[[], Heartbeat], windows: Schedule, pulse: Pulse
    ) -> None:
        self.parts = parts
        self.heartbeat = heartbeat
        self.pulse = pulse
        self.addresses = Addresses(parts.identity, parts.state.folder)
        self.is_connected = False
        # Why the last try failed, until the server answers again.
        self.fault: str | None = None
        self._windows = windows

    def is_allowed(self, upkeep: float) -> bool:
        """Whether the cap has room and a window is open."""
        closed = self._next_closed(now := self.parts.clock.now())
        return (closed is None or now < closed[0]) and self.parts.meter.room("upkeep") >= upkeep

    def next_pause(self) -> Pause | None:
        """For the server, which would otherwise take sleep for silence."""
        meter, now = self.parts.meter, self.parts.clock.now()
        if (room := meter.room("upkeep")) < _TO_CONNECT:
            ends = now + meter.wait_s("upkeep", _TO_CONNECT - min(0, room))
            if (closed := self._next_closed(ends)) and closed[0] <= ends:
                ends = closed[1]
            return Pause(begins_s=0, ends_s=round(ends - now), cause="cap")
        closed = self._next_closed(now)
        return closed and Pause(
            begins_s=round(closed[0] - now), ends_s=round(closed[1] - now), cause="window"
        )

    def run(self) -> None:
        wait = _FIRST_WAIT_S
        while True:
            while not self.is_allowed(_TO_CONNECT):
                wait = _FIRST_WAIT_S
                self.pulse.rest(LOOK_AROUND_S)
            tried: dict[Address, Exception] = {}
            # Read anew each time, since a server that the study has left names the next.
            while address := next((one for one in self.addresses.known() if one not in tried), None):
                connection, began = Connection(self, address), time.monotonic()
                if (error := self._stay(connection)) is None:
                    break
                tried[address] = error
                if connection.was_answered and not connection.has_moved:
                    # Two devices with one identity throw each other off as soon as they are answered.
                    if isinstance(error, OSError) and time.monotonic() > began + _FIRST_WAIT_S:
                        wait = _FIRST_WAIT_S / 1.5
                    break
            if error:
                wait = min(wait * 1.5, LONGEST_WAIT_S)
                self.fault = "; ".join(f"{address}: {error}" for address, error in tried.items())
                log.warning("No link (%s). Trying again in %.0f s.", self.fault, wait)
                self.pulse.rest(jitter(wait))

    def _stay(self, connection: Connection) -> Exception | None:
        """None if it ended by plan."""
        try:
            self.pulse.beat()
            connection.run()
        except OSError as error:
            return error
        except sqlite3.DatabaseError:
            raise
        except Exception as error:  # whatever the server says or an address is, listening goes on
            log.exception("The link failed in a way that was not foreseen.")
            return error
        finally:
            self.is_connected = False
            metrics.CONNECTED.set(0)
        return None

    def _next_closed(self, now: float) -> Span | None:
        """With no detector, no clock or no window in sight, any time will do: only a link can mend that."""
        parts, settings = self.parts, self.parts.updater.settings
        if not parts.updater.running or parts.clock.current().is_impossible:
            return None
        return self._windows.or_else(settings.connect, settings).next_pause(now)
