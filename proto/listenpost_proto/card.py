"""The card: all that is needed to run a detector, stored as JSON inside its ONNX file."""

import json
from typing import Annotated, Literal, Self, get_args

from pydantic import AwareDatetime, Field, ValidationError, model_validator

from .base import Count, Id, Name, Record, Score, Sha256, Text, Verdict
from .errors import ListenpostError, explain

CARD_KEY = "listenpost.card"
CARD_VERSION = 1
FrontEndVersion = Literal["mel-1", "van-osta-1", "dubus-1"]
FRONT_ENDS: tuple[str, ...] = get_args(FrontEndVersion)
MAX_TARGETS = 200
MAX_DETECTOR_BYTES = 256 * 2**20


class FrontEnd(Record):
    """How audio becomes the network's input. Sizes are in seconds and Hz, so any sample rate will do."""

    version: FrontEndVersion = "mel-1"
    frame_s: float = Field(ge=0.01, le=600)
    low_hz: float = Field(ge=0)
    high_hz: float = Field(le=500_000)
    window_s: float
    bands: int = Field(default=64, ge=8, le=512)
    columns: int = Field(default=96, ge=8, le=1024)
    # Only the published front ends resample.
    sample_rate: int | None = Field(default=None, ge=1, le=2_048_000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low_hz >= self.high_hz:
            raise ValueError("the band's low edge must be under its high edge")
        if not self.column_s * 0.999 <= self.window_s <= self.frame_s:
            raise ValueError("the window must be at least one column and at most one frame long")
        if self.version == "mel-1":
            if self.columns % 2:
                raise ValueError("a hop must be a whole number of columns")
        elif not self.sample_rate or not 2 * self.high_hz <= self.sample_rate <= 2**22 / self.frame_s:
            raise ValueError("the sample rate must hold the band, and a frame at most 4 million samples")
        return self

    @property
    def hop_s(self) -> float:
        return self.frame_s / 2

    @property
    def column_s(self) -> float:
        return self.frame_s / self.columns


class Validation(Record):
    """Figures for one target on frames that the measured network had not trained on."""

    calls: Count
    frames: Count
    average_precision: Score | None = None
    precision: Score | None = None
    recall: Score | None = None
    note: Text = ""


class Target(Record):
    name: Name
    no_below: Score = 0.2
    yes_from: Score = 0.8
    # Whether a score is the chance of a call, in audio like that which was reviewed.
    is_calibrated: bool = False
    calls: Count = 0
    negative_s: float = 0.0
    validation: Validation | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.no_below > self.yes_from:
            raise ValueError("the threshold for no lies above the threshold for yes")
        return self

    def verdict(self, score: float) -> Verdict:
        if score >= self.yes_from:
            return "yes"
        return "no" if score < self.no_below else "uncertain"


class Training(Record):
    """What a detector was trained on. Hashes only: a file name can give away where a species lives."""

    recipe: Name
    seed: int
    created: AwareDatetime
    listenpost_version: Name
    labels_hash: Id
    recordings: tuple[Id, ...]
    groups: tuple[Id, ...]
    batch: Id | None = None
    settings: dict[Name, float | tuple[float, ...]] = Field(default_factory=dict)
    # What a search among those settings chose.
    chosen: dict[Name, float] = Field(default_factory=dict)
    # The hash of the pretrained weights. None if training started from random ones.
    weights: Sha256 | None = None


class Card(Record):
    version: int = CARD_VERSION
    front_end: FrontEnd
    targets: Annotated[tuple[Target, ...], Field(min_length=1, max_length=MAX_TARGETS)]
    training: Training
    is_verifier: bool = False
    # On a detector's card, the id of the verifier that was trained with it.
    verifier: Id | None = None
    # On a verifier's, how far a frame's logit is raised towards that of a higher neighbour.
    context_weight: Score = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.target_names)) < len(self.targets):
            raise ValueError("two targets have the same name")
        return self

    @property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets]


def parse_card(text: str) -> Card:
    try:
        fields = json.loads(text)
        too_new = fields["version"] > CARD_VERSION or fields["front_end"]["version"] not in FRONT_ENDS
    except ValueError, TypeError, KeyError, RecursionError:
        raise ListenpostError("its card is damaged") from None
    if too_new:
        raise ListenpostError("it was made by a newer Listenpost; upgrade to run it")
    try:
        return Card.model_validate(fields)
    except ValidationError as error:
        raise ListenpostError(f"its card is not valid ({explain(error)})") from None
