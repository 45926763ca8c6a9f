"""What is done with one file, in whichever process or machine it is sent to."""

import hashlib
import os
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
from ..pipeline.scorer import Scorer
from ..recorders.audio import Audio, EmptyError, open_audio
from ..recorders.deployments import FieldNotes
from ..recorders.describe import Description, describe
from .copies import Sketch

# Raise this when the same file and detector would give another result, so that old ones are not reused.
_RESULT_VERSION = 1
_END_BYTES = 4096
# Twice the usual: a few more megabytes for a twentieth less time.
_BLOCK_SAMPLES = 2**20


@dataclass(frozen=True)
class Settings:
    """`channel` counts from 0; None is all of them."""

    model: bytes = field(repr=False)
    channel: int | None
    keep_scores: bool
    notes: FieldNotes

    @property
    def detector(self) -> Detector:
        return _open_detector(self.model)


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
def _open_detector(model: bytes) -> Detector:
    # Once it has freed a piece this large, glibc stops handing each block's memory back to the system
    # only to fault it in again, which took a twentieth of a scan's time.
    np.empty(2**23, np.uint8)
    return Detector(model)


def _version(settings: Settings, path: Path, audio: Audio) -> str:
    """Changes with all that the scores depend on.

    Size and time are not enough: recorders on one schedule write the same names at the same moments.
    """
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        ends = hashlib.sha256(file.read(_END_BYTES))
        file.seek(max(0, status.st_size - _END_BYTES))
        ends.update(file.read(_END_BYTES))
    of_file = status.st_size, status.st_mtime_ns, ends.hexdigest(), audio.sample_rate
    return derive_id(_RESULT_VERSION, settings.detector.id, str(settings.channel), *of_file)


def _listen(settings: Settings, audio: Audio, sketch: Sketch) -> tuple[Result, list[Scores]]:
    if settings.channel is not None and settings.channel >= audio.channels:
        raise UnreadableError(f"it has no channel {settings.channel + 1}, only {audio.channels}")
    channels = range(audio.channels) if settings.channel is None else [settings.channel]
    scorers = {channel: Scorer(settings.detector, audio.sample_rate) for channel in channels}
    parts: dict[int, list[Scores]] = {channel: [] for channel in channels}
    for block in audio.blocks(_BLOCK_SAMPLES // audio.channels):
        sketch.add(block)
        for channel, scorer in scorers.items():
            parts[channel].append(scorer.feed(block[:, channel]))
    scores = [np.concatenate([*parts.pop(channel), scorer.finish()]) for channel, scorer in scorers.items()]

    card, duration_s = settings.detector.card, audio.length / audio.sample_rate
    no_below, yes_from = np.array([(target.no_below, target.yes_from) for target in card.targets]).T
    runs = [
        Run(
            channel=channel,
            effort=tuple(scorer.effort),
            detections=tuple(merge_frames(values, card, duration_s)),
            uncertain=((values >= no_below) & (values < yes_from)).sum(axis=0).tolist(),
        )
        for (channel, scorer), values in zip(scorers.items(), scores, strict=True)
    ]
    result = Result(
        status="recovered" if audio.recovery else "ok",
        note=audio.recovery,
        sample_rate=audio.sample_rate,
        duration_s=duration_s,
        runs=tuple(runs),
    )
    return result, scores
