"""Devices that are only an MQTT client, and short cuts to a study that has devices and a release."""

import queue
import secrets

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from listenpost_edge.mqtt import pinned_context
from listenpost_proto import topics, wire
from listenpost_proto.card import FRONT_ENDS
from listenpost_proto.heartbeat import Heartbeat
from listenpost_proto.joining import JoinRequest, from_join_string
from listenpost_proto.settings import DeviceSettings
from listenpost_server.fleet.enrolment import admit_device, invite_device
from listenpost_server.fleet.releases import publish
from listenpost_server.people.logins import add_person
from listenpost_server.training.detectors import add_detector
from tests.services import LOOPBACK

HEARTBEAT = Heartbeat(agent_version="1", card_version=1, front_ends=FRONT_ENDS, release=0)


def enrol(study, name="peer"):
    """A new device's account and password on the broker."""
    code = from_join_string(invite_device(study, name)).code
    welcome = admit_device(study, JoinRequest(code=code, secret=secrets.token_hex(32)))
    return welcome.device, welcome.password


def release(study, model, **settings):
    """To every device at once. Past days close at once, unless the settings say otherwise."""
    detector = add_detector(study, model, "detector.onnx")
    settings = DeviceSettings(**{"day_closes_after_s": 0, **settings})
    with study.write() as session:
        person = add_person(session, f"Lead {secrets.token_hex(2)}", "lead")
        return publish(study, session, detector, person, settings, staged=False)


def broker_tls(study):
    return pinned_context(study.keys.authority) if study.settings.broker_uses_tls else None


class Peer:
    def __init__(self, study, account, password, client_id=None, will=None, keepalive=60, clean=True):
        self.account, self.password = account, password
        self.inbox, self._events = queue.Queue(), queue.Queue()
        options = {"clean_session": clean, "reconnect_on_failure": False}
        self.client = Client(CallbackAPIVersion.VERSION2, client_id or account, **options)
        self.client.username_pw_set(account, password)
        if tls := broker_tls(study):
            self.client.tls_set_context(tls)
        if will:
            self.client.will_set(will, wire.encode(HEARTBEAT))
        self.client.on_connect = lambda *event: self._events.put(event[3])
        self.client.on_subscribe = lambda *event: self._events.put(event[3][0])
        self.client.on_message = lambda *event: self.inbox.put(event[2])
        self.client.connect(LOOPBACK, study.settings.mqtt_port, keepalive)
        self.client.loop_start()
        self.is_admitted = not self._events.get(timeout=60).is_failure

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def subscribe(self, topic, qos=0):
        self.client.subscribe(topic, qos)
        return not self._events.get(timeout=60).is_failure

    def send(self, kind, record, **options):
        return self.client.publish(topics.up(self.account, kind), wire.encode(record), qos=1, **options)

    def is_answered(self):
        """Whether the next thing that it gets is the reply to a heartbeat."""
        self.subscribe(topics.down(self.account, "#"))
        self.send("heartbeat", HEARTBEAT)
        return self.inbox.get(timeout=60).topic == topics.down(self.account, "reply")
