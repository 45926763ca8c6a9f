from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ..database.base import Base, Created, Json, Number
from ..people.tables import Person
from ..review.tables import Campaign, Task


class Notice(Base):
    """From a lead to everyone in the campaign."""

    __tablename__ = "notices"

    id: Mapped[Number]
    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id), index=True)
    author_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    text: Mapped[str]
    created: Mapped[Created]

    author: Mapped[Person] = relationship(lazy="joined")


class Question(Base):
    """Seen only by its author and the leads, since it may give away an answer."""

    __tablename__ = "questions"

    id: Mapped[Number]
    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id), index=True)
    author_id: Mapped[int] = mapped_column(ForeignKey(Person.id))
    task_id: Mapped[str | None] = mapped_column(ForeignKey(Task.id))
    text: Mapped[str]
    reply: Mapped[str | None]
    replied: Mapped[datetime | None]
    created: Mapped[Created]

    author: Mapped[Person] = relationship(lazy="joined")


class CampaignReport(Base):
    """What the volunteers are told, frozen when the campaign is finished."""

    __tablename__ = "campaign_reports"

    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id), primary_key=True)
    message: Mapped[str]
    # A campaigns.report.Summary.
    summary: Mapped[Json]
    created: Mapped[Created]


class StretchDraw(Base):
    """Stretches drawn at random from an archive for people to box, which makes them fair evidence."""

    __tablename__ = "stretch_draws"

    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id), primary_key=True)
    seed: Mapped[int] = mapped_column(primary_key=True)
    # The ids of the recordings that they were drawn from, and of their clips.
    recordings: Mapped[list[str]]
    clips: Mapped[list[str]]
