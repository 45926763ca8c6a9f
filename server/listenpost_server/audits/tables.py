from datetime import date, datetime

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ..archives.tables import Archive
from ..database.base import Base, Created, Json, Number
from ..fleet.tables import Device
from ..jobs.tables import Job
from ..people.tables import Person
from ..results.tables import ClipRow, Group, RecordingRow
from ..review.tables import Campaign
from ..training.tables import DetectorRow


class Audit(Base):
    """A stratified sample of one detector's frames for one target, and the campaign that answers it."""

    __tablename__ = "audits"

    id: Mapped[Number]
    detector_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    target: Mapped[str]
    # "ours" or "van-osta" for an archive, else "devices".
    design: Mapped[str]
    archive_id: Mapped[int | None] = mapped_column(ForeignKey(Archive.id))
    # A scope.Scope.
    scope: Mapped[str]
    labels: Mapped[int]
    panel_size: Mapped[int]
    seed: Mapped[int]
    # Frames are flagged from `threshold` up, and in the audit range from `range_from` up.
    threshold: Mapped[float]
    range_from: Mapped[float] = mapped_column(default=0.0)
    hop_s: Mapped[float]
    # Each with its `low` and `high` score and its `size` in frames, lowest first.
    strata: Mapped[list[Json]] = mapped_column(JSON, default=list)
    # The ids of all that the sample was drawn from.
    recordings: Mapped[list[str]] = mapped_column(default=list, deferred=True)
    # What was left out, in sentences.
    notes: Mapped[list[str]] = mapped_column(default=list)
    # "drawing", then "drawn" once it has its campaign.
    state: Mapped[str] = mapped_column(default="drawing")
    campaign_id: Mapped[str | None] = mapped_column(ForeignKey(Campaign.id))
    job_id: Mapped[int | None] = mapped_column(ForeignKey(Job.id))
    created: Mapped[Created]

    detector: Mapped[DetectorRow] = relationship()
    archive: Mapped[Archive | None] = relationship()
    campaign: Mapped[Campaign | None] = relationship()
    job: Mapped[Job | None] = relationship()

    @property
    def name(self) -> str:
        """Annotators see it, so it names no archive or site."""
        return f"Audit {self.id}: {self.target}"


class AuditUnit(Base):
    """A frame that was drawn."""

    __tablename__ = "audit_units"

    id: Mapped[Number]
    audit_id: Mapped[int] = mapped_column(ForeignKey(Audit.id), index=True)
    recording_id: Mapped[str] = mapped_column(ForeignKey(RecordingRow.id))
    channel: Mapped[int]
    start: Mapped[float]
    end: Mapped[float]
    score: Mapped[float]
    stratum: Mapped[int]
    # The frames that it stands for if every unit is answered.
    weight: Mapped[float]
    # None where it held speech or could not be cut. It then counts as unanswered.
    clip_id: Mapped[str | None] = mapped_column(ForeignKey(ClipRow.id), index=True)


class WatchedGroup(Base):
    """How many of a group's changes the watch for drift has seen."""

    __tablename__ = "watched_groups"

    group_id: Mapped[str] = mapped_column(ForeignKey(Group.id), primary_key=True)
    changes: Mapped[int]


class ScoreDay(Base):
    """A device's scores on one recorder-day, under one detector."""

    __tablename__ = "score_days"
    __table_args__ = (Index(None, "device_id", "recorder", "detector_id", "day"),)

    group_id: Mapped[str] = mapped_column(ForeignKey(Group.id), primary_key=True)
    device_id: Mapped[str] = mapped_column(ForeignKey(Device.id), primary_key=True)
    detector_id: Mapped[str] = mapped_column(primary_key=True)
    # Empty if it is not known.
    recorder: Mapped[str]
    day: Mapped[date]
    # By target, the frames in each of the devices' strata.
    sizes: Mapped[Json]
    changed: Mapped[datetime]
    is_judged: Mapped[bool] = mapped_column(index=True)


class DriftFlag(Base):
    __tablename__ = "drift_flags"
    __table_args__ = (UniqueConstraint("device_id", "group_id", "target"),)

    id: Mapped[Number]
    device_id: Mapped[str] = mapped_column(ForeignKey(Device.id))
    group_id: Mapped[str] = mapped_column(ForeignKey(Group.id))
    detector_id: Mapped[str]
    recorder: Mapped[str]
    target: Mapped[str]
    day: Mapped[date]
    # "up" or "down".
    direction: Mapped[str]
    message: Mapped[str]
    # None until the day has a clip that people may be asked about.
    campaign_id: Mapped[str | None] = mapped_column(ForeignKey(Campaign.id))
    created: Mapped[Created]
    closed: Mapped[datetime | None]
    closed_by: Mapped[int | None] = mapped_column(ForeignKey(Person.id))
    note: Mapped[str] = mapped_column(default="")

    device: Mapped[Device] = relationship()
    closer: Mapped[Person | None] = relationship()
