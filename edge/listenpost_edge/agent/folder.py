"""Listening to a watched folder: each recording in it is scored and reported once."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from listenpost_proto import wire
from listenpost_proto.base import derive_id
from listenpost_proto.errors import UnreadableError
from listenpost_proto.records import Problem, Recording, is_cut_off_copy
from listenpost_proto.wire import MalformedError

from ..pipeline.frontend import Samples
from ..pipeline.listening import chosen_channels, score_channels
from ..recorders.audio import Audio, open_audio
from ..recorders.deployments import FieldNotes
from ..recorders.describe import describe
from ..recorders.identify import Fingerprint
from ..recorders.signature import check_recovery, file_signature
from ..search.sampling import is_sampler
from . import metrics
from .cutting import Heard
from .health.levels import Sound
from .joins import Joined
from .parts import Parts
from .pools import Pool, day_pool
from .probation import DetectorError
from .reporting import Findings, Run
from .state import NoRoomError
from .trial import Stretch
from .updates import Running
from .watch import Watcher

log = logging.getLogger(__name__)

# The last place on Earth where a day ends, for recorders whose time zone is unknown.
_LATEST_ZONE = timezone(timedelta(hours=-12))
# Of a day's clips, this many may leave with its first recording, so that tasks come early.
_FIRST_SHARE = 0.25
_SHORTEST_REST_S = 0.5
# Looking through a large folder takes time, and should take no more than this share of it.
_POLLING_SHARE = 0.02
_FIRST_RETRY_S, _LONGEST_RETRY_S = 5, 6 * 3600
_FATAL_TRIES = 5


@dataclass
class _Taken:
    recording: Recording
    findings: list[Findings] = field(default_factory=list)
    joined: Joined = field(default_factory=Joined)
    # For a recording heard before: whether its start or site has only now become known.
    is_better_known: bool = False
    compared: Stretch | None = None


class FolderListener:
    """`channel` counts from 0; None is all of them."""

    def __init__(self, parts: Parts, watcher: Watcher, notes: FieldNotes, channel: int | None) -> None:
        self._parts = parts
        self._state = parts.state
        self._watcher = watcher
        self._notes = notes
        self._notes_id = derive_id(repr(notes))
        self._channel = channel
        self._queue: deque[str] = deque()
        # When each file that failed is due again, and how long its next rest is.
        self._failed: dict[Path, tuple[float, float]] = {}
        self._detector: str | None = None
        self._is_sampling = False
        if not watcher.is_there:
            log.warning("%s is not there yet. Waiting for it to appear.", watcher.folder)

    @property
    def backlog(self) -> int:
        return len(self._queue) + self._watcher.unsettled

    @property
    def fault(self) -> str | None:
        if self._watcher.is_there:
            return None
        return f"{self._watcher.folder} is not there. Is the card in, and mounted?"

    def health(self) -> dict[str, bool]:
        return {}

    def step(self) -> float:
        """Take one recording, if one is ready, and say how long to rest. Releases swap between recordings."""
        parts, began = self._parts, self._parts.clock.steady()
        running = parts.updater.running
        if running and is_sampler(running.detector.card) != self._is_sampling:
            # What only a sampler has heard has not been listened to.
            self._is_sampling = not self._is_sampling
            self._queue.clear()
            self._watcher.forget_all()
        if running and not self._queue:
            self._retry_failed(running)
            self._queue.extend(self._watcher.poll())
        rest_s = max(_SHORTEST_REST_S, (parts.clock.steady() - began) / _POLLING_SHARE)
        if running and self._queue and not parts.is_outbox_full:
            if self._take(Path(self._queue[0]), running):
                self._queue.popleft()
                rest_s = 0
            else:
                # It stays first in the queue, and is scored again when there may be room.
                rest_s = max(_FIRST_RETRY_S, (parts.clock.steady() - began) / _POLLING_SHARE)
        # More may have come while that one was scored.
        parts.tidy(has_backlog=bool(self.backlog) or not rest_s)
        return rest_s

    def close(self) -> None:
        """Every recording is stored as soon as it is scored."""

    def _retry_failed(self, running: Running) -> None:
        """A fault may pass, and a sample rate too low for one detector may do for the next."""
        now, is_new = self._parts.clock.steady(), running.detector.id != self._detector
        self._detector = running.detector.id
        for path, (due, rest_s) in list(self._failed.items()):
            if (is_new or now >= due) and self._watcher.is_unchanged(path):
                self._watcher.forget(path)
                self._failed[path] = now + _LONGEST_RETRY_S, rest_s
            elif now >= due:
                del self._failed[path]

    def _take(self, path: Path, running: Running) -> bool:
        """False if there was no room for what it holds."""
        name = path.relative_to(self._watcher.folder).as_posix().encode(errors="replace").decode()
        signature = derive_id(name)
        try:
            # With other field notes, a file is read again for what they add.
            signature = derive_id(file_signature(path), self._notes_id, self._is_sampling)
            if self._state.value("SELECT has_failed FROM files WHERE signature = ?", signature) == 0:
                return True
            deaths = self._state.note(note := f"reading {signature}") or 0
            # A file that crashes the decoder, or hangs it until the watchdog bites, must not end the season.
            if deaths >= _FATAL_TRIES and path not in self._failed:
                cause = f"the agent ended {_FATAL_TRIES} times while reading it"
                return self._fail(path, name, signature, cause, _LONGEST_RETRY_S)
            with self._noting(note, deaths + 1), open_audio(path) as audio:
                taken = self._listen(audio, path, name, running)
        except NoRoomError:
            return False
        except (UnreadableError, MalformedError, OSError, ValueError, OverflowError, MemoryError) as error:
            # The detector before takes the file instead.
            is_detectors = isinstance(error, DetectorError | MemoryError)
            is_put_back = is_detectors and self._parts.updater.go_back(running, error, only_to_another=True)
            if not is_put_back and self._watcher.is_unchanged(path):
                return self._fail(path, name, signature, str(error))
            taken = None
        if taken is None or not self._watcher.is_unchanged(path):
            self._watcher.forget(path)
            return True
        if not self._parts.disk.write(lambda with_clips: self._store(taken, signature, with_clips)):
            return False
        self._failed.pop(path, None)
        if taken.compared:
            taken.compared.finish()
        reports = [findings.report for findings in (*taken.findings, *taken.joined.findings)]
        metrics.count_reports(reports)
        found = sum(len(report.detections) for report in reports)
        log.info("%s: %s", name, f"{found} detections" if taken.findings else "heard before")
        return True

    @contextmanager
    def _noting(self, note: str, deaths: int) -> Iterator[None]:
        """The note stays only if the agent dies meanwhile."""
        with suppress(NoRoomError):
            self._state.set_note(note, deaths)
        try:
            yield
        finally:
            with suppress(NoRoomError):
                self._state.set_note(note, None)

    def _listen(self, audio: Audio, path: Path, name: str, running: Running) -> _Taken:
        parts = self._parts
        channels = chosen_channels(audio.channels, self._channel)
        fingerprint, sounds = Fingerprint(audio), [Sound() for _ in channels]
        parts.updater.note_rate(audio.sample_rate)
        trial = running.trial
        compared = Stretch(trial, running.detector, audio.sample_rate) if trial and trial.is_on else None

        def blocks() -> Iterator[Samples]:
            for block in fingerprint.watch(audio.blocks()):
                parts.pulse.beat()
                for channel, sound in zip(channels, sounds, strict=True):
                    sound.add(block[:, channel])
                if compared:
                    compared.feed(block[:, channels[0]])
                yield block

        scored = score_channels(running.detector, audio.sample_rate, blocks(), channels)
        if not sounds[0].samples:
            raise UnreadableError("it holds no audio")
        description = describe(path, self._notes)
        recording = fingerprint.recording(description, name)
        check_recovery(audio, path, recording)
        if earlier := self._heard_before(recording):
            news = (recording.start and not earlier.start) or (recording.site and not earlier.site)
            return _Taken(recording, is_better_known=earlier.id == recording.id and bool(news))
        for remark in filter(None, (audio.recovery, *description.warnings)):
            log.warning("%s: %s", name, remark)
        parts.levels.note(sounds, description, may_be_silent=path.stem.upper().endswith("T"))
        findings, pool = [], self._pool(recording, running)
        for one in scored:
            run = Run(recording, one.channel, running, pool)
            report = parts.reporter.report(run, one.scores, one.effort)
            findings.append(parts.reporter.add_clips(run, report, Heard(one.scores, audio)))
        if self._is_sampling:
            return _Taken(recording, findings)
        joined = parts.joins.prepare(findings, len(scored[0].scores), audio, path, description)
        return _Taken(recording, findings, joined, compared=compared)

    def _store(self, taken: _Taken, signature: str, with_clips: bool) -> None:
        parts, recording = self._parts, taken.recording
        self._state.execute("INSERT OR REPLACE INTO files VALUES (?, 0)", signature)
        if (taken.findings and not self._is_sampling) or taken.is_better_known:
            sql = "INSERT OR REPLACE INTO recordings VALUES (?, ?, ?)"
            self._state.execute(sql, recording.id, next(iter(recording.marks), None), wire.encode(recording))
        if taken.is_better_known:
            parts.outbox.add(recording)
        for findings in taken.findings:
            parts.reporter.store(findings, with_clips)
        parts.joins.store(taken.joined, with_clips)
        # Heartbeats speak only of the last recording, and the next card may be another recorder's.
        if taken.findings and (cause := parts.levels.complaint):
            problem = Problem(
                name=f"{recording.recorder or 'A recorder'} on {recording.day or 'a day'}", cause=cause
            )
            if self._state.note("complaint") != wire.encode(problem):
                self._state.set_note("complaint", wire.encode(problem))
                parts.outbox.add(problem)

    def _heard_before(self, recording: Recording) -> Recording | None:
        """This audio as it was reported, by itself or as the start of a longer copy."""
        sql = "SELECT body FROM recordings WHERE id = ? OR first_mark = ?"
        rows = self._state.execute(sql, recording.id, next(iter(recording.marks), None))
        earlier = (wire.decode(Recording, body) for (body,) in rows)
        return next(
            (one for one in earlier if one.id == recording.id or is_cut_off_copy(recording, one)), None
        )

    def _pool(self, recording: Recording, running: Running) -> Pool:
        """A recording with no date counts towards the day on which it arrives."""
        now = self._parts.clock.now()
        day = recording.day or datetime.fromtimestamp(now, UTC).date()
        if recording.start:
            zone, reached = recording.start.tzinfo or UTC, recording.start.timestamp() + recording.duration_s
        else:
            zone, reached = (_LATEST_ZONE, 0.0) if recording.day else (UTC, now)
        pool = day_pool(
            self._parts.identity.device, recording.recorder, running.detector.id, day, zone, reached
        )
        return replace(pool, covered=max(_FIRST_SHARE, pool.covered))

    def _fail(
        self, path: Path, name: str, signature: str, cause: str, rest_s: float = _FIRST_RETRY_S
    ) -> bool:
        def store(_: bool) -> None:
            if self._state.execute("INSERT OR IGNORE INTO files VALUES (?, 1) RETURNING 1", signature):
                problem = Problem(name=name[-2000:], cause=cause.encode(errors="replace").decode()[:2000])
                self._parts.outbox.add(problem)

        if not self._parts.disk.write(store):
            return False
        if path not in self._failed:
            log.warning("Skipped %s: %s", name, cause)
            metrics.UNREADABLE.inc()
        rest_s = self._failed.get(path, (0, rest_s))[1]
        self._failed[path] = self._parts.clock.steady() + rest_s, min(4 * rest_s, _LONGEST_RETRY_S)
        return True
