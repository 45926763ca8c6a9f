"""The frames that a round can choose from: on the training side, judged by nobody, and newly scored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, exists, select, union_all
from sqlalchemy.orm import Session, joinedload

from listenpost_edge.pipeline.listening import Scored, score_channels
from listenpost_edge.recorders.audio import open_audio
from listenpost_edge.scan.pools import Failure, open_pool, spread
from listenpost_models.learning.picks import peaks
from listenpost_proto.card import Card
from listenpost_proto.errors import UnreadableError
from listenpost_proto.spans import Span, union

from ..archives.examining import open_detector
from ..archives.sources import Sources
from ..archives.tables import IS_READ, ArchiveFile
from ..results.tables import ClipRow, Group, RecordingRow
from ..review.tables import LabelRow, ReviewedSpanRow
from ..review.tasks import CHOSEN_BY_DETECTOR
from ..study import Study
from ..training.second_opinions import score_clip

# Frames times targets, which bounds a round's memory at a few hundred megabytes.
MAX_SCORES = 10_000_000
MAX_CLIPS = 5000
# Starting a worker process costs as much as scoring this many samples.
_SAMPLES_A_PROCESS = 10**8
# Frames that only touch a judged span are still new.
_SLACK_S = 0.001

_IN_ARCHIVE = exists().where(ArchiveFile.recording_id == RecordingRow.id, IS_READ)
_MAY_TRAIN = (Group.side == "train") & RecordingRow.replaced_by.is_(None)
ARCHIVE_RECORDINGS = select(RecordingRow).join(Group).where(_MAY_TRAIN, _IN_ARCHIVE)


class Frames(NamedTuple):
    """Of one target in one channel of a recording. A device's clip brings just its own frame."""

    recording_id: str
    channel: int
    site: str
    starts: NDArray[np.float64]
    scores: NDArray[np.float64]
    clip_id: str | None = None


@dataclass
class Heard:
    by_target: dict[str, list[Frames]] = field(default_factory=lambda: defaultdict(list))
    # Of the archives: how many had their turn, the seconds scored, and whether none was left for later.
    recordings: int = 0
    seconds: float = 0.0
    is_everything: bool = True
    failed: Counter[str] = field(default_factory=Counter)


class _Recording(NamedTuple):
    id: str
    site: str
    seconds: float
    channels: int
    size: int
    path: Path = Path()


