from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, select
from sqlalchemy.orm import Mapped, mapped_column

from ...database.base import Base, Created, Key, Number
from ..tables import Device


class MessageCount(Base):
    """Kept here because ingest workers are processes of their own."""

    __tablename__ = "message_counts"

    kind: Mapped[Key]
    # "stored", "duplicate" or "rejected"
    outcome: Mapped[Key]
    messages: Mapped[int] = mapped_column(BigInteger)


MESSAGE_COUNTS = select(MessageCount.kind, MessageCount.outcome, MessageCount.messages)


class Suspension(Base):
    """A device that flooded the server has no account on the broker for a while."""

    __tablename__ = "suspensions"

    device_id: Mapped[str] = mapped_column(ForeignKey(Device.id), primary_key=True)
    until: Mapped[datetime]


class Restore(Base):
    __tablename__ = "restores"

    id: Mapped[Number]
    # The last heartbeat in the backup, which was therefore made no earlier.
    last_heard: Mapped[datetime | None]
    # When a lead said that the devices in the backup may all stay.
    confirmed: Mapped[datetime | None]
    created: Mapped[Created]


class Stranger(Base):
    """A device that this study once admitted, and has forgotten in a restore."""

    __tablename__ = "strangers"

    id: Mapped[Key]
    created: Mapped[Created]
