"""The job that draws an audit's sample and makes a blind campaign of it."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from sqlalchemy import func, insert, select
from sqlalchemy.orm import joinedload

from listenpost_edge.pipeline.detections import frame_span
from listenpost_models.audit import pooling
from listenpost_models.audit.designs import Design, Draw, Floats, Ints, draw_sample
from listenpost_proto.errors import ListenpostError

from ..archives.stretches import Stretch, cut_stretches, recordings_of
from ..campaigns.filling import move_to_campaign
from ..database.base import Json
from ..jobs.queue import IS_ACTIVE, Work
from ..people.roles import works_alone
from ..results.tables import ClipRow, Group, RecordingRow, ReportRow, Run
from ..review.campaigns import create_campaign
from .pools import audit_clips, pooled
from .scope import admitting
from .scoring import score_recordings, scored_among, scores_of
from .tables import Audit, AuditUnit
from .units import clip_answers

# Answered again, blind, by one more person, as van Osta et al. had done with 9.5%.
_SECOND_PASS = 0.1
# The share of the progress bar that scoring takes; cutting clips takes the rest.
_SCORING = 0.7
_NONE_ADMITTED = {
    "unseen": "The detector trained on every recorder-day there, and would be marking its own work. "
    "To audit it all the same, take all recordings under More choices.",
    "test": "No recording there is held out.",
    "all": "There is no recording there.",
}


@dataclass(frozen=True, eq=False)
class _Drawn:
    lows: Floats
    sizes: Ints
    range_from: float
    recordings: list[str]
    # The columns of AuditUnit.
    units: list[Json]
    notes: list[str]


def draw_audit(work: Work, audit: int) -> str:
    with work.study.read() as session:
        row = session.get_one(Audit, audit, options=[joinedload(Audit.detector)])
        underway = set(map(str, session.scalars(select(Audit.id).join(Audit.job).where(IS_ACTIVE))))
    if row.state == "drawn":
        return "The sample has been drawn."
    folder = work.study.settings.data / "drawing" / str(row.id)
    # Draws that failed or were cancelled leave their scores behind.
    for other in folder.parent.glob("*"):
        if other != folder and other.name not in underway:
            shutil.rmtree(other, ignore_errors=True)
    drawn = _from_archive(work, row, folder) if row.archive_id else _from_devices(work, row)
    asked = _store(work, audit, drawn)
    shutil.rmtree(folder, ignore_errors=True)
    return f"Drew {len(drawn.units):,} of {drawn.sizes.sum():,} frames, and made {asked:,} task(s)."


def _from_archive(work: Work, audit: Audit, folder: Path) -> _Drawn:
    assert audit.archive_id
    admits, card = admitting(audit.scope, audit.detector), audit.detector.card
    size = RecordingRow.duration_s * RecordingRow.sample_rate * RecordingRow.channels * 2
    query = recordings_of(audit.archive_id).join(Group)
    with work.study.read() as session:
        rows = session.execute(query.with_only_columns(RecordingRow.id, Group.id, Group.side, size)).all()
    sizes = {key: int(size) for key, group, side, size in rows if admits(key, group, side)}
    if not sizes:
        raise ListenpostError(_NONE_ADMITTED[audit.scope] if rows else "Scan that archive first.")
    folder.mkdir(parents=True, exist_ok=True)
    model = work.study.storage.path(audit.detector.sha256)
    failed = score_recordings(work, model, audit.target, sizes, folder, _SCORING)
    notes = _left_out("recording(s)", failed)
    if not (recordings := scored_among(folder, list(sizes))):
        raise ListenpostError(" ".join(notes))
    notes += _out_of_scope("recording(s)", len(rows) - len(sizes), audit)

    def parts() -> Iterator[Floats]:
        return (scores_of(folder, one).ravel() for one in recordings)

    draw = draw_sample(parts, audit.threshold, cast(Design, audit.design), audit.labels, audit.seed)
    frames = {part: scores_of(folder, recordings[part]).shape[1] for part in set(draw.part.tolist())}
    places = [(part, *divmod(at, frames[part])) for part, at in np.c_[draw.part, draw.frame].tolist()]
    stretches = [
        Stretch(recordings[part], channel, *frame_span(frame, card)) for part, channel, frame in places
    ]
    cuts = cut_stretches(
        work.study,
        stretches,
        "sample",
        audit.hop_s,
        front_end=card.front_end,
        on_progress=work.part(_SCORING, 1),
    )
    notes += _left_out("frame(s) of the sample", Counter(cuts.failed.values()))
    if not cuts.clips:
        raise ListenpostError(" ".join(notes))
    return _Drawn(
        draw.lows, draw.sizes, draw.range_from, recordings, _units(draw, stretches, cuts.clips), notes
    )


def _units(draw: Draw, stretches: list[Stretch], clips: dict[Stretch, str]) -> list[Json]:
    columns = zip(stretches, draw.score.tolist(), draw.stratum.tolist(), draw.weight.tolist(), strict=True)
    return [
        vars(one) | {"score": score, "stratum": stratum, "weight": weight, "clip_id": clips.get(one)}
        for one, score, stratum, weight in columns
    ]


def _from_devices(work: Work, audit: Audit) -> _Drawn:
    pools = select(ReportRow.audit_pool).join(Run).filter_by(detector_id=audit.detector_id)
    pools = pools.where(Run.device_id.is_not(None), ReportRow.audit_pool.is_not(None)).distinct()
    with work.study.read() as session:
        clips = session.scalars(audit_clips(audit.target).where(ClipRow.audit_pool.in_(pools))).all()
        found = pooled(session, clips, audit.target, admitting(audit.scope, audit.detector))
        days = session.scalar(select(func.count()).select_from(pools.subquery())) or 0
    if not clips:
        raise ListenpostError(
            f"No device has sent audit clips of detector {audit.detector.number}. "
            "They come when a day is over."
        )
    if not found.clips:
        raise ListenpostError(_NONE_ADMITTED[audit.scope])
    if found.empty_strata:
        low = pooling.LOWS[found.empty_strata[0]]
        raise ListenpostError(
            f"No audit clip has arrived from the stratum that starts at a score of {low:g}."
        )
    with_clips, taken = (len({one.audit_pool for one in some}) for some in (clips, found.clips))
    notes = _left_out(
        "recorder-day(s)", Counter({"none of their audit clips has arrived": days - with_clips})
    )
    notes += _out_of_scope("recorder-day(s)", with_clips - taken, audit)
    if share := found.uncovered[1:].sum() / max(1, int(found.sizes[1:].sum())):
        notes.append(
            f"For {share:.1%} of the audit range, no clip of the same day and stratum arrived. "
            "Other days stand in for those frames."
        )
    kept, weights = pooling.thin(found.weight, found.stratum, audit.threshold, audit.labels, audit.seed)
    units = [
        {"recording_id": clip.recording_id, "channel": clip.channel, "clip_id": clip.id, "score": clip.score}
        | {"start": clip.frame_start, "end": clip.frame_end, "stratum": stratum, "weight": weight}
        for clip, stratum, weight in zip(
            (found.clips[one] for one in kept), found.stratum[kept].tolist(), weights.tolist(), strict=True
        )
    ]
    range_from = pooling.range_from(audit.threshold)
    return _Drawn(pooling.LOWS, found.sizes, range_from, sorted(found.recordings), units, notes)


def _left_out(what: str, causes: Counter[str]) -> list[str]:
    return [f"Left out {count:,} {what}: {cause.rstrip('.')}." for cause, count in (+causes).most_common(5)]


def _out_of_scope(what: str, count: int, audit: Audit) -> list[str]:
    why = "not held out" if audit.scope == "test" else "the detector trained on audio of the same day"
    return _left_out(what, Counter({why: count}))


def _store(work: Work, audit_id: int, drawn: _Drawn) -> int:
    """All at once, so that a job that is run again makes one campaign. Says how many tasks it made."""
    with work.study.write() as session:
        audit = session.get_one(Audit, audit_id, with_for_update=True)
        if audit.state == "drawn":
            return 0
        session.connection().execute(insert(AuditUnit).values(audit_id=audit.id), drawn.units)
        edges = zip(drawn.lows.tolist(), [*drawn.lows[1:].tolist(), 1.0], drawn.sizes.tolist(), strict=True)
        audit.strata = [{"low": low, "high": high, "size": size} for low, high, size in edges]
        audit.range_from, audit.recordings, audit.notes = drawn.range_from, drawn.recordings, drawn.notes
        second_pass = 0 if works_alone(session) else _SECOND_PASS
        campaign = create_campaign(
            session, audit.name, [audit.target], panel_size=audit.panel_size, second_pass_share=second_pass
        )
        audit.campaign_id, audit.state = campaign.id, "drawn"
        # Devices' audit clips are put to people as they arrive, so some have their answers.
        answered = clip_answers(session, audit)
        clips = [one["clip_id"] for one in drawn.units if one["clip_id"] and one["clip_id"] not in answered]
        return move_to_campaign(session, campaign.id, clips)
