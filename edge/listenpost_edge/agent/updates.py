"""Taking a release: verify its signature, pull its files, try the detector, then swap it in; or go back."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from listenpost_proto import wire
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_durably
from listenpost_proto.heartbeat import Updates
from listenpost_proto.release import (
    Chunk,
    Handover,
    Manifest,
    Pull,
    SignedRelease,
    follow_handovers,
    key_id,
    verify,
)
from listenpost_proto.settings import DeviceSettings

from ..pipeline.speech import SpeechFilter
from . import metrics
from .downloads import DamagedError, Downloads
from .enrolment import KEY_FILE, Identity
from .memory import Memory
from .probation import Watched, cause_of
from .schedule import check_windows
from .state import NoRoomError, State
from .trial import Trial

log = logging.getLogger(__name__)

_NOTE = "releases"
_SERIAL_FILE = "serial"
# The fault may have been in transit, but a metered link must not fetch a bad file over and over.
_RETRY_REFUSED_S = 6 * 3600
# One odd file says little about what a recorder can do.
_RATES_KEPT = 20


@dataclass(frozen=True)
class Running:
    manifest: Manifest
    detector: Watched
    # None only where the release's settings let speech through.
    speech: SpeechFilter | None
    trial: Trial | None = None

    @property
    def settings(self) -> DeviceSettings:
        return self.manifest.settings


class Updater:
    """The link drives this; listeners read `running` before each recording."""

    def __init__(self, identity: Identity, state: State, folder: Path) -> None:
        self.running: Running | None = None
        self.refusal: str | None = None
        self._identity = identity
        self._state = state
        self._downloads = Downloads(folder)
        self._lock = threading.RLock()
        self._key_file = state.folder / KEY_FILE
        learnt = self._key_file.read_bytes() if self._key_file.exists() else b""
        self._key = learnt if len(learnt) == 32 else bytes.fromhex(identity.signing_key)
        stored = state.note(_NOTE)
        self._memory = wire.decode(Memory, stored) if stored else Memory(serial=self._serial_beside_state())
        self._rates = deque([self._memory.sample_rate or 0], _RATES_KEPT)
        self._refused: tuple[str, float] | None = None
        current = self._memory.current
        self._wanted = current if current and not self._memory.has_given_up(current) else None
        self._install_if_complete()

    @property
    def settings(self) -> DeviceSettings:
        """A higher cap holds at once, since it may be what the rest of its release is waiting for."""
        current, wanted = self._memory.current, self._wanted
        settings = current.settings if current else DeviceSettings()
        if wanted and 0 < settings.monthly_cap_mb < (wanted.settings.monthly_cap_mb or math.inf):
            return settings.model_copy(update={"monthly_cap_mb": wanted.settings.monthly_cap_mb})
        return settings

    @property
    def sequence(self) -> int:
        return running.manifest.sequence if (running := self.running) else 0

    @property
    def news(self) -> tuple[object, ...]:
        """Changes when the server should hear of it at once."""
        memory, running, wanted = self._memory, self.running, self._wanted
        manifests = running and running.manifest.id, wanted and wanted.id
        return manifests, self.refusal, memory.failed, memory.sample_rate, self._key

    def report(self) -> Updates:
        memory, running, wanted = self._memory, self.running, self._wanted
        return Updates(
            running=running and running.manifest.id,
            made=running.manifest.made if running else 0,
            serial=memory.serial,
            fetching=wanted and wanted.id,
            fetched=self._downloads.share_received(wanted) if wanted else 0,
            key=key_id(self._key),
            held=tuple(one.detector for one in (memory.current, memory.previous) if one),
            failed=memory.failed,
            failure=memory.failure,
            sample_rate=memory.sample_rate,
            trial=running.trial.figures if running and running.trial else None,
        )

    def running_with(self, detector: str) -> Running | None:
        """The release as it runs now, but with the detector of that id, if its file is still here."""
        running, previous = self.running, self._memory.previous
        if running is None or running.detector.id == detector:
            return running
        with suppress(ListenpostError):
            if previous and previous.detector == detector:
                return replace(running, detector=self._open(previous, "detector"))
        return None

    def note_rate(self, rate: int | None, is_certain: bool = False) -> None:
        """Of one more recording; or for certain of a microphone, with None if it has a choice."""
        with self._lock:
            self._rates.append(rate or 0)
            highest = rate if is_certain else max(self._rates)
            self._remember(self._memory.model_copy(update={"sample_rate": highest}))

    def follow(self, handovers: Iterable[Handover]) -> None:
        if (key := follow_handovers(self._key, handovers)) != self._key:
            write_durably(self._key_file, key)
            self._key = key
            log.info("Releases are now signed with key %s", key_id(key))

    def offer(self, release: SignedRelease) -> None:
        with self._lock:
            try:
                self._consider(verify(release, self._key, self._identity.study, self._identity.device))
            except ListenpostError as error:
                self._refuse(str(error))

    def next_pull(self) -> Pull | None:
        return self._downloads.next_pull(wanted) if (wanted := self._wanted) else None

    def receive(self, chunk: Chunk) -> None:
        with self._lock:
            if self._wanted:
                self._downloads.receive(self._wanted, chunk)
                self._install_if_complete()

    def go_back(self, running: Running, error: Exception, only_to_another: bool = False) -> bool:
        """Give up a detector that has failed at work, unless it has proven itself. Says whether it did."""
        if running.detector.is_proven or (only_to_another and not self._memory.previous):
            return False
        with self._lock:
            if self.running and self.running.detector.id == running.detector.id:
                self._give_up(self.running.manifest, "detector", cause_of(error))
        return True

    def _serial_beside_state(self) -> int:
        """Else a damaged state file, which is set aside, would open the way to replays."""
        with suppress(OSError, ValueError):
            return int((self._state.folder / _SERIAL_FILE).read_text())
        return 0

    def _consider(self, manifest: Manifest) -> None:
        is_running = self.running is not None and manifest.id == self.running.manifest.id
        if manifest.serial <= self._memory.serial:
            # Two offers of the same may overtake each other.
            if is_running or (self._wanted and manifest.id == self._wanted.id):
                return
            raise ListenpostError("it is a replay, or older than one that this device has seen")
        is_resting = self._refused and self._refused[0] == manifest.id and time.monotonic() < self._refused[1]
        if not is_resting and not self._memory.has_given_up(manifest):
            self._remember(self._memory.model_copy(update={"serial": manifest.serial}))
            with suppress(OSError):
                write_durably(self._state.folder / _SERIAL_FILE, str(manifest.serial).encode())
            self._wanted, self.refusal = None if is_running else manifest, None
            self._install_if_complete()

    def _install_if_complete(self) -> None:
        if (manifest := self._wanted) is None or self._downloads.next_pull(manifest):
            return
        try:
            check_windows(manifest.settings)
            needs_speech = manifest.settings.withhold_speech
            speech = SpeechFilter(self._downloads.read(manifest, "speech")) if needs_speech else None
            if detector := self._try(manifest, "detector"):
                self._swap(Running(manifest, detector, speech, self._trial_of(manifest)))
        except ListenpostError as error:
            self._refuse(str(error))
            # A file that rotted on this disk is simply fetched again.
            if manifest is not self._memory.current:
                self._refused = manifest.id, time.monotonic() + _RETRY_REFUSED_S
        finally:
            if self._wanted is manifest:
                self._wanted = None

    def _trial_of(self, manifest: Manifest) -> Trial | None:
        if not manifest.trial or self._memory.has_given_up(manifest, "candidate"):
            return None
        candidate, give_up = self._try(manifest, "candidate"), partial(self._give_up, manifest, "candidate")
        return Trial(manifest.trial, candidate, self._state, give_up) if candidate else None

    def _try(self, manifest: Manifest, role: str) -> Watched | None:
        try:
            return self._open(manifest, role)
        except DamagedError:
            raise
        except (ListenpostError, MemoryError) as error:
            self._give_up(manifest, role, cause_of(error))
            return None

    def _open(self, manifest: Manifest, role: str) -> Watched:
        detector = Watched(self._downloads.read(manifest, role), self._downloads.folder)
        detector.set_thresholds(manifest.settings.thresholds if role == "detector" else {})
        return detector

    def _swap(self, running: Running) -> None:
        manifest, last = running.manifest, self._memory.current
        self._remember(self._memory.running(manifest))
        self.running, self.refusal = running, None
        metrics.RELEASE.set(manifest.sequence)
        log.info("Running release %d, detector %s", manifest.sequence, running.detector.id)
        if last and last != manifest:
            self._downloads.keep_only(filter(None, (manifest, self._memory.previous)))

    def _give_up(self, manifest: Manifest, role: str, cause: str) -> None:
        """If that was the detector in use, the one before takes its place."""
        with self._lock:
            key, cause = manifest.files[role].id, cause.rstrip(".")[:400]
            log.error("Gave up %s %s: %s", role, key, cause)
            metrics.REFUSED_RELEASES.inc()
            memory = self._memory.giving_up(key, manifest.attempt, cause)
            is_in_use = memory.current is not None and memory.current.detector == key
            self._remember(memory.gone_back() if is_in_use else memory)
            if is_in_use:
                self.running, self._wanted = None, self._memory.current if memory.previous else None
                metrics.RELEASE.set(0)
                self._install_if_complete()

    def _refuse(self, cause: str) -> None:
        self.refusal = f"Refused a release: {cause}"
        log.error("%s", self.refusal)
        metrics.REFUSED_RELEASES.inc()

    def _remember(self, memory: Memory) -> None:
        """A full disk must not keep a device from starting, or from going back."""
        if memory != self._memory:
            self._memory = memory
            with suppress(NoRoomError):
                self._state.set_note(_NOTE, wire.encode(memory))
