"""A bounded store of detections' clips, from which the server can ask for any."""

import shutil
from collections.abc import Iterable

from listenpost_proto import wire
from listenpost_proto.records import Clip, ClipGone
from listenpost_proto.wire import MalformedError

from .outbox import Outbox
from .state import State

# The store stops growing here, and leaves the rest of the disk to the system and to reports.
_LEAVE_FREE_BYTES = 300 * 10**6


class KeptClips:
    def __init__(self, state: State, outbox: Outbox) -> None:
        self._state = state
        self._outbox = outbox
        self._answered: set[str] = set()

    def keep(self, clips: Iterable[Clip], limit_mb: int) -> None:
        """Past the limit, the oldest go."""
        size = self._state.total_size("kept_clips")
        spare = max(0, shutil.disk_usage(self._state.folder).free - _LEAVE_FREE_BYTES)
        limit = min(limit_mb * 10**6, size + spare)
        for clip in clips:
            body = wire.encode(clip)
            self._state.execute(
                "INSERT OR IGNORE INTO kept_clips (detection, size, body) VALUES (?, ?, ?)",
                *(clip.detection, len(body), body),
            )
        self.shed(self._state.total_size("kept_clips") - limit)

    def shed(self, size: int) -> int:
        return self._state.shed("kept_clips", "position", size)

    def send(self, wanted: Iterable[str]) -> None:
        """The server repeats its requests until the answers arrive, so each is answered once."""
        wanted = set(wanted)
        self._answered &= wanted
        for detection in wanted - self._answered:
            self._outbox.add(self._answer(detection))
            self._answered.add(detection)

    def _answer(self, detection: str) -> Clip | ClipGone:
        body = self._state.value("SELECT body FROM kept_clips WHERE detection = ?", detection)
        try:
            return wire.decode(Clip, body or b"")
        except MalformedError:
            return ClipGone(detection=detection)
