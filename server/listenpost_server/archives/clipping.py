"""A detector's clips from an archive: those that won a place in a quota, and those that people ask for."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from sqlalchemy import ColumnElement, and_, delete, func, select, update
from sqlalchemy.orm import Session

from listenpost_edge.pipeline.detections import frame_span
from listenpost_edge.recorders.audio import open_audio
from listenpost_edge.scan.pools import Failure, open_pool
from listenpost_proto.card import Card
from listenpost_proto.errors import UnreadableError
from listenpost_proto.records import Clip

from ..fleet.releases import speech_filter_file
from ..results.recordings import as_record
from ..results.reports import store_clip
from ..results.tables import ClipRow, DetectionRow, RecordingRow, Run
from ..review.tasks import add_task
from ..study import Study
from ..training.tables import DetectorRow
from .cutting import Order, Stored, Want, cut_order, cut_orders, processes_for
from .examining import open_detector, score_between
from .sources import Sources
from .tables import Archive, ArchiveFile, Candidate

_PAGE = 500


def cut_winners(study: Study, archive: Archive, on_progress: Callable[[float], None]) -> int:
    """Says how many could not be cut. They keep their places for the next scan."""
    is_waiting = and_(Candidate.archive_id == archive.id, ~Candidate.is_cut)
    is_current = select(Run.id).filter_by(
        recording_id=Candidate.recording_id, detector_id=Candidate.detector_id, is_current=True
    )
    with study.write() as session:
        session.execute(update(Archive).filter_by(id=archive.id).values(draw=Archive.draw + 1))
        session.execute(delete(Candidate).where(is_waiting, ~is_current.exists()))
        if archive.detector is None:
            return 0
        is_waiting = and_(is_waiting, Candidate.detector_id == archive.detector_id)
        count = session.scalar(select(func.count()).where(is_waiting)) or 0
        speech, card = speech_filter_file(session), archive.detector.card
    underway: dict[int, list[Candidate]] = {}

    def orders() -> Iterator[Order]:
        sources = Sources(study)
        for group in _by_recording(study, is_waiting):
            if order := _order(study, sources, card, group):
                underway[order.key] = group
                yield order

    done = 0
    with open_pool(None, None, processes_for(count)) as pool:
        for order, results in cut_orders(pool, study.storage, speech, orders(), count):
            with study.write() as session:
                for candidate, result in zip(underway.pop(order.key), results, strict=True):
                    if not isinstance(result, Failure):
                        _store(study, session, card, candidate, result)
                        session.execute(update(Candidate).filter_by(id=candidate.id).values(is_cut=True))
                        done += 1
            on_progress(done / count)
    return count - done


def cut_asked(study: Study, detection_id: str, sources: Sources | None = None) -> str | None:
    """Cut the clip of a detection's highest frame, as its device would have. If that fails, say why."""
    with study.read() as session:
        found = session.get_one(DetectionRow, detection_id)
        run, speech = found.run, speech_filter_file(session)
        detector = session.scalar(select(DetectorRow).filter_by(id=run.detector_id))
    if detector is None:
        return "its detector is not on this server"
    if isinstance(path := (sources or Sources(study)).find(run.recording_id), str):
        return path
    try:
        frame, score = _highest_frame(study.storage.path(detector.sha256), path, found)
        candidate = Candidate(frame=frame, score=score, reason="requested", target=found.target)
        candidate.detection_id, candidate.detector_id = found.id, run.detector_id
        candidate.recording_id, candidate.channel = run.recording_id, run.channel
        order = _order(study, sources or Sources(study), detector.card, [candidate])
        result = cut_order(study.storage, speech, order)[0] if order else Failure("its file has just gone")
    except UnreadableError as error:
        return str(error)
    if isinstance(result, Failure):
        return result.cause
    with study.write() as session:
        _store(study, session, detector.card, candidate, result)
    return None


