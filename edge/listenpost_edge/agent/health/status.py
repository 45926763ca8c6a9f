"""The agent's word on itself: heartbeats for the server, and a status for `edge check` and systemd."""

import math
import secrets
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Protocol

from listenpost_proto import wire
from listenpost_proto.base import Record
from listenpost_proto.card import CARD_VERSION, FRONT_ENDS
from listenpost_proto.heartbeat import Health, Heartbeat, troubles

from ..parts import Parts
from ..state import NoRoomError
from .watchdog import Pulse, notify, stall_s

STATUS_NOTE = "status"
STATUS_EVERY_S = 60
_LOOK_EVERY_S = 2
# Finding and greeting a server that does not answer can take minutes, and is no stall.
_LINK_STALL_S = 600


class Listener(Protocol):
    @property
    def backlog(self) -> int: ...

    @property
    def fault(self) -> str | None: ...

    def health(self) -> dict[str, bool]:
        """Fields of `Health` that only this kind of listener knows."""

    def step(self) -> float:
        """Do one piece of work, and say how long to rest."""

    def close(self) -> None: ...


class Status(Record):
    heartbeat: Heartbeat
    # Why there is no link, unless that is by plan.
    link_fault: str | None
    is_connected: bool


class Vitals:
    def __init__(self, parts: Parts, listener: Listener, own_options: tuple[str, ...] = ()) -> None:
        self._parts = parts
        self._own_options = own_options
        self._start: tuple[int, int] | None = None
        # A count that was not stored would come again, and look like a clone's.
        with suppress(NoRoomError):
            parts.state.set_note("starts", count := (parts.state.note("starts") or 0) + 1)
            self._start = count, secrets.randbits(32)
        self._listener = listener
        self._version = version("listenpost")

    def heartbeat(self) -> Heartbeat:
        parts = self._parts
        return Heartbeat(
            agent_version=self._version,
            card_version=CARD_VERSION,
            front_ends=FRONT_ENDS,
            release=parts.updater.sequence,
            refusal=parts.updater.refusal,
            updates=parts.updater.report(),
            every_s=parts.updater.settings.heartbeat_s,
            own_options=self._own_options,
            start=self._start,
            outbox_messages=parts.outbox.waiting(),
            health=self.health(),
            sent=parts.clock.steady(),
        )

    def health(self) -> Health:
        parts = self._parts
        return Health(
            **parts.levels.fields(),
            **self._listener.health(),
            fault=(fault := self._fault()) and fault.encode(errors="replace").decode()[:2000],
            backlog_recordings=self._listener.backlog,
            outbox_bytes=parts.outbox.waiting_bytes(),
            outbox_oldest_seconds=round(parts.outbox.oldest_age_s()),
            dropped_clips=parts.outbox.dropped_clips(),
            dropping=parts.outbox.is_dropping(),
            disk_free_bytes=parts.disk.free_bytes(),
            clock_offset_seconds=parts.clock.offset_s,
            traffic_bytes=parts.meter.used,
            capped=parts.dispatcher.is_capped,
        )

    def _fault(self) -> str | None:
        parts = self._parts
        if parts.pulse.silent_s > stall_s():
            return "The agent has stalled, perhaps on a failing card. Restart it."
        if parts.is_outbox_full:
            return "Reports alone fill the outbox. Restore the link, or raise the outbox's size or the cap."
        if not parts.updater.running and (failure := parts.updater.report().failure):
            return f"It has no detector that it can run: {failure}."
        if not parts.updater.running:
            return "It has no detector yet. Release one on the server's Detectors page."
        return parts.disk.fault or self._listener.fault


def keep_watch(parts: Parts, status: Callable[[], Status], link: Pulse, own: Pulse) -> None:
    """Feed the watchdog, and store the status whenever it says something new."""
    looked_at, stored_at, stored = -math.inf, -math.inf, None
    notify("READY=1")
    while True:
        if parts.pulse.silent_s < stall_s() and link.silent_s < _LINK_STALL_S:
            notify("WATCHDOG=1")
        if (now := parts.clock.steady()) >= looked_at + _LOOK_EVERY_S:
            looked_at = now
            with suppress(NoRoomError):
                latest = status()
                health = latest.heartbeat.health
                gist = advice(health), latest.heartbeat.refusal, latest.link_fault, latest.is_connected
                if gist != stored or now >= stored_at + STATUS_EVERY_S:
                    notify("STATUS=" + (health.fault or "Listening").replace("\n", " "))
                    parts.state.set_note(STATUS_NOTE, wire.encode(latest))
                    stored_at, stored = now, gist
        own.rest(min(_LOOK_EVERY_S, stall_s() / 2))


def advice(health: Health) -> list[str]:
    """Changes when the troubles do, and not with each of their figures."""
    return [trouble.advice for trouble in troubles(health)]
