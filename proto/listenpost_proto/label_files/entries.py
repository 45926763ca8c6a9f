"""What a label file says, in the same terms whichever program wrote it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from ..base import Verdict
from ..labels import Label

# label: a person's verdict. weak: a person heard the target somewhere in the span.
# superseded: a label that was corrected. detection: a program's guess. reviewed: a reviewed span.
Kind = Literal["label", "weak", "superseded", "detection", "reviewed"]

# The end of a span that takes in all of its recording.
WHOLE = math.inf


class Entry(NamedTuple):
    """One row. Times are seconds within `file`, and channels count from 0.

    A label with no target marks a sound that nobody named; a reviewed span with none is for every target.
    """

    file: str
    start: float = 0.0
    end: float = WHOLE
    low_hz: float | None = None
    high_hz: float | None = None
    target: str = ""
    kind: Kind = "label"
    verdict: Verdict = "yes"
    share: float | None = None
    score: float | None = None
    channel: int = 0
    annotator: str = ""
    campaign: str = ""
    origin: str = ""
    labelled_at: datetime | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    note: str = ""
    # Whether the row implies that its author went through all of `file`.
    exhaustive: bool = True
    # `file` is only a segment that was cut from some recording, which `start_time` finds.
    by_time: bool = False
    # The filled cells of columns that mean nothing to us, by heading.
    extras: tuple[tuple[str, str], ...] = ()

    def label(self) -> Label:
        return Label(
            target=self.target,
            start=self.start,
            end=self.end,
            verdict=self.verdict,
            channel=self.channel,
            low_hz=self.low_hz,
            high_hz=self.high_hz,
            share=self.share,
        )


@dataclass(frozen=True)
class Hints:
    """What the user knows and the file may not say."""

    label_column: str = ""
    # For rows that have none.
    label: str = ""
    recording: str = ""


@dataclass(frozen=True)
class LabelFile:
    """`problems` name the rows, or the whole file, that could not be read. No `format`: not a label file."""

    name: str
    format: str
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    label_column: str = ""
    # The headings that could be the label column instead.
    other_columns: Sequence[str] = ()
    # Where the rows name no recording: the one that the file's own name suggests.
    recording: str = ""
    # Where it lies, which may tell recordings of one name apart.
    folder: str = ""

    @property
    def says_no_calls(self) -> bool:
        """Someone saved it for a recording, with nothing in it."""
        return bool(self.recording) and not (
            self.entries or self.problems or self.format.startswith("birdnet")
        )


class Facts(NamedTuple):
    """What some formats need to know of a recording."""

    start: datetime | None
    duration_s: float
    sample_rate: int


@dataclass(frozen=True)
class Layout:
    """What a writer must know before its first row: the optional fields and extras in use, and the audio."""

    fields: Sequence[str] = ()
    extras: Sequence[str] = ()
    recordings: Mapping[str, Facts] = field(default_factory=dict)

    def band(self, entry: Entry) -> tuple[float, float]:
        """For formats that must give one. 0 to 0, for audio that is not at hand, is read as none."""
        if entry.high_hz is not None:
            return entry.low_hz or 0.0, entry.high_hz
        facts = self.recordings.get(entry.file)
        low = entry.low_hz or 0.0
        return (low, max(low, facts.sample_rate / 2)) if facts else (0.0, 0.0)
