"""How a recording finds its site, and through it its local time."""

import math
from collections.abc import Sequence
from datetime import timedelta, timezone

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_edge.recorders.zones import parse_zone

from ...database.base import insert_new
from ..clock import DAY_S, clock_seconds
from ..tables import RecordingRow
from .tables import DeploymentRow, Site, SiteName


def name_key(name: str) -> str:
    return " ".join(name.casefold().split())


def site_named(session: Session, name: str) -> Site:
    """Made if it is new."""
    if (known := session.get(SiteName, name_key(name))) is None:
        insert_new(session, Site, name=name)
        site_id = session.scalar(select(Site.id).filter_by(name=name))
        insert_new(session, SiteName, name=name_key(name), site_id=site_id)
        known = session.get_one(SiteName, name_key(name))
    return known.site


def place_recordings(session: Session, recordings: Sequence[RecordingRow]) -> None:
    recorders = {one.recorder for one in recordings if one.recorder}
    query = select(DeploymentRow).where(DeploymentRow.recorder.in_(recorders))
    deployments = session.scalars(query).all() if recorders else []
    stated = {name: site_named(session, name) for name in {one.stated_site for one in recordings} if name}
    for recording in recordings:
        deployed = (one.site for one in deployments if _covers(one, recording))
        site = next(deployed, stated.get(recording.stated_site or ""))
        recording.site_id, recording.site = (site.id, site.name) if site else (None, None)
        zone = parse_zone(site.timezone) if site and site.timezone else _own_zone(recording)
        recording.local_s = clock_seconds(recording.start.astimezone(zone)) if recording.start else None


def _own_zone(recording: RecordingRow) -> timezone:
    return timezone(timedelta(seconds=recording.utc_offset_s or 0))


def _covers(deployment: DeploymentRow, recording: RecordingRow) -> bool:
    """Of a recording with only a date, its whole day must be covered; with none, all time."""
    if recording.start:
        first = last = clock_seconds(recording.start.astimezone(_own_zone(recording)))
    elif recording.day:
        first, last = clock_seconds(recording.day), clock_seconds(recording.day) + DAY_S - 1
    else:
        first, last = -math.inf, math.inf
    return (
        deployment.recorder == recording.recorder
        and (deployment.start_s is None or deployment.start_s <= first)
        and (deployment.end_s is None or last < deployment.end_s)
    )
