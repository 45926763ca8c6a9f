"""The server's Prometheus metrics: counters kept in this process, and gauges read from the database."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from .fleet.tables import Device, Release
from .jobs.tables import Job
from .results.gaps import gap_seconds
from .results.tables import ClipRow
from .results.totals import DETECTIONS_BY_TARGET, EFFORT_SECONDS
from .review.tables import LabelRow
from .review.tasks import OPEN_TASKS
from .study import Study

_REGISTRY = CollectorRegistry()
ProcessCollector(registry=_REGISTRY)

MESSAGES = Counter("listenpost_messages", "Messages from devices", ["kind", "outcome"], registry=_REGISTRY)
REQUESTS = Histogram("listenpost_request_seconds", "Time to answer", ["route"], registry=_REGISTRY)
BROKER_CONNECTED = Gauge("listenpost_broker_connected", "1 while ingest is listening", registry=_REGISTRY)


def _count_by(column: Any) -> Select[Any, int]:
    return select(column, func.count()).group_by(column)


# Each query's last column is the value; a column before it is the label.
_FROM_DATABASE: dict[str, tuple[str, Select[*tuple[Any, ...]]]] = {
    "effort_seconds": ("Audio listened to", EFFORT_SECONDS),
    "detections": ("Detections", DETECTIONS_BY_TARGET),
    "clips": ("Clips stored", _count_by(ClipRow.reason)),
    "open_tasks": ("Tasks waiting for an answer", OPEN_TASKS),
    "labels": ("Labels stored", _count_by(LabelRow.origin)),
    "jobs": ("Jobs", _count_by(Job.state)),
    "release": ("Number of the newest release", select(func.max(Release.sequence))),
}


class _StudyCollector:
    def __init__(self, session: Session) -> None:
        self._session = session

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (meaning, query) in _FROM_DATABASE.items():
            labels = [str(column.key) for column in query.selected_columns][:-1]
            family = GaugeMetricFamily(f"listenpost_{name}", meaning, labels=labels)
            for *values, value in self._session.execute(query):
                family.add_metric(values, value or 0)
            yield family
        yield from self._device_gauges()

    def _device_gauges(self) -> Iterator[GaugeMetricFamily]:
        """Prometheus cannot reach devices in the field, so their heartbeats are passed on."""
        families: dict[str, GaugeMetricFamily] = {}
        for device in self._session.scalars(select(Device)):
            for name, meaning, value in _figures(device):
                new = GaugeMetricFamily(f"listenpost_device_{name}", meaning, labels=["device"])
                families.setdefault(name, new).add_metric([device.id], value)
        yield from families.values()
        gaps = GaugeMetricFamily(
            "listenpost_device_gap_seconds", "Time not listened to", labels=["device", "cause"]
        )
        for device_id, cause, seconds in gap_seconds(self._session):
            gaps.add_metric([device_id, cause], seconds)
        yield gaps


def _figures(device: Device) -> Iterator[tuple[str, str, float]]:
    if device.last_seen and (heartbeat := device.heartbeat):
        yield "last_seen_timestamp_seconds", "Time of the last heartbeat", device.last_seen.timestamp()
        yield "release", "Number of the running release", heartbeat.release
        yield "outbox_messages", "Messages waiting for a receipt", heartbeat.outbox_messages
        held = sum(tally.detections for tally in device.held_back)
        yield "held_detections", "Detections known only from summaries", held
        yield from heartbeat.health.gauges()


def exposition(study: Study) -> bytes:
    with study.read() as session:
        return generate_latest(_REGISTRY) + generate_latest(_StudyCollector(session))
