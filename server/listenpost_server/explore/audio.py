"""The audio that may be explored: an archive's recordings or devices' clips, and never the test side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median, mode
from typing import Any

from sqlalchemy import Row, Select, func, select
from sqlalchemy.orm import Session

from listenpost_edge.search.sampling import SAMPLER_TARGET
from listenpost_models.defaults import Band, whole_band
from listenpost_proto.errors import ListenpostError

from ..archives.stretches import recordings_of
from ..results.tables import ClipRow, Group, RecordingRow, Run
from ..review.tasks import CHOSEN_BY_DETECTOR
from ..study import Study

IS_OPEN = RecordingRow.group.has(Group.side == "train")
_PAGE = 1000
_LOOKED_AT = 500


@dataclass(frozen=True)
class Usual:
    """What most of the files hold."""

    band: Band
    top_hz: float
    length_s: float


def files_of(archive_id: int | None) -> Select[*tuple[Any, ...]]:
    """Rows with an `id`, a `recording_id`, a `start`, `seconds` and a `sample_rate`.

    Those of devices' clips also have a `channel`, a `sha256` and a `front_end`.
    """
    if archive_id is not None:
        columns = RecordingRow.id.label("recording_id"), (RecordingRow.duration_s * 0).label("start")
        return (
            recordings_of(archive_id)
            .with_only_columns(RecordingRow.id, *columns, RecordingRow.duration_s.label("seconds"))
            .add_columns(RecordingRow.sample_rate)
            .where(IS_OPEN)
            .order_by(None)
        )
    from_device = select(Run.id).where(Run.recording_id == ClipRow.recording_id, Run.device_id.is_not(None))
    # A detector's audit sample must be answered in its own random order.
    is_free = ClipRow.reason.in_(CHOSEN_BY_DETECTOR) | (ClipRow.target == SAMPLER_TARGET)
    return (
        select(
            ClipRow.id, ClipRow.recording_id, ClipRow.start, (ClipRow.end - ClipRow.start).label("seconds")
        )
        .add_columns(RecordingRow.sample_rate, ClipRow.channel, ClipRow.sha256, ClipRow.front_end)
        .join(RecordingRow)
        .where(IS_OPEN, is_free, ClipRow.sha256.is_not(None), from_device.exists())
    )


def seconds_of(session: Session, archive_id: int | None) -> float:
    files = files_of(archive_id).subquery()
    return round(session.scalar(select(func.sum(files.c.seconds))) or 0, 3)


def pages_of(study: Study, archive_id: int | None) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Ids are hashes, so this order is random, and the first results come from all over."""
    query, last = files_of(archive_id), ""
    key = query.selected_columns.id
    while True:
        with study.read() as session:
            if not (page := session.execute(query.where(key > last).order_by(key).limit(_PAGE)).all()):
                return
        last = page[-1].id
        yield page


def usual_of(session: Session, archive_id: int | None) -> Usual:
    query = files_of(archive_id)
    files = session.execute(query.order_by(query.selected_columns.id).limit(_LOOKED_AT)).all()
    if not files:
        raise ListenpostError(
            "Devices have sent no clips to explore yet."
            if archive_id is None
            else "The archive has no recording to explore yet. Those held out for testing are left alone."
        )
    length_s = median(file.seconds for file in files)
    if archive_id is None:
        band = mode((file.front_end["low_hz"], file.front_end["high_hz"]) for file in files)
        return Usual(band, band[1], length_s)
    rate = mode(file.sample_rate for file in files)
    return Usual(whole_band(rate), rate / 2, length_s)
