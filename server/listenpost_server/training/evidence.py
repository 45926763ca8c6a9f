"""Fair evidence: audio that was reviewed in full or drawn at random, and that no detector in question chose.

The gate, stop rules and reports rest on nothing else.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.comparison import Evidence, Source

from ..agreement.consensus import Consensus, consensus
from ..audits.pools import audit_clips, pooled
from ..audits.scope import admitting
from ..audits.tables import Audit
from ..audits.units import answered_units, drawn_units, frame_answers
from ..campaigns.filling import is_answered
from ..campaigns.tables import StretchDraw
from ..exchange.material import imported_clips
from ..results.tables import ClipRow, Group, RecordingRow
from ..review.tables import Campaign, Task
from ..study import Study
from .material import LabelledClip, answered_clip, uploaded_clips
from .tables import DetectorRow


@dataclass(frozen=True)
class _Piece:
    """Evidence whose file may have yet to be fetched."""

    clip: LabelledClip
    weight: float
    offset_s: float


@dataclass(frozen=True)
class _Sample:
    """Its pieces stand for the whole of those recordings."""

    source: Source
    recordings: set[str]
    pieces: list[_Piece]


def fair_evidence(
    study: Study, session: Session, detectors: Sequence[DetectorRow], *, any_side: bool = False
) -> list[Evidence]:
    """For the first detector's targets, from held-out audio that none of the detectors trained on.

    With `any_side`, also from the training side, as far as none of them trained on it. With no
    detector, for every target, but without audits, whose answers hold for one length of frame.
    """
    admits = admitting("unseen" if any_side else "test", *detectors)
    query = select(RecordingRow.id, Group.id, Group.side, RecordingRow.duration_s).join(Group)
    rows = session.execute(query if any_side else query.where(Group.side == "test"))
    seconds = {key: duration_s for key, group, side, duration_s in rows if admits(key, group, side)}
    clips = uploaded_clips(session, "test") + imported_clips(session, "test")
    clips += uploaded_clips(session, "train") if any_side else []
    reviewed = [clip for clip in clips if clip.recording in seconds]
    starts = dict(session.execute(select(ClipRow.id, ClipRow.start).filter_by(reason="import")).all())
    found = [_Sample("reviewed", set(), [_Piece(clip, 1, starts.get(clip.clip, 0)) for clip in reviewed])]
    card = detectors[0].card if detectors else None
    boxed = session.scalars(select(Campaign.targets).join(StretchDraw)).all()
    for target in card.target_names if card else sorted({name for names in boxed for name in names}):
        done = {clip.recording for clip in reviewed if any(x.target == target for x in clip.reviewed)}
        rest = {key: duration_s for key, duration_s in seconds.items() if key not in done}
        samples = list(_stretches(session, target, rest))
        if card:
            audits = list(_audits(session, target, card.front_end.hop_s, rest.keys()))
            samples += [sample for _, sample in audits]
            # An audit of devices has the daily clips of its recordings in it.
            audited = {key for audit, sample in audits if not audit.archive_id for key in sample.recordings}
            samples += _daily(session, target, card.front_end.frame_s, rest.keys() - audited, any_side)
        found += _shared(samples)
    study.storage.fetch(piece.clip.sha256 for sample in found for piece in sample.pieces)
    return [
        Evidence(one.clip.in_storage(study.storage), one.weight, one.offset_s, sample.source, one.clip.clip)
        for sample in found
        for one in sample.pieces
    ]


def _shared(samples: list[_Sample]) -> Iterator[_Sample]:
    """Samples of the same recording share it between them, by how densely each was answered."""
    samples = [one for one in samples if one.pieces]
    densities = [len(one.pieces) / len(one.recordings) for one in samples]
    totals: dict[str, float] = defaultdict(float)
    for sample, density in zip(samples, densities, strict=True):
        for recording in sample.recordings:
            totals[recording] += density
    for sample, density in zip(samples, densities, strict=True):
        pieces = [replace(x, weight=x.weight * (density / totals[x.clip.recording])) for x in sample.pieces]
        yield replace(sample, pieces=pieces)


def _audits(
    session: Session, target: str, hop_s: float, usable: AbstractSet[str]
) -> Iterator[tuple[Audit, _Sample]]:
    """An answer holds for one frame, so only audits with frames of this length will do."""
    for audit in session.scalars(select(Audit).filter_by(target=target, hop_s=hop_s, state="drawn")).all():
        drawn = drawn_units(session, audit)
        answered = answered_units(audit, drawn)
        units = [one for one in answered if one.recording_id in usable and one.sha256]
        strata = {one.stratum for one in drawn}
        # The lowest stratum is nearly all of the audio, so any part of the sample must hold some of it.
        if strata == {one.stratum for one in answered} and any(one.stratum == min(strata) for one in units):
            pieces = [_Piece(one.labelled(target), one.weight, one.clip_start or 0) for one in units]
            yield audit, _Sample("audit", set(audit.recordings) & set(usable), pieces)


def _daily(
    session: Session, target: str, frame_s: float, usable: AbstractSet[str], any_side: bool
) -> Iterator[_Sample]:
    """The answered audit clips of devices and archives: a sample for each detector that drew some."""
    of_side = [] if any_side else [RecordingRow.group.has(side="test")]
    by_detector = defaultdict(list)
    for clip in session.scalars(audit_clips(target).where(is_answered(), *of_side)):
        if clip.front_end and clip.front_end["frame_s"] == frame_s:
            by_detector[clip.detector_id].append(clip)
    if not by_detector:
        return
    answers = frame_answers(session, Task.target == target, *([] if any_side else [Group.side == "test"]))
    for clips in by_detector.values():
        said = {
            one.id: answers.get((one.recording_id, one.channel, one.frame_start, one.frame_end))
            for one in clips
        }
        found = pooled(session, [one for one in clips if said[one.id]], target, lambda key, *_: key in usable)
        if not found.empty_strata:
            pieces = [
                _Piece(answered_clip(clip, [answer._replace(share=None)]), weight, clip.start)
                for clip, weight in zip(found.clips, found.weight.tolist(), strict=True)
                if (answer := said[clip.id])
            ]
            yield _Sample("audit", found.recordings, pieces)


def _stretches(session: Session, target: str, seconds: dict[str, float]) -> Iterator[_Sample]:
    """Campaigns in which people boxed every call in stretches that were drawn at random."""
    for draw in session.scalars(select(StretchDraw)).all():
        if seconds.keys().isdisjoint(draw.recordings):
            continue
        found, drawn = consensus(session, campaign_id=draw.campaign_id), set(draw.clips)
        recordings = {key: seconds[key] for key in draw.recordings if key in seconds}
        campaign = session.get_one(Campaign, draw.campaign_id)
        if campaign.in_time_order and campaign.open_count:
            recordings = _so_far(recordings, [one for one in found if one.clip_id in drawn])
        answers = {
            x.clip_id: x
            for x in found
            if x.target == target and x.clip_id in drawn and x.recording_id in recordings
        }
        in_campaign = select(ClipRow).join(Task).filter_by(campaign_id=draw.campaign_id)
        clips = [one for one in session.scalars(in_campaign) if one.id in answers and one.sha256]
        if clips:
            heard_s = sum(answers[one.id].end - answers[one.id].start for one in clips)
            weight = sum(recordings.values()) / heard_s
            pieces = [_Piece(answered_clip(one, [answers[one.id]]), weight, one.start) for one in clips]
            yield _Sample("stretches", set(recordings), pieces)


def _so_far(seconds: dict[str, float], answers: list[Consensus]) -> dict[str, float]:
    """Stretches that are asked in time order stand for no audio after the last with an answer."""
    place = {key: number for number, key in enumerate(seconds)}
    last, end = max(
        ((place[x.recording_id], x.end) for x in answers if x.recording_id in place), default=(-1, 0)
    )
    return {key: end if place[key] == last else seconds[key] for key in seconds if place[key] <= last}
