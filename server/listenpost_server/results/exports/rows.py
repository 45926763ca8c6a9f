"""The rows of each export, the header first. One group's detections are all that is ever held."""

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import lru_cache
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_proto.base import derive_id
from listenpost_proto.errors import ListenpostError
from listenpost_proto.tables import as_text

from ...study import Study
from ..clock import HOUR_S
from ..finding import in_groups
from ..presence.occasions import View, are_best_rejected, histories, occasions_of, status
from ..presence.tables import PresenceCheck
from ..selection import Selection
from ..sites.plot import KM_A_DEGREE
from ..sites.tables import Site
from ..tables import DetectionRow, RecordingRow, Run
from ..tallies.tables import DetectionTally
from ..totals import sums, targets

Rows = Iterator[Sequence[object]]

DETECTION_COLUMNS = (
    *("file", "start", "end", "label", "score", "verdict", "judge", "site", "recorder", "time", "date"),
    *("channel", "detector", "recording", "detection"),
)
_MOST_OCCASIONS = 5000
_CODES = {"present": 1, "not detected": 0, "unreviewed": "NA", "no effort": "NA"}
_DARWIN_CORE = (
    *("occurrenceID", "basisOfRecord", "occurrenceStatus", "scientificName", "eventDate", "locationID"),
    *("decimalLatitude", "decimalLongitude", "geodeticDatum", "coordinateUncertaintyInMeters"),
    *("dataGeneralizations", "samplingProtocol", "identificationVerificationStatus", "identificationRemarks"),
)
_VERIFIED = {"people": "verified by people", "simulated": "unverified (simulated annotators)"}

_text = lru_cache(maxsize=1024)(as_text)


def detections_by_group(study: Study, selection: Selection) -> Iterator[list[tuple[Any, ...]]]:
    """With the cells of DETECTION_COLUMNS, not yet safe for a spreadsheet. The earliest group first."""
    day = func.min(DetectionTally.day).nulls_last()
    query = select(DetectionTally.group_id).where(selection.of_tallies()).group_by(DetectionTally.group_id)
    with study.read() as session:
        groups = session.scalars(query.order_by(day, DetectionTally.group_id)).all()
    names = "run_id", "start", "end", "target", "score", "verdict", "judge", "id"
    columns = [getattr(DetectionRow, name) for name in names]
    for group in groups:
        with study.read() as session:
            found = session.connection().execute(in_groups(selection, [group], *columns)).all()
            runs = _runs(session, group)
        found = sorted(
            (one for one in found if one[0] in runs), key=lambda one: (runs[one[0]][0], one[1], one[3])
        )
        rows = []
        for run_id, start, end, target, score, verdict, judge, key in found:
            _, name, site, recorder, began, dated, rest = runs[run_id]
            time = (began + timedelta(seconds=start)).isoformat(timespec="milliseconds") if began else ""
            rows.append(
                (
                    name,
                    start,
                    end,
                    target,
                    score,
                    verdict,
                    judge,
                    site,
                    recorder,
                    time,
                    time[:10] or dated,
                    *rest,
                    key,
                )
            )
        yield rows


def detections(study: Study, selection: Selection) -> Rows:
    yield DETECTION_COLUMNS
    for rows in detections_by_group(study, selection):
        yield from map(safe_detection, rows)


def safe_detection(row: tuple[Any, ...]) -> tuple[Any, ...]:
    return _text(row[0]), row[1], row[2], _text(row[3]), *row[4:7], _text(row[7]), _text(row[8]), *row[9:]


def effort(study: Study, selection: Selection) -> Rows:
    """A day without a row had no effort."""
    with study.read() as session:
        names: dict[int | None, str] = dict(session.execute(select(Site.id, Site.name)).all())
        chosen = [selection.target] if selection.target else targets(session)
    yield "site", "date", "label", "hours", "detections", "confirmed", "rejected"
    for target in chosen:
        with study.read() as session:
            found = sums(
                session, selection.model_copy(update={"verdict": "all", "target": target}), "site_id", "day"
            )
        for site_id, day in sorted(found, key=lambda key: (names.get(key[0], ""), str(key[1]))):
            one, place = found[site_id, day], (_text(names.get(site_id, "")), day or "", _text(target))
            yield *place, round(one.seconds / HOUR_S, 6), one.detections, one.confirmed, one.rejected


