from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from listenpost_proto.heartbeat import Heartbeat
from listenpost_proto.records import Summary, Tally

from ..database.base import Base, Created, Json, Key, Number
from ..people.tables import Person
from ..training.tables import ComparisonRow, DetectorRow


class Device(Base):
    __tablename__ = "devices"

    id: Mapped[Key]
    name: Mapped[str]
    code_hash: Mapped[str] = mapped_column(unique=True)
    # None until the device has joined.
    secret_hash: Mapped[str | None]
    created: Mapped[Created]
    last_seen: Mapped[datetime | None]
    heartbeat_json: Mapped[Json | None]
    summary_json: Mapped[Json | None]
    # Set to have a reply sent without waiting for the next heartbeat.
    has_news: Mapped[bool] = mapped_column(default=False)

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
    __tablename__ = "releases"

    sequence: Mapped[Number] = mapped_column(autoincrement=False)
    detector_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    settings: Mapped[Json]
    files: Mapped[list[str]]
    signed: Mapped[bytes]
    # Who released it, and what they knew.
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    comparison_id: Mapped[int | None] = mapped_column(ForeignKey(ComparisonRow.id))
    created: Mapped[Created]

    detector: Mapped[DetectorRow] = relationship(lazy="joined")
    person: Mapped[Person] = relationship(lazy="joined")
