"""The watch for drift: a shift in a device's scores raises a flag and sends clips to review."""

import time
from collections import Counter
from datetime import timedelta

import numpy as np
from sqlalchemy import Select, delete, insert, or_, select, update
from sqlalchemy.orm import Session, aliased

from listenpost_edge.search.sampling import SAMPLER_TARGET
from listenpost_models.audit.pooling import stratum_sizes
from listenpost_models.audit.shifts import USUAL_DAYS, Shift, find_shift

from ..agreement.consensus import consensus
from ..campaigns.filling import is_answered, move_to_campaign
from ..database.base import now
from ..database.portions import portions
from ..fleet.tables import Device
from ..results.tables import ClipRow, DetectionRow, Group, RecordingRow, ReportRow, Run
from ..review.campaigns import create_campaign
from ..review.tables import Campaign, Task
from ..study import Study
from .tables import DriftFlag, ScoreDay, WatchedGroup

# The clips that a flag sends to review, by why they were taken.
_QUOTAS = {"requested": 10, "audit": 10, "uncertain": 5, "best": 5}
_GROUPS_AT_ONCE = 100
_TURN_S = 10
_DAYS_A_TURN = 1000
# One shift raises one flag, and a flag goes on taking clips as they arrive, for this long.
_WEEK = timedelta(days=7)


def open_flags(session: Session) -> list[DriftFlag]:
    """Newest first."""
    return list(session.scalars(select(DriftFlag).filter_by(closed=None).order_by(DriftFlag.id.desc())))


def verdicts_on(session: Session, flag: DriftFlag) -> Counter[str]:
    """What people have said of its clips."""
    return Counter(
        one.verdict for one in (consensus(session, campaign_id=flag.campaign_id) if flag.campaign_id else [])
    )


def watch_for_drift(study: Study) -> None:
    # A day is judged against those before it, so they must all have been counted.
    if _count_changed_days(study):
        _judge_days(study)
    with study.read() as session:
        recent = [flag.id for flag in open_flags(session) if flag.created > now() - _WEEK]
    for flag in recent:
        with study.write() as session:
            _send_to_review(session, session.get_one(DriftFlag, flag))


def _count_changed_days(study: Study) -> bool:
    """Whether it has caught up. Other chores are waiting, so it stops after a few seconds."""
    changed = select(Group.id, Group.changes).outerjoin(WatchedGroup)
    changed = changed.where(WatchedGroup.changes.is_distinct_from(Group.changes))
    with study.read() as session:
        groups, deadline = session.execute(changed).all(), time.monotonic() + _TURN_S
    for some in map(dict, portions(groups, _GROUPS_AT_ONCE)):
        if time.monotonic() > deadline:
            return False
        with study.read() as session:
            days = _count_days(session, list(some))
        with study.write() as session:
            session.execute(delete(WatchedGroup).where(WatchedGroup.group_id.in_(some)))
            session.execute(insert(WatchedGroup), [{"group_id": x, "changes": n} for x, n in some.items()])
            for key, one in days.items():
                if (known := session.get(ScoreDay, key)) is None or known.sizes != one.sizes:
                    session.merge(one)
    return True


def _count_days(session: Session, groups: list[str]) -> dict[tuple[str, str, str], ScoreDay]:
    """By their keys. Recordings with no date are not watched."""
    names = RecordingRow.group_id, Run.device_id, Run.detector_id
    query = select(*names, RecordingRow.recorder, RecordingRow.day, ReportRow.histograms)
    query = query.select_from(RecordingRow).join(Run).join(ReportRow).where(RecordingRow.group_id.in_(groups))
    query = query.where(
        Run.device_id.is_not(None), RecordingRow.day.is_not(None), RecordingRow.replaced_by.is_(None)
    )
    days: dict[tuple[str, str, str], ScoreDay] = {}
    for group, device, detector, recorder, day, histograms in session.execute(query):
        if (key := (group, str(device), detector)) not in days:
            place = {"group_id": group, "device_id": device, "detector_id": detector, "day": day}
            days[key] = ScoreDay(**place, recorder=recorder or "", sizes={}, changed=now(), is_judged=False)
        for target, histogram in histograms.items():
            days[key].sizes[target] = (stratum_sizes(histogram) + days[key].sizes.get(target, 0)).tolist()
    return days


