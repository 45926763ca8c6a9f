"""Messages wait here until the server's receipt. A PUBACK only means that the broker took them."""

import logging
import secrets
from collections.abc import Callable, Collection, Sequence
from enum import IntEnum
from itertools import chain
from math import inf
from typing import NamedTuple

from listenpost_proto import spans, wire
from listenpost_proto.base import ID_LENGTH
from listenpost_proto.records import Clip, ClipReason, Detection, Report, Summary
from listenpost_proto.wire import MalformedError, Message, Receipt

from .state import NoRoomError, State

log = logging.getLogger(__name__)

# Of messages that have their receipts.
_STORED_BYTES = 50 * 10**6
_STORED_CLIP_BYTES = 200 * 10**6
# Growing a report rewrites it, so past this size another is begun.
_GROWN_BYTES = 16_000
_DROPPING_S = 86400
_UNSENT = "status IN ('waiting', 'open')"


class Lane(IntEnum):
    """Clips are given up from the last lane first."""

    SUMMARY = 0
    RECORD = 1
    REQUESTED = 2
    AUDIT = 3
    BEST = 4
    UNCERTAIN = 5


_STORED_CLIPS = f"status = 'stored' AND lane > {Lane.RECORD}"
_STORED_REST = f"status = 'stored' AND lane <= {Lane.RECORD}"


class Entry(NamedTuple):
    id: str
    lane: int
    size: int


