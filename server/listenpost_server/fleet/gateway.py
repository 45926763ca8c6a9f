"""The server's end of MQTT. A device is known by its topic, never by what its payload says."""

import logging
import threading

from paho.mqtt.client import MQTTMessage
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from listenpost_edge.mqtt import KEEPALIVE_S, new_client, pinned_context
from listenpost_proto import topics, wire
from listenpost_proto.base import Record
from listenpost_proto.heartbeat import Heartbeat
from listenpost_proto.release import Pull
from listenpost_proto.wire import MalformedError, Part

from .. import metrics
from ..database.base import now
from ..settings import LOOPBACK
from ..study import Study
from .accounts import SERVER_ACCOUNT
from .ingest import receive_part, reject
from .releases import read_chunk, reply_to
from .tables import Device

log = logging.getLogger(__name__)

_NEWS_EVERY_S = 0.5


class Gateway:
    def __init__(self, study: Study) -> None:
        self.is_listening = threading.Event()
        self._study = study
        tls = pinned_context(study.keys.certificate) if study.settings.uses_tls else None
        self._client = new_client(SERVER_ACCOUNT, study.keys.broker_password, tls)
        self._client.reconnect_delay_set(1, 1)
        self._client.on_connect = lambda client, *_: self._subscribe()
        self._client.on_subscribe = lambda *_: self.is_listening.set()
        self._client.on_disconnect = lambda *_: self.is_listening.clear()
        self._client.on_message = lambda client, _, message: self._on_message(message)
        metrics.BROKER_CONNECTED.set_function(self.is_listening.is_set)

    def run(self, stop: threading.Event) -> None:
        self._client.connect_async(LOOPBACK, self._study.settings.mqtt_port, KEEPALIVE_S)
        self._client.loop_start()
        try:
            while not stop.wait(_NEWS_EVERY_S):
                try:
                    self._send_news()
                except SQLAlchemyError as error:
                    log.error("Cannot reach the database: %s", error)
        finally:
            self._client.disconnect()
            self._client.loop_stop()

    def _subscribe(self) -> None:
        self._client.subscribe(topics.ALL_UP)

    def _on_message(self, message: MQTTMessage) -> None:
        if not (parts := topics.parse(message.topic)):
            return
        _, device, kind = parts
        try:
            try:
                self._handle(device, kind, bytes(message.payload))
            except MalformedError as error:
                reject(self._study, device, str(error))
        except Exception:
            log.exception("Could not take a message from %s. The device keeps it and will try again.", device)

    def _handle(self, device: str, kind: str, payload: bytes) -> None:
        match kind:
            case "part":
                if receipt := receive_part(self._study, device, wire.decode(Part, payload)):
                    self._send(device, "receipt", receipt)
            case "heartbeat":
                self._reply(device, wire.decode(Heartbeat, payload))
            case "pull":
                self._send(device, "chunk", read_chunk(self._study, wire.decode(Pull, payload)))
            case _:
                raise MalformedError(f"it came on the unknown topic {kind[:40]!r}")

    def _reply(self, device_id: str, heartbeat: Heartbeat | None) -> None:
        with self._study.write() as session:
            device = session.get_one(Device, device_id)
            device.has_news = False
            if heartbeat:
                device.last_seen, device.heartbeat_json = now(), heartbeat.model_dump(mode="json")
            reply = device.heartbeat and reply_to(session, device, device.heartbeat)
        if reply and heartbeat and heartbeat.sent is not None:
            reply = reply.model_copy(update={"times": (heartbeat.sent, now().timestamp())})
        if reply:
            self._send(device_id, "reply", reply)

    def _send_news(self) -> None:
        if self.is_listening.is_set():
            with self._study.read() as session:
                devices = session.scalars(select(Device.id).filter_by(has_news=True)).all()
            for device in devices:
                self._reply(device, None)

    def _send(self, device: str, kind: topics.DownKind, record: Record) -> None:
        # QoS 0: a device asks again for whatever it does not get.
        self._client.publish(topics.down(device, kind), wire.encode(record))
