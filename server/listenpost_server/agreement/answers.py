"""Reading the answers that stand, as arrays, so that a hundred thousand take no time to speak of."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Row, Select, select
from sqlalchemy.orm import Session

from listenpost_models.panel.boxes import Box
from listenpost_models.panel.marking import Marking, marking
from listenpost_models.panel.ratings import NO, VERDICTS, Bools, Ints, Ratings, numbered

from ..results.tables import Group, RecordingRow
from ..review.labels import STANDS
from ..review.tables import EVERY_TARGET, Campaign, LabelRow, ReviewedSpanRow, Task
from .tables import excluded_people

# In what capacity an answer was given.
PANEL, SECOND_PASS, EXPERT, EXCLUDED = range(4)

_TASK = Task.id, Task.clip_id, Task.recording_id, Task.channel, Task.start, Task.end
_VALUES = {verdict: value for value, verdict in enumerate(VERDICTS)}
Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Answers:
    """One campaign's answers on one target. A unit is a place in `tasks`, an annotator one in `people`."""

    campaign: Campaign
    target: str
    tasks: Sequence[Row[*tuple[Any, ...]]]
    # Their ids, in the order of their first answers.
    people: Sequence[int]
    # Where people draw boxes, these are all no, and only say who finished which stretch.
    given: Ratings
    # For each rating.
    capacity: Ints
    is_simulated: Bools
    # The species that an annotator named instead, by unit and annotator.
    named: dict[tuple[int, int], str]
    boxes: Sequence[Box]
    # By unit. A clip's has the task's own span. Their `annotator` is the lead's id.
    rulings: dict[int, list[Box]]

    @property
    def is_boxes(self) -> bool:
        return self.campaign.way == "boxes"

    def of(self, *capacities: int) -> Ratings:
        return self.given.where(np.isin(self.capacity, capacities))

    def capacity_of(self, task: Ints, annotator: Ints) -> Ints:
        """For answers that were given."""
        seats = self.given.unit * len(self.people) + self.given.annotator
        order = seats.argsort()
        return self.capacity[order[seats[order].searchsorted(task * len(self.people) + annotator)]]

    @cached_property
    def by_expert(self) -> Bools:
        return self.of(EXPERT).votes > 0

    @cached_property
    def counts(self) -> Bools:
        """The ratings that make the consensus: the expert's where there is one, and else the panel's."""
        return np.asarray(self.capacity == np.where(self.by_expert[self.given.unit], EXPERT, PANEL))

    def marking(self, who: Ratings) -> Marking:
        finished = set(zip(who.unit.tolist(), who.annotator.tolist(), strict=True))
        return marking([(task.start, task.end) for task in self.tasks], finished, self.boxes, who.annotators)


def read_answers(
    session: Session, *conditions: ColumnElement[bool], campaign_id: str = "", target: str = ""
) -> list[Answers]:
    """Conditions may name the task, its recording or its group."""

    def chosen(table: type[LabelRow | ReviewedSpanRow], *columns: Any) -> Select[*tuple[Any, ...]]:
        query = select(*columns).select_from(table).where(table.task_id.is_not(None))
        if conditions:
            query = query.join(Task, Task.id == table.task_id).where(*conditions)
            query = query.join(RecordingRow, RecordingRow.id == Task.recording_id).join(Group)
        query = query.where(table.campaign_id == campaign_id) if campaign_id else query
        return query.where(table.target == target) if target else query

    def rows(table: type[LabelRow | ReviewedSpanRow], *more: Any, where: Any) -> dict[Any, list[Any]]:
        columns = table.task_id, table.author_id, table.purpose, table.origin, *more
        query = chosen(table, table.campaign_id, table.target, *columns).where(*where).order_by(table.id)
        found = defaultdict(list)
        for row in session.connection().execute(query).all():
            found[row[:2]].append(row[2:])
        return found

    campaigns = {one.id: one for one in session.scalars(select(Campaign)) if campaign_id in ("", one.id)}
    boxing = [one.id for one in campaigns.values() if one.way == "boxes"]
    has_span = LabelRow.campaign_id.in_(boxing) | (LabelRow.purpose == "ruling")
    seats = rows(LabelRow, LabelRow.verdict, LabelRow.other_species, where=[STANDS, ~has_span])
    tasks = select(*_TASK, Task.is_open, Task.is_fixed_panel)
    answered = [tasks.where(Task.id.in_(chosen(LabelRow, LabelRow.task_id).correlate(None)))]
    if boxing:
        is_boxing = ReviewedSpanRow.campaign_id.in_(boxing)
        finished = rows(ReviewedSpanRow, where=[is_boxing, ReviewedSpanRow.purpose != "ruling"])
        seats |= {key: [(*row, "no", None) for row in found] for key, found in finished.items()}
        stretches = chosen(ReviewedSpanRow, ReviewedSpanRow.task_id).where(is_boxing).correlate(None)
        answered.append(tasks.where(Task.id.in_(stretches), Task.target == EVERY_TARGET))
    place = LabelRow.verdict, LabelRow.start, LabelRow.end, LabelRow.low_hz, LabelRow.high_hz
    spans = rows(LabelRow, *place, where=[STANDS, has_span])
    by_id = {task.id: task for query in answered for task in session.connection().execute(query).all()}
    return [
        _answers(session, campaigns[key[0]], key[1], by_id, seats.get(key, []), spans.get(key, []))
        for key in sorted(seats.keys() | spans.keys())
        if key[0] in campaigns
    ]


def _answers(
    session: Session, campaign: Campaign, target: str, tasks: dict[str, Any], seats: Rows, spans: Rows
) -> Answers:
    task_ids, authors, purposes, origins, verdicts, species = zip(*seats, strict=True) if seats else [()] * 6
    unit, ids = numbered([*task_ids, *(row[0] for row in spans)])
    annotator, people = numbered(authors)
    value = np.array([_VALUES[verdict] for verdict in verdicts], np.intp)
    given = Ratings(unit[: len(seats)], annotator, value, len(ids), len(people), len(VERDICTS))

    author = np.array(authors, np.intp)
    is_left_out = np.isin(author, list(excluded_people(session, campaign.id)))
    is_late = np.array([purpose != "panel" for purpose in purposes], bool)
    cases = [is_left_out, author == campaign.reference_id, is_late]
    number = {person: place for place, person in enumerate(people)}
    boxes, rulings = [], defaultdict(list)
    for stretch, row in zip(unit[len(seats) :].tolist(), spans, strict=True):
        _, person, purpose, _, verdict, start, end, low_hz, high_hz = row
        if purpose == "ruling":
            rulings[stretch].append(Box(stretch, start, end, person, _VALUES[verdict], low_hz, high_hz))
        elif _VALUES[verdict] != NO and person in number:
            boxes.append(Box(stretch, start, end, number[person], _VALUES[verdict], low_hz, high_hz))
    return Answers(
        campaign,
        target,
        [tasks[key] for key in ids],
        people,
        given,
        np.select(cases, [EXCLUDED, EXPERT, SECOND_PASS], PANEL),
        np.array([origin == "simulated" for origin in origins], bool),
        {(int(unit[place]), int(annotator[place])): name for place, name in enumerate(species) if name},
        boxes,
        dict(rulings),
    )
