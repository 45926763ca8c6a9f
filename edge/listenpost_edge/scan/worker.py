"""What is done with one file, in whichever process or machine it is sent to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from listenpost_proto.base import Record, derive_id
from listenpost_proto.errors import UnreadableError
from listenpost_proto.records import Detection
from listenpost_proto.spans import Span

from ..pipeline.detections import merge_frames
from ..pipeline.detector import Detector, Scores
from ..pipeline.frontend import Samples
from ..pipeline.listening import chosen_channels, score_channels
from ..pipeline.verification import VerifiedDetector, second_opinions
from ..recorders.audio import Audio, EmptyError, open_audio
from ..recorders.deployments import FieldNotes
from ..recorders.describe import Description, describe
from ..recorders.signature import file_signature
from .copies import Sketch

# Raise this when the same file and detector would give another result, so that old ones are not reused.
_RESULT_VERSION = 1
# Four times the usual: a few more megabytes for less time between blocks.
_BLOCK_SAMPLES = 2**21


@dataclass(frozen=True)
class Settings:
    """`channel` counts from 0; None is all of them."""

    model: bytes = field(repr=False)
    channel: int | None
    keep_scores: bool
    notes: FieldNotes
    verifier: bytes | None = field(repr=False)

    @property
    def detector(self) -> Detector:
        return _open_detector(self.model, self.verifier)


class Run(Record):
    """`uncertain` counts frames, by target."""

    channel: int
    effort: tuple[Span, ...]
    detections: tuple[Detection, ...]
    uncertain: tuple[int, ...]


class Result(Record):
    """`note` says why the status is not ok."""

    status: Literal["ok", "recovered", "empty", "unreadable"]
    note: str | None = None
    sample_rate: int | None = None
    duration_s: float = 0
    runs: tuple[Run, ...] = ()


class Described(Record):
    description: Description


@dataclass(frozen=True)
class Task:
    """`known_version` is that of the result which an earlier scan left, if any."""

    number: int
    path: Path
    size: int
    known_version: str | None


@dataclass(frozen=True)
class Outcome:
    """Records as JSON, ready for the journal. No `result` means that the earlier one still holds."""

    described: str
    result: str | None = None
    version: str | None = None
    # Doubles shaped (runs, frames, targets).
    scores: bytes | None = None
    length: int = 0
    opening: str | None = None
    digest: str | None = None


def examine(settings: Settings, task: Task) -> Outcome:
    # Described every time, so that a new zone or deployment table needs no new scores.
    described = Described(description=describe(task.path, settings.notes)).model_dump_json()
    try:
        with open_audio(task.path) as audio:
            version = _version(settings, task.path, audio)
            if version == task.known_version:
                return Outcome(described)
            sketch = Sketch(audio)
            result, scores = _listen(settings, audio, sketch)
    except UnreadableError as error:
        result = Result(status="empty" if isinstance(error, EmptyError) else "unreadable", note=str(error))
        return Outcome(described, result.model_dump_json())
    kept = np.stack(scores).tobytes() if settings.keep_scores else None
    return Outcome(described, result.model_dump_json(), version, kept, *sketch.finish())


def failed(cause: str) -> Outcome:
    """For a file on which the worker itself failed. Not described: that may be what it failed in."""
    described = Described(description=Description()).model_dump_json()
    return Outcome(described, Result(status="unreadable", note=cause).model_dump_json())


@lru_cache(maxsize=2)
def _open_detector(model: bytes, verifier: bytes | None) -> Detector:
    # Once it has freed a piece this large, glibc stops handing each block's memory back to the system
    # only to fault it in again, which took a twentieth of a scan's time.
    np.empty(2**24, np.uint8)
    return VerifiedDetector(model, verifier) if verifier else Detector(model)


def _version(settings: Settings, path: Path, audio: Audio) -> str:
    """Changes with all that the scores depend on."""
    of_file = file_signature(path), audio.sample_rate
    of_scan = settings.detector.id, bool(settings.verifier), str(settings.channel)
    return derive_id(_RESULT_VERSION, *of_scan, *of_file)


def _listen(settings: Settings, audio: Audio, sketch: Sketch) -> tuple[Result, list[Scores]]:
    def blocks() -> Iterator[Samples]:
        for block in audio.blocks(_BLOCK_SAMPLES // audio.channels):
            sketch.add(block)
            yield block

    channels = chosen_channels(audio.channels, settings.channel)
    scored = score_channels(settings.detector, audio.sample_rate, blocks(), channels)
    if isinstance(detector := settings.detector, VerifiedDetector):
        for one in scored:
            one.scores[:] = second_opinions(one.scores, detector.verifier)
    card, duration_s = settings.detector.card, audio.length / audio.sample_rate
    no_below, yes_from = np.array([(target.no_below, target.yes_from) for target in card.targets]).T
    runs = [
        Run(
            channel=one.channel,
            effort=tuple(one.effort),
            detections=tuple(merge_frames(one.scores, card, duration_s)),
            uncertain=((one.scores >= no_below) & (one.scores < yes_from)).sum(axis=0).tolist(),
        )
        for one in scored
    ]
    result = Result(
        status="recovered" if audio.recovery else "ok",
        note=audio.recovery,
        sample_rate=audio.sample_rate,
        duration_s=duration_s,
        runs=tuple(runs),
    )
    return result, [one.scores for one in scored]
