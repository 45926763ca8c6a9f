"""What a person says to a task, and the labels that it becomes."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_proto.base import Name, Record, Text, Verdict
from listenpost_proto.errors import ListenpostError

from ..people.tables import Person
from .labels import STANDS
from .tables import EVERY_TARGET, LabelRow, ReviewedSpanRow, Task

MAX_BOXES = 300
Hertz = Annotated[float, Field(ge=0, le=1e6)]
# The page rounds times, so a box may end a hair outside its stretch.
_SLACK_S = 0.002
_WHAT = ("target", "start", "end", "low_hz", "high_hz")
_SAYS = ("verdict", "note", "other_species")


class Box(Record):
    """Times count from the start of the clip, so they tell nothing of its place in the recording."""

    target: Name
    start: float
    end: float
    low_hz: Hertz
    high_hz: Hertz
    verdict: Literal["yes", "uncertain"] = "yes"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.start >= self.end or self.low_hz >= self.high_hz:
            raise ValueError("a box must have a length and a height")
        return self


class Answer(Record):
    """A verdict on a clip, or all the boxes of a finished stretch."""

    # FastAPI needs it built.
    model_config = ConfigDict(defer_build=False)

    verdict: Verdict | None = None
    boxes: Annotated[tuple[Box, ...], Field(max_length=MAX_BOXES)] | None = None
    note: Text = ""
    other_species: Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00]*$")] | None = None


def check_answer(task: Task, answer: Answer) -> None:
    if task.target != EVERY_TARGET:
        if answer.verdict is None or answer.boxes is not None:
            raise ListenpostError("This task takes a verdict: yes, uncertain or no.")
        if answer.other_species is not None and answer.verdict != "no":
            raise ListenpostError('"It is another species" goes with the verdict no.')
        return
    if answer.boxes is None or answer.verdict is not None or answer.other_species is not None:
        raise ListenpostError("This task takes a list of boxes, which may be empty.")
    for box in answer.boxes:
        start, end = task.clip.start + box.start, task.clip.start + box.end
        if box.target not in task.campaign.targets:
            raise ListenpostError(f'"{box.target}" is not one of this campaign\'s targets.')
        if not (task.start - _SLACK_S <= start < task.end and task.start < end <= task.end + _SLACK_S):
            raise ListenpostError("A box must lie between the lines.")


def store_labels(
    session: Session, task: Task, person: Person, answer: Answer, purpose: str, *, is_first: bool
) -> None:
    """Adds only what differs from the person's earlier answer to this task."""
    shared = {
        "recording_id": task.recording_id,
        "channel": task.channel,
        "campaign_id": task.campaign_id,
        "task_id": task.id,
        "author_id": person.id,
        "origin": "simulated" if person.simulated else "person",
        "purpose": purpose,
    }
    earlier = {}
    if is_first:
        targets = task.campaign.targets if task.target == EVERY_TARGET else [task.target]
        session.add_all(
            ReviewedSpanRow(**shared, target=one, start=task.start, end=task.end) for one in targets
        )
    else:
        theirs = select(LabelRow).filter_by(task_id=task.id, author_id=person.id, purpose=purpose)
        earlier = {_values(label, _WHAT): label for label in session.scalars(theirs.where(STANDS))}
    for what, says in dict(_labels_of(task, answer)).items():
        old = earlier.pop(what, None)
        if old is None or _values(old, _SAYS) != says:
            fields = dict(zip(_WHAT + _SAYS, what + says, strict=True))
            session.add(LabelRow(**shared, **fields, supersedes_id=old and old.id))
    for what, old in earlier.items():
        if old.verdict != "no":
            fields = dict(zip(_WHAT, what, strict=True))
            session.add(LabelRow(**shared, **fields, verdict="no", supersedes_id=old.id))


def _labels_of(task: Task, answer: Answer) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    if answer.boxes is None:
        yield (task.target, task.start, task.end, None, None), _values(answer, _SAYS)
    for box in answer.boxes or ():
        start = max(task.start, round(task.clip.start + box.start, 6))
        end = min(task.end, round(task.clip.start + box.end, 6))
        yield (box.target, start, end, box.low_hz, box.high_hz), (box.verdict, answer.note, None)


def _values(of: object, names: tuple[str, ...]) -> tuple[Any, ...]:
    return tuple(getattr(of, name) for name in names)
