"""Counts of the detections that a monthly cap holds back, sent ahead of them."""

import math
from datetime import date

from listenpost_proto import wire
from listenpost_proto.records import Report, Summary, Tally

from .clock import Clock
from .outbox import Lane, Outbox
from .state import State

_DAYS_LISTED = 60
_WAITING = f"SELECT id FROM outbox WHERE status = 'waiting' AND lane = {Lane.RECORD}"


class Summaries:
    def __init__(self, state: State, outbox: Outbox, clock: Clock) -> None:
        self._state = state
        self._outbox = outbox
        self._clock = clock
        self._made_at = -math.inf

    def update(self, is_held: bool, every_s: float) -> None:
        """Tell the server what is held, now and then; and at once when nothing is any more."""
        if is_held and self._clock.steady() < self._made_at + every_s:
            return
        told = self._state.note("summary")
        if not is_held and (told is None or self._outbox.first_record(())):
            return
        self._made_at = self._clock.steady()
        with self._state.transaction():
            summary = self._summary()
            body = wire.encode(summary) if summary.tallies else None
            if body != told:
                while stale := self._outbox.first_summary(()):
                    self._outbox.discard(stale.id)
                self._outbox.add(summary)
                self._state.set_note("summary", body)

    def _summary(self) -> Summary:
        self._state.execute(f"DELETE FROM tallies WHERE message NOT IN ({_WAITING})")
        sql = f"{_WAITING} AND kind = 'report' AND id NOT IN (SELECT message FROM tallies)"
        for (message,) in self._state.execute(sql):
            if (taken := self._outbox.take(message)) and isinstance(
                report := self._clock.corrected(taken), Report
            ):
                self._count(message, report)
        rows = self._state.execute(
            """SELECT recorder, day, target, sum(detections), max(best) FROM tallies WHERE detections
            GROUP BY day, recorder, target ORDER BY day DESC, recorder, target"""
        )
        totals: dict[tuple[str | None, date | None, str], tuple[int, float]] = {}
        for place, (recorder, day, target, detections, best) in enumerate(rows):
            key = (recorder, day, target) if place < _DAYS_LISTED else (None, None, target)
            so_far = totals.get(key, (0, 0.0))
            totals[key] = so_far[0] + detections, max(so_far[1], best)
        tallies = (
            Tally(recorder=recorder, day=day, target=target, detections=detections, best=best)
            for (recorder, day, target), (detections, best) in totals.items()
        )
        return Summary(tallies=tuple(tallies)[:1000])

    def _count(self, message: str, report: Report) -> None:
        """A report with no detection gets an empty row, so that it too is read only once."""
        recording = report.recording
        for target in {found.target for found in report.detections} or {""}:
            scores = [found.score for found in report.detections if found.target == target]
            self._state.execute(
                "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?)",
                *(message, recording.recorder, recording.day and recording.day.isoformat(), target),
                *(len(scores), max(scores, default=0)),
            )
