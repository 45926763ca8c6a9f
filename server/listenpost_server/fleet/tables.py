from datetime import datetime

from sqlalchemy import JSON, BigInteger, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from listenpost_proto.heartbeat import Heartbeat
from listenpost_proto.records import Summary, Tally

from ..database.base import Base, Created, Json, Key, Number
from ..people.tables import Person
from ..training.tables import ComparisonRow, DetectorRow

# Devices in no group, and groups with no release of their own, run the releases of this one.
FLEET = ""


class JoinCode(Base):
    __tablename__ = "join_codes"

    hash: Mapped[Key]
    name: Mapped[str]
    group: Mapped[str]
    # How many devices it admits, and has admitted.
    places: Mapped[int]
    used: Mapped[int] = mapped_column(default=0)
    expires: Mapped[datetime]
    created: Mapped[Created]


class FirstSettings(Base):
    """One row at most: what a lead set before there was a release to carry it."""

    __tablename__ = "first_settings"

    id: Mapped[Number]
    settings: Mapped[Json]


class Rollout(Base):
    """A detector that a few devices try beside the running one, before it is released."""

    __tablename__ = "rollouts"

    number: Mapped[Number]
    # Random, since numbers repeat after a restore from a backup.
    id: Mapped[str] = mapped_column(unique=True)
    # None for all devices.
    group: Mapped[str | None]
    detector_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    # "trying" or "held" (for a lead to decide); in the end "released" or "stopped".
    state: Mapped[str] = mapped_column(default="trying", index=True)
    # Why it is in that state.
    note: Mapped[str] = mapped_column(default="")
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    comparison_id: Mapped[int | None] = mapped_column(ForeignKey(ComparisonRow.id))
    created: Mapped[Created]

    detector: Mapped[DetectorRow] = relationship(lazy="joined", innerjoin=True)
    person: Mapped[Person] = relationship()


class Device(Base):
    __tablename__ = "devices"

    id: Mapped[Key]
    name: Mapped[str]
    group: Mapped[str] = mapped_column(default=FLEET)
    code_hash: Mapped[str] = mapped_column(index=True)
    secret_hash: Mapped[str]
    created: Mapped[Created]
    revoked: Mapped[datetime | None]
    last_seen: Mapped[datetime | None]
    heartbeat_json: Mapped[Json | None]
    summary_json: Mapped[Json | None]
    # Set to have a reply sent without waiting for the next heartbeat.
    has_news: Mapped[bool] = mapped_column(default=False)
    # The open rollout that it takes part in.
    rollout_id: Mapped[str | None] = mapped_column(ForeignKey(Rollout.id), index=True)
    # Raised to have it try again the detectors that it gave up.
    attempt: Mapped[int] = mapped_column(default=0)
    # When a heartbeat last came from an earlier start than the one before; and when that happened again.
    went_back: Mapped[datetime | None]
    cloned: Mapped[datetime | None]

    @property
    def heartbeat(self) -> Heartbeat | None:
        return Heartbeat.model_validate(self.heartbeat_json) if self.heartbeat_json else None

    @property
    def held_back(self) -> tuple[Tally, ...]:
        """Detections that the device has counted, and will list when its monthly cap allows."""
        return Summary.model_validate(self.summary_json).tallies if self.summary_json else ()


class ProblemRow(Base):
    """A recording that a device could not use, or a message of its that the server could not."""

    __tablename__ = "problems"

    id: Mapped[Key]
    device_id: Mapped[str] = mapped_column(ForeignKey(Device.id))
    name: Mapped[str]
    cause: Mapped[str]
    created: Mapped[Created] = mapped_column(index=True)


class PartRow(Base):
    """Held until the rest of its message is here."""

    __tablename__ = "parts"

    device_id: Mapped[str] = mapped_column(ForeignKey(Device.id), primary_key=True)
    message: Mapped[Key]
    index: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]
    created: Mapped[Created]


class Release(Base):
    """A group runs its newest. The manifest is signed when it is sent, for each device."""

    __tablename__ = "releases"
    __table_args__ = (Index(None, "group", "sequence"),)

    sequence: Mapped[Number] = mapped_column(autoincrement=False)
    # In milliseconds of Unix time. Unlike the sequence, it cannot repeat after a restore from a backup.
    made: Mapped[int] = mapped_column(BigInteger, unique=True)
    group: Mapped[str] = mapped_column(default=FLEET)
    detector_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    settings: Mapped[Json]
    # The releases of other detectors to go back to, the latest first.
    earlier: Mapped[list[int]] = mapped_column(JSON)
    # Who released it, why, and what they knew.
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    note: Mapped[str] = mapped_column(default="")
    comparison_id: Mapped[int | None] = mapped_column(ForeignKey(ComparisonRow.id))
    created: Mapped[Created]

    detector: Mapped[DetectorRow] = relationship(lazy="joined")
    person: Mapped[Person] = relationship(lazy="joined")


class Move(Base):
    """Where devices should also look for the broker. There is at most one."""

    __tablename__ = "moves"

    host: Mapped[Key]
    port: Mapped[int]
    tls: Mapped[bool]
    # The address that the study has left. Both copies of the study hold this row, and it tells them apart.
    left: Mapped[str | None]
    created: Mapped[Created]


class Recipient(Base):
    """An email address that gets alerts or, with a secret, a webhook."""

    __tablename__ = "recipients"

    id: Mapped[Number]
    address: Mapped[str] = mapped_column(unique=True)
    secret: Mapped[str | None]
    created: Mapped[Created]


class Alert(Base):
    """What recipients have been told, so that they are not told again."""

    __tablename__ = "alerts"

    # A device's id, or what else it is about.
    subject: Mapped[Key]
    kind: Mapped[Key]
    is_over: Mapped[bool] = mapped_column(default=False)
    created: Mapped[Created]


class AlertMessage(Base):
    """Some alerts on their way to one recipient."""

    __tablename__ = "alert_messages"

    id: Mapped[Number]
    recipient_id: Mapped[int] = mapped_column(ForeignKey(Recipient.id, ondelete="CASCADE"), index=True)
    event: Mapped[Json]
    # None once it has been sent or given up.
    due: Mapped[datetime | None] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    outcome: Mapped[str] = mapped_column(default="")
    created: Mapped[Created]

    recipient: Mapped[Recipient] = relationship(lazy="joined", innerjoin=True)
