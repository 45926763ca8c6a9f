"""One connection to the broker: empties the outbox, sends heartbeats and pulls releases."""

import logging
import math
import random
import ssl
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode

from listenpost_proto import topics, wire
from listenpost_proto.base import Record
from listenpost_proto.heartbeat import Health, Reply
from listenpost_proto.joining import Address
from listenpost_proto.release import CHUNK_BYTES, Chunk, Pull
from listenpost_proto.wire import MalformedError, Receipt

from ..mqtt import KEEPALIVE_S, close_client, new_client
from . import metrics
from .health.status import advice
from .meter import CONNECTION_BYTES, FAILED_CONNECTION_BYTES, KEEPALIVE_BYTES_PER_S, exchange_bytes
from .state import NoRoomError

if TYPE_CHECKING:
    from .link import Link

log = logging.getLogger(__name__)

LOOK_AROUND_S = 2.0
LONGEST_WAIT_S = 300.0
# Enough upkeep for a heartbeat with the longest reply.
UPKEEP_MARGIN = 5000
_WINDOW = 8
_TICK_S = 0.2
_FIRST_RESEND_S = 5.0
_LINGER_S = 30
_HEARTBEATS_PER_NEWS = 0.2
# Heartbeats, after which other addresses get a turn: a broker may outlive a server that has moved.
_MOST_UNANSWERED = 4
_UNANSWERED = "the broker takes messages, but the server does not answer"
_REFUSED = (
    "the broker refused this device: it was revoked, or suspended for flooding, or it joined after the "
    "backup that the server was restored from. See the Devices page. After `edge join STRING --replace` with "
    "a new join string, nothing that waits is lost"
)


@dataclass
class _Awaited:
    """Something sent and not yet answered. Its wait starts at the PUBACK, so a slow link is not flooded."""

    last_packet: MQTTMessageInfo
    patience_s: float
    kind: str
    deadline: float = math.inf

    def is_overdue(self) -> bool:
        if self.deadline == math.inf and self.last_packet.is_published():
            self.deadline = time.monotonic() + jitter(self.patience_s)
        return time.monotonic() > self.deadline


