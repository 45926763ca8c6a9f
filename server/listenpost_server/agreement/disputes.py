"""Where people disagree, and the lead's last word on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from pydantic import ConfigDict
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.panel.boxes import Box, mean_box, settled
from listenpost_models.panel.marking import group_ratings
from listenpost_models.panel.merging import majority
from listenpost_models.panel.ratings import MISSING, NO, UNCERTAIN, Ints, Ratings
from listenpost_proto.base import Name, Record, Seconds, Verdict
from listenpost_proto.errors import ListenpostError

from ..people.tables import Person
from ..review.answers import Hertz
from ..review.labels import STANDS
from ..review.seats import lock_campaign, recount_tasks
from ..review.tables import EVERY_TARGET, LabelRow, ReviewedSpanRow, Task
from .answers import EXPERT, PANEL, SECOND_PASS, Answers


@dataclass(frozen=True)
class Disputes:
    """A unit is a clip or a group of boxes. The most evenly split come first."""

    waiting: Ints
    # The settlements, by unit.
    settled: dict[int, Box]
    ratings: Ratings
    capacity: Ints
    # For each unit, its place in the answers' tasks; and its boxes, if it is a group.
    task: Ints
    groups: Sequence[Sequence[Box]]


class Place(Record):
    """Seconds from the start of the recording."""

    start: Seconds
    end: Seconds
    low_hz: Hertz
    high_hz: Hertz


class Settlement(Record):
    # FastAPI needs the body's model built at once.
    model_config = ConfigDict(defer_build=False)

    target: Name
    verdict: Verdict
    # Which box of a stretch it is about.
    box: Place | None = None


def find_disputes(answers: Answers) -> Disputes:
    """No answer has over two thirds of the panel, or the expert or a second pass says otherwise.

    A task that still awaits answers is none yet, which also keeps a lead who annotates blind to it.
    """
    heard = answers.of(PANEL, SECOND_PASS, EXPERT)
    ratings, task = heard, np.arange(heard.units)
    groups: list[list[Box]] = []
    rulings = {unit: some[-1] for unit, some in answers.rulings.items()}
    if answers.is_boxes:
        groups, ratings = group_ratings(answers.marking(heard))
        task = np.array([*(group[0].stretch for group in groups), *range(heard.units)], np.intp)
        near = [unit for unit, group in enumerate(groups) if group[0].stretch in answers.rulings]
        found = settled([mean_box(groups[unit]) for unit in near], list(chain(*answers.rulings.values())))
        rulings = {near[place]: box for place, box in found.items()}
    capacity = answers.capacity_of(task[ratings.unit], ratings.annotator)
    panel = ratings.where(capacity == PANEL)
    result = majority(panel, NO if answers.is_boxes else UNCERTAIN)[ratings.unit]
    is_challenged = np.zeros(ratings.units, bool)
    is_challenged[ratings.unit[(capacity != PANEL) & (result != MISSING) & (result != ratings.value)]] = True
    is_split = (3 * panel.counts.toarray().max(axis=1) <= 2 * panel.votes) & (panel.votes > 0)
    is_over = answers.campaign.state == "finished"
    is_due = np.array([is_over or not one.is_open for one in answers.tasks], bool)[task]
    is_due[list(rulings)] = False
    waiting = np.flatnonzero((is_split | is_challenged) & is_due)
    lead = ratings.counts.toarray().max(axis=1)[waiting] / ratings.votes[waiting]
    return Disputes(waiting[np.argsort(lead, kind="stable")], rulings, ratings, capacity, task, groups)


def settle(session: Session, task: Task, lead: Person, said: Settlement) -> None:
    """A settlement is a label like any other. A second one on the same thing supersedes the first."""
    lock_campaign(session, task.campaign_id)
    is_stretch = task.target == EVERY_TARGET
    if said.target not in (task.campaign.targets if is_stretch else [task.target]):
        raise ListenpostError(f'This task does not ask about "{said.target}".')
    if is_stretch != (said.box is not None):
        raise ListenpostError("A settlement names a box if its task is a stretch, and otherwise none.")
    place = said.box.model_dump() if said.box else {"start": task.start, "end": task.end}
    if box := said.box:
        is_inside = task.start - 1e-6 <= box.start < box.end <= task.end + 1e-6
        if not is_inside or box.low_hz >= box.high_hz:
            raise ListenpostError("A box must have a length and a height, and lie within its stretch.")
    about = {"task_id": task.id, "target": said.target, "purpose": "ruling"}
    earlier = session.scalar(select(LabelRow).filter_by(**about, **place).where(STANDS))
    if earlier and earlier.verdict == said.verdict:
        return
    fields = (
        {name: getattr(task, name) for name in ("recording_id", "channel", "campaign_id")} | about | place
    )
    fields |= {"author_id": lead.id, "origin": "simulated" if lead.simulated else "person"}
    session.add(LabelRow(**fields, verdict=said.verdict, supersedes_id=earlier and earlier.id))
    if not (is_stretch or earlier):
        session.add(ReviewedSpanRow(**fields))
    recount_tasks(session, task.campaign_id, [task.id])
