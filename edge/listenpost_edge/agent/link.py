"""The device's end of MQTT: empties the outbox, sends heartbeats and pulls releases."""

import logging
import math
import random
import sqlite3
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode

from listenpost_proto import topics, wire
from listenpost_proto.base import Record
from listenpost_proto.heartbeat import Heartbeat, Reply
from listenpost_proto.release import Chunk, Pull
from listenpost_proto.settings import DeviceSettings
from listenpost_proto.wire import MalformedError, Receipt

from ..mqtt import KEEPALIVE_S, new_client, pinned_context
from . import metrics
from .enrolment import Identity
from .kept_clips import KeptClips
from .outbox import Outbox
from .updates import Updater

log = logging.getLogger(__name__)

_WINDOW = 8
_TICK_S = 0.25
_FIRST_WAIT_S = 1.0
_FIRST_RESEND_S = 5.0
_LONGEST_WAIT_S = 300.0


class Link:
    """Reconnects for ever. Each connection starts afresh, as only the outbox is trusted to remember."""

    def __init__(
        self,
        identity: Identity,
        outbox: Outbox,
        updater: Updater,
        kept: KeptClips,
        heartbeat: Callable[[], Heartbeat],
    ) -> None:
        self.identity = identity
        self.outbox = outbox
        self.updater = updater
        self.kept = kept
        self.heartbeat = heartbeat

    def run(self, stop: threading.Event) -> None:
        self.outbox.retry_rejected()
        wait = _FIRST_WAIT_S
        while not stop.is_set():
            connection = _Connection(self)
            try:
                connection.run(stop)
            except (OSError, sqlite3.Error) as error:
                wait = _FIRST_WAIT_S if connection.was_answered else min(wait * 1.5, _LONGEST_WAIT_S)
                log.warning("No link to %s (%s). Trying again in %.0f s.", self.identity.host, error, wait)
                stop.wait(_jitter(wait))
            finally:
                metrics.CONNECTED.set(0)


@dataclass
class _Awaited:
    """Something sent and not yet answered. Its wait starts at the PUBACK, so a slow link is not flooded."""

    last_packet: MQTTMessageInfo
    patience_s: float
    deadline: float = math.inf

    def is_overdue(self) -> bool:
        if self.deadline == math.inf and self.last_packet.is_published():
            self.deadline = time.monotonic() + _jitter(self.patience_s)
        return time.monotonic() > self.deadline


class _Connection:
    def __init__(self, link: Link) -> None:
        self.was_answered = False
        self._link = link
        identity = link.identity
        tls = pinned_context(identity.certificate) if identity.certificate else None
        self._client: Client = new_client(identity.device, identity.secret, tls)
        self._client.on_connect = lambda client, _, flags, reason, properties: self._on_connect(str(reason))
        self._client.on_subscribe = lambda *_: self._on_subscribe()
        self._client.on_message = lambda client, _, message: self._on_message(message)
        self._is_ready = False
        self._refusal = "the connection was lost"
        self._patience_s = _FIRST_RESEND_S
        self._in_flight: dict[str, _Awaited] = {}
        self._pull: tuple[Pull, _Awaited] | None = None
        self._reply: _Awaited | None = None
        self._last_heartbeat = -math.inf
        self._last_news: tuple[int, str | None] | None = None

    def run(self, stop: threading.Event) -> None:
        self._client.connect(self._link.identity.host, self._link.identity.broker_port, KEEPALIVE_S)
        try:
            while not stop.is_set():
                if self._client.loop(_TICK_S) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                    raise ConnectionError(self._refusal)
                if self._is_ready:
                    self._send_heartbeat()
                    self._send_pull()
                    self._send_messages()
        finally:
            self._client.disconnect()

    def _on_connect(self, reason: str) -> None:
        if self._client.is_connected():
            self._client.subscribe(topics.down(self._link.identity.device, "#"))
        else:
            self._refusal = f"the broker refused this device: {reason}"

    def _on_subscribe(self) -> None:
        self._is_ready = True
        metrics.CONNECTED.set(1)
        log.info("Connected to %s", self._link.identity.host)

    def _on_message(self, message: MQTTMessage) -> None:
        self.was_answered, self._patience_s = True, _FIRST_RESEND_S
        try:
            match message.topic.rpartition("/")[2]:
                case "receipt":
                    receipt = wire.decode(Receipt, message.payload)
                    self._link.outbox.settle(receipt)
                    self._in_flight.pop(receipt.message, None)
                case "reply":
                    self._on_reply(wire.decode(Reply, message.payload))
                case "chunk":
                    self._link.updater.receive(wire.decode(Chunk, message.payload))
        except MalformedError as error:
            log.error("Ignored a message from the server: %s", error)

    def _on_reply(self, reply: Reply) -> None:
        self._reply = None
        self._link.kept.send(reply.wanted_clips)
        if reply.release:
            self._link.updater.offer(reply.release)

    def _send_heartbeat(self) -> None:
        updater = self._link.updater
        interval_s = (updater.running.settings if updater.running else DeviceSettings()).heartbeat_s
        news = updater.sequence, updater.refusal
        is_due = time.monotonic() >= self._last_heartbeat + interval_s or news != self._last_news
        if is_due or (self._reply and self._gave_up_on(self._reply)):
            self._reply = self._publish("heartbeat", self._link.heartbeat())
            self._last_heartbeat, self._last_news = time.monotonic(), news

    def _send_pull(self) -> None:
        pull = self._link.updater.next_pull()
        if pull is None:
            self._pull = None
        elif self._pull is None or self._pull[0] != pull or self._gave_up_on(self._pull[1]):
            self._pull = pull, self._publish("pull", pull)

    def _send_messages(self) -> None:
        self._in_flight = {
            message: awaited for message, awaited in self._in_flight.items() if not self._gave_up_on(awaited)
        }
        while len(self._in_flight) < _WINDOW and (parts := self._link.outbox.next_to_send(self._in_flight)):
            self._in_flight[parts[0].message] = [self._publish("part", part) for part in parts][-1]

    def _gave_up_on(self, awaited: _Awaited) -> bool:
        """If so, whatever is sent next waits twice as long."""
        if not awaited.is_overdue():
            return False
        self._patience_s = min(awaited.patience_s * 2, _LONGEST_WAIT_S)
        return True

    def _publish(self, kind: topics.UpKind, record: Record) -> _Awaited:
        packet = self._client.publish(topics.up(self._link.identity.device, kind), wire.encode(record), qos=1)
        if packet.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise ConnectionError(self._refusal)
        return _Awaited(packet, self._patience_s)


def _jitter(seconds: float) -> float:
    """Keeps a fleet from coming back all in the same second."""
    return seconds * random.uniform(0.75, 1.25)
