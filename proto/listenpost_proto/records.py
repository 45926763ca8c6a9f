"""What is said about audio: recordings, detections, reports and clips.

Ids derive from content, so the same card seen twice, by any route, counts once.
"""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Literal, Protocol, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from .base import Channel, Count, Id, Name, Record, Score, Seconds, Text, derive_id, microseconds
from .card import FrontEnd

HISTOGRAM_BINS = 100
# Edges of the audit's score strata, as histogram bins.
AUDIT_STRATA = (0, 5, 20, 50, 80, 100)


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("a span must end after it starts")
    return span


TimeSpan = Annotated[tuple[Seconds, Seconds], AfterValidator(_ordered)]
Histogram = Annotated[tuple[Count, ...], Field(min_length=HISTOGRAM_BINS, max_length=HISTOGRAM_BINS)]
ClipReason = Literal["uncertain", "best", "audit", "requested"]


class Recording(Record):
    """One file, or up to an unbroken hour of live audio."""

    id: Id
    # Hashes of ever longer beginnings, by which a cut-off copy is matched to the whole one.
    marks: Annotated[tuple[Id, ...], Field(max_length=40)] = ()
    name: Text = ""
    recorder: Name | None = None
    recorder_type: Name | None = None
    start: AwareDatetime | None = None
    # The date on the recorder's own clock, often known when the time zone is not.
    day: date | None = None
    site: Name | None = None
    duration_s: Seconds
    sample_rate: int = Field(gt=0, le=10_000_000)
    channels: int = Field(default=1, ge=1, le=256)
    # Live audio, until it is sent: the stretch of the device's clock by which `start` is to be corrected.
    clock: Count | None = None

    @property
    def group(self) -> str:
        """What must stay on one side of any split: the recorder-day, else the recording."""
        return derive_id("day", self.recorder or "", self.day.isoformat()) if self.day else self.id


class _Marked(Protocol):
    @property
    def marks(self) -> Sequence[str]: ...

    @property
    def duration_s(self) -> float: ...


def is_cut_off_copy(part: _Marked, whole: _Marked) -> bool:
    """Whether one recording is the beginning of the other."""
    marks = list(part.marks)
    return part.duration_s < whole.duration_s and bool(marks) and list(whole.marks[: len(marks)]) == marks


class Detection(Record):
    """Overlapping frames with the verdict yes, merged; the score is their highest."""

    target: Name
    start: Seconds
    end: Seconds
    score: Score
    # Its clip held human speech, and so does not leave the device.
    withheld: bool = False

    def joined(self, other: Detection) -> Detection:
        """This detection, with what a later part or statement of it adds."""
        return self.model_copy(
            update={
                "end": max(self.end, other.end),
                "score": max(self.score, other.score),
                "withheld": self.withheld or other.withheld,
            }
        )


class _OfRun(Record):
    recording: Recording
    channel: Channel = 0
    detector: Id
    # Runs that one audit sample is drawn from share a pool. None: outside every audit.
    audit_pool: Id | None = None

    @property
    def run_id(self) -> str:
        return derive_id("run", self.recording.id, self.channel, self.detector)

    def detection_id(self, target: str, start: float) -> str:
        return derive_id("detection", self.run_id, target, microseconds(start))


class Report(_OfRun):
    """What a run found from one frame on. A file needs one report; live audio sends several.

    Frames across the join with the next recording belong to this one, and reach past its end.
    """

    first_frame: Count = 0
    effort: tuple[TimeSpan, ...]
    histograms: dict[Name, Histogram]
    detections: tuple[Detection, ...]
    # Detections of the run's earlier reports that have since grown, or turned out to hold speech.
    restated: tuple[Detection, ...] = ()
    # By target: the next recording's first detection, where it is only the rest of this report's last.
    continued: dict[Name, Id] = Field(default_factory=dict)
    # Where a live microphone gave nothing but zeros.
    silences: tuple[TimeSpan, ...] = ()

    @property
    def id(self) -> str:
        return derive_id("report", self.run_id, self.first_frame)


class Clip(_OfRun):
    """A frame's audio with context on both sides, and why it was taken. Times are in the recording."""

    reason: ClipReason
    target: Name
    score: Score
    frame: TimeSpan
    span: TimeSpan
    front_end: FrontEnd
    detection: Id | None = None
    gain: float = Field(default=1.0, gt=0)
    # FLAC, or None where the device withheld the audio.
    audio: bytes | None = Field(repr=False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reason == "audit" and self.audit_pool is None:
            raise ValueError("an audit clip must name its pool")
        return self

    @property
    def id(self) -> str:
        purpose = self.audit_pool if self.reason == "audit" else None
        return derive_id("clip", self.run_id, self.target, microseconds(self.frame[0]), purpose or "")


class ClipGone(Record):
    """The answer to a request for a clip that the device no longer holds."""

    detection: Id


class Problem(Record):
    """A recording that a device could not use, and why."""

    name: Text
    cause: Text


class Gap(Record):
    """Time in which a live device did not listen. Its effort and its gaps add up to the time elapsed."""

    id: Id
    start: AwareDatetime
    end: AwareDatetime
    cause: Name
    # Until it is sent: the stretches of the device's clock by which `start` and `end` are to be corrected.
    clocks: tuple[Count, Count] | None = None


class Tally(Record):
    """A target's detections on one recorder-day. With no day, on all the days that are not listed."""

    recorder: Name | None
    day: date | None
    target: Name
    detections: Count
    best: Score


class Summary(Record):
    """The detections that a device's monthly cap is holding back. Each summary replaces the last."""

    tallies: Annotated[tuple[Tally, ...], Field(max_length=1000)]


def score_bin(score: float) -> int:
    return min(int(score * HISTOGRAM_BINS), HISTOGRAM_BINS - 1)


def audit_stratum(score: float) -> int:
    return sum(score_bin(score) >= edge for edge in AUDIT_STRATA[1:-1])
