from sqlalchemy import ForeignKey, exists, select
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ..database.base import Base, Created, Json, Key, Number
from ..jobs.tables import Job
from ..people.tables import LEADS, Person
from ..review.tables import Campaign, Member
from ..training.tables import DetectorRow


class Loop(Base):
    """The study's one row, once a lead has changed a setting."""

    __tablename__ = "loop"

    id: Mapped[Number]
    # A rounds.options.Options.
    options: Mapped[Json]
    # In whose name it retrains by itself, and how many labels there were when it last did.
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    retrained_at: Mapped[int] = mapped_column(default=0)


class Round(Base):
    """One detector's picks, which are the tasks of a campaign."""

    __tablename__ = "rounds"

    id: Mapped[Number]
    detector_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id))
    # A learning.picks.Rule, and the most tasks that it may ask.
    rule: Mapped[str]
    budget: Mapped[int]
    seed: Mapped[int]
    job_id: Mapped[int | None] = mapped_column(ForeignKey(Job.id))
    # None until frames have been picked, and for ever if none could be.
    campaign_id: Mapped[str | None] = mapped_column(ForeignKey(Campaign.id))
    is_picked: Mapped[bool] = mapped_column(default=False)
    # The archives' recordings that earlier rounds scored; those that this one did; and whether that was all.
    skipped: Mapped[int] = mapped_column(default=0)
    recordings: Mapped[int] = mapped_column(default=0)
    seconds: Mapped[float] = mapped_column(default=0.0)
    heard_all: Mapped[bool] = mapped_column(default=False)
    # By the lead, or from the start where no review is wanted.
    is_approved: Mapped[bool] = mapped_column(default=False)
    created: Mapped[Created]

    detector: Mapped[DetectorRow] = relationship()
    job: Mapped[Job | None] = relationship()
    campaign: Mapped[Campaign | None] = relationship()

    @property
    def is_open(self) -> bool:
        return bool(self.campaign and self.campaign.open_count and self.campaign.state != "finished")


class Pick(Base):
    """The score for which a round asked. Only the lead's review shows it."""

    __tablename__ = "round_picks"

    round_id: Mapped[int] = mapped_column(ForeignKey(Round.id), primary_key=True)
    task_id: Mapped[Key]
    score: Mapped[float]


class CurvePoint(Base):
    """A detector on the test audio. All points are replaced together, so they share that audio."""

    __tablename__ = "curve_points"

    detector_id: Mapped[str] = mapped_column(ForeignKey(DetectorRow.id), primary_key=True)
    target: Mapped[Key]
    calls: Mapped[int]
    # None where it cannot be told.
    average_precision: Mapped[float | None]
    # The 95% interval of its gain on the detector before it.
    gain_low: Mapped[float | None]
    gain_high: Mapped[float | None]
    # How many labels the test side had, to know when measuring again would help.
    test_labels: Mapped[int]


_HAS_OTHERS_ANSWERS = exists().where(
    Member.campaign_id == Round.campaign_id,
    Member.answers > 0,
    Member.person_id == Person.id,
    Person.role.not_in(LEADS),
)
# The campaigns whose labels no batch may hold yet.
AWAITING_LEAD = select(Round.campaign_id).where(~Round.is_approved, _HAS_OTHERS_ANSWERS).correlate(None)
