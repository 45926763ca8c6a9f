"""Campaigns, their tasks, and the labels that people give.

Which answers count where:
- Answers to practice and check items are never labels. They stay in `Assignment`, so no query
  on labels or reviewed spans can count them.
- Every other answer is a label and a reviewed span, and their `purpose` says what they are for.
- Agreement is measured on tasks with `is_fixed_panel`, as stopping early distorts it.
"""

from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ..database.base import Base, Created, Json, Key, Number
from ..people.tables import Person
from ..results.tables import ClipRow, RecordingRow

Way = Literal["clip", "grid", "boxes"]
State = Literal["draft", "pilot", "running", "finished"]
ConsensusMethod = Literal["majority", "soft", "dawid-skene"]
# The target of a task in which people box all of the campaign's targets.
EVERY_TARGET = ""


class Campaign(Base):
    __tablename__ = "campaigns"

    id: Mapped[Key]
    name: Mapped[str] = mapped_column(default="")
    # Empty where each clip brings its own, as from devices.
    targets: Mapped[list[str]] = mapped_column(default=list)
    # A Way. "clip" and "grid" ask the same question, so people may switch between those two.
    way: Mapped[str] = mapped_column(default="clip")
    # A State. A draft is open to leads only, and a pilot asks only the pilot's tasks.
    state: Mapped[str] = mapped_column(default="running")
    instructions: Mapped[str] = mapped_column(default="")
    # What one box holds: "call", "part" or "bout".
    box_holds: Mapped[str] = mapped_column(default="call")
    in_time_order: Mapped[bool] = mapped_column(default=False)

    # The spectrogram that everyone sees: a FrontEnd, or None for each clip's own, and the colours.
    front_end: Mapped[Json | None]
    palette: Mapped[str] = mapped_column(default="magma")

    # With `stops_early` this is the most who are asked, and `fixed_share` of the tasks still get them all.
    panel_size: Mapped[int] = mapped_column(default=1)
    stops_early: Mapped[bool] = mapped_column(default=False)
    fixed_share: Mapped[float] = mapped_column(default=0.2)
    second_pass_share: Mapped[float] = mapped_column(default=0.0)
    check_share: Mapped[float] = mapped_column(default=0.05)
    # The expert whom others are measured against. Takes no seat on a panel, and is offered every
    # fixed-panel task. Their labels are told from the panel's by their author.
    reference_id: Mapped[int | None] = mapped_column(ForeignKey(Person.id))
    # A ConsensusMethod.
    consensus_method: Mapped[str] = mapped_column(default="majority")

    # Kept up by review/seats.py, as counting a million tasks takes too long.
    task_count: Mapped[int] = mapped_column(default=0)
    open_count: Mapped[int] = mapped_column(default=0)
    created: Mapped[Created]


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
    # person, simulated, upload or import
    origin: Mapped[str]
    # "panel": an ordinary answer, and one vote.
    # "second pass": one more person's blind answer after the panel's. For agreement and disputes; no vote.
    # "ruling": a lead settled a dispute.
    purpose: Mapped[str] = mapped_column(default="panel")
    campaign_id: Mapped[str | None] = mapped_column(ForeignKey(Campaign.id), index=True)
    # The task that it was given for, if any. The label means the same without it.
    task_id: Mapped[str | None] = mapped_column(ForeignKey("tasks.id"), index=True)
    created: Mapped[Created]


class LabelRow(_Authored, Base):
    """Only ever added. A change of mind is a new label that supersedes the old one.

    An answer on a clip has the task's own target and span, and no band. A box has its own span and a
    band, and says yes or uncertain; a box that its author took away is superseded by one that says no.
    """

    __tablename__ = "labels"
    __table_args__ = (Index(None, "recording_id", "target", "start"),)

    verdict: Mapped[str]
    low_hz: Mapped[float | None]
    high_hz: Mapped[float | None]
    note: Mapped[str] = mapped_column(default="")
    # With a no: "it is another species". Empty if the author could not name it.
    other_species: Mapped[str | None]
    supersedes_id: Mapped[int | None] = mapped_column(ForeignKey("labels.id"), unique=True)


