"""Accounting for every second of a live device: each is effort, or lies in a gap with a cause."""

import json
import secrets
from datetime import UTC, datetime

from listenpost_proto.base import ID_LENGTH
from listenpost_proto.records import Gap

from .. import metrics
from ..clock import Moment
from ..parts import Parts
from ..reporting import Findings

# The server hears this often of a gap that goes on, or of audio in which nothing was found.
QUIET_S = 900
_TOUCHING_S = 1e-3


class Ledger:
    """The mark, up to which all is accounted for, is stored with the reports. So a kill leaves no hole."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._unsaved: list[Gap | Findings] = []
        stored = parts.state.note("mark")
        self._mark = Moment(*json.loads(stored)) if stored else parts.clock.moment()
        # Why nothing has been heard since the mark; None while audio flows.
        self._cause: str | None = "stopped"

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def interrupt(self, cause: str) -> None:
        """Audio has stopped, so the time since the mark is down to this."""
        self._cause = self._cause or cause

    def wait(self, cause: str) -> None:
        """Call again and again while not listening."""
        now = self._parts.clock.moment()
        is_long = now.time >= self._mark.time + QUIET_S and not self._unsaved
        if self._cause and (cause != self._cause or is_long):
            self._close_gap(now, self._cause)
        self._cause = cause

    def close(self) -> None:
        self._close_gap(self._parts.clock.moment(), self._cause or "stopped")
        self._cause = "stopped"

    def begin(self, start: Moment) -> None:
        """A recording starts."""
        if self._cause:
            self._close_gap(start, self._cause)
        elif start.clock != self._mark.clock:
            self._close_gap(start, "clock step")
        elif start.time > self._mark.time + _TOUCHING_S:
            self._close_gap(start, "clock drift")
        self._cause = None

    def add(self, findings: Findings, until: Moment) -> None:
        self._unsaved.append(findings)
        self._mark = until

    def save(self) -> bool:
        if not self._unsaved:
            return True
        if not self._parts.disk.write(self._store):
            return False
        for record in self._unsaved:
            if isinstance(record, Gap):
                metrics.GAPS.labels(record.cause).inc(max(0, (record.end - record.start).total_seconds()))
            else:
                metrics.count_reports([record.report])
        self._unsaved.clear()
        return True

    def _store(self, with_clips: bool) -> None:
        parts = self._parts
        parts.clock.store()
        for record in self._unsaved:
            if isinstance(record, Gap):
                parts.outbox.add(record)
            else:
                parts.reporter.store(record, with_clips)
        parts.state.set_note("mark", json.dumps(self._mark))

    def _close_gap(self, end: Moment, cause: str) -> None:
        start, self._mark = self._mark, end
        gap = Gap(
            id=secrets.token_hex(ID_LENGTH // 2),
            start=datetime.fromtimestamp(start.time, UTC),
            end=datetime.fromtimestamp(end.time, UTC),
            cause=cause,
            clocks=(start.clock, end.clock),
        )
        self._unsaved.append(gap)
