"""The daily budget of clips.

A pool holds the best clips so far of one recorder-day under one detector. They are cut at once, as
the card may be gone later. Uncertain and best clips leave in step with the day, so that tasks come
early but the morning cannot spend the evening's share. The audit sample leaves when the day closes.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import date, datetime, tzinfo

from listenpost_proto import wire
from listenpost_proto.base import derive_id
from listenpost_proto.records import Clip
from listenpost_proto.settings import DeviceSettings

from .choice import Ranking, Slot
from .outbox import Outbox
from .state import State

DAY_S = 86400
# A day's last recordings arrive after midnight.
_LATE_ARRIVALS_S = 3 * 3600
_IN_SLOT = "pool = ? AND target = ? AND reason = ? AND stratum = ?"


@dataclass(frozen=True)
class Pool:
    id: str
    # When its day ends, in Unix time, and the share of that day which has been heard up to.
    ends: float
    covered: float


def day_pool(
    device: str, recorder: str | None, detector: str, day: date, zone: tzinfo, reached: float
) -> Pool:
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()
    pool = derive_id("pool", device, recorder or "", day.isoformat(), detector)
    return Pool(pool, midnight + DAY_S, min(1.0, max(0.0, reached - midnight) / DAY_S))


class Pools:
    def __init__(self, state: State, outbox: Outbox) -> None:
        # Whether there may be more to send than at the last `send_due`.
        self.has_news = True
        self._state = state
        self._outbox = outbox

    def is_closed(self, pool: Pool) -> bool:
        return bool(self._state.value("SELECT closed FROM pools WHERE id = ?", pool.id))

    def winners(self, pool: Pool, ranking: Ranking, settings: DeviceSettings) -> int:
        """How many of the ranking's first frames would get a place, and so are worth cutting."""
        places = self._places(pool.id, ranking.slot, ranking.slot.quota(settings))
        sql = f"SELECT rank FROM candidates WHERE {_IN_SLOT} AND NOT sent ORDER BY rank"
        held = [rank for (rank,) in self._state.execute(sql, *_key(pool.id, ranking.slot))]
        return sum(
            bisect_right(held, rank) + ahead < places for ahead, rank in enumerate(ranking.ranks[:places])
        )

    def note_recording(self, pool: Pool, now: float) -> None:
        self.has_news = True
        self._state.execute(
            """INSERT INTO pools (id, ends, covered, added) VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET covered = max(covered, excluded.covered), added = excluded.added""",
            *(pool.id, pool.ends, pool.covered, now),
        )

    def add(self, pool: Pool, slot: Slot, rank: float, clip: Clip, settings: DeviceSettings) -> None:
        key = _key(pool.id, slot)
        self._state.execute(
            "INSERT INTO candidates (pool, target, reason, stratum, rank, body) VALUES (?, ?, ?, ?, ?, ?)",
            *(*key, rank, wire.encode(clip)),
        )
        self._state.execute(
            f"""DELETE FROM candidates WHERE rowid IN (
                SELECT rowid FROM candidates WHERE {_IN_SLOT} AND NOT sent ORDER BY rank LIMIT -1 OFFSET ?
            )""",
            *(*key, self._places(pool.id, slot, slot.quota(settings))),
        )

    def send_due(self, settings: DeviceSettings, now: float) -> None:
        """Call when no recording is waiting, so that all that are at hand have competed."""
        self.has_news = False
        sql = "SELECT id, ends, covered, added, closed FROM pools WHERE closed = 0 OR id IN (%s)"
        for pool, ends, covered, added, closed in self._state.execute(
            sql % "SELECT pool FROM candidates WHERE NOT sent"
        ):
            # A recorder whose clock is in the future would otherwise keep its day open for years.
            # The device's own clock may have been put back since.
            rested_s = abs(now - added)
            is_over = now > ends + _LATE_ARRIVALS_S or rested_s > DAY_S
            closing = closed or (is_over and rested_s >= settings.day_closes_after_s)
            with self._state.transaction():
                self._send(pool, 1.0 if closing else covered, closing, settings)
                if closing and not closed:
                    self._state.execute("UPDATE pools SET closed = 1 WHERE id = ?", pool)

    def abandon(self, pool: str) -> int:
        """Give up its clips. The whole audit sample goes, since one with holes in time would mislead."""
        with self._state.transaction():
            self._state.execute("UPDATE pools SET closed = 1 WHERE id = ?", pool)
            sql = "DELETE FROM candidates WHERE pool = ? AND NOT sent RETURNING rowid"
            dropped = len(self._state.execute(sql, pool))
            self._outbox.count_dropped(dropped)
        return dropped

    def shed(self, size: int) -> int:
        pool = self._state.value("SELECT pool FROM candidates WHERE NOT sent LIMIT 1")
        return self.abandon(pool) if pool else 0

    def _send(self, pool: str, share: float, with_audit: bool, settings: DeviceSettings) -> None:
        sql = "SELECT DISTINCT target, reason, stratum FROM candidates WHERE pool = ? AND NOT sent"
        for slot in [Slot(*row) for row in self._state.execute(sql, pool)]:
            if slot.reason == "audit" and not with_audit:
                continue
            places = self._places(pool, slot, math.ceil(slot.quota(settings) * share))
            for row, body in self._state.execute(
                f"SELECT rowid, body FROM candidates WHERE {_IN_SLOT} AND NOT sent ORDER BY rank LIMIT ?",
                *(*_key(pool, slot), places),
            ):
                # In this order, a full disk needs no new room for the move.
                self._state.execute("UPDATE candidates SET sent = 1, body = NULL WHERE rowid = ?", row)
                self._outbox.add_clip(slot.reason, body)
        if with_audit:
            self._state.execute("DELETE FROM candidates WHERE pool = ? AND NOT sent", pool)

    def _places(self, pool: str, slot: Slot, quota: int) -> int:
        sent = self._state.value(
            f"SELECT count(*) FROM candidates WHERE {_IN_SLOT} AND sent", *_key(pool, slot)
        )
        return max(0, quota - int(sent))


def _key(pool: str, slot: Slot) -> tuple[str, str, str, int]:
    return pool, slot.target, slot.reason, slot.stratum
