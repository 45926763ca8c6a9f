"""A bounded store of detections' clips, from which the server can ask for any."""

from collections.abc import Iterable

from listenpost_proto import wire
from listenpost_proto.records import Clip, ClipGone

from .outbox import Outbox
from .state import State


class KeptClips:
    def __init__(self, state: State, outbox: Outbox) -> None:
        self._state = state
        self._outbox = outbox
        self._answered: set[str] = set()

    def keep(self, clips: Iterable[Clip], limit_mb: int) -> None:
        """Past the limit, the oldest go."""
        for clip in clips:
            body = wire.encode(clip)
            self._state.execute(
                "INSERT OR IGNORE INTO kept_clips (detection, size, body) VALUES (?, ?, ?)",
                *(clip.detection, len(body), body),
            )
        self._state.execute(
            """DELETE FROM kept_clips WHERE position <= (
                SELECT max(position) FROM (
                    SELECT position, sum(size) OVER (ORDER BY position DESC) AS total FROM kept_clips
                ) WHERE total > ?)""",
            limit_mb * 10**6,
        )

    def send(self, wanted: Iterable[str]) -> None:
        """The server repeats its requests until the answers arrive, so each is answered once."""
        wanted = set(wanted)
        for detection in wanted - self._answered:
            body = self._state.value("SELECT body FROM kept_clips WHERE detection = ?", detection)
            self._outbox.add(wire.decode(Clip, body) if body else ClipGone(detection=detection))
        self._answered = wanted
