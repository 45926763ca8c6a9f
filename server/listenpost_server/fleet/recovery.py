"""After a restore from a backup: what devices must send again, and which devices a lead must look at.

Each restore begins an era. A receipt names its era and time, and each reply says up to when the study
still holds what it took in each era. So it does not matter how long the old server ran on, or how many
restores a device slept through.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from ..database.base import insert_all_new, now
from ..study import Study
from .brokers.tables import Restore, Stranger
from .tables import Device

# For a server's clock that was set back. Sending too much again costs only traffic.
_MARGIN = timedelta(minutes=10)
_FOR_EVER = 2.0**53
_NAMES_PRINTED = 20


class History(NamedTuple):
    era: float
    # For each era that led to this one, the time up to which its messages are here. Empty in the first.
    held: tuple[tuple[float, float], ...]


class Notice(NamedTuple):
    restore: Restore
    # The devices that the backup admits and nobody has confirmed. Any may have been revoked since.
    unconfirmed: Sequence[Device]
    strangers: Sequence[str]


def after_restore(study: Study, revoked: Collection[str] = ()) -> list[str]:
    """Call once the backup is in place, before serving. Returns what to tell the person who restored it.

    `revoked` are the devices that are known to have been revoked, perhaps after the backup.
    """
    with study.write() as session:
        session.execute(
            update(Device).where(Device.id.in_(revoked)).filter_by(revoked=None).values(revoked=now())
        )
        restore = Restore(last_heard=session.scalar(select(func.max(Device.last_seen))), created=now())
        session.add(restore)
        session.execute(delete(Stranger))
        # On Mosquitto devices stay connected, and would else hear of it only at their next heartbeat.
        session.execute(update(Device).values(has_news=True))
        names = [device.name for device in _admitted_before(session, restore.created)]
    lines = [
        "A device that joined after the backup is refused. Give it a new join string; its outbox is kept."
    ]
    if not names:
        return lines
    more = f" and {len(names) - _NAMES_PRINTED:,} more" if len(names) > _NAMES_PRINTED else ""
    return [
        "Devices will send again what the backup lacks, as far as they still hold it.",
        f"The backup admits {', '.join(names[:_NAMES_PRINTED])}{more}.",
        "On the Devices page, revoke again any that you revoked after the backup, and confirm the rest.",
        *lines,
    ]


def history(study: Study) -> History:
    era, held = 0.0, []
    with study.read() as session:
        for restore in session.scalars(select(Restore).order_by(Restore.id)):
            held.append((era, (restore.last_heard - _MARGIN).timestamp() if restore.last_heard else 0))
            era = restore.created.timestamp()
    return History(era, (*held, (era, _FOR_EVER)) if held else ())


def notice(session: Session) -> Notice | None:
    """What the Devices page must say, until a lead has confirmed it."""
    restore = session.scalar(select(Restore).order_by(Restore.id.desc()).limit(1))
    if restore is None:
        return None
    unconfirmed = [] if restore.confirmed else _admitted_before(session, restore.created)
    is_new = Stranger.created > (restore.confirmed or restore.created)
    strangers = session.scalars(select(Stranger.id).where(is_new).order_by(Stranger.id)).all()
    return Notice(restore, unconfirmed, strangers) if not restore.confirmed or strangers else None


def confirm(session: Session) -> None:
    session.execute(update(Restore).values(confirmed=now()))


def note_strangers(study: Study, accounts: Collection[str]) -> None:
    """Of accounts that this study once made, note those of which its database knows nothing."""
    with study.read() as session:
        known = {
            key
            for id_ in (Device.id, Stranger.id)
            for key in session.scalars(select(id_).where(id_.in_(accounts)))
        }
    if strangers := [{"id": account} for account in accounts if account not in known]:
        with study.write() as session:
            insert_all_new(session, Stranger, strangers)


def _admitted_before(session: Session, time: datetime) -> Sequence[Device]:
    admitted = Device.revoked.is_(None), Device.created <= time
    return session.scalars(select(Device).where(*admitted).order_by(Device.name)).all()
