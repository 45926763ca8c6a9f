"""Imports of label files, and where each imported label and detection came from.

An imported label is a `LabelRow` in no campaign, with the origin "import" (or "simulated", if its file says
so). Reviewed audio is a `ReviewedSpanRow` likewise. Their audio is in clips with the reason "import".
"""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ..database.base import Base, Created, Json, Key, Number
from ..jobs.tables import Job
from ..people.tables import Person
from ..results.tables import RecordingRow
from ..review.tables import Campaign, LabelRow


class Import(Base):
    __tablename__ = "imports"

    # That of its upload.
    id: Mapped[Key]
    name: Mapped[str]
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    # A Reading, and the Preview that it gave.
    reading: Mapped[Json] = mapped_column(default=dict)
    preview: Mapped[Json | None]
    job_id: Mapped[int | None] = mapped_column(ForeignKey(Job.id))
    # Whether storing was ever asked for; and what it stored, once it has ended.
    was_begun: Mapped[bool] = mapped_column(default=False)
    outcome: Mapped[str] = mapped_column(default="")
    campaign_id: Mapped[str | None] = mapped_column(ForeignKey(Campaign.id))
    created: Mapped[Created]

    person: Mapped[Person] = relationship()
    job: Mapped[Job | None] = relationship()

    @property
    def is_busy(self) -> bool:
        return self.job is not None and self.job.is_active


class ImportedLabel(Base):
    __tablename__ = "imported_labels"

    label_id: Mapped[int] = mapped_column(ForeignKey(LabelRow.id), primary_key=True)
    import_id: Mapped[str] = mapped_column(ForeignKey(Import.id))
    # The origin and the campaign that its file gave.
    source: Mapped[str]
    share: Mapped[float | None]


class ImportedDetection(Base):
    """Another program's guess, put to people as a task. The score is kept here, where no task leads."""

    __tablename__ = "imported_detections"
    __table_args__ = (UniqueConstraint("recording_id", "channel", "target", "start", "end"),)

    id: Mapped[Number]
    import_id: Mapped[str] = mapped_column(ForeignKey(Import.id))
    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id), index=True)
    recording_id: Mapped[str] = mapped_column(ForeignKey(RecordingRow.id))
    channel: Mapped[int]
    target: Mapped[str]
    start: Mapped[float]
    end: Mapped[float]
    score: Mapped[float | None]
    program: Mapped[str]
