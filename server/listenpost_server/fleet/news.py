"""Having a reply sent to devices without waiting for their next heartbeat."""

from typing import Any

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from .tables import Device


def tell_devices(session: Session, *conditions: ColumnElement[bool], **changes: Any) -> None:
    """Rows are locked in order of id, as ingest does, or the two could each wait for the other."""
    locked = select(Device.id).where(*conditions).order_by(Device.id).with_for_update(key_share=True)
    session.execute(update(Device).where(Device.id.in_(locked)).values(has_news=True, **changes))
