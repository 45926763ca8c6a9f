"""Stretches of an archive, drawn at random or chosen, and cut as clips. No detector is needed."""

import math
import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import accumulate, islice
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from listenpost_edge.scan.pools import Failure, open_pool
from listenpost_proto.base import derive_id, microseconds
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

from ..database.base import insert_new
from ..database.portions import portions
from ..fleet.releases import speech_filter_file
from ..results.tables import ClipRow, RecordingRow
from ..study import Study
from .cutting import SPEECH, Order, Stored, Want, cut_orders, processes_for
from .sources import Sources
from .tables import IS_READ, ArchiveFile

MAX_SECONDS = 600
_PER_ORDER = 32


@dataclass(frozen=True, order=True)
class Stretch:
    """Seconds from the start of a recording. Channels count from 0."""

    recording_id: str
    channel: int
    start: float
    end: float


@dataclass(frozen=True)
class Cuts:
    """Each stretch is in one of the two: with its clip's id, or with why it has no clip to show."""

    clips: dict[Stretch, str] = field(default_factory=dict)
    failed: dict[Stretch, str] = field(default_factory=dict)


def recordings_of(archive_id: int) -> Select[*tuple[Any, ...]]:
    """Each once, however many copies there are, in time order. Those with no date come last, by name."""
    held = select(ArchiveFile.recording_id).filter_by(archive_id=archive_id).where(IS_READ)
    # A cut-off copy stands for its audio only where the whole one is not in the archive.
    is_longest = RecordingRow.replaced_by.is_(None) | RecordingRow.replaced_by.not_in(held)
    order = RecordingRow.day.nulls_last(), RecordingRow.start.nulls_last(), RecordingRow.name, RecordingRow.id
    return select(RecordingRow).where(RecordingRow.id.in_(held), is_longest).order_by(*order)


def random_stretches(
    session: Session, archive_id: int, count: int, seconds: float, seed: int, channel: int = 0
) -> list[Stretch]:
    """In time order. They never overlap, and every second of the archive has the same chance."""
    _check_length(seconds)
    query = recordings_of(archive_id).where(RecordingRow.channels > channel)
    rows = session.execute(query.with_only_columns(RecordingRow.id, RecordingRow.duration_s)).all()
    firsts = [0, *accumulate(_count(duration_s, seconds) for _, duration_s in rows)]
    stretches = []
    for number in sorted(random.Random(seed).sample(range(firsts[-1]), min(count, firsts[-1]))):
        place = bisect_right(firsts, number) - 1
        recording_id, duration_s = rows[place]
        stretches.append(Stretch(recording_id, channel, *_span(number - firsts[place], duration_s, seconds)))
    return stretches


def chosen_stretches(
    session: Session,
    archive_id: int,
    seconds: float,
    *,
    sites: Collection[str] = (),
    first_day: date | None = None,
    last_day: date | None = None,
    hours: Collection[int] = (),
    recordings: Collection[str] = (),
    channel: int = 0,
    limit: int | None = None,
) -> list[Stretch]:
    """All that start on those days and in those hours (0 to 23) of local time, recording by recording.

    `recordings` are ids. What is left empty does not narrow the choice.
    """
    _check_length(seconds)
    query = recordings_of(archive_id).where(RecordingRow.channels > channel)
    query = query.where(RecordingRow.site.in_(sites)) if sites else query
    named = set(recordings)

    def is_chosen(recording: RecordingRow, start: float) -> bool:
        time = recording.time_at(start)
        day = time.date() if time else recording.day
        is_on_day = (first_day or day) <= day <= (last_day or day) if day else not (first_day or last_day)
        return is_on_day and (not hours or (time is not None and time.hour in hours))

    with session.scalars(query.execution_options(yield_per=1000)) as rows:
        chosen = (
            Stretch(recording.id, channel, *span)
            for recording in rows
            if not named or recording.id in named
            for number in range(_count(recording.duration_s, seconds))
            if is_chosen(recording, (span := _span(number, recording.duration_s, seconds))[0])
        )
        return list(islice(chosen, limit))


