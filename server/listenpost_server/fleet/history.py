"""Each group's releases: the newest, the next, and the way back."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_edge.search.sampling import is_sampler
from listenpost_proto.settings import DeviceSettings

from ..database.base import now
from ..people.tables import Person
from ..training.tables import DetectorRow
from .news import tell_devices
from .tables import FLEET, Device, FirstSettings, Release

# Fewer than a device remembers having given up, so that it is never led round in a circle.
_MOST_EARLIER = 5
# How many releases a backup may lack. A device that claims more is not believed.
_MOST_UNKNOWN = 1000
_LOCK = 0x6C70_7265


def newest_release(session: Session, group: str = FLEET) -> Release | None:
    """The group's own, else the fleet's."""
    query = select(Release).filter_by(group=group).order_by(Release.sequence.desc()).limit(1)
    return session.scalar(query) or (None if group == FLEET else newest_release(session))


def settings_of(session: Session, group: str = FLEET) -> dict[str, Any]:
    """The fields of a DeviceSettings, which the group's next release starts from."""
    holder = newest_release(session, group) or session.scalar(select(FirstSettings))
    return holder.settings if holder else DeviceSettings().model_dump(mode="json")


def earlier_releases(session: Session, release: Release) -> Sequence[Release]:
    if not release.earlier:
        return []
    query = select(Release).where(Release.sequence.in_(release.earlier))
    return session.scalars(query.order_by(Release.sequence.desc())).all()


def groups_reached(session: Session, group: str | None) -> list[str]:
    """The groups that need a release if that one, or with None every device, is to get one."""
    if group is not None:
        return [group]
    own = select(Release.group).where(Release.group != FLEET).distinct().order_by(Release.group)
    # The fleet's comes last, and so has the highest number.
    return [*session.scalars(own), FLEET]


def take_turn(session: Session) -> None:
    """Call before reading what a change to releases builds on. On SQLite, writers take turns anyway."""
    if session.get_bind().dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(_LOCK)))


def add_release(
    session: Session,
    group: str,
    detector: DetectorRow,
    person: Person,
    note: str,
    settings: DeviceSettings | None = None,
    comparison_id: int | None = None,
) -> Release:
    """Without `settings` the group's carry over, with the thresholds that this detector last had there."""
    last = newest_release(session, group)
    before = [last, *earlier_releases(session, last)] if last else []
    if settings is None:
        same = (one.settings["thresholds"] for one in before if one.detector_id == detector.id)
        settings = DeviceSettings.model_validate(settings_of(session, group) | {"thresholds": next(same, {})})
    others = [one for one in before if one.detector_id != detector.id and not is_sampler(one.detector.card)]
    sequence, made = _next_numbers(session)
    release = Release(
        sequence=sequence,
        made=made,
        group=group,
        detector=session.get_one(DetectorRow, detector.number),
        settings=settings.model_dump(mode="json"),
        earlier=[one.sequence for one in others[:_MOST_EARLIER]],
        person_id=person.id,
        note=note,
        comparison_id=comparison_id,
    )
    session.add(release)
    tell_devices(session, *([] if group == FLEET else [Device.group == group]))
    return release


def _next_numbers(session: Session) -> tuple[int, int]:
    """After a restore from a backup, devices may run releases with higher numbers than any here."""
    sequence, made = session.execute(select(func.max(Release.sequence), func.max(Release.made))).one()
    running = Device.heartbeat_json["release"].as_integer()
    highest = session.scalar(select(func.max(running)).where(running < (sequence or 0) + _MOST_UNKNOWN))
    return max(sequence or 0, highest or 0) + 1, max((made or 0) + 1, round(now().timestamp() * 1000))
