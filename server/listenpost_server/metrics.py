"""The server's Prometheus metrics. Most are read from the database, which all its processes share."""

import logging
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import Select, func, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from .audits.drift import open_flags
from .database.base import now
from .fleet.brokers.tables import MESSAGE_COUNTS
from .fleet.rollouts import held_rollouts
from .fleet.states import device_states
from .fleet.tables import Release
from .jobs.tables import Job
from .operations.backups import last_backup
from .operations.health import Health
from .results.gaps import gap_seconds
from .results.tables import ClipRow
from .results.tallies.upkeep import PAGE_S, catch_up
from .results.totals import DETECTIONS_BY_TARGET, EFFORT_SECONDS
from .review.tables import Campaign, LabelRow, Member
from .review.tasks import OPEN_TASKS
from .study import Study
from .training.tables import BatchRow, DetectorRow

log = logging.getLogger(__name__)

_REGISTRY = CollectorRegistry()
ProcessCollector(registry=_REGISTRY)
REQUESTS = Histogram("listenpost_request_seconds", "Time to answer", ["route"], registry=_REGISTRY)

# Each row's last value is the figure, and those before it are its labels.
Rows = Sequence[Sequence[Any]]
_Read = Callable[[Session], Rows]
# What takes longer than this to count is counted again only after 1,000 times as long, or ten minutes.
_SLOW_S, _REST, _LONGEST_REST_S = 0.05, 1000, 600
_remembered: WeakKeyDictionary[Study, dict[str, tuple[float, Rows]]] = WeakKeyDictionary()


def _rows(query: Select[*tuple[Any, ...]]) -> _Read:
    return lambda session: session.execute(query).all()


def _count_by(column: Any) -> _Read:
    return _rows(select(column, func.count()).group_by(column))


def _of_campaigns(figure: Any) -> _Read:
    return _rows(select(Campaign.id, Campaign.name, figure).where(Campaign.state != "finished"))


def _active_annotators(session: Session) -> Rows:
    lately = Member.last_answered > now() - timedelta(days=1)
    return session.execute(select(func.count(Member.person_id.distinct())).where(lately)).all()


_ANSWERS = select(func.sum(Member.answers)).where(Member.campaign_id == Campaign.id).scalar_subquery()
_CAMPAIGN = ("campaign", "name")
_GAUGES: dict[str, tuple[str, tuple[str, ...], _Read]] = {
    "effort_seconds": ("Audio listened to", (), _rows(EFFORT_SECONDS)),
    "detections": ("Detections", ("target",), _rows(DETECTIONS_BY_TARGET)),
    "clips": ("Clips stored", ("reason",), _count_by(ClipRow.reason)),
    "labels": ("Labels stored", ("origin",), _count_by(LabelRow.origin)),
    "device_gap_seconds": ("Time not listened to", ("device", "cause"), gap_seconds),
    "open_tasks": ("Tasks waiting for an answer", (), _rows(OPEN_TASKS)),
    "campaign_tasks": ("A campaign's tasks", _CAMPAIGN, _of_campaigns(Campaign.task_count)),
    "campaign_open_tasks": ("Those still open", _CAMPAIGN, _of_campaigns(Campaign.open_count)),
    "campaign_answers": ("Answers given in it", _CAMPAIGN, _of_campaigns(_ANSWERS)),
    "active_annotators": ("People who answered in the last day", (), _active_annotators),
    "jobs": ("Jobs", ("state",), _count_by(Job.state)),
    "batches": ("Batches", (), _rows(select(func.count(BatchRow.id)))),
    "detectors": ("Detectors", (), _rows(select(func.count(DetectorRow.id)))),
    "release": ("Number of the newest release", (), _rows(select(func.max(Release.sequence)))),
    "held_releases": ("Staged releases that wait for a lead", (), lambda session: [[held_rollouts(session)]]),
}
# Their tables grow all season.
_MAY_BE_SLOW = {"effort_seconds", "detections", "clips", "labels", "device_gap_seconds"}


class _Collected:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def exposition(study: Study, health: Health) -> bytes:
    """Without its database it still says so."""
    faults = health.faults()
    text = generate_latest(_REGISTRY) + _written(_of_server(study, faults))
    try:
        if not faults["database"]:
            catch_up(study, PAGE_S)
            with study.read() as session:
                text += _written(_of_study(study, session)) + _of_devices(session)
    except OperationalError as error:
        log.error("Cannot read metrics from the database: %s", error.orig)
    return text


def _of_server(study: Study, faults: dict[str, str | None]) -> Iterator[Metric]:
    yield _gauge("ready", "1 while the part answers", ["part"], [(part, not faults[part]) for part in faults])
    disk, backup = shutil.disk_usage(study.settings.data), last_backup(study.settings)
    yield _gauge("disk_free_bytes", "Room where the study's folder is", (), [[disk.free]])
    yield _gauge("disk_size_bytes", "Size of that disk", (), [[disk.total]])
    yield _gauge(
        "last_backup_timestamp_seconds", "0 if there was none", (), [[backup and backup.timestamp()]]
    )


def _of_study(study: Study, session: Session) -> Iterator[Metric]:
    remembered = _remembered.setdefault(study, {})
    for name, (meaning, labels, read) in _GAUGES.items():
        until, rows = remembered.get(name, (0.0, ()))
        if (began := time.monotonic()) >= until:
            rows = read(session)
            if name in _MAY_BE_SLOW and (took := time.monotonic() - began) > _SLOW_S:
                remembered[name] = began + min(took * _REST, _LONGEST_REST_S), rows
        yield _gauge(name, meaning, labels, rows)
    messages = CounterMetricFamily("listenpost_messages", "Messages from devices", labels=["kind", "outcome"])
    for kind, outcome, count in session.execute(MESSAGE_COUNTS):
        messages.add_metric([kind, outcome], count)
    yield messages


def _of_devices(session: Session) -> bytes:
    """Prometheus cannot reach devices in the field, so their heartbeats are passed on.

    Written directly, as the client library takes several times as long over a large fleet's figures,
    during which pages wait. A device's id holds nothing to escape.
    """
    states, flags = device_states(session), Counter(flag.device_id for flag in open_flags(session))
    lines: dict[str, list[str]] = {}
    for state in states:
        label, drift = f'{{device="{state.id}"}}', ("drift_flags", "Open flags of drift", flags[state.id])
        for name, meaning, value in (*state.gauges(), drift):
            if (metric := f"listenpost_device_{name}") not in lines:
                lines[metric] = [f"# HELP {metric} {meaning}\n# TYPE {metric} gauge\n"]
            lines[metric].append(f"{metric}{label} {float(value)}\n")
    text = "".join(chain.from_iterable(lines.values()))
    known = [(state.id, state.name, state.group, 1) for state in states]
    return text.encode() + _written([_gauge("device_info", "Always 1", ["device", "name", "group"], known)])


def _written(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Collected(families))


def _gauge(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    family = GaugeMetricFamily(f"listenpost_{name}", meaning, labels=labels)
    for *values, figure in rows:
        family.add_metric(values, float(figure or 0))
    return family