def cut_stretches(
    study: Study,
    stretches: Iterable[Stretch],
    reason: str,
    context_s: float,
    *,
    high_hz: float | None = None,
    front_end: FrontEnd | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Cuts:
    """Store a clip of each, from any archive or upload with its recording. Call outside `study.write()`.

    Clips keep the recording's sample rate, unless `high_hz` or `front_end` says that a lower one will do.
    `front_end` is also noted on the clip, and lets a device's clip that holds its band stand in for a
    recording that is not here. A clip that is stored already is not cut again.
    """
    top_hz = high_hz or (front_end.high_hz if front_end else math.inf)
    style = derive_id(reason, microseconds(context_s), str(float(top_hz)), repr(front_end))
    ids = {one: _clip_id(one, style) for one in stretches}
    cuts, waiting = Cuts(), defaultdict(list)
    with study.read() as session:
        speech = speech_filter_file(session)
        for stretch, key in ids.items():
            if clip := session.execute(select(ClipRow.sha256).filter_by(id=key)).first():
                _note(cuts, stretch, key, clip.sha256)
            else:
                waiting[stretch.recording_id].append(stretch)
    groups = [some for of_one in waiting.values() for some in portions(of_one, _PER_ORDER)]
    underway: list[tuple[list[Stretch], ClipRow | None]] = []

    def orders() -> Iterator[Order]:
        sources = Sources(study)
        for group in groups:
            if not isinstance(path := sources.find(group[0].recording_id), str):
                underway.append((group, None))
                wants = [Want(one.channel, (one.start, one.end), context_s, top_hz) for one in group]
                yield Order(len(underway) - 1, path, wants)
                continue
            for one in group:
                if front_end and (clip := _clip_holding(study, one, top_hz)):
                    underway.append(([one], clip))
                    want = Want(0, (max(0, one.start - clip.start), one.end - clip.start), context_s, top_hz)
                    yield Order(len(underway) - 1, study.storage.path(clip.sha256 or ""), [want])
                else:
                    cuts.failed[one] = path

    shared = {"reason": reason, "front_end": front_end and front_end.model_dump(mode="json")}
    count = sum(map(len, groups))
    with open_pool(None, None, processes_for(count)) as pool:
        for order, results in cut_orders(pool, study.storage, speech, orders(), count):
            group, within = underway[order.key]
            with study.write() as session:
                for stretch, result in zip(group, results, strict=True):
                    if isinstance(result, Failure):
                        cuts.failed[stretch] = result.cause
                    else:
                        fields = _fields(stretch, result, within)
                        insert_new(session, ClipRow, id=ids[stretch], **shared, **fields)
                        _note(cuts, stretch, ids[stretch], result.sha256)
            on_progress((len(cuts.clips) + len(cuts.failed)) / len(ids))
    return Cuts({one: cuts.clips[one] for one in ids if one in cuts.clips}, cuts.failed)


def _clip_id(stretch: Stretch, style: str) -> str:
    span = microseconds(stretch.start), microseconds(stretch.end)
    return derive_id("stretch", stretch.recording_id, stretch.channel, *span, style)


def _clip_holding(study: Study, stretch: Stretch, top_hz: float) -> ClipRow | None:
    """A detector's clip with the stretch's start and at least half of it, and sound up to `top_hz`."""
    query = select(ClipRow).filter_by(recording_id=stretch.recording_id, channel=stretch.channel)
    query = query.where(ClipRow.detector_id.is_not(None), ClipRow.sha256.is_not(None))
    query = query.where(
        ClipRow.start <= stretch.start + 1e-6, ClipRow.end >= (stretch.start + stretch.end) / 2
    )
    with study.read() as session:
        clips = session.scalars(query.order_by(ClipRow.end.desc())).all()
    return next((clip for clip in clips if clip.front_end and clip.front_end["high_hz"] >= top_hz), None)


def _fields(stretch: Stretch, stored: Stored, within: ClipRow | None) -> dict[str, Any]:
    origin, gain = (within.start, within.gain) if within else (0, 1)
    start, end = origin + stored.span[0], origin + stored.span[1]
    return {
        "recording_id": stretch.recording_id,
        "channel": stretch.channel,
        "frame_start": stretch.start,
        "frame_end": min(stretch.end, round(end, 6)),
        "start": start,
        "end": end,
        "gain": gain * stored.gain,
        "sha256": stored.sha256,
    }


def _note(cuts: Cuts, stretch: Stretch, key: str, sha256: str | None) -> None:
    (cuts.clips if sha256 else cuts.failed)[stretch] = key if sha256 else SPEECH


def _check_length(seconds: float) -> None:
    if not 0.01 <= seconds <= MAX_SECONDS:
        raise ListenpostError(f"A stretch must be from 0.01 to {MAX_SECONDS} seconds long.")


def _count(duration_s: float, seconds: float) -> int:
    """The last of a recording may be shorter, and a sliver goes with the one before."""
    return max(1, math.ceil(duration_s / seconds - 0.05))


def _span(number: int, duration_s: float, seconds: float) -> tuple[float, float]:
    is_last = number + 1 == _count(duration_s, seconds)
    return round(number * seconds, 6), round(duration_s if is_last else (number + 1) * seconds, 6)
