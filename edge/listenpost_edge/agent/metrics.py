"""The agent's Prometheus metrics."""

import logging
from collections.abc import Callable, Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, start_http_server
from prometheus_client.core import GaugeMetricFamily

from listenpost_proto import spans
from listenpost_proto.heartbeat import Heartbeat
from listenpost_proto.records import Report

log = logging.getLogger(__name__)

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"listenpost_agent_{name}", meaning, labels, registry=REGISTRY)


def _gauge(name: str, meaning: str) -> Gauge:
    return Gauge(f"listenpost_agent_{name}", meaning, registry=REGISTRY)


EFFORT = _counter("effort_seconds", "Audio listened to, summed over channels")
DETECTIONS = _counter("detections", "Detections reported", "target")
UNREADABLE = _counter("unreadable_recordings", "Recordings that could not be used")
REFUSED_RELEASES = _counter("refused_releases", "Releases that failed a check")
GAPS = _counter("gap_seconds", "Time in which live audio was not listened to", "cause")
CONNECTED = _gauge("connected", "1 while connected to the broker")
RELEASE = _gauge("release", "Number of the running release; 0 for none")


class _Vitals:
    """The same figures as the server gets in heartbeats."""

    heartbeat: Callable[[], Heartbeat] | None = None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if self.heartbeat:
            heartbeat = self.heartbeat()
            waiting = (
                "outbox_messages",
                "Messages waiting for the server's receipt",
                heartbeat.outbox_messages,
            )
            for name, meaning, value in (waiting, *heartbeat.health.gauges()):
                yield GaugeMetricFamily(f"listenpost_agent_{name}", meaning, value)


VITALS = _Vitals()
REGISTRY.register(VITALS)


def count_reports(reports: Iterable[Report]) -> None:
    for report in reports:
        EFFORT.inc(spans.duration(report.effort))
        if report.silences:
            GAPS.labels("silence").inc(spans.duration(report.silences))
        for detection in report.detections:
            DETECTIONS.labels(detection.target).inc()


def serve_metrics(port: int) -> None:
    """On loopback, as there is no login. A taken port is no reason to stop listening."""
    try:
        server, _ = start_http_server(port, "127.0.0.1", REGISTRY)
    except OSError as error:
        log.warning("No metrics on port %d: %s. Choose another with --metrics-port.", port, error.strerror)
    else:
        log.info("Metrics at http://127.0.0.1:%d/metrics", server.server_port)