def cut_all_asked(study: Study, archive: Archive) -> None:
    """Those asked for while the folder was away and, once speech is let through, those withheld for it."""
    held = select(ArchiveFile.id).filter_by(archive_id=archive.id, recording_id=Run.recording_id).exists()
    own = select(DetectionRow.id).join(Run).where(held)
    with study.write() as session:
        if speech_filter_file(session) is None:
            withheld = own.where(DetectionRow.withheld, Run.is_current, Run.device_id.is_(None)).correlate(
                None
            )
            # An audit clip stays as it is, since it was drawn with the others of its day.
            empty = delete(ClipRow).filter_by(sha256=None, removed=None).where(ClipRow.reason != "audit")
            session.execute(empty.where(ClipRow.detection_id.in_(withheld)))
            asking = update(DetectionRow).where(DetectionRow.id.in_(withheld))
            session.execute(asking.values(withheld=False, clip_request="wanted"))
        asked = session.scalars(own.where(DetectionRow.clip_request == "wanted")).all()
    sources = Sources(study)
    for detection_id in asked:
        cut_asked(study, detection_id, sources)


def _by_recording(study: Study, is_waiting: ColumnElement[bool]) -> Iterator[list[Candidate]]:
    """A page at a time. Each page ends with a whole recording's, so that none is met twice."""
    last = ""
    while True:
        later = select(Candidate).where(is_waiting, Candidate.recording_id > last)
        with study.read() as session:
            ids = later.with_only_columns(Candidate.recording_id).order_by(Candidate.recording_id)
            if not (page := session.scalars(ids.limit(_PAGE)).all()):
                return
            last = page[-1]
            query = later.where(Candidate.recording_id <= last).order_by(Candidate.recording_id, Candidate.id)
            rows = session.scalars(query).all()
        yield from (list(group) for _, group in groupby(rows, lambda one: one.recording_id))


def _order(study: Study, sources: Sources, card: Card, group: Sequence[Candidate]) -> Order | None:
    if isinstance(path := sources.find(group[0].recording_id), str):
        return None
    front_end = card.front_end
    wants = [
        Want(one.channel, frame_span(one.frame, card), front_end.hop_s, front_end.high_hz) for one in group
    ]
    with study.read() as session:
        duration_s = session.get_one(RecordingRow, group[0].recording_id).duration_s
        next_id = session.scalar(
            select(func.max(ArchiveFile.next_id)).filter_by(recording_id=group[0].recording_id)
        )
    reaches_on = next_id and any(want.span[1] > duration_s for want in wants)
    following = sources.find(next_id) if next_id and reaches_on else None
    return None if isinstance(following, str) else Order(group[0].id or 0, path, wants, following)


def _highest_frame(model: Path, path: Path, found: DetectionRow) -> tuple[int, float]:
    """Only a detection's highest score is stored, so its audio is scored again to find where that was."""
    detector = open_detector(model)
    first, column = (
        round(found.start / detector.card.front_end.hop_s),
        detector.card.target_names.index(found.target),
    )
    with open_audio(path) as audio:
        start = round(found.start * audio.sample_rate)
        stop = min(audio.length, round(found.end * audio.sample_rate))
        if start + detector.card.front_end.frame_s * audio.sample_rate > stop + 1:
            return first, found.score
        scores = np.nan_to_num(score_between(detector, audio, found.run.channel, start, stop)[:, column])
    return first + int(scores.argmax()), float(scores.max())


def _store(study: Study, session: Session, card: Card, candidate: Candidate, stored: Stored) -> None:
    start, end = frame_span(candidate.frame, card)
    fields = {
        name: getattr(candidate, name) for name in ("channel", "audit_pool", "reason", "target", "score")
    }
    clip = Clip(
        **fields,
        recording=as_record(session.get_one(RecordingRow, candidate.recording_id)),
        detector=candidate.detector_id,
        detection=candidate.detection_id,
        frame=(start, min(end, stored.span[1])),
        span=stored.span,
        front_end=card.front_end,
        gain=stored.gain,
        audio=None,
    )
    row: ClipRow | None = store_clip(session, study.storage, clip, stored.sha256)
    if row:
        add_task(session, row)
        if row.detection_id and not row.sha256:
            session.execute(update(DetectionRow).filter_by(id=row.detection_id).values(withheld=True))
