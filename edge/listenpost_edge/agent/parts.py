"""The parts that every agent has, whatever it listens to, and the chores that keep them in order."""

import math
from contextlib import suppress
from pathlib import Path

from .clock import Clock, Host
from .disk import Disk
from .dispatch import Dispatcher
from .enrolment import Identity
from .health.levels import Levels
from .health.watchdog import Pulse
from .joins import Joins
from .kept_clips import KeptClips
from .meter import Meter
from .outbox import Outbox
from .pools import Pools
from .reporting import Reporter
from .state import NoRoomError, State
from .updates import Updater

_SEND_DUE_S = 5
_TRIM_S = 60
# A recorder that writes into the watched folder always has one file unfinished.
_LONGEST_BACKLOG_S = 60


class Parts:
    """`cap_mb` overrides the release's monthly cap."""

    def __init__(
        self, identity: Identity, data: Path, host: Host, pulse: Pulse, cap_mb: float | None = None
    ) -> None:
        self.identity = identity
        self.pulse = pulse
        self.state = state = State(data)
        self.clock = clock = Clock(state, host)
        self.levels = Levels(clock.steady)
        self.updater = updater = Updater(identity, state, data / "releases")
        self.outbox = outbox = Outbox(state, clock.now)
        self.pools = pools = Pools(state, outbox)
        self.kept = kept = KeptClips(state, outbox)
        self.reporter = Reporter(outbox, pools, kept, clock.now, pulse.touch)
        self.joins = Joins(state, self.reporter, updater.running_with)
        self.disk = Disk(
            state, (kept.shed, outbox.shed_stored, self.joins.shed, outbox.shed_clips), [pools.shed]
        )
        self.meter = Meter(
            state, clock, lambda: updater.settings.monthly_cap_mb if cap_mb is None else cap_mb
        )
        self.dispatcher = Dispatcher(state, outbox, clock, self.meter)
        # Whether reports alone fill the outbox. Since none is ever given up, listening then has to wait.
        self.is_outbox_full = False
        self._sent_at = clock.steady()
        self._trimmed_at = -math.inf

    def tidy(self, has_backlog: bool) -> None:
        """Call whenever the listener has nothing in hand."""
        now, settings = self.clock.steady(), self.updater.settings
        wait_s = _LONGEST_BACKLOG_S if has_backlog else 0 if self.pools.has_news else _SEND_DUE_S
        additions = self.outbox.additions
        if self.updater.running and now >= self._sent_at + wait_s:
            self._sent_at = now
            self._send_due()
        trim_s = 0 if self.outbox.additions != additions else _SEND_DUE_S if self.is_outbox_full else _TRIM_S
        if now >= self._trimmed_at + trim_s:
            self._trimmed_at = now
            with suppress(NoRoomError):
                self.is_outbox_full = not self.outbox.trim(settings.outbox_mb * 10**6)
                self.disk.fill_reserve()

    def _send_due(self) -> None:
        try:
            self.pools.send_due(self.updater.settings, self.clock.now())
        except NoRoomError:
            self.disk.write(lambda _: self.pools.send_due(self.updater.settings, self.clock.now()))
