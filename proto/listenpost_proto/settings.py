"""How devices behave. Settings travel inside a release, so they are signed like it."""

from pydantic import Field

from .base import Record


class DeviceSettings(Record):
    """The server builds its form from these titles. Clip budgets are for each target and recorder-day."""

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
