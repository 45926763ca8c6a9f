"""Queries for the study's totals, over each recording's newest run."""

from sqlalchemy import func, select

from .tables import DetectionRow, Effort, Run

_BY_RUN = (
    select(Run.recording_id, func.sum(Effort.end - Effort.start).label("seconds"))
    .join(Effort)
    .where(Run.is_current)
    .group_by(Run.id)
    .subquery()
)
# The channels of a recording are heard at the same time, so they count once.
_BY_RECORDING = (
    select(func.max(_BY_RUN.c.seconds).label("seconds")).group_by(_BY_RUN.c.recording_id).subquery()
)

EFFORT_SECONDS = select(func.sum(_BY_RECORDING.c.seconds))
DETECTIONS_BY_TARGET = (
    select(DetectionRow.target, func.count()).join(Run).where(Run.is_current).group_by(DetectionRow.target)
)
