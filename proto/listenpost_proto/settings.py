"""How devices behave. Settings travel inside a release, so they are signed like it."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from .base import Name, Record, Score
from .card import MAX_TARGETS

Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^[^\x00]*$")]


class DeviceSettings(Record):
    """The server builds its form from these titles. Clip budgets are for each target and recorder-day."""

    listen: Line = Field(default="", title="Microphone on (empty for always)")
    connect: Line = Field(default="", title="Link on (empty for always)")
    timezone: Line = Field(default="", title="Time zone, for windows by the clock")
    position: Line = Field(default="", title="Latitude and longitude, for the sun")
    uncertain_clips: int = Field(default=30, ge=0, le=1000, title="Uncertain clips a day")
    best_clips: int = Field(default=5, ge=0, le=1000, title="Best detections a day")
    audit_clips: int = Field(default=4, ge=0, le=200, title="Audit clips a day from each of 5 score ranges")
    withhold_speech: bool = Field(default=True, title="Withhold clips that hold human speech")
    kept_clips_mb: int = Field(default=500, ge=0, le=100_000, title="Other detections' clips kept (MB)")
    outbox_mb: int = Field(default=1000, ge=1, le=100_000, title="Outbox, past which clips are given up (MB)")
    monthly_cap_mb: float = Field(default=0, ge=0, le=100_000, title="Traffic a month (MB; 0 for no cap)")
    day_closes_after_s: float = Field(
        default=600, ge=0, le=86400, title="Wait for more recordings of a past day (seconds)"
    )
    heartbeat_s: float = Field(default=300, ge=1, le=86400, title="Time between heartbeats (seconds)")
    # By target, in place of the card's `no_below` and `yes_from`. They belong to one detector's scores.
    thresholds: dict[Name, tuple[Score, Score]] = Field(default_factory=dict, max_length=MAX_TARGETS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for target, (no_below, yes_from) in self.thresholds.items():
            if no_below > yes_from:
                raise ValueError(f"for {target}, the threshold for no lies above the threshold for yes")
        return self
