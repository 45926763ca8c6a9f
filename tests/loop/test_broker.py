"""On both brokers: one test for each fault of the stock embedded one, and for what devices may not do."""

import socket
import ssl
import threading
import time
from contextlib import suppress

import pytest
from sqlalchemy import update

from listenpost_proto import topics, wire
from listenpost_proto.release import Pull
from listenpost_proto.wire import Receipt
from listenpost_server.database.base import now
from listenpost_server.fleet.accounts import worker_account
from listenpost_server.fleet.brokers.tables import Suspension
from listenpost_server.fleet.files import speech_file
from listenpost_server.fleet.inbox import FLOOD_PACKETS
from listenpost_server.fleet.tables import Device, ProblemRow
from listenpost_server.results.tables import ClipRow
from tests.peers import HEARTBEAT, Peer, enrol
from tests.server.messages import clip, parts_of, recording, report
from tests.support import wait_until

BEAT = wire.encode(HEARTBEAT)


@pytest.fixture
def server(each_lasting_server):
    return each_lasting_server


@pytest.fixture
def connect(server):
    """With no account, as a new device."""
    peers = []

    def connect(*login, **options):
        if not login:
            login = enrol(server.study)
            wait_until(lambda: connect(*login).is_admitted)
        peers.append(Peer(server.study, *login, **options))
        return peers[-1]

    yield connect
    for peer in peers:
        peer.close()


def change(server, table, condition, **values):
    with server.study.write() as session:
        session.execute(update(table).where(condition).values(values))


def was_heard(server, peer):
    return server.rows(Device, Device.id == peer.account)[0].last_seen is not None


def receipts(peer, *messages):
    peer.subscribe(topics.down(peer.account, "#"))
    for message in messages:
        for part in parts_of(message):
            peer.send("part", part)
    return [wire.decode(Receipt, peer.inbox.get(timeout=60).payload) for _ in messages]


def test_a_failed_login_neither_gets_in_nor_evicts_anyone(server, connect):
    device, lost = connect(), server.log.count("No link to the broker")
    for login in ((worker_account(1), "wrong"), (device.account, "wrong"), ("nobody", "")):
        assert not connect(*login).is_admitted
    # Mosquitto admits these under their own ids, and the embedded broker refuses them.
    other = connect()
    for client_id in (worker_account(1), device.account):
        connect(other.account, other.password, client_id=client_id)
    assert device.is_answered()
    assert server.log.count("No link to the broker") == lost


def test_a_device_neither_reads_nor_writes_as_another(server, connect):
    one, other = connect(), connect()
    others = topics.down(other.account, "#"), topics.up(other.account, "+"), "v1/down/+/reply"
    for topic in ("#", "v1/up/#", topics.SHARED_UP, f"$share/x/{others[0]}", "$SYS/#", "$CONTROL/#", *others):
        assert not one.subscribe(topic)
    other.subscribe(topics.down(other.account, "#"))
    one.client.publish(topics.up(other.account, "heartbeat"), BEAT, qos=1)
    one.client.publish(topics.down(other.account, "receipt"), b"forged", qos=1)
    assert one.is_answered()
    assert one.is_answered()  # Now each worker has been through all that came before.
    assert not was_heard(server, other)
    assert other.is_answered()
    assert one.inbox.empty()


def test_a_will_cannot_bypass_the_topic_rules(server, connect):
    other, witness = connect(), connect()
    for will in (topics.up(other.account, "heartbeat"), topics.up(witness.account, "heartbeat")):
        peer = connect(witness.account, witness.password, will=will)
        if peer.is_admitted:
            peer.client.socket().shutdown(socket.SHUT_RDWR)
            wait_until(lambda peer=peer: not peer.client.is_connected())
    wait_until(lambda: was_heard(server, witness))
    assert not was_heard(server, other)


def test_nothing_is_retained_for_whoever_connects_next(connect):
    one = connect()
    sent = one.send("heartbeat", HEARTBEAT, retain=True)
    # Mosquitto cuts off whoever tries.
    wait_until(lambda: not one.client.is_connected() or sent.is_published())
    assert connect().is_answered()


def test_nothing_is_kept_for_a_device_that_is_away(server, connect):
    away = connect()
    away = connect(away.account, away.password, clean=False)
    assert away.is_answered()
    away.subscribe(topics.down(away.account, "#"), qos=1)
    away.close()
    change(server, Device, Device.id == away.account, has_news=True)
    wait_until(lambda: not server.count(Device, Device.id == away.account, Device.has_news))
    assert connect().is_answered()
    assert len(receipts(connect(away.account, away.password, clean=False), report())) == 1


def test_a_device_that_comes_back_takes_over_from_its_dead_link(connect):
    peer = connect()
    for _ in range(3):
        assert peer.is_answered()
        peer = connect(peer.account, peer.password)


def test_an_oversized_packet_cuts_off_only_its_sender(server, connect):
    sender, other = connect(), connect()
    sender.client.publish(topics.up(sender.account, "part"), bytes(wire.MAX_PACKET_BYTES))
    wait_until(lambda: not sender.client.is_connected())
    log = (server.mosquitto or server).log.splitlines()
    assert any(sender.account in line and ("oversize" in line or "over the limit" in line) for line in log)
    assert other.is_answered()


def test_a_message_with_qos_2_cuts_off_its_sender(connect):
    sender = connect()
    sender.client.publish(topics.up(sender.account, "heartbeat"), BEAT, qos=2)
    wait_until(lambda: not sender.client.is_connected())


