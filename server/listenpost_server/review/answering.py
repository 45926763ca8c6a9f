"""Storing an answer. All answers queue for one lock, so this works on plain rows with ready queries."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Row, bindparam, insert, select, update
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from listenpost_proto.errors import ListenpostError

from ..database.base import insert_new, now
from ..people.tables import Person
from ..results.tables import ClipRow
from .answers import Answer, is_right
from .labels import STANDS
from .seats import seats_of, store_seats
from .tables import EVERY_TARGET, Assignment, Campaign, KnownAnswer, LabelRow, Member, ReviewedSpanRow, Task

Asked = Row[*tuple[Any, ...]]
# The page rounds times, so a box may end a hair outside its stretch.
_SLACK_S = 0.002
_WHAT = ("target", "start", "end", "low_hz", "high_hz")
_SAYS = ("verdict", "note", "other_species")

_IS_TASK = Task.id == bindparam("task")
_IS_THEIRS = (Assignment.task_id == bindparam("task")) & (Assignment.person_id == bindparam("person"))
_LOCK = select(Campaign.id).join(Task).where(_IS_TASK).with_for_update(key_share=True, of=Campaign)
_ASKED = (
    select(Task.__table__, ClipRow.start.label("origin"), Campaign.targets, Campaign.reference_id)
    .add_columns(Campaign.second_pass_share, Assignment.purpose, Assignment.answer, Assignment.is_right)
    .select_from(Task)
    .join(ClipRow)
    .join(Campaign)
    .outerjoin(Assignment, _IS_THEIRS)
    .where(_IS_TASK)
)
_SAVE = update(Assignment).where(_IS_THEIRS)
_COUNT = (
    update(Member)
    .where(Member.campaign_id == bindparam("campaign"), Member.person_id == bindparam("person"))
    .values(answers=Member.answers + bindparam("more"), last_answered=bindparam("time"))
)
_ADD_LABELS, _ADD_SPANS = insert(LabelRow), insert(ReviewedSpanRow)


def store_answer(
    session: Session, task_id: str, person: Person, said: Answer, *, only_if_given: bool = False
) -> dict[str, Any] | None:
    """Answering again supersedes; the same answer again changes nothing. Returns feedback on practice."""
    connection, key = session.connection(), {"task": task_id, "person": person.id}
    connection.execute(_LOCK, key)
    task = connection.execute(_ASKED, key).one()
    if task.purpose is None:
        if only_if_given:
            raise NoResultFound
        theirs = {"campaign_id": task.campaign_id, "person_id": person.id}
        insert_new(session, Member, **theirs)
        insert_new(session, Assignment, **theirs, task_id=task_id)
    _check(task, said)
    fields, is_first = said.model_dump(mode="json"), task.answer is None
    purpose, right, known = task.purpose, task.is_right, None
    if purpose in ("practice", "check"):
        known = session.get(KnownAnswer, task_id)
        # After the feedback, anyone can get a practice item right.
        if known and (is_first or purpose == "check"):
            right = is_right(said, Answer.model_validate(known.answer))
    elif fields != task.answer:
        purpose = _purpose(session, task, person) if is_first else purpose
        _store_labels(session, task, person, said, purpose)
    if fields != task.answer:
        has_note = bool(said.note or said.other_species is not None)
        values = {"answer": fields, "purpose": purpose, "is_right": right, "has_note": has_note}
        connection.execute(_SAVE, key | values | {"answered": now(), "held_until": None})
        counted = {"campaign": task.campaign_id, "person": person.id, "more": int(is_first), "time": now()}
        connection.execute(_COUNT, counted)
        store_seats(session, task.campaign_id, [task_id])
    if known is None or purpose != "practice":
        return None
    return {name: known.answer[name] for name in ("verdict", "boxes")} | {
        "is_right": right,
        "explanation": known.explanation,
    }


def _check(task: Asked, answer: Answer) -> None:
    if task.target != EVERY_TARGET:
        if answer.verdict is None or answer.boxes is not None:
            raise ListenpostError("This task takes a verdict: yes, uncertain or no.")
        if answer.other_species is not None and answer.verdict != "no":
            raise ListenpostError('"It is another species" goes with the verdict no.')
        return
    if answer.boxes is None or answer.verdict is not None or answer.other_species is not None:
        raise ListenpostError("This task takes a list of boxes, which may be empty.")
    for box in answer.boxes:
        start, end = task.origin + box.start, task.origin + box.end
        if box.target not in task.targets:
            raise ListenpostError(f'"{box.target}" is not one of this campaign\'s targets.')
        if not (task.start - _SLACK_S <= start < task.end and task.start < end <= task.end + _SLACK_S):
            raise ListenpostError("A box must lie between the lines.")


def _purpose(session: Session, task: Asked, person: Person) -> str:
    """An answer that comes after the panel is full, as from a phone that was offline, is a second pass."""
    if person.id == task.reference_id or (task.is_open and not task.second_pass_share):
        return "panel"
    return "panel" if next(seats_of(session, [task.id])).on_panel else "second pass"


def _store_labels(session: Session, task: Asked, person: Person, answer: Answer, purpose: str) -> None:
    """Adds only what differs from the person's earlier answer to this task."""
    theirs = {"task_id": task.id, "author_id": person.id, "purpose": purpose}
    shared = theirs | {name: getattr(task, name) for name in ("recording_id", "channel", "campaign_id")}
    shared["origin"] = "simulated" if person.simulated else "person"
    earlier = {}
    if task.answer is None:
        targets = task.targets if task.target == EVERY_TARGET else [task.target]
        spans = [shared | {"target": target, "start": task.start, "end": task.end} for target in targets]
        session.connection().execute(_ADD_SPANS, spans)
    else:
        standing = session.scalars(select(LabelRow).filter_by(**theirs).where(STANDS))
        earlier = {_values(label, _WHAT): label for label in standing}
    taken_away = dict.fromkeys(earlier, ("no", "", None))
    labels = [
        shared | dict(zip(_WHAT + _SAYS, what + says, strict=True)) | {"supersedes_id": old and old.id}
        for what, says in (taken_away | dict(_labels_of(task, answer))).items()
        if (old := earlier.get(what)) is None or _values(old, _SAYS) != says
    ]
    if labels:
        session.connection().execute(_ADD_LABELS, labels)


def _labels_of(task: Asked, answer: Answer) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    if answer.boxes is None:
        yield (task.target, task.start, task.end, None, None), _values(answer, _SAYS)
    for box in answer.boxes or ():
        start = max(task.start, round(task.origin + box.start, 6))
        end = min(task.end, round(task.origin + box.end, 6))
        yield (box.target, start, end, box.low_hz, box.high_hz), (box.verdict, answer.note, None)


def _values(of: object, names: tuple[str, ...]) -> tuple[Any, ...]:
    return tuple(getattr(of, name) for name in names)
