from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ..database.base import Base, Created, Key, Number
from ..people.tables import Person
from ..results.tables import ClipRow, RecordingRow


class Campaign(Base):
    __tablename__ = "campaigns"

    id: Mapped[Key]
    instructions: Mapped[str]
    panel_size: Mapped[int]


class _OnTarget:
    """A target in a span of a recording's channel."""

    recording_id: Mapped[str] = mapped_column(ForeignKey(RecordingRow.id))
    channel: Mapped[int]
    target: Mapped[str]
    start: Mapped[float]
    end: Mapped[float]


class _Authored(_OnTarget):
    id: Mapped[Number]
    author_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    # person, simulated or upload
    origin: Mapped[str]
    campaign_id: Mapped[str | None] = mapped_column(ForeignKey(Campaign.id))
    created: Mapped[Created]


class LabelRow(_Authored, Base):
    """Only ever added. A change of mind is a new label that supersedes the old one."""

    __tablename__ = "labels"
    __table_args__ = (Index(None, "recording_id", "target", "start"),)

    verdict: Mapped[str]
    low_hz: Mapped[float | None]
    high_hz: Mapped[float | None]
    supersedes_id: Mapped[int | None] = mapped_column(ForeignKey("labels.id"), unique=True)


class ReviewedSpanRow(_Authored, Base):
    __tablename__ = "reviewed_spans"
    __table_args__ = (Index(None, "recording_id", "target"),)


class Task(_OnTarget, Base):
    """Is the target in this span? Asked once, whichever detectors and reasons lead to it."""

    __tablename__ = "tasks"
    __table_args__ = (
        UniqueConstraint("recording_id", "channel", "target", "start", "end", "campaign_id"),
        Index(None, "is_open", "priority", "id"),
    )

    # Random, so that it tells an annotator nothing, and so that ordering by it shuffles.
    id: Mapped[Key]
    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id))
    clip_id: Mapped[str] = mapped_column(ForeignKey(ClipRow.id))
    # Lowest first.
    priority: Mapped[int]
    is_open: Mapped[bool] = mapped_column(default=True)
    held_by: Mapped[int | None] = mapped_column(ForeignKey(Person.id))
    held_until: Mapped[datetime | None]
    created: Mapped[Created]

    clip: Mapped[ClipRow] = relationship()
    campaign: Mapped[Campaign] = relationship()
