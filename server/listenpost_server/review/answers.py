"""What a person says to a task, and whether it agrees with a known answer."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from listenpost_models.panel import boxes
from listenpost_proto.base import Name, Record, Text, Verdict

MAX_BOXES = 300
Hertz = Annotated[float, Field(ge=0, le=1e6)]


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


def is_right(said: Answer, known: Answer) -> bool:
    """For boxes: each known call has a box with its label, and no box says yes to anything else."""
    if said.boxes is None or known.boxes is None:
        return said.verdict == known.verdict
    for target in {box.target for box in said.boxes + known.boxes}:
        # An uncertain box, on either side, may have a partner or not.
        for one, other in ((said, known), (known, said)):
            sure = _boxes(one, target, 0, "yes")
            if boxes.count_matches(sure + _boxes(other, target, 1))[0, 1] < len(sure):
                return False
    return True


def _boxes(answer: Answer, target: str, author: int, verdict: str | None = None) -> list[boxes.Box]:
    return [
        boxes.Box(stretch=0, start=box.start, end=box.end, annotator=author)
        for box in answer.boxes or ()
        if box.target == target and verdict in (None, box.verdict)
    ]
