"""What each device should run: its group's newest release, or as much of it as the device can."""

from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto.base import derive_id
from listenpost_proto.card import Card
from listenpost_proto.heartbeat import Heartbeat
from listenpost_proto.release import Manifest, ReleaseFile
from listenpost_proto.settings import DeviceSettings

from ..training.tables import DetectorRow
from .files import speech_file
from .history import earlier_releases, newest_release
from .tables import Device, Release, Rollout


@dataclass(frozen=True)
class Offer:
    newest: Release
    # That one or, for a device that cannot run it, the latest that it can. None if it is best left alone.
    chosen: Release | None
    # Why it is not to have the newest.
    obstacle: str | None = None
    rollout: Rollout | None = None
    attempt: int = 0

    @cached_property
    def id(self) -> str | None:
        """Of the manifest."""
        trial = self.rollout.id if self.rollout else ""
        # After an upgrade of the speech model, a device would otherwise ask for the old one for ever.
        rest = trial, self.attempt, speech_file().sha256
        return derive_id(self.newest.made, self.chosen.made, *rest) if self.chosen else None

    def manifest(self, study: str, device: str, serial: int) -> Manifest:
        """Even a device that keeps an earlier detector gets the newest settings."""
        assert self.chosen
        assert self.id
        thresholds = {"thresholds": self.chosen.settings["thresholds"]}
        settings = DeviceSettings.model_validate(self.newest.settings | thresholds)
        files = {"detector": _file_of(self.chosen.detector)}
        if settings.withhold_speech:
            files["speech"] = speech_file()
        if self.rollout:
            files["candidate"] = _file_of(self.rollout.detector)
        return Manifest(
            study=study,
            device=device,
            serial=serial,
            id=self.id,
            sequence=self.chosen.sequence,
            made=self.newest.made,
            files=files,
            settings=settings,
            trial=self.rollout.id if self.rollout else None,
            attempt=self.attempt,
        )


class Offers:
    """Reads what devices have in common once, so it must not outlive its transaction."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._releases: dict[str, list[Release]] = {}
        self._cards: dict[str, Card] = {}

    def for_device(self, device: Device, heartbeat: Heartbeat) -> Offer | None:
        """None before the first release."""
        if not (releases := self._releases_of(device.group)):
            return None
        newest = releases[0]
        if heartbeat.updates.made > newest.made and heartbeat.updates.made not in self._made:
            cause = "It runs a release made after the backup that this server was restored from."
            return Offer(newest, None, f"{cause} It keeps that until the next.")
        obstacle = self.obstacle(device, heartbeat, newest.detector)
        able = (one for one in releases[1:] if not self.obstacle(device, heartbeat, one.detector))
        rollout = self._rollouts.get(device.rollout_id) if device.rollout_id else None
        if rollout and self.obstacle(device, heartbeat, rollout.detector):
            rollout = None
        return Offer(newest, next(able, None) if obstacle else newest, obstacle, rollout, device.attempt)

    def obstacle(self, device: Device, heartbeat: Heartbeat, detector: DetectorRow) -> str | None:
        """Why the device cannot run that detector, as far as can be known here."""
        if detector.id not in self._cards:
            self._cards[detector.id] = detector.card
        card, updates, name = self._cards[detector.id], heartbeat.updates, f"detector {detector.number}"
        if card.version > heartbeat.card_version or card.front_end.version not in heartbeat.front_ends:
            return f"Its agent ({heartbeat.agent_version}) is too old for {name}. Upgrade Listenpost there."
        if has_given_up(device, heartbeat, detector):
            is_last = list(updates.failed)[-1] == detector.id
            return f"It gave up {name}" + (f": {updates.failure}." if is_last and updates.failure else ".")
        if updates.sample_rate and updates.sample_rate < (needed := 2 * card.front_end.high_hz):
            return f"It records at {updates.sample_rate:,} Hz, and {name} needs {needed:,.0f} Hz."
        free = heartbeat.health.disk_free_bytes
        # A file that is being pulled has taken part of its room already.
        if (
            free is not None
            and free < detector.size
            and not (updates.fetching or detector.id in updates.held)
        ):
            return f"Its disk has no room for {name}."
        return None

    def _releases_of(self, group: str) -> list[Release]:
        if group not in self._releases:
            newest = newest_release(self._session, group)
            self._releases[group] = [newest, *earlier_releases(self._session, newest)] if newest else []
        return self._releases[group]

    @cached_property
    def _rollouts(self) -> dict[str, Rollout]:
        tried = select(Rollout).where(Rollout.id.in_(select(Device.rollout_id)))
        return {rollout.id: rollout for rollout in self._session.scalars(tried)}

    @cached_property
    def _made(self) -> set[int]:
        return set(self._session.scalars(select(Release.made)))


def has_given_up(device: Device, heartbeat: Heartbeat, detector: DetectorRow) -> bool:
    return heartbeat.updates.failed.get(detector.id) == device.attempt


def _file_of(detector: DetectorRow) -> ReleaseFile:
    return ReleaseFile(sha256=detector.sha256, size=detector.size)
