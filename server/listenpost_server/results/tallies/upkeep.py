"""Counting again the groups in which something has changed."""

import logging
import math
import threading
import time
from collections.abc import Iterator

from sqlalchemy import delete, func, insert, select, update

from ...study import Study
from ..presence.checks import advance_checks, mark_due
from ..sites.placing import place_recordings
from ..tables import DetectionRow, Group, RecordingRow
from ..webhook.delivery import deliver_due, note_firsts
from .counting import count_group
from .following import follow_opinions
from .tables import DetectionTally, EffortTally

log = logging.getLogger(__name__)

# What a page may spend on this before it shows what there is.
PAGE_S = 0.1
_WORK_S, _REST_S = 0.2, 0.8
_AT_ONCE = 50
# However busy the machine is, a page shows what one person has just changed.
_AT_LEAST = 4


def keep_up(study: Study, stop: threading.Event) -> None:
    """Rests most of the time, as it shares its process with the pages."""
    while not stop.wait(_REST_S):
        try:
            catch_up(study, _WORK_S)
            advance_checks(study, _WORK_S)
            deliver_due(study)
        except Exception:
            log.exception("Could not bring the results up to date. Trying again in a minute.")
            stop.wait(60)


def catch_up(study: Study, seconds: float = math.inf) -> int:
    """Go once through the stale groups, for about that long at most. Says how many are left."""
    deadline = time.monotonic() + seconds
    follow_opinions(study)
    for done, group in enumerate(_stale_groups(study)):
        if done >= _AT_LEAST and time.monotonic() > deadline:
            with study.read() as session:
                return session.scalar(select(func.count()).select_from(Group).filter_by(is_stale=True)) or 0
        _recount(study, group)
    return 0


def _stale_groups(study: Study) -> Iterator[Group]:
    query, last = select(Group).filter_by(is_stale=True).order_by(Group.id).limit(_AT_ONCE), ""
    while True:
        with study.read() as session:
            groups = session.scalars(query.where(Group.id > last)).all()
        if not groups:
            return
        yield from groups
        last = groups[-1].id


def _recount(study: Study, group: Group) -> None:
    """Counts outside the transaction that writes. What changes meanwhile leaves the group stale."""
    this = update(Group).filter_by(id=group.id)
    if group.is_misplaced:
        with study.write() as session:
            session.execute(this.values(is_misplaced=False))
            place_recordings(
                session, session.scalars(select(RecordingRow).filter_by(group_id=group.id)).all()
            )
    with study.read() as session:
        counted = count_group(session, group.id)
    with study.write() as session:
        # Another thread may have counted it since.
        claim = this.where(Group.counted < group.changes).returning(Group.id)
        if not session.scalar(claim.values(counted=group.changes, is_stale=Group.changes > group.changes)):
            return
        gone = delete(DetectionTally).filter_by(group_id=group.id)
        places = set(
            session.execute(gone.returning(DetectionTally.target, DetectionTally.site_id, DetectionTally.day))
        )
        session.execute(delete(EffortTally).filter_by(group_id=group.id))
        for table, rows in ((DetectionTally, counted.detections), (EffortTally, counted.effort)):
            if rows:
                session.connection().execute(insert(table), rows)
        for row in counted.verdicts:
            session.connection().execute(update(DetectionRow).filter_by(id=row["id"]).values(row))
        mark_due(
            session, places | {(row["target"], row["site_id"], row["day"]) for row in counted.detections}
        )
        note_firsts(session, counted.detections)
