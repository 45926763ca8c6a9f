"""One test for each fault of the stock broker, and for what devices may not do."""

import queue
import secrets
import socket
from contextlib import suppress

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from listenpost_proto import topics, wire
from listenpost_proto.card import FRONT_ENDS
from listenpost_proto.heartbeat import Heartbeat
from listenpost_proto.joining import from_join_string
from listenpost_server.fleet.accounts import SERVER_ACCOUNT
from listenpost_server.fleet.tables import Device, ProblemRow
from tests.stack import Server
from tests.support import wait_until

HEARTBEAT = wire.encode(Heartbeat(agent_version="1", card_version=1, front_ends=FRONT_ENDS, release=0))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("broker")) as running:
        yield running.log_in()


class Peer:
    def __init__(self, server, account, password, client_id=None, will=None, keepalive=60):
        self.account, self.password = account, password
        self.inbox, self._events = queue.Queue(), queue.Queue()
        self.client = Client(CallbackAPIVersion.VERSION2, client_id or account, reconnect_on_failure=False)
        self.client.username_pw_set(account, password)
        if will:
            self.client.will_set(will, HEARTBEAT)
        self.client.on_connect = lambda *event: self._events.put(event[3])
        self.client.on_subscribe = lambda *event: self._events.put(event[3][0])
        self.client.on_message = lambda *event: self.inbox.put(event[2].topic)
        self.client.connect("127.0.0.1", server.settings.mqtt_port, keepalive)
        self.client.loop_start()
        self.is_admitted = not self._events.get(timeout=30).is_failure

    def subscribe(self, topic):
        self.client.subscribe(topic)
        return not self._events.get(timeout=30).is_failure

    def is_answered(self):
        self.subscribe(topics.down(self.account, "#"))
        self.client.publish(topics.up(self.account, "heartbeat"), HEARTBEAT, qos=1)
        return self.inbox.get(timeout=30) == topics.down(self.account, "reply")


@pytest.fixture
def connect(server):
    peers = []

    def connect(account=None, password=None, **options):
        if account is None:
            password = secrets.token_hex(32)
            request = {"code": from_join_string(server.join_string()).code, "secret": password}
            account = server.admin.post("/api/join", json=request).json()["device"]
        peers.append(Peer(server, account, password, **options))
        return peers[-1]

    yield connect
    for peer in peers:
        peer.client.disconnect()
        peer.client.loop_stop()


def test_a_failed_login_neither_gets_in_nor_evicts_anyone(connect):
    device = connect()
    assert not connect(SERVER_ACCOUNT, "wrong").is_admitted
    assert not connect(device.account, "wrong").is_admitted
    assert not connect("nobody", "").is_admitted
    assert not connect(client_id=SERVER_ACCOUNT).is_admitted
    assert device.is_answered()


def test_a_device_neither_reads_nor_writes_as_another(server, connect):
    one, other = connect(), connect()
    for topic in ("#", "v1/up/#", "v1/down/+/reply", topics.down(other.account, "#"), "$SYS/#"):
        assert not one.subscribe(topic)
    other.subscribe(topics.down(other.account, "#"))
    one.client.publish(topics.up(other.account, "heartbeat"), HEARTBEAT, qos=1)
    one.client.publish(topics.down(other.account, "receipt"), b"forged", qos=1)
    assert one.is_answered()
    assert server.rows(Device, Device.id == other.account)[0].last_seen is None
    assert other.is_answered()


def test_a_will_cannot_bypass_the_topic_rules(connect):
    assert not connect(will=topics.up("someone-else", "heartbeat")).is_admitted


def test_nothing_is_retained_for_whoever_connects_next(connect):
    one = connect()
    one.client.publish(topics.up(one.account, "heartbeat"), HEARTBEAT, qos=1, retain=True).wait_for_publish(
        30
    )
    assert connect().is_answered()


def test_a_device_that_comes_back_takes_over_from_its_dead_link(connect):
    peer = connect()
    for _ in range(3):
        assert peer.is_answered()
        peer = connect(peer.account, peer.password)


def test_an_oversized_packet_cuts_off_only_its_sender(server, connect):
    sender = connect()
    sender.client.publish(topics.up(sender.account, "part"), bytes(wire.MAX_PACKET_BYTES + 1))
    wait_until(lambda: not sender.client.is_connected())
    assert f"Cut off {sender.account}: a packet of 262145 bytes is over the limit" in server.log
    assert connect().is_answered()


def test_a_silent_link_is_dropped(connect):
    peer = connect(keepalive=1)
    peer.client.loop_stop()
    link = peer.client.socket()
    link.settimeout(30)
    with suppress(ConnectionResetError):
        # At most the answer to a last ping comes before the end; a link kept open would time out.
        assert link.makefile("rb").read() in (b"", b"\xd0\x00")


def test_rubbish_is_named_and_the_rest_goes_on(server, connect):
    with socket.create_connection(("127.0.0.1", server.settings.mqtt_port)) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
    peer = connect()
    peer.client.publish(topics.up(peer.account, "part"), b"\xc1", qos=1)
    peer.client.publish(f"v1/up/{peer.account}/postcard", b"", qos=1)
    assert peer.is_answered()
    causes = {problem.cause for problem in server.rows(ProblemRow, ProblemRow.device_id == peer.account)}
    assert causes == {"the part is not valid msgpack", "it came on the unknown topic 'postcard'"}