def test_a_silent_link_is_dropped(connect):
    peer = connect(keepalive=1)
    peer.client.loop_stop()
    link = peer.client.socket()
    link.settimeout(60)
    with suppress(ConnectionResetError, ssl.SSLEOFError):
        # At most the answer to a last ping comes before the end; a link kept open would time out.
        assert link.makefile("rb").read() in (b"", b"\xd0\x00")


def test_workers_share_the_messages_even_the_parts_of_one(server, connect):
    peer, worker = connect(), server.child("ingest-2")
    worker.suspend()
    try:
        peer.subscribe(topics.down(peer.account, "#"))
        for number in range(10):
            peer.send("part", parts_of(clip(recording("shared.wav"), 2 + number))[0])
        for _ in range(5):
            peer.inbox.get(timeout=60)
        time.sleep(0.3)
        assert peer.inbox.empty()
    finally:
        worker.resume()
    for _ in range(5):
        peer.inbox.get(timeout=60)
    assert server.count(ClipRow, ClipRow.recording_id == recording("shared.wav").id) == 10
    large = report(recording("large.wav"), starts=range(4000))
    assert len(parts_of(large)) > 1
    assert receipts(peer, large)[0].rejected is None


def test_rubbish_is_named_and_the_rest_goes_on(server, connect):
    with socket.create_connection(("127.0.0.1", server.settings.mqtt_port)) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
    peer = connect()
    peer.client.publish(topics.up(peer.account, "part"), b"\xc1", qos=1)
    peer.client.publish(f"v1/up/{peer.account}/postcard", b"", qos=1)
    assert peer.is_answered()
    wait_until(lambda: server.count(ProblemRow, ProblemRow.device_id == peer.account) == 2)
    causes = {problem.cause for problem in server.rows(ProblemRow, ProblemRow.device_id == peer.account)}
    assert causes == {"the part is not valid msgpack", "it came on the unknown topic 'postcard'"}


def test_a_flood_starves_nobody(server, connect):
    """Mosquitto passes it on, and ingest suspends the device. The embedded broker slows it down."""
    flooder, other = connect(), connect()
    flooder.client.loop_stop()
    link, topic = flooder.client.socket(), topics.up(flooder.account, "heartbeat").encode()
    size = 2 + len(topic) + len(BEAT)
    packet = bytes([0x30, size & 0x7F | 0x80, size >> 7, 0, len(topic)]) + topic + BEAT

    def flood():
        with suppress(OSError):
            link.settimeout(300)
            for _ in range(10):
                link.sendall(packet * FLOOD_PACKETS)
            while link.recv(2**16):
                pass

    sender = threading.Thread(target=flood)
    sender.start()
    try:
        wait_until(lambda: was_heard(server, flooder) or not sender.is_alive())
        # Each is sent once, so none may be dropped.
        for number in range(5):
            assert receipts(other, clip(recording("flood.wav"), 2 + number))[0].rejected is None
        if server.mosquitto:
            wait_until(lambda: not sender.is_alive())
            assert not connect(flooder.account, flooder.password).is_admitted
            assert "was cut off for 10 minutes" in server.admin.get("/devices").text
            change(server, Suspension, Suspension.device_id == flooder.account, until=now())
            wait_until(lambda: connect(flooder.account, flooder.password).is_admitted)
    finally:
        change(server, Device, Device.id == flooder.account, revoked=now())
        sender.join()


@pytest.mark.parametrize("each_lasting_server", ["embedded"], indirect=True)
def test_the_embedded_broker_slows_a_device_and_cuts_off_one_that_does_not_read(server, connect):
    peer, began = connect(), time.monotonic()
    peer.subscribe(topics.down(peer.account, "#"))
    [peer.client.publish("not/its/own", b"", qos=1) for _ in range(400)][-1].wait_for_publish(60)
    assert time.monotonic() - began > 0.9
    peer.client.loop_stop()
    pull = wire.encode(Pull(sha256=speech_file().sha256, offset=0))
    wait_until(lambda: any(peer.client.publish(topics.up(peer.account, "pull"), pull).rc for _ in range(8)))
    assert not server.count(Suspension, Suspension.device_id == peer.account)


def test_revoking_ends_the_connection_and_the_account(server, connect):
    peer, other = connect(), connect()
    assert peer.is_answered()
    change(server, Device, Device.id == peer.account, revoked=now())
    wait_until(lambda: not peer.client.is_connected(), 20)
    assert not connect(peer.account, peer.password).is_admitted
    assert other.is_answered()


def test_the_database_alone_gives_away_no_password(server, connect):
    peer = connect()
    assert not connect(
        peer.account, server.rows(Device, Device.id == peer.account)[0].secret_hash
    ).is_admitted


def test_a_broker_that_lost_everything_gets_its_accounts_from_the_database(server, connect):
    kept, revoked = connect(), connect()
    if server.mosquitto:
        server.mosquitto.kill()
        server.mosquitto.accounts_file.unlink()
    else:
        broker = server.child("broker")
        broker.kill()
        wait_until(lambda: not broker.is_running())
    change(server, Device, Device.id == revoked.account, revoked=now())
    if server.mosquitto:
        server.mosquitto.start()

    def back():
        with suppress(OSError):
            peer = connect(kept.account, kept.password)
            return peer.is_admitted and peer

    peer = wait_until(back)
    peer.subscribe(topics.down(peer.account, "#"))
    wait_until(lambda: peer.send("heartbeat", HEARTBEAT) and not peer.inbox.empty())
    assert not connect(revoked.account, revoked.password).is_admitted