def _judge_days(study: Study) -> None:
    """A day is over once a later one has been heard of, or nothing has come for it in a day."""
    later = aliased(ScoreDay)
    has_later = select(later.day).filter_by(device_id=ScoreDay.device_id, recorder=ScoreDay.recorder)
    is_over = or_(
        has_later.where(later.day > ScoreDay.day).exists(), ScoreDay.changed < now() - timedelta(days=1)
    )
    with study.read() as session:
        waiting = session.scalars(
            select(ScoreDay).where(~ScoreDay.is_judged, is_over).order_by(ScoreDay.day).limit(_DAYS_A_TURN)
        ).all()
    for day in waiting:
        series = {"device_id": day.device_id, "recorder": day.recorder, "detector_id": day.detector_id}
        # Twice what is needed, as days that were only partly heard are passed over.
        query = select(ScoreDay.sizes).filter_by(**series).where(ScoreDay.day <= day.day)
        with study.write() as session:
            history = session.scalars(query.order_by(ScoreDay.day.desc()).limit(2 * USUAL_DAYS)).all()[::-1]
            for target in sorted(day.sizes.keys() - {SAMPLER_TARGET}):
                if shift := find_shift(np.array([one[target] for one in history if target in one])):
                    _raise_flag(session, day, target, shift)
            session.execute(
                update(ScoreDay).filter_by(**series, group_id=day.group_id).values(is_judged=True)
            )


def _raise_flag(session: Session, day: ScoreDay, target: str, shift: Shift) -> None:
    direction = "up" if shift.share > shift.usual else "down"
    own = {"device_id": day.device_id, "recorder": day.recorder, "target": target}
    is_same = (DriftFlag.group_id == day.group_id) | (
        (DriftFlag.direction == direction) & DriftFlag.day.between(day.day - _WEEK, day.day)
    )
    if session.scalar(select(DriftFlag.id).filter_by(**own).where(is_same).limit(1)):
        return
    message = (
        f"Scores for {target} {'rose' if direction == 'up' else 'fell'} on {day.day}: "
        f"{_percent(shift.share)} of frames scored {shift.score:g} or more, "
        f"where {_percent(shift.usual)} is usual."
    )
    place = {"group_id": day.group_id, "detector_id": day.detector_id, "day": day.day}
    session.add(flag := DriftFlag(**own, **place, direction=direction, message=message))
    if session.get_one(Group, day.group_id).side != "test":
        # The device sent only the day's best detections, which say little of the rest.
        found = select(DetectionRow.id).filter_by(target=target, withheld=False, clip_request=None).join(Run)
        found = found.where(
            Run.id.in_(_runs(flag)), ~select(ClipRow.id).filter_by(detection_id=DetectionRow.id).exists()
        )
        if asked := session.scalars(found.order_by(DetectionRow.id).limit(_QUOTAS["requested"])).all():
            session.execute(
                update(DetectionRow).where(DetectionRow.id.in_(asked)).values(clip_request="wanted")
            )
            session.get_one(Device, day.device_id).has_news = True


def _percent(share: float) -> str:
    return f"{np.format_float_positional(100 * share, 2, fractional=False, trim='-')}%"


def _runs(flag: DriftFlag) -> Select[str]:
    runs = select(Run.id).filter_by(device_id=flag.device_id, detector_id=flag.detector_id)
    return runs.join(RecordingRow).filter_by(group_id=flag.group_id).correlate(None)


def _send_to_review(session: Session, flag: DriftFlag) -> None:
    """Some of each kind of clip, at random. Of a held-out day, only those that were drawn at random."""
    campaign = session.get(Campaign, flag.campaign_id) if flag.campaign_id else None
    is_held_out = session.get_one(Group, flag.group_id).side == "test"
    quotas = {"audit": sum(_QUOTAS.values())} if is_held_out else _QUOTAS
    recordings = _runs(flag).with_only_columns(Run.recording_id)
    clips = select(ClipRow.id).filter_by(target=flag.target, detector_id=flag.detector_id)
    clips = clips.where(ClipRow.recording_id.in_(recordings), ClipRow.sha256.is_not(None)).order_by(
        ClipRow.id
    )
    asked = select(Task.clip_id).filter_by(campaign_id=flag.campaign_id or "")
    new: list[str] = []
    for reason, quota in quotas.items():
        own = clips.where(ClipRow.reason == reason)
        room = quota - len(session.scalars(own.where(ClipRow.id.in_(asked))).all())
        new += session.scalars(own.where(ClipRow.id.not_in(asked), ~is_answered()).limit(max(0, room)))
    if new:
        # Annotators see the name, so it does not name the device.
        campaign = campaign or create_campaign(session, f"Drift {flag.id}: {flag.target}", [flag.target])
        flag.campaign_id = campaign.id
        move_to_campaign(session, campaign.id, new)
