"""Taking a release: verify its signature, pull its files, try the detector, then swap it in."""

import logging
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from listenpost_proto import wire
from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import sync_folder
from listenpost_proto.release import Chunk, Manifest, Pull, ReleaseFile, SignedRelease, verify
from listenpost_proto.settings import DeviceSettings

from ..pipeline.detector import Detector
from ..pipeline.speech import SpeechFilter
from . import metrics
from .enrolment import Identity
from .state import State

log = logging.getLogger(__name__)

# The fault may have been in transit, but a metered link must not fetch a bad file over and over.
_RETRY_REFUSED_S = 6 * 3600


@dataclass(frozen=True)
class Running:
    manifest: Manifest
    detector: Detector
    # None only where the release's settings let speech through.
    speech: SpeechFilter | None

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
        self._folder = folder
        self._wanted: tuple[SignedRelease, Manifest] | None = None
        self._refused: tuple[SignedRelease, float] | None = None
        folder.mkdir(exist_ok=True)
        if stored := state.note("release"):
            self.offer(wire.decode(SignedRelease, stored))

    @property
    def settings(self) -> DeviceSettings:
        return self.running.settings if self.running else DeviceSettings()

    @property
    def sequence(self) -> int:
        return self.running.manifest.sequence if self.running else 0

    def running_with(self, detector: str) -> Running | None:
        """The release as it runs now, but with the detector of that id, if its file is still here."""
        if self.running is None or self.running.detector.id == detector:
            return self.running
        for path in self._folder.glob(f"{detector}*"):
            with suppress(ListenpostError):
                if (earlier := Detector.load(path)).id == detector:
                    return replace(self.running, detector=earlier)
        return None

    def offer(self, release: SignedRelease) -> None:
        if self._refused and self._refused[0] == release and time.monotonic() < self._refused[1]:
            return
        try:
            manifest = verify(release, self._identity.public_keys, self._identity.study)
            highest = self._state.note("sequence") or 0
            if manifest.sequence < highest:
                raise ListenpostError(f"it is number {manifest.sequence}, and this device has run {highest}")
        except ListenpostError as error:
            self._refuse(release, error)
            return
        if manifest.sequence > max(self.sequence, self._wanted[1].sequence if self._wanted else 0):
            self._wanted = release, manifest
            self._install_if_complete()

    def next_pull(self) -> Pull | None:
        for file in self._missing():
            partial = self._partial(file)
            return Pull(sha256=file.sha256, offset=partial.stat().st_size if partial.exists() else 0)
        return None

    def receive(self, chunk: Chunk) -> None:
        """Any chunk but the next one is an echo of a request that was repeated."""
        if self.next_pull() != Pull(sha256=chunk.sha256, offset=chunk.offset):
            return
        file = self._missing()[0]
        with self._partial(file).open("ab") as partial:
            partial.write(chunk.data)
            is_whole = partial.tell() >= file.size or not chunk.data
            if is_whole:
                partial.flush()
                os.fsync(partial.fileno())
        if is_whole:
            self._partial(file).replace(self._folder / file.sha256)
            sync_folder(self._folder)
            self._install_if_complete()

    def _missing(self) -> list[ReleaseFile]:
        files = self._wanted[1].files.values() if self._wanted else ()
        return [file for file in files if not (self._folder / file.sha256).exists()]

    def _partial(self, file: ReleaseFile) -> Path:
        return self._folder / f"{file.sha256}.part"

    def _install_if_complete(self) -> None:
        if self._wanted is None or self._missing():
            return
        (release, manifest), self._wanted = self._wanted, None
        try:
            contents = {role: self._read_checked(role, file) for role, file in manifest.files.items()}
            speech = SpeechFilter(contents.get("speech", b"")) if manifest.settings.withhold_speech else None
            running = Running(manifest, Detector(contents["detector"], "its detector"), speech)
        except ListenpostError as error:
            self._refuse(release, error)
            return
        # Starting again with the release that ran before must need no room on the disk.
        if self._state.note("release") != wire.encode(release):
            with self._state.transaction():
                self._state.set_note("release", wire.encode(release))
                self._state.set_note("sequence", manifest.sequence)
        previous, self.running, self.refusal = self.running, running, None
        metrics.RELEASE.set(manifest.sequence)
        log.info("Running release %d, detector %s", manifest.sequence, running.detector.id)
        if previous:
            self._remove_files_except(manifest, previous.manifest)

    def _read_checked(self, role: str, file: ReleaseFile) -> bytes:
        path = self._folder / file.sha256
        content = path.read_bytes()
        if sha256(content) != file.sha256:
            path.unlink()
            raise ListenpostError(f"its {role} file is not the one that was signed")
        return content

    def _refuse(self, release: SignedRelease, error: ListenpostError) -> None:
        self.refusal = f"Refused a release: {error}"
        log.error("%s", self.refusal)
        metrics.REFUSED_RELEASES.inc()
        # A file that rotted on this disk is simply fetched again.
        if wire.encode(release) != self._state.note("release"):
            self._refused = release, time.monotonic() + _RETRY_REFUSED_S

    def _remove_files_except(self, *manifests: Manifest) -> None:
        needed = {file.sha256 for manifest in manifests for file in manifest.files.values()}
        for path in self._folder.iterdir():
            if path.name not in needed:
                path.unlink()
