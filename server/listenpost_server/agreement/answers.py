"""Reading the answers that stand, as arrays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Select, case, literal, null, select, union_all
from sqlalchemy.orm import Session

from listenpost_models.panel.boxes import Box
from listenpost_models.panel.marking import Marking, marking
from listenpost_models.panel.ratings import NO, VERDICTS, Bools, Ints, Ratings, numbered

from ..results.tables import Group, RecordingRow
from ..review.labels import STANDS
from ..review.tables import Campaign, LabelRow, ReviewedSpanRow, Task
from .tables import excluded_people

# In what capacity an answer was given.
PANEL, SECOND_PASS, EXPERT, EXCLUDED = range(4)

_VALUE = case({verdict: value for value, verdict in enumerate(VERDICTS)}, value=LabelRow.verdict)
_PLACE = LabelRow.start, LabelRow.end, LabelRow.low_hz, LabelRow.high_hz
_ROWS_AT_A_TIME = 500
_Table = type[LabelRow | ReviewedSpanRow]
Columns = list[list[Any]]


class Asked(NamedTuple):
    """The columns of a task that matter here."""

    id: str
    clip_id: str
    recording_id: str
    channel: int
    start: float
    end: float
    is_open: bool
    is_fixed_panel: bool


@dataclass(frozen=True, eq=False)
class Answers:
    """One campaign's answers on one target. A unit is a place in `tasks`, an annotator one in `people`."""

    campaign: Campaign
    target: str
    tasks: Sequence[Asked]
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
        return self.capacity[self.given.find(task, annotator)]

    @cached_property
    def by_expert(self) -> Bools:
        return self.of(EXPERT).votes > 0

    @cached_property
    def counts(self) -> Bools:
        """The ratings that make the consensus: the expert's where there is one, and else the panel's."""
        return np.asarray(self.capacity == np.where(self.by_expert[self.given.unit], EXPERT, PANEL))

    def marking(self, who: Ratings) -> Marking:
        finished = np.column_stack([who.unit, who.annotator])
        return marking([(task.start, task.end) for task in self.tasks], finished, self.boxes, who.annotators)


def read_answers(
    session: Session, *conditions: ColumnElement[bool], campaign_id: str = "", target: str = ""
) -> list[Answers]:
    """Conditions may name the task, its recording or its group."""

    def chosen(table: _Table, *columns: Any) -> Select[*tuple[Any, ...]]:
        query = select(*columns).select_from(table).where(table.task_id.is_not(None))
        if conditions:
            query = query.join(Task, Task.id == table.task_id).where(*conditions)
            query = query.join(RecordingRow, RecordingRow.id == Task.recording_id).join(Group)
        query = query.where(table.campaign_id == campaign_id) if campaign_id else query
        return query.where(table.target == target) if target else query

    def read(table: _Table, columns: Sequence[Any], *where: ColumnElement[bool]) -> dict[Any, Columns]:
        """By campaign and target."""
        keys = () if campaign_id and target else (table.campaign_id, table.target)
        query = chosen(table, *keys, table.task_id, table.author_id, *columns).where(*where)
        found = _columns(session, query.order_by(table.id))
        return _split(found) if keys else {(campaign_id, target): found} if found[0] else {}

    def manner(table: _Table) -> tuple[Any, ...]:
        return table.purpose != "panel", table.origin == "simulated"

    named = select(Campaign).filter_by(id=campaign_id) if campaign_id else select(Campaign)
    campaigns = {one.id: one for one in session.scalars(named)}
    boxing = [one.id for one in campaigns.values() if one.way == "boxes"]
    is_ruling = LabelRow.purpose == "ruling"
    has_place = LabelRow.campaign_id.in_(boxing) | is_ruling
    # A stretch may be finished without a label.
    tables: list[_Table] = [LabelRow, ReviewedSpanRow] if boxing else [LabelRow]
    answered = Task.id.in_(union_all(*(chosen(table, table.task_id).correlate(None) for table in tables)))
    seats: dict[Any, Columns] = {}
    if len(boxing) < len(campaigns):
        seats |= read(LabelRow, [*manner(LabelRow), _VALUE, LabelRow.other_species], STANDS, ~has_place)
    if boxing:
        nothing = literal(NO), null()
        seats |= read(
            ReviewedSpanRow, [*manner(ReviewedSpanRow), *nothing], ReviewedSpanRow.campaign_id.in_(boxing)
        )
    placed = read(LabelRow, [is_ruling, _VALUE, *_PLACE], STANDS, has_place)
    columns = _columns(session, select(*(getattr(Task, name) for name in Asked._fields)).where(answered))
    tasks = dict(zip(columns[0], map(Asked, *columns, strict=True), strict=True))
    return [
        _answers(session, campaigns[key[0]], key[1], tasks, seats.get(key, [[]] * 6), placed.get(key, [[]]))
        for key in sorted(seats.keys() | placed.keys())
        if key[0] in campaigns
    ]


def _columns(session: Session, query: Select[*tuple[Any, ...]]) -> Columns:
    """Rows are let go at once, as a heap of them keeps the garbage collector busy."""
    columns: Columns = [[] for _ in query.selected_columns]
    for rows in session.connection().execute(query).partitions(_ROWS_AT_A_TIME):
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            column += cells
    return columns


def _split(columns: Columns) -> dict[Any, Columns]:
    """By the first two columns."""
    places = defaultdict(list)
    for place, key in enumerate(zip(*columns[:2], strict=True)):
        places[key].append(place)
    return {
        key: [[column[place] for place in some] for column in columns[2:]] for key, some in places.items()
    }


def _answers(
    session: Session,
    campaign: Campaign,
    target: str,
    tasks: dict[str, Asked],
    seats: Columns,
    placed: Columns,
) -> Answers:
    task_ids, authors, is_late, is_simulated, values, species = seats
    units, ids = numbered(task_ids + placed[0])
    unit, stretches = np.split(units, [len(task_ids)])
    annotator, people = numbered(authors)
    author = np.array(authors, np.intp)
    is_left_out = np.isin(author, list(excluded_people(session, campaign.id)))
    cases = [is_left_out, author == campaign.reference_id, np.array(is_late, bool)]
    number = {person: place for place, person in enumerate(people)}
    boxes, rulings = [], defaultdict(list)
    for stretch, person, is_ruling, value, start, end, *band in zip(
        stretches.tolist(), *placed[1:], strict=True
    ):
        if is_ruling:
            rulings[stretch].append(Box(stretch, start, end, person, value, *band))
        elif value != NO and person in number:
            boxes.append(Box(stretch, start, end, number[person], value, *band))
    return Answers(
        campaign,
        target,
        [tasks[key] for key in ids],
        people,
        Ratings(unit, annotator, np.array(values, np.intp), len(ids), len(people), len(VERDICTS)),
        np.select(cases, [EXCLUDED, EXPERT, SECOND_PASS], PANEL),
        np.array(is_simulated, bool),
        {(int(unit[place]), int(annotator[place])): name for place, name in enumerate(species) if name},
        boxes,
        dict(rulings),
    )
