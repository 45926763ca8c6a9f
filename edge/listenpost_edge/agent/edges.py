"""The ends of recordings, and the frames that lie across the join of two."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from pydantic import Field

from listenpost_proto import spans
from listenpost_proto.base import Record, derive_id
from listenpost_proto.card import Card
from listenpost_proto.records import Recording, Report

from ..pipeline.clips import Source
from ..pipeline.detections import frame_span
from ..pipeline.detector import Detector
from ..pipeline.frontend import Samples
from ..pipeline.scorer import score_blocks
from ..pipeline.speech import MARGIN_S
from .cutting import Heard
from .reporting import continuing, frames_starting_within, make_report
from .tape import Tape

Side = Literal["head", "tail"]

GAPLESS_S = 0.05
_DAY_FOLDER = re.compile(r"(19|20)\d\d-?\d\d-?\d\d.*")


class _Recorded(Protocol):
    @property
    def recorder(self) -> str | None: ...

    @property
    def sample_rate(self) -> int: ...

    @property
    def channels(self) -> int: ...


class Edge(Record):
    """One end of a recording: its audio, and for each channel a report with the detections that reach it."""

    reports: tuple[Report, ...]
    # The frames that fit inside the recording.
    frames: int
    first_sample: int
    dtype: str
    audio: bytes = Field(repr=False)

    @property
    def recording(self) -> Recording:
        return self.reports[0].recording

    @property
    def samples(self) -> Samples:
        return np.frombuffer(self.audio, self.dtype).reshape(-1, self.recording.channels)


def stream_place(recording: _Recorded, path: Path, clock: datetime) -> tuple[str, float]:
    """Whose audio it is, and when it starts on that recorder's clock, whose zone need not be known."""
    folder = path.parent.parent if _DAY_FOLDER.fullmatch(path.parent.name) else path.parent
    recorder = recording.recorder or ascii(str(folder))
    stream = derive_id(recorder, recording.sample_rate, recording.channels)
    return stream, clock.replace(tzinfo=UTC).timestamp()


def reaching(sides: Sequence[Side], reports: Iterable[Report], frames: int, card: Card) -> tuple[Report, ...]:
    """The reports with nothing but the detections that reach those ends."""
    hop, last_end = card.front_end.hop_s, frame_span(frames - 1, card)[1]
    before = 1.5 * hop if "head" in sides else -math.inf
    after = last_end - hop / 2 if "tail" in sides else math.inf
    trimmed = []
    for report in reports:
        kept = tuple(found for found in report.detections if found.start < before or found.end > after)
        trimmed.append(report.model_copy(update={"effort": (), "histograms": {}, "detections": kept}))
    return tuple(trimmed)


def edge_of(side: Side, reports: Sequence[Report], frames: int, card: Card, audio: Source) -> Edge:
    """`reports` are those of a whole recording, one for each channel."""
    if side == "head":
        start, end = 0.0, 3 * card.front_end.hop_s + MARGIN_S
    else:
        start, end = max(0, frame_span(frames - 1, card)[0] - MARGIN_S), reports[0].recording.duration_s
    first = max(0, math.floor(start * audio.sample_rate) - 1)
    samples = audio.read(first, math.ceil(end * audio.sample_rate))
    return Edge(
        reports=reaching([side], reports, frames, card),
        frames=frames,
        first_sample=first,
        dtype=samples.dtype.str,
        audio=samples.tobytes(),
    )


def frames_across(
    detector: Detector, tail: Edge, head: Edge, audit_pool: str | None
) -> Iterator[tuple[Report, Heard]]:
    """For each channel, a further report of the earlier recording's run."""
    if tail.dtype != head.dtype:
        return
    card, recording = detector.card, tail.recording
    rate, hop = recording.sample_rate, card.front_end.hop_s
    tape = Tape(rate, tail.first_sample)
    tape.add(tail.samples)
    tape.add(head.samples)
    # From the last frame inside the recording, whose score tells whether a detection carries on.
    begins = frame_span(tail.frames - 1, card)[0]
    samples = tape.read(round(begins * rate), tape.stop)
    count = frames_starting_within(recording.duration_s, card) - tail.frames
    unheard = (begins + 2 * hop, recording.duration_s)
    later = {report.channel: report for report in head.reports}
    for earlier in (report for report in tail.reports if report.channel in later):
        scores, heard = score_blocks(detector, rate, [samples[:, earlier.channel]])
        if not len(across := scores[1 : count + 1]):
            continue
        silences = spans.subtract([unheard], [(begins + start, begins + end) for start, end in heard])
        effort = [(round(a, 6), round(b, 6)) for a, b in spans.subtract([unheard], silences) if b - a > 1e-4]
        report = make_report(
            recording, earlier.channel, detector, audit_pool, across, effort, tail.frames, earlier.detections
        )
        following = later[earlier.channel]
        report = continuing(report, (*report.restated, *report.detections), following, following.detections)
        # What the server was told counts, should rounding have tipped the verdict of that frame.
        carried = {found.target for found in earlier.detections}
        before = np.array(
            [
                1.0 if target.name in carried else min(score, math.nextafter(target.yes_from, -1))
                for target, score in zip(card.targets, scores[0], strict=True)
            ]
        )
        after = scores[count + 1] if len(scores) > count + 1 else None
        yield report, Heard(across, tape, tail.frames, before, after)
