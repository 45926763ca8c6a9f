"""What the lead can set about the loop."""

from typing import Self

from pydantic import Field, model_validator
from sqlalchemy import update
from sqlalchemy.orm import Session

from listenpost_models.catalogue import Setting
from listenpost_models.learning.picks import LOW_SHARE, Rule
from listenpost_proto.base import Name, Record
from listenpost_proto.card import MAX_TARGETS, Card

from ..database.base import insert_new
from ..people.tables import Person
from ..training.outline import BACKGROUND_FRAMES, Wishes
from .tables import Loop


class Options(Record):
    rule: Rule = "varied"
    round_size: int = Field(default=50, ge=1, le=5000)
    # For all rounds together.
    total_budget: int | None = Field(default=None, ge=1, le=10**6)
    low_percent: int = Field(default=round(100 * LOW_SHARE), ge=0, le=50)
    # Of the archives, scored for each round.
    hours: float = Field(default=50, ge=0.001, le=5000)
    skips_review: bool = False
    retrain_after: int | None = Field(default=None, ge=1, le=10**6)

    recipe: Name | None = None
    steps: int | None = Field(default=None, ge=1, le=10**6)
    background_frames: int = Field(default=BACKGROUND_FRAMES, ge=0, le=8000)
    targets: tuple[Name, ...] = Field(default=(), max_length=MAX_TARGETS)
    frame_s: float | None = Field(default=None, ge=0.01, le=600)
    low_hz: float | None = Field(default=None, ge=0)
    high_hz: float | None = Field(default=None, gt=0, le=500_000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.low_hz is None) != (self.high_hz is None) or (self.low_hz or 0) >= (self.high_hz or 1):
            raise ValueError("give both edges of the band, the lower first, or neither")
        return self

    def wishes(self, card: Card | None) -> Wishes:
        steps: dict[str, Setting] = {"steps": self.steps} if self.steps else {}
        return Wishes(
            targets=self.targets,
            frame_s=self.frame_s,
            band=(self.low_hz or 0, self.high_hz) if self.high_hz else None,
            # The published recipes count epochs, and keep the settings on their cards.
            settings=steps if card is None or card.front_end.version == "mel-1" else None,
            background_frames=self.background_frames,
        )


def read_options(session: Session) -> Options:
    loop = session.get(Loop, 1)
    return Options.model_validate(loop.options if loop else {})


def save_options(session: Session, person: Person, options: Options) -> None:
    fields = {"options": options.model_dump(mode="json"), "person_id": person.id}
    if not insert_new(session, Loop, id=1, **fields):
        session.execute(update(Loop).values(fields))