class ReviewedSpanRow(_Authored, Base):
    """One for each person, task and target: with the first answer, or when a stretch is marked finished."""

    __tablename__ = "reviewed_spans"
    __table_args__ = (Index(None, "recording_id", "target"),)


class Task(_OnTarget, Base):
    """Is the target in this span, or where? Asked once a campaign, whichever detectors lead to it."""

    __tablename__ = "tasks"
    __table_args__ = (
        UniqueConstraint("recording_id", "channel", "target", "start", "end", "campaign_id"),
        Index(None, "campaign_id", "is_open", "priority", "id"),
        Index(None, "campaign_id", "is_fixed_panel", "priority", "id"),
    )

    # Random, so that it tells an annotator nothing, and so that ordering by it shuffles.
    id: Mapped[Key]
    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id))
    clip_id: Mapped[str] = mapped_column(ForeignKey(ClipRow.id))
    # Lowest first, and in random order among equals. Under zero: part of the pilot.
    priority: Mapped[int] = mapped_column(default=1)
    # A number from 0 to 1, drawn once, from which the campaign's random shares follow.
    lot: Mapped[float] = mapped_column(default=0.5)
    # Set where the pilot or a hard period needs another size than the campaign's.
    panel_size: Mapped[int | None]
    # Gets its whole panel whatever the votes: every task, or a random share if the campaign stops early.
    is_fixed_panel: Mapped[bool] = mapped_column(default=True)
    # How many more people to ask now. Open means at least one.
    wanted: Mapped[int] = mapped_column(default=1)
    is_open: Mapped[bool] = mapped_column(default=True)
    created: Mapped[Created]

    clip: Mapped[ClipRow] = relationship()
    campaign: Mapped[Campaign] = relationship()


class KnownAnswer(Base):
    """Takes a task out of the ordinary queue, to teach or to check with. Its earlier labels stand."""

    __tablename__ = "known_answers"

    task_id: Mapped[str] = mapped_column(ForeignKey(Task.id), primary_key=True)
    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id), index=True)
    # "catalogue", "practice" or "check"; or "unused" for a dropped one that must not be asked again.
    use: Mapped[str]
    # A review.answers.Answer.
    answer: Mapped[Json]
    explanation: Mapped[str] = mapped_column(default="")
    # How long the call lasts and where it lies, for the catalogue.
    duration_s: Mapped[float | None]
    low_hz: Mapped[float | None]
    high_hz: Mapped[float | None]
    created: Mapped[Created]

    task: Mapped[Task] = relationship()


class Assignment(Base):
    """A task given to a person, who holds a seat on it until they answer or the time is up."""

    __tablename__ = "assignments"
    __table_args__ = (
        Index(None, "campaign_id", "person_id", "answered"),
        Index(None, "campaign_id", "has_note", "answered"),
    )

    task_id: Mapped[str] = mapped_column(ForeignKey(Task.id), primary_key=True)
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id), primary_key=True)
    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id))
    # As on a label, or "practice" or "check". "reference" while the expert holds it, which takes no seat.
    purpose: Mapped[str] = mapped_column(default="panel")
    # The place in this person's queue.
    turn: Mapped[int] = mapped_column(default=0)
    held_until: Mapped[datetime | None]
    answered: Mapped[datetime | None]
    # The latest answer, as a review.answers.Answer.
    answer: Mapped[Json | None]
    has_note: Mapped[bool] = mapped_column(default=False)
    # For practice and check items: did it agree with the known answer?
    is_right: Mapped[bool | None]

    task: Mapped[Task] = relationship()


class Member(Base):
    """A person's place in a campaign."""

    __tablename__ = "members"

    campaign_id: Mapped[str] = mapped_column(ForeignKey(Campaign.id), primary_key=True)
    person_id: Mapped[int] = mapped_column(ForeignKey(Person.id), primary_key=True)
    # Tasks given and tasks answered, practice and check items included.
    turns: Mapped[int] = mapped_column(default=0)
    answers: Mapped[int] = mapped_column(default=0)
    last_answered: Mapped[datetime | None]
    # No task before this priority and id is left for them, so a search can start here.
    from_priority: Mapped[int | None]
    from_id: Mapped[str | None]
    created: Mapped[Created]
