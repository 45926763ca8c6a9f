"""What a lead fills in, checked before anything is stored."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from listenpost_proto.base import Name
from listenpost_proto.card import MAX_TARGETS

from ..archives.stretches import MAX_SECONDS
from ..review.answers import Hertz
from ..review.media import PALETTES
from ..review.tables import ConsensusMethod, Way

MOST_TASKS = 100_000
LARGEST_PANEL = 50
LongText = Annotated[str, Field(max_length=6000, pattern=r"^[^\x00]*$")]
PanelSize = Annotated[int, Field(ge=1, le=LARGEST_PANEL)]
Percent = Annotated[float, Field(ge=0, le=100)]
Number = Annotated[int, Field(ge=1, lt=2**31)]
Hour = Annotated[int, Field(ge=0, le=24)]


class Form(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        """A browser sends a field that was left empty."""
        return {name: value for name, value in fields.items() if value != ""}


class Settings(Form):
    """What may change while a campaign runs."""

    name: Name
    instructions: LongText = ""
    box_holds: Literal["call", "part", "bout"] = "call"
    low_hz: Hertz | None = None
    high_hz: Hertz | None = None
    window_ms: Annotated[float, Field(gt=0)] | None = None
    palette: str = "magma"
    # None where the form had no such part, as for someone who works alone.
    panel_size: PanelSize | None = None
    stops_early: bool = False
    fixed_percent: Percent = 20
    second_pass_percent: Percent = 0
    check_percent: Percent = 5
    reference_id: Number | None = None
    consensus_method: ConsensusMethod = "majority"

    @field_validator("palette")
    @classmethod
    def _check_palette(cls, palette: str) -> str:
        if palette not in PALETTES:
            raise ValueError(f"choose one of {', '.join(PALETTES)}")
        return palette


class Source(Form):
    """Where tasks come from."""

    source: Literal["clips", "random", "chosen"]
    count: Annotated[int, Field(ge=1, le=MOST_TASKS)] = 500
    reason: Literal["uncertain", "best", "audit"] | None = None
    also_answered: bool = False
    archive: Number | None = None
    seconds: Annotated[float, Field(ge=0.05, le=MAX_SECONDS)] | None = None
    channel: Annotated[int, Field(ge=1, le=256)] = 1
    sites: list[Name] = Field(default=[], max_length=500)
    first_day: date | None = None
    last_day: date | None = None
    from_hour: Hour = 0
    to_hour: Hour = 24

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.source != "clips" and self.archive is None:
            raise ValueError("choose an archive")
        return self

    @property
    def hours(self) -> list[int]:
        """Empty for all day. From 22 to 4 runs through midnight."""
        return [(self.from_hour + step) % 24 for step in range((self.to_hour - self.from_hour) % 24)]


class NewCampaign(Settings, Source):
    targets: LongText = ""
    way: Way = "clip"
    in_time_order: bool = False

    @field_validator("targets")
    @classmethod
    def _check_targets(cls, text: str) -> str:
        if len(text.splitlines()) > MAX_TARGETS or any(len(line) > 200 for line in text.splitlines()):
            raise ValueError(f"give at most {MAX_TARGETS}, one a line, of at most 200 characters each")
        return text

    @property
    def target_names(self) -> list[str]:
        return list(dict.fromkeys(name for line in self.targets.splitlines() if (name := line.strip())))
