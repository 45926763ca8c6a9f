"""Taking a release: verify its signature, pull its files, try the detector, then swap it in; or go back."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from listenpost_proto import wire
from listenpost_proto.base import Record
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_durably
from listenpost_proto.heartbeat import MOST_FAILURES, Updates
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
from .probation import Watched
from .state import NoRoomError, State
from .trial import Trial

log = logging.getLogger(__name__)

_NOTE = "releases"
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


class _Memory(Record):
    """What outlasts a restart. Its manifests were verified when they came, perhaps under an earlier key."""

    serial: int = 0
    current: Manifest | None = None
    # The last one that had another detector.
    previous: Manifest | None = None
    failed: dict[str, int] = {}  # noqa: RUF012 (pydantic copies it)
    failure: str | None = None
    sample_rate: int | None = None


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
        self._memory = wire.decode(_Memory, stored) if (stored := state.note(_NOTE)) else _Memory()
        self._rates = deque([self._memory.sample_rate or 0], _RATES_KEPT)
        self._refused: tuple[str, float] | None = None
        current = self._memory.current
        self._wanted = current if current and not self._has_given_up(current, "detector") else None
        self._install_if_complete()

    @property
    def settings(self) -> DeviceSettings:
        return self._memory.current.settings if self._memory.current else DeviceSettings()

    @property
    def sequence(self) -> int:
        return running.manifest.sequence if (running := self.running) else 0

    @property
    def news(self) -> tuple[object, ...]:
        """Changes when the server should hear of it at once."""
        memory, running = self._memory, self.running
        return running and running.manifest.id, self.refusal, memory.failed, memory.sample_rate, self._key

    def report(self) -> Updates:
        memory, running, wanted = self._memory, self.running, self._wanted
        return Updates(
            running=running and running.manifest.id,
            made=running.manifest.made if running else 0,
            serial=memory.serial,
            fetching=wanted and wanted.id,
            fetched=self._downloads.share_received(wanted) if wanted else 0,
            key=key_id(self._key),
            held=tuple(_detector_of(one) for one in (memory.current, memory.previous) if one),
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
            if previous and _detector_of(previous) == detector:
                return replace(running, detector=self._open(previous, "detector"))
        return None

    def note_rate(self, rate: int | None, is_certain: bool = False) -> None:
        """Of one more recording; or for certain of a microphone, with None if it has a choice."""
        with self._lock:
            self._rates.append(rate or 0)
            self._remember(sample_rate=rate if is_certain else max(self._rates))

    def follow(self, handovers: Iterable[Handover]) -> None:
        if (key := follow_handovers(self._key, handovers)) != self._key:
            write_durably(self._key_file, key)
            self._key = key
            log.info("Releases are now signed with key %s", key_id(key))

    def offer(self, release: SignedRelease) -> None:
        with self._lock:
            try:
                manifest = verify(release, self._key, self._identity.study, self._identity.device)
            except ListenpostError as error:
                return self._refuse(str(error))
            is_running = self.running is not None and manifest.id == self.running.manifest.id
            if manifest.serial <= self._memory.serial:
                if not is_running and not (self._wanted and manifest.id == self._wanted.id):
                    self._refuse("it is a replay, or older than one that this device has seen")
                return None
            is_resting = (
                self._refused and self._refused[0] == manifest.id and time.monotonic() < self._refused[1]
            )
            if not is_resting and not self._has_given_up(manifest, "detector"):
                self._remember(serial=manifest.serial)
                self._wanted, self.refusal = None if is_running else manifest, None
                self._install_if_complete()
        return None

    def next_pull(self) -> Pull | None:
        return self._downloads.next_pull(wanted) if (wanted := self._wanted) else None

    def receive(self, chunk: Chunk) -> None:
        with self._lock:
            if self._wanted:
                self._downloads.receive(self._wanted, chunk)
                self._install_if_complete()

    def go_back(self, running: Running, cause: str, only_to_another: bool = False) -> bool:
        """Give up a detector that has failed at work, unless it has proven itself. Says whether it did."""
        if running.detector.is_proven or (only_to_another and not self._memory.previous):
            return False
        with self._lock:
            if self.running and self.running.detector.id == running.detector.id:
                self._give_up(self.running.manifest, "detector", cause)
        return True

    def _install_if_complete(self) -> None:
        if (manifest := self._wanted) is None or self._downloads.next_pull(manifest):
            return
        try:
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
        if not manifest.trial or self._has_given_up(manifest, "candidate"):
            return None
        candidate, give_up = self._try(manifest, "candidate"), partial(self._give_up, manifest, "candidate")
        return candidate and Trial(manifest.trial, candidate, self._state, give_up)

    def _try(self, manifest: Manifest, role: str) -> Watched | None:
        try:
            return self._open(manifest, role)
        except DamagedError:
            raise
        except (ListenpostError, MemoryError) as error:
            self._give_up(manifest, role, str(error) or "it needs more memory than there is")
            return None

    def _open(self, manifest: Manifest, role: str) -> Watched:
        detector = Watched(self._downloads.read(manifest, role), self._downloads.folder)
        detector.set_thresholds(manifest.settings.thresholds if role == "detector" else {})
        return detector

    def _swap(self, running: Running) -> None:
        manifest, last, previous = running.manifest, self._memory.current, self._memory.previous
        if last and _detector_of(last) != running.detector.id and not self._has_given_up(last, "detector"):
            previous = last
        elif previous and _detector_of(previous) == running.detector.id:
            previous = None
        self._remember(current=manifest, previous=previous)
        self.running, self.refusal = running, None
        metrics.RELEASE.set(manifest.sequence)
        log.info("Running release %d, detector %s", manifest.sequence, running.detector.id)
        if last and last != manifest:
            self._downloads.keep_only(filter(None, (manifest, previous)))

    def _give_up(self, manifest: Manifest, role: str, cause: str) -> None:
        """If that was the detector in use, the one before takes its place under the same settings."""
        with self._lock:
            key, memory, cause = manifest.files[role].id, self._memory, cause.rstrip(".")[:400]
            log.error("Gave up %s %s: %s", role, key, cause)
            metrics.REFUSED_RELEASES.inc()
            failed = [one for one in memory.failed.items() if one[0] != key][1 - MOST_FAILURES :]
            self._remember(failed=dict([*failed, (key, manifest.attempt)]), failure=cause)
            if not memory.current or _detector_of(memory.current) != key:
                return
            self.running, self._wanted = None, memory.previous and _gone_back(memory.current, memory.previous)
            metrics.RELEASE.set(0)
            if self._wanted:
                self._remember(current=self._wanted, previous=None)
                self._install_if_complete()

    def _has_given_up(self, manifest: Manifest, role: str) -> bool:
        return (
            role not in manifest.files or self._memory.failed.get(manifest.files[role].id) == manifest.attempt
        )

    def _refuse(self, cause: str) -> None:
        self.refusal = f"Refused a release: {cause}"
        log.error("%s", self.refusal)
        metrics.REFUSED_RELEASES.inc()

    def _remember(self, **changes: Any) -> None:
        """A full disk must not keep a device from starting, or from going back."""
        if (memory := self._memory.model_copy(update=changes)) != self._memory:
            self._memory = memory
            with suppress(NoRoomError):
                self._state.set_note(_NOTE, wire.encode(memory))


def _detector_of(manifest: Manifest) -> str:
    return manifest.files["detector"].id


def _gone_back(failed: Manifest, previous: Manifest) -> Manifest:
    files = {role: file for role, file in failed.files.items() if role != "candidate"}
    return previous.model_copy(
        update={
            "files": files | {"detector": previous.files["detector"]},
            "settings": failed.settings.model_copy(update={"thresholds": previous.settings.thresholds}),
            "trial": None,
            "attempt": failed.attempt,
        }
    )
