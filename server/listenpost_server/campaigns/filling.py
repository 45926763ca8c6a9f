"""The job that gives a campaign its tasks, from detectors' clips or from stretches of an archive."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, exists, select
from sqlalchemy.orm import Session

from listenpost_edge.search.sampling import SAMPLER_TARGET
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

from ..archives.stretches import Stretch, chosen_stretches, cut_stretches, random_stretches, recordings_of
from ..database.portions import portions
from ..jobs.queue import Work
from ..results.tables import ClipRow, Group, RecordingRow
from ..review.tables import Campaign, LabelRow, Task
from ..review.tasks import CHOSEN_BY_DETECTOR, DEVICES_CAMPAIGN, add_tasks, withdraw_tasks
from .forms import Source
from .tables import StretchDraw

_AT_ONCE = 1000


def fill_campaign(work: Work, campaign: str, source: dict[str, Any], seed: int) -> str:
    choice = Source.model_validate(source)
    with work.study.read() as session:
        row = session.get_one(Campaign, campaign)
    if choice.source == "clips":
        return f"Added {_add_clips(work, row, choice):,} task(s)."
    added, failed = _add_stretches(work, row, choice, seed)
    left_out = "".join(
        f" Left out {count:,} stretch(es): {cause.rstrip('.')}." for cause, count in failed.most_common(5)
    )
    if failed and not added:
        raise ListenpostError(f"No task could be added.{left_out}")
    return f"Added {added:,} task(s).{left_out}"


def clips_for(choice: Source, targets: Sequence[str]) -> Select[ClipRow]:
    """In random order, as a clip's id is a hash."""
    query = (
        select(ClipRow)
        .join(RecordingRow)
        .join(Group)
        .where(
            ClipRow.sha256.is_not(None), RecordingRow.replaced_by.is_(None), ClipRow.target != SAMPLER_TARGET
        )
        .where(ClipRow.reason.in_([choice.reason] if choice.reason else [*CHOSEN_BY_DETECTOR, "audit"]))
        .where((Group.side != "test") | ClipRow.reason.not_in(CHOSEN_BY_DETECTOR))
    )
    if targets:
        query = query.where(ClipRow.target.in_(targets))
    if not choice.also_answered:
        query = query.where(~is_answered())
    return query.order_by(ClipRow.id)


def usual_view(session: Session, campaign: Campaign) -> FrontEnd | None:
    """The campaign's spectrogram or, where it leaves that to its clips, the one that they came with."""
    of_a_clip = select(ClipRow.front_end).join(Task).filter_by(campaign_id=campaign.id).limit(1)
    fields = campaign.front_end or session.scalar(of_a_clip)
    return FrontEnd.model_validate(fields) if fields else None


def is_answered() -> ColumnElement[bool]:
    """Of a clip's frame and target, in any campaign."""
    return exists().where(_same_frame(LabelRow), LabelRow.task_id.is_not(None))


def _same_frame(table: type[LabelRow | Task]) -> ColumnElement[bool]:
    return and_(
        table.recording_id == ClipRow.recording_id,
        table.channel == ClipRow.channel,
        table.target == ClipRow.target,
        table.start == ClipRow.frame_start,
        table.end == ClipRow.frame_end,
    )


def _add_clips(work: Work, campaign: Campaign, choice: Source) -> int:
    """Clips that earlier jobs added are passed over, but not this job's own, so a rerun draws the same."""
    is_there = exists().where(
        _same_frame(Task), Task.campaign_id == campaign.id, Task.created < work.job.created
    )
    drawn = (
        clips_for(choice, campaign.targets).where(~is_there).with_only_columns(ClipRow.id).limit(choice.count)
    )
    in_time = RecordingRow.recorder, RecordingRow.start, RecordingRow.name, ClipRow.start
    with work.study.read() as session:
        query = select(ClipRow.id).join(RecordingRow).where(ClipRow.id.in_(drawn.correlate(None)))
        ids = session.scalars(query.order_by(*in_time)).all()
    added = 0
    for first in range(0, len(ids), _AT_ONCE):
        with work.study.write() as session:
            added += move_to_campaign(session, campaign.id, ids[first : first + _AT_ONCE])
        work.progress(first / len(ids))
    return added


def move_to_campaign(session: Session, campaign_id: str, clip_ids: Sequence[str]) -> int:
    """Adds their tasks, and takes the same questions off the devices' campaign, so none is asked twice."""
    campaign, added = session.get_one(Campaign, campaign_id), 0
    asks_the_same = campaign.way != "boxes" and campaign_id != DEVICES_CAMPAIGN
    for some in portions(clip_ids, _AT_ONCE):
        added += _add(session, campaign, some)
        if asks_the_same and session.get(Campaign, DEVICES_CAMPAIGN) is not None:
            moved = select(Task.id).join(ClipRow, _same_frame(Task)).where(ClipRow.id.in_(some))
            withdraw_tasks(session, DEVICES_CAMPAIGN, moved)
    return added


def _add_stretches(work: Work, campaign: Campaign, choice: Source, seed: int) -> tuple[int, Counter[str]]:
    assert choice.seconds
    with work.study.read() as session:
        stretches = _stretches(session, choice, seed)
        own_view = None if campaign.front_end else usual_view(session, campaign)
        in_archive = recordings_of(choice.archive or 0).where(RecordingRow.channels >= choice.channel)
        recordings = list(session.scalars(in_archive.with_only_columns(RecordingRow.id)))
    if not stretches:
        raise ListenpostError("No recording in the archive fits those sites, days and hours.")
    context_s = round(choice.seconds / (20 if campaign.way == "boxes" else 2), 6)
    added, failed, clips = 0, Counter[str](), list[str]()
    for first in range(0, len(stretches), _AT_ONCE):
        some = stretches[first : first + _AT_ONCE]
        report = work.part(first / len(stretches), (first + len(some)) / len(stretches))
        cuts = cut_stretches(work.study, some, "stretch", context_s, front_end=own_view, on_progress=report)
        failed.update(cuts.failed.values())
        clips += cuts.clips.values()
        with work.study.write() as session:
            added += _add(session, campaign, list(cuts.clips.values()))
    if choice.source == "random" and campaign.way == "boxes":
        with work.study.write() as session:
            session.merge(StretchDraw(campaign_id=campaign.id, seed=seed, recordings=recordings, clips=clips))
    return added, failed


def _stretches(session: Session, choice: Source, seed: int) -> list[Stretch]:
    assert choice.archive
    assert choice.seconds
    channel = choice.channel - 1
    if choice.source == "random":
        return random_stretches(session, choice.archive, choice.count, choice.seconds, seed, channel)
    narrowed = choice.model_dump(include={"sites", "first_day", "last_day"})
    return chosen_stretches(
        session,
        choice.archive,
        choice.seconds,
        **narrowed,
        hours=choice.hours,
        channel=channel,
        limit=choice.count,
    )


def _add(session: Session, campaign: Campaign, clip_ids: Sequence[str]) -> int:
    clips = {clip.id: clip for clip in session.scalars(select(ClipRow).where(ClipRow.id.in_(clip_ids)))}
    return add_tasks(session, campaign.id, [clips[one] for one in clip_ids])
