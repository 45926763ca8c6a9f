"""A device's word on its state, and the server's reply. Neither is stored for resending."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from pydantic import Field

from .base import Count, Id, Name, Record, Text
from .release import SignedRelease

_LOW_DISK_BYTES = 200 * 10**6
_MUCH_CLIPPING = 0.01
_WRONG_CLOCK_S = 60
_LOW_BATTERY_V = 3.6
_LONG_WAIT_S = 2 * 86400


class Health(Record):
    """Each field with a description is also a gauge of that name, on the agent and on the server."""

    # Why the device is not listening, if that is not by plan.
    fault: Text | None = None
    # The recorder that the levels, battery and temperature are of: that of the last recording.
    recorder: Name | None = None
    since_audio_seconds: Count | None = Field(default=None, description="Time since the last audio")
    level_dbfs: float | None = Field(default=None, description="Level of the last audio")
    clipped_ratio: float | None = Field(default=None, description="Share of its samples at full scale")
    microphone_dead: bool = Field(default=False, description="1 if the last audio was silent")
    microphone_stuck: bool = Field(default=False, description="1 if the last audio repeated itself")
    battery_volts: float | None = Field(default=None, description="The recorder's battery")
    temperature_celsius: float | None = Field(default=None, description="The recorder's temperature")
    backlog_recordings: Count = Field(default=0, description="Recordings seen and not yet scored")
    outbox_bytes: Count = Field(default=0, description="Size of the messages waiting for a receipt")
    outbox_oldest_seconds: Count = Field(default=0, description="Age of the oldest waiting message")
    dropped_clips: Count = Field(default=0, description="Clips given up for lack of room, ever")
    disk_free_bytes: Count | None = Field(default=None, description="Room on the device's disk")
    clock_offset_seconds: float | None = Field(default=None, description="Its clock less the server's")
    traffic_bytes: Count = Field(default=0, description="Traffic this month, as counted for the cap")
    capped: bool = Field(default=False, description="1 while the monthly cap holds reports back")
    dropping: bool = Field(default=False, description="1 if clips were given up in the last day")

    def gauges(self) -> Iterator[tuple[str, str, float]]:
        """The name, meaning and value of each figure that is known."""
        yield "fault", "1 while a fault keeps the device from listening", self.fault is not None
        for name, field in Health.model_fields.items():
            if field.description and (value := getattr(self, name)) is not None:
                yield name, field.description, value


class Trouble(NamedTuple):
    what: str
    advice: str


def troubles(health: Health) -> Iterator[Trouble]:
    """What is wrong, for `edge check` and the Devices page alike."""
    of = f" of {health.recorder}" if health.recorder else ""
    if health.fault:
        yield Trouble("Not listening", health.fault)
    if health.microphone_dead:
        yield Trouble(f"The microphone{of} is silent", "Check its cable and gain, and look for water.")
    if health.microphone_stuck:
        yield Trouble(f"The microphone{of} repeats the same samples", "Unplug it and plug it in again.")
    if (health.clipped_ratio or 0) > _MUCH_CLIPPING:
        yield Trouble(f"{health.clipped_ratio:.0%} of the audio{of} is clipped", "Lower the gain.")
    if health.battery_volts is not None and health.battery_volts <= _LOW_BATTERY_V:
        yield Trouble(f"The battery{of} is down to {health.battery_volts:g} V", "Change it.")
    if health.disk_free_bytes is not None and health.disk_free_bytes < _LOW_DISK_BYTES:
        yield Trouble(f"Only {health.disk_free_bytes // 10**6} MB of the disk is free", "Make room on it.")
    if health.dropping:
        yield Trouble(
            f"{health.dropped_clips:,} clips were given up for lack of room",
            "No detection was. Restore the link, free the disk, or raise the outbox's size or the cap.",
        )
    if health.capped:
        yield Trouble("The monthly cap is holding reports back", "They follow as it allows; or raise it.")
    elif health.outbox_oldest_seconds > _LONG_WAIT_S:
        days = health.outbox_oldest_seconds // 86400
        yield Trouble(f"Messages have waited for {days} days", "Check the link and the monthly cap.")
    if abs(offset := health.clock_offset_seconds or 0) > _WRONG_CLOCK_S:
        yield Trouble(
            f"The device's clock is {abs(offset):,.0f} s {'ahead' if offset > 0 else 'behind'}",
            "Live times are corrected by the server's. Turn on NTP, or fit a clock with a battery.",
        )


class Heartbeat(Record):
    agent_version: Name
    # What the agent can run, so that it is sent no release that it cannot.
    card_version: int
    front_ends: Annotated[tuple[Name, ...], Field(max_length=50)]
    # The sequence of the running release; 0 for none.
    release: int = Field(ge=0, lt=2**31)
    refusal: Text | None = None
    outbox_messages: Count = 0
    health: Health = Field(default_factory=Health)
    # A reading of the device's steady clock, which the reply echoes.
    sent: float | None = None


class Reply(Record):
    """Also sent unasked, when there is news."""

    release: SignedRelease | None = None
    # Detections whose clips the server wants.
    wanted_clips: tuple[Id, ...] = ()
    # The heartbeat's `sent`, and the server's Unix time on answering it.
    times: tuple[float, float] | None = None
