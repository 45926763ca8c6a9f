"""Counting traffic, and spreading a monthly cap over the month.

The cap has two accounts, so that neither can starve the other: upkeep (connecting, heartbeats,
summaries) and data (reports, gaps, clips, releases).
"""

import calendar
import json
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from ..mqtt import KEEPALIVE_S
from .clock import Clock
from .state import NoRoomError, State

Account = Literal["upkeep", "data"]

# Upper bounds, with TLS, TCP and IP, which benchmarks/agent.py holds against a real connection.
CONNECTION_BYTES = 6000
FAILED_CONNECTION_BYTES = 300
KEEPALIVE_BYTES_PER_S = 260 / KEEPALIVE_S
_EXCHANGE_BYTES = 600
_PER_BYTE = 1.08

_UPKEEP_SHARE = 0.3
_MOST_UPKEEP_BYTES = 20 * 10**6
_HEAD_START_S = 2 * 86400
# What is stored runs this far ahead of the count, so that a kill never forgets traffic.
_STORED_AHEAD = 8000


def exchange_bytes(payload: int) -> int:
    """The traffic of a payload of that size, with its acknowledgement and a short answer."""
    return round(payload * _PER_BYTE) + _EXCHANGE_BYTES


class Meter:
    def __init__(self, state: State, clock: Clock, cap_mb: Callable[[], float]) -> None:
        self._state = state
        self._clock = clock
        self._cap_mb = cap_mb
        self._time, self._stored = json.loads(state.note("traffic") or '[0, {"upkeep": 0, "data": 0}]')
        self._used: dict[str, float] = dict(self._stored)
        self._read_at = clock.steady()

    @property
    def used(self) -> int:
        return round(sum(self._used.values()))

    def whole(self, account: Account) -> float:
        """What the account has for a month."""
        cap = self._cap_mb() * 10**6
        upkeep = min(cap * _UPKEEP_SHARE, _MOST_UPKEEP_BYTES)
        return math.inf if not cap else upkeep if account == "upkeep" else cap - upkeep

    def room(self, account: Account, share: float = 1.0) -> float:
        """What may be spent now, if that share of the account is to last the month."""
        return (
            self.whole(account) * share * self._advance() - self._used[account]
            if self._cap_mb()
            else math.inf
        )

    def left(self, account: Account) -> float:
        """For what is worth borrowing from the rest of the month."""
        self._advance()
        return self.whole(account) - self._used[account]

    def wait_s(self, account: Account, size: float) -> float:
        """How long the account takes to gain that much room, at the most until the month ends."""
        share, (began, month_s) = self._advance(), _month_of(self._time)
        needed = size / self.whole(account)
        if share + needed <= 1:
            return needed * month_s
        return float(began + month_s - self._time)

    def charge(self, account: Account, size: float) -> None:
        self._advance()
        self._used[account] += size
        if self._used[account] > self._stored[account]:
            stored = self._stored | {account: self._used[account] + _STORED_AHEAD}
            with suppress(NoRoomError):
                self._state.set_note("traffic", json.dumps([self._time, stored]))
                self._stored = stored

    def _advance(self) -> float:
        """The share of the month that may be spent by now. A clock reset to 1970 opens no new month."""
        stretch, steady, earlier = self._clock.current(), self._clock.steady(), self._time
        now = stretch.at(steady).time
        self._time = now if stretch.is_checked else max(now, earlier + steady - self._read_at)
        self._read_at = steady
        month_began, month_s = _month_of(self._time)
        if earlier < month_began:
            self._used, self._stored = {"upkeep": 0, "data": 0}, {"upkeep": 0, "data": 0}
        return float(min(1.0, (self._time - month_began + _HEAD_START_S) / month_s))


def _month_of(time: float) -> tuple[float, int]:
    """When it began, and its length."""
    today = datetime.fromtimestamp(time, UTC)
    began = datetime(today.year, today.month, 1, tzinfo=UTC).timestamp()
    return began, calendar.monthrange(today.year, today.month)[1] * 86400
