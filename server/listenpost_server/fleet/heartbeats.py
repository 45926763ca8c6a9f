"""Answering heartbeats. A thousand may come at once, so what they have in common is read once."""

from collections import defaultdict
from datetime import timedelta
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto.heartbeat import Heartbeat, Reply
from listenpost_proto.release import Handover, SignedRelease, sign

from ..database.base import now
from ..results.tables import DetectionRow, Run
from ..study import Study
from .moves import address_of, has_left
from .offers import Offers
from .tables import Device, Move

_WANTED_PER_REPLY = 100
_CLONES_WITHIN = timedelta(days=7)


def answer(study: Study, session: Session, device: Device, heartbeat: Heartbeat | None) -> Reply | None:
    """Without a heartbeat, the news for a device that has sent one before. Use a session for one batch."""
    if _Common not in session.info:
        session.info[_Common] = _Common(study, session)
    common: _Common = session.info[_Common]
    # Else every query would first write the devices before it, one by one.
    with session.no_autoflush:
        device.has_news = False
        if heartbeat:
            _look_for_clone(device, heartbeat)
            device.last_seen, device.heartbeat_json = now(), heartbeat.model_dump(mode="json")
        heartbeat = heartbeat or device.heartbeat
        return common.reply(device, heartbeat) if heartbeat else None


def _look_for_clone(device: Device, heartbeat: Heartbeat) -> None:
    """One agent's count of starts only rises. It falls once for a card written afresh, and often for two."""
    last, start = (device.heartbeat_json or {}).get("start"), heartbeat.start
    if last and start and tuple(last) != start and start[0] <= last[0]:
        if device.went_back and now() < device.went_back + _CLONES_WITHIN:
            device.cloned = now()
        device.went_back = now()


class _Common:
    def __init__(self, study: Study, session: Session) -> None:
        self._study = study
        self._session = session
        self._offers = Offers(session)
        self._signer = study.keys.signer
        self._move = session.scalar(select(Move))

    def reply(self, device: Device, heartbeat: Heartbeat) -> Reply:
        next_address = address_of(self._move) if self._move else None
        if has_left(self._study, self._move):
            return Reply(next_address=next_address, has_moved=True)
        return Reply(
            release=self._release(device, heartbeat),
            handovers=self._handovers(heartbeat.updates.key),
            next_address=next_address,
            wanted_clips=tuple(self._wanted_clips.get(device.id, ())[:_WANTED_PER_REPLY]),
        )

    def _release(self, device: Device, heartbeat: Heartbeat) -> SignedRelease | None:
        offer, updates = self._offers.for_device(device, heartbeat), heartbeat.updates
        if offer is None or offer.id in (None, updates.fetching or updates.running):
            return None
        # By the clock, so that of two offers on their way the later wins; and in any case above the device's.
        serial = min(max(round(now().timestamp() * 1000), updates.serial + 1), 2**53 - 1)
        return sign(offer.manifest(self._study.keys.study_id, device.id, serial), self._signer.key)

    def _handovers(self, key: str | None) -> tuple[Handover, ...]:
        handovers = self._signer.handovers
        return next((handovers[place:] for place, one in enumerate(handovers) if one.old == key), ())

    @cached_property
    def _wanted_clips(self) -> dict[str | None, list[str]]:
        query = select(Run.device_id, DetectionRow.id).join(Run).where(DetectionRow.clip_request == "wanted")
        wanted = defaultdict(list)
        for device, detection in self._session.execute(query):
            wanted[device].append(detection)
        return {device: sorted(detections) for device, detections in wanted.items()}