def listen(study: Study, model: Path, hours: float, skip: int, progress: Callable[[float], None]) -> Heard:
    """Score devices' clips, and `hours` of the archives after the `skip` recordings of earlier rounds."""
    card, heard = open_detector(model).card, Heard()
    with study.read() as session:
        chosen, heard.is_everything = _take_turn(session, card, hours, skip)
        clips = session.scalars(device_clips(card).options(joinedload(ClipRow.recording))).all()
        judged = _judged_spans(session, card.target_names)

    def keep(target: str, frames: Frames) -> None:
        spans = judged.get((frames.recording_id, frames.channel, target), [])
        is_new = ~_overlap(frames.starts, card.front_end.frame_s, spans) & ~np.isnan(frames.scores)
        if is_new.any():
            heard.by_target[target].append(
                frames._replace(starts=frames.starts[is_new], scores=frames.scores[is_new])
            )

    size, done, heard.recordings = sum(one.size for one in chosen), 0, len(chosen)
    with open_pool(None, None, 1 + size // _SAMPLES_A_PROCESS) as pool:
        for batch in spread(pool, partial(_score, model), _with_files(study, chosen, heard), size):
            for one, channels in batch:
                done += one.size
                if isinstance(channels, Failure):
                    heard.failed[channels.cause] += 1
                    continue
                heard.seconds += one.seconds
                for run in channels:
                    for target, scores in zip(card.target_names, run.scores.T, strict=True):
                        best = peaks(scores)
                        starts = best.astype(np.float64) * card.front_end.hop_s
                        keep(target, Frames(one.id, run.channel, one.site, starts, scores[best]))
            progress(done / size)
    study.storage.fetch(clip.sha256 or "" for clip in clips)
    for clip in clips:
        try:
            score = score_clip(open_detector(model), clip, study.storage.path(clip.sha256 or ""))
        except UnreadableError as error:
            heard.failed[str(error)] += 1
            continue
        place = clip.recording_id, clip.channel or 0, _site_of(clip.recording.site, clip.recording.recorder)
        keep(clip.target or "", Frames(*place, np.array([clip.frame_start]), np.array([score]), clip.id))
    return heard


def device_clips(card: Card) -> Select[ClipRow]:
    """The newest unlabelled ones that hold one of the detector's frames. Audit clips stay random."""
    length = ClipRow.frame_end - ClipRow.frame_start
    is_labelled = exists().where(
        LabelRow.recording_id == ClipRow.recording_id,
        LabelRow.target == ClipRow.target,
        LabelRow.start == ClipRow.frame_start,
    )
    return (
        select(ClipRow)
        .join(RecordingRow)
        .join(Group)
        .where(_MAY_TRAIN, ~_IN_ARCHIVE, ~is_labelled, ClipRow.sha256.is_not(None))
        .where(ClipRow.reason.in_(CHOSEN_BY_DETECTOR), ClipRow.target.in_(card.target_names))
        .where(length.between(0.99 * card.front_end.frame_s, 1.01 * card.front_end.frame_s))
        .order_by(ClipRow.created.desc(), ClipRow.id)
        .limit(MAX_CLIPS)
    )


def _take_turn(session: Session, card: Card, hours: float, skip: int) -> tuple[list[_Recording], bool]:
    """Sites take turns, each in the random order of its recordings' ids. After the last comes the first."""
    row = RecordingRow
    columns = row.id, row.site, row.recorder, row.duration_s, row.channels, row.sample_rate
    query = ARCHIVE_RECORDINGS.with_only_columns(*columns).order_by(row.id)
    turns, ranked = Counter[str](), []
    for key, site, recorder, seconds, channels, rate in session.execute(query):
        one = _Recording(key, _site_of(site, recorder), seconds, channels, 1 + int(seconds * rate * channels))
        turns[one.site] += 1
        ranked.append((turns[one.site], one))
    order = [one for _, one in sorted(ranked)]
    skip %= max(1, len(order))
    chosen: list[_Recording] = []
    seconds = scores = 0.0
    for one in order[skip:] + order[:skip]:
        if seconds >= 3600 * hours or scores >= MAX_SCORES:
            break
        chosen.append(one)
        seconds += one.seconds
        scores += one.seconds / card.front_end.hop_s * one.channels * len(card.targets)
    return chosen, len(chosen) == len(order)


def _site_of(site: str | None, recorder: str | None) -> str:
    return site or recorder or ""


def _with_files(study: Study, recordings: Sequence[_Recording], heard: Heard) -> Iterator[_Recording]:
    sources = Sources(study)
    for one in recordings:
        if isinstance(path := sources.find(one.id), str):
            heard.failed[path] += 1
        else:
            yield one._replace(path=path)


def _score(model: Path, recording: _Recording) -> list[Scored]:
    with open_audio(recording.path) as audio:
        return score_channels(open_detector(model), audio.sample_rate, audio.blocks(), range(audio.channels))


def _judged_spans(session: Session, targets: Sequence[str]) -> dict[tuple[str, int, str], list[Span]]:
    queries = (
        select(x.recording_id, x.channel, x.target, x.start, x.end).where(x.target.in_(targets))
        for x in (LabelRow, ReviewedSpanRow)
    )
    spans = defaultdict(list)
    for recording, channel, target, start, end in session.execute(union_all(*queries)):
        spans[recording, channel, target].append((start, end))
    return spans


def _overlap(starts: NDArray[np.float64], frame_s: float, spans: Sequence[Span]) -> NDArray[np.bool_]:
    reach = union((start - frame_s + _SLACK_S, end - _SLACK_S) for start, end in spans)
    return np.asarray(np.searchsorted(np.ravel(reach), starts, "right") % 2 == 1)
