"""The fair evidence as a test sample, with each person's own answers on it."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.comparison import Evidence
from listenpost_models.evaluation.records import RECORDER_TYPE, SITE
from listenpost_models.evaluation.units import Judged, Piece
from listenpost_proto.base import Verdict

from ..database.portions import portions
from ..people.tables import Person
from ..results.tables import ClipRow
from ..review.tables import LabelRow, ReviewedSpanRow
from ..training.tables import DetectorRow
from .people import Said, add_answers, add_imports, get_clips


def as_pieces(session: Session, evidence: Sequence[Evidence], targets: Sequence[str]) -> list[Piece]:
    clips, said = get_clips(session, (item.clip for item in evidence)), Said()
    for target in targets:
        add_answers(said, session, target)
        add_imports(said, session, target, {clip.recording_id for clip in clips.values()})
    return [_piece(item, clips[item.clip], said) for item in evidence]


def find_trainers(session: Session, detector: DetectorRow) -> set[str]:
    """Those who labelled audio that it trained on. An uploaded detector's labels may have come after it."""
    training, names = detector.card.training, set[str]()
    for table in (LabelRow, ReviewedSpanRow):
        query = select(Person.name).join(table, table.author_id == Person.id).distinct()
        query = query.where(table.created <= training.created) if detector.batch_id else query
        for some in portions(training.recordings):
            names.update(session.scalars(query.where(table.recording_id.in_(some))))
    return names


def _piece(item: Evidence, clip: ClipRow, said: Said) -> Piece:
    named = {SITE: clip.recording.site, RECORDER_TYPE: clip.recording.recorder_type}
    subgroups = {kind: name for kind, name in named.items() if name}
    if item.source != "audit":
        return Piece(item.audio, said.marks(clip, item.audio), (), clip.start, subgroups, item.weight)
    [span], answers = item.audio.reviewed, said.answers(clip)
    frame = span.target, span.channel, span.start, span.end
    verdict: Verdict = item.audio.labels[0].verdict if item.audio.labels else "no"
    judged = Judged(*frame, verdict, answers.get(frame, {}), item.weight)
    return Piece(replace(item.audio, labels=(), reviewed=()), {}, [judged], clip.start, subgroups)
