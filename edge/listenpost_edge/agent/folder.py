"""Listening to a watched folder: each recording in it is scored and reported once."""

import logging
from collections import deque
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from listenpost_proto import wire
from listenpost_proto.base import derive_id
from listenpost_proto.errors import UnreadableError
from listenpost_proto.records import Problem, Recording, is_cut_off_copy

from ..pipeline.scorer import Scorer
from ..recorders.audio import Audio, open_audio
from ..recorders.describe import describe
from ..recorders.identify import Fingerprint
from . import metrics
from .outbox import Outbox
from .pools import DAY_S, Pool
from .reporting import Findings, Heard, Reporter
from .state import State
from .updates import Running
from .watch import Watcher, file_signature

log = logging.getLogger(__name__)

# The last place on Earth where a day ends, for recorders whose time zone is unknown.
_LATEST_ZONE = timezone(timedelta(hours=-12))


class FolderListener:
    def __init__(
        self, watcher: Watcher, device: str, state: State, outbox: Outbox, reporter: Reporter
    ) -> None:
        self._watcher = watcher
        self._device = device
        self._state = state
        self._outbox = outbox
        self._reporter = reporter
        self._queue: deque[Path] = deque()
        self._failed: set[Path] = set()
        self._detector: str | None = None

    @property
    def backlog(self) -> int:
        return len(self._queue) + self._watcher.unsettled

    def step(self, running: Running) -> bool:
        """Take one recording, if one is ready. Releases therefore swap between recordings."""
        if running.detector.id != self._detector:
            # A sample rate too low for one detector may do for the next.
            self._detector = running.detector.id
            while self._failed:
                self._watcher.forget(self._failed.pop())
        if not self._queue:
            self._queue.extend(self._watcher.poll())
        if not self._queue:
            return False
        self._take(self._queue.popleft(), running)
        return True

    def _take(self, path: Path, running: Running) -> None:
        name = path.relative_to(self._watcher.folder).as_posix().encode(errors="replace").decode()
        signature = derive_id(name)
        try:
            signature = file_signature(path)
            known = self._state.execute("SELECT failed_with FROM files WHERE signature = ?", signature)
            if known and known[0][0] is None:
                return
            with open_audio(path) as audio:
                recording, findings = self._listen(audio, path, name, running)
        except (UnreadableError, OSError) as error:
            if self._watcher.is_unchanged(path):
                self._failed.add(path)
                self._report_failure(name, signature, str(error), running)
            return
        if not self._watcher.is_unchanged(path):
            return
        with self._state.transaction():
            self._state.execute("INSERT OR REPLACE INTO files VALUES (?, NULL)", signature)
            if findings:
                first_mark = recording.marks[0] if recording.marks else None
                sql = "INSERT INTO recordings VALUES (?, ?, ?)"
                self._state.execute(sql, recording.id, first_mark, wire.encode(recording))
            for of_channel in findings:
                self._reporter.store(of_channel, running)
        found = sum(len(of_channel.report.detections) for of_channel in findings)
        log.info("%s: %s", name, f"{found} detections" if findings else "heard before")

    def _listen(
        self, audio: Audio, path: Path, name: str, running: Running
    ) -> tuple[Recording, list[Findings]]:
        fingerprint = Fingerprint(audio)
        scorers = [Scorer(running.detector, audio.sample_rate) for _ in range(audio.channels)]
        pieces = [
            [scorer.feed(block[:, channel]) for channel, scorer in enumerate(scorers)]
            for block in fingerprint.watch(audio.blocks())
        ]
        if not pieces:
            raise UnreadableError("it holds no audio")
        pieces.append([scorer.finish() for scorer in scorers])
        recording = fingerprint.recording(describe(path), name)
        if self._was_heard(recording):
            return recording, []
        pool = self._pool(recording, running)
        heard = (
            Heard(recording, channel, np.concatenate(scores), scorer.effort, audio)
            for channel, (scorer, scores) in enumerate(zip(scorers, zip(*pieces, strict=True), strict=True))
        )
        return recording, [self._reporter.prepare(of_channel, pool, running) for of_channel in heard]

    def _was_heard(self, recording: Recording) -> bool:
        """Whether this audio was reported before, by itself or as the start of a longer copy."""
        sql = "SELECT body FROM recordings WHERE id = ? OR first_mark = ?"
        rows = self._state.execute(sql, recording.id, next(iter(recording.marks), None))
        earlier = [wire.decode(Recording, body) for (body,) in rows]
        return any(other.id == recording.id or is_cut_off_copy(recording, other) for other in earlier)

    def _pool(self, recording: Recording, running: Running) -> Pool:
        """A recording with no date counts towards the day on which it arrives."""
        now = datetime.now(UTC)
        day = recording.day or now.date()
        zone = recording.start.tzinfo if recording.start else _LATEST_ZONE if recording.day else UTC
        midnight = datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()
        if recording.start:
            reached = recording.start.timestamp() + recording.duration_s
        else:
            reached = midnight if recording.day else now.timestamp()
        pool = derive_id("pool", self._device, recording.recorder or "", day.isoformat(), running.detector.id)
        return Pool(pool, midnight + DAY_S, min(1.0, (reached - midnight) / DAY_S))

    def _report_failure(self, name: str, signature: str, cause: str, running: Running) -> None:
        log.warning("Skipped %s: %s", name, cause)
        metrics.UNREADABLE.inc()
        with self._state.transaction():
            if not self._state.value("SELECT failed_with FROM files WHERE signature = ?", signature):
                self._outbox.add(
                    Problem(name=name[-2000:], cause=cause.encode(errors="replace").decode()[:2000])
                )
            self._state.execute("INSERT OR REPLACE INTO files VALUES (?, ?)", signature, running.detector.id)
