"""Noticing new opinions, so that those who store them need know nothing of the tallies."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from listenpost_proto.base import derive_id

from ...agreement.tables import Exclusion
from ...database.base import insert_new
from ...review.tables import Campaign, LabelRow, ReviewedSpanRow, Task
from ...study import Study
from ..recordings import mark_recordings_stale
from ..tables import ClipRow, DetectionRow, Run, SecondOpinion
from .tables import Bookmark

_Log = type[LabelRow | ReviewedSpanRow | SecondOpinion]

# A clip can lie in the recording after its detection's.
_OF_CLIPS = select(Run.recording_id).join(DetectionRow).join(ClipRow, ClipRow.detection_id == DetectionRow.id)
# Rows are only ever added to these. Each comes with the recordings that its rows bear on.
_LOGS: dict[_Log, list[Select[str]]] = {
    LabelRow: [
        select(LabelRow.recording_id),
        _OF_CLIPS.join(Task, Task.clip_id == ClipRow.id).join(LabelRow, LabelRow.task_id == Task.id),
    ],
    ReviewedSpanRow: [select(ReviewedSpanRow.recording_id)],
    SecondOpinion: [_OF_CLIPS.join(SecondOpinion, SecondOpinion.clip_id == ClipRow.id)],
}
# PostgreSQL may commit a row after others with higher ids, so the last ones are counted again.
_RECENT = 2000
_NAME = "opinions"


def follow_opinions(study: Study) -> None:
    """Mark the groups that opinions were given on, or merged in another way, since the last call."""
    with study.read() as session:
        bookmark = session.get(Bookmark, _NAME)
        before = bookmark.place if bookmark else {}
        after: dict[str, Any] = {"campaigns": _rules(session)}
        changed = [
            key for key, rules in after["campaigns"].items() if before.get("campaigns", {}).get(key) != rules
        ]
        news = (
            [select(ReviewedSpanRow.recording_id).where(ReviewedSpanRow.campaign_id.in_(changed))]
            if changed
            else []
        )
        for table, queries in _LOGS.items():
            last, recent = before.get(table.__tablename__, (0, 0))
            newest = session.scalar(select(func.max(table.id))) or 0
            after[table.__tablename__] = [newest, _count_recent(session, table, newest)]
            if after[table.__tablename__] != [last, recent]:
                is_whole = _count_recent(session, table, last) == recent
                news += [one.where(table.id > (last if is_whole else last - _RECENT)) for one in queries]
    if news:
        with study.write() as session:
            for recordings in news:
                mark_recordings_stale(session, recordings)
            insert_new(session, Bookmark, name=_NAME, place={})
            session.get_one(Bookmark, _NAME).place = after


def _count_recent(session: Session, table: _Log, last: int) -> int:
    return session.scalar(select(func.count()).where(table.id > last - _RECENT, table.id <= last)) or 0


def _rules(session: Session) -> dict[str, str]:
    """What each campaign's consensus depends on, besides its answers."""
    excluded = defaultdict(list)
    standing = select(Exclusion.campaign_id, Exclusion.person_id).filter_by(lifted=None)
    for campaign_id, person_id in session.execute(standing.order_by(Exclusion.person_id)):
        excluded[campaign_id].append(person_id)
    # With Dawid-Skene any answer can move any other, so all is merged again when a campaign finishes.
    columns = Campaign.id, Campaign.consensus_method, Campaign.reference_id, Campaign.state
    return {
        row.id: derive_id(repr(tuple(row)), *excluded[row.id]) for row in session.execute(select(*columns))
    }
