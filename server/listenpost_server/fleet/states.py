"""How each device is doing, and why. The Devices page, alerts and /metrics all go by this."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from listenpost_proto.heartbeat import Health, Heartbeat, Trouble, troubles

from ..database.base import now
from .offers import Offer, Offers
from .tables import Device

# A device is silent once it has missed this many heartbeats, and a little more.
_MISSED, _GRACE_S = 3, 60
_BEHIND_S, _BEHIND_RECORDINGS = 6 * 3600, 500
_STUCK_AFTER = timedelta(hours=24)
_CLONED_FOR = timedelta(days=7)


@dataclass(frozen=True)
class DeviceState:
    device: Device
    heartbeat: Heartbeat | None
    offer: Offer | None
    at: datetime

    @property
    def id(self) -> str:
        return self.device.id

    @property
    def name(self) -> str:
        return self.device.name

    @property
    def group(self) -> str:
        return self.device.group

    @property
    def last_seen(self) -> datetime | None:
        return self.device.last_seen

    @property
    def health(self) -> Health:
        return self.heartbeat.health if self.heartbeat else Health()

    @property
    def patience(self) -> timedelta:
        return timedelta(seconds=_MISSED * (self.heartbeat.every_s if self.heartbeat else 0) + _GRACE_S)

    @cached_property
    def pause(self) -> tuple[datetime, datetime] | None:
        """Its time without a link by plan, if it was heard from shortly before that."""
        pause, seen = self.heartbeat and self.heartbeat.pause, self.last_seen
        if not pause or not seen or timedelta(seconds=pause.begins_s) > self.patience:
            return None
        return seen + timedelta(seconds=pause.begins_s), seen + timedelta(seconds=pause.ends_s)

    @cached_property
    def is_silent(self) -> bool:
        due = self.pause[1] if self.pause else self.last_seen
        return due is not None and self.at > due + self.patience

    @property
    def is_away(self) -> bool:
        return self.pause is not None and self.at >= self.pause[0] and not self.is_silent

    @cached_property
    def state(self) -> str:
        """Each device is in one."""
        if self.device.revoked:
            return "revoked"
        if self.heartbeat is None:
            return "not started"
        if self.is_silent:
            return "silent"
        if self.health.fault or self.has_dead_microphone:
            return "not listening"
        return "asleep" if self.is_away or self.health.off_schedule else "listening"

    @property
    def has_dead_microphone(self) -> bool:
        return self.health.microphone_dead or self.health.microphone_stuck or self.health.microphone_missing

    @property
    def is_behind(self) -> bool:
        """With its work. What a sleeping link has held back is sent when it wakes, and does not count."""
        health, is_planned = self.health, bool(self.heartbeat and self.heartbeat.pause)
        longest_s = _BEHIND_S + (86400 if is_planned else 0)
        return health.backlog_recordings >= _BEHIND_RECORDINGS or health.outbox_oldest_seconds > longest_s

    @cached_property
    def old_release(self) -> str | None:
        """Why it does not run its group's newest release."""
        heartbeat, offer = self.heartbeat, self.offer
        if heartbeat is None or offer is None:
            return None
        if offer.obstacle or heartbeat.updates.made == offer.newest.made:
            return offer.obstacle
        if heartbeat.refusal:
            return f"{heartbeat.refusal}."
        if heartbeat.updates.fetching:
            why = " Its monthly cap has no room for more." if self.health.capped else ""
            return f"It has pulled {heartbeat.updates.fetched:.0%} of a release.{why}"
        return f"It gets release {offer.newest.sequence} when it next connects."

    @property
    def is_release_stuck(self) -> bool:
        if not (self.old_release and self.offer and self.heartbeat and self.last_seen):
            return False
        is_overdue = self.last_seen > max(self.offer.newest.created, self.device.created) + _STUCK_AFTER
        return bool(self.offer.obstacle or self.heartbeat.refusal or is_overdue)

    @property
    def is_cloned(self) -> bool:
        return self.device.cloned is not None and self.at < self.device.cloned + _CLONED_FOR

    @cached_property
    def troubles(self) -> list[Trouble]:
        found = list(troubles(health := self.health))
        if self.is_cloned:
            advice = "Its card was probably copied. Revoke it, and have each of them join anew."
            found.insert(0, Trouble("Two devices are using this identity", advice))
        if self.is_behind and health.backlog_recordings >= _BEHIND_RECORDINGS:
            advice = "That passes, unless it records faster than it scores."
            found.append(Trouble(f"{health.backlog_recordings:,} recordings wait to be scored", advice))
        elif self.is_behind and not health.capped:
            hours = health.outbox_oldest_seconds // 3600
            found.append(Trouble(f"Its oldest message has waited {hours:,} h", "Its link may be too slow."))
        return found

    def gauges(self) -> Iterator[tuple[str, str, float]]:
        """The name, meaning and value of each figure that is known."""
        if self.last_seen is None or self.heartbeat is None:
            return
        yield "last_seen_timestamp_seconds", "Time of the last heartbeat", self.last_seen.timestamp()
        yield "release", "Number of the running release", self.heartbeat.release
        yield "outbox_messages", "Messages waiting for a receipt", self.heartbeat.outbox_messages
        held = sum(tally.detections for tally in self.device.held_back)
        yield "held_detections", "Detections known only from summaries", held
        yield "silent", "1 if it has missed three heartbeats, and not by plan", self.is_silent
        yield "asleep", "1 while its link or microphone is off by plan", self.state == "asleep"
        yield "microphone_dead", "1 if its microphone is silent, stuck or missing", self.has_dead_microphone
        yield "backlog", "1 while it is behind with scoring or sending", self.is_behind
        yield "disk_low", "1 while its disk is nearly full", self.health.is_disk_low
        yield "clock_wrong", "1 while its clock is over a minute off", self.health.is_clock_wrong
        yield "release_stuck", "1 if it cannot or does not take its newest release", self.is_release_stuck
        yield "cloned", "1 if two devices use its identity", self.is_cloned
        yield from (gauge for gauge in self.health.gauges() if gauge[0] != "microphone_dead")


def device_states(session: Session, *conditions: ColumnElement[bool]) -> list[DeviceState]:
    """By name. Without conditions, of all devices that are not revoked."""
    offers, at, states = Offers(session), now(), []
    query = select(Device).where(*conditions or [Device.revoked.is_(None)])
    for device in session.scalars(query.order_by(Device.name, Device.id)).all():
        heartbeat = device.heartbeat
        offer = offers.for_device(device, heartbeat) if heartbeat else None
        states.append(DeviceState(device, heartbeat, offer, at))
    return states
