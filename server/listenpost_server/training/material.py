"""Stored audio together with the labels that stand on it."""

from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.material import LabelledAudio
from listenpost_proto.base import Id, Record, Sha256, Verdict
from listenpost_proto.labels import Label, ReviewedSpan

from ..results.recordings import Side
from ..results.tables import ClipRow, Group, RecordingRow
from ..review.labels import STANDS
from ..review.tables import LabelRow, ReviewedSpanRow, Task
from ..storage import Storage


class LabelledClip(Record):
    """Times count from the clip's start."""

    clip: Id
    sha256: Sha256
    recording: Id
    group: Id
    labels: tuple[Label, ...]
    reviewed: tuple[ReviewedSpan, ...]

    def in_storage(self, storage: Storage) -> LabelledAudio:
        return LabelledAudio(
            storage.path(self.sha256), self.recording, self.group, self.labels, self.reviewed
        )


def uploaded_clips(session: Session, side: Side) -> list[LabelledClip]:
    """Whole recordings, with the labels that were uploaded for them."""
    labels, reviewed = defaultdict(list), defaultdict(list)
    for label in session.scalars(
        select(LabelRow).filter_by(origin="upload").where(STANDS).order_by(LabelRow.id)
    ):
        if label.verdict != "no":
            labels[label.recording_id].append(Label.model_validate(label, from_attributes=True))
    for span in session.scalars(
        select(ReviewedSpanRow).filter_by(origin="upload").order_by(ReviewedSpanRow.id)
    ):
        reviewed[span.recording_id].append(ReviewedSpan.model_validate(span, from_attributes=True))
    clips = select(ClipRow).filter_by(reason="upload").join(RecordingRow).join(Group).filter_by(side=side)
    return [
        _labelled(clip, labels[clip.recording_id], reviewed[clip.recording_id])
        for clip in session.scalars(clips)
    ]


def answered_clip(task: Task, verdict: Verdict) -> LabelledClip:
    """Only the frame was asked about, so the context around it stays unreviewed."""
    start, end = (max(0.0, round(time - task.clip.start, 6)) for time in (task.start, task.end))
    labels = [] if verdict == "no" else [Label(target=task.target, start=start, end=end, verdict=verdict)]
    return _labelled(task.clip, labels, [ReviewedSpan(target=task.target, start=start, end=end)])


def _labelled(clip: ClipRow, labels: list[Label], reviewed: list[ReviewedSpan]) -> LabelledClip:
    assert clip.sha256
    return LabelledClip(
        clip=clip.id,
        sha256=clip.sha256,
        recording=clip.recording_id,
        group=clip.recording.group_id,
        labels=tuple(labels),
        reviewed=tuple(reviewed),
    )
