"""Counting one group's detections and effort by site, local day and hour."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Row, Select, select
from sqlalchemy.orm import Session

from listenpost_edge.search.sampling import SAMPLER_TARGET
from listenpost_proto import spans

from ..clock import DAY_S, HOUR_S, clock_seconds, clock_time
from ..tables import DetectionRow, Effort, RecordingRow, ReportRow, Run
from .tables import ANY_TARGET
from .verdicts import Opinions

_HOURS = np.dtype("<f4")


@dataclass
class _Count:
    total: float = 0
    best: float = 0
    hours: list[float] = field(default_factory=lambda: [0.0] * 24)

    def add(self, amount: float, hour: int | None) -> None:
        self.total += amount
        if hour is not None:
            self.hours[hour] += amount

    @property
    def packed(self) -> bytes:
        return np.array(self.hours, _HOURS).tobytes()


@dataclass(frozen=True)
class Counted:
    """Rows for the two tables of tallies, and for the detections whose verdict has changed."""

    detections: list[dict[str, Any]]
    effort: list[dict[str, Any]]
    verdicts: list[dict[str, str]]


def count_group(session: Session, group: str) -> Counted:
    """Only reads."""
    columns = Run.id, Run.recording_id, Run.channel, Run.detector_id
    place = RecordingRow.site_id, RecordingRow.day, RecordingRow.local_s, RecordingRow.start
    query = (
        select(*columns, *place, RecordingRow.duration_s)
        .join(RecordingRow)
        .where(RecordingRow.group_id == group, Run.is_current)
    )
    runs = {run.id: run for run in session.execute(query)}
    if not runs:
        return Counted([], [], [])
    detections, verdicts = _count_detections(session, group, runs)
    return Counted(detections, _count_effort(session, group, runs), verdicts)


def add_hours(session: Session, packed: Select[bytes]) -> NDArray[np.float64]:
    with session.connection().execute(packed) as result:
        # Straight from the driver: making a row object of each would take longer than the query.
        joined = b"".join([hours for (hours,) in result.cursor])  # type: ignore[attr-defined]
    return np.asarray(np.frombuffer(joined, _HOURS).reshape(-1, 24).sum(axis=0, dtype=np.float64))


def _count_detections(
    session: Session, group: str, runs: dict[str, Row[*tuple[Any, ...]]]
) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    counts: dict[tuple[Any, ...], _Count] = defaultdict(_Count)
    names = "id", "run_id", "target", "start", "end", "score", "judge", "verdict"
    rows = _of_runs(session, group, DetectionRow, names)
    lengths = {key: run.duration_s for key, run in runs.items()}
    overrunning = {row[0] for row in rows if row[4] > lengths.get(row[1], math.inf)}
    opinions, changed = Opinions(session, group, overrunning), []
    for key, run_id, target, start, end, score, *held in rows:
        if (run := runs.get(run_id)) is None:
            continue
        _, recording_id, channel, _, site_id, day, local_s, _, _ = run
        judge, verdict = opinions.on(key, recording_id, channel, target, (start, end))
        if [judge, verdict] != held:
            changed.append({"id": key, "judge": judge, "verdict": verdict})
        day, hour = (day, None) if local_s is None else _day_and_hour(int((local_s + start) // HOUR_S))
        count = counts[site_id, day, target, judge, verdict]
        count.add(1, hour)
        count.best = max(count.best, score)
    keys = "site_id", "day", "target", "judge", "verdict"
    tallies = [
        dict(
            zip(keys, key, strict=True), group_id=group, count=int(one.total), best=one.best, hours=one.packed
        )
        for key, one in counts.items()
    ]
    return tallies, changed


def _count_effort(
    session: Session, group: str, runs: dict[str, Row[*tuple[Any, ...]]]
) -> list[dict[str, Any]]:
    """The channels of a recording are heard at the same time, so they count once."""
    one_run_of = {run.detector_id: run.id for run in runs.values()}
    targets = {detector: _targets(session, run_id) for detector, run_id in one_run_of.items()}
    heard: dict[tuple[str, str], list[spans.Span]] = defaultdict(list)
    run_of = {}
    for run_id, start, end in _of_runs(session, group, Effort, ("run_id", "start", "end")):
        # A sampler listens for nothing.
        if (run := runs.get(run_id)) and SAMPLER_TARGET not in targets[run.detector_id]:
            for target in (ANY_TARGET, *targets[run.detector_id]):
                heard[run.recording_id, target].append((start, end))
                run_of[run.recording_id, target] = run
    counts: dict[tuple[Any, ...], _Count] = defaultdict(_Count)
    for key, intervals in heard.items():
        run = run_of[key]
        offset_s = None if run.local_s is None else round(run.local_s - clock_seconds(run.start))
        for day, hour, seconds in _by_hour(run, spans.union(intervals)):
            counts[run.site_id, day, key[1], run.detector_id, offset_s].add(seconds, hour)
    keys = "site_id", "day", "target", "detector_id", "offset_s"
    return [
        dict(zip(keys, key, strict=True), group_id=group, seconds=one.total, hours=one.packed)
        for key, one in counts.items()
    ]


def _of_runs(
    session: Session, group: str, table: type[DetectionRow | Effort], names: Sequence[str]
) -> Sequence[Row[*tuple[Any, ...]]]:
    query = select(*(getattr(table, name) for name in names)).select_from(RecordingRow).join(Run).join(table)
    return session.connection().execute(query.where(RecordingRow.group_id == group, Run.is_current)).all()


def _targets(session: Session, run_id: str) -> list[str]:
    """A report has a histogram for each target, also where the server does not have the detector."""
    return list(session.scalar(select(ReportRow.histograms).filter_by(run_id=run_id).limit(1)) or ())


def _by_hour(
    run: Row[*tuple[Any, ...]], intervals: list[spans.Span]
) -> Iterator[tuple[date | None, int | None, float]]:
    if run.local_s is None:
        yield run.day, None, spans.duration(intervals)
        return
    for start, end in intervals:
        for number in range(int((run.local_s + start) // HOUR_S), math.ceil((run.local_s + end) / HOUR_S)):
            begins = number * HOUR_S - run.local_s
            if (seconds := spans.overlap((start, end), (begins, begins + HOUR_S))) > 1e-4:
                yield *_day_and_hour(number), seconds


@lru_cache(maxsize=256)
def _day_and_hour(hours: int) -> tuple[date, int]:
    return clock_time(hours // 24 * DAY_S).date(), hours % 24
