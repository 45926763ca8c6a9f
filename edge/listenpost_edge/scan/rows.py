"""The rows of a scan's tables. Offsets are seconds from the recording's start, and channels count from 1."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from listenpost_proto.card import Card
from listenpost_proto.spans import duration

from ..pipeline.detections import frame_span
from .clips import clip_path
from .journal import Scanned


class DetectionRow(NamedTuple):
    """`clock_time` is the start on the recorder's clock, which is often known when the zone is not."""

    file: Path
    start: float
    end: float
    low_hz: float
    high_hz: float
    label: str
    score: float
    channel: int
    start_time: datetime | None
    end_time: datetime | None
    clock_time: datetime | None
    site: str | None
    recorder: str | None
    clip: str | None


class EffortRow(NamedTuple):
    file: Path
    start: float
    end: float
    channel: int
    start_time: datetime | None
    end_time: datetime | None
    clock_time: datetime | None
    site: str | None
    recorder: str | None


class FileRow(NamedTuple):
    """A copy has no effort or detections of its own."""

    file: Path
    status: str
    note: str | None
    copy_of: Path | None
    duration_s: float
    effort_s: float
    detections: int
    uncertain_frames: int
    start_time: datetime | None
    start_source: str | None
    clock_time: datetime | None
    site: str | None
    recorder: str | None
    latitude: float | None
    longitude: float | None
    warnings: str


SCORE_COLUMNS = ("file", "start", "end", "label", "score", "verdict", "channel")


def detection_rows(scanned: Scanned, card: Card, with_clips: bool) -> list[DetectionRow]:
    band = card.front_end.low_hz, card.front_end.high_hz
    rows = [
        DetectionRow(
            *(scanned.path, found.start, round(found.end, 6), *band, found.target, found.score),
            run.channel + 1,
            *_when_and_where(scanned, found.start, found.end),
            clip_path(scanned.stem, run.channel, found) if with_clips else None,
        )
        for run in scanned.result.runs
        for found in run.detections
    ]
    return sorted(rows, key=lambda row: row.start)


def effort_rows(scanned: Scanned) -> list[EffortRow]:
    return [
        EffortRow(scanned.path, start, end, run.channel + 1, *_when_and_where(scanned, start, end))
        for run in scanned.result.runs
        for start, end in run.effort
    ]


def file_row(scanned: Scanned) -> FileRow:
    result, about = scanned.result, scanned.description
    runs = () if scanned.copy_of else result.runs
    latitude, longitude = about.position or (None, None)
    return FileRow(
        file=scanned.path,
        status="copy" if scanned.copy_of else result.status,
        note=result.note,
        copy_of=scanned.copy_of,
        duration_s=round(result.duration_s, 6),
        effort_s=round(duration(span for run in runs for span in run.effort), 6),
        detections=sum(len(run.detections) for run in runs),
        uncertain_frames=sum(sum(run.uncertain) for run in runs),
        start_time=about.start,
        start_source=about.start_source,
        clock_time=about.clock,
        site=about.site,
        recorder=about.recorder_id,
        latitude=latitude,
        longitude=longitude,
        warnings="; ".join(about.warnings),
    )


def score_rows(scanned: Scanned, card: Card) -> Iterator[tuple[float, float, str, float, str, int]]:
    """Every frame, less the `file` column. One of digital silence scores 0, and has no verdict."""
    runs = scanned.result.runs
    if not scanned.scores:
        return
    for run, scores in zip(
        runs, np.frombuffer(scanned.scores).reshape(len(runs), -1, len(card.targets)), strict=True
    ):
        for index, frame in enumerate(scores):
            start, end = frame_span(index, card)
            for target, score in zip(card.targets, frame.tolist(), strict=True):
                value, verdict = (0.0, "") if math.isnan(score) else (score, target.verdict(score))
                yield start, end, target.name, value, verdict, run.channel + 1


def _when_and_where(
    scanned: Scanned, start: float, end: float
) -> tuple[datetime | None, datetime | None, datetime | None, str | None, str | None]:
    about = scanned.description
    return (
        about.start and about.start + timedelta(seconds=start),
        about.start and about.start + timedelta(seconds=end),
        about.clock and about.clock + timedelta(seconds=start),
        about.site,
        about.recorder_id,
    )
