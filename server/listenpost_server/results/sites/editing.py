"""Changing sites and deployments. The results follow as their groups are counted again."""

import math
from datetime import datetime

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from listenpost_edge.recorders.zones import parse_zone
from listenpost_proto.errors import ListenpostError

from ..clock import clock_seconds
from ..presence.tables import PresenceCell
from ..recordings import mark_stale
from ..tables import Group, RecordingRow
from ..webhook.tables import FirstDetection
from .placing import name_key, site_named
from .tables import DeploymentRow, Site, SiteName


def change_site(
    session: Session, site: Site, name: str, latitude: float | None, longitude: float | None, timezone: str
) -> None:
    if (latitude is None) != (longitude is None):
        raise ListenpostError("Give both a latitude and a longitude, or neither.")
    if timezone:
        parse_zone(timezone)
    known = session.get(SiteName, name_key(_checked(name)))
    if known and known.site_id != site.id:
        raise ListenpostError(f'"{name}" is or was the name of another site. Merge the two if they are one.')
    if not known:
        session.add(SiteName(name=name_key(name), site_id=site.id))
    if (timezone or None) != site.timezone:
        _place_again(session, RecordingRow.site_id == site.id)
    if name != site.name:
        session.execute(update(RecordingRow).filter_by(site_id=site.id).values(site=name))
    site.name, site.latitude, site.longitude, site.timezone = name, latitude, longitude, timezone or None


def merge_site(session: Session, site: Site, into: Site) -> None:
    """`into` takes over its recordings, deployments and names."""
    if site.id == into.id:
        raise ListenpostError("Choose another site to merge this one into.")
    _place_again(session, RecordingRow.site_id == site.id)
    session.execute(update(RecordingRow).filter_by(site_id=site.id).values(site_id=into.id, site=into.name))
    for table in (DeploymentRow, SiteName):
        session.execute(update(table).filter_by(site_id=site.id).values(site_id=into.id))
    if into.latitude is None:
        into.latitude, into.longitude = site.latitude, site.longitude
    # SQLite may give its id to the next new site.
    for about in (FirstDetection, PresenceCell):
        session.execute(delete(about).filter_by(site_id=site.id))
    session.execute(delete(Site).filter_by(id=site.id))


def save_deployment(
    session: Session, key: int | None, recorder: str, site: str, start: datetime | None, end: datetime | None
) -> DeploymentRow:
    """Add one, or change the one with that key. Times are on the recorder's clock."""
    if start and end and start >= end:
        raise ListenpostError("A deployment must end after it starts.")
    start_s, end_s = (clock_seconds(one) if one else None for one in (start, end))
    others = (
        select(DeploymentRow).filter_by(recorder=_checked(recorder)).where(DeploymentRow.id != (key or 0))
    )
    for other in session.scalars(others):
        if _starts_before(start_s, other.end_s) and _starts_before(other.start_s, end_s):
            raise ListenpostError(
                f"{recorder} stands at {other.site.name} for some of that time. End that deployment first."
            )
    site_id = site_named(session, _checked(site)).id
    row = session.get_one(DeploymentRow, key) if key else DeploymentRow(recorder=recorder)
    _place_again(session, RecordingRow.recorder.in_({recorder, row.recorder}))
    row.recorder, row.site_id, row.start_s, row.end_s = recorder, site_id, start_s, end_s
    session.add(row)
    return row


def remove_deployment(session: Session, row: DeploymentRow) -> None:
    _place_again(session, RecordingRow.recorder == row.recorder)
    session.delete(row)


def _place_again(session: Session, recordings: ColumnElement[bool]) -> None:
    mark_stale(session, Group.id.in_(select(RecordingRow.group_id).where(recordings)), is_misplaced=True)


def _starts_before(start_s: float | None, end_s: float | None) -> bool:
    return (-math.inf if start_s is None else start_s) < (math.inf if end_s is None else end_s)


def _checked(name: str) -> str:
    if not name.strip():
        raise ListenpostError("A name cannot be blank.")
    return name
