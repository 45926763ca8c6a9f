from datetime import UTC, date, datetime, timedelta, timezone

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ..database.base import Base, Created, Json, Key, Number
from ..fleet.tables import Device
from .clock import clock_seconds
from .exports import tables as exports
from .presence import tables as presence
from .sites import tables as sites
from .tallies import tables as tallies
from .webhook import tables as webhook

# Importing them is what makes their tables known.
PARTS = (exports, presence, sites, tallies, webhook)
_IS_ASKED_FOR = text("clip_request IS NOT NULL")


class Group(Base):
    """A recorder-day, or a recording with no date. It keeps its side, "train" or "test", for ever."""

    __tablename__ = "groups"
    __table_args__ = (Index(None, "is_stale", "id"),)

    id: Mapped[Key]
    side: Mapped[str]
    # Its tallies are stale while it has had more changes than they have counted.
    changes: Mapped[int] = mapped_column(default=1)
    counted: Mapped[int] = mapped_column(default=0)
    is_stale: Mapped[bool] = mapped_column(default=True)
    # Whether its recordings must find their sites again first.
    is_misplaced: Mapped[bool] = mapped_column(default=False)
    created: Mapped[Created]


class RecordingRow(Base):
    __tablename__ = "recordings"
    __table_args__ = (Index(None, "site_id", "recorder", "day"),)

    id: Mapped[Key]
    group_id: Mapped[str] = mapped_column(ForeignKey(Group.id), index=True)
    name: Mapped[str]
    recorder: Mapped[str | None] = mapped_column(index=True)
    recorder_type: Mapped[str | None]
    # The site that it came with; and the one it has, by id and name, once deployments have had their say.
    stated_site: Mapped[str | None]
    site_id: Mapped[int | None] = mapped_column(ForeignKey(sites.Site.id))
    site: Mapped[str | None]
    start: Mapped[datetime | None]
    utc_offset_s: Mapped[int | None]
    # The start in clock seconds of local time.
    local_s: Mapped[float | None]
    day: Mapped[date | None]
    duration_s: Mapped[float]
    sample_rate: Mapped[int]
    channels: Mapped[int]
    first_mark: Mapped[str | None] = mapped_column(index=True)
    marks: Mapped[list[str]]
    # The whole copy of a recording that was cut off.
    replaced_by: Mapped[str | None] = mapped_column(ForeignKey("recordings.id"))
    created: Mapped[Created]

    group: Mapped[Group] = relationship(lazy="joined", innerjoin=True)

    def time_at(self, offset_s: float) -> datetime | None:
        """In local time: that of its site's zone, else the recorder's own clock."""
        if self.start is None:
            return None
        ahead_s = (
            self.utc_offset_s
            if self.local_s is None
            else self.local_s - clock_seconds(self.start.astimezone(UTC))
        )
        zone = timezone(timedelta(seconds=round(ahead_s or 0)))
        return (self.start + timedelta(seconds=offset_s)).astimezone(zone)


class Run(Base):
    __tablename__ = "runs"

    id: Mapped[Key]
    recording_id: Mapped[str] = mapped_column(ForeignKey(RecordingRow.id), index=True)
    channel: Mapped[int]
    detector_id: Mapped[str]
    # None for a run that the server made over an archive.
    device_id: Mapped[str | None] = mapped_column(ForeignKey(Device.id))
    # Users see only the newest run of the longest copy of a recording.
    is_current: Mapped[bool]
    created: Mapped[Created]

    recording: Mapped[RecordingRow] = relationship()


class ReportRow(Base):
    __tablename__ = "reports"

    id: Mapped[Key]
    run_id: Mapped[str] = mapped_column(ForeignKey(Run.id), index=True)
    audit_pool: Mapped[str | None] = mapped_column(index=True)
    histograms: Mapped[Json]
    created: Mapped[Created]


class Effort(Base):
    __tablename__ = "effort"

    id: Mapped[Number]
    run_id: Mapped[str] = mapped_column(ForeignKey(Run.id), index=True)
    start: Mapped[float]
    end: Mapped[float]


class GapRow(Base):
    """Time in which a live device did not listen. One long gap arrives as several that touch."""

    __tablename__ = "gaps"

    id: Mapped[Key]
    device_id: Mapped[str] = mapped_column(ForeignKey(Device.id), index=True)
    start: Mapped[datetime]
    duration_s: Mapped[float]
    cause: Mapped[str]


class Continuation(Base):
    """A detection at the start of a recording that is only the rest of one in the recording before."""

    __tablename__ = "continuations"

    id: Mapped[Key]
    of_id: Mapped[str]
    # The length of the earlier recording.
    offset_s: Mapped[float]


class DetectionRow(Base):
    """One that runs on across a join ends after its recording does."""

    __tablename__ = "detections"
    __table_args__ = (
        Index(None, "run_id", "judge", "target", "score"),
        Index(None, "clip_request", sqlite_where=_IS_ASKED_FOR, postgresql_where=_IS_ASKED_FOR),
    )

    id: Mapped[Key]
    run_id: Mapped[str] = mapped_column(ForeignKey(Run.id))
    target: Mapped[str]
    start: Mapped[float]
    end: Mapped[float]
    score: Mapped[float]
    withheld: Mapped[bool]
    # "wanted" while the device is being asked for the clip, "gone" if it no longer had it.
    clip_request: Mapped[str | None]
    # The best opinion there is, and whose: people, simulated (annotators), verifier or detector.
    verdict: Mapped[str] = mapped_column(default="yes")
    judge: Mapped[str] = mapped_column(default="detector")

    run: Mapped[Run] = relationship()


class ClipRow(Base):
    """Stored audio. A recording that was uploaded is one clip, with the reason "upload" and no frame."""

    __tablename__ = "clips"
    # For the verifier, which takes the newest first.
    __table_args__ = (Index(None, "created"),)

    id: Mapped[Key]
    recording_id: Mapped[str] = mapped_column(ForeignKey(RecordingRow.id), index=True)
    reason: Mapped[str] = mapped_column(index=True)
    start: Mapped[float]
    end: Mapped[float]
    # None where the device withheld the audio.
    sha256: Mapped[str | None]
    gain: Mapped[float] = mapped_column(default=1.0)
    channel: Mapped[int | None]
    detector_id: Mapped[str | None]
    front_end: Mapped[Json | None]
    target: Mapped[str | None]
    score: Mapped[float | None]
    frame_start: Mapped[float | None]
    frame_end: Mapped[float | None]
    audit_pool: Mapped[str | None] = mapped_column(index=True)
    # No foreign key: a clip may arrive before its report.
    detection_id: Mapped[str | None] = mapped_column(index=True)
    # Set when retention has taken its audio.
    removed: Mapped[datetime | None]
    created: Mapped[Created]

    recording: Mapped[RecordingRow] = relationship()


class SecondOpinion(Base):
    """A verifier's opinion of a clip's target. Only ever added; a clip's newest is the one that counts."""

    __tablename__ = "second_opinions"
    __table_args__ = (UniqueConstraint("clip_id", "verifier_id"),)

    id: Mapped[Number]
    clip_id: Mapped[str] = mapped_column(ForeignKey(ClipRow.id))
    verifier_id: Mapped[str]
    score: Mapped[float]
    verdict: Mapped[str]