class Connection:
    def __init__(self, link: Link, address: Address) -> None:
        # By the study itself, which a broker alone, or a server that the study has left, is not.
        self.was_answered = False
        self.has_moved = False
        self._address = address
        self._link = link
        self._parts = link.parts
        identity = link.parts.identity
        self._client: Client = new_client(identity.device, identity.password, link.addresses.context(address))
        self._client.on_connect = lambda client, _, flags, reason, properties: self._on_connect(str(reason))
        self._client.on_subscribe = lambda *_: self._on_subscribe()
        self._client.on_message = lambda client, _, message: self._on_message(message)
        self._is_ready = False
        self._refusal = "the connection was lost"
        self._patience_s = _FIRST_RESEND_S
        self._in_flight: dict[str, _Awaited] = {}
        self._pull: tuple[Pull, _Awaited] | None = None
        self._reply: _Awaited | None = None
        self._unanswered = 0
        self._last_heartbeat = -math.inf
        self._last_news: tuple[object, ...] | None = None
        self._told: tuple[object, ...] = ()
        self._heartbeats_sent: deque[float | None] = deque(maxlen=20)
        self._pulls_rest_until = -math.inf
        self._looked_at = self._allowed_at = time.monotonic()
        self._is_leaving = False
        self._outbox_seen: tuple[int, int, float] | None = None

    def run(self) -> None:
        """Returns when the window has closed, or the cap has no room for staying connected."""
        meter = self._parts.meter
        try:
            self._client.connect(self._address.host, self._address.port, KEEPALIVE_S)
        except OSError as error:
            got_through = isinstance(error, ssl.SSLError | ConnectionResetError)
            meter.charge("upkeep", CONNECTION_BYTES if got_through else FAILED_CONNECTION_BYTES)
            raise
        meter.charge("upkeep", CONNECTION_BYTES)
        try:
            while self._may_stay():
                self._link.pulse.beat()
                if self._client.loop(_TICK_S) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                    raise ConnectionError(self._refusal)
                if self.has_moved:
                    raise ConnectionError("the study has moved")
                if self._is_ready and not self._is_leaving:
                    self._send_heartbeat()
                if self.was_answered and not self._is_leaving:
                    self._send_pull()
                    self._send_messages()
            log.info("Disconnected until the next window, or until the monthly cap has room")
        finally:
            close_client(self._client)

    def _may_stay(self) -> bool:
        """What is on its way has been paid for, so it gets a moment to arrive."""
        now = time.monotonic()
        if now >= self._looked_at + LOOK_AROUND_S:
            self._parts.meter.charge("upkeep", (now - self._looked_at) * KEEPALIVE_BYTES_PER_S)
            self._looked_at, self._is_leaving = now, not self._link.is_allowed(UPKEEP_MARGIN)
            if not self._is_leaving:
                self._allowed_at = now
                self._look_for_trouble(now)
        return not self._is_leaving or (bool(self._in_flight) and now < self._allowed_at + _LINGER_S)

    def _look_for_trouble(self, now: float) -> None:
        """New trouble, or its end, brings the next heartbeat forward, though not without limit."""
        rested = now >= self._last_heartbeat + self._parts.updater.settings.heartbeat_s * _HEARTBEATS_PER_NEWS
        if rested and _gist(self._link.heartbeat().health) != self._told:
            self._last_news = None

    def _on_connect(self, reason: str) -> None:
        if self._client.is_connected():
            self._client.subscribe(topics.down(self._parts.identity.device, "#"))
        else:
            is_login = reason in ("Not authorized", "Bad user name or password")
            self._refusal = _REFUSED if is_login else f"the broker refused this device: {reason}"

    def _on_subscribe(self) -> None:
        self._is_ready = self._link.is_connected = True
        self._parts.dispatcher.begin()
        metrics.CONNECTED.set(1)
        log.info("Connected to %s", self._address)

    def _on_message(self, message: MQTTMessage) -> None:
        self._patience_s, self._unanswered, self._link.fault = _FIRST_RESEND_S, 0, None
        try:
            match message.topic.rpartition("/")[2]:
                case "receipt":
                    receipt = wire.decode(Receipt, message.payload)
                    self._parts.outbox.settle(receipt)
                    self._in_flight.pop(receipt.message, None)
                    self._outbox_seen = None
                case "reply":
                    self._parts.meter.charge("upkeep", len(message.payload))
                    self._on_reply(wire.decode(Reply, message.payload))
                case "chunk":
                    self._on_chunk(wire.decode(Chunk, message.payload))
        except MalformedError as error:
            log.error("Ignored a message from the server: %s", error)
        except OSError as error:
            # Sending is what empties the disk, so the link stays up.
            log.error("Cannot store what the server sent: %s", error)

    def _on_reply(self, reply: Reply) -> None:
        others = [reply.next_address] if reply.next_address else []
        if reply.has_moved:
            self.has_moved = True
            self._link.addresses.prefer(*others)
            return
        self.was_answered = True
        # The steady clock of an earlier boot would give a wrong time.
        if reply.times and reply.times[0] in self._heartbeats_sent:
            self._reply = self._outbox_seen = None
            self._parts.clock.check(*reply.times)
        with suppress(NoRoomError):
            self._parts.outbox.resend(reply.held)
            self._parts.kept.send(reply.wanted_clips)
        self._parts.updater.follow(reply.handovers)
        if reply.release:
            self._parts.updater.offer(reply.release)
        self._link.addresses.prefer(self._address, *others)

    def _on_chunk(self, chunk: Chunk) -> None:
        try:
            self._parts.updater.receive(chunk)
        except OSError:
            self._pulls_rest_until = time.monotonic() + LONGEST_WAIT_S
            raise

    def _send_heartbeat(self) -> None:
        updater, stretch = self._parts.updater, self._parts.clock.current()
        news = updater.news, stretch.id
        is_due = time.monotonic() >= self._last_heartbeat + updater.settings.heartbeat_s
        if is_due or news != self._last_news or (self._reply and self._gave_up_on(self._reply)):
            heartbeat = self._link.heartbeat().model_copy(update={"pause": self._link.next_pause()})
            if self._reply and news == self._last_news:
                self._unanswered, self._link.fault = self._unanswered + 1, _UNANSWERED
                if self._unanswered >= _MOST_UNANSWERED and len(self._link.addresses.known()) > 1:
                    raise ConnectionError(_UNANSWERED)
            self._parts.meter.charge("upkeep", exchange_bytes(len(wire.encode(heartbeat))))
            self._reply = self._publish("heartbeat", heartbeat)
            self._last_heartbeat, self._last_news = time.monotonic(), news
            self._told = _gist(heartbeat.health)
            self._heartbeats_sent.append(heartbeat.sent)

    def _send_pull(self) -> None:
        """A release may borrow from the rest of the month, since all else depends on it."""
        pull, cost = self._parts.updater.next_pull(), exchange_bytes(CHUNK_BYTES)
        if pull is None or time.monotonic() < self._pulls_rest_until or self._parts.meter.left("data") < cost:
            self._pull = None
        elif self._pull is None or self._pull[0] != pull or self._gave_up_on(self._pull[1]):
            self._parts.meter.charge("data", cost)
            self._pull = pull, self._publish("pull", pull)

    def _send_messages(self) -> None:
        self._in_flight = {
            message: awaited for message, awaited in self._in_flight.items() if not self._gave_up_on(awaited)
        }
        seen = self._parts.outbox.additions, len(self._in_flight), self._looked_at
        if seen == self._outbox_seen:
            return
        self._outbox_seen = seen
        while len(self._in_flight) < _WINDOW:
            kinds = {message: awaited.kind for message, awaited in self._in_flight.items()}
            parts = self._parts.dispatcher.next_parts(kinds, self._parts.updater.settings.heartbeat_s)
            if not parts:
                return
            self._in_flight[parts[0].message] = [self._publish("part", part, part.kind) for part in parts][-1]

    def _gave_up_on(self, awaited: _Awaited) -> bool:
        """If so, whatever is sent next waits twice as long."""
        if not awaited.is_overdue():
            return False
        self._patience_s = min(awaited.patience_s * 2, LONGEST_WAIT_S)
        return True

    def _publish(self, topic: topics.UpKind, record: Record, kind: str = "") -> _Awaited:
        packet = self._client.publish(
            topics.up(self._parts.identity.device, topic), wire.encode(record), qos=1
        )
        if packet.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise ConnectionError(self._refusal)
        return _Awaited(packet, self._patience_s, kind)


def _gist(health: Health) -> tuple[object, ...]:
    return advice(health), health.off_schedule


def jitter(seconds: float) -> float:
    """Keeps a fleet from coming back all in the same second."""
    return seconds * random.uniform(0.75, 1.25)