def detection_histories(study: Study, selection: View, best: int | None) -> Rows:
    """A row for each site: a code for each occasion, then the hours listened on each."""
    if selection.min_score or selection.verdict not in ("confirmed", "kept"):
        raise ListenpostError("A detection history takes no least score, and the verdict confirmed or kept.")
    with study.read() as session:
        selection = selection.model_copy(update={"target": selection.target or _only_target(session)})
        selection = selection.like(check := session.get(PresenceCheck, selection.target))
        if (occasions := occasions_of(session, selection, _MOST_OCCASIONS)) is None:
            raise ListenpostError(f"No site has dated effort for {selection.target}.")
        if check and selection.is_of(check, occasions):
            best = best or check.best
        starts = [occasions.start(number) for number in range(occasions.count)]
        rows: list[Sequence[object]] = [
            ("site", *(f"y.{day}" for day in starts), *(f"hours.{day}" for day in starts))
        ]
        for site, cells in histories(session, selection, occasions):
            codes = []
            for number, cell in enumerate(cells):
                known = status(cell)
                if selection.verdict == "kept":
                    known = "present" if cell.kept else status(cell, best_are_rejected=True)
                elif known == "unreviewed" and best and cell.refuted >= best:
                    of_cell = occasions.selection(selection.target, site.name, number)
                    known = status(cell, are_best_rejected(session, of_cell, best))
                codes.append(_CODES[known])
            rows.append((_text(site.name), *codes, *(round(cell.seconds / HOUR_S, 6) for cell in cells)))
    yield from rows


def darwin_core(study: Study, selection: Selection, grid: float, scientific_name: str | None) -> Rows:
    """No name of a site, file or recorder is given, since any of them can give a position away."""
    if scientific_name and not selection.target:
        raise ListenpostError("A scientific name is for one target. Choose it.")
    if selection.verdict == "rejected":
        raise ListenpostError("Rejected detections are not occurrences.")
    with study.read() as session:
        places = {site.name: _location(study, site, grid) for site in session.scalars(select(Site))}
    yield _DARWIN_CORE
    for rows in detections_by_group(study, selection):
        for _, _, _, target, score, verdict, judge, site, _, time, day, *_, key in rows:
            if verdict != "no":
                yield (
                    *(f"urn:listenpost:{study.keys.study_id}:{key}", "MachineObservation", "present"),
                    *(_text(scientific_name or target), time or day, *places.get(site, [""] * 6)),
                    "passive acoustic monitoring",
                    _VERIFIED.get(judge, "unverified") if verdict == "yes" else "unverified",
                    f"detector's score {score:.3f}; verdict {verdict} ({judge})",
                )


def _only_target(session: Session) -> str:
    if len(known := targets(session)) > 1:
        raise ListenpostError(f"A history is of one target. Choose it, as with --target: {', '.join(known)}.")
    if not known:
        raise ListenpostError("Nothing has been listened to yet.")
    return known[0]


def _location(study: Study, site: Site, grid: float) -> tuple[object, ...]:
    key = derive_id(study.keys.study_id, "site", site.id)[:12]
    if site.latitude is None or site.longitude is None:
        return key, "", "", "", "", ""
    if not grid:
        return key, site.latitude, site.longitude, "WGS84", "", ""
    latitude, longitude = _cell_centre(site.latitude, grid, 90), _cell_centre(site.longitude, grid, 180)
    widest = math.cos(math.radians(max(0, abs(latitude) - grid / 2)))
    # The extra covers the longer degrees near the poles.
    metres = math.ceil(1005 * KM_A_DEGREE * grid / 2 * math.hypot(1, widest))
    return key, latitude, longitude, "WGS84", metres, f"Position is the centre of a {grid:g} degree grid cell"


def _cell_centre(degrees: float, grid: float, limit: int) -> float:
    centre = (math.floor(min(degrees, limit - 1e-6) / grid + 1e-9) + 0.5) * grid
    return round(max(-limit, min(limit, centre)), 6)


def _runs(session: Session, group: str) -> dict[str, tuple[Any, ...]]:
    """What the rows of each run share, after its place in the order."""
    query = (
        select(Run.id, Run.channel, Run.detector_id, RecordingRow)
        .join(RecordingRow)
        .filter_by(group_id=group)
    )
    order = RecordingRow.local_s, RecordingRow.name, Run.channel, Run.id
    return {
        key: (
            place,
            one.name,
            one.site or "",
            one.recorder or "",
            one.time_at(0),
            one.day or "",
            (channel + 1, detector, one.id),
        )
        for place, (key, channel, detector, one) in enumerate(session.execute(query.order_by(*order)))
    }
