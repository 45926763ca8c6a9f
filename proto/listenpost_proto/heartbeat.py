"""A device's word on its state, and the server's reply. Neither is stored for resending."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from .base import Count, Id, Name, Record, Score, Seconds, Text
from .card import MAX_TARGETS
from .joining import Address
from .release import Handover, SignedRelease

MOST_FAILURES = 8
_LOW_DISK_BYTES = 200 * 10**6
_MUCH_CLIPPING = 0.01
_WRONG_CLOCK_S = 60
_LOW_BATTERY_V = 3.6
_LONG_WAIT_S = 2 * 86400


class _Lean(Record):
    """Leaves out fields that have their default, since a metered link pays for each heartbeat."""

    @model_serializer(mode="wrap")
    def _dump(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        return {name: value for name, value in dump(self).items() if value != fields[name].default}


class Health(_Lean):
    """Each field with a description is also a gauge of that name, on the agent and on the server."""

    # Why the device is not listening, if that is not by plan.
    fault: Text | None = None
    # The recorder that the levels, battery and temperature are of: that of the last recording.
    recorder: Name | None = None
    # Whether the microphone is off by plan; and whether it should be on, and cannot be had.
    off_schedule: bool = False
    microphone_missing: bool = False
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

    @property
    def is_disk_low(self) -> bool:
        return self.disk_free_bytes is not None and self.disk_free_bytes < _LOW_DISK_BYTES

    @property
    def is_clock_wrong(self) -> bool:
        return abs(self.clock_offset_seconds or 0) > _WRONG_CLOCK_S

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
    if health.is_disk_low:
        free_mb = (health.disk_free_bytes or 0) // 10**6
        yield Trouble(f"Only {free_mb} MB of the disk is free", "Make room on it.")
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
    if health.is_clock_wrong and (offset := health.clock_offset_seconds):
        yield Trouble(
            f"The device's clock is {abs(offset):,.0f} s {'ahead' if offset > 0 else 'behind'}",
            "Live times are corrected by the server's. Turn on NTP, or fit a clock with a battery.",
        )


class Overlap(Record):
    """One target's detections by two detectors in the same audio."""

    running: Count = 0
    candidate: Count = 0
    # Of the running detector's, those that the candidate also found; and the candidate's that are new.
    kept: Count = 0
    new: Count = 0
    # The time that each one's cover. A detector that says yes to everything has few, but long ones.
    running_s: Count = 0
    candidate_s: Count = 0

    def __add__(self, other: Overlap) -> Overlap:
        return Overlap(**{name: count + getattr(other, name) for name, count in self})


class TrialFigures(Record):
    """Totals since the trial began, so that a lost heartbeat loses nothing."""

    id: Id
    seconds: Seconds = 0
    # The candidate's processor time for each second of audio.
    load: float = Field(default=0, ge=0)
    targets: dict[Name, Overlap] = Field(default_factory=dict, max_length=2 * MAX_TARGETS)


class Updates(_Lean):
    """Where a device stands with its releases."""

    # The id and `made` of the running manifest, and the highest serial seen.
    running: Id | None = None
    made: Count = 0
    serial: Count = 0
    # The manifest whose files are being pulled, and the share of them that is here.
    fetching: Id | None = None
    fetched: Score = 0
    # The signing key that it trusts.
    key: Id | None = None
    # The detectors whose files it has.
    held: Annotated[tuple[Id, ...], Field(max_length=3)] = ()
    # The detectors that it gave up, each with the `attempt` at the time; and why it gave up the last.
    failed: dict[Id, Count] = Field(default_factory=dict, max_length=MOST_FAILURES)
    failure: Text | None = None
    # The highest sample rate that its audio has, where that is known.
    sample_rate: Count | None = None
    trial: TrialFigures | None = None


class Pause(Record):
    """The next time without a link by plan, in seconds from the heartbeat."""

    begins_s: Seconds
    ends_s: Seconds
    cause: Literal["window", "cap"]


class Heartbeat(_Lean):
    agent_version: Name
    # What the agent can run, so that it is sent no release that it cannot.
    card_version: int
    front_ends: Annotated[tuple[Name, ...], Field(max_length=50)]
    # The sequence of the running release; 0 for none.
    release: int = Field(ge=0, lt=2**31)
    refusal: Text | None = None
    updates: Updates = Field(default_factory=Updates)
    outbox_messages: Count = 0
    health: Health = Field(default_factory=Health)
    every_s: Seconds = 300
    pause: Pause | None = None
    # Options of `edge run` that take the place of the release's settings.
    own_options: Annotated[tuple[Name, ...], Field(max_length=10)] = ()
    # How often the agent has started, and a random number for this start. Clones give themselves away by it.
    start: tuple[Count, Count] | None = None
    # A reading of the device's steady clock, which the reply echoes.
    sent: float | None = None


class Reply(Record):
    """Also sent unasked, when there is news."""

    release: SignedRelease | None = None
    # From the key that the device trusts to the one in use.
    handovers: tuple[Handover, ...] = ()
    # Where else to look for the broker; and whether the study is there already, and no longer here.
    next_address: Address | None = None
    has_moved: bool = False
    # Detections whose clips the server wants.
    wanted_clips: tuple[Id, ...] = ()
    # The heartbeat's `sent`, and the server's Unix time on answering it.
    times: tuple[float, float] | None = None
    # After a restore: each earlier era, and the time up to which the server has what it receipted then.
    held: tuple[tuple[float, float], ...] = ()
