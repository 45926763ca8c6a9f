"""Stored audio together with the labels that stand on it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session, joinedload

from listenpost_models.learning.batch import LabelledClip as LabelledClip
from listenpost_proto.card import FrontEnd
from listenpost_proto.labels import Label, ReviewedSpan
from listenpost_proto.records import AUDIT_STRATA, HISTOGRAM_BINS

from ..agreement.consensus import Consensus, best_opinions, consensus
from ..database.portions import portions
from ..results.recordings import Side
from ..results.tables import ClipRow, Group, RecordingRow
from ..review.labels import STANDS
from ..review.tables import LabelRow, ReviewedSpanRow, Task
from ..rounds.tables import AWAITING_LEAD

# Nothing depends on how many more there are, and a page would wait for the count.
CALLS_COUNTED = 1000
_UNLABELLED_CLIPS = 2000
# Clips of any other reason were singled out, by a detector or a search.
_TYPICAL = ("upload", "import", "stretch")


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


def answered_clips(session: Session, side: Side, targets: Sequence[str] = ()) -> list[LabelledClip]:
    """The clips of tasks, each with the consensus on it. A round that the lead has yet to review is left out.

    "It is another species" is a yes to the one of `targets` that it names, unless that was asked too.
    """
    found = best_opinions(consensus(session, Group.side == side, Task.campaign_id.not_in(AWAITING_LEAD)))
    asked = {one[:5] for one in found}
    by_name = {" ".join(target.split()).casefold(): target for target in targets}
    for one in list(found):
        if named := by_name.get((one.other_species or "").casefold()):
            other = one._replace(target=named, verdict="yes", share=None)
            found += [other] * (other[:5] not in asked)
            asked.add(other[:5])
    by_clip = defaultdict(list)
    for one in found:
        by_clip[one.clip_id].append(one)
    clips = select(ClipRow).where(ClipRow.sha256.is_not(None)).options(joinedload(ClipRow.recording))
    return [
        answered_clip(clip, by_clip[clip.id])
        for some in portions(by_clip)
        for clip in session.scalars(clips.where(ClipRow.id.in_(some)))
    ]


def other_clips(session: Session, side: Side, labelled: Sequence[LabelledClip]) -> list[LabelledClip]:
    """The newest clips that detectors chose and that nobody has judged."""
    query = _stored(side).where(ClipRow.score.is_not(None))
    newest = query.order_by(ClipRow.created.desc(), ClipRow.id).limit(_UNLABELLED_CLIPS + len(labelled))
    taken = {clip.clip for clip in labelled}
    clips = session.scalars(newest)
    return [_labelled(clip, [], []) for clip in clips if clip.id not in taken][:_UNLABELLED_CLIPS]


def background_clips(session: Session, front_end: FrontEnd) -> list[LabelledClip]:
    """Ordinary audio of the training side that holds no label: random stretches, and devices' like."""
    is_ordinary = (ClipRow.reason == "background") | (
        (ClipRow.reason == "audit") & (ClipRow.score < AUDIT_STRATA[1] / HISTOGRAM_BINS)
    )
    is_labelled = exists().where(
        LabelRow.recording_id == ClipRow.recording_id,
        LabelRow.start < ClipRow.end,
        LabelRow.end > ClipRow.start,
    )
    query = _stored("train").where(is_ordinary, ~is_labelled)
    query = query.where(ClipRow.front_end["high_hz"].as_float() >= front_end.high_hz)
    clips = session.scalars(query.order_by(ClipRow.id).limit(_UNLABELLED_CLIPS))
    return [_labelled(clip, [], []).model_copy(update={"is_picked": False}) for clip in clips]


def count_labels(session: Session, *conditions: ColumnElement[bool]) -> Counter[str]:
    """By side: all that were ever given, less those that await the lead. A change of mind counts anew."""
    # Twice as fast as a join, which looks up each label's recording.
    groups = select(Group.id).filter_by(side="test")
    is_test = LabelRow.recording_id.in_(select(RecordingRow.id).where(RecordingRow.group_id.in_(groups)))
    query = select(func.count(), func.count().filter(is_test)).select_from(LabelRow)
    is_usable = func.coalesce(LabelRow.campaign_id, "").not_in(AWAITING_LEAD)
    labels, test = session.execute(query.where(is_usable, *conditions)).one()
    return Counter(train=labels - test, test=test)


def count_calls(session: Session) -> dict[str, int]:
    """By target, the places on the training side to which somebody says yes, up to `CALLS_COUNTED`."""
    is_yes = LabelRow.verdict == "yes"
    places = select(LabelRow.recording_id, LabelRow.channel, LabelRow.start).distinct()
    places = places.join(RecordingRow).join(Group).where(Group.side == "train", is_yes, STANDS)
    calls = {}
    for target in session.scalars(select(LabelRow.target).where(is_yes).distinct()).all():
        first = places.where(LabelRow.target == target).limit(CALLS_COUNTED).subquery()
        if count := session.scalar(select(func.count()).select_from(first)):
            calls[target] = count
    return dict(sorted(calls.items()))


def _stored(side: Side) -> Select[ClipRow]:
    query = select(ClipRow).join(RecordingRow).join(Group).filter_by(side=side)
    return query.where(ClipRow.sha256.is_not(None)).options(joinedload(ClipRow.recording))


def answered_clip(clip: ClipRow, answers: Sequence[Consensus]) -> LabelledClip:
    """Only the task's span was asked about, so the context around it stays unreviewed."""
    labels = [label for one in answers for label in one.labels if label.verdict != "no" or label.share]
    reviewed = [ReviewedSpan(target=x.target, start=x.start, end=x.end, channel=x.channel) for x in answers]
    return _labelled(clip, [_within(clip, x) for x in labels], [_within(clip, x) for x in reviewed])


def _within[Marked: (Label, ReviewedSpan)](clip: ClipRow, span: Marked) -> Marked:
    """A clip holds one channel, unless it is a whole recording."""
    start, end = (max(0.0, round(time - clip.start, 6)) for time in (span.start, span.end))
    channel = span.channel if clip.channel is None else 0
    return span.model_copy(update={"start": start, "end": end, "channel": channel})


def _labelled(clip: ClipRow, labels: list[Label], reviewed: list[ReviewedSpan]) -> LabelledClip:
    assert clip.sha256
    return LabelledClip(
        clip=clip.id,
        sha256=clip.sha256,
        recording=clip.recording_id,
        group=clip.recording.group_id,
        labels=tuple(labels),
        reviewed=tuple(reviewed),
        is_picked=clip.reason not in _TYPICAL,
    )