class Outbox:
    def __init__(self, state: State, now: Callable[[], float]) -> None:
        # Rises whenever there may be more to send, which spares an idle link the queries.
        self.additions = 0
        self._state = state
        self._now = now
        # The latest live report and its message, as long as the link has not taken it.
        self._growing: tuple[str, str] | None = None
        self._held: Sequence[tuple[float, float]] = ()

    def add(self, message: Message) -> None:
        if isinstance(message, Clip):
            self.add_clip(message.reason, wire.encode(message))
        else:
            lane = Lane.SUMMARY if isinstance(message, Summary) else Lane.RECORD
            if lane == Lane.SUMMARY:
                # Each replaces the last, so an older one must never be sent again.
                self._state.execute("DELETE FROM outbox WHERE status = 'stored' AND lane = ?", lane)
            self._insert(wire.kind_of(message), lane, wire.encode(message))

    def add_clip(self, reason: ClipReason, body: bytes) -> None:
        self._insert("clip", Lane[reason.upper()], body)

    def add_piece(self, report: Report, is_due: bool) -> None:
        """Live pieces are stored at once, but grow into one report until one is due and the link takes it."""
        with self._state.transaction():
            run, message = self._growing or (None, "")
            rows = self._state.execute("SELECT size, body FROM outbox WHERE id = ?", message)
            is_same_run = rows and run == report.run_id and rows[0][0] < _GROWN_BYTES
            if is_same_run and (earlier := wire.decode(Report, rows[0][1])).audit_pool == report.audit_pool:
                body = wire.encode(_grown(earlier, report))
                sql = "UPDATE outbox SET size = ?, body = ? WHERE id = ?"
                self._state.execute(sql, len(body), body, message)
            else:
                self.release_pieces()
                message = self._insert("report", Lane.RECORD, wire.encode(report), "open")
                self._growing = report.run_id, message
            if is_due:
                self.release_pieces()

    def release_pieces(self) -> None:
        self._state.execute("UPDATE outbox SET status = 'waiting' WHERE status = 'open'")
        self.additions += 1

    def first_summary(self, skipped: Collection[str]) -> Entry | None:
        return self._first(f"lane = {Lane.SUMMARY}", "position", skipped)

    def first_record(self, skipped: Collection[str], after: int = 0, largest: float = inf) -> Entry | None:
        """The oldest of those added since `last_position` was `after`."""
        return self._first(f"lane = {Lane.RECORD} AND position > {after}", "position", skipped, largest)

    def first_clip(self, skipped: Collection[str], largest: float = inf) -> Entry | None:
        """Requested clips, then the rest by their random ids: what a cap lets through is a fair sample."""
        return self._first(f"lane > {Lane.RECORD}", f"lane != {Lane.REQUESTED}, id", skipped, largest)

    def last_position(self) -> int:
        return int(self._state.value("SELECT max(position) FROM outbox") or 0)

    def take(self, message: str) -> Message | None:
        """From here on the server may have it, so it never changes again. None if it has rotted."""
        with self._state.lock:
            if self._growing and self._growing[1] == message:
                self._growing = None
            ((kind, body),) = self._state.execute("SELECT kind, body FROM outbox WHERE id = ?", message)
            try:
                return wire.decode_message(kind, body)
            except MalformedError as error:
                log.error("Gave up a message that has rotted on the disk: %s", error)
                self.discard(message)
                return None

    def settle(self, receipt: Receipt) -> None:
        """A message stays while there is room, in case the server is restored from a backup."""
        if receipt.rejected:
            log.error("The server rejected a message: %s", receipt.rejected)
        status = "rejected" if receipt.rejected else "stored"
        sql = "UPDATE outbox SET status = ?, rejected = ?, era = ?, receipted = ? WHERE id = ?"
        try:
            self._state.execute(sql, status, receipt.rejected, *receipt.stamp, receipt.message)
        except NoRoomError:
            if receipt.rejected:
                raise
            self.discard(receipt.message)

    def resend(self, held: Sequence[tuple[float, float]]) -> None:
        """`held` says, for each of the server's eras, up to when it still has what it gave receipts for."""
        if not held or held == self._held:
            self._held = held
            return
        is_held = " OR ".join(["era = ? AND receipted <= ?"] * len(held))
        sql = f"UPDATE outbox SET status = 'waiting', created = ? WHERE status = 'stored' AND NOT ({is_held})"
        with self._state.transaction():
            self._state.execute(sql, self._now(), *chain(*held))
            if lost := self._state.value("SELECT changes()"):
                log.warning("The server was restored from a backup. Sending %d messages again.", lost)
        self._held = held
        self.additions += 1

    def discard(self, message: str) -> None:
        self._state.execute("DELETE FROM outbox WHERE id = ?", message)

    def reopen(self, resend: bool = False) -> None:
        """At each start. An upgraded server may take what an older one rejected."""
        sql = "UPDATE outbox SET status = 'waiting' WHERE status IN ('open', 'rejected', ?)"
        self._state.execute(sql, "stored" if resend else None)
        self.additions += 1

    def trim(self, limit_bytes: int) -> bool:
        """Give up clips until the rest fits, and say whether it does. Nothing else is ever given up."""
        unsettled = "status IN ('waiting', 'open', 'rejected')"
        excess = self._state.total_size("outbox", unsettled) - limit_bytes
        if excess > 0 and self.shed_clips(excess):
            excess = self._state.total_size("outbox", unsettled) - limit_bytes
        for where, room in ((_STORED_CLIPS, min(-excess, _STORED_CLIP_BYTES)), (_STORED_REST, _STORED_BYTES)):
            self._state.shed(
                "outbox", "position", self._state.total_size("outbox", where) - max(room, 0), where
            )
        return excess <= 0

    def shed_stored(self, size: int) -> int:
        """Clips before the rest, and the oldest first."""
        return self._state.shed("outbox", f"lane <= {Lane.RECORD}, position", size, "status = 'stored'")

    def shed_clips(self, size: int) -> int:
        """The oldest go first, except from the audit sample, which is thinned at random."""
        where = f"status IN ('waiting', 'rejected') AND lane > {Lane.RECORD}"
        order = f"lane DESC, CASE lane WHEN {Lane.AUDIT} THEN id END DESC, position"
        with self._state.transaction():
            dropped = self._state.shed("outbox", order, size, where)
            self.count_dropped(dropped)
        return dropped

    def count_dropped(self, clips: int) -> None:
        if clips:
            log.warning("Gave up %d clips for lack of room. Detections are kept.", clips)
            self._state.set_note("dropped_clips", self.dropped_clips() + clips)
            self._state.set_note("dropped_at", self._now())

    def dropped_clips(self) -> int:
        return int(self._state.note("dropped_clips") or 0)

    def is_dropping(self) -> bool:
        return bool(self.dropped_clips() and 0 <= self._now() - self._state.note("dropped_at") < _DROPPING_S)

    def waiting(self) -> int:
        return int(self._state.value("SELECT count(*) FROM outbox WHERE status = 'waiting'"))

    def waiting_bytes(self) -> int:
        return self._state.total_size("outbox", _UNSENT)

    def oldest_age_s(self) -> float:
        created = self._state.value("SELECT min(created) FROM outbox WHERE status = 'waiting'")
        return max(0.0, self._now() - created) if created else 0.0

    def _insert(self, kind: str, lane: Lane, body: bytes, status: str = "waiting") -> str:
        message = secrets.token_hex(ID_LENGTH // 2)
        self._state.execute(
            "INSERT INTO outbox (id, kind, lane, status, size, created, body) VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(message, kind, lane, status, len(body), self._now(), body),
        )
        self.additions += 1
        return message

    def _first(self, where: str, order: str, skipped: Collection[str], largest: float = inf) -> Entry | None:
        sql = f"""SELECT id, lane, size FROM outbox WHERE status = 'waiting' AND {where} AND size <= ?
            ORDER BY {order} LIMIT ?"""
        rows = self._state.execute(sql, largest, len(skipped) + 1)
        return next((Entry(*row) for row in rows if row[0] not in skipped), None)


def _grown(earlier: Report, later: Report) -> Report:
    detections = {(found.target, found.start): found for found in (*earlier.detections, *later.detections)}
    restated: dict[tuple[str, float], Detection] = {}
    for found in (*earlier.restated, *later.restated):
        key = found.target, found.start
        holder = detections if key in detections else restated
        holder[key] = holder.get(key, found).joined(found)
    fields = {
        "first_frame": earlier.first_frame,
        "effort": tuple(spans.union((*earlier.effort, *later.effort))),
        "silences": tuple(spans.union((*earlier.silences, *later.silences))),
        "histograms": {
            target: tuple(map(sum, zip(counts, earlier.histograms[target], strict=True)))
            for target, counts in later.histograms.items()
        },
        "detections": tuple(detections.values()),
        "restated": tuple(restated.values()),
    }
    return later.model_copy(update=fields)
