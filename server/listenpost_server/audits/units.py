"""An audit's frames, with what people said of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, select, tuple_
from sqlalchemy.orm import Session

from listenpost_models.audit.estimating import ANSWERS, Sample
from listenpost_proto.base import Verdict

from ..agreement.consensus import Consensus, best_opinions, consensus
from ..results.tables import ClipRow, RecordingRow
from ..review.tables import Task
from ..training.material import LabelledClip
from .tables import Audit, AuditUnit


@dataclass(frozen=True)
class Unit:
    """A frame that was drawn. `start`, `end` and `clip_start` count from the start of the recording."""

    clip_id: str | None
    sha256: str | None
    clip_start: float | None
    recording_id: str
    group_id: str
    site: str | None
    recorder_type: str | None
    channel: int
    start: float
    end: float
    score: float
    stratum: int
    # The frames that it stands for.
    weight: float
    # The consensus, or None while there is no answer.
    verdict: Verdict | None = None
    is_simulated: bool = False

    def labelled(self, target: str) -> LabelledClip:
        """Only the frame was asked about, so the context around it stays unreviewed."""
        start, end = (max(0.0, round(time - (self.clip_start or 0), 6)) for time in (self.start, self.end))
        span = {"target": target, "start": start, "end": end}
        fields = {"clip": self.clip_id, "sha256": self.sha256, "recording": self.recording_id}
        labels = [] if self.verdict == "no" else [span | {"verdict": self.verdict}]
        return LabelledClip.model_validate(
            fields | {"group": self.group_id, "labels": labels, "reviewed": [span]}
        )


def drawn_units(session: Session, audit: Audit) -> list[Unit]:
    """All of them, with the weights that they were drawn with."""
    of_recording = RecordingRow.group_id, RecordingRow.site, RecordingRow.recorder_type
    own = "channel", "start", "end", "score", "stratum", "weight"
    query = select(AuditUnit.clip_id, ClipRow.sha256, ClipRow.start, AuditUnit.recording_id, *of_recording)
    query = query.add_columns(*(getattr(AuditUnit, name) for name in own)).select_from(AuditUnit)
    query = query.join(RecordingRow, RecordingRow.id == AuditUnit.recording_id)
    query = query.outerjoin(ClipRow, ClipRow.id == AuditUnit.clip_id).where(AuditUnit.audit_id == audit.id)
    answers = clip_answers(session, audit)
    rows: Iterable[Sequence[Any]] = session.execute(query.order_by(AuditUnit.id))
    said = {key: (one.verdict, one.is_simulated) for key, one in answers.items()}
    return [Unit(*row, *said.get(row[0], ())) for row in rows]


def sample_of(units: Sequence[Unit], threshold: float, range_from: float) -> Sample:
    score = np.array([one.score for one in units])
    return Sample(
        np.array([one.stratum for one in units], np.intp),
        np.array([one.weight for one in units]),
        score >= threshold,
        score >= range_from,
        np.array([ANSWERS[one.verdict] for one in units]),
    )


def answered_units(audit: Audit, drawn: Sequence[Unit]) -> list[Unit]:
    """Each also stands for its part of the stratum's unanswered ones."""
    weights = sample_of(drawn, audit.threshold, audit.range_from).answered_weight.tolist()
    return [replace(one, weight=weight) for one, weight in zip(drawn, weights, strict=True) if one.verdict]


def clip_answers(session: Session, audit: Audit) -> dict[str, Consensus]:
    """By the id of the unit's clip."""
    # An archive's sample takes no other campaign's answers, which would favour the frames that it chose.
    if audit.archive_id:
        found = consensus(session, campaign_id=audit.campaign_id) if audit.campaign_id else []
        return {one.clip_id: one for one in found if one.target == audit.target}
    frame = AuditUnit.recording_id, AuditUnit.channel, AuditUnit.start, AuditUnit.end
    drawn = select(*frame).filter_by(audit_id=audit.id).correlate(None)
    is_drawn = tuple_(Task.recording_id, Task.channel, Task.start, Task.end).in_(drawn)
    by_frame = frame_answers(session, Task.target == audit.target, is_drawn)
    rows = session.execute(select(AuditUnit.clip_id, *frame).filter_by(audit_id=audit.id))
    return {row[0]: by_frame[row[1:]] for row in rows if row[0] and row[1:] in by_frame}


def frame_answers(session: Session, *conditions: ColumnElement[bool]) -> dict[tuple[object, ...], Consensus]:
    """By recording, channel, start and end, whichever campaign asked. The conditions name one target."""
    found = best_opinions(consensus(session, *conditions))
    return {(one.recording_id, one.channel, one.start, one.end): one for one in found}
